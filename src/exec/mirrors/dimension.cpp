// Custom Scan (Mirror): the InitPlan that reads a dimension, and yields its image as one value.
#include <new>
#include <utility>

#include "exec/mirrors/builder.hpp"
#include "exec/mirrors/nodes.hpp"
#include "pg/executor/custom_scan.hpp"
#include "pg/executor/explain.hpp"
#include "pg/varlena.hpp"
#include "plan/rights.hpp"

extern "C" {
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"
}

namespace partials::mirrors {
namespace {

constexpr const char *node_name = "Mirror";

// The members of custom_private.
enum Private : uint8 { private_shape, private_functions };

struct DimensionState {
    CustomScanState scan;
    MemoryContext image_memory;
    bool is_done;
    Image last; // the header of the last image, for EXPLAIN
};

DimensionState &state_of(CustomScanState *node) {
    return *reinterpret_cast<DimensionState *>(node);
}

void begin(CustomScanState *node, EState *estate, int flags) {
    require_execute(private_list(node, private_functions));
    state_of(node).image_memory =
        AllocSetContextCreate(CurrentMemoryContext, "mirror", ALLOCSET_SMALL_SIZES);
    outerPlanState(node) = ExecInitNode(outerPlan(node->ss.ps.plan), estate, flags);
}

Image *build(CustomScanState *node) {
    PlanState *dimension = outerPlanState(node);
    MemoryContext scratch = node->ss.ps.ps_ExprContext->ecxt_per_tuple_memory;
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "mirror builder", ALLOCSET_SMALL_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    auto *builder = new (palloc(sizeof(Builder))) Builder(
        MirrorShape::from_nodes(private_list(node, private_shape)), ExecGetResultType(dimension));
    for (bool wants_more = true; wants_more;) {
        MemoryContextSwitchTo(caller);
        TupleTableSlot *row = ExecProcNode(dimension);
        MemoryContextReset(scratch);
        MemoryContextSwitchTo(scratch);
        wants_more = !TupIsNull(row) && builder->add(row);
    }
    Image *image = builder->finish(node->ss.ps.state, state_of(node).image_memory);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(scratch);
    MemoryContextDelete(memory);
    return image;
}

// The InitPlan has made its own copy by the time it asks for a second row.
TupleTableSlot *next_row(CustomScanState *node) {
    DimensionState &state = state_of(node);
    TupleTableSlot *slot = ExecClearTuple(node->ss.ps.ps_ResultTupleSlot);
    MemoryContextReset(state.image_memory);
    if (std::exchange(state.is_done, true))
        return nullptr;
    const Image *image = build(node);
    state.last = *image;
    slot->tts_values[0] = PointerGetDatum(image);
    slot->tts_isnull[0] = false;
    return ExecStoreVirtualTuple(slot);
}

void rescan(CustomScanState *node) {
    state_of(node).is_done = false;
    if (outerPlanState(node)->chgParam == nullptr)
        ExecReScan(outerPlanState(node));
}

void end(CustomScanState *node) {
    ExecEndNode(outerPlanState(node));
}

void explain(CustomScanState *node, List *ancestors, ExplainState *output) {
    const MirrorShape shape = MirrorShape::from_nodes(private_list(node, private_shape));
    List *context = set_deparse_context_plan(output->deparse_cxt, node->ss.ps.plan, ancestors);
    const auto show_columns = [&](const char *label, size_t first, size_t end) {
        List *texts = NIL;
        for (size_t index = first; index < end; ++index) {
            auto *column =
                nth<TargetEntry>(outerPlan(node->ss.ps.plan)->targetlist, static_cast<int>(index));
            texts = lappend(texts,
                            deparse_expression(as_node(makeVarFromTargetEntry(OUTER_VAR, column)),
                                               context, true, false));
        }
        if (texts != NIL)
            ExplainPropertyList(label, texts, output);
    };
    const size_t first_labelled = shape.key.size() + shape.carried;
    show_columns("Key", 0, shape.key.size());
    show_columns("Carried", shape.key.size(), first_labelled);
    show_columns("Labelled", first_labelled, list_length(outerPlan(node->ss.ps.plan)->targetlist));

    const Image &image = state_of(node).last;
    if (!output->analyze || image.varlena_header == 0)
        return;
    if (image.flaw != Image::Flaw::none)
        return ExplainPropertyText("Given Up",
                                   image.flaw == Image::Flaw::too_large
                                       ? "too large"
                                       : "a key has several values to carry",
                                   output);
    ExplainPropertyInteger("Keys", nullptr, image.key_count, output);
    if (shape.has_labels)
        ExplainPropertyInteger("Labels", nullptr, image.label_count, output);
    ExplainPropertyUInteger("Mirror Size", "kB", (VARSIZE(&image) + 1023) / 1024, output);
}

constexpr CustomExecMethods execution_methods = [] {
    CustomExecMethods methods{};
    methods.CustomName = node_name;
    methods.BeginCustomScan = begin;
    methods.ExecCustomScan = next_row;
    methods.EndCustomScan = end;
    methods.ReScanCustomScan = rescan;
    methods.ExplainCustomScan = explain;
    return methods;
}();

constexpr CustomScanMethods scan_methods{node_name,
                                         create_scan_state<DimensionState, execution_methods>};

} // namespace

Plan *make_dimension(Plan *dimension, const MirrorShape &shape, List *functions, Oid type) {
    CustomScan *scan = makeNode(CustomScan);
    scan->methods = &scan_methods;
    Plan &plan = scan->scan.plan;
    plan.targetlist = list_make1(
        makeTargetEntry(as_expr(makeNullConst(type, -1, InvalidOid)), 1, nullptr, false));
    plan.lefttree = dimension;
    plan.plan_rows = 1;
    scan->custom_private = list_make2(shape.as_nodes(), functions);
    return &plan;
}

void register_dimension() {
    RegisterCustomScanMethods(&scan_methods);
}

} // namespace partials::mirrors
