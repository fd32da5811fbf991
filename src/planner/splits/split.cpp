// The table of splits, and every formula that merges pieces.
#include <array>
#include <string_view>

#include "planner/splits/split.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/trees/expressions.hpp"
#include "plan/numeric_range.hpp"
#include "plan/twins.hpp"
#include "planner/splits/declared_splits.hpp"
#include "planner/splits/first_splits.hpp"
#include "planner/splits/value_splits.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

struct Rule;
using Formula = Expr *(*)(Split &, const Rule &);

struct Rule {
    std::string_view name;
    Formula formula;
    const char *finish = nullptr; // the function or aggregate that ends the formula
    bool sample = false;
    bool root = false;
    bool sees_nulls = false;  // a NULL among its input can change its result
    bool heeds_order = false; // so can the order of its input, by more than rounding
};

Expr *argument(const Split &split) {
    return argument_of(split.call, 0);
}

bool takes_floats(const Split &split) {
    const Oid type = type_of(argument(split));
    return type == FLOAT4OID || type == FLOAT8OID;
}

// A statistic of the rows that the query's aggregate reads.
Expr *column_of(Split &split, Statistic statistic, Expr *value) {
    return split.layout.add_piece({statistic, value, split.call->aggfilter});
}

// Another aggregate over those rows.
Expr *column_of(Split &split, const Aggref *call, bool is_state = false) {
    return split.layout.add_piece({.statistic = Statistic::other,
                                   .filter = split.call->aggfilter,
                                   .call = with_arguments(call, NIL),
                                   .is_state = is_state});
}

// An aggregate that returns the type, and keeps the collation, of the column that it merges.
Expr *merge_by(Oid aggregate, const Split &split, Expr *column, Expr *filter = nullptr) {
    Aggref *merge = call_aggregate(aggregate, {column}, filter);
    merge->aggtype = split.call->aggtype;
    merge->aggcollid = split.call->aggcollid;
    merge->inputcollid = split.call->inputcollid;
    return as_expr(merge);
}

// The built-in sum of bigints is a numeric, which is slower and not the type of a count.
Expr *add_up(Expr *column) {
    const Oid sum = type_of(column) == INT8OID ? extension_function("partials_sum", {INT8OID})
                                               : built_in("sum", column);
    return as_expr(call_aggregate(sum, {column}));
}

Expr *count_column(Split &split) {
    return column_of(split, Statistic::count, split.call->aggstar ? nullptr : argument(split));
}

Expr *sum_column(Split &split, Expr *value) {
    return column_of(split, Statistic::sum, value);
}

Expr *summary_column(Split &split, SummaryNeeds needs) {
    return split.layout.add_piece({.statistic = Statistic::summary,
                                   .argument = argument(split),
                                   .filter = split.call->aggfilter,
                                   .needs = needs,
                                   .is_state = true});
}

// This extension's aggregate of that name over a column of states.
Expr *over_states(std::string_view name, Expr *states) {
    return as_expr(call_aggregate(extension_function(name.data(), {type_of(states)}), {states}));
}

// Merges arrays of a count, sums and centred sums of products by the server's stable formula.
Expr *from_moments(const Rule &rule, const char *merge, Expr *count, Arguments moments) {
    Aggref *merged =
        call_aggregate(extension_function(merge, {FLOAT8ARRAYOID}), {float_array(moments)},
                       apply_operator(">", count, bigint_constant(0)));
    return call_function(built_in(rule.finish, as_expr(merged)), {as_expr(merged)});
}

Expr *count(Split &split, const Rule & /*rule*/) {
    return zero_if_null(add_up(count_column(split)));
}

Expr *other_count(Split &split, const Rule & /*rule*/) {
    return zero_if_null(add_up(column_of(split, split.call)));
}

Expr *repeat(Split &split, const Rule & /*rule*/) {
    return merge_by(split.call->aggfnoid, split, column_of(split, split.call));
}

Expr *extreme(Split &split, const Rule &rule) {
    if (!split.shards_can_compare)
        return over_distinct_values(split, true);
    const Piece piece{rule.name == "min" ? Statistic::min : Statistic::max, argument(split),
                      split.call->aggfilter, split.call};
    return merge_by(split.call->aggfnoid, split, split.layout.add_piece(piece));
}

Expr *sum(Split &split, const Rule &rule) {
    if (!takes_floats(split) || !split.summaries_travel)
        return add_up(sum_column(split, argument(split)));
    Expr *states = summary_column(split, {});
    if (split.call->aggtype == FLOAT8OID)
        return over_states(rule.name, states);
    return call_function(extension_function("partials_real_sum", {type_of(states)}),
                         {over_states("combine", states)});
}

Expr *mean(Split &split, const Rule &rule) {
    if (takes_floats(split) && split.summaries_travel)
        return over_states(rule.name, summary_column(split, {}));
    const Oid result = split.call->aggtype;
    Expr *value = takes_floats(split) ? cast_to(FLOAT8OID, argument(split)) : argument(split);
    Expr *count = add_up(count_column(split));
    // The sum is NULL wherever the count is zero.
    return apply_operator("/", cast_to(result, add_up(sum_column(split, value))),
                          cast_to(result == NUMERICOID ? NUMERICOID : FLOAT8OID, count));
}

Expr *float_spread(Split &split, const Rule &rule) {
    if (split.summaries_travel)
        return over_states(rule.name, summary_column(split, {.squares = true}));
    Expr *count = count_column(split);
    Expr *n = cast_to(FLOAT8OID, count);
    Expr *total = sum_column(split, cast_to(FLOAT8OID, argument(split)));
    Expr *variance = column_of(split, Statistic::variance, argument(split));
    return from_moments(rule, "partials_moments", count,
                        {n, total, apply_operator("*", variance, n)});
}

Expr *spread(Split &split, const Rule &rule) {
    if (takes_floats(split))
        return float_spread(split, rule);
    if (!has_exact_squares(argument(split)) &&
        (split.summaries_travel || OidIsValid(summary_of_sums_function())))
        return over_states(rule.name, summary_column(split, {.squares = true}));
    Expr *count = zero_if_null(add_up(count_column(split)));
    Expr *total = add_up(sum_column(split, argument(split)));
    Expr *squares = add_up(column_of(split, Statistic::squares, argument(split)));
    return call_function(extension_function("partials_numeric_spread",
                                            {NUMERICOID, NUMERICOID, NUMERICOID, BOOLOID, BOOLOID}),
                         {cast_to(NUMERICOID, count), cast_to(NUMERICOID, total), squares,
                          boolean_constant(rule.sample), boolean_constant(rule.root)});
}

Expr *regression(Split &split, const Rule &rule) {
    const auto over_pairs = [&](Oid aggregate) {
        return call_aggregate(aggregate, {argument(split), argument_of(split.call, 1)});
    };
    if (split.summaries_travel) {
        const Oid summarize = extension_function("summarize_pair", {FLOAT8OID, FLOAT8OID});
        return over_states(rule.name, column_of(split, over_pairs(summarize), true));
    }
    // These six share one transition state on the shard.
    const auto column = [&](Oid aggregate) { return column_of(split, over_pairs(aggregate)); };
    Expr *count = column(F_REGR_COUNT);
    Expr *n = cast_to(FLOAT8OID, count);
    return from_moments(rule, "partials_pair_moments", count,
                        {n, apply_operator("*", column(F_REGR_AVGX), n), column(F_REGR_SXX),
                         apply_operator("*", column(F_REGR_AVGY), n), column(F_REGR_SYY),
                         column(F_REGR_SXY)});
}

Expr *by_weight(Split &split, const Rule &rule) {
    return over_weighted_values(split, rule.finish);
}

// These keep every value that they are given, so they split only with DISTINCT, or where the
// query reads only the first.
Expr *collect(Split &split, const Rule & /*rule*/) {
    return split.gives_first_row ? over_first_rows(split)
                                 : split.refuse("has no exact partial result");
}

constexpr std::array built_in_rules{
    Rule{"count", count},
    Rule{"sum", sum},
    Rule{"avg", mean},
    Rule{"min", extreme},
    Rule{"max", extreme},
    Rule{"variance", spread, "float8_var_samp", true, false},
    Rule{"var_samp", spread, "float8_var_samp", true, false},
    Rule{"var_pop", spread, "float8_var_pop", false, false},
    Rule{"stddev", spread, "float8_stddev_samp", true, true},
    Rule{"stddev_samp", spread, "float8_stddev_samp", true, true},
    Rule{"stddev_pop", spread, "float8_stddev_pop", false, true},
    Rule{"corr", regression, "float8_corr"},
    Rule{"covar_pop", regression, "float8_covar_pop"},
    Rule{"covar_samp", regression, "float8_covar_samp"},
    Rule{"regr_avgx", regression, "float8_regr_avgx"},
    Rule{"regr_avgy", regression, "float8_regr_avgy"},
    Rule{"regr_count", other_count},
    Rule{"regr_intercept", regression, "float8_regr_intercept"},
    Rule{"regr_r2", regression, "float8_regr_r2"},
    Rule{"regr_slope", regression, "float8_regr_slope"},
    Rule{"regr_sxx", regression, "float8_regr_sxx"},
    Rule{"regr_sxy", regression, "float8_regr_sxy"},
    Rule{"regr_syy", regression, "float8_regr_syy"},
    Rule{"bool_and", repeat},
    Rule{"bool_or", repeat},
    Rule{"every", repeat},
    Rule{"bit_and", repeat},
    Rule{"bit_or", repeat},
    Rule{"bit_xor", repeat},
    Rule{.name = "any_value", .formula = repeat, .heeds_order = true},
    Rule{"percentile_cont", by_weight, "partials_percentile_cont"},
    Rule{"percentile_disc", by_weight, "partials_percentile_disc"},
    Rule{"mode", by_weight, "partials_mode"},
    Rule{.name = "string_agg", .formula = collect, .heeds_order = true},
    Rule{.name = "array_agg", .formula = collect, .sees_nulls = true, .heeds_order = true},
    Rule{.name = "json_agg", .formula = collect, .sees_nulls = true, .heeds_order = true},
    Rule{.name = "jsonb_agg", .formula = collect, .sees_nulls = true, .heeds_order = true},
};

Expr *build_state(Split &split, const Rule & /*rule*/) {
    return over_states("combine", column_of(split, split.call, true));
}

Expr *build_summary(Split &split, const Rule & /*rule*/) {
    return over_states("combine",
                       summary_column(split, {.min = true, .max = true, .squares = true}));
}

// Any aggregate over states gives the same answer over fewer, combined ones.
Expr *read_states(Split &split, const Rule & /*rule*/) {
    const Oid combine = find_function(extension_schema(), "combine", {type_of(argument(split))});
    if (!OidIsValid(combine))
        return split.refuse("has no exact partial result");
    if (contain_var_clause(as_node(list_copy_tail(split.call->args, 1))))
        return split.refuse("takes an argument that changes from row to row");
    Expr *states = column_of(split, call_aggregate(combine, {argument(split)}), true);
    return as_expr(with_arguments(split.call, list_make1(states)));
}

Expr *needs_every_part(Split &split, const Rule & /*rule*/) {
    return split.refuse("must see the copies of a part side by side");
}

constexpr std::array own_rules{
    Rule{"summarize", build_summary},
    Rule{"summarize_pair", build_state},
    Rule{"tally", build_state},
    Rule{"total_count", other_count},
    Rule{.name = "combine_once", .formula = needs_every_part, .sees_nulls = true},
};
constexpr Rule other_own_rule{"", read_states};

template <size_t count>
const Rule *rule_named(const std::array<Rule, count> &rules, Oid aggregate) {
    const std::string_view name = get_func_name(aggregate);
    for (const Rule &rule : rules)
        if (rule.name == name)
            return &rule;
    return nullptr;
}

const Rule *rule_for(Oid aggregate) {
    if (aggregate < FirstGenbkiObjectId)
        return rule_named(built_in_rules, aggregate);
    if (getExtensionOfObject(ProcedureRelationId, aggregate) != extension_oid())
        return nullptr;
    const Rule *rule = rule_named(own_rules, aggregate);
    return rule != nullptr ? rule : &other_own_rule;
}

Expr *split_as_declared(Split &split, Oid merge) {
    // NULL marks a row of another branch, which the merging aggregate may not expect.
    Expr *column = column_of(split, split.call);
    return merge_by(merge, split, column, is_not_null(column));
}

} // namespace

Expr *Split::refuse(const char *why) {
    refusal = psprintf("aggregate %s %s", get_func_name(call->aggfnoid), why);
    return nullptr;
}

bool is_extreme(const Aggref *call) {
    const Rule *rule = rule_for(call->aggfnoid);
    return rule != nullptr && rule->formula == extreme;
}

bool ignores_order(const Aggref *call) {
    const Rule *rule = rule_for(call->aggfnoid);
    return call->aggdistinct != NIL || (rule != nullptr && !rule->heeds_order);
}

Expr *split_aggregate(Split &split) {
    // A twin that is called by name would not be known to the rules.
    if (const Oid original = original_of(split.call->aggfnoid)) {
        Aggref *untwinned = palloc_copy(*split.call);
        untwinned->aggfnoid = original;
        split.call = untwinned;
    }
    const Aggref *call = split.call;
    const Rule *rule = rule_for(call->aggfnoid);
    const Oid declared_merge = rule == nullptr ? declared_merge_of(call->aggfnoid) : InvalidOid;
    if (rule == nullptr && !OidIsValid(declared_merge))
        return split.refuse(call->aggfnoid < FirstGenbkiObjectId
                                ? "has no exact partial result"
                                : "has no declared split; declare one with partials_declare_split");
    if (rule == &other_own_rule && call->aggkind != AGGKIND_NORMAL)
        return split.refuse("has no exact partial result");
    if (split.shards_finish)
        return call->aggkind == AGGKIND_NORMAL
                   ? other_count(split, *rule)
                   : merge_by(built_in("max", as_expr(call)), split, column_of(split, call));
    if (call->aggdistinct != NIL)
        return over_distinct_values(split, rule != nullptr && !rule->sees_nulls);
    const bool collects = rule != nullptr && rule->formula == collect; // in any order, in vain
    if (call->aggkind == AGGKIND_NORMAL && call->aggorder != NIL && !split.gives_first_row &&
        !collects)
        return split.refuse("asks for its input in order; drop its ORDER BY if any order will do");
    return rule != nullptr ? rule->formula(split, *rule) : split_as_declared(split, declared_merge);
}

} // namespace partials
