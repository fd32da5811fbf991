#include <algorithm>
#include <array>

#include "planner/shard_sql/sets.hpp"

#include "planner/shard_sql/expressions/portable.hpp"
#include "planner/shard_sql/texts.hpp"

extern "C" {
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

constexpr auto total_sets =
    std::to_array<Oid>({F_UNNEST_ANYARRAY, F_GENERATE_SERIES_INT4_INT4, F_GENERATE_SERIES_INT8_INT8,
                        F_GENERATE_SUBSCRIPTS_ANYARRAY_INT4, F_STRING_TO_TABLE_TEXT_TEXT,
                        F_STRING_TO_TABLE_TEXT_TEXT_TEXT});

constexpr auto checking_sets = std::to_array<Oid>(
    {F_JSONB_ARRAY_ELEMENTS, F_JSONB_ARRAY_ELEMENTS_TEXT, F_JSONB_EACH, F_JSONB_EACH_TEXT,
     F_JSONB_OBJECT_KEYS, F_JSON_ARRAY_ELEMENTS, F_JSON_ARRAY_ELEMENTS_TEXT, F_JSON_EACH,
     F_JSON_EACH_TEXT, F_JSON_OBJECT_KEYS, F_GENERATE_SERIES_INT4_INT4_INT4,
     F_GENERATE_SERIES_INT8_INT8_INT8});

bool splits_text(const FuncExpr *set) {
    return set->funcid == F_STRING_TO_TABLE_TEXT_TEXT ||
           set->funcid == F_STRING_TO_TABLE_TEXT_TEXT_TEXT;
}

} // namespace

bool is_portable_set(const Node *call) {
    if (!IsA(call, FuncExpr))
        return false;
    const auto *set = reinterpret_cast<const FuncExpr *>(call);
    if (splits_text(set))
        return acts_like_c(set->inputcollid, CollationUse::equality);
    return !may_refuse_arguments(set) || std::ranges::count(checking_sets, set->funcid) > 0;
}

bool may_refuse_arguments(const FuncExpr *set) {
    return std::ranges::count(total_sets, set->funcid) == 0;
}

const char *remote_set(RemoteScope &scope, const FuncExpr *set) {
    List *arguments = NIL;
    for (Expr *argument : each<Expr>(set->args)) {
        const char *text = remote_expression(scope, argument);
        if (text == nullptr)
            return nullptr;
        arguments =
            append_text(arguments, splits_text(set) ? psprintf("%s COLLATE \"C\"", text) : text);
    }
    return psprintf("%s(%s)", get_func_name(set->funcid), joined(arguments, ", "));
}

} // namespace partials
