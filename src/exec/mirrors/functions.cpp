// No SQL can make a mirror, so these are called with one only as the planner wrote them.
#include <new>

#include "exec/mirrors/image.hpp"

extern "C" {
#include "executor/nodeSubplan.h"
}

namespace partials::mirrors {
namespace {

[[noreturn]] void refuse_outside_plan() {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a value of type partials_mirror cannot be used in SQL"),
            errdetail("Only the planner makes mirrors, for the length of one query."),
            errhint("Write the join itself."));
}

// Of the key whose columns are the call's last arguments.
int32 entry_for(FunctionCallInfo fcinfo) {
    const Image &image = Image::of(PG_GETARG_DATUM(0));
    void *&finder = fcinfo->flinfo->fn_extra;
    if (finder == nullptr) {
        MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
        finder = new (palloc(sizeof(Finder))) Finder(image.columns(), &KeyColumn::fact);
        MemoryContextSwitchTo(caller);
    }
    const int first = PG_NARGS() - image.column_count;
    for (int column = 0; column < image.column_count; ++column) {
        if (PG_ARGISNULL(first + column))
            return Entries::none;
        static_cast<Finder *>(finder)->key()[column] = PG_GETARG_DATUM(first + column);
    }
    return static_cast<Finder *>(finder)->entry_in(image.entries());
}

Datum returned(FunctionCallInfo fcinfo, NullableDatum result) {
    fcinfo->isnull = result.isnull;
    return result.value;
}

} // namespace

const Image &Image::in_parameter(int parameter, ExprContext *context) {
    const ParamExecData &held = context->ecxt_param_exec_vals[parameter];
    if (held.execPlan != nullptr)
        ExecSetParamPlan(static_cast<SubPlanState *>(held.execPlan), context);
    if (held.isnull)
        refuse_outside_plan();
    return of(held.value);
}

extern "C" {

PG_FUNCTION_INFO_V1(partials_mirror_io);
Datum partials_mirror_io(FunctionCallInfo /*fcinfo*/) {
    refuse_outside_plan();
}

PG_FUNCTION_INFO_V1(partials_mirror_has);
Datum partials_mirror_has(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0))
        refuse_outside_plan();
    PG_RETURN_BOOL(entry_for(fcinfo) != Entries::none);
}

PG_FUNCTION_INFO_V1(partials_mirror_label);
Datum partials_mirror_label(PG_FUNCTION_ARGS) {
    const int32 entry = entry_for(fcinfo);
    if (entry == Entries::none)
        PG_RETURN_NULL();
    PG_RETURN_INT32(Image::of(PG_GETARG_DATUM(0)).label(entry));
}

PG_FUNCTION_INFO_V1(partials_mirror_value);
Datum partials_mirror_value(PG_FUNCTION_ARGS) {
    const int32 entry = entry_for(fcinfo);
    if (entry == Entries::none)
        PG_RETURN_NULL();
    return returned(fcinfo, Image::of(PG_GETARG_DATUM(0)).carried(entry, PG_GETARG_INT32(1)));
}

// A mirror that was given up has no parts.
PG_FUNCTION_INFO_V1(partials_mirror_part);
Datum partials_mirror_part(PG_FUNCTION_ARGS) {
    const Image &image = Image::of(PG_GETARG_DATUM(0));
    if (image.flaw != Image::Flaw::none)
        PG_RETURN_NULL();
    return returned(fcinfo, image.part(PG_GETARG_INT32(1)));
}
}

} // namespace partials::mirrors
