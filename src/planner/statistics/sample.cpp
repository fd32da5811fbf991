#include <algorithm>
#include <span>

#include "planner/statistics/sample.hpp"

#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"

extern "C" {
#include "catalog/pg_collation.h"
#include "catalog/pg_statistic.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/selfuncs.h"
}

namespace partials {
namespace {

constexpr int most_arguments = 3;

// The query may never meet the sampled rows, so an error here would be one of our own making.
bool cannot_fail(const FunctionCall &call) {
    for (int index = 1; index < list_length(call.arguments); ++index) {
        Node *argument = nth<Node>(call.arguments, index);
        if (!IsA(argument, Const) || castNode(Const, argument)->constisnull)
            return false;
    }
    const auto last = [&] { return DatumGetInt32(llast_node(Const, call.arguments)->constvalue); };
    switch (call.function) {
    case F_JSONB_OBJECT_FIELD:
    case F_JSONB_OBJECT_FIELD_TEXT:
    case F_JSONB_ARRAY_ELEMENT:
    case F_JSONB_ARRAY_ELEMENT_TEXT:
    case F_JSONB_EXTRACT_PATH:
    case F_JSONB_EXTRACT_PATH_TEXT:
    case F_JSONB_TYPEOF:
    case F_LEFT:
    case F_RIGHT:
    case F_SUBSTR_TEXT_INT4:
    case F_SUBSTRING_TEXT_INT4:
    case F_LOWER_TEXT:
    case F_UPPER_TEXT:
    case F_BTRIM_TEXT:
    case F_LENGTH_TEXT:
    case F_CHAR_LENGTH_TEXT:
        return true;
    case F_SUBSTR_TEXT_INT4_INT4:
    case F_SUBSTRING_TEXT_INT4_INT4:
        return last() >= 0;
    case F_SPLIT_PART:
        return last() != 0;
    default:
        return false;
    }
}

// Bytewise, since another collation may refuse a call.
NullableDatum evaluate(Node *expression, Datum column) {
    expression = without_relabeling(expression);
    if (IsA(expression, Var))
        return {column, false};
    const auto [function, arguments] = function_call(as_expr(expression));
    const NullableDatum first = evaluate(nth<Node>(arguments, 0), column);
    if (first.isnull)
        return first;
    FmgrInfo code;
    fmgr_info(function, &code);
    auto *call = static_cast<FunctionCallInfo>(palloc(SizeForFunctionCallInfo(most_arguments)));
    InitFunctionCallInfoData(*call, &code, static_cast<short>(list_length(arguments)),
                             C_COLLATION_OID, nullptr, nullptr);
    call->args[0] = first;
    for (int index = 1; index < list_length(arguments); ++index)
        call->args[index] = {nth<Const>(arguments, index)->constvalue, false};
    const Datum result = FunctionCallInvoke(call);
    return {result, call->isnull};
}

struct Result {
    const char *text;
    bool is_common; // it comes from one of the most common values
};

bool precedes(const Result &left, const Result &right) {
    return strcmp(left.text, right.text) < 0;
}

// A histogram's values are evenly spaced in their own order. Results that follow that order, as
// prefixes do, are spaced too, and would seldom repeat even if there were only a few hundred.
bool follows_order(std::span<const Result> results) {
    size_t rises = 0;
    size_t falls = 0;
    for (size_t index = 1; index < results.size(); ++index) {
        rises += precedes(results[index - 1], results[index]) ? 1 : 0;
        falls += precedes(results[index], results[index - 1]) ? 1 : 0;
    }
    return rises > 3 * falls;
}

// Those seen once and twice tell how many were not seen: Chao's lower bound.
double count_values(std::span<Result> results, bool is_random) {
    std::ranges::sort(results, precedes);
    double seen = 0;
    double once = 0;
    double twice = 0;
    for (auto first = results.begin(); first != results.end(); ++seen) {
        const auto end = std::upper_bound(first, results.end(), *first, precedes);
        if (std::none_of(first, end, [](const Result &result) { return result.is_common; })) {
            once += end - first == 1 ? 1 : 0;
            twice += end - first == 2 ? 1 : 0;
        }
        first = end;
    }
    return seen + (is_random ? once * (once - 1) / (2 * (twice + 1)) : once);
}

std::optional<double> try_on(Node *expression, HeapTuple statistics) {
    AttStatsSlot common;
    AttStatsSlot rare;
    get_attstatsslot(&common, statistics, STATISTIC_KIND_MCV, InvalidOid, ATTSTATSSLOT_VALUES);
    get_attstatsslot(&rare, statistics, STATISTIC_KIND_HISTOGRAM, InvalidOid, ATTSTATSSLOT_VALUES);
    const size_t count = common.nvalues + rare.nvalues;
    if (count == 0)
        return std::nullopt;
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type_of(as_expr(expression)), &output, &is_varlena);
    const std::span results(static_cast<Result *>(palloc(sizeof(Result) * count)), count);
    auto next = results.begin();
    for (const AttStatsSlot *slot : {&rare, &common}) {
        for (const Datum value : std::span(slot->values, slot->nvalues)) {
            CHECK_FOR_INTERRUPTS();
            const NullableDatum result = evaluate(expression, value);
            *next++ = {result.isnull ? "" : OidOutputFunctionCall(output, result.value),
                       slot == &common};
        }
    }
    return count_values(results, !follows_order(results.first(rare.nvalues)));
}

} // namespace

Var *column_to_sample(Node *expression) {
    check_stack_depth();
    expression = without_relabeling(expression);
    if (IsA(expression, Var))
        return castNode(Var, expression);
    const FunctionCall call = function_call(as_expr(expression));
    return cannot_fail(call) ? column_to_sample(nth<Node>(call.arguments, 0)) : nullptr;
}

std::optional<double> sampled_values(PlannerInfo *root, Node *expression, Node *column) {
    VariableStatData statistics;
    examine_variable(root, column, 0, &statistics);
    std::optional<double> values;
    // EXPLAIN shows the estimate, which would tell of rows that the user may not see.
    if (HeapTupleIsValid(statistics.statsTuple) && statistics.acl_ok) {
        MemoryContext scratch =
            AllocSetContextCreate(CurrentMemoryContext, "partials sample", ALLOCSET_DEFAULT_SIZES);
        MemoryContext outer = MemoryContextSwitchTo(scratch);
        values = try_on(expression, statistics.statsTuple);
        MemoryContextSwitchTo(outer);
        MemoryContextDelete(scratch);
    }
    ReleaseVariableStats(statistics);
    return values;
}

} // namespace partials
