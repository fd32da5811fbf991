// Citus plans the coordinator's half of a query past the planner's hook. But the planner still asks
// a function's support function to simplify it. So each twin is wrapped in partials_tag(value, n),
// which returns its value, and which is replaced then.
//
// Citus also has a state sent once for each call that reads it. So equal twins in the select list
// share a number, which their first arguments carry to the workers:
//
//   for Citus     min_of(tag(twin(tag(s, 1)), 1)), max_of(tag(twin(tag(s, 1)), 1))
//   worker        combine(s)::bytea, ''::bytea
//   coordinator   min_of(combine(column1::state)), max_of(combine(column1::state))
//
// Both ends take the first of a number in the list that Citus split. A worker may also send them
// all. No state is zero bytes long, so one that was omitted can never be merged by mistake.
#include "planner/citus/tags.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"
#include "planner/citus/aggregates.hpp"
#include "planner/citus/halves.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
}

namespace partials::citus {
namespace {

constexpr int unshared = 0;

Oid tag_function() {
    return extension_function("partials_tag", {ANYELEMENTOID, INT4OID});
}

Expr *tagged(Expr *value, int number) {
    const Oid collation = exprCollation(as_node(value));
    return as_expr(makeFuncExpr(tag_function(), type_of(value),
                                list_make2(value, integer_constant(number)), collation, collation,
                                COERCE_EXPLICIT_CALL));
}

bool is_tag(Node *node) {
    return IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcid == tag_function();
}

Node *value_of(const FuncExpr *tag) {
    return nth<Node>(tag->args, 0);
}

int number_of(const FuncExpr *tag) {
    Node *number = nth<Node>(tag->args, 1);
    return IsA(number, Const) ? DatumGetInt32(castNode(Const, number)->constvalue) : unshared;
}

// The place of the first among the twins that equal this one, if there are several.
int shared_number(Node *twin, const List *twins) {
    int first = unshared;
    for (int index = 0; index < list_length(twins); ++index) {
        if (!equal(twin, list_nth(twins, index)))
            continue;
        if (first != unshared)
            return contain_volatile_functions(twin) ? unshared : first;
        first = index + 1;
    }
    return unshared;
}

Node *with_tags(Node *expression, const List *sharing) {
    return replace_nodes(expression, [&](Node *node) -> Node * {
        if (!is_twin(node))
            return nullptr;
        Aggref *twin = deep_copy(castNode(Aggref, node));
        const int number = shared_number(node, sharing);
        if (number != unshared)
            nth<TargetEntry>(twin->args, 0)->expr = tagged(argument_of(twin, 0), number);
        const Expr *form = tagged(as_expr(twin), number);
        return is_usable(form) ? as_node(form) : node;
    });
}

Expr *no_bytes() {
    return as_expr(makeConst(BYTEAOID, -1, InvalidOid, -1, CStringGetTextDatum(""), false, false));
}

} // namespace

void tag_twins(Query *query) {
    List *twins = NIL;
    any_node(as_node(query->targetList), [&](Node *node) {
        if (is_twin(node))
            twins = lappend(twins, node);
        return false;
    });
    query->targetList = castNode(List, with_tags(as_node(query->targetList), twins));
    // The server simplifies HAVING once the select list has lost its tags.
    query->havingQual = with_tags(query->havingQual, NIL);
}

void omit_repeats(Query *query) {
    List *sent = NIL;
    for (TargetEntry *output : each<TargetEntry>(query->targetList)) {
        Node *half = as_node(output->expr);
        if (!OidIsValid(twin_computed_by(half)) || !any_node(half, is_tag))
            continue;
        if (list_member(sent, half))
            output->expr = no_bytes();
        else
            sent = lappend(sent, half);
    }
}

Node *untagged(const FuncExpr *tag, const Query *query) {
    Node *value = value_of(tag);
    const Oid twin = twin_merged_by(value);
    if (OidIsValid(twin) && number_of(tag) != unshared)
        any_node(as_node(query->targetList), [&](Node *node) {
            if (!is_tag(node) || number_of(castNode(FuncExpr, node)) != number_of(tag) ||
                twin_merged_by(value_of(castNode(FuncExpr, node))) != twin)
                return false;
            value = deep_copy(value_of(castNode(FuncExpr, node)));
            return true;
        });
    return internal_form(value);
}

} // namespace partials::citus

extern "C" {

PG_FUNCTION_INFO_V1(partials_tag);
Datum partials_tag(PG_FUNCTION_ARGS) {
    return PG_GETARG_DATUM(0);
}
}
