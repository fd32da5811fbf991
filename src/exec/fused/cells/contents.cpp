#include <string_view>

#include "exec/fused/cells/contents.hpp"

#include "exec/fused/expressions/formula.hpp"
#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "access/transam.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
}

namespace partials::fused {

Contents::Contents(Relation summary_index, Index table)
    : definition_(index::definition_of(summary_index)) {
    const auto over_table = [&](void *expression) {
        ChangeVarNodes(as_node(expression), 1, static_cast<int>(table), 0);
    };
    over_table(definition_.keys);
    over_table(definition_.predicate);
    for (const index::Measure *measure : each<index::Measure>(definition_.measures))
        over_table(measure->expression);
}

std::optional<int> Contents::key_of(Expr *expression) const {
    for (int position = 0; position < list_length(definition_.keys); ++position)
        if (equal(expression, without_relabeling(nth<Expr>(definition_.keys, position))))
            return position;
    return std::nullopt;
}

// A cast that leaves the bytes alone can still change their order, as from integer to oid.
std::optional<int> Contents::measure_of(Expr *expression) const {
    for (int position = 0; position < list_length(definition_.measures); ++position) {
        Expr *own = measure(position).expression;
        if (equal(without_relabeling(expression), without_relabeling(own)) &&
            base_type_of(expression) == base_type_of(own))
            return position;
    }
    return std::nullopt;
}

// An expression with a subquery must stay as it is, to share that subquery's state with the heap's.
bool Contents::is_of_keys(Expr *expression) const {
    const bool must_stay = contain_subplans(as_node(expression));
    const auto reads_more = [&](const auto &self, Node *node) -> bool {
        check_stack_depth();
        if (key_of(as_expr(node)))
            return must_stay && !IsA(node, Var);
        return IsA(node, Var) || any_child(node, [&](Node *child) { return self(self, child); });
    };
    return !reads_more(reads_more, as_node(expression));
}

std::optional<int> Contents::measure_tested_for_null(Expr *expression) const {
    if (!IsA(expression, NullTest) || castNode(NullTest, expression)->argisrow)
        return std::nullopt;
    return measure_of(without_relabeling(castNode(NullTest, expression)->arg));
}

bool looks_at_storage(Expr *expression) {
    return any_node(as_node(expression), [](Node *node) {
        const Oid function = IsA(node, FuncExpr) ? castNode(FuncExpr, node)->funcid : InvalidOid;
        return OidIsValid(function) && function < FirstGenbkiObjectId &&
               std::string_view(get_func_name(function)).starts_with("pg_column_");
    });
}

} // namespace partials::fused
