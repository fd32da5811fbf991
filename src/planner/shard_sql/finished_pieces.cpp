// With f finished on the coordinator, and so constant in each of the shard's groups:
//
//   sum(x) FILTER (WHERE f)                  CASE WHEN f THEN sum(x) END
//   sum(CASE WHEN f THEN x ELSE y END)       CASE WHEN f THEN sum(x) ELSE sum(y) END
//   sum(f * x)                               f * sum(x)
//   sum(f)                                   f * count(*)
//
// The last serves any argument, at the price of more groups. In the first two the shard aggregates
// rows that stock skips, so neither the argument nor the aggregate may be able to fail.
#include <string_view>

#include "planner/shard_sql/finished_pieces.hpp"

#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"
#include "plan/numeric_range.hpp"
#include "planner/shard_sql/expressions/portable.hpp"
#include "planner/shard_sql/repeated.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace partials {
namespace {

List *arguments_of(const Piece &piece) {
    if (piece.statistic != Statistic::other)
        return piece.argument != nullptr ? list_make1(piece.argument) : NIL;
    List *arguments = NIL;
    for (const TargetEntry *argument : each<TargetEntry>(piece.call->args))
        arguments = lappend(arguments, argument->expr);
    return arguments;
}

Piece with_argument(Piece piece, Expr *argument) {
    if (piece.statistic == Statistic::other)
        piece.call = with_arguments(piece.call, list_make1(argument));
    else
        piece.argument = argument;
    return piece;
}

// False if some arguments make the aggregate itself raise an error.
bool takes_any_rows(const Piece &piece) {
    switch (piece.statistic) {
    case Statistic::count:
    case Statistic::min:
    case Statistic::max:
    case Statistic::summary:
    case Statistic::first:
        return true;
    case Statistic::sum:
    case Statistic::squares:
    case Statistic::variance:
        return is_integer_type(type_of(piece.argument)) ||
               (type_of(piece.argument) == NUMERICOID && has_exact_squares(piece.argument));
    default:
        const std::string_view name = get_func_name(piece.call->aggfnoid);
        if (!is_built_in(piece.call->aggfnoid))
            return piece.is_state && name == "summarize_pair";
        return name.starts_with("bool_") || name.starts_with("bit_") || name == "every" ||
               name == "any_value" || name == "regr_count";
    }
}

// No number of smaller arguments overflows the piece. Null if there is no such bound.
Expr *safe_magnitude(const Piece &piece) {
    const Oid type = piece.argument != nullptr ? type_of(piece.argument) : InvalidOid;
    if (type != FLOAT4OID && type != FLOAT8OID && type != NUMERICOID)
        return nullptr;
    Type entry = typeidType(type);
    const Datum bound = stringTypeDatum(entry, pstrdup(type == FLOAT4OID ? "1e25" : "1e100"), -1);
    Const *constant =
        makeConst(type, -1, InvalidOid, typeLen(entry), bound, false, typeByVal(entry));
    ReleaseSysCache(entry);
    return as_expr(constant);
}

// The place of what a cast converts; null for another kind of expression.
Expr **cast_operand(Expr *value) {
    if (IsA(value, RelabelType))
        return &castNode(RelabelType, value)->arg;
    if (!IsA(value, FuncExpr))
        return nullptr;
    const FuncExpr *call = castNode(FuncExpr, value);
    const bool is_cast =
        call->funcformat == COERCE_IMPLICIT_CAST || call->funcformat == COERCE_EXPLICIT_CAST;
    return is_cast ? reinterpret_cast<Expr **>(&lfirst(list_head(call->args))) : nullptr;
}

Expr *without_casts(Expr *value) {
    while (Expr **operand = cast_operand(value))
        value = *operand;
    return value;
}

// The casts that `model` begins with, applied to another value.
Expr *with_casts_of(Expr *model, Expr *value) {
    const Node *inner = as_node(without_casts(model));
    return as_expr(replace_nodes(
        as_node(model), [&](Node *node) { return node == inner ? as_node(value) : nullptr; }));
}

// Floats are left out: their products are rounded one by one.
bool is_exact_product(const Expr *value) {
    if (!IsA(value, OpExpr) || !(is_integer_type(type_of(value)) || type_of(value) == NUMERICOID))
        return false;
    const Oid operation = castNode(OpExpr, value)->opno;
    return is_built_in(operation) && strcmp(get_opname(operation), "*") == 0;
}

Expr *times(Oid type, Expr *left, Expr *right) {
    return apply_operator("*", cast_to(type, left), cast_to(type, right));
}

// Each step returns null if it does not apply. A piece here has a FILTER only if the shard runs it.
class PieceFinisher {
public:
    PieceFinisher(Sender &sender, Expr *count) : sender_(sender), count_(count) {}

    Expr *finish(const Piece &piece, Place place) {
        const List *arguments = arguments_of(piece);
        if (list_length(arguments) != 1)
            return sent(piece, place);
        Expr *argument = nth<Expr>(arguments, 0);
        if (!contain_var_clause(as_node(argument)))
            if (Expr *result = repeated(piece, argument, place))
                return result;
        if (place.is_too_deep())
            return repeated(piece, argument, place);
        if (Expr *result = sent(piece, place))
            return result;
        if (IsA(without_casts(argument), CaseExpr))
            return by_cases(piece, argument, place);
        if (is_exact_product(argument))
            for (const int side : {0, 1})
                if (Expr *result = factored(piece, castNode(OpExpr, argument), side, place))
                    return result;
        return repeated(piece, argument, place);
    }

private:
    Expr *sent(const Piece &piece, Place place) {
        for (const Expr *argument : each<Expr>(arguments_of(piece)))
            if (!is_safe_for_all_rows(argument, place))
                return nullptr;
        if (place.is_always_reached || takes_any_rows(piece))
            return sender_.piece(piece);
        Expr *bound = safe_magnitude(piece);
        return bound != nullptr ? sent_below(piece, bound) : nullptr;
    }

    // Each argument beyond the bound gets a group to itself, and is added up here.
    Expr *sent_below(const Piece &piece, Expr *bound) {
        Expr *value = piece.argument;
        Expr *size = call_function(built_in("abs", value), {value});
        Expr *usual = sender_.piece(
            with_argument(piece, only_where(apply_operator("<", size, bound), value)));
        if (usual == nullptr)
            return nullptr;
        Expr *large = sender_.operand(only_where(apply_operator(">=", size, bound), value),
                                      Sender::Frequency::rare);
        if (large == nullptr)
            return nullptr;
        return if_else(is_not_null(large),
                       over_repeated_argument(with_argument(piece, large), count_), usual);
    }

    Expr *by_cases(const Piece &piece, Expr *argument, Place place) {
        CaseExpr *choice = deep_copy(castNode(CaseExpr, without_casts(argument)));
        bool is_refused = false;
        Place next = place.below(true);
        const auto finish_test = [&](Expr *&test) {
            test = finished_value(sender_, test, next);
            is_refused = is_refused || test == nullptr;
            next = place.below(false);
        };
        const auto finish_result = [&](Expr *&result) {
            result = finish(with_argument(piece, with_casts_of(argument, result)), next);
            is_refused = is_refused || result == nullptr;
        };
        if (choice->arg != nullptr)
            finish_test(choice->arg);
        for (CaseWhen *arm : each<CaseWhen>(choice->args)) {
            finish_test(arm->expr);
            finish_result(arm->result);
        }
        finish_result(choice->defresult);
        const Aggref *call = as_aggregate(piece);
        choice->casetype = call->aggtype;
        choice->casecollid = call->aggcollid;
        return is_refused ? nullptr : as_expr(choice);
    }

    // The factor on `side` is aggregated by the shard.
    Expr *factored(const Piece &piece, const OpExpr *product, int side, Place place) {
        Expr *varying = nth<Expr>(product->args, side);
        const Statistic statistic = piece.statistic;
        const bool is_linear = statistic == Statistic::count || statistic == Statistic::sum ||
                               statistic == Statistic::squares;
        if (!is_linear || !contain_var_clause(as_node(varying)))
            return nullptr;
        Expr *total = sent(with_argument(piece, varying), place);
        if (total == nullptr)
            return nullptr;
        Expr *factor = finished_value(sender_, nth<Expr>(product->args, 1 - side), place);
        Expr *least = extreme(Statistic::min, varying, piece.filter);
        Expr *greatest = extreme(Statistic::max, varying, piece.filter);
        if (factor == nullptr || least == nullptr || greatest == nullptr)
            return nullptr;

        // Some row's product overflows just if one of these does.
        Expr *one_end = apply_operator("*", factor, least);
        Expr *other_end = apply_operator("*", factor, greatest);
        const Oid type = as_aggregate(piece)->aggtype;
        Expr *result = total;
        if (statistic != Statistic::count)
            result = times(type, factor, result);
        if (statistic == Statistic::squares)
            result = times(type, factor, result);
        // An infinite factor, which has no scale, gives NaN unless all terms have one sign.
        if (statistic == Statistic::sum && type_of(factor) == NUMERICOID)
            result = if_else(is_not_null(call_function(F_SCALE, {factor})), result,
                             apply_operator("+", one_end, other_end));
        return only_where(is_not_null(one_end), only_where(is_not_null(other_end), result));
    }

    Expr *extreme(Statistic which, Expr *value, Expr *filter) {
        const Oid aggregate = built_in(which == Statistic::min ? "min" : "max", value);
        return sender_.piece({which, value, filter, call_aggregate(aggregate, {value})});
    }

    Expr *repeated(const Piece &piece, Expr *argument, Place place) {
        Expr *value = finished_value(sender_, argument, place);
        return value != nullptr ? over_repeated_argument(with_argument(piece, value), count_)
                                : nullptr;
    }

    Sender &sender_;
    Expr *count_; // of the group's rows that pass the shard's FILTER
};

} // namespace

Expr *finished_piece(Sender &sender, const Piece &piece, Place place) {
    Piece sent = piece;
    Expr *test = nullptr;
    Expr *count = place.is_always_reached || piece.filter == nullptr ||
                          is_safe_for_all_rows(piece.filter, place)
                      ? sender.piece({Statistic::count, nullptr, piece.filter})
                      : nullptr;
    if (count == nullptr) {
        sent.filter = nullptr;
        count = sender.piece({Statistic::count});
        test = finished_value(sender, piece.filter, place);
        if (test == nullptr)
            return nullptr;
    }
    place.is_always_reached = place.is_always_reached && piece.filter == nullptr;
    Expr *result = PieceFinisher(sender, count).finish(sent, place);
    if (result == nullptr)
        return nullptr;
    // Nothing is evaluated for another branch's row, or for a group that the shard's FILTER
    // empties.
    return only_where(apply_operator(">", count, bigint_constant(0)), only_where(test, result));
}

bool is_safe_for_all_rows(const Piece &piece) {
    const Aggref *call = as_aggregate(piece);
    for (const TargetEntry *argument : each<TargetEntry>(call->args))
        if (!is_safe_for_all_rows(argument->expr, maybe_unreached))
            return false;
    return (piece.filter == nullptr || is_safe_for_all_rows(piece.filter, maybe_unreached)) &&
           takes_any_rows(piece);
}

bool needs_row_for_no_rows(const Layout &layout) {
    for (const Column *column : each<Column>(layout.columns())) {
        if (column->groups())
            return false;
        if (!column->piece->is_state && !is_built_in(castNode(Aggref, column->source)->aggfnoid))
            return true;
    }
    return false;
}

} // namespace partials
