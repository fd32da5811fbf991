#include <optional>

#include "exec/fused/expressions/server_call.hpp"

#include "exec/fused/expressions/value_table.hpp"
#include "exec/fused/expressions/zone.hpp"
#include "pg/datum.hpp"
#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"
#include "plan/buckets.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
}

namespace partials::fused {

namespace {

constexpr size_t longest_remembered_operand = 256;

// When a memo has filled without saving most calls, so many times as many rows go without one.
constexpr uint64 fills_to_go_without = 32;

// Beyond the processor's cache, finding a result takes as long as a few built-in calls.
constexpr uint64 results_in_cache = 32768;
constexpr double calls_per_cache_miss = 10;

bool add_cost(Oid function, void *cost) {
    add_function_cost(nullptr, function, nullptr, static_cast<QualCost *>(cost));
    return false;
}

// Not by cost_qual_eval(), which on 17.0 crashes on an array if there is no planner.
uint64 most_results(const Formula &formula) {
    QualCost cost{};
    const bool has_subquery = any_node(as_node(formula.expression), [&](Node *node) {
        return IsA(node, SubPlan) || check_functions_in_node(node, add_cost, &cost);
    });
    return !has_subquery && cost.per_tuple < calls_per_cache_miss * cpu_operator_cost
               ? results_in_cache
               : PG_UINT64_MAX;
}

// The results of a call in this scan. No volatile function gets here, so they stay true.
class Memo {
public:
    Memo(Scope &scope, const Formula &formula) : scope_(scope), most_(most_results(formula)) {
        ++scope.memo_count;
    }

    // False if this batch is better off without. Results of earlier batches may be freed.
    bool open(const Rows &rows) {
        if (std::exchange(scan_number_, scope_.scan_number) != scope_.scan_number) {
            memory_ = AllocSetContextCreate(scope_.scan_memory, "fused scan results",
                                            ALLOCSET_SMALL_SIZES);
            start();
        } else if (!has_room()) {
            if (2 * added_ > rows_)
                rows_to_skip_ = fills_to_go_without * rows_;
            MemoryContextReset(memory_);
            start();
        }
        if (rows_to_skip_ > 0) {
            rows_to_skip_ -= std::min<uint64>(rows_to_skip_, rows.count);
            return false;
        }
        rows_ += rows.count;
        return true;
    }

    bool has_room() const {
        return added_ == 0 ||
               (added_ < most_ && memory_->mem_allocated < scope_.budget / scope_.memo_count);
    }

    const ValueTable &table() const { return *table_; }

    NullableDatum add(const ValueKey &key, const Evaluator &evaluator, int row) {
        const NullableDatum result = evaluator.evaluate_into(memory_, row);
        table_->add(key, result);
        ++added_;
        return result;
    }

private:
    void start() {
        table_.emplace(memory_);
        rows_ = added_ = 0;
    }

    Scope &scope_;
    uint64 most_;
    MemoryContext memory_ = nullptr;
    std::optional<ValueTable> table_;
    uint64 scan_number_ = 0;
    uint64 rows_ = 0;
    uint64 added_ = 0;
    uint64 rows_to_skip_ = 0;
};

class ServerCall : public Operation {
public:
    ServerCall(Scope &scope, Formula &formula)
        : Operation(scope, formula), evaluator_(scope, formula.remainder) {}

    const Vector &values(const Rows &rows) override {
        for (int index = 0; index < operand_count(); ++index)
            evaluator_.bind(index, operand(index).values(rows));
        return call_each(rows);
    }

protected:
    const Vector &call_each(const Rows &rows) {
        for (const int row : rows)
            result_.set(row, call(row));
        return result_;
    }

    // `key_of(row, key)` is false for a row whose result is not to be remembered.
    template <typename KeyOf>
    const Vector &call_once_each(const Rows &rows, Memo &memo, KeyOf key_of) {
        const ValueTable &table = memo.table();
        rows.each([&](int row) {
            ValueKey key{};
            const bool has_key = key_of(row, key);
            if (const NullableDatum *known = has_key ? table.find(key) : nullptr; likely(known))
                result_.set(row, *known);
            else if (has_key && !scope_.deferred.has(row) && memo.has_room())
                result_.set(row, memo.add(key, evaluator_, row));
            else
                result_.set(row, call(row));
        });
        scope_.batch.read_ahead.step();
        return result_;
    }

    Evaluator evaluator_;

private:
    // Results can have any length. The root need not keep those of deferred rows.
    NullableDatum call(int row) {
        if (!evaluator_.is_by_value() && scope_.is_over_budget())
            scope_.deferred.add(row);
        if (scope_.deferred.has(row))
            return {0, true};
        return evaluator_.evaluate_into(scope_.batch_memory, row);
    }

    Vector result_;
};

// A call with one operand, remembered by its value.
class UnaryCall final : public ServerCall {
public:
    UnaryCall(Scope &scope, Formula &formula) : ServerCall(scope, formula), memo_(scope, formula) {
        get_typlenbyval(formula.operand(0).type, &length_, &by_value_);
    }

    const Vector &values(const Rows &rows) override {
        const Vector &input = operand(0).values(rows);
        evaluator_.bind(0, input);
        if (!memo_.open(rows))
            return call_each(rows);
        if (by_value_)
            return call_once_each(rows, memo_, [&](int row, ValueKey &key) {
                key = input.nulls[row] ? ValueKey::null() : ValueKey::of_word(input.values[row]);
                return true;
            });
        return call_once_each(rows, memo_, [&, margin = scope_.batch.margin](int row, auto &key) {
            key = ValueKey::null();
            if (input.nulls[row])
                return true;
            const Datum value = input.values[row];
            if (length_ == -1 && is_toasted(value))
                return false;
            const std::string_view bytes = contents_of(DatumGetPointer(value), length_);
            if (bytes.size() > longest_remembered_operand)
                return false;
            key = ValueKey::of_bytes(bytes, margin);
            return true;
        });
    }

private:
    Memo memo_;
    int16 length_ = 0;
    bool by_value_ = false;
};

// Remembered by the run that a timestamp lies in: a stretch of the clock, at one offset.
class CalendarCall final : public ServerCall {
public:
    CalendarCall(Scope &scope, Formula &formula)
        : ServerCall(scope, formula), memo_(scope, formula),
          grain_(clock_grain(formula.expression)) {}

    const Vector &values(const Rows &rows) override {
        const Vector &input = operand(0).values(rows);
        evaluator_.bind(0, input);
        if (std::exchange(scan_number_, scope_.scan_number) != scope_.scan_number)
            has_zone_ = find_zone(rows);
        if (!has_zone_ || !memo_.open(rows))
            return call_each(rows);
        if (grain_ == USECS_PER_DAY)
            return by_runs(rows, input, std::integral_constant<int64, USECS_PER_DAY>());
        return by_runs(rows, input, grain_);
    }

private:
    bool find_zone(const Rows &rows) {
        if (operand_count() == 1)
            return base_type_of(nth<Expr>(formula_.remainder.inputs, 0)) == TIMESTAMPOID ||
                   zone_.use_session(scope_.scan_memory, Zone::from_instants);
        const Vector &name = operand(1).values(rows);
        return !name.nulls[0] &&
               zone_.use_named(scope_.scan_memory, Zone::from_instants, name.values[0]);
    }

    template <typename Grain>
    const Vector &by_runs(const Rows &rows, const Vector &input, Grain grain) {
        return call_once_each(rows, memo_, [&, zone = zone_](int row, ValueKey &key) {
            const auto time = static_cast<int64>(input.values[row]);
            int64 offset = 0;
            if (input.nulls[row])
                key = ValueKey::null();
            else if (zone.offset_at(time, offset))
                key.words = {static_cast<uint64>(floor_quotient(time + offset, grain)),
                             static_cast<uint64>(offset)};
            else
                return false;
            return true;
        });
    }

    Memo memo_;
    int64 grain_;
    Zone zone_;
    bool has_zone_ = false;
    uint64 scan_number_ = 0;
};

} // namespace

Operation *make_server_call(Scope &scope, Formula &formula) {
    if (list_length(formula.operands) == 1)
        return make<UnaryCall>(scope, formula);
    return make<ServerCall>(scope, formula);
}

const List *calendar_operands(Expr *expression) {
    if (clock_grain(expression) < USECS_PER_MINUTE)
        return NIL;
    // Only date_trunc() has a third argument.
    const List *arguments = function_call(expression).arguments;
    Expr *time = bucket_step(expression)->argument;
    return list_length(arguments) == 3 ? list_make2(time, lthird(arguments)) : list_make1(time);
}

Operation *make_calendar_call(Scope &scope, Formula &formula) {
    return make<CalendarCall>(scope, formula);
}

} // namespace partials::fused
