// The server treats a UNION ALL like a partitioned table only if all its arms have the same column
// types; one varchar among texts makes it opaque. So before planning, the casts that the union
// implies are written into its arms.
#include "planner/unions.hpp"

#include "pg/extension.hpp"
#include "pg/walk.hpp"
#include "planner/inputs.hpp"
#include "planner/settings.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
}

namespace partials {
namespace {

planner_hook_type next_planner = nullptr;

Query *arm_of(const Query *set, Node *tree) {
    return rt_fetch(castNode(RangeTblRef, tree)->rtindex, set->rtable)->subquery;
}

// True for UNION ALLs of arms that do not sort or group by their outputs.
bool takes_casts(const Query *set, Node *tree) {
    check_stack_depth();
    if (IsA(tree, SetOperationStmt)) {
        const auto *step = castNode(SetOperationStmt, tree);
        return step->op == SETOP_UNION && step->all && takes_casts(set, step->larg) &&
               takes_casts(set, step->rarg);
    }
    const Query *arm = arm_of(set, tree);
    for (const TargetEntry *output : each<TargetEntry>(arm->targetList))
        if (output->ressortgroupref != 0)
            return false;
    return arm->setOperations == nullptr;
}

void cast_arms(const Query *set, Node *tree, const SetOperationStmt *to) {
    if (IsA(tree, SetOperationStmt)) {
        auto *step = castNode(SetOperationStmt, tree);
        if (equal(step->colTypes, to->colTypes))
            return;
        step->colTypes = to->colTypes;
        step->colTypmods = to->colTypmods;
        step->colCollations = to->colCollations;
        cast_arms(set, step->larg, to);
        cast_arms(set, step->rarg, to);
        return;
    }
    for (int column = 0; column < list_length(to->colTypes); ++column) {
        TargetEntry *output = nth<TargetEntry>(arm_of(set, tree)->targetList, column);
        const Oid type = list_nth_oid(to->colTypes, column);
        if (exprType(as_node(output->expr)) == type)
            continue;
        Node *cast = coerce_to_common_type(nullptr, as_node(output->expr), type, "UNION");
        exprSetCollation(cast, list_nth_oid(to->colCollations, column));
        output->expr = as_expr(cast);
    }
}

// Inner unions first, since a cast through their type may round.
void write_casts(const Query *set, Node *tree) {
    if (!IsA(tree, SetOperationStmt))
        return;
    const auto *step = castNode(SetOperationStmt, tree);
    for (Node *side : {step->larg, step->rarg}) {
        write_casts(set, side);
        cast_arms(set, side, step);
    }
}

// Returns whether the query may read a shard.
bool prepare_unions(Query *query, bool under_aggregate) {
    check_stack_depth();
    under_aggregate = under_aggregate || is_aggregating(query);
    bool reads_shard = false;
    for (const RangeTblEntry *entry : each<RangeTblEntry>(query->rtable)) {
        if (entry->rtekind == RTE_SUBQUERY)
            reads_shard |= prepare_unions(entry->subquery, under_aggregate);
        else if (entry->rtekind == RTE_RELATION)
            reads_shard |= entry->relkind == RELKIND_FOREIGN_TABLE ||
                           entry->relkind == RELKIND_PARTITIONED_TABLE;
    }
    for (const CommonTableExpr *with : each<CommonTableExpr>(query->cteList))
        if (!with->cterecursive)
            prepare_unions(castNode(Query, with->ctequery), under_aggregate);
    if (query->hasSubLinks)
        any_node(as_node(list_make3(query->targetList, query->jointree, query->havingQual)),
                 [](Node *node) {
                     if (IsA(node, Query))
                         prepare_unions(castNode(Query, node), false);
                     return false;
                 });
    if (under_aggregate && reads_shard && query->setOperations != nullptr &&
        OidIsValid(extension_oid()) && takes_casts(query, query->setOperations))
        write_casts(query, query->setOperations);
    return reads_shard;
}

PlannedStmt *plan_query(Query *query, const char *text, int options, ParamListInfo parameters) {
    if (pushdown_setting() != Pushdown::off)
        prepare_unions(query, false);
    return (next_planner != nullptr ? next_planner : standard_planner)(query, text, options,
                                                                       parameters);
}

} // namespace

void register_union_hook() {
    next_planner = planner_hook;
    planner_hook = plan_query;
}

} // namespace partials
