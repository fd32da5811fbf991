// Makes a batch loop of a rule for one row of a strict function:
//
//     bool rule(Result &result, Argument... arguments)
//
// A rule returns false to leave its row to the server, and never raises an error. It sees no null,
// except that a rule of plain numbers may be run on anything, so that nulls cost no branch.
//
// A rule may also be a small object, which can learn about its call in `describe(formula)`. If it
// has `bool prepare(const Constants &)`, which runs once a scan and may refuse all rows, then its
// one argument is the operand that is not constant.
#pragma once

#include <string_view>
#include <tuple>

#include "exec/fused/expressions/kernels/catalog.hpp"
#include "exec/fused/source/packed.hpp"
#include "pg/datum.hpp"

namespace partials::fused {

// A call's constant operands, none of them null. Memory allocated now lasts for the scan.
struct Constants {
    Scope &scope;
    const Formula &formula;
    const Rows &rows;

    Datum operator[](int index) const {
        return formula.operand(index).operation->values(rows).values[0];
    }

    std::string_view text(int index) const {
        const Bytes bytes = varlena_bytes((*this)[index]);
        return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
    }
};

// An operand as a rule takes it: int64 for any integer, float, double, FixedPoint, the contents of
// a varlena as a string_view, or a pointer. Its marks are those of a DecimalVector.
template <typename T>
class Input {
public:
    Input(Operation &operand, const Rows &rows) : vector_(operand.values(rows)) {}

    unsigned marks(size_t row) const {
        if constexpr (std::is_same_v<T, std::string_view>)
            if (!vector_.nulls[row] && is_toasted(vector_.values[row]))
                return DecimalVector::wide;
        return vector_.nulls[row] ? DecimalVector::null : 0;
    }

    T operator[](size_t row) const {
        const Datum value = vector_.values[row];
        if constexpr (std::is_same_v<T, std::string_view>)
            return contents_of(DatumGetPointer(value), -1);
        else if constexpr (std::is_pointer_v<T>)
            return reinterpret_cast<T>(DatumGetPointer(value));
        else if constexpr (std::is_same_v<T, float>)
            return DatumGetFloat4(value);
        else
            return std::bit_cast<T>(value);
    }

private:
    const Vector &vector_;
};

template <>
class Input<FixedPoint> {
public:
    Input(Operation &operand, const Rows &rows) : vector_(operand.decimals(rows)) {}

    unsigned marks(size_t row) const {
        return vector_.scales[row] & (DecimalVector::wide | DecimalVector::null);
    }

    FixedPoint operator[](size_t row) const { return {vector_.units[row], vector_.scales[row]}; }

private:
    const DecimalVector &vector_;
};

namespace mapping {

template <typename T>
NullableDatum as_datum(T value) {
    if constexpr (std::is_same_v<T, NullableDatum>)
        return value;
    else if constexpr (std::is_same_v<T, float>)
        return {Float4GetDatum(value), false};
    else if constexpr (std::is_same_v<T, double>)
        return {Float8GetDatum(value), false};
    else
        return {static_cast<Datum>(value), false};
}

// Returns the result's marks. A wide operand beats a null one, since it may hide an overflow.
template <typename Rule, typename Result, typename... T>
[[gnu::always_inline]] inline unsigned apply(const Rule &rule, Result &result, size_t row,
                                             const Input<T> &...inputs) {
    const unsigned marks = (inputs.marks(row) | ...);
    if constexpr ((std::is_arithmetic_v<T> && ...))
        return likely(rule(result, inputs[row]...)) || marks != 0 ? marks : DecimalVector::wide;
    else if (unlikely(marks != 0))
        return marks == DecimalVector::null ? DecimalVector::null : DecimalVector::wide;
    else
        return likely(rule(result, inputs[row]...)) ? 0 : DecimalVector::wide;
}

// Gives a loop the rule and its inputs, or else calls `refuse`.
template <typename Base, typename Rule, typename... Arguments>
class Binding : public Base {
public:
    Binding(Scope &scope, Formula &formula) : Base(scope, formula) {
        if constexpr (requires { rule_.describe(formula); })
            rule_.describe(formula);
    }

protected:
    ~Binding() = default;

    template <typename Loop, typename Refuse>
    [[gnu::always_inline]] void run(const Rows &rows, Loop loop, Refuse refuse) {
        if constexpr (requires(const Constants &constants) { rule_.prepare(constants); }) {
            if (scan_number_ != this->scope_.scan_number)
                prepare(rows);
            const Input<Arguments...> input(this->operand(varying_), rows);
            if (is_prepared_)
                loop(rule_, input);
            else
                refuse();
        } else {
            // Braces evaluate the operands from left to right, as the server does.
            [&]<size_t... Index>(std::index_sequence<Index...>) {
                const std::tuple inputs{Input<Arguments>(this->operand(Index), rows)...};
                loop(rule_, std::get<Index>(inputs)...);
            }
            (std::index_sequence_for<Arguments...>());
        }
        this->scope_.batch.read_ahead.step();
    }

private:
    void prepare(const Rows &rows) {
        bool has_null = false;
        for (int index = 0; index < this->operand_count(); ++index) {
            if (this->formula_.operand(index).kind != Formula::Kind::constant)
                varying_ = index;
            else
                has_null |= this->operand(index).values(rows).nulls[0];
        }
        MemoryContext caller = MemoryContextSwitchTo(this->scope_.scan_memory);
        is_prepared_ = !has_null && rule_.prepare(Constants{this->scope_, this->formula_, rows});
        MemoryContextSwitchTo(caller);
        scan_number_ = this->scope_.scan_number;
    }

    Rule rule_{};
    uint64 scan_number_ = 0;
    int varying_ = 0;
    bool is_prepared_ = false;
};

template <typename Rule, typename Result, typename... Arguments>
class Mapping final : public Binding<Operation, Rule, Arguments...> {
public:
    using Binding<Operation, Rule, Arguments...>::Binding;

    const Vector &values(const Rows &rows) override {
        Vector &output = result_;
        Deferrals &deferred = this->scope_.deferred;
        const auto loop = [&](const Rule rule, const auto... inputs) {
            rows.each([&](size_t row) {
                Result result{};
                const unsigned marks = apply(rule, result, row, inputs...);
                const NullableDatum datum = as_datum(result);
                output.set(row, {datum.value, marks != 0 || datum.isnull});
                if (unlikely(marks == DecimalVector::wide))
                    deferred.add(row);
            });
        };
        this->run(rows, loop, [&] { defer_all(rows); });
        return output;
    }

    void narrow(Rows &rows) override {
        if constexpr (std::is_same_v<Result, bool>) {
            Deferrals &deferred = this->scope_.deferred;
            const auto loop = [&](const Rule rule, const auto... inputs) __attribute__((flatten)) {
                rows.select(rows, [&](size_t row) {
                    bool holds = false;
                    const unsigned marks = apply(rule, holds, row, inputs...);
                    if (unlikely(marks == DecimalVector::wide))
                        deferred.add(row);
                    return holds & (marks == 0);
                });
            };
            this->run(rows, loop, [&] { defer_all(rows); });
        } else {
            Operation::narrow(rows);
        }
    }

private:
    void defer_all(const Rows &rows) {
        for (const int row : rows) {
            result_.nulls[row] = true;
            this->scope_.deferred.add(row);
        }
    }

    Vector result_;
};

template <typename Rule, typename... Arguments>
class Mapping<Rule, FixedPoint, Arguments...> final
    : public Binding<DecimalOperation, Rule, Arguments...> {
public:
    using Binding<DecimalOperation, Rule, Arguments...>::Binding;

private:
    const DecimalVector &compute_decimals(const Rows &rows) override {
        DecimalVector &output = this->own_decimals();
        const auto loop = [&](const Rule rule, const auto... inputs) {
            rows.each([&](size_t row) {
                FixedPoint result{};
                const unsigned marks = apply(rule, result, row, inputs...);
                output.units[row] = result.units;
                output.scales[row] = marks != 0 ? marks : result.scale;
            });
        };
        this->run(rows, loop, [&] { output.scales.fill(DecimalVector::wide); });
        return output;
    }
};

template <typename Rule, typename Owner, typename Result, typename... Arguments>
constexpr Code code_for(bool (Owner::* /*call*/)(Result &, Arguments...) const) {
    return {make_operation<Mapping<Rule, Result, Arguments...>>,
            std::is_same_v<Result, FixedPoint>};
}

template <auto Function>
struct Plain;

template <typename Result, typename... Arguments, bool (*Function)(Result &, Arguments...)>
struct Plain<Function> {
    [[gnu::always_inline]] bool operator()(Result &result, Arguments... arguments) const {
        return Function(result, arguments...);
    }
};

} // namespace mapping

template <typename Rule>
constexpr Code by_rule = mapping::code_for<Rule>(&Rule::operator());

template <auto Function>
constexpr Code by_function = by_rule<mapping::Plain<Function>>;

template <typename Integer>
bool fits(int64 value) {
    return value == static_cast<Integer>(value);
}

} // namespace partials::fused
