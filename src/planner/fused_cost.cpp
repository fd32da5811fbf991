#include <algorithm>
#include <cmath>

#include "planner/fused_cost.hpp"

#include "exec/fused/expressions/decimal.hpp"
#include "exec/fused/loop.hpp"
#include "pg/planning.hpp"
#include "pg/walk.hpp"

extern "C" {
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/spccache.h"
}

namespace partials::fused {

namespace {

// A step of a batch loop, as a share of the same step taken a row at a time.
constexpr double batch_share = 0.2;

// In units of cpu_tuple_cost.
constexpr double cost_to_start = 200;
constexpr double cost_to_emit = 2;

// In units of cpu_operator_cost.
double cost_to_output(const Output &output) {
    if (output.statistic == Statistic::summary)
        return 24;
    return get_typbyval(output.type) ? 1 : 8;
}

// The work of expressions on one row, and before the first.
class ExpressionCost {
public:
    explicit ExpressionCost(PlannerInfo *root) : root_(root) {}

    void add(Expr *expression, bool in_batches) {
        QualCost cost;
        cost_qual_eval_node(&cost, as_node(expression), root_);
        startup += cost.startup;
        per_row += in_batches ? cost.per_tuple * batch_share : cost.per_tuple + cpu_operator_cost;
    }

    void add_condition(Expr *clause) { add(clause, is_simple_condition(clause)); }

    Cost startup = 0;
    Cost per_row = 0;

private:
    PlannerInfo *root_;
};

ExpressionCost cost_of_grouping(const Scan &scan, const Feeds &feeds) {
    ExpressionCost cost(scan.root);
    for (Expr *key : each<Expr>(scan.task.keys))
        cost.add(key, column_of(key) != InvalidAttrNumber);
    for (const Feed *feed : each<Feed>(feeds.feeds)) {
        if (Expr *argument = feed->argument)
            cost.add(argument, feed->family == Family::decimal
                                   ? is_fixed_point(argument)
                                   : column_of(argument) != InvalidAttrNumber);
        for (Expr *clause : each<Expr>(make_ands_implicit(feed->filter)))
            cost.add_condition(clause);
    }
    const int steps = list_length(scan.task.keys) + list_length(feeds.feeds);
    cost.per_row += steps * cpu_operator_cost * batch_share;
    return cost;
}

// The processes that share a scan. The leader helps less as it has more workers to serve.
double processes(int workers) {
    if (workers == 0)
        return 1;
    return workers + (parallel_leader_participation ? std::max(1 - 0.3 * workers, 0.0) : 0);
}

double groups_that_fit(const Scan &scan, const Feeds &feeds) {
    constexpr double buckets_per_group = 2.5;
    double size = static_cast<double>(record_size(scan.task.keys, feeds)) +
                  buckets_per_group * sizeof(char *);
    for (Node *key : each<Node>(scan.task.keys)) {
        const RelOptInfo *table = scan.table;
        const AttrNumber column = column_of(as_expr(key));
        int width = column != InvalidAttrNumber ? table->attr_widths[column - table->min_attr] : 0;
        if (width == 0)
            width = get_typavgwidth(exprType(key), exprTypmod(key));
        if (width > 16)
            size += 1.5 * width + 48; // a copy, and a record to find it by
    }
    return 0.9 * static_cast<double>(get_hash_memory_limit()) / size;
}

// How many groups come out of so many rows in random order.
double groups_emitted(double rows, double groups, double capacity) {
    const double seen = std::min(groups, rows);
    if (seen <= capacity)
        return seen;
    const double rows_to_fill = -groups * std::log1p(-capacity / groups);
    return std::clamp(rows / rows_to_fill * capacity, seen, rows);
}

} // namespace

void cost_fused_scan(Path &path, const Scan &scan, const Feeds &feeds) {
    const RelOptInfo *table = scan.table;
    const double share = 1 / processes(path.parallel_workers);
    const double rows = clamp_row_est(table->rows * share);

    ExpressionCost filtering(scan.root);
    for (Expr *condition : each<Expr>(scan.task.conditions))
        filtering.add_condition(condition);
    const ExpressionCost grouping = cost_of_grouping(scan, feeds);
    double page_cost = 0;
    get_tablespace_page_costs(table->reltablespace, nullptr, &page_cost);

    const double groups = std::clamp(scan.groups, 1.0, clamp_row_est(table->rows));
    path.rows = clamp_row_est(groups_emitted(rows, groups, groups_that_fit(scan, feeds)));
    Cost per_group = cost_to_emit * cpu_tuple_cost;
    for (const Output *output : each<Output>(feeds.outputs))
        per_group += cost_to_output(*output) * cpu_operator_cost;

    path.startup_cost = cost_to_start * cpu_tuple_cost + filtering.startup + grouping.startup +
                        page_cost * table->pages +
                        table->tuples * share * (cpu_tuple_cost * batch_share + filtering.per_row) +
                        rows * grouping.per_row;
    path.total_cost = path.startup_cost + path.rows * per_group;
    if (!enable_seqscan)
        discourage(&path);
}

} // namespace partials::fused
