// A range is read from the heap if a write has spoiled it, or if one of its cells straddles a
// boundary of the query's. The second is as likely as the range is wide: see RangeSample::width.
//
// These estimates also decide between a summary index and a B-tree, and a wrong guess then reads
// the whole table. So a range is taken to be skipped only on evidence.
#include <algorithm>
#include <cmath>

#include "planner/inputs/summary_index.hpp"

#include "exec/fused/cells/answers.hpp"
#include "index/reader.hpp"
#include "pg/executor/access_method.hpp"
#include "pg/trees/expressions.hpp"
#include "planner/costs/estimate.hpp"
#include "planner/inputs/range_sample.hpp"
#include "planner/settings.hpp"

extern "C" {
#include "access/genam.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
}

namespace partials {
namespace {

// Against reading the whole table, an index that turns out not to help costs little.
constexpr double least_unspoiled_share = 0.02;
constexpr double most_straddling_share = 0.9;

// At a cell's two ends, against what the server charges for one evaluation.
constexpr double cost_of_unpacked_ends = 20;

bool is_usable(const IndexOptInfo *candidate) {
    return !candidate->hypothetical && index::is_summary_method(candidate->relam) &&
           summary_index_enabled() && all_visible_holds_for_every_snapshot();
}

// The ends of an integer or a time are read as they lie. Others are unpacked, and so is each step.
Cost cost_to_test_cell(PlannerInfo *root, const List *doubts) {
    Cost cost = 0;
    for (const fused::Doubt *doubt : each<fused::Doubt>(doubts)) {
        const Oid type = base_type_of(doubt->measure);
        if (type != NUMERICOID && type != FLOAT4OID && type != FLOAT8OID && type != INTERVALOID)
            continue;
        QualCost once;
        cost_qual_eval_node(&once, as_node(doubt->expression), root);
        cost += cost_of_unpacked_ends * once.per_tuple;
    }
    return cost;
}

class Estimate {
public:
    Estimate(const fused::Scan &scan, const fused::Contents &contents, const index::Totals &totals,
             const RangeSample &sample)
        : root_(scan.root), table_(scan.table), contents_(contents), sample_(sample),
          ranges_(static_cast<double>(totals.ranges)),
          rows_per_range_(std::max(static_cast<double>(totals.rows) / ranges_, 1.0)) {}

    // The share of the ranges that are not skipped. Conditions of the same columns go together,
    // and skip no less than each does alone.
    double share_kept(const List *conditions) const {
        double kept = 1;
        for (List *rest = list_copy(conditions); rest != NIL;) {
            const List *columns = columns_of(linitial(rest));
            List *alike = NIL;
            List *others = NIL;
            for (Expr *condition : each<Expr>(rest)) {
                List *&list = equal(columns_of(condition), columns) ? alike : others;
                list = lappend(list, condition);
            }
            double least = share_kept(alike, columns);
            for (Expr *condition : each<Expr>(list_length(alike) > 1 ? alike : NIL))
                least = std::min(least, share_kept(list_make1(condition), columns));
            kept *= least;
            rest = others;
        }
        return std::max(kept, 1 / ranges_);
    }

    // The share of all ranges in which something is not steady over every cell.
    double share_straddling(const fused::Doubt &doubt) const {
        if (IsA(doubt.expression, NullTest)) {
            const double passing = selectivity(list_make1(doubt.expression));
            return share_with_some(std::min(passing, 1 - passing));
        }
        if (type_of(doubt.expression) == BOOLOID)
            return width_of(doubt.measure);
        if (has_key_as_fine_as(doubt))
            return 0;
        // Where nearly each row that passes has a value of its own, so may all the others.
        const double values = values_of(doubt.expression);
        const double boundaries = values > table_->rows / 2 ? table_->tuples : values - 1;
        return std::min(boundaries * width_of(doubt.measure), 1.0);
    }

private:
    double share_kept(List *conditions, const List *columns) const {
        const double passing = selectivity(conditions);
        double width = 0;
        for (Expr *column : each<Expr>(columns))
            width = std::max(width, width_of(column));
        double kept = passing + width * share_with_some(passing);
        for (Expr *condition : each<Expr>(conditions))
            for (const fused::Doubt *doubt : each<fused::Doubt>(
                     steadiness_of(contents_, condition, fused::Use::condition)->doubts(NIL)))
                kept += share_straddling(*doubt);
        return std::min(kept, 1.0);
    }

    // The share of the ranges that have some of the rows, if those lie at random.
    double share_with_some(double rows) const { return 1 - std::pow(1 - rows, rows_per_range_); }

    // One row that is out of place makes its range wide.
    double width_of(Expr *expression) const {
        const std::optional<int> measure = contents_.measure_of(expression);
        if (const std::optional<double> width = measure ? sample_.width(*measure) : std::nullopt)
            return *width;
        return std::max(share_with_some(1 - std::fabs(correlation_of(root_, expression))),
                        1 / ranges_);
    }

    double selectivity(List *clauses) const {
        return clauselist_selectivity(root_, clauses, 0, JOIN_INNER, nullptr);
    }

    double values_of(Expr *expression) const {
        return estimate_groups(root_, list_make1(expression), table_->rows);
    }

    // Such a key was probably made for this bucket, and so has its boundaries. If it is of another
    // zone, only the estimate is wrong: the scan tests each cell, and reads the heap instead.
    bool has_key_as_fine_as(const fused::Doubt &doubt) const {
        const List *columns = columns_of(doubt.measure);
        for (Expr *key : each<Expr>(contents_.keys()))
            if (equal(columns_of(key), columns) &&
                values_of(key) >= 0.9 * values_of(doubt.expression))
                return true;
        return false;
    }

    PlannerInfo *root_;
    const RelOptInfo *table_;
    const fused::Contents &contents_;
    const RangeSample &sample_;
    double ranges_;
    double rows_per_range_;
};

fused::IndexUse *use_of(const fused::Scan &scan, const fused::Feeds &feeds,
                        const IndexOptInfo *candidate, Relation summary_index) {
    const fused::Contents contents(summary_index, scan.table->relid);
    if (!predicate_implied_by(candidate->indpred, scan.task.conditions, false))
        return nullptr;
    const fused::Answers answers(contents, scan.task.conditions, scan.task.keys, feeds);
    const List *ruling_out = answers.conditions_that_rule_out();
    if (!answers.is_complete() && ruling_out == NIL && candidate->indpred == NIL)
        return nullptr;
    const index::Totals totals = index::statistics_of(summary_index).totals;
    if (totals.ranges == 0 || scan.table->pages == 0)
        return nullptr;

    const RangeSample sample(planner_rt_fetch(scan.table->relid, scan.root)->relid,
                             scan.table->pages, summary_index, contents.measure_count());
    const Estimate estimate(scan, contents, totals, sample);
    const double kept = estimate.share_kept(ruling_out);
    double straddling = 1;
    if (answers.is_complete()) {
        straddling = 0;
        for (const fused::Doubt *doubt : each<fused::Doubt>(answers.doubts()))
            straddling += estimate.share_straddling(*doubt) / kept;
        straddling = std::min(straddling, most_straddling_share);
    }
    const auto covered = static_cast<double>(totals.pages);
    const double usable = std::min(covered / scan.table->pages,
                                   std::max(sample.covered_share(), least_unspoiled_share));
    const double share_of_index = usable * scan.table->pages / covered;
    return palloc_copy(fused::IndexUse{
        .index = candidate->indexoid,
        .page_share = 1 - usable + usable * kept * straddling,
        .row_share = 1 - usable + usable * straddling,
        .ranges = static_cast<double>(totals.ranges) * share_of_index,
        .cells = static_cast<double>(totals.cells) * share_of_index,
        .pages = static_cast<double>(totals.bytes) / BLCKSZ * share_of_index,
        .per_cell = cost_to_test_cell(scan.root, answers.doubts()),
    });
}

} // namespace

List *columns_of(const void *expression) {
    return list_union(NIL, pull_var_clause(as_node(expression), 0));
}

double correlation_of(PlannerInfo *root, Expr *column) {
    VariableStatData variable;
    examine_variable(root, as_node(column), 0, &variable);
    double correlation = 0;
    if (AttStatsSlot slot; HeapTupleIsValid(variable.statsTuple) &&
                           get_attstatsslot(&slot, variable.statsTuple, STATISTIC_KIND_CORRELATION,
                                            InvalidOid, ATTSTATSSLOT_NUMBERS)) {
        correlation = slot.numbers[0];
        free_attstatsslot(&slot);
    }
    ReleaseVariableStats(variable);
    return correlation;
}

BlockNumber fewest_pages_to_read(const RelOptInfo *table) {
    BlockNumber pages = table->pages;
    for (const IndexOptInfo *candidate : each<IndexOptInfo>(table->indexlist))
        if (is_usable(candidate))
            pages = std::min(pages, candidate->pages);
    return pages;
}

List *summary_index_uses(const fused::Scan &scan, const fused::Feeds &feeds) {
    List *uses = NIL;
    for (const IndexOptInfo *candidate : each<IndexOptInfo>(scan.table->indexlist)) {
        if (!is_usable(candidate))
            continue;
        Relation summary_index = index_open(candidate->indexoid, NoLock);
        if (fused::IndexUse *use = use_of(scan, feeds, candidate, summary_index))
            uses = lappend(uses, use);
        index_close(summary_index, NoLock);
    }
    return uses;
}

} // namespace partials
