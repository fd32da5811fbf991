#include <algorithm>
#include <array>
#include <string_view>

#include "planner/shard_sql/results.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// Merging one input's pieces of these gives just what the aggregate itself does.
constexpr std::array<std::string_view, 8> same_when_merged{"count", "sum",      "avg",     "min",
                                                           "max",   "bool_and", "bool_or", "every"};

const Column *summary_for(const Aggref *call, const Layout &layout) {
    for (const Column *column : each<Column>(layout.columns()))
        if (const Piece *piece = column->piece;
            piece != nullptr && piece->statistic == Statistic::summary &&
            equal(piece->argument, argument_of(call, 0)) && equal(piece->filter, call->aggfilter))
            return column;
    return nullptr;
}

// The aggregate as the shard is to compute it, or null.
Expr *as_merged(const Aggref *call, const Layout &layout) {
    if (call->aggkind == AGGKIND_ORDERED_SET) // with no values in the layout, the shard finishes it
        return as_expr(call);
    const std::string_view name = get_func_name(call->aggfnoid);
    if (call->aggfnoid >= FirstGenbkiObjectId || call->aggorder != NIL || aggregates_ages(call) ||
        (call->aggdistinct != NIL && name != "count") ||
        std::ranges::find(same_when_merged, name) == same_when_merged.end())
        return nullptr;
    const bool adds_floats = (name == "sum" || name == "avg") &&
                             (call->aggtype == FLOAT4OID || call->aggtype == FLOAT8OID);
    const Column *summary = adds_floats ? summary_for(call, layout) : nullptr;
    if (summary == nullptr)
        return as_expr(call);
    const char *result = call->aggtype == FLOAT4OID ? "partials_real_sum"
                         : name == "sum"            ? "sum_of"
                                                    : "avg_of";
    return call_function(extension_function(result, {type_of(summary->source)}), {summary->source});
}

} // namespace

const char *remote_result(const Input *shard, RemoteScope &scope, const Layout &layout,
                          Expr *expression) {
    bool is_sendable = true;
    Node *result = replace_nodes(as_node(expression), [&](Node *node) -> Node * {
        // The shard would not know a key in any but the exact words that it groups by.
        if (IsA(node, Var) || IsA(node, PlaceHolderVar))
            is_sendable = false;
        if (!IsA(node, Aggref))
            return nullptr;
        Expr *merged = as_merged(castNode(Aggref, node), layout);
        is_sendable = is_sendable && merged != nullptr;
        return merged != nullptr ? as_node(merged) : node;
    });
    return is_sendable ? remote_expression(scope, translate_for_scan(shard, as_expr(result)))
                       : nullptr;
}

} // namespace partials
