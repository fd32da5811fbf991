// A local table whose minimums and maximums are each at one end of an index. Each probe sends a row
// of its own, with NULL in the other columns.
#include "pg/trees/expressions.hpp"
#include "planner/inputs/offer.hpp"
#include "planner/paths.hpp"
#include "planner/requests/extremes.hpp"

extern "C" {
#include "access/stratnum.h"
#include "catalog/pg_aggregate.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace partials {
namespace {

// True if the scan's conditions leave one value in each index column before `column`.
bool fixes_columns_before(const IndexPath *scan, int column) {
    Bitmapset *fixed = nullptr;
    for (const IndexClause *clause : each<IndexClause>(scan->indexclauses)) {
        const Expr *test = clause->rinfo->clause;
        if (IsA(test, ScalarArrayOpExpr)) // before 17, such a scan need not be in order
            return false;
        if (!clause->lossy && clause->indexcol < column && IsA(test, OpExpr) &&
            get_op_opfamily_strategy(reinterpret_cast<const OpExpr *>(test)->opno,
                                     scan->indexinfo->opfamily[clause->indexcol]) ==
                BTEqualStrategyNumber)
            fixed = bms_add_member(fixed, clause->indexcol);
    }
    return bms_num_members(fixed) == column;
}

// Turns the scan so that its first row has the extreme. False if it cannot be.
bool turn_to_extreme(IndexPath *scan, Expr *value, Oid sort_operator) {
    IndexOptInfo *index = scan->indexinfo;
    for (int column = 0; index->sortopfamily != nullptr && column < index->nkeycolumns; ++column) {
        const int strategy = get_op_opfamily_strategy(sort_operator, index->sortopfamily[column]);
        if (strategy == InvalidStrategy || !match_index_to_operand(as_node(value), column, index) ||
            index->indexcollations[column] != exprCollation(as_node(value)) ||
            !fixes_columns_before(scan, column))
            continue;
        const bool is_forward = (strategy == BTLessStrategyNumber) != index->reverse_sort[column];
        scan->indexscandir = is_forward ? ForwardScanDirection : BackwardScanDirection;
        scan->path.pathkeys = NIL;
        return true;
    }
    return false;
}

// The scans of one index for the rows where `value` is not NULL, planned on a copy of the table.
List *scans_of(PlannerInfo *root, const IndexOptInfo *index, Expr *value) {
    PathTarget *target = create_empty_pathtarget();
    add_column_to_pathtarget(target, value, 0);
    RelOptInfo *rel = with_target(index->rel, set_pathtarget_cost_width(root, target));
    IndexOptInfo *own = palloc_copy(*index);
    own->rel = rel;
    rel->indexlist = list_make1(own);
    rel->baserestrictinfo = lappend(list_copy(rel->baserestrictinfo),
                                    make_simple_restrictinfo(root, is_not_null(value)));
    rel->pathlist = rel->partial_pathlist = NIL;
    rel->consider_startup = true;
    rel->consider_parallel = false;
    check_index_predicates(root, rel);
    create_index_paths(root, rel);
    return rel->pathlist;
}

Path *cheapest_probe(const Input *input, const Extreme &extreme) {
    PlannerInfo *root = input->level->root;
    Expr *value = translate_for_scan(input, extreme.argument);
    const Oid sort_operator =
        GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggsortop, ObjectIdGetDatum(extreme.function));
    if (type_is_rowtype(type_of(value))) // IS NOT NULL would look at its fields
        return nullptr;
    List *probes = NIL;
    for (const IndexOptInfo *index : each<IndexOptInfo>(input->rel->indexlist))
        for (Path *scan : each<Path>(scans_of(root, index, value)))
            if (IsA(scan, IndexPath) && scan->param_info == nullptr &&
                turn_to_extreme(castNode(IndexPath, scan), value, sort_operator))
                probes = lappend(probes, create_limit_path(root, scan->parent, scan, nullptr,
                                                           as_node(bigint_constant(1)),
                                                           LIMIT_OPTION_COUNT, 0, 1));
    return cheapest_of(probes);
}

Path *as_row_of_layout(PlannerInfo *root, Path *probe, const Layout &layout, const Column *filled) {
    PathTarget *target = create_empty_pathtarget();
    for (const Column *column : each<Column>(layout.columns()))
        add_column_to_pathtarget(target,
                                 column == filled ? nth<Expr>(probe->pathtarget->exprs, 0)
                                                  : null_like(column->stand_in),
                                 0);
    return &create_projection_path(root, probe->parent, probe, target)->path;
}

} // namespace

Offer offer_from_index_ends(const Input *input, const Request &request) {
    if (request.extremes == NIL || !IS_SIMPLE_REL(input->rel) || input->rel->indexlist == NIL ||
        input->level->conditions != NIL ||
        planner_rt_fetch(input->rel->relid, input->level->root)->tablesample != nullptr ||
        contain_volatile_functions(as_node(input->rel->baserestrictinfo)))
        return {};
    Offer offer;
    Cost budget = input->rel->cheapest_total_path->total_cost;
    for (const Extreme *extreme : each<Extreme>(request.extremes)) {
        Path *probe = cheapest_probe(input, *extreme);
        if (probe == nullptr || (budget -= probe->total_cost) < 0)
            return Offer::refusal(input, "no index has one of the extremes at its end");
        Path *row = as_row_of_layout(input->level->root, probe, request.layout, extreme->column);
        offer.ways = lappend(offer.ways, palloc_copy(Way{row}));
    }
    return offer;
}

} // namespace partials
