#include <algorithm>
#include <cmath>
#include <optional>

#include "planner/statistics/conditions.hpp"

#include "pg/trees/relations.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
}

namespace partials {
namespace {

// A test of an expression of the table against a value that is the same for all of its rows.
struct Comparison {
    const Node *subject;
    bool has_statistics;
    bool is_subject_first = true;
    const Node *value = nullptr; // null for a test that needs none, such as IS NULL
    Oid estimator = InvalidOid;  // of a plain operator
};

std::optional<Comparison> as_comparison(PlannerInfo *root, const RelOptInfo *table, Node *clause) {
    const int relid = static_cast<int>(table->relid);
    VariableStatData statistics;
    Comparison found{};
    if (IsA(clause, OpExpr) || IsA(clause, ScalarArrayOpExpr)) {
        List *operands = IsA(clause, OpExpr) ? castNode(OpExpr, clause)->args
                                             : castNode(ScalarArrayOpExpr, clause)->args;
        Node *value = nullptr;
        if (!get_restriction_variable(root, operands, relid, &statistics, &value,
                                      &found.is_subject_first))
            return std::nullopt;
        found.value = value;
        if (IsA(clause, OpExpr))
            found.estimator = get_oprrest(castNode(OpExpr, clause)->opno);
    } else {
        Node *subject = IsA(clause, NullTest)      ? as_node(castNode(NullTest, clause)->arg)
                        : IsA(clause, BooleanTest) ? as_node(castNode(BooleanTest, clause)->arg)
                                                   : clause;
        examine_variable(root, subject, relid, &statistics);
    }
    found.subject = statistics.var;
    found.has_statistics = HeapTupleIsValid(statistics.statsTuple);
    ReleaseVariableStats(statistics);
    return found;
}

// True if the clause is made of comparisons, by AND, OR and NOT, and `test` holds for them all.
template <typename Test>
bool all_comparisons(PlannerInfo *root, const RelOptInfo *table, Node *clause, Test test) {
    if (IsA(clause, BoolExpr)) {
        for (Node *operand : each<Node>(castNode(BoolExpr, clause)->args))
            if (!all_comparisons(root, table, operand, test))
                return false;
        return true;
    }
    const std::optional<Comparison> comparison = as_comparison(root, table, clause);
    return comparison && test(*comparison);
}

// How many rows equal an unknown value follows from the number of values.
bool is_informed(const Comparison &comparison) {
    return comparison.has_statistics &&
           (comparison.value == nullptr || IsA(comparison.value, Const) ||
            comparison.estimator == F_EQSEL || comparison.estimator == F_NEQSEL);
}

double selectivity(PlannerInfo *root, List *conditions) {
    return clauselist_selectivity(root, conditions, 0, JOIN_INNER, nullptr);
}

// False if the comparison sets no bound.
bool narrow(Restriction &range, const Comparison &comparison) {
    if (comparison.value == nullptr || !IsA(comparison.value, Const))
        return false;
    const auto *value = reinterpret_cast<const Const *>(comparison.value);
    const Oid kind = comparison.estimator;
    const bool is_less = kind == F_SCALARLTSEL || kind == F_SCALARLESEL;
    const bool is_greater = kind == F_SCALARGTSEL || kind == F_SCALARGESEL;
    if (value->constisnull || (!is_less && !is_greater && kind != F_EQSEL))
        return false;
    const double bound = position_of(value->constvalue, value->consttype);
    const bool is_strict = kind == F_SCALARLTSEL || kind == F_SCALARGTSEL;
    if (!(comparison.is_subject_first ? is_less : is_greater))
        range.low = std::fmax(range.low, is_strict ? std::nextafter(bound, unbounded) : bound);
    if (!(comparison.is_subject_first ? is_greater : is_less))
        range.high = std::fmin(range.high, is_strict ? std::nextafter(bound, -unbounded) : bound);
    return !std::isnan(bound);
}

} // namespace

double rows_without_guesses(PlannerInfo *root, const RelOptInfo *rel) {
    double rows = rel->rows;
    for (const RelOptInfo *table : each<RelOptInfo>(base_relations(root, rel))) {
        List *informed = NIL;
        for (RestrictInfo *condition : each<RestrictInfo>(table->baserestrictinfo))
            if (condition->pseudoconstant ||
                all_comparisons(root, table, as_node(condition->clause), is_informed))
                informed = lappend(informed, condition);
        if (list_length(informed) < list_length(table->baserestrictinfo))
            rows *= std::max(1.0, table->tuples * selectivity(root, informed) /
                                      clamp_row_est(table->rows));
    }
    return rows;
}

Restriction restriction_of(PlannerInfo *root, const RelOptInfo *table, const Node *column,
                           Guesses guesses) {
    const auto is_column = [&](Node *node) { return equal(node, column); };
    const auto counts = [&](const Comparison &comparison) {
        return equal(comparison.subject, column) &&
               (guesses == Guesses::believed || is_informed(comparison));
    };
    Restriction range;
    List *others = NIL;
    for (RestrictInfo *condition : each<RestrictInfo>(table->baserestrictinfo)) {
        Node *clause = as_node(condition->clause);
        if (!any_node(clause, is_column))
            continue;
        const std::optional<Comparison> whole = as_comparison(root, table, clause);
        if (whole && counts(*whole) && narrow(range, *whole))
            continue;
        if (all_comparisons(root, table, clause, counts))
            others = lappend(others, condition);
    }
    range.share = selectivity(root, others);
    return range;
}

} // namespace partials
