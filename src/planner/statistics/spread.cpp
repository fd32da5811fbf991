#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string_view>

#include "planner/statistics/spread.hpp"

#include "pg/trees/calls.hpp"
#include "pg/trees/walk.hpp"
#include "plan/lookups.hpp"
#include "planner/mirrors/registry.hpp"
#include "planner/statistics/sample.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
}

namespace partials {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

// Each level walks all that is below it. What lies deeper is left to the server's estimate.
constexpr int deepest_level = 32;

// Functions that seldom give two arguments the same result.
constexpr auto faithful_functions = std::to_array<Oid>({
    F_ABS_INT2,
    F_ABS_INT4,
    F_ABS_INT8,
    F_ABS_FLOAT4,
    F_ABS_FLOAT8,
    F_ABS_NUMERIC,
    F_SQRT_FLOAT8,
    F_SQRT_NUMERIC,
    F_LN_FLOAT8,
    F_LN_NUMERIC,
    F_LOG_FLOAT8,
    F_LOG_NUMERIC_NUMERIC,
    F_EXP_FLOAT8,
    F_EXP_NUMERIC,
    F_POWER_FLOAT8_FLOAT8,
    F_POWER_NUMERIC_NUMERIC,
    F_FLOAT4DIV,
    F_FLOAT48DIV,
    F_FLOAT84DIV,
    F_FLOAT8DIV,
    F_NUMERIC_DIV,
    F_NUMERIC_MONEY,
    F_MONEY_NUMERIC,
    F_LOWER_TEXT,
    F_UPPER_TEXT,
    F_INITCAP,
    F_BTRIM_TEXT,
    F_LTRIM_TEXT,
    F_RTRIM_TEXT,
    F_TEXT_BPCHAR,
    F_REPLACE,
    F_LPAD_TEXT_INT4_TEXT,
    F_CONCAT,
    F_CONCAT_WS,
    F_FORMAT_TEXT_ANY,
    F_MD5_TEXT,
    F_MD5_BYTEA,
    F_SHA256,
    F_ENCODE,
    F_HASHINT4,
    F_HASHINT8,
    F_HASHTEXT,
    F_TO_JSONB,
    F_JSONB_BUILD_ARRAY_ANY,
    F_JSONB_BUILD_OBJECT_ANY,
});

// A difference is not among these: the start and the end of something move together.
bool keeps_values_apart(Node *node) {
    if (IsA(node, OpExpr) && castNode(OpExpr, node)->opno < FirstGenbkiObjectId) {
        const std::string_view name = get_opname(castNode(OpExpr, node)->opno);
        if (name == "+" || name == "*" || name == "^" || name == "||")
            return true;
    }
    return std::ranges::find(faithful_functions, function_call(as_expr(node)).function) !=
           faithful_functions.end();
}

Spread exactly(double values) {
    return {values, values};
}

Spread at_most(Spread spread, double values) {
    spread.values = std::max(std::fmin(spread.values, values), 1.0);
    spread.proven = std::min(spread.proven, spread.values);
    return spread;
}

// Nothing says how many of the values stay apart, so guess as the server does for a column.
Spread guessed(Spread spread) {
    spread.proven = 1;
    return at_most(spread, DEFAULT_NUM_DISTINCT);
}

// The same values in another order or of another type.
Spread scrambled(Spread spread) {
    spread.scale = unknown;
    spread.span = unbounded;
    return spread;
}

Spread after_step(Spread spread, const BucketStep &step) {
    double most = step.values;
    if (step.run > 0) {
        most = std::fmin(most, std::ceil(spread.span / step.run));
        const double run = step.run / spread.scale;
        if (spread.column != nullptr && std::isfinite(run)) {
            spread.run = std::max(spread.run, run);
            most = std::fmin(most, spread.column->runs(spread.run));
        }
    }
    spread.scale *= step.scale;
    spread.span = std::fmin(spread.span * step.scale, step.span);
    const bool merges_values = step.run != 0 || step.span != unbounded;
    return merges_values && !std::isfinite(most) ? guessed(spread) : at_most(spread, most);
}

Spread of_lookup(const Mirror &mirror, const Lookup &lookup) {
    if (lookup.kind == Lookup::Kind::label)
        return exactly(mirror.labels);
    const Spread carried = Spreads(mirror.spec.root, Guesses::believed)
                               .of(nth<Node>(mirror.spec.carried, lookup.number));
    return at_most({carried.values, carried.proven}, mirror.keys);
}

// A bound on the values of a constant array of integers, which is how a shard gets a mirror's
// labels.
std::optional<double> elements_read(const SubscriptingRef *reference) {
    const auto *constant = reinterpret_cast<const Const *>(reference->refexpr);
    if (!IsA(constant, Const) || constant->constisnull || constant->consttype != INT4ARRAYOID ||
        reference->refrestype != INT4OID)
        return std::nullopt;
    ArrayType *array = DatumGetArrayTypeP(constant->constvalue);
    const int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
    if (count == 0 || ARR_HASNULL(array))
        return std::nullopt;
    const auto [least, greatest] =
        std::ranges::minmax(std::span(reinterpret_cast<const int32 *>(ARR_DATA_PTR(array)), count));
    return std::min<double>(count, int64{greatest} - least + 1);
}

// What a subquery's column is made of, if statistics could tell of that and may.
Node *inner_expression(PlannerInfo *root, const Var *column) {
    const PlannerInfo *inside = find_base_rel(root, static_cast<int>(column->varno))->subroot;
    if (inside == nullptr || column->varattno <= 0 || inside->parse->setOperations != nullptr ||
        planner_rt_fetch(column->varno, root)->security_barrier)
        return nullptr;
    Node *inner = as_node(get_tle_by_resno(inside->parse->targetList, column->varattno)->expr);
    const bool is_opaque = contain_agg_clause(inner) || contain_window_function(inner) ||
                           expression_returns_set(inner) || contain_volatile_functions(inner);
    return is_opaque ? nullptr : inner;
}

} // namespace

Spread Spreads::of(Node *expression) {
    expression = without_relabeling(expression);
    if (expression == nullptr || !contain_var_clause(expression))
        return exactly(1);
    if (IsA(expression, Var))
        return of_column(castNode(Var, expression));
    if (exprType(expression) == BOOLOID)
        return exactly(2);
    if (depth_ == deepest_level)
        return exactly(unbounded);
    ++depth_;
    const Spread spread = by_form(expression);
    --depth_;
    const Distribution *own = Distribution::of(root_, expression, guesses_);
    if (own == nullptr)
        return spread;
    // Only the count of runs knows of the conditions on a bucket's column.
    if (spread.run > 0 && spread.proven == spread.values)
        return at_most(spread, own->values());
    return {own->values(), own->values(), own};
}

// Expressions of one column have no more combinations than the finest of them has runs.
Spread Spreads::of_all(const List *expressions) {
    List *factors = NIL;
    for (Node *expression : each<Node>(expressions)) {
        const Spread spread = scrambled(of(expression));
        Spread *same = nullptr;
        for (Spread *factor : each<Spread>(factors))
            if (spread.column != nullptr && factor->column == spread.column)
                same = factor;
        if (same != nullptr) {
            same->values *= spread.values;
            same->proven *= spread.proven;
            same->run = std::min(same->run, spread.run);
            *same = at_most(*same,
                            same->run > 0 ? same->column->runs(same->run) : same->column->values());
        } else if (spread.values > 1) {
            factors = lappend(factors, palloc_copy(spread));
        }
    }
    if (list_length(factors) == 1)
        return *nth<Spread>(factors, 0);
    Spread all = exactly(1);
    for (const Spread *factor : each<Spread>(factors)) {
        all.values *= factor->values;
        all.proven *= factor->proven;
    }
    return all;
}

Spread Spreads::by_form(Node *expression) {
    switch (nodeTag(expression)) {
    case T_PlaceHolderVar: {
        Node *inner = as_node(castNode(PlaceHolderVar, expression)->phexpr);
        return contain_volatile_functions(inner) ? exactly(unbounded) : of(inner);
    }
    case T_CoerceToDomain:
        return of(as_node(castNode(CoerceToDomain, expression)->arg));
    case T_CoerceViaIO:
        return scrambled(of(as_node(castNode(CoerceViaIO, expression)->arg)));
    case T_NullIfExpr:
        return of(nth<Node>(castNode(NullIfExpr, expression)->args, 0));
    case T_CoalesceExpr:
        return of_choice(castNode(CoalesceExpr, expression)->args);
    case T_MinMaxExpr:
        return of_choice(castNode(MinMaxExpr, expression)->args);
    case T_CaseExpr: {
        List *results = list_make1(castNode(CaseExpr, expression)->defresult);
        for (const CaseWhen *arm : each<CaseWhen>(castNode(CaseExpr, expression)->args))
            results = lappend(results, arm->result);
        return of_choice(results);
    }
    case T_RowExpr:
        return of_all(castNode(RowExpr, expression)->args);
    case T_ArrayExpr:
        return of_all(castNode(ArrayExpr, expression)->elements);
    case T_FuncExpr:
        if (const Mirror *mirror = mirror_behind(root_, expression))
            return of_lookup(*mirror, as_lookup(expression).value());
        [[fallthrough]];
    case T_OpExpr:
        return of_call(expression, function_call(as_expr(expression)).arguments);
    case T_SubscriptingRef:
        if (const std::optional<double> values =
                elements_read(castNode(SubscriptingRef, expression)))
            return exactly(*values);
        [[fallthrough]];
    default:
        return guessed(of_all(pull_var_clause(expression, PVC_INCLUDE_PLACEHOLDERS)));
    }
}

Spread Spreads::of_column(Var *column) {
    if (Node *inner = inner_expression(root_, column))
        return Spreads(find_base_rel(root_, static_cast<int>(column->varno))->subroot, guesses_)
            .of(inner);
    if (const Distribution *known = distribution(as_node(column)))
        return {known->values(), known->values(), known};
    VariableStatData statistics;
    examine_variable(root_, as_node(column), 0, &statistics);
    bool is_default = false;
    const double values = get_variable_numdistinct(&statistics, &is_default);
    ReleaseVariableStats(statistics);
    return {values, is_default ? 1 : values};
}

// If all the others are constants, the one that varies keeps its runs.
Spread Spreads::of_choice(const List *alternatives) {
    Spread varying = exactly(1);
    int varying_count = 0;
    double values = 0;
    double proven = 0;
    for (Node *alternative : each<Node>(alternatives)) {
        const Spread spread = of(alternative);
        values += spread.values;
        proven += spread.proven;
        if (spread.values > 1)
            varying = ++varying_count == 1 ? spread : exactly(1);
    }
    varying.values = values;
    varying.proven = proven;
    return varying;
}

Spread Spreads::of_call(Node *call, const List *arguments) {
    if (const std::optional<BucketStep> step = bucket_step(as_expr(call)))
        return after_step(of(as_node(step->argument)), *step);
    const Spread operands = of_all(arguments);
    if (keeps_values_apart(call))
        return operands;
    Var *column = column_to_sample(call);
    const Distribution *known = column != nullptr ? distribution(as_node(column)) : nullptr;
    if (known != nullptr)
        if (const std::optional<double> seen = sampled_values(root_, call, known->sampled_column()))
            return at_most({*seen, *seen, known, 0, unknown}, known->values());
    return guessed(operands);
}

const Distribution *Spreads::distribution(Node *column) {
    for (int index = 0; index < list_length(columns_); ++index)
        if (equal(list_nth(columns_, index), column))
            return nth<Distribution>(distributions_, index);
    const Distribution *found = Distribution::of(root_, column, guesses_);
    columns_ = lappend(columns_, column);
    distributions_ = lappend(distributions_, const_cast<Distribution *>(found));
    return found;
}

} // namespace partials
