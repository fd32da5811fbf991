// The query's select list and HAVING are copied with a formula in place of each aggregate. Formulas
// add to the layout as they are made, so the layout holds just what the merge reads.
#include "planner/merge/merge.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/planning.hpp"
#include "pg/trees/walk.hpp"
#include "plan/postgres_fdw.hpp"
#include "planner/conditions.hpp"
#include "planner/joins/facts.hpp"
#include "planner/paths.hpp"
#include "planner/shard_sql/expressions/expression.hpp"
#include "planner/shard_sql/statement.hpp"
#include "planner/splits/declared_splits.hpp"
#include "planner/splits/first_splits.hpp"
#include "planner/splits/row_counts.hpp"
#include "planner/splits/split.hpp"
#include "planner/splits/whole_results.hpp"
#include "planner/volatility.hpp"

extern "C" {
#include "access/htup_details.h"
#include "access/transam.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

class Splitter {
public:
    Splitter(const QueryLevel *level, Merge &merge, bool shards_may_finish)
        : level_(level), root_(level->root), merge_(merge), shards_may_finish_(shards_may_finish) {
        keys_ = merge.layout.sources();
        for (Input *input : each<Input>(foreign_inputs(level))) {
            const ForeignServer *server = GetForeignServer(input->rel->serverid);
            if (postgres_fdw_refusal(server) != nullptr)
                continue;
            shards_ = lappend(shards_, input);
            summaries_travel_ =
                summaries_travel_ && server_lists_extension(server, extension_oid());
        }
    }

    Node *rewrite(Node *expression) {
        return replace_nodes(expression, [this](Node *node) { return replacement(node); });
    }

    bool has_finished_results() const { return has_finished_results_; }

private:
    Node *replacement(Node *node) {
        if (IsA(node, Aggref))
            return merged(castNode(Aggref, with_rows_counted(root_, node)));
        if (IsA(node, GroupingFunc))
            return over_keys(castNode(GroupingFunc, node));
        Node *plain = before_grouping_sets(root_, node);
        if (merge_.layout.has_key(plain))
            return deep_copy(node);
        if (!IsA(node, Var) && !IsA(node, PlaceHolderVar))
            return nullptr;
        merge_.layout.add_carried(as_expr(plain));
        return deep_copy(node);
    }

    // A subquery in an argument is planned apart from its copy in the key, and no longer equals it.
    Node *over_keys(const GroupingFunc *call) const {
        GroupingFunc *copy = deep_copy(call);
        copy->args = NIL;
        for (int index = 0; index < list_length(call->refs); ++index) {
            const auto ref = static_cast<Index>(list_nth_int(call->refs, index));
            copy->args = lappend(
                copy->args, deep_copy(get_sortgroupref_tle(ref, root_->processed_tlist)->expr));
        }
        return as_node(copy);
    }

    Node *merged(const Aggref *call) {
        // Without shards there is nothing to gain: the rows have to be sorted either way.
        const bool gives_first_row = shards_ != NIL && is_read_for_first_row(root_, call);
        const bool compares = gives_first_row || (shards_ != NIL && is_extreme(call));
        Split split{merge_.layout,
                    call,
                    summaries_travel_,
                    !compares || shards_can_compare(call),
                    shards_may_finish_ && shards_can_finish(level_, keys_, call),
                    gives_first_row};
        has_finished_results_ = has_finished_results_ || split.shards_finish;
        if (call->aggfnoid >= FirstGenbkiObjectId)
            depend_on_declarations();
        Expr *result = split_aggregate(split);
        if (result == nullptr) {
            merge_.refusal = split.refusal;
            return as_node(call);
        }
        // Direct arguments belong to the group, not to its rows.
        if (IsA(result, Aggref) && !split.shards_finish)
            castNode(Aggref, result)->aggdirectargs =
                castNode(List, rewrite(as_node(call->aggdirectargs)));
        return as_node(result);
    }

    // False if some shard cannot compute a first row; or can send the argument of min or max, but
    // not compare it as we would.
    bool shards_can_compare(const Aggref *call) const {
        for (const Input *shard : each<Input>(shards_)) {
            RemoteScope scope{shard->level->root, shard->rel->relids,
                              GetForeignServer(shard->rel->serverid)};
            const Aggref *own = castNode(Aggref, translate_through_joins(shard, as_expr(call)));
            if (own != nullptr && remote_expression(scope, as_expr(own)) == nullptr &&
                (!is_extreme(call) ||
                 remote_group_key(scope, only_where(own->aggfilter, argument_of(own, 0))) !=
                     nullptr))
                return false;
        }
        return true;
    }

    void depend_on_declarations() const {
        root_->glob->relationOids =
            list_append_unique_oid(root_->glob->relationOids, declared_splits_table());
    }

    const QueryLevel *level_;
    PlannerInfo *root_;
    Merge &merge_;
    bool shards_may_finish_;
    bool has_finished_results_ = false;
    List *keys_ = NIL;
    List *shards_ = NIL;
    bool summaries_travel_ = true;
};

// Inputs group even by a needless key, or an empty one would send a row for a group that has none.
const char *add_group_keys(Layout &layout, const Grouping &grouping) {
    const QueryLevel *level = grouping.level;
    for (SortGroupClause *clause :
         each<SortGroupClause>(list_concat_copy(grouping.clauses, grouping.first_by))) {
        // The rows below the grouping lack a key that the server found needless there.
        Expr *needed = labelled(grouping.rows, clause->tleSortGroupRef);
        Expr *key = needed != nullptr
                        ? needed
                        : as_expr(get_sortgroupclause_expr(clause, level->root->processed_tlist));
        const SortGroupClause *own = default_grouping(key);
        if (own == nullptr || own->eqop != clause->eqop)
            return "the query groups by an operator that is not its key's own";
        layout.add_key(key, needed != nullptr ? clause->tleSortGroupRef : 0);
    }
    return nullptr;
}

// Adds the columns that `node` reads, other than through an aggregate or one of `keys`.
void find_columns_read(Node *node, const List *keys, List *&columns) {
    if (IsA(node, Var))
        columns = lappend(columns, node);
    else if (!IsA(node, Aggref) && !list_member(keys, node))
        any_child(node, [&](Node *child) {
            find_columns_read(child, keys, columns);
            return false;
        });
}

// A window or a sort may come between the groups and the select list. The server then also asks for
// the columns inside each computed key, though it goes on to read only the key. They become NULL,
// since grouping by them would leave little to reduce.
List *without_unread_columns(const PlannerInfo *root, const Layout &layout, List *outputs) {
    if (root->parse->groupingSets != NIL || root->processed_tlist == NIL)
        return outputs;
    List *read = NIL;
    find_columns_read(as_node(root->processed_tlist), list_intersection(layout.sources(), outputs),
                      read);
    List *kept = NIL;
    for (Expr *output : each<Expr>(outputs))
        kept = lappend(kept,
                       IsA(output, Var) && !list_member(read, output) ? null_like(output) : output);
    return kept;
}

const char *layout_refusal(const PlannerInfo *root, const Layout &layout) {
    Node *sources = as_node(layout.sources());
    if (sources == nullptr)
        return "the query has neither aggregates nor group keys";
    if (has_volatile_call(root, sources))
        return "the aggregation calls a volatile function; declare it STABLE if it is";
    if (list_length(layout.columns()) > MaxTupleAttributeNumber)
        return "the partial results need more columns than a row can have";
    if (layout.first_rows() != nullptr)
        return nullptr;
    bool all_hash = true;
    bool all_sort = true;
    for (const Column *column : each<Column>(layout.columns())) {
        if (!column->groups())
            continue;
        if (expression_returns_set(as_node(column->source)))
            return "a group key returns a set; move that function to FROM";
        const SortGroupClause *grouping = default_grouping(column->source);
        all_hash = all_hash && grouping != nullptr && grouping->hashable;
        all_sort = all_sort && grouping != nullptr && OidIsValid(grouping->sortop);
        if (!all_hash && !all_sort)
            return psprintf("rows cannot be grouped by type %s here",
                            format_type_be(type_of(column->source)));
    }
    return nullptr;
}

// The results of finer groups could not be merged.
bool each_sends_whole_groups(const QueryLevel *level, const Layout &layout) {
    for (const Input *shard : each<Input>(level->inputs))
        if (!write_statement(shard, {layout, NIL, 1, false}).sends_each_group_once)
            return false;
    return true;
}

const char *first_rows_refusal(const Grouping &grouping) {
    if (foreign_inputs(grouping.level) == NIL)
        return "DISTINCT ON is split only over shards";
    if (!grouping_is_sortable(grouping.clauses))
        return "the keys of DISTINCT ON cannot be sorted";
    // The server would call such a function for the rows that it drops too.
    return has_volatile_call(grouping.level->root, grouping.rows->exprs)
               ? "a column of DISTINCT ON is volatile; declare its functions STABLE if they are"
               : nullptr;
}

Merge split_grouping(const Grouping &grouping, bool shards_may_finish) {
    const QueryLevel *level = grouping.level;
    PathTarget *target = grouping.result->reltarget;
    Merge merge;
    if (grouping.keeps_first_rows) {
        merge.layout.keep_first_rows({grouping.clauses, grouping.first_by});
        merge.refusal = first_rows_refusal(grouping);
    }
    if (merge.refusal == nullptr)
        merge.refusal = add_group_keys(merge.layout, grouping);
    if (merge.refusal != nullptr)
        return merge;
    Splitter splitter(level, merge, shards_may_finish);
    merge.target = copy_pathtarget(target);
    List *outputs = without_unread_columns(level->root, merge.layout, target->exprs);
    merge.target->exprs = castNode(List, splitter.rewrite(as_node(outputs)));
    merge.having =
        castNode(List, splitter.rewrite(as_node(with_guards_kept(level->root, grouping.having))));
    set_pathtarget_cost_width(level->root, merge.target);
    if (merge.refusal == nullptr)
        merge.refusal = layout_refusal(level->root, merge.layout);
    if (merge.refusal == nullptr && splitter.has_finished_results() &&
        !each_sends_whole_groups(level, merge.layout))
        return split_grouping(grouping, false);
    return merge;
}

} // namespace

Merge plan_merge(const Grouping &grouping) {
    return split_grouping(grouping, !grouping.has_sets);
}

} // namespace partials
