#include <algorithm>
#include <array>
#include <string_view>

#include "plan/piece.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/trees/expressions.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

Expr *square_of(Expr *number) {
    const Oid type = type_of(number);
    Expr *wide = cast_to(type == INT2OID || type == INT4OID ? INT8OID : NUMERICOID, number);
    return apply_operator("*", wide, wide);
}

} // namespace

bool Piece::can_be_sums() const {
    return statistic == Statistic::summary && !needs.min && !needs.max &&
           base_type_of(argument) == NUMERICOID;
}

Aggref *as_aggregate(const Piece &piece) {
    const auto named = [&](const char *name, Expr *argument) {
        return call_aggregate(built_in(name, argument), {argument}, piece.filter);
    };
    switch (piece.statistic) {
    case Statistic::count:
        return piece.argument == nullptr
                   ? call_aggregate(F_COUNT_, {}, piece.filter)
                   : call_aggregate(F_COUNT_ANY, {piece.argument}, piece.filter);
    case Statistic::sum:
        return named("sum", piece.argument);
    case Statistic::squares:
        return named("sum", square_of(piece.argument));
    case Statistic::variance:
        return named("var_pop", piece.argument);
    case Statistic::summary:
        return call_aggregate(extension_function("summarize", {type_of(piece.argument)}),
                              {piece.argument}, piece.filter);
    case Statistic::min:
    case Statistic::max:
    case Statistic::first:
    case Statistic::other:
        break;
    }
    Aggref *call =
        with_arguments(piece.call, piece.argument != nullptr ? list_make1(piece.argument) : NIL);
    call->aggfilter = piece.filter;
    call->aggtranstype = InvalidOid;
    return call;
}

Expr *part_sent(const Piece &piece, Expr *aggregate) {
    return piece.statistic == Statistic::first ? first_slice(aggregate) : aggregate;
}

bool ignores_repeats(const Aggref *call) {
    constexpr auto names = std::to_array<std::string_view>(
        {"min", "max", "bool_and", "bool_or", "every", "bit_and", "bit_or", "any_value"});
    return call->aggfnoid < FirstGenbkiObjectId &&
           std::ranges::find(names, get_func_name(call->aggfnoid)) != names.end();
}

Piece from_aggregate(const Aggref *aggregate, Statistic statistic, SummaryNeeds needs) {
    Piece piece{.statistic = statistic, .filter = aggregate->aggfilter, .needs = needs};
    if (statistic == Statistic::min || statistic == Statistic::max || statistic == Statistic::other)
        piece.call = with_arguments(aggregate, NIL);
    if (statistic != Statistic::other && aggregate->args != NIL)
        piece.argument = argument_of(aggregate, 0);
    if (statistic == Statistic::squares)
        piece.argument = nth<Expr>(castNode(OpExpr, piece.argument)->args, 0);
    return piece;
}

} // namespace partials
