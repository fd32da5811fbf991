#include "exec/fused/cells/answers.hpp"

#include "exec/fused/cells/row_sets.hpp"
#include "exec/fused/expressions/kernels/range.hpp"
#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"
#include "plan/lookups.hpp"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
}

namespace partials::fused {

struct Answers::Condition {
    Expr *clause;
    CellTest *steadiness;
    bool is_harmless; // so it may see rows that a condition before it would remove
    Expression *prepared = nullptr;
};

namespace {

// Not all of these are marked leakproof.
bool compares_column_with_constant(Expr *clause) {
    const List *operands = is_opclause(clause) ? castNode(OpExpr, clause)->args : NIL;
    for (int side = 0; list_length(operands) == 2 && side < 2; ++side) {
        Expr *column = nth<Expr>(operands, side);
        const Oid type = base_type_of(column);
        if (IsA(column, Var) && is_constant(nth<Expr>(operands, 1 - side)) &&
            !OidIsValid(get_element_type(type)) && !type_is_rowtype(type) &&
            comparison_of(castNode(OpExpr, clause)->opno, type).strategy != InvalidStrategy)
            return true;
    }
    return false;
}

bool looks_columns_up(Expr *clause) {
    const std::optional<Lookup> lookup =
        as_lookup(as_node(is_notclause(clause) ? get_notclausearg(clause) : clause));
    if (!lookup)
        return false;
    for (Expr *part : each<Expr>(lookup->key))
        if (!IsA(without_relabeling(part), Var))
            return false;
    return true;
}

// Reading a parameter that the plan itself sets may run a subquery, which can fail.
bool is_harmless(Expr *clause) {
    if (looks_columns_up(clause))
        return true;
    return (!contain_leaked_vars(as_node(clause)) || compares_column_with_constant(clause)) &&
           !any_node(as_node(clause), [](Node *node) {
               return IsA(node, Param) && castNode(Param, node)->paramkind != PARAM_EXTERN;
           });
}

bool is_implied(Expr *clause, const List *predicate) {
    return predicate != NIL && !contain_mutable_functions(as_node(clause)) &&
           predicate_implied_by(list_make1(clause), const_cast<List *>(predicate), false);
}

} // namespace

Answers::Answers(const Contents &contents, const List *conditions, const List *keys,
                 const Feeds &feeds)
    : keys_(keys) {
    bool decides_all = true;
    for (Expr *clause : each<Expr>(conditions)) {
        if (is_implied(clause, contents.predicate()))
            continue;
        CellTest *test = steadiness_of(contents, clause, Use::condition);
        if (test == nullptr)
            decides_all = false;
        else if (const bool harmless = is_harmless(clause); harmless || decides_all)
            conditions_ = lappend(conditions_, make<Condition>(Condition{clause, test, harmless}));
    }
    if (!decides_all)
        return;
    List *tests = NIL;
    for (Expr *key : each<Expr>(keys))
        tests = lappend(tests, steadiness_of(contents, key, Use::value));
    for (const Feed *feed : each<Feed>(feeds.feeds)) {
        Term *term = term_of(contents, *feed);
        terms_ = lappend(terms_, term);
        tests = lappend(tests, static_cast<CellTest *>(term));
    }
    steadiness_ = all_of(tests);
}

List *Answers::conditions_that_rule_out() const {
    List *clauses = NIL;
    for (const Condition *condition : each<Condition>(conditions_))
        clauses = lappend(clauses, condition->clause);
    return clauses;
}

List *Answers::doubts() const {
    List *doubts = is_complete() ? steadiness_->doubts(NIL) : NIL;
    for (const Condition *condition : each<Condition>(conditions_))
        doubts = condition->steadiness->doubts(doubts);
    return doubts;
}

void Answers::prepare(CellBatch &cells, const StateMemory &memory) {
    for (Condition *condition : each<Condition>(conditions_)) {
        condition->steadiness->prepare(cells);
        condition->prepared = cells.expression(condition->clause);
    }
    if (!is_complete())
        return;
    steadiness_->prepare(cells);
    for (Expr *key : each<Expr>(keys_))
        prepared_keys_ = lappend(prepared_keys_, cells.expression(key));
    for (Term *term : each<Term>(terms_))
        term->prepare_to_add(cells, memory);
}

bool Answers::sift(Rows &rows) const {
    Rows unsure; // the cells in which some rows may have failed a condition, and some not
    for (const Condition *condition : each<Condition>(conditions_)) {
        // Splits off the cells of `from` over which the condition varies, and drops those it fails.
        const auto apply = [&](Rows &from) {
            const Rows all = from;
            condition->steadiness->narrow(from);
            const Rows varying = without(all, from);
            if (!from.empty())
                condition->prepared->narrow(from);
            return varying;
        };
        if (condition->is_harmless && !unsure.empty())
            unite(unsure, apply(unsure));
        if (const Rows varying = apply(rows); !varying.empty())
            unite(unsure, varying);
    }
    if (!unsure.empty() || rows.empty())
        return unsure.empty();
    if (!is_complete())
        return false;
    const int passing = rows.count;
    steadiness_->narrow(rows);
    return rows.count == passing;
}

} // namespace partials::fused
