#include <algorithm>
#include <cmath>

#include "pg/datum.hpp"

#include "exec/fused/cells/ends.hpp"
#include "exec/fused/cells/row_sets.hpp"
#include "exec/fused/expressions/kernels/range.hpp"
#include "exec/fused/expressions/zone.hpp"
#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"
#include "plan/course.hpp"

extern "C" {
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace partials::fused {

namespace {

constexpr int most_steps = 16;

// An expression at the two ends of each cell.
class Ends {
public:
    explicit Ends(Expr *expression) : expression(expression), type(base_type_of(expression)) {
        get_typlenbyval(type, &length_, &by_value_);
    }

    void prepare(CellBatch &cells) {
        at_ = {cells.expression(expression, End::least),
               cells.expression(expression, End::greatest)};
    }

    void evaluate(const Rows &rows) {
        if (!rows.empty())
            vectors_ = {&at_[0]->values(rows), &at_[1]->values(rows)};
    }

    Datum first(int row) const { return vectors_[0]->values[row]; }
    Datum last(int row) const { return vectors_[1]->values[row]; }
    bool has_null(int row) const { return vectors_[0]->nulls[row] || vectors_[1]->nulls[row]; }

    // Keeps the rows whose ends have the same bytes, or are both NULL.
    void keep_same(Rows &rows) const {
        if (rows.empty())
            return;
        const Vector &one = *vectors_[0];
        const Vector &other = *vectors_[1];
        const auto keep = [&](auto are_same) {
            rows.select(rows, [&](int row) {
                return one.nulls[row] || other.nulls[row]
                           ? one.nulls[row] == other.nulls[row]
                           : are_same(one.values[row], other.values[row]);
            });
        };
        if (!by_value_)
            keep([&](Datum a, Datum b) { return datum_image_eq(a, b, false, length_); });
        else if (type == FLOAT4OID || type == FLOAT8OID) // a summary does not keep a NaN's bits
            keep([&](Datum a, Datum b) { return a == b && !std::isnan(position_of(a, type)); });
        else
            keep([](Datum a, Datum b) { return a == b; });
    }

    // Drops the rows in which an end is NULL, is not finite, or is a time near overflow.
    void keep_ordinary(Rows &rows) const {
        const auto keep = [&](auto is_ordinary) {
            rows.select(rows, [&](int row) {
                return !has_null(row) && is_ordinary(first(row)) && is_ordinary(last(row));
            });
        };
        if (type == TIMESTAMPOID || type == TIMESTAMPTZOID)
            keep([](Datum time) { return is_ordinary_time(static_cast<int64>(time)); });
        else if (type == DATEOID)
            keep([](Datum date) { return is_ordinary_date(static_cast<int64>(date)); });
        else if (type == NUMERICOID)
            keep([](Datum number) { return numeric_view(number).category == Category::finite; });
        else if (type == FLOAT4OID || type == FLOAT8OID)
            keep([&](Datum number) { return std::isfinite(position_of(number, type)); });
        else
            keep([](Datum /*value*/) { return true; });
    }

    // For an ordinary date or time.
    int64 microseconds(Datum time) const {
        return static_cast<int64>(time) * (type == DATEOID ? USECS_PER_DAY : 1);
    }

    int64 length(int row) const { return microseconds(last(row)) - microseconds(first(row)); }

    Expr *const expression;
    const Oid type;

private:
    int16 length_ = 0;
    bool by_value_ = false;
    std::array<Expression *, 2> at_{};
    std::array<const Vector *, 2> vectors_{};
};

// Finds the cells in which a conversion keeps the times between the ends there.
class ConversionTest {
public:
    explicit ConversionTest(const Conversion &conversion) : conversion_(conversion) {}

    bool is_needed() const { return conversion_.from != Conversion::From::nothing; }

    void prepare(CellBatch &cells) {
        scope_ = &cells.scope;
        if (conversion_.zone != nullptr)
            name_ = cells.expression(conversion_.zone);
    }

    void narrow(Rows &rows, const Ends &times) {
        if (!is_needed() || rows.empty())
            return;
        if (std::exchange(scan_number_, scope_->scan_number) != scope_->scan_number)
            has_zone_ = find_zone(rows);
        // A range's cells are usually close in time, and far from any change.
        int64 earliest = PG_INT64_MAX;
        int64 latest = PG_INT64_MIN;
        const auto span = [&](int row) {
            return std::minmax(
                {times.microseconds(times.first(row)), times.microseconds(times.last(row))});
        };
        for (const int row : rows) {
            earliest = std::min(earliest, span(row).first);
            latest = std::max(latest, span(row).second);
        }
        if (has_zone_ && zone_.keeps_between(earliest, latest, false))
            return;
        rows.select(rows, [&](int row) {
            return has_zone_ &&
                   zone_.keeps_between(span(row).first, span(row).second, conversion_.may_change);
        });
    }

private:
    bool find_zone(const Rows &rows) {
        const auto direction = conversion_.from == Conversion::From::instants
                                   ? Zone::from_instants
                                   : Zone::from_clock_times;
        if (name_ == nullptr)
            return zone_.use_session(scope_->scan_memory, direction);
        const Vector &name = name_->values(rows);
        const int row = rows.positions[0];
        return !name.nulls[row] &&
               zone_.use_named(scope_->scan_memory, direction, name.values[row]);
    }

    Conversion conversion_;
    Scope *scope_ = nullptr;
    Expression *name_ = nullptr;
    Zone zone_;
    bool has_zone_ = false;
    uint64 scan_number_ = 0;
};

class Step {
public:
    Step(Expr *expression, const Course &course)
        : result(expression), course_(course), conversion_(course.conversion) {}

    void prepare(CellBatch &cells) {
        conversion_.prepare(cells);
        result.prepare(cells);
    }

    // Given the ordinary ends of its argument, keeps the rows in which its own bound its results.
    void narrow(Rows &rows, const Ends &argument) {
        conversion_.narrow(rows, argument);
        if (course_.needs_few_digits)
            rows.select(rows, [&](int row) {
                return has_few_digits(argument.first(row)) && has_few_digits(argument.last(row));
            });
        result.evaluate(rows);
        result.keep_ordinary(rows);
        if (course_.converts_back) {
            conversion_.narrow(rows, result);
            rows.select(rows, [&](int row) { return result.length(row) == argument.length(row); });
        }
        if (course_.period != unbounded)
            rows.select(rows, [&](int row) { return !may_come_round(argument, row); });
    }

    Ends result;

private:
    static bool has_few_digits(Datum numeric) {
        constexpr int64 limit = 10'000'000'000'000'000;
        const FixedPoint value = read_numeric(numeric);
        return value.scale <= DecimalVector::max_scale && value.units > -limit &&
               value.units < limit;
    }

    bool may_come_round(const Ends &argument, int row) const {
        const auto passed = static_cast<double>(argument.length(row));
        const double gained = position_of(result.last(row), result.type) -
                              position_of(result.first(row), result.type);
        return std::fabs(passed) >= course_.period / 2 * USECS_PER_SEC || passed * gained < 0;
    }

    Course course_;
    ConversionTest conversion_;
};

// A measure, and the steps that lead from it to an expression.
struct Chain {
    int measure;
    List *steps; // Step, from the measure outward
};

bool can_be_evaluated_apart(Expr *expression) {
    return !any_node(as_node(expression), [](Node *node) { return IsA(node, CaseTestExpr); });
}

std::optional<Chain> chain_to(const Contents &contents, Expr *expression) {
    List *steps = NIL;
    while (list_length(steps) < most_steps && !contents.is_of_keys(expression)) {
        if (const std::optional<int> measure = contents.measure_of(expression)) {
            if (contents.measure(*measure).role == index::Role::counted)
                break;
            return Chain{*measure, steps};
        }
        Expr *call = without_relabeling(expression);
        const std::optional<Course> course = course_of(call);
        if (!course || base_type_of(call) != base_type_of(expression))
            break;
        steps = lcons(make<Step>(call, *course), steps);
        expression = course->argument;
    }
    return std::nullopt;
}

class EndsTest final : public CellTest {
public:
    EndsTest(const Contents &contents, const Chain &chain, Expr *expression)
        : chain_(chain), measure_(contents.measure(chain.measure).expression),
          has_one_form_(has_one_form(measure_.expression)), expression_(expression) {}

    // From now on the chain's end need not be the same at both ends; these comparisons must.
    void compare(const List *comparisons, const Conversion &conversion, Use use) {
        for (Expr *comparison : each<Expr>(comparisons))
            comparisons_ = lappend(comparisons_, make<Ends>(comparison));
        conversion_ = ConversionTest(conversion);
        is_condition_ = use == Use::condition;
    }

    void prepare(CellBatch &cells) override {
        cells_ = &cells;
        measure_.prepare(cells);
        for (Step *step : each<Step>(chain_.steps))
            step->prepare(cells);
        conversion_.prepare(cells);
        for (Ends *comparison : each<Ends>(comparisons_))
            comparison->prepare(cells);
    }

    void narrow(Rows &rows) override {
        if (rows.empty())
            return;
        measure_.evaluate(rows);
        may_have_nulls_ = cells_->may_have_nulls(chain_.measure);
        Rows single = rows;
        measure_.keep_same(single);
        if (may_have_nulls_ || !has_one_form_)
            single.select(single, [&](int row) {
                return values(row) == 0 || (has_one_form_ && !has_nulls(row));
            });
        if (!single.empty())
            rows = without(rows, single);
        if (may_have_nulls_ && !is_condition_)
            rows.select(rows, [&](int row) { return !has_nulls(row); });
        narrow_spread(rows);
        if (!single.empty())
            unite(rows, single);
    }

    List *doubts(List *others) const override {
        return lappend(others, palloc_copy(Doubt{expression_, measure_.expression}));
    }

private:
    int64 values(int row) const { return cells_->values(chain_.measure, row); }
    bool has_nulls(int row) const { return values(row) < cells_->rows(row); }

    // For cells in which the measure may have several values.
    void narrow_spread(Rows &rows) {
        const Ends *last = &measure_;
        if (chain_.steps != NIL || conversion_.is_needed())
            measure_.keep_ordinary(rows);
        for (Step *step : each<Step>(chain_.steps))
            step->narrow(rows, *std::exchange(last, &step->result));
        if (comparisons_ == NIL && chain_.steps == NIL)
            rows.count = 0;
        if (comparisons_ == NIL)
            return last->keep_same(rows);
        conversion_.narrow(rows, *last);
        for (Ends *comparison : each<Ends>(comparisons_)) {
            comparison->evaluate(rows);
            comparison->keep_same(rows);
        }
        const Ends *own = nth<Ends>(comparisons_, 0);
        if (may_have_nulls_ && is_condition_)
            rows.select(rows, [&](int row) {
                return own->has_null(row) || !DatumGetBool(own->first(row)) || !has_nulls(row);
            });
    }

    Chain chain_;
    Ends measure_;
    bool has_one_form_;
    Expr *expression_;
    List *comparisons_ = NIL; // Ends
    ConversionTest conversion_{{}};
    bool is_condition_ = false; // so a cell with NULLs is steady if no other row passes
    const CellBatch *cells_ = nullptr;
    bool may_have_nulls_ = true;
};

// An equality may be false at both ends and true between them, unless < and > are steady too.
List *with_both_sides(OpExpr *equality, Oid type) {
    List *comparisons = list_make1(equality);
    Oid left = InvalidOid;
    Oid right = InvalidOid;
    op_input_types(equality->opno, &left, &right);
    const Oid family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
    for (const int16 strategy : {BTLessStrategyNumber, BTGreaterStrategyNumber}) {
        OpExpr *side = palloc_copy(*equality);
        side->opno = get_opfamily_member(family, left, right, strategy);
        side->opfuncid = get_opcode(side->opno);
        comparisons = lappend(comparisons, side);
    }
    return comparisons;
}

CellTest *test_of_comparison(const Contents &contents, OpExpr *call, Use use) {
    for (const int side : {0, 1}) {
        Expr *own = nth<Expr>(call->args, side);
        Expr *other = nth<Expr>(call->args, 1 - side);
        const Oid type = base_type_of(own);
        const std::optional<Chain> chain =
            contents.is_of_keys(other) ? chain_to(contents, own) : std::nullopt;
        const Comparison comparison = chain ? comparison_of(call->opno, type) : Comparison{};
        if (comparison.strategy == InvalidStrategy)
            continue;
        auto *test = make<EndsTest>(contents, *chain, as_expr(call));
        test->compare(comparison.strategy == BTEqualStrategyNumber ? with_both_sides(call, type)
                                                                   : list_make1(call),
                      conversion_to_compare(type, base_type_of(other)), use);
        return test;
    }
    return nullptr;
}

// A time is printed the same throughout one truncation of it.
Expr *as_truncation(const Contents &contents, Expr *expression) {
    const std::optional<BucketStep> step = bucket_step(expression);
    const char *unit = step && step->form == Form::prints ? printed_unit(expression) : nullptr;
    if (unit == nullptr || !chain_to(contents, step->argument))
        return expression;
    const bool is_instant = base_type_of(step->argument) == TIMESTAMPTZOID;
    Const *name =
        makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(unit), false, false);
    return call_function(is_instant ? F_DATE_TRUNC_TEXT_TIMESTAMPTZ : F_DATE_TRUNC_TEXT_TIMESTAMP,
                         {as_expr(name), step->argument});
}

} // namespace

CellTest *test_at_ends(const Contents &contents, Expr *expression, Use use) {
    const bool is_whole_measure = contents.measure_of(expression).has_value();
    if (!is_whole_measure && !can_be_evaluated_apart(expression))
        return nullptr;
    if (!is_whole_measure && is_opclause(expression) && type_of(expression) == BOOLOID &&
        list_length(castNode(OpExpr, expression)->args) == 2)
        return test_of_comparison(contents, castNode(OpExpr, expression), use);
    Expr *bucket = as_truncation(contents, expression);
    const std::optional<Chain> chain = chain_to(contents, bucket);
    if (!chain || (chain->steps != NIL && !has_one_form(bucket)))
        return nullptr;
    return make<EndsTest>(contents, *chain, bucket);
}

} // namespace partials::fused
