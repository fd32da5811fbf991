// The server takes date_trunc('day', at) to have as many values as `at` has, so it expects no
// reduction from just the queries that gain most. Keys that put values in buckets are estimated
// here instead, from the range of the column's histogram.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <string_view>

#include "planner/estimate.hpp"

#include "pg/expression_map.hpp"
#include "pg/walk.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/timestamp.h"
}

namespace partials {
namespace {

constexpr double unknown = std::numeric_limits<double>::infinity();
constexpr double day = SECS_PER_DAY;

struct TimeUnit {
    std::string_view name;
    double seconds;
    double values; // that extract() can give
};

constexpr std::array time_units{
    TimeUnit{"second", 1, unknown},
    TimeUnit{"minute", 60, 60},
    TimeUnit{"hour", 3600, 24},
    TimeUnit{"day", day, 31},
    TimeUnit{"dow", day, 7},
    TimeUnit{"isodow", day, 7},
    TimeUnit{"doy", day, 366},
    TimeUnit{"week", 7 * day, 53},
    TimeUnit{"month", 30 * day, 12},
    TimeUnit{"quarter", 91 * day, 4},
    TimeUnit{"year", 365 * day, unknown},
    TimeUnit{"isoyear", 365 * day, unknown},
    TimeUnit{"decade", 3652 * day, unknown},
    TimeUnit{"century", 36524 * day, unknown},
};

// A number, or a time in seconds.
double magnitude(Datum value, Oid type) {
    switch (type) {
    case INT2OID:
        return DatumGetInt16(value);
    case INT4OID:
        return DatumGetInt32(value);
    case INT8OID:
        return static_cast<double>(DatumGetInt64(value));
    case FLOAT4OID:
        return DatumGetFloat4(value);
    case FLOAT8OID:
        return DatumGetFloat8(value);
    case NUMERICOID:
        return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
    case DATEOID:
        return DatumGetDateADT(value) * day;
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return static_cast<double>(DatumGetTimestamp(value)) / USECS_PER_SEC;
    case INTERVALOID: {
        const Interval *span = DatumGetIntervalP(value);
        return (span->month * 30.0 + span->day) * day +
               static_cast<double>(span->time) / USECS_PER_SEC;
    }
    default:
        return std::nan("");
    }
}

// A call of a built-in function or operator.
struct Call {
    std::string_view name;
    const List *arguments = NIL;

    explicit Call(Node *node) {
        if (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcid < FirstGenbkiObjectId) {
            name = get_func_name(castNode(FuncExpr, node)->funcid);
            arguments = castNode(FuncExpr, node)->args;
        } else if (IsA(node, OpExpr) && castNode(OpExpr, node)->opno < FirstGenbkiObjectId &&
                   list_length(castNode(OpExpr, node)->args) == 2) {
            name = get_opname(castNode(OpExpr, node)->opno);
            arguments = castNode(OpExpr, node)->args;
        }
    }

    Node *argument(int index) const { return nth<Node>(arguments, index); }

    const Const *constant(int index) const {
        if (index >= list_length(arguments) || !IsA(argument(index), Const))
            return nullptr;
        const Const *value = castNode(Const, argument(index));
        return value->constisnull ? nullptr : value;
    }

    // NaN unless the argument is a constant number.
    double number(int index) const {
        const Const *value = constant(index);
        return value == nullptr ? std::nan("") : magnitude(value->constvalue, value->consttype);
    }

    const TimeUnit *unit() const {
        if (constant(0) == nullptr)
            return nullptr;
        const char *typed = TextDatumGetCString(constant(0)->constvalue);
        const std::string_view name =
            downcase_truncate_identifier(typed, static_cast<int>(strlen(typed)), false);
        for (const TimeUnit &unit : time_units)
            if (name.starts_with(unit.name))
                return &unit;
        return nullptr;
    }
};

// The share of a column's values that the conditions on that column alone let through.
double share_kept(PlannerInfo *root, const Var *column) {
    List *conditions = NIL;
    const auto is_other = [&](Node *node) { return IsA(node, Var) && !equal(node, column); };
    for (RestrictInfo *condition :
         each<RestrictInfo>(find_base_rel(root, column->varno)->baserestrictinfo))
        if (!any_node(as_node(condition->clause), is_other))
            conditions = lappend(conditions, condition);
    return clauselist_selectivity(root, conditions, 0, JOIN_INNER, nullptr);
}

double column_range(PlannerInfo *root, Var *column) {
    VariableStatData statistics;
    examine_variable(root, as_node(column), 0, &statistics);
    AttStatsSlot bounds;
    double range = unknown;
    if (HeapTupleIsValid(statistics.statsTuple) &&
        get_attstatsslot(&bounds, statistics.statsTuple, STATISTIC_KIND_HISTOGRAM, InvalidOid,
                         ATTSTATSSLOT_VALUES)) {
        range = (magnitude(bounds.values[bounds.nvalues - 1], bounds.valuetype) -
                 magnitude(bounds.values[0], bounds.valuetype)) *
                share_kept(root, column);
        free_attstatsslot(&bounds);
    }
    ReleaseVariableStats(statistics);
    return range;
}

// Each column's range is worked out once, since that walks all the conditions of its table.
struct Ranges {
    PlannerInfo *root;
    ExpressionMap<std::optional<double>> known{};

    double of(Var *column) {
        std::optional<double> &range = known[column];
        if (!range)
            range = column_range(root, column);
        return *range;
    }
};

// The distance between an expression's least and greatest value.
double range_of(Ranges &ranges, Node *node) {
    check_stack_depth();
    if (IsA(node, Var))
        return ranges.of(castNode(Var, node));
    const Call call(node);
    if (call.name == "/")
        return range_of(ranges, call.argument(0)) / std::fabs(call.number(1));
    if (call.name == "*")
        return range_of(ranges, call.argument(0)) * std::fabs(call.number(1));
    if ((call.name == "+" || call.name == "-") && call.constant(1) != nullptr)
        return range_of(ranges, call.argument(0));
    if (call.name == "timezone" && list_length(call.arguments) == 2)
        return range_of(ranges, call.argument(1));
    if (call.arguments != NIL && IsA(node, FuncExpr) &&
        castNode(FuncExpr, node)->funcformat != COERCE_EXPLICIT_CALL)
        return range_of(ranges, call.argument(0));
    return unknown;
}

double most_values(Ranges &ranges, Node *node);

double most_values_of_call(Ranges &ranges, Node *node) {
    const Call call(node);
    const Oid type = exprType(node);
    const bool whole = type == INT2OID || type == INT4OID || type == INT8OID;
    const auto buckets = [&](int argument, double width) {
        return range_of(ranges, call.argument(argument)) / width + 1;
    };
    if (call.name == "date_trunc" || call.name == "extract" || call.name == "date_part") {
        const TimeUnit *unit = call.unit();
        if (unit == nullptr)
            return unknown;
        return std::fmin(buckets(1, unit->seconds),
                         call.name == "date_trunc" ? unknown : unit->values);
    }
    if (call.name == "date_bin")
        return buckets(1, call.number(0));
    if (call.name == "date" || call.name == "to_char")
        return buckets(0, day);
    if (call.name == "%" || call.name == "mod")
        return whole ? std::fabs(call.number(1)) : unknown;
    if (call.name == "/" && whole)
        return range_of(ranges, node) + 1;
    if (call.name == "floor" || call.name == "ceil" || call.name == "round" || call.name == "trunc")
        return buckets(0, list_length(call.arguments) == 1 ? 1 : std::pow(10, -call.number(1)));
    if (call.name == "width_bucket")
        return call.number(3) + 2;
    if (call.name == "left")
        return call.number(1) > 0 ? std::pow(30, call.number(1)) : unknown;
    // Any other function has no more results than combinations of arguments.
    double combinations = call.arguments == NIL ? unknown : 1;
    for (Node *argument : each<Node>(call.arguments))
        combinations *= most_values(ranges, argument);
    return combinations;
}

// A bound on an expression's distinct values that its form gives; not finite if there is none.
double most_values(Ranges &ranges, Node *node) {
    check_stack_depth();
    switch (nodeTag(node)) {
    case T_Const:
    case T_Param:
        return 1;
    case T_RelabelType:
        return most_values(ranges, as_node(castNode(RelabelType, node)->arg));
    case T_CoerceViaIO:
        return most_values(ranges, as_node(castNode(CoerceViaIO, node)->arg));
    case T_CaseExpr: {
        double values = most_values(ranges, as_node(castNode(CaseExpr, node)->defresult));
        for (const CaseWhen *arm : each<CaseWhen>(castNode(CaseExpr, node)->args))
            values += most_values(ranges, as_node(arm->result));
        return values;
    }
    default:
        return most_values_of_call(ranges, node);
    }
}

} // namespace

double estimate_groups(PlannerInfo *root, const List *keys, double rows) {
    double bounded = 1;
    List *others = NIL;
    Ranges ranges{root};
    for (Node *key : each<Node>(keys)) {
        const double bound = most_values(ranges, key);
        if (std::isfinite(bound) && bound >= 1)
            bounded *=
                std::min(bound, estimate_num_groups(root, list_make1(key), rows, nullptr, nullptr));
        else
            others = lappend(others, key);
    }
    ranges.known.clear();
    return clamp_row_est(
        std::min(rows, bounded * estimate_num_groups(root, others, rows, nullptr, nullptr)));
}

} // namespace partials
