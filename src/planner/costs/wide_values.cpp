#include <algorithm>
#include <cmath>
#include <limits>

#include "planner/costs/wide_values.hpp"

#include "core/numbers/numeric_view.hpp"
#include "exec/fused/expressions/formula.hpp"
#include "pg/datum.hpp"
#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
}

namespace partials::fused {
namespace {

constexpr int most_narrow_digits = 18;
constexpr double widest_float_ratio = 0x1p48;

// The values that ANALYZE kept of a column.
class Sample {
public:
    void add(Datum value, Oid type) {
        ++count_;
        if (type == NUMERICOID) {
            const varlena *stored = PG_DETOAST_DATUM_PACKED(value);
            const auto number = NumericView::parse(VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored));
            int64_t units = 0;
            long_numbers_ += number.small_units(units) ? 0 : 1;
            return;
        }
        const double size =
            std::fabs(type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value));
        if (std::isnormal(size)) {
            least_ = std::min(least_, size);
            greatest_ = std::max(greatest_, size);
        }
    }

    bool empty() const { return count_ == 0; }
    bool is_wide() const {
        return long_numbers_ * 10 > count_ || greatest_ > least_ * widest_float_ratio;
    }

private:
    int count_ = 0;
    int long_numbers_ = 0;
    double least_ = std::numeric_limits<double>::infinity();
    double greatest_ = 0;
};

Sample sample_of(PlannerInfo *root, Var *column) {
    Sample sample;
    VariableStatData statistics;
    examine_variable(root, as_node(column), 0, &statistics);
    for (const int kind : {STATISTIC_KIND_MCV, STATISTIC_KIND_HISTOGRAM}) {
        AttStatsSlot kept;
        if (!HeapTupleIsValid(statistics.statsTuple) ||
            !get_attstatsslot(&kept, statistics.statsTuple, kind, InvalidOid, ATTSTATSSLOT_VALUES))
            continue;
        for (int index = 0; index < kept.nvalues; ++index)
            sample.add(kept.values[index], getBaseType(kept.valuetype));
        free_attstatsslot(&kept);
    }
    ReleaseVariableStats(statistics);
    return sample;
}

// A quotient has at least 16 digits, and usually 20, unless a kernel rounds it at once.
bool has_quotient(const Formula &formula) {
    for (const Formula *operand : each<Formula>(formula.operands))
        if (has_quotient(*operand))
            return true;
    return any_node(as_node(formula.remainder.body), [](Node *node) {
        return function_call(as_expr(node)).function == F_NUMERIC_DIV;
    });
}

bool is_wide_column(PlannerInfo *root, Node *node) {
    if (!IsA(node, Var))
        return false;
    int32 modifier = exprTypmod(node);
    const Oid type = getBaseTypeAndTypmod(exprType(node), &modifier);
    if (type != NUMERICOID && type != FLOAT4OID && type != FLOAT8OID)
        return false;
    const int precision =
        type == NUMERICOID && modifier >= 0 ? NumericModifier(modifier).precision : 0;
    if (precision > 0 && precision <= most_narrow_digits)
        return false;
    const Sample sample = sample_of(root, castNode(Var, node));
    return sample.empty() ? precision > most_narrow_digits : sample.is_wide();
}

} // namespace

bool expects_wide_values(PlannerInfo *root, const Feeds &feeds) {
    for (const Feed *feed : each<Feed>(feeds.feeds))
        if (feed->family != Family::any && feed->argument != nullptr &&
            (has_quotient(formula_of(feed->argument)) ||
             any_node(as_node(feed->argument),
                      [&](Node *node) { return is_wide_column(root, node); })))
            return true;
    return false;
}

} // namespace partials::fused
