#include "exec/fused/cells/terms.hpp"

#include "exec/fused/cells/row_sets.hpp"
#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace partials::fused {

namespace {

// What a measure's values are multiplied by: nothing, themselves, or something steady.
struct Factor {
    bool is_itself = false;
    Expr *expression = nullptr;
    CellTest *steadiness = nullptr;
};

class Summarized final : public Term {
public:
    Summarized(const Feed &feed, int measure, const Factor &factor = {})
        : feed_(feed), measure_(measure), factor_(factor) {}

    void prepare(CellBatch &cells) override {
        cells_ = &cells;
        if (factor_.expression != nullptr) {
            factor_.steadiness->prepare(cells);
            factors_ = cells.expression(factor_.expression);
        }
    }

    void narrow(Rows &rows) override {
        const index::MeasureColumns &measure = cells_->measure(measure_);
        if ((factor_.is_itself || factors_ != nullptr) && measure.has_wide_cells())
            rows.select(rows,
                        [&](int row) { return !measure.is_wide(cells_->first_cell() + row); });
        if (factors_ == nullptr)
            return;
        factor_.steadiness->narrow(rows);
        if (rows.empty())
            return;
        const DecimalVector &factors = factors_->decimals(rows);
        rows.select(rows, [&](int row) { return factors.scales[row] != DecimalVector::wide; });
    }

    List *doubts(List *others) const override {
        return factor_.expression != nullptr ? factor_.steadiness->doubts(others) : others;
    }

    void prepare_to_add(CellBatch &cells, const StateMemory &memory) override {
        feed_.argument = null_like(feed_.argument); // it is never evaluated
        accumulator_ = make_accumulator(cells.scope, feed_, memory.groups);
    }

    void add(const Rows &rows, States states) override {
        accumulator_->add_summaries(rows, states,
                                    {cells_->measure(measure_), cells_->first_cell(),
                                     factor_.is_itself,
                                     factors_ != nullptr ? &factors_->decimals(rows) : nullptr});
    }

private:
    Feed feed_;
    int measure_;
    Factor factor_;
    const CellBatch *cells_ = nullptr;
    Expression *factors_ = nullptr;
    PortableAccumulator *accumulator_ = nullptr;
};

// Once for each of a cell's rows, or else for each in which a measure is NULL.
class Repeated final : public Term {
public:
    Repeated(const Feed &feed, CellTest *steadiness, std::optional<int> in_place_of)
        : feed_(feed), steadiness_(steadiness), in_place_of_(in_place_of) {}

    void prepare(CellBatch &cells) override {
        cells_ = &cells;
        steadiness_->prepare(cells);
    }

    void narrow(Rows &rows) override { steadiness_->narrow(rows); }
    List *doubts(List *others) const override { return steadiness_->doubts(others); }

    void prepare_to_add(CellBatch &cells, const StateMemory &memory) override {
        if (feed_.argument != nullptr)
            feed_.argument = cells.rewritten(feed_.argument);
        if (feed_.family != Family::general) {
            accumulator_ = make_accumulator(cells.scope, feed_, memory.groups);
            return;
        }
        AggregateDefinition *first = palloc_copy(*nth<AggregateDefinition>(feed_.aggregates, 0));
        first->call = palloc_copy(*first->call);
        first->call->args = deep_copy(first->call->args);
        for (TargetEntry *argument : each<TargetEntry>(first->call->args))
            argument->expr = cells.rewritten(argument->expr);
        feed_.aggregates = lcons(first, list_copy_tail(feed_.aggregates, 1));
        accumulator_ = make_transitions(cells.scope, feed_, *memory.aggregates);
    }

    void add(const Rows &rows, States states) override {
        rows.each([&](int row) {
            times_[row] =
                cells_->rows(row) - (in_place_of_ ? cells_->values(*in_place_of_, row) : 0);
        });
        if (!in_place_of_)
            return accumulator_->add_repeated(rows, states, times_);
        Rows with_nulls;
        with_nulls.select(rows, [&](int row) { return times_[row] > 0; });
        if (!with_nulls.empty())
            accumulator_->add_repeated(with_nulls, states, times_);
    }

private:
    Feed feed_;
    CellTest *steadiness_;
    std::optional<int> in_place_of_;
    const CellBatch *cells_ = nullptr;
    Accumulator *accumulator_ = nullptr;
    PerRow<int64> times_;
};

// One term in the cells where a condition holds, and another, if any, in the rest. With no
// condition, both are added to all.
class Choice final : public Term {
public:
    struct Condition {
        Expr *expression = nullptr;
        CellTest *steadiness = nullptr;
    };

    Choice(const Condition &condition, Term *chosen, Term *otherwise)
        : condition_(condition), terms_{chosen, otherwise} {}

    void prepare(CellBatch &cells) override {
        if (condition_.expression != nullptr) {
            condition_.steadiness->prepare(cells);
            holds_ = cells.expression(condition_.expression);
        }
        for (Term *term : terms())
            term->prepare(cells);
    }

    void narrow(Rows &rows) override {
        if (holds_ == nullptr)
            return terms_[1]->narrow(rows);
        condition_.steadiness->narrow(rows);
        auto [chosen, rest] = divide(rows);
        terms_[0]->narrow(chosen);
        if (terms_[1] != nullptr)
            terms_[1]->narrow(rest);
        unite(rows = chosen, rest);
    }

    List *doubts(List *others) const override {
        if (condition_.expression != nullptr)
            others = condition_.steadiness->doubts(others);
        for (const Term *term : terms())
            others = term->doubts(others);
        return others;
    }

    void prepare_to_add(CellBatch &cells, const StateMemory &memory) override {
        for (Term *term : terms())
            term->prepare_to_add(cells, memory);
    }

    void add(const Rows &rows, States states) override {
        const std::array<Rows, 2> shares =
            holds_ != nullptr ? divide(rows) : std::array{rows, rows};
        for (size_t index = 0; index < terms().size(); ++index)
            if (!shares[index].empty())
                terms_[index]->add(shares[index], states);
    }

private:
    std::span<Term *const> terms() const { return {terms_.data(), terms_[1] != nullptr ? 2U : 1U}; }

    std::array<Rows, 2> divide(const Rows &rows) const {
        Rows chosen = rows;
        if (!chosen.empty())
            holds_->narrow(chosen);
        return {chosen, without(rows, chosen)};
    }

    Condition condition_;
    std::array<Term *, 2> terms_;
    Expression *holds_ = nullptr;
};

bool suits(Family family, index::Role role) {
    return family == Family::any ||
           (family == Family::decimal &&
            (role == index::Role::decimal || role == index::Role::time)) ||
           (family == Family::floating && role == index::Role::floating) ||
           (family == Family::interval && role == index::Role::interval);
}

class Analysis {
public:
    Analysis(const Contents &contents, const Feed &feed) : contents_(contents), feed_(feed) {}

    Term *of_feed() {
        if (feed_.family != Family::general && feed_.argument != nullptr)
            return of(feed_.argument);
        List *tests = NIL;
        if (feed_.family == Family::general)
            for (const TargetEntry *argument :
                 each<TargetEntry>(nth<AggregateDefinition>(feed_.aggregates, 0)->call->args))
                tests = lappend(tests, steadiness_of(contents_, argument->expr, Use::value));
        CellTest *test = all_of(tests);
        return test != nullptr ? make<Repeated>(feed_, test, std::nullopt) : nullptr;
    }

    Term *where(Expr *condition, Term *chosen, Term *otherwise) const {
        CellTest *test = steadiness_of(contents_, condition, Use::condition);
        if (test == nullptr || chosen == nullptr)
            return nullptr;
        return make<Choice>(Choice::Condition{condition, test}, chosen, otherwise);
    }

private:
    Term *of(Expr *argument) {
        if (const std::optional<int> measure = measure_in(argument))
            return make<Summarized>(over(argument), *measure);
        if (contain_subplans(as_node(argument)) || contents_.is_of_keys(argument))
            return repeated(argument, std::nullopt);
        Term *term = product(argument);
        if (term == nullptr)
            term = by_choice(without_widening(argument));
        return term != nullptr ? term : repeated(argument, std::nullopt);
    }

    Feed over(Expr *argument) const {
        Feed feed = feed_;
        feed.argument = argument;
        return feed;
    }

    Term *repeated(Expr *argument, std::optional<int> in_place_of) const {
        CellTest *test = steadiness_of(contents_, argument, Use::value);
        return test != nullptr ? make<Repeated>(over(argument), test, in_place_of) : nullptr;
    }

    // The index may have a measure that is itself widened.
    std::optional<int> measure_in(Expr *argument) const {
        for (int position = 0; position < contents_.measure_count(); ++position) {
            const index::Measure &measure = contents_.measure(position);
            if (suits(feed_.family, measure.role) &&
                equal(without_widening(argument), without_widening(measure.expression)))
                return position;
        }
        return std::nullopt;
    }

    // Only one that cannot overflow, and of which nothing but the count and the sum is wanted.
    Term *product(Expr *argument) const {
        const auto [function, factors] = function_call(argument);
        if ((function != F_NUMERIC_MUL && function != F_INT8MUL) || feed_.needs.min ||
            feed_.needs.max || feed_.needs.squares)
            return nullptr;
        for (const int side : {0, 1}) {
            Expr *own = without_widening(nth<Expr>(factors, side));
            Expr *other = nth<Expr>(factors, 1 - side);
            const std::optional<int> measure = measure_in(own);
            if (!measure || contents_.measure(*measure).role != index::Role::decimal)
                continue;
            if (equal(own, without_widening(other)) &&
                (function == F_NUMERIC_MUL || base_type_of(own) != INT8OID))
                return make<Summarized>(over(argument), *measure, Factor{.is_itself = true});
            if (function != F_NUMERIC_MUL || feed_.family != Family::decimal)
                continue;
            if (CellTest *test = steadiness_of(contents_, other, Use::value);
                test != nullptr && !contents_.measure_of(without_widening(other)))
                return make<Summarized>(over(argument), *measure, Factor{false, other, test});
        }
        return nullptr;
    }

    Term *by_choice(Expr *argument) {
        constexpr int most_arms = 100;
        if (IsA(argument, CoalesceExpr))
            return with_default(castNode(CoalesceExpr, argument)->args);
        if (!IsA(argument, CaseExpr))
            return nullptr;
        const CaseExpr *choice = castNode(CaseExpr, argument);
        const List *conditions = conditions_of(contents_, choice);
        if (conditions == NIL || (arms_ += list_length(conditions)) > most_arms)
            return nullptr;
        Term *term = of(choice->defresult);
        for (int arm = list_length(conditions) - 1; arm >= 0 && term != nullptr; --arm)
            term = where(nth<Expr>(conditions, arm), of(nth<CaseWhen>(choice->args, arm)->result),
                         term);
        return term;
    }

    Term *with_default(const List *alternatives) const {
        Expr *first = nth<Expr>(alternatives, 0);
        const std::optional<int> measure = measure_in(first);
        if (!measure || list_length(alternatives) != 2 ||
            !contents_.is_of_keys(nth<Expr>(alternatives, 1)))
            return nullptr;
        Term *rest = repeated(nth<Expr>(alternatives, 1), measure);
        if (rest == nullptr)
            return nullptr;
        return make<Choice>(Choice::Condition{}, make<Summarized>(over(first), *measure), rest);
    }

    const Contents &contents_;
    const Feed &feed_;
    int arms_ = 0;
};

} // namespace

Term *term_of(const Contents &contents, const Feed &feed) {
    Analysis analysis(contents, feed);
    Term *term = analysis.of_feed();
    return feed.filter != nullptr ? analysis.where(feed.filter, term, nullptr) : term;
}

} // namespace partials::fused
