#include <algorithm>
#include <cmath>

#include "planner/costs/fused_cost.hpp"

#include "exec/fused/loop.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/planning.hpp"
#include "pg/trees/walk.hpp"
#include "planner/costs/merge_cost.hpp"

extern "C" {
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "utils/lsyscache.h"
#include "utils/spccache.h"
}

namespace partials::fused {

namespace {

// A step of a batch loop, as a share of the same step taken a row at a time.
constexpr double batched_step = 0.2;

// Setting up a step's vectors takes as long as the server does for this many rows.
constexpr double rows_to_start_step = 100;

// In units of cpu_tuple_cost.
constexpr double cost_to_start = 200;
constexpr double cost_to_emit = 2;
constexpr double cost_to_hold = 1; // the half of that which a group costs even if it is dropped
constexpr double cost_to_regroup = 0.5; // for each record and each level of partitions
constexpr double cost_of_no_surprise = 1000;
constexpr double cost_of_range = 10; // of a summary index

// A cell is evaluated at both of its ends as well.
constexpr double rows_per_cell = 3;

// In units of cpu_operator_cost.
constexpr double cost_to_evaluate = 1.7; // to enter the evaluator, which an Agg does once a row
constexpr double cost_to_sort = 15;      // a row, whether the server counts that or not

// In units of cpu_operator_cost.
double cost_to_output(const Output &output) {
    if (output.statistic == Statistic::summary)
        return 24;
    return get_typbyval(output.type) ? 1 : 8;
}

Cost cost_to_emit_group(const Feeds &feeds) {
    Cost cost = cost_to_emit * cpu_tuple_cost;
    for (const Output *output : each<Output>(feeds.outputs))
        cost += cost_to_output(*output) * cpu_operator_cost;
    return cost;
}

// The work of expressions on one row, and before the first. A subquery counts as it does in the
// server's own plan, where the two compete.
class ExpressionCost {
public:
    explicit ExpressionCost(PlannerInfo *root) : root_(root) {}

    void add(Expr *expression, bool in_batches = true) {
        const QualCost cost = usual_cost(expression);
        startup += cost.startup;
        if (in_batches)
            add_formula(formula_of(expression));
        else
            per_row += cost.per_tuple + cost_to_evaluate * cpu_operator_cost;
        usual_per_row += cost.per_tuple;
    }

    void add_transition(const AggregateDefinition &aggregate) {
        for (const TargetEntry *argument : each<TargetEntry>(aggregate.call->args))
            add(argument->expr, is_computed_in_batches(argument->expr));
        QualCost cost{};
        add_function_cost(root_, aggregate.transition, nullptr, &cost);
        startup += cost.startup;
        per_row += cost.per_tuple;
        usual_per_row += cost.per_tuple;
        if (!ignores_repeats(aggregate.call))
            per_row_of_cell += cost.per_tuple;
    }

    Cost startup = 0;
    Cost per_row = 0;
    Cost per_row_of_cell = 0;
    Cost usual_per_row = 0; // outside the fused scan

private:
    QualCost usual_cost(Expr *expression) const {
        QualCost cost;
        cost_qual_eval_node(&cost, as_node(expression), root_);
        return cost;
    }

    // The server would take a remainder's inputs for columns of the query's first table.
    static Expr *over_no_table(Expr *body) {
        return as_expr(replace_nodes(as_node(body), [](Node *node) {
            return IsA(node, Var) ? as_node(column_like(as_expr(node), 0, 1)) : nullptr;
        }));
    }

    // Nothing is known about how often the operand of a server's call repeats.
    void add_formula(const Formula &formula) {
        if (formula.kind == Formula::Kind::server) {
            per_row += usual_cost(over_no_table(formula.remainder.body)).per_tuple +
                       cost_to_evaluate * cpu_operator_cost;
        } else if (formula.operands != NIL) {
            startup += cpu_operator_cost * rows_to_start_step;
            per_row += cpu_operator_cost * batched_step;
        }
        for (const Formula *operand : each<Formula>(formula.operands))
            add_formula(*operand);
    }

    PlannerInfo *root_;
};

ExpressionCost cost_of_filtering(const Scan &scan) {
    ExpressionCost cost(scan.root);
    for (Expr *condition : each<Expr>(scan.task.conditions))
        cost.add(condition);
    return cost;
}

ExpressionCost cost_of_grouping(const Scan &scan, const Feeds &feeds) {
    ExpressionCost cost(scan.root);
    for (Expr *key : each<Expr>(scan.task.keys))
        cost.add(key);
    for (const Feed *feed : each<Feed>(feeds.feeds)) {
        for (Expr *expression : {feed->argument, feed->filter})
            if (expression != nullptr)
                cost.add(expression);
        if (feed->family == Family::general)
            cost.add_transition(*nth<AggregateDefinition>(feed->aggregates, 0));
        else
            cost.usual_per_row += cpu_operator_cost;
    }
    const int steps = list_length(scan.task.keys) + list_length(feeds.feeds);
    cost.startup += steps * cpu_operator_cost * rows_to_start_step;
    cost.per_row += steps * cpu_operator_cost * batched_step;
    cost.usual_per_row += list_length(scan.task.keys) * cpu_operator_cost;
    return cost;
}

// The server's own scan counts its one-time conditions.
Cost cost_of_gates(const Scan &scan) {
    Cost cost = 0;
    for (RestrictInfo *condition : each<RestrictInfo>(scan.table->baserestrictinfo)) {
        QualCost once{};
        if (condition->pseudoconstant)
            cost_qual_eval_node(&once, as_node(condition), scan.root);
        cost += once.startup;
    }
    return cost;
}

struct StateBytes {
    double usual = 0; // in each group
    double grown = 0; // beyond that, in all groups together
};

StateBytes state_bytes(const Scan &scan) {
    StateBytes bytes;
    for (const Piece *piece : each<Piece>(scan.task.pieces)) {
        bytes.usual += usual_state_bytes(*piece);
        bytes.grown += estimate_state_bytes(scan.root, scan.task.keys, *piece, scan.table->rows);
    }
    return bytes;
}

double groups_that_fit(const Scan &scan, const Feeds &feeds) {
    const StateBytes states = state_bytes(scan);
    constexpr double buckets_per_group = 2.5;
    double size = static_cast<double>(record_size(scan.task.keys, feeds)) +
                  buckets_per_group * sizeof(char *) + states.usual + states.grown / scan.groups;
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

double groups_in_table(const Scan &scan) {
    return std::clamp(scan.groups, 1.0, clamp_row_est(scan.table->rows));
}

// By each process, repeats included.
double groups_made(const Path &path, const Scan &scan, const Feeds &feeds) {
    const double rows =
        clamp_row_est(scan.table->rows * share_of_each_process(path.parallel_workers));
    return clamp_row_est(groups_emitted(rows, groups_in_table(scan), groups_that_fit(scan, feeds)));
}

// Floats are merged as summaries. Only records that outgrow the memory are taken to reach the disk.
Cost cost_to_regroup_record(const Path &path, const Scan &scan, const Feeds &feeds) {
    Cost in_memory = cost_to_regroup * cpu_tuple_cost;
    for (const Feed *feed : each<Feed>(feeds.feeds))
        in_memory += (feed->family == Family::floating ? 6 : batched_step) * cpu_operator_cost;
    const double excess = groups_in_table(scan) / groups_that_fit(scan, feeds);
    if (excess <= 1)
        return path.parallel_workers > 0 ? in_memory : 0;
    const double levels = std::ceil(std::log(excess) / std::log(exchange::partitions_that_fit()));
    const double pages = static_cast<double>(record_size(scan.task.keys, feeds)) / BLCKSZ;
    return levels * (in_memory + 2 * pages * seq_page_cost);
}

// Replaces the costs of emitting the `path.rows` groups that a process makes.
void cost_whole_groups(Path &path, const Scan &scan, const Feeds &feeds) {
    const Criteria &criteria = scan.task.criteria;
    const double groups = groups_in_table(scan) * share_of_each_process(path.parallel_workers);
    QualCost sifting;
    cost_qual_eval(&sifting, list_concat_copy(criteria.having, criteria.sort_keys), scan.root);
    path.startup_cost += sifting.startup + path.rows * (cost_to_hold * cpu_tuple_cost +
                                                        cost_to_regroup_record(path, scan, feeds));
    path.rows = groups * (criteria.having != NIL ? scan.whole.share : 1);
    // In random order, the nth group is among the best k so far with a chance of k / n.
    if (const double best = std::max(scan.whole.most_groups, 1.0);
        criteria.sort_keys != NIL && best < path.rows) {
        path.rows = best * (1 + std::log(path.rows / best));
        sifting.per_tuple += cpu_operator_cost;
    }
    path.rows = clamp_row_est(path.rows);
    path.total_cost =
        path.startup_cost + path.rows * (cost_to_emit - cost_to_hold) * cpu_tuple_cost +
        groups * (cost_to_emit_group(feeds) - cost_to_emit * cpu_tuple_cost + sifting.per_tuple);
}

} // namespace

// The leader helps less as it has more workers to serve.
double share_of_each_process(int workers) {
    if (workers == 0)
        return 1;
    return 1 / (workers + (parallel_leader_participation ? std::max(1 - 0.3 * workers, 0.0) : 0));
}

void cost_fused_scan(Path &path, const Scan &scan, const Feeds &feeds) {
    const RelOptInfo *table = scan.table;
    const double share = share_of_each_process(path.parallel_workers);
    const double rows = clamp_row_est(table->rows * share);
    const ExpressionCost filtering = cost_of_filtering(scan);
    const ExpressionCost grouping = cost_of_grouping(scan, feeds);
    double page_cost = 0;
    get_tablespace_page_costs(table->reltablespace, nullptr, &page_cost);

    path.rows = groups_made(path, scan, feeds);
    const IndexUse &use = scan.use;
    const Cost to_read = cpu_tuple_cost * batched_step + filtering.per_row;
    const Cost of_heap =
        use.page_share * (page_cost * table->pages + table->tuples * share * to_read) +
        use.row_share * rows * grouping.per_row;
    const Cost of_index =
        page_cost * use.pages +
        share * (use.ranges * cost_of_range * cpu_tuple_cost +
                 use.cells * (rows_per_cell * (to_read + grouping.per_row) + use.per_cell)) +
        (1 - use.row_share) * rows * grouping.per_row_of_cell;
    path.startup_cost = cost_to_start * cpu_tuple_cost + cost_of_gates(scan) + filtering.startup +
                        grouping.startup + of_heap + of_index;
    path.total_cost = path.startup_cost + path.rows * cost_to_emit_group(feeds);
    if (scan.task.is_whole)
        cost_whole_groups(path, scan, feeds);
    if (!enable_seqscan && !OidIsValid(use.index))
        discourage(&path);
}

Stakes stakes_of(const Path &path, const Scan &scan) {
    Feeds feeds;
    feeds.lower(scan.task.pieces);
    const ExpressionCost filtering = cost_of_filtering(scan);
    const ExpressionCost grouping = cost_of_grouping(scan, feeds);
    const StateBytes states = state_bytes(scan);
    const Layout &layout = scan.layout;
    const Cost sorting = layout.has_values() ? cost_to_sort * cpu_operator_cost : 0;
    // A whole group is not merged, and the server's own plan would have to emit it too.
    const Cost per_group =
        cost_to_emit_group(feeds) +
        (scan.task.is_whole ? (cost_to_hold - cost_to_emit) * cpu_tuple_cost
                            : sorting + list_length(layout.columns()) * cpu_operator_cost +
                                  hidden_merge_cost_per_row(scan.root, layout));
    const Cost planned =
        groups_made(path, scan, feeds) * per_group + states.grown * cost_per_state_byte();
    return {
        // The server reads the table once for all branches.
        .usual = {(cpu_tuple_cost + filtering.usual_per_row) / layout.branch_count(),
                  grouping.usual_per_row + sorting},
        .fused = {cpu_tuple_cost * batched_step + filtering.per_row, grouping.per_row},
        .per_group = per_group,
        .per_state_byte = cost_per_state_byte(),
        .usual_state_bytes = states.usual,
        .planned = planned,
        .tolerated = 2 * planned + cost_of_no_surprise * cpu_tuple_cost,
    };
}

} // namespace partials::fused
