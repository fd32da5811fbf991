// A range is read from the heap if a write has spoiled it, or if one of its cells straddles a
// boundary of the query's. A sample of the ranges tells the first, and the order of the table the
// second.
#include <algorithm>
#include <cmath>

#include "planner/inputs/summary_index.hpp"

#include "exec/fused/cells/answers.hpp"
#include "index/reader.hpp"
#include "pg/access_method.hpp"
#include "pg/expressions.hpp"
#include "planner/estimate.hpp"
#include "planner/settings.hpp"

extern "C" {
#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
}

namespace partials {
namespace {

constexpr BlockNumber sampled_ranges = 32;

// An index that turns out not to help costs little, so these estimates stay hopeful.
constexpr double least_unspoiled_share = 0.02;
constexpr double most_straddling_share = 0.9;
constexpr double unknown_correlation = 0.95;

bool is_usable(const IndexOptInfo *candidate) {
    return !candidate->hypothetical && index::is_summary_method(candidate->relam) &&
           summary_index_enabled() && all_visible_holds_for_every_snapshot();
}

// Of some ranges, evenly spread, the share of the pages that are covered now.
double unspoiled_share(const fused::Scan &scan, Relation summary_index) {
    Relation table = table_open(planner_rt_fetch(scan.table->relid, scan.root)->relid, NoLock);
    index::Reader *reader = index::Reader::open(table, summary_index, nullptr);
    const BlockNumber pages_per_range = reader->pages_per_range();
    const BlockNumber ranges = (scan.table->pages - 1) / pages_per_range + 1;
    const BlockNumber samples = std::min(ranges, sampled_ranges);
    double pages = 0;
    double covered = 0;
    for (uint64 sample = 0; sample < samples; ++sample) {
        const auto range = static_cast<uint32>((2 * sample + 1) * ranges / 2 / samples);
        pages += std::min(pages_per_range, scan.table->pages - range * pages_per_range);
        covered += reader->probe(range).pages;
    }
    reader->close();
    table_close(table, NoLock);
    return std::max(covered / pages, least_unspoiled_share);
}

// From 0, if a column's values lie at random, to 1, if they lie in order.
double order_of(PlannerInfo *root, Node *column) {
    VariableStatData variable;
    examine_variable(root, column, 0, &variable);
    double correlation = unknown_correlation;
    if (AttStatsSlot slot; HeapTupleIsValid(variable.statsTuple) &&
                           get_attstatsslot(&slot, variable.statsTuple, STATISTIC_KIND_CORRELATION,
                                            InvalidOid, ATTSTATSSLOT_NUMBERS)) {
        correlation = slot.numbers[0];
        free_attstatsslot(&slot);
    }
    ReleaseVariableStats(variable);
    return correlation * correlation;
}

class Estimate {
public:
    Estimate(const fused::Scan &scan, const fused::Contents &contents, const index::Totals &totals)
        : root_(scan.root), table_(scan.table), contents_(contents),
          ranges_(static_cast<double>(totals.ranges)),
          rows_per_range_(std::max(static_cast<double>(totals.rows) / ranges_, 1.0)) {}

    // The share of the ranges that have a row which passes.
    double share_kept(const List *conditions) const {
        std::array<List *, 2> alike{}; // those of measures, and those of keys
        for (Expr *condition : each<Expr>(conditions)) {
            List *&list = alike[contents_.is_of_keys(condition) ? 1 : 0];
            list = lappend(list, condition);
        }
        double kept = 1;
        for (List *clauses : alike) {
            const double passing = selectivity(clauses);
            double order = 0;
            for (Node *column : each<Node>(pull_var_clause(as_node(clauses), 0)))
                order = std::max(order, order_of(root_, column));
            kept *= order * passing + (1 - order) * (1 - std::pow(1 - passing, rows_per_range_));
        }
        return std::max(kept, 1 / ranges_);
    }

    // The share of the kept ranges in which something is not steady over every cell.
    double share_straddling(const fused::Doubt &doubt, double kept) const {
        const double order =
            IsA(doubt.expression, NullTest) ? 0 : order_of(root_, as_node(doubt.measure));
        double boundaries = 1;
        double mixed = 1; // if the rows lie at random
        if (type_of(doubt.expression) == BOOLOID) {
            const double passing = selectivity(list_make1(doubt.expression));
            mixed -= std::pow(passing, rows_per_range_) + std::pow(1 - passing, rows_per_range_);
        } else if (!has_key_as_fine_as(doubt)) {
            boundaries = values_of(doubt.expression) - 1;
            mixed = std::min(boundaries, 1.0);
        } else {
            return 0;
        }
        return order * std::min(boundaries / (ranges_ * kept), 1.0) + (1 - order) * mixed;
    }

private:
    double selectivity(List *clauses) const {
        return clauselist_selectivity(root_, clauses, 0, JOIN_INNER, nullptr);
    }

    double values_of(Expr *expression) const {
        return estimate_groups(root_, list_make1(expression), table_->rows);
    }

    // Such a key was probably made for this bucket, and so has its boundaries.
    bool has_key_as_fine_as(const fused::Doubt &doubt) const {
        const List *columns = pull_var_clause(as_node(doubt.measure), 0);
        for (Expr *key : each<Expr>(contents_.keys()))
            if (equal(pull_var_clause(as_node(key), 0), columns) &&
                values_of(key) >= 0.9 * values_of(doubt.expression))
                return true;
        return false;
    }

    PlannerInfo *root_;
    const RelOptInfo *table_;
    const fused::Contents &contents_;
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

    const Estimate estimate(scan, contents, totals);
    const double kept = estimate.share_kept(ruling_out);
    double straddling = 1;
    if (answers.is_complete()) {
        straddling = 0;
        for (const fused::Doubt *doubt : each<fused::Doubt>(answers.doubts()))
            straddling += (1 - straddling) * estimate.share_straddling(*doubt, kept);
        straddling = std::min(straddling, most_straddling_share);
    }
    const auto covered = static_cast<double>(totals.pages);
    const double usable =
        std::min(covered / scan.table->pages, unspoiled_share(scan, summary_index));
    const double share_of_index = usable * scan.table->pages / covered;
    return palloc_copy(fused::IndexUse{
        .index = candidate->indexoid,
        .page_share = 1 - usable + usable * kept * straddling,
        .row_share = 1 - usable + usable * straddling,
        .ranges = static_cast<double>(totals.ranges) * share_of_index,
        .cells = static_cast<double>(totals.cells) * share_of_index,
        .pages = static_cast<double>(totals.bytes) / BLCKSZ * share_of_index,
    });
}

} // namespace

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
