#include <optional>
#include <string_view>

#include "exec/fused/groups/feeds.hpp"

#include "exec/fused/expressions/decimal.hpp"
#include "pg/extension.hpp"
#include "pg/walk.hpp"
#include "plan/numeric_range.hpp"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials::fused {

namespace {

Family family_of(Oid type) {
    switch (getBaseType(type)) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case NUMERICOID:
        return Family::decimal;
    case FLOAT4OID:
    case FLOAT8OID:
        return Family::floating;
    default:
        return Family::any;
    }
}

bool sorts_as_integer(Oid type) {
    return type == DATEOID || type == TIMEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

std::optional<Statistic> statistic_of(Oid function) {
    const std::string_view name = get_func_name(function);
    if (function >= FirstGenbkiObjectId)
        return name == "summarize" && OidIsValid(extension_oid()) &&
                       getExtensionOfObject(ProcedureRelationId, function) == extension_oid()
                   ? std::optional(Statistic::summary)
                   : std::nullopt;
    if (name == "count")
        return Statistic::count;
    if (name == "sum")
        return Statistic::sum;
    if (name == "min")
        return Statistic::min;
    if (name == "max")
        return Statistic::max;
    if (function == F_VAR_POP_FLOAT4 || function == F_VAR_POP_FLOAT8)
        return Statistic::var_pop;
    return std::nullopt;
}

// The x of `x * x`, if that product is exact; otherwise null.
Expr *squared(Expr *expression) {
    if (!IsA(expression, OpExpr))
        return nullptr;
    auto *product = castNode(OpExpr, expression);
    set_opfuncid(product);
    if (product->opfuncid != F_NUMERIC_MUL && product->opfuncid != F_INT8MUL)
        return nullptr;
    Expr *factor = without_widening(nth<Expr>(product->args, 0));
    if (!has_exact_squares(factor))
        return nullptr;
    if (product->opfuncid == F_INT8MUL && getBaseType(exprType(as_node(factor))) == INT8OID)
        return nullptr;
    return equal(factor, without_widening(nth<Expr>(product->args, 1))) ? factor : nullptr;
}

SummaryNeeds needs_of(Statistic statistic, const SummaryNeeds &of_summary) {
    if (statistic == Statistic::summary)
        return of_summary;
    return {statistic == Statistic::min, statistic == Statistic::max,
            statistic == Statistic::squares || statistic == Statistic::var_pop};
}

// Fills in what one piece reads and gives.
bool read_piece(const FusedPiece &piece, Feed &feed, Output &output) {
    const Aggref *aggregate = piece.aggregate;
    const std::optional<Statistic> statistic = statistic_of(aggregate->aggfnoid);
    if (!statistic || aggregate->aggdistinct != NIL || aggregate->aggorder != NIL)
        return false;
    output = {*statistic, aggregate->aggtype, -1};
    feed = {Family::any, nullptr, aggregate->aggfilter, {}};
    if (aggregate->args == NIL)
        return true;

    Expr *argument = nth<TargetEntry>(aggregate->args, 0)->expr;
    const Oid type = exprType(as_node(argument));
    feed.argument = without_widening(argument);
    if (output.statistic == Statistic::count)
        return true;

    const bool is_extreme = *statistic == Statistic::min || *statistic == Statistic::max;
    feed.family = is_extreme && sorts_as_integer(output.type) ? Family::decimal : family_of(type);
    // A binary-coercible cast can change what the bytes mean, as from oid to integer.
    const Oid stored_type = getBaseType(exprType(as_node(feed.argument)));
    if (feed.family == Family::any ||
        (family_of(stored_type) != feed.family && stored_type != output.type))
        return false;
    if (Expr *factor = *statistic == Statistic::sum ? squared(feed.argument) : nullptr) {
        output.statistic = Statistic::squares;
        feed.argument = factor;
    }
    feed.needs = needs_of(output.statistic, piece.needs);
    return true;
}

} // namespace

bool Feeds::read(const List *pieces) {
    for (const FusedPiece *piece : each<FusedPiece>(pieces)) {
        Feed feed{};
        Output output{};
        if (!read_piece(*piece, feed, output))
            return false;
        output.feed = share(feed);
        outputs = lappend(outputs, palloc_copy(output));
    }
    return true;
}

int Feeds::share(const Feed &wanted) {
    for (int i = 0; i < list_length(feeds); ++i) {
        Feed &known = *nth<Feed>(feeds, i);
        if (!equal(known.argument, wanted.argument) || !equal(known.filter, wanted.filter))
            continue;
        // Every family counts, and an argument's type allows no more than one other.
        if (wanted.family != Family::any)
            known.family = wanted.family;
        known.needs.min |= wanted.needs.min;
        known.needs.max |= wanted.needs.max;
        known.needs.squares |= wanted.needs.squares;
        return i;
    }
    feeds = lappend(feeds, palloc_copy(wanted));
    return list_length(feeds) - 1;
}

} // namespace partials::fused
