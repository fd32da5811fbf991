// The planner's decisions. It runs once the server has made its own paths for an aggregation:
//
//   inputs.cpp       finds the partitions, children and joins that are read
//   merge.cpp        splits each aggregate (split.cpp) and so lays out the rows that inputs send
//   remote/          writes each shard's statement, or says why it cannot
//   first_phase.cpp  makes the paths for shards and, by local_paths.cpp, for everything else
//
// If a shard takes part, the plan replaces the server's: without statistics a foreign table looks
// tiny, and costs would not tell the two apart. A plan over local tables competes on cost.
#include <algorithm>

#include "planner/two_phase.hpp"

#include "exec/direct/rewrite.hpp"
#include "exec/presenter.hpp"
#include "pg/extension.hpp"
#include "plan/rights.hpp"
#include "planner/colocation/joins.hpp"
#include "planner/colocation/pairing.hpp"
#include "planner/estimate.hpp"
#include "planner/inputs/first_phase.hpp"
#include "planner/inputs/rows.hpp"
#include "planner/merge.hpp"
#include "planner/paths.hpp"
#include "planner/settings.hpp"
#include "planner/shard_sql/statement.hpp"
#include "planner/verdicts.hpp"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "utils/regproc.h"
#include "utils/syscache.h"
}

namespace partials {
namespace {

create_upper_paths_hook_type next_upper_paths = nullptr;

// Below this cost, about a thousand rows, a second phase takes longer to plan than it saves.
constexpr Cost smallest_local_cost = 25;

// A row of pieces costs more to make and merge than a plain row does to send.
constexpr double largest_useful_ratio = 0.4;

// A shard that has this few rows answers in one round trip either way.
constexpr double few_rows = 100;

bool has_statistics(const Input *shard) {
    PlannerInfo *root = shard->level->root;
    for (const RelOptInfo *table : each<RelOptInfo>(base_relations(root, shard->rel))) {
        HeapTuple row = SearchSysCacheCopy1(RELOID, planner_rt_fetch(table->relid, root)->relid);
        if (reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->reltuples <= 0)
            return false;
    }
    return true;
}

class TwoPhase {
public:
    TwoPhase(const QueryLevel *level, const PathTarget *rows, RelOptInfo *grouped, List *having)
        : level_(level), rows_(rows), grouped_(grouped), having_(having),
          shards_(foreign_inputs(level)) {}

    // Returns the reason, if there is one, for which no shard takes part.
    const char *plan() {
        const bool spares_shards = pairing_spares_shards();
        if (shards_ == NIL ? !spares_shards && !might_gain_locally()
                           : pushdown_setting() == Pushdown::off)
            return shards_ == NIL ? nullptr : "partials.pushdown is off";
        // The extension's objects are incomplete while it is created, updated or upgraded.
        if (!OidIsValid(extension_oid()) || creating_extension || IsBinaryUpgrade)
            return "the extension is not installed in this database";
        if (has_grouping_sets() && grouping_sets_models() == NIL)
            return "another extension has planned the grouping sets";
        const Merge merge = plan_merge(level_, rows_, grouped_->reltarget, having_);
        if (merge.refusal != nullptr)
            return merge.refusal;

        List *taking_part = NIL;
        for (Input *shard : each<Input>(shards_)) {
            write_statement(shard, merge.layout);
            if (shard->statement != nullptr)
                taking_part = lappend(taking_part, shard);
        }
        if (const char *reason = little_reduction(taking_part, merge.layout))
            return reason;
        const bool replaces = taking_part != NIL || spares_shards;
        if (!replaces && level_->is_paired)
            return nullptr;
        if (taking_part != NIL && keep_whole_pushdown(merge.layout))
            return nullptr;

        // Leave it to the server to refuse, or not, what the user may not call.
        List *called = functions_called(taking_part);
        if (const Oid function = first_forbidden(with_merge_functions(called, merge)))
            return psprintf("the user may not execute %s", format_procedure(function));

        for (Input *shard : each<Input>(taking_part))
            complete_statement(shard, merge.layout);
        const FirstPhase first = plan_first_phase(level_, merge.layout);
        if (!replaces && !first.fused && !merge.layout.has_values())
            return nullptr;
        if (!replaces && !fused_scan_enabled())
            return nullptr;
        const List *merges = merge_paths(merge, first.path);
        if (replaces)
            grouped_->pathlist = grouped_->partial_pathlist = NIL;
        for (Path *path : each<Path>(merges))
            add_path(grouped_,
                     presenter_path(grouped_, {path, first.gates, called, first.subqueries}));
        return nullptr;
    }

    // True if postgres_fdw's own pushdown was kept.
    bool left_to_postgres_fdw() const { return left_to_postgres_fdw_; }

private:
    // True if the server's join reads shards that no row of the other side can match.
    bool pairing_spares_shards() const {
        for (const Input *input : each<Input>(level_->inputs))
            for (RelOptInfo *table : each<RelOptInfo>(base_relations(level_->root, input->rel)))
                if (!level_->is_paired || has_foreign_leaf(level_->root, table))
                    return false;
        return level_->inputs != NIL;
    }

    bool might_gain_locally() const {
        const Cost usual = cheapest_of(grouped_->pathlist)->total_cost;
        if (!fused_scan_enabled() || usual < smallest_local_cost)
            return false;
        for (const Input *input : each<Input>(level_->inputs))
            if (might_fuse(input, usual))
                return true;
        return level_->root->numOrderedAggs > 0;
    }

    static const char *little_reduction(const List *shards, const Layout &layout) {
        double rows = 0;
        double sent = 0;
        for (const Input *shard : each<Input>(shards)) {
            // Only our own scans fail over to a replica.
            if (pushdown_setting() == Pushdown::require || !has_statistics(shard) ||
                reads_directly(shard->rel->serverid))
                return nullptr;
            rows += shard->rel->rows;
            sent += rows_sent_by(shard, layout);
        }
        if (sent <= rows * largest_useful_ratio || rows <= few_rows * list_length(shards))
            return nullptr;
        return psprintf("statistics predict little reduction: %.0f groups from %.0f rows", sent,
                        rows);
    }

    // postgres_fdw can send a lone table the whole aggregation, with its ORDER BY and LIMIT. That
    // is better, unless exact floats or a replica are to be had.
    bool keep_whole_pushdown(const Layout &layout) {
        if (!OidIsValid(level_->rel->serverid) || reads_directly(level_->rel->serverid))
            return false;
        for (const Column *column : each<Column>(layout.columns()))
            if (column->is_state && !column->can_be_sums())
                return false;
        for (Path *path : each<Path>(grouped_->pathlist))
            if (IsA(path, ForeignPath)) {
                grouped_->pathlist = list_make1(path);
                left_to_postgres_fdw_ = true;
            }
        return left_to_postgres_fdw_;
    }

    // What the query itself calls, wherever that will now happen.
    List *functions_called(const List *shards) const {
        List *functions = add_functions_in(NIL, as_node(grouped_->reltarget->exprs));
        functions = add_functions_in(functions, as_node(having_));
        for (const Input *shard : each<Input>(shards)) {
            functions = add_functions_in(functions, as_node(shard->statement->conditions));
            functions = add_functions_in(functions, as_node(shard->statement->answer));
        }
        return functions;
    }

    static List *with_merge_functions(const List *called, const Merge &merge) {
        return add_functions_in(
            list_copy(called),
            as_node(list_make3(merge.layout.sources(), merge.target->exprs, merge.having)));
    }

    // GROUP BY () alone is a plain aggregation, and the server may have planned it as one.
    bool has_grouping_sets() const {
        const Query *query = level_->root->parse;
        return list_length(query->groupingSets) > (query->groupClause == NIL ? 1 : 0);
    }

    List *grouping_sets_models() const {
        List *models = NIL;
        for (Path *path : each<Path>(grouped_->pathlist))
            if (IsA(path, GroupingSetsPath))
                models = lappend(models, path);
        return models;
    }

    List *merge_paths(const Merge &merge, Path *first) const {
        PlannerInfo *root = level_->root;
        List *keys = NIL;
        for (const Column *column : each<Column>(merge.layout.columns()))
            if (column->group_ref != 0)
                keys = lappend(keys, column->source);
#if PG_VERSION_NUM >= 160000
        List *clauses = root->processed_groupClause;
#else
        List *clauses = root->parse->groupClause;
#endif
        const AggShape aggregation{
            with_target(grouped_, merge.target), root->parse->groupClause != NIL, clauses,
            merge.having, std::min(first->rows, estimate_groups(root, keys, level_->rel->rows))};
        if (!has_grouping_sets()) {
            List *paths = aggregate_paths(root, aggregation, first);
            // Sorting wins by a hair where few groups are expected, and loses heavily to the
            // server's own plan where that estimate is wrong. The hashed path comes first.
            return shards_ == NIL && enable_hashagg ? list_truncate(paths, 1) : paths;
        }
        List *paths = NIL;
        for (const GroupingSetsPath *model : each<GroupingSetsPath>(grouping_sets_models()))
            paths = lappend(paths, grouping_sets_path(root, aggregation, model, first));
        return paths;
    }

    const QueryLevel *level_;
    const PathTarget *rows_; // what the server's aggregation reads
    RelOptInfo *grouped_;
    List *having_;
    List *shards_;
    bool left_to_postgres_fdw_ = false;
};

void plan_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
                      RelOptInfo *output, void *extra) {
    if (next_upper_paths != nullptr)
        next_upper_paths(root, stage, input, output, extra);
    // A partition's own aggregation is covered by its parent's.
    if (stage != UPPERREL_GROUP_AGG || IS_OTHER_REL(output) || IS_DUMMY_REL(input))
        return;
    if (pushdown_setting() == Pushdown::off && !fused_scan_enabled() && !verdicts_are_wanted())
        return;
    const QueryLevel *level = find_inputs(root, input);
    TwoPhase planner(level, input->reltarget, output,
                     castNode(List, static_cast<GroupPathExtraData *>(extra)->havingQual));
    const char *reason = planner.plan();
    if (verdicts_are_wanted() && !planner.left_to_postgres_fdw() && OidIsValid(extension_oid()))
        report_pulled_shards(level, reason);
}

} // namespace

void register_planner() {
    register_pushdown_setting();
    register_join_hooks();
    next_upper_paths = create_upper_paths_hook;
    create_upper_paths_hook = plan_upper_paths;
}

} // namespace partials
