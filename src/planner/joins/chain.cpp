// The partial rows pose as a join of the fact's relations, so the server can choose how to join
// each dimension to them. Its path then gets our columns, and our form of the clauses that do not
// pair rows. Labels and tests are not the server's clauses, so their joins are made by hand.
#include <algorithm>

#include "planner/joins/chain.hpp"

#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "planner/joins/expansions.hpp"
#include "planner/joins/hand_made.hpp"
#include "planner/paths.hpp"

extern "C" {
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
}

namespace partials {
namespace {

// With fewer rows than this, the server would scan a dimension once for each.
constexpr double fewest_rows_planned = 10;

class Chain {
public:
    Chain(const Star &star, const Lowering &lowering, Path *first)
        : star_(star), root_(star.root), lowering_(lowering), model_(star.core),
          rows_(renamed(root_, relation_like(model_, lowering.rows().target()), first)) {}

    // The fact's estimate has the share of its own conditions in it already.
    void test(Expr *condition, List *unestimated) {
        if (condition != nullptr)
            rows_ = filtered(root_, rows_, list_make1(bare_clause(condition)),
                             clauselist_selectivity(root_, unestimated, 0, JOIN_INNER, nullptr));
    }

    bool join(const Step &step) {
        RelOptInfo *partial = relation_like(model_, rows_->pathtarget);
        partial->rows = rows_->rows = std::max(rows_->rows, fewest_rows_planned);
        partial->pathlist = list_make1(rows_);
        set_cheapest(partial);
        RelOptInfo *dimension = usable_part_of(step.dimension);
        RelOptInfo *joined =
            relation_like(step.joined, target_after(step, dimension->reltarget->exprs));
        joined->rows = rows_after(step);
        RelOptInfo *left = step.is_reversed ? dimension : partial;
        RelOptInfo *right = step.is_reversed ? partial : dimension;
        const JoinType type = step.type();
        add_paths_to_joinrel(root_, joined, left, right, type, step.special, step.clauses);
        if (type != JOIN_SEMI && type != JOIN_ANTI)
            add_paths_to_joinrel(root_, joined, right, left, type == JOIN_LEFT ? JOIN_RIGHT : type,
                                 step.special, step.clauses);
        List *usable = NIL;
        for (Path *path : each<Path>(joined->pathlist))
            if (path->param_info == nullptr &&
                (IsA(path, HashPath) || IsA(path, MergePath) || IsA(path, NestPath)))
                usable = lappend(usable, path);
        if (usable == NIL)
            return false;
        auto *best = reinterpret_cast<JoinPath *>(cheapest_of(usable));
        best->joinrestrictinfo = lowered(best->joinrestrictinfo);
        best->path.pathkeys = NIL;
        if (best->path.type == T_MergePath)
            (best->outerjoinpath == rows_ ? best->outerjoinpath : best->innerjoinpath) =
                with_sides_of(reinterpret_cast<MergePath *>(best)->path_mergeclauses);
        // However few rows the other side seems to have, the fact is read once.
        if (best->path.pathtype == T_NestLoop && best->innerjoinpath == rows_)
            best->innerjoinpath = &create_material_path(partial, rows_)->path;
        rows_ = &best->path;
        model_ = step.joined;
        return true;
    }

    void expand(const Step &step, const LoweredSet &set) {
        rows_ = with_set(root_, rows_, rows_->pathtarget, set.call, rows_after(step));
        PathTarget *named = copy_pathtarget(rows_->pathtarget);
        const List *read = columns_read_of_set(step);
        llast(named->exprs) = read != NIL ? linitial(read) : null_like(set.call);
        rows_ = renamed(root_, relation_like(step.joined, named), rows_);
        model_ = step.joined;
        test(set.test, NIL);
    }

    void join_labels(const JoinRoute &route) {
        const Step &step = *route.step;
        const Mirror *mirror = route.mirror;
        model_ = step.joined;
        if (mirror->label == nullptr) {
            rows_ = renamed(root_, relation_like(model_, rows_->pathtarget), rows_);
            return;
        }
        Path *labelled = labelled_rows_path(mirror);
        RestrictInfo *same_label = bare_clause(
            apply_operator("=", mirror->label, nth<Expr>(labelled->pathtarget->exprs, 0)));
        same_label->right_relids = step.dimension->relids;
        rows_ = hand_made_join(
            root_, {step.type(), rows_, labelled, lowered(route.other_clauses), same_label},
            relation_like(model_, target_after(step, mirror->spec.labelled)),
            rows_->rows * std::max(labelled->rows / mirror->labels, 1.0));
    }

    Path *finish() const {
        PathTarget *target = target_of(root_, lowering_.outputs());
        return &create_projection_path(root_, relation_like(model_, target), rows_, target)->path;
    }

private:
    List *lowered(const List *clauses) const {
        List *own = NIL;
        for (RestrictInfo *clause : each<RestrictInfo>(clauses))
            own = lappend(own, lowering_.clause_for(clause));
        return own;
    }

    // To sort, the server would compute any equal expression whose columns it sees, though they be
    // only inside a label or a key.
    Path *with_sides_of(const List *clauses) const {
        PathTarget *target = copy_pathtarget(rows_->pathtarget);
        for (const RestrictInfo *clause : each<RestrictInfo>(clauses)) {
            Expr *side = without_relabeling(
                nth<Expr>(castNode(OpExpr, clause->clause)->args,
                          bms_is_subset(clause->left_relids, model_->relids) ? 0 : 1));
            if (same_column_in(target->exprs, side) == nullptr)
                add_new_column_to_pathtarget(target, side);
        }
        return &create_projection_path(root_, rows_->parent, rows_, target)->path;
    }

    // A path with parameters takes them from columns, which the partial rows may not have.
    RelOptInfo *usable_part_of(const RelOptInfo *dimension) const {
        bool has_parameters = true;
        for (const Node *column : each<Node>(model_->reltarget->exprs))
            if (is_needed_by(root_, column, dimension) &&
                (same_column_in(rows_->pathtarget->exprs, column) == nullptr ||
                 (star_.step_of(column) < 0 && !lowering_.keeps_as_written(column))))
                has_parameters = false;
        RelOptInfo *usable = palloc_copy(*dimension);
        usable->pathlist = usable->partial_pathlist = NIL;
        usable->unique_for_rels = usable->non_unique_for_rels = NIL;
        for (Path *path : each<Path>(dimension->pathlist))
            if (has_parameters || path->param_info == nullptr ||
                path == usable->cheapest_total_path)
                usable->pathlist = lappend(usable->pathlist, path);
        set_cheapest(usable);
        return usable;
    }

    // The server's columns say which outer joins they have passed, so those are taken if there.
    PathTarget *target_after(const Step &step, const List *joined_columns) const {
        PathTarget *target = create_empty_pathtarget();
        for (Node *column :
             each<Node>(list_concat_copy(rows_->pathtarget->exprs, joined_columns))) {
            // No expression passes through the optional side of a join, nor is one wanted later.
            if (!is_join_column(column) && !is_stand_in(column) &&
                (step.is_reversed || step.adds_rows_without_fact()))
                continue;
            Node *own = is_join_column(column)
                            ? same_column_in(step.joined->reltarget->exprs, column)
                            : column;
            if (own == nullptr && !has_outer_joins(root_) && lowering_.is_read_above(column))
                own = column; // it is part of a placeholder that was opened
            if (own != nullptr)
                add_column_to_pathtarget(target, as_expr(own), 0);
        }
        set_pathtarget_cost_width(root_, target);
        target->cost = {};
        return target;
    }

    // Partial rows are taken to match as the rows do that they stand for.
    double rows_after(const Step &step) const {
        if (step.hides_fact())
            return step.joined->rows;
        const double matched = rows_->rows * step.joined->rows / std::max(model_->rows, 1.0);
        return clamp_row_est(step.adds_rows_without_fact() ? std::max(matched, step.dimension->rows)
                                                           : matched);
    }

    const Star &star_;
    PlannerInfo *root_;
    const Lowering &lowering_;
    const RelOptInfo *model_; // the server's relation for what is joined so far
    Path *rows_;
};

} // namespace

Path *joined_path(const Star &star, const Routes *routes, const Lowering &lowering, Path *first) {
    Chain chain(star, lowering, first);
    chain.test(lowering.first_test(), NIL);
    for (const JoinRoute *route : each<JoinRoute>(routes)) {
        if (route->is_mirrored())
            chain.join_labels(*route);
        else if (const LoweredSet *set = lowering.set_of(route->step))
            chain.expand(*route->step, *set);
        else if (!chain.join(*route->step))
            return nullptr;
    }
    chain.test(lowering.last_test(), star.last_tests);
    return chain.finish();
}

Path *gated_path(const Star &star, Path *rows) {
    if (star.gates == NIL)
        return rows;
    RelOptInfo *rel = relation_like(rows->parent, by_position(rows->pathtarget));
    return filtered(star.root, renamed(star.root, rel, rows), star.gates, 1);
}

} // namespace partials
