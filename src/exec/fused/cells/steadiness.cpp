#include "exec/fused/cells/steadiness.hpp"

#include "exec/fused/cells/ends.hpp"
#include "exec/fused/cells/row_sets.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
}

namespace partials::fused {

namespace {

// Each level evaluates what is below it again.
constexpr int deepest = 100;

class AllOf final : public CellTest {
public:
    explicit AllOf(const List *tests) : tests_(tests) {}

    void prepare(CellBatch &cells) override {
        for (CellTest *test : each<CellTest>(tests_))
            test->prepare(cells);
    }

    void narrow(Rows &rows) override {
        for (CellTest *test : each<CellTest>(tests_))
            test->narrow(rows);
    }

    List *doubts(List *others) const override {
        for (const CellTest *test : each<CellTest>(tests_))
            others = test->doubts(others);
        return others;
    }

private:
    const List *tests_;
};

// One of the steps by which the server evaluates a CASE, or the like.
struct Arm {
    CellTest *test;   // of what decides whether it is the last
    Expr *is_last;    // null if it always is
    CellTest *result; // for the cells in which it is, or null
    Expression *prepared = nullptr;
};

class Arms final : public CellTest {
public:
    explicit Arms(const List *arms) : arms_(arms) {}

    void prepare(CellBatch &cells) override {
        for (Arm *arm : each<Arm>(arms_)) {
            arm->test->prepare(cells);
            if (arm->is_last != nullptr)
                arm->prepared = cells.expression(arm->is_last);
            if (arm->result != nullptr)
                arm->result->prepare(cells);
        }
    }

    void narrow(Rows &rows) override {
        Rows open = rows;
        rows.count = 0;
        for (const Arm *arm : each<Arm>(arms_)) {
            arm->test->narrow(open);
            if (open.empty())
                return;
            Rows ending = open;
            if (arm->prepared != nullptr)
                arm->prepared->narrow(ending);
            open = without(open, ending);
            if (arm->result != nullptr)
                arm->result->narrow(ending);
            unite(rows, ending);
        }
    }

    List *doubts(List *others) const override {
        for (const Arm *arm : each<Arm>(arms_)) {
            others = arm->test->doubts(others);
            if (arm->result != nullptr)
                others = arm->result->doubts(others);
        }
        return others;
    }

private:
    const List *arms_;
};

// The measure is NULL in all of a cell's rows, or in none.
class Presence final : public CellTest {
public:
    Presence(int measure, const Doubt &doubt) : measure_(measure), doubt_(doubt) {}

    void prepare(CellBatch &cells) override { cells_ = &cells; }

    void narrow(Rows &rows) override {
        rows.select(rows, [&](int row) {
            const int64 values = cells_->values(measure_, row);
            return values == 0 || values == cells_->rows(row);
        });
    }

    List *doubts(List *others) const override { return lappend(others, palloc_copy(doubt_)); }

private:
    int measure_;
    Doubt doubt_;
    const CellBatch *cells_ = nullptr;
};

// True if the node is a function of its operands, all of which the server evaluates.
bool reads_every_operand(Expr *expression) {
    if (IsA(expression, SubscriptingRef)) {
        const Expr *container = castNode(SubscriptingRef, expression)->refexpr;
        return IsA(container, Const) && !reinterpret_cast<const Const *>(container)->constisnull;
    }
    return is_eager(expression) || is_notclause(expression) || IsA(expression, NullTest) ||
           IsA(expression, BooleanTest) || IsA(expression, RowExpr);
}

class Analysis {
public:
    explicit Analysis(const Contents &contents) : contents_(contents) {}

    CellTest *of(Expr *expression, Use use) {
        if (contents_.is_of_keys(expression))
            return all_of(NIL);
        if (const std::optional<int> measure = contents_.measure_tested_for_null(expression))
            return make<Presence>(*measure,
                                  Doubt{expression, contents_.measure(*measure).expression});
        if (CellTest *test = test_at_ends(contents_, expression, use))
            return test;
        ++depth_;
        CellTest *test = depth_ < deepest ? by_operands(expression, use) : nullptr;
        --depth_;
        return test;
    }

private:
    CellTest *by_operands(Expr *expression, Use use) {
        if (is_andclause(expression) || is_orclause(expression))
            return in_turn(castNode(BoolExpr, expression)->args, use, [&](Expr *operand) {
                return has_truth(operand, is_andclause(expression) ? IS_FALSE : IS_TRUE);
            });
        if (IsA(expression, CoalesceExpr))
            return in_turn(castNode(CoalesceExpr, expression)->args, Use::value, is_not_null);
        if (IsA(expression, CaseExpr))
            return of_case(castNode(CaseExpr, expression));
        if (!reads_every_operand(expression))
            return nullptr;
        List *tests = NIL;
        const auto add = [&](const auto &self, Node *operand) -> bool {
            if (operand == nullptr) // a slice's open end
                return false;
            if (IsA(operand, List))
                return any_child(operand, [&](Node *member) { return self(self, member); });
            tests = lappend(tests, of(as_expr(operand), Use::value));
            return false;
        };
        any_child(as_node(expression), [&](Node *operand) { return add(add, operand); });
        return all_of(tests);
    }

    template <typename IsLast>
    CellTest *in_turn(const List *operands, Use use, IsLast is_last) {
        List *arms = NIL;
        for (Expr *operand : each<Expr>(operands)) {
            CellTest *test = of(operand, use);
            if (test == nullptr)
                return nullptr;
            const bool has_next = list_length(arms) + 1 < list_length(operands);
            arms =
                lappend(arms, make<Arm>(Arm{test, has_next ? is_last(operand) : nullptr, nullptr}));
        }
        return make<Arms>(arms);
    }

    CellTest *of_case(const CaseExpr *choice) {
        const List *conditions = conditions_of(contents_, choice);
        CellTest *otherwise = conditions != NIL ? of(choice->defresult, Use::value) : nullptr;
        if (otherwise == nullptr)
            return nullptr;
        List *arms = NIL;
        for (Expr *condition : each<Expr>(conditions)) {
            CellTest *test = choice->arg == nullptr ? of(condition, Use::condition)
                             : arms == NIL          ? of(choice->arg, Use::value)
                                                    : all_of(NIL);
            CellTest *result =
                of(nth<CaseWhen>(choice->args, list_length(arms))->result, Use::value);
            if (test == nullptr || result == nullptr)
                return nullptr;
            arms = lappend(arms, make<Arm>(Arm{test, condition, result}));
        }
        return make<Arms>(lappend(arms, make<Arm>(Arm{otherwise, nullptr, nullptr})));
    }

    const Contents &contents_;
    int depth_ = 0;
};

} // namespace

CellTest *steadiness_of(const Contents &contents, Expr *expression, Use use) {
    if (looks_at_storage(expression) ||
        (contain_subplans(as_node(expression)) && !contents.is_of_keys(expression)))
        return nullptr;
    return Analysis(contents).of(expression, use);
}

CellTest *all_of(const List *tests) {
    if (list_member_ptr(tests, nullptr))
        return nullptr;
    return list_length(tests) == 1 ? nth<CellTest>(tests, 0) : make<AllOf>(tests);
}

List *conditions_of(const Contents &contents, const CaseExpr *choice) {
    List *conditions = NIL;
    for (const CaseWhen *arm : each<CaseWhen>(choice->args)) {
        Expr *condition = arm->expr;
        if (choice->arg != nullptr) {
            if (!contents.is_of_keys(condition))
                return NIL;
            condition = if_else(condition, boolean_constant(true), boolean_constant(false));
            castNode(CaseExpr, condition)->arg = choice->arg;
        }
        conditions = lappend(conditions, condition);
    }
    return conditions;
}

} // namespace partials::fused
