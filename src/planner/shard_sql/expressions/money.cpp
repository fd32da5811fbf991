// Money is a count of the smallest coin. lc_monetary says how many decimals that is, and how the
// amount is spelt. The session's setting is the one that counts, so amounts cross between the
// servers as numbers, and the shard's casts are corrected by the difference in decimals.
#include <utility>

#include "pg/trees/expressions.hpp"
#include "planner/shard_sql/expressions/writer.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/cash.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

constexpr const char *shard_decimals = "scale(0::money::numeric)";

// A subquery, which the shard evaluates once.
Sql power_of_ten(Sql minuend, Sql subtrahend) {
    return sql("(SELECT ('1e' || (%s - %s))::numeric)", minuend, subtrahend).as_query_level();
}

} // namespace

bool travels_as_amount(const Expr *value) {
    return base_type_of(value) == CASHOID && !IsA(value, Var);
}

const char *remote_amount(RemoteScope &scope, const char *money) {
    RemoteWriter writer(scope);
    return writer.finish(writer.amount_of(money));
}

Sql RemoteWriter::session_decimals() {
    Const *zero =
        makeConst(CASHOID, -1, InvalidOid, sizeof(Cash), CashGetDatum(0), false, FLOAT8PASSBYVAL);
    return parameter(call_function(F_SCALE, {cast_to(NUMERICOID, as_expr(zero))}));
}

Sql RemoteWriter::amount_of(Sql money) {
    const Sql decimals = session_decimals();
    return sql("round(%s::numeric * %s, %s)", money, power_of_ten(shard_decimals, decimals),
               decimals);
}

Sql RemoteWriter::money_of(Sql amount) {
    return sql("(%s * %s)::money", amount, power_of_ten(session_decimals(), shard_decimals));
}

std::optional<Sql> RemoteWriter::money_cast(const FuncExpr *call) {
    const bool to_money = call->funcid == F_MONEY_NUMERIC || call->funcid == F_MONEY_INT4 ||
                          call->funcid == F_MONEY_INT8;
    if (!to_money && call->funcid != F_NUMERIC_MONEY)
        return std::nullopt;
    const Sql operand = write(nth<Expr>(call->args, 0));
    makes_money_ = makes_money_ || to_money;
    return to_money ? money_of(operand) : amount_of(operand);
}

// x = ANY (list) compares the amounts, since an array cannot be corrected.
std::optional<Sql> RemoteWriter::among_amounts(const ScalarArrayOpExpr *call) {
    Expr *money = nth<Expr>(call->args, 0);
    Expr *list = nth<Expr>(call->args, 1);
    if (as_stock_ || !is_built_in(call->opno) || base_type_of(money) != CASHOID ||
        !is_row_independent(list) || (is_conditional_ && !IsA(list, Const) && !IsA(list, Param)))
        return std::nullopt;
    const Sql amount = amount_of(write(money));
    const bool outer = std::exchange(is_conditional_, false);
    const Sql amounts = write(cast_to(NUMERICARRAYOID, list));
    is_conditional_ = outer;
    return sql("(%s %s %s (%s))", amount, get_opname(call->opno), call->useOr ? "ANY" : "ALL",
               amounts);
}

} // namespace partials
