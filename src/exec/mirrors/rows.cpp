// Custom Scan (Mirror Rows): yields the rows that each label stands for, to be joined by label.
#include "exec/mirrors/image.hpp"
#include "exec/mirrors/nodes.hpp"
#include "pg/executor/custom_scan.hpp"

extern "C" {
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "utils/datum.h"
}

namespace partials::mirrors {
namespace {

constexpr const char *node_name = "Mirror Rows";

struct RowsState {
    CustomScanState scan;
    int32 next;
};

int32 &next_of(ScanState *node) {
    return reinterpret_cast<RowsState *>(node)->next;
}

TupleTableSlot *next_member(ScanState *node) {
    ExprContext *context = node->ps.ps_ExprContext;
    const Param *mirror = nth<Param>(castNode(CustomScan, node->ps.plan)->custom_exprs, 0);
    const Image &image = Image::in_parameter(mirror->paramid, context);
    TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);
    if (next_of(node) >= image.member_count)
        return slot;
    const Member &member = image.member(next_of(node)++);
    slot->tts_values[0] = Int32GetDatum(member.label);
    slot->tts_isnull[0] = false;
    char *cursor = const_cast<char *>(image.arena()) + member.row;
    MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
    for (int column = 1; column < slot->tts_tupleDescriptor->natts; ++column)
        slot->tts_values[column] = datumRestore(&cursor, &slot->tts_isnull[column]);
    MemoryContextSwitchTo(caller);
    return ExecStoreVirtualTuple(slot);
}

TupleTableSlot *next_row(CustomScanState *node) {
    return ExecScan(&node->ss, next_member, [](ScanState *, TupleTableSlot *) { return true; });
}

constexpr CustomExecMethods execution_methods = [] {
    CustomExecMethods methods{};
    methods.CustomName = node_name;
    methods.BeginCustomScan = [](CustomScanState *, EState *, int) {};
    methods.ExecCustomScan = next_row;
    methods.EndCustomScan = [](CustomScanState *) {};
    methods.ReScanCustomScan = [](CustomScanState *node) { next_of(&node->ss) = 0; };
    return methods;
}();

constexpr CustomScanMethods scan_methods{node_name,
                                         create_scan_state<RowsState, execution_methods>};

} // namespace

Plan *make_rows(Param *mirror, List *columns, List *target) {
    CustomScan *scan = makeNode(CustomScan);
    scan->methods = &scan_methods;
    scan->scan.plan.targetlist = target;
    scan->custom_scan_tlist = columns;
    scan->custom_exprs = list_make1(mirror);
    // Citus reads the first member of every custom_private as a node.
    scan->custom_private = list_make1(makeString(pstrdup(node_name)));
    return &scan->scan.plan;
}

void register_rows() {
    RegisterCustomScanMethods(&scan_methods);
}

} // namespace partials::mirrors
