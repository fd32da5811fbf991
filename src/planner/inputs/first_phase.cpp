#include <algorithm>

#include "planner/inputs/first_phase.hpp"

#include "exec/presenter.hpp"
#include "pg/walk.hpp"
#include "plan/postgres_fdw.hpp"
#include "planner/colocation/joins.hpp"
#include "planner/estimate.hpp"
#include "planner/inputs/rows.hpp"
#include "planner/paths.hpp"
#include "planner/shard_sql/statement.hpp"

extern "C" {
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/placeholder.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
}

namespace partials {
namespace {

constexpr Cost round_trip_cost = 100;

// A fetched row is held as text and as a tuple, each with its headers.
constexpr int fetched_row_overhead = 96;

bool has_shard_taking_part(const QueryLevel *level) {
    for (const Input *shard : each<Input>(foreign_inputs(level)))
        if (shard->statement != nullptr)
            return true;
    return false;
}

class Planner {
public:
    Planner(const QueryLevel *top, const Layout &layout)
        : layout_(layout), shard_count_(list_length(foreign_inputs(top))) {
        // A gate over each shard would keep them from running at the same time.
        gates_ = extract_actual_clauses(top->rel->baserestrictinfo, true);
    }

    FirstPhase plan(const QueryLevel *top) {
        Path *path = appended(top, paths_of(top));
        return {path, gates_, subqueries_, fused_};
    }

private:
    List *paths_of(const QueryLevel *level) {
        List *paths = NIL;
        List *local = NIL;
        for (Input *input : each<Input>(level->inputs)) {
            if (input->statement != nullptr)
                paths = lappend(paths, shard_path(input));
            else if (input->inside != nullptr && has_shard_taking_part(input->inside))
                paths = lappend(paths, subquery_path(input));
            else
                local = lappend(local, input);
        }
        const LocalPaths here = local_paths(level, local, layout_);
        fused_ = fused_ || here.fused;
        // Local work comes first, so that it overlaps with direct reads as well.
        return list_concat(here.paths, paths);
    }

    // The Append prunes at run time by the conditions of its relation.
    Path *appended(const QueryLevel *level, List *paths) const {
        const RelOptInfo *table = pruned_by(level);
        PathTarget *target = stand_in_target(level->root, layout_.columns());
        if (level->through != nullptr)
            for (int index = 0; index < list_length(target->exprs); ++index)
                if (nth<Column>(layout_.columns(), index)->role == Column::key)
                    lfirst(list_nth_cell(target->exprs, index)) =
                        translate(level, nth<Node>(target->exprs, index));
        return append_path(level->root, with_target(table != nullptr ? table : level->rel, target),
                           paths);
    }

    static RelOptInfo *pruned_by(const QueryLevel *level) {
        return IS_JOIN_REL(level->rel) ? pruning_table(level->root, level->rel) : nullptr;
    }

    // A joined shard poses as the one of its tables by which it is pruned.
    static RelOptInfo *scanned_relation(const Input *shard, PathTarget *target) {
        const RelOptInfo *pruner = pruned_by(shard->level);
        const List *tables = base_relations(shard->level->root, shard->rel);
        const RelOptInfo *chosen = nth<RelOptInfo>(tables, 0);
        for (const RelOptInfo *table : each<RelOptInfo>(tables))
            if (pruner != nullptr && bms_equal(table->top_parent_relids, pruner->relids))
                chosen = table;
        RelOptInfo *rel = with_target(chosen, target);
        rel->relids = shard->rel->relids;
        rel->userid = shard->rel->userid;
        rel->useridiscurrent = shard->rel->useridiscurrent;
        return rel;
    }

    List *own_gates(const Input *input, const List *gates) const {
        List *own = NIL;
        for (RestrictInfo *gate : each<RestrictInfo>(gates))
            if (gate->pseudoconstant &&
                (input->level->through != nullptr || !list_member(gates_, gate->clause)))
                own = lappend(own, gate);
        return own;
    }

    Path *shard_path(const Input *shard) const {
        PlannerInfo *root = shard->level->root;
        const ShardStatement &statement = *shard->statement;
        PathTarget *target = stand_in_target(root, layout_.columns());
        // Two columns may be the same expression in different branches. Placeholders keep them
        // apart until the plan's references are set, and then vanish.
        List *answer = NIL;
        for (Expr *column : each<Expr>(statement.answer))
            answer = lappend(answer, make_placeholder_expr(root, column, shard->rel->relids));
        target->exprs =
            castNode(List, replace_nodes(as_node(statement.outputs), [&](Node *node) {
                         return IsA(node, Var)
                                    ? nth<Node>(answer, castNode(Var, node)->varattno - 1)
                                    : nullptr;
                     }));
        RelOptInfo *rel = scanned_relation(shard, target);
        rel->baserestrictinfo = own_gates(shard, statement.gates);
        const double row_bytes = 2.0 * target->width + fetched_row_overhead;
        const auto rows_in_memory = static_cast<int>(
            std::min(work_mem * 1024.0 / shard_count_ / row_bytes, double{INT_MAX}));
        Path *path = shard_scan_path(root, rel,
                                     {statement.sql, statement.parameters, answer, rows_in_memory});
        path->rows = rows_sent_by(shard, layout_);
        path->startup_cost = round_trip_cost + shard->rel->rows * cpu_tuple_cost;
        path->total_cost = path->startup_cost + path->rows * 2 * cpu_tuple_cost;
        return path;
    }

    // The subquery now yields the layout, which its scan passes on by position.
    Path *subquery_path(const Input *input) {
        const QueryLevel *inside = input->inside;
        List *paths = paths_of(inside);
        // An only shard is left bare, so that it can run beside those of other subqueries.
        Path *rows = list_length(paths) == 1 && IsA(linitial(paths), ForeignPath) &&
                             list_length(inside->inputs) == 1 && inside->rel->part_scheme == nullptr
                         ? nth<Path>(paths, 0)
                         : appended(inside, paths);
        List *outputs = make_tlist_from_pathtarget(rows->pathtarget);
        subqueries_ = lappend(subqueries_, palloc_copy(SubqueryOutputs{inside->root, outputs}));
        PathTarget *target = create_empty_pathtarget();
        for (TargetEntry *column : each<TargetEntry>(outputs))
            add_column_to_pathtarget(
                target,
                as_expr(makeVarFromTargetEntry(static_cast<int>(input->rel->relid), column)), 0);
        target->width = rows->pathtarget->width;
        RelOptInfo *rel = with_target(input->rel, target);
        rel->reloptkind = RELOPT_UPPER_REL; // or the scan might list the subquery's old columns
        rel->baserestrictinfo = own_gates(input, rel->baserestrictinfo);
        rel->consider_parallel = false;
        rel->rows = rows->rows;
        return subquery_scan_path(input->level->root, rel, rows);
    }

    const Layout &layout_;
    int shard_count_;
    List *gates_;
    List *subqueries_ = NIL;
    bool fused_ = false;
};

} // namespace

FirstPhase plan_first_phase(const QueryLevel *level, const Layout &layout) {
    return Planner(level, layout).plan(level);
}

double rows_sent_by(const Input *shard, const Layout &layout) {
    double rows = 0;
    for (int branch = 0; branch < layout.branch_count(); ++branch) {
        List *keys = NIL;
        for (const Column *column : each<Column>(layout.columns_in(branch)))
            if (column->groups())
                keys = lappend(keys, translate_for_scan(shard, column->source));
        rows += estimate_groups(shard->level->root, keys, shard->rel->rows);
    }
    return rows;
}

} // namespace partials
