#include "planner/shard_sql/from_clause.hpp"

#include "pg/trees/planning.hpp"
#include "pg/trees/walk.hpp"
#include "plan/lookups.hpp"
#include "plan/postgres_fdw.hpp"
#include "planner/colocation/joins.hpp"
#include "planner/conditions.hpp"
#include "planner/shard_sql/sets.hpp"
#include "planner/shard_sql/texts.hpp"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
}

namespace partials {
namespace {

const char *all_of(const List *conditions) {
    return conditions == NIL ? "true" : joined(conditions, " AND ");
}

// A shard runs conditions in any order, unless they are the arms of a CASE.
const char *in_turn(const List *conditions) {
    if (list_length(conditions) == 1)
        return nth<char>(conditions, 0);
    const List *earlier = list_truncate(list_copy(conditions), list_length(conditions) - 1);
    return psprintf("CASE WHEN %s IS NOT TRUE THEN false ELSE %s END",
                    joined(earlier, " IS NOT TRUE THEN false WHEN "),
                    static_cast<char *>(llast(conditions)));
}

// A shard makes an outer join an inner one if a condition rejects its added rows, and then tests
// that condition before the join. This always holds, but cannot be tested without the joined
// tables.
List *only_after(const List *links) {
    return links == NIL ? NIL : list_make1(psprintf("num_nulls(%s) >= 0", all_of(links)));
}

// A FROM item, and the conditions on its rows.
struct FromItem {
    const char *from = "";
    List *conditions = NIL; // yet to be placed in WHERE or ON
    List *known = NIL;      // those and the placed ones: all hold for each of its rows
    List *waiting = NIL; // they may fail or leak, and so run only on rows that pass all the others
    List *links = NIL;   // the conditions of its joins that cannot fail

    void add(const char *condition, bool waits) {
        if (waits) {
            waiting = append_text(waiting, condition);
        } else {
            conditions = append_text(conditions, condition);
            known = append_text(known, condition);
        }
    }

    FromItem settled() const {
        if (waiting == NIL)
            return *this;
        List *all = list_concat_copy(known, waiting);
        return {from, append_text(list_copy(conditions), in_turn(all)), all, NIL, links};
    }
};

int by_security_level(const ListCell *left, const ListCell *right) {
    const auto level = [](const ListCell *cell) {
        return static_cast<int>(static_cast<RestrictInfo *>(lfirst(cell))->security_level);
    };
    return level(left) - level(right);
}

// After a refusal it writes on with empty texts, and the clause is thrown away.
class FromWriter {
public:
    FromWriter(const Input *shard, RemoteScope &scope) : shard_(shard), scope_(scope) {}

    FromClause write() {
        note_gates_around(shard_->level);
        FromItem rows = item(shard_->rel);
        for (const Expansion *expansion : each<Expansion>(shard_->level->expansions))
            rows.from = expanded(rows.from, *expansion);
        for (Expr *condition : each<Expr>(outer_conditions(shard_))) {
            if (reads_hidden_table(scope_.root, shard_->rel, as_node(condition)))
                refuse("it reads the missing side of an anti join");
            conditions_ = lappend(conditions_, condition);
            rows.add(checked(remote_row_condition(scope_, condition)),
                     contain_leaked_vars(as_node(condition)));
            note_gate(condition);
        }
        rows = rows.settled();
        return {rows.from, rows.conditions, conditions_, gates_, refusal_};
    }

private:
    // In `$1 <> 0 AND k = 100 / $1`, the second parameter must not be computed if the first fails.
    void note_gate(Expr *condition) {
        Node *node = as_node(condition);
        if (!contain_var_clause(node) && !contain_subplans(node) &&
            !contain_volatile_functions(node) &&
            !any_node(node, [](Node *part) { return as_lookup(part).has_value(); }))
            scope_.gates = list_append_unique(scope_.gates, condition);
    }

    void note_gates_around(const QueryLevel *level) {
        if (level->join != nullptr)
            note_gates_around(level->join->level);
        for (Expr *gate : each<Expr>(level->gates))
            note_gate(gate);
        if (level->through == nullptr)
            return;
        note_gates_around(level->through->level);
        for (Expr *gate :
             each<Expr>(extract_actual_clauses(level->through->rel->baserestrictinfo, true)))
            note_gate(gate);
    }

    const char *expanded(const char *from, const Expansion &expansion) {
        const RangeTblEntry *entry = planner_rt_fetch(expansion.table, scope_.root);
        const auto own = [&](const Node *part) {
            return translate_for_scan(
                shard_,
                as_expr(below_outer_joins(scope_.root, as_node(part),
                                          bms_union(shard_->level->rel->relids, scope_.tables))));
        };
        List *calls = NIL;
        for (const RangeTblFunction *function : each<RangeTblFunction>(entry->functions)) {
            Expr *call = own(function->funcexpr);
            conditions_ = lappend(conditions_, call);
            calls = append_text(calls, checked(remote_set(scope_, castNode(FuncExpr, call))));
        }
        List *columns = NIL;
        while (list_length(columns) < list_length(entry->eref->colnames))
            columns = lappend(columns, psprintf("c%d", list_length(columns) + 1));
        List *tests = NIL;
        for (const Node *condition : each<Node>(expansion.conditions))
            tests = append_text(tests, condition_text(own(condition), false));
        return psprintf("(%s %s JOIN LATERAL ROWS FROM (%s)%s r%u (%s) ON %s)", from,
                        expansion.is_optional ? "LEFT" : "INNER", joined(calls, ", "),
                        entry->funcordinality ? " WITH ORDINALITY" : "", expansion.table,
                        joined(columns, ", "), tests != NIL ? in_turn(tests) : "true");
    }

    FromItem item(RelOptInfo *rel) {
        if (!bms_is_empty(rel->lateral_relids))
            return refuse("it is read laterally");
        return IS_SIMPLE_REL(rel) ? table(rel) : join(rel);
    }

    FromItem table(RelOptInfo *rel) {
        if (planner_rt_fetch(rel->relid, scope_.root)->inh)
            return refuse("its join reads a foreign table that has children");
        const List *held_back = castNode(List, within(shard_, as_node(shard_->level->held_back)));
        List *conditions = NIL;
        for (RestrictInfo *condition : each<RestrictInfo>(rel->baserestrictinfo)) {
            if (condition->pseudoconstant && rel == shard_->rel) {
                gates_ = lappend(gates_, condition);
                note_gate(condition->clause);
            } else if (!list_member(held_back, condition->clause)) {
                conditions = lappend(conditions, condition);
            }
        }
        // postgres_fdw tests the conditions that it keeps only on the rows that pass those it
        // sends.
        List *sent = NIL;
        List *kept = NIL;
        Index first_level = UINT_MAX;
        for (RestrictInfo *condition :
             each<RestrictInfo>(in_server_order(scope_.root, conditions))) {
            List *&place = postgres_fdw_sends(rel, condition) ? sent : kept;
            place = lappend(place, condition);
            first_level = Min(first_level, condition->security_level);
        }
        FromItem rows{checked(remote_table(scope_, rel->relid))};
        List *after_policies = NIL;
        for (RestrictInfo *condition : each<RestrictInfo>(list_concat_copy(sent, kept))) {
            const bool is_sent = list_member_ptr(sent, condition);
            if (condition->security_level > first_level &&
                contain_leaked_vars(as_node(condition->clause)))
                after_policies = lappend(after_policies, condition);
            else
                rows.add(condition_text(condition->clause, is_sent),
                         !is_sent && may_fail_on_a_row(condition->clause));
        }
        list_sort(after_policies, by_security_level);
        for (RestrictInfo *condition : each<RestrictInfo>(after_policies))
            rows.add(condition_text(condition->clause, list_member_ptr(sent, condition)), true);
        if (IS_DUMMY_REL(rel)) // the condition that emptied it may not have been kept
            rows.add("false", false);
        return rows.settled();
    }

    FromItem join(const RelOptInfo *rel) {
        const ShardJoin *join = find_shard_join(scope_.root, rel);
        if (join == nullptr)
            return refuse("its join is not one that the shard can make alone");
        const bool is_inner = join->type == JOIN_INNER;
        for (const RestrictInfo *condition :
             each<RestrictInfo>(in_server_order(scope_.root, join->conditions)))
            if (condition->pseudoconstant && rel == shard_->rel &&
                (!IS_OUTER_JOIN(join->type) || RINFO_IS_PUSHED_DOWN(condition, rel->relids)))
                note_gate(condition->clause);
        const FromItem outer = is_inner ? item(join->outer) : item(join->outer).settled();
        const FromItem inner = is_inner ? item(join->inner) : item(join->inner).settled();
        FromItem on{"", inner.conditions, list_concat_copy(outer.known, inner.known),
                    list_concat_copy(outer.waiting, inner.waiting)};
        FromItem rows{outer.from, outer.conditions, join->type == JOIN_FULL ? NIL : outer.known};
        List *links = list_concat_copy(outer.links, inner.links);
        bool has_later_conditions = false;
        for (const RestrictInfo *condition :
             each<RestrictInfo>(in_server_order(scope_.root, join->conditions))) {
            // An index scan on the shard may test it before a policy.
            if (condition->security_level > 0 && contain_leaked_vars(as_node(condition->clause)))
                return refuse("a join condition might reveal rows that a policy hides");
            const bool is_later =
                IS_OUTER_JOIN(join->type) && RINFO_IS_PUSHED_DOWN(condition, rel->relids);
            const bool is_sent = postgres_fdw_sends(shard_->rel, condition);
            const bool pairs_rows =
                OidIsValid(condition->hashjoinoperator) || condition->mergeopfamilies != NIL;
            const bool may_fail = may_fail_on_a_row(condition->clause);
            const char *text = condition_text(condition->clause, is_sent);
            (is_later ? rows : on).add(text, !is_sent && !pairs_rows && may_fail);
            if (!is_later && !may_fail)
                links = append_text(links, text);
            has_later_conditions = has_later_conditions || (is_later && !condition->pseudoconstant);
        }
        if (join->type == JOIN_FULL && (outer.conditions != NIL || inner.conditions != NIL))
            return refuse("a side of its full join has conditions of its own");
        if (join->type == JOIN_ANTI && has_later_conditions)
            return refuse("a condition reads the missing side of its anti join");
        if (is_inner)
            return {
                psprintf("(%s INNER JOIN %s ON %s)", outer.from, inner.from, all_of(on.conditions)),
                rows.conditions, on.known, on.waiting, links};
        const char *match = all_of(on.settled().conditions);
        if (join->type == JOIN_SEMI || join->type == JOIN_ANTI) {
            rows.links = outer.links;
            rows.add(psprintf("%sEXISTS (SELECT FROM %s WHERE %s)",
                              join->type == JOIN_ANTI ? "NOT " : "", inner.from, match),
                     false);
            return rows;
        }
        rows.from = psprintf("(%s %s JOIN %s ON %s)", outer.from,
                             join->type == JOIN_LEFT ? "LEFT" : "FULL", inner.from, match);
        rows.known = list_concat(only_after(links), rows.known);
        rows.links = links;
        return rows;
    }

    // What the server's own plan has the shard test keeps the shard's meaning.
    const char *condition_text(Expr *condition, bool is_sent) {
        conditions_ = lappend(conditions_, condition);
        return checked(is_sent ? remote_condition_as_stock(scope_, condition)
                               : remote_expression(scope_, condition));
    }

    const char *checked(const char *text) {
        if (text == nullptr)
            refuse(scope_.refusal);
        return text != nullptr ? text : "";
    }

    FromItem refuse(const char *why) {
        if (refusal_ == nullptr)
            refusal_ = why;
        return {};
    }

    const Input *shard_;
    RemoteScope &scope_;
    const char *refusal_ = nullptr;
    List *conditions_ = NIL;
    List *gates_ = NIL;
};

} // namespace

const char *FromClause::text(const char *condition) const {
    const List *all = condition != nullptr ? append_text(list_copy(where), condition) : where;
    return all == NIL ? tables : psprintf("%s WHERE %s", tables, all_of(all));
}

FromClause write_from_clause(const Input *shard, RemoteScope &scope) {
    return FromWriter(shard, scope).write();
}

} // namespace partials
