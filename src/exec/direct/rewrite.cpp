#include "exec/direct/scheduler.hpp"

#include "exec/direct/rewrite.hpp"

#include "exec/direct/declarations.hpp"
#include "exec/direct/scan.hpp"
#include "exec/direct/settings.hpp"
#include "exec/direct/transport.hpp"
#include "pg/executor/pruning.hpp"
#include "pg/list.hpp"
#include "pg/trees/foreign_scan.hpp"
#include "pg/trees/plan_walk.hpp"

extern "C" {
#include "executor/executor.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
}

namespace partials {
namespace direct {
namespace {

class ScanReplacer {
public:
    ScanReplacer(EState *estate, int eflags)
        : estate_(estate), will_run_((eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0) {}

    // Goes through the nodes that the planner puts between the merge and its shards.
    Plan *replace_in(Plan *plan) {
        if (plan == nullptr)
            return nullptr;
        check_stack_depth();
        switch (nodeTag(plan)) {
        case T_ForeignScan:
            return replace(castNode(ForeignScan, plan));
        case T_Append:
            return replace_in_append(castNode(Append, plan));
        case T_MergeAppend:
            return replace_in_streams(castNode(MergeAppend, plan));
        case T_SubqueryScan:
            return with_child<SubqueryScan>(plan, [](auto *node) { return &node->subplan; });
        case T_Agg:
            return with_outer_child<Agg>(plan);
        case T_Result:
            return with_outer_child<Result>(plan);
        case T_Sort:
            return with_outer_child<Sort>(plan);
        case T_Material:
            return with_outer_child<Material>(plan);
        case T_Hash:
            return with_outer_child<Hash>(plan);
        case T_HashJoin:
            return with_both_children<HashJoin>(plan);
        case T_MergeJoin:
            return with_both_children<MergeJoin>(plan);
        case T_NestLoop:
            return with_both_children<NestLoop>(plan);
        default:
            return plan;
        }
    }

private:
    template <typename NodeType, typename Link>
    Plan *with_child(Plan *plan, Link link) {
        auto *node = reinterpret_cast<NodeType *>(plan);
        Plan *child = replace_in(*link(node));
        if (child == *link(node))
            return plan;
        node = palloc_copy(*node);
        *link(node) = child;
        plan = reinterpret_cast<Plan *>(node);
        plan->async_capable = false;
        return plan;
    }

    template <typename NodeType>
    Plan *with_outer_child(Plan *plan) {
        return with_child<NodeType>(plan, [](auto *node) { return &outerPlan(node); });
    }

    template <typename NodeType>
    Plan *with_both_children(Plan *plan) {
        return with_child<NodeType>(with_outer_child<NodeType>(plan),
                                    [](auto *node) { return &innerPlan(node); });
    }

    Plan *replace_in_append(Append *append) {
        Append copy = *append;
        copy.appendplans = NIL;
        copy.nasyncplans = 0;
        bool changed = false;
        for (Plan *original : each<Plan>(append->appendplans)) {
            Plan *child = replace_in(original);
            changed |= child != original;
            copy.appendplans = lappend(copy.appendplans, child);
            copy.nasyncplans += child->async_capable ? 1 : 0;
        }
        return changed ? &palloc_copy(copy)->plan : &append->plan;
    }

    Plan *replace_in_streams(const MergeAppend *streams) {
        MergeAppend *copy = palloc_copy(*streams);
        copy->mergeplans = NIL;
        for (Plan *stream : each<Plan>(streams->mergeplans))
            copy->mergeplans = lappend(copy->mergeplans, replace_in(stream));
        return &copy->plan;
    }

    Plan *replace(ForeignScan *scan) {
        ShardQuery query{};
        if (!shard_query_of(scan, &query))
            return &scan->scan.plan;
        if (reads_directly(scan->fs_server)) {
            const Oid user = connecting_user(scan, estate_);
            const char *obstacle = find_obstacle(scan->fs_server, user);
            if (obstacle == nullptr)
                return make_direct_scan(scan, query, user);
            ereport(DEBUG1, errmsg("shard \"%s\" is not read directly, because %s",
                                   GetForeignServer(scan->fs_server)->servername, obstacle));
        }
        if (will_run_)
            bind_to_postgres_fdw(scan->fs_server);
        return &scan->scan.plan;
    }

    // A user whom our rules refuse is left to postgres_fdw, to be served or refused as in stock.
    const char *find_obstacle(Oid server, Oid user) {
        if (!statement_checked_)
            statement_obstacle_ = why_statement_needs_postgres_fdw(estate_->es_plannedstmt);
        statement_checked_ = true;
        if (statement_obstacle_ != nullptr)
            return statement_obstacle_;
        if (is_bound_to_postgres_fdw(server))
            return "the transaction has read it through postgres_fdw";
        Endpoint endpoint{};
        return resolve_endpoint(server, user, &endpoint);
    }

    EState *estate_;
    bool will_run_;
    bool statement_checked_ = false;
    const char *statement_obstacle_ = nullptr;
};

// Requests the direct scans that running the node will reach. Pruning steps and one-time filters
// are never volatile, so they give the executor the same verdicts again.
void request_below(PlanState *node) {
    if (node == nullptr)
        return;
    check_stack_depth();
    // The executor defers this to the node's first row, when it would drop the read begun here.
    if (node->chgParam != nullptr)
        ExecReScan(node);

    switch (nodeTag(node)) {
    case T_CustomScanState:
        if (is_direct_scan(node))
            request_direct_scan(node);
        break;
    case T_AppendState: {
        const AppendState *append = castNode(AppendState, node);
        Bitmapset *children = children_to_run(append);
        for (int i = bms_next_member(children, -1); i >= 0; i = bms_next_member(children, i))
            request_below(append->appendplans[i]);
        bms_free(children);
        break;
    }
    case T_MergeAppendState: // what is read directly is no stream, and so comes last, sorted
        if (const auto *streams = castNode(MergeAppendState, node); streams->ms_nplans > 0)
            request_below(streams->mergeplans[streams->ms_nplans - 1]);
        break;
    case T_SubqueryScanState:
        request_below(castNode(SubqueryScanState, node)->subplan);
        break;
    case T_ResultState:
        if (ExecQual(castNode(ResultState, node)->resconstantqual, node->ps_ExprContext))
            request_below(outerPlanState(node));
        break;
    case T_AggState:
    case T_SortState:
    case T_MaterialState:
    case T_HashState:
        request_below(outerPlanState(node));
        break;
    case T_HashJoinState:
    case T_MergeJoinState:
    case T_NestLoopState:
        request_below(outerPlanState(node));
        request_below(independent_inner(node));
        break;
    default:
        break;
    }
}

} // namespace
} // namespace direct

bool reads_directly(Oid server) {
    return direct::settings.direct_reads || direct::replicas_of(server) != NIL;
}

Plan *direct_reads_plan(Plan *child, EState *estate, int eflags) {
    return direct::ScanReplacer(estate, eflags).replace_in(child);
}

void start_direct_reads(PlanState *child) {
    if (direct::Scheduler *scheduler = direct::Scheduler::find(child->state)) {
        direct::request_below(child);
        scheduler->launch();
    }
}

void register_direct_reads() {
    direct::define_settings();
    direct::watch_connection_options();
    direct::watch_postgres_fdw();
    direct::Scheduler::watch_aborts();
}

} // namespace partials
