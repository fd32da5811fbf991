#include "exec/fused/expressions/operation.hpp"

extern "C" {
#include "catalog/pg_type.h"
}

namespace partials::fused {

namespace {

// While a scan runs, the current memory context may be a short-lived one.
template <typename T>
T *make_for_query(const Scope &scope) {
    return new (MemoryContextAlloc(scope.node->state->es_query_cxt, sizeof(T))) T();
}

class Column final : public Operation {
public:
    Column(Scope &scope, Formula &formula)
        : Operation(scope, formula), number_(column_of(formula.expression)),
          stored_(scope.batch.declare(number_)) {}

    const Vector &values(const Rows & /*rows*/) override {
        scope_.batch.fetch(number_);
        return stored_;
    }

private:
    AttrNumber number_;
    const Vector &stored_;
};

// Evaluated once for each scan, and only when a row needs it.
class Constant final : public Operation {
public:
    Constant(Scope &scope, Formula &formula)
        : Operation(scope, formula), evaluator_(scope, {formula.expression}) {}

    const Vector &values(const Rows & /*rows*/) override {
        if (values_scan_ != scope_.scan_number) {
            const NullableDatum value = evaluator_.evaluate_into(scope_.scan_memory, 0);
            repeated_.values.fill(value.value);
            repeated_.nulls.fill(value.isnull);
            values_scan_ = scope_.scan_number;
        }
        return repeated_;
    }

private:
    const DecimalVector &compute_decimals(const Rows &rows) override {
        DecimalVector &result = own_decimals();
        if (decimals_scan_ != scope_.scan_number) {
            read_decimals(scope_.batch, formula_.type, values(rows), Rows{.count = 1}, result);
            result.units.fill(int64{result.units[0]});
            result.scales.fill(uint8{result.scales[0]});
            decimals_scan_ = scope_.scan_number;
        }
        return result;
    }

    Evaluator evaluator_;
    Vector repeated_;
    uint64 values_scan_ = 0;
    uint64 decimals_scan_ = 0;
};

} // namespace

Operation::Operation(Scope &scope, Formula &formula) : scope_(scope), formula_(formula) {
    for (Formula *operand : each<Formula>(formula.operands))
        operation_for(scope, *operand);
}

void Operation::narrow(Rows &rows) {
    const Vector &flags = values(rows);
    rows.select(rows, [&](int row) { return !flags.nulls[row] & DatumGetBool(flags.values[row]); });
}

const DecimalVector &Operation::compute_decimals(const Rows &rows) {
    DecimalVector &result = own_decimals();
    read_decimals(scope_.batch, formula_.type, values(rows), rows, result);
    scope_.batch.read_ahead.step();
    return result;
}

DecimalVector &Operation::own_decimals() {
    if (decimals_ == nullptr)
        decimals_ = make_for_query<DecimalVector>(scope_);
    return *decimals_;
}

struct DecimalOperation::Written {
    Vector vector;
    PerRow<NumericImage> images;
    std::array<char, Margin::size> margin;
};

const Vector &DecimalOperation::values(const Rows &rows) {
    const DecimalVector &input = decimals(rows);
    if (written_ == nullptr)
        written_ = make_for_query<Written>(scope_);
    Vector &result = written_->vector;
    FixedPoint last{0, DecimalVector::null};
    Datum image = 0;
    rows.each([&](int row) {
        const FixedPoint value{input.units[row], input.scales[row]};
        result.nulls[row] = value.scale > DecimalVector::max_scale;
        if (unlikely(value.scale == DecimalVector::wide))
            scope_.deferred.add(row);
        else if (!result.nulls[row] && (value.units != last.units || value.scale != last.scale))
            image = write_numeric(last = value, written_->images[row]);
        result.values[row] = image;
    });
    return result;
}

Operation &operation_for(Scope &scope, Formula &formula) {
    Operation *&known = formula.is_shared ? scope.shared[formula.expression] : formula.operation;
    if (known == nullptr)
        known = formula.make(scope, formula);
    return *(formula.operation = known);
}

void read_decimals(const Batch &batch, Oid type, const Vector &input, const Rows &rows,
                   DecimalVector &output) {
    if (type == NUMERICOID)
        return read_numerics(batch, input, rows, output);
    rows.each([&](int row) {
        output.units[row] = static_cast<int64>(input.values[row]);
        output.scales[row] = input.nulls[row] ? DecimalVector::null : 0;
    });
}

Operation *make_column(Scope &scope, Formula &formula) {
    return make<Column>(scope, formula);
}

Operation *make_constant(Scope &scope, Formula &formula) {
    return make<Constant>(scope, formula);
}

} // namespace partials::fused
