#include "planner/shard_sql/statement.hpp"

#include "pg/expressions.hpp"
#include "pg/extension.hpp"
#include "pg/walk.hpp"
#include "plan/numeric_range.hpp"
#include "plan/postgres_fdw.hpp"
#include "planner/colocation/joins.hpp"
#include "planner/conditions.hpp"
#include "planner/shard_sql/expression.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
}

namespace partials {
namespace {

const char *joined(const List *texts, const char *separator) {
    StringInfoData out;
    initStringInfo(&out);
    for (int index = 0; index < list_length(texts); ++index)
        appendStringInfo(&out, "%s%s", index > 0 ? separator : "", nth<char>(texts, index));
    return out.data;
}

List *append_text(List *texts, const char *text) {
    return lappend(texts, const_cast<char *>(text));
}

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

// A FROM item, and the conditions on its rows.
struct FromItem {
    const char *from = "";
    List *conditions = NIL; // yet to be placed in WHERE or ON
    List *known = NIL;      // those and the placed ones: all hold for each of its rows
    List *waiting = NIL; // they may fail or leak, and so run only on rows that pass all the others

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
        return {from, append_text(list_copy(conditions), in_turn(all)), all};
    }
};

// A column of the shard's answer, and the column of the layout that it serves.
struct Selected {
    const Column *column;
    Expr *value;
    const char *text;
};

int by_security_level(const ListCell *left, const ListCell *right) {
    const auto level = [](const ListCell *cell) {
        return static_cast<int>(static_cast<RestrictInfo *>(lfirst(cell))->security_level);
    };
    return level(left) - level(right);
}

bool is_user_function(Oid function, void * /*context*/) {
    return function >= FirstGenbkiObjectId;
}

// A key such as lower(city) depends on a collation that the shard may not share. But the shard can
// group by the text itself, which reduces about as well, and leave the rest to the coordinator.
bool is_built_from_text(const Expr *key) {
    return !IsA(key, Var) && !any_node(as_node(key), [](Node *node) {
        if (IsA(node, Var))
            return exprType(node) != TEXTOID && exprType(node) != VARCHAROID;
        return IsA(node, PlaceHolderVar) || IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
               check_functions_in_node(node, is_user_function, nullptr);
    }) && contain_var_clause(as_node(key));
}

// After a refusal it writes on with empty texts, and the statement is thrown away.
class StatementWriter {
public:
    StatementWriter(const Input *shard, bool is_chosen)
        : shard_(shard), scope_{shard->level->root, shard->rel->relids,
                                GetForeignServer(shard->rel->serverid), is_chosen},
          refusal_(postgres_fdw_refusal(scope_.server)) {}

    const char *refusal() const { return refusal_; }

    ShardStatement write(const Layout &layout) {
        FromItem rows = source(shard_->rel);
        for (Expr *condition : each<Expr>(outer_conditions(shard_))) {
            if (reads_hidden_table(scope_.root, shard_->rel, as_node(condition)))
                refuse("it reads the missing side of an anti join");
            rows.add(condition_text(condition, false), contain_leaked_vars(as_node(condition)));
        }
        rows = rows.settled();
        const char *from = rows.conditions == NIL
                               ? rows.from
                               : psprintf("%s WHERE %s", rows.from, all_of(rows.conditions));
        List *outputs = NIL;
        for (const Column *column : each<Column>(layout.columns()))
            outputs = lappend(outputs, output(layout, column));
        List *branches = NIL;
        for (int branch = 0; branch < layout.branch_count(); ++branch)
            branches = append_text(branches, select(branch, from));
        List *answer = NIL;
        for (const Selected *selected : each<Selected>(selected_))
            answer = lappend(answer, selected->value);
        return {joined(branches, " UNION ALL "),
                scope_.parameters,
                answer,
                outputs,
                conditions_,
                gates_,
                scope_.missing_init_plans == 0};
    }

private:
    // Selects what a column of the layout needs, and returns how to make the column from that.
    Expr *output(const Layout &layout, const Column *column) {
        Expr *own = translate_for_scan(shard_, column->source);
        if (reads_hidden_table(scope_.root, shard_->rel, as_node(own)))
            refuse("it reads the missing side of an anti join");
        if (column->can_be_sums() && !server_lists_extension(scope_.server, extension_oid())) {
            Expr *summary = call_function(summary_of_sums_function(), {});
            List *&sums = castNode(FuncExpr, summary)->args;
            for (Expr *sum : each<Expr>(sums_for_summary(castNode(Aggref, own))))
                sums = lappend(sums,
                               add_selected(column, sum, checked(remote_expression(scope_, sum))));
            return summary;
        }
        if (column->is_state) {
            const char *bytes = psprintf("%s::bytea", checked(remote_expression(scope_, own)));
            return cast_to(type_of(own), add_selected(column, cast_to(BYTEAOID, own), bytes));
        }
        if (!column->groups())
            return add_selected(column, own, checked(remote_expression(scope_, own)));
        const char *key = remote_group_key(scope_, own);
        // In another branch's rows the operands would be NULL, but the result might not.
        if (key != nullptr || !is_built_from_text(own) ||
            (column->role == Column::value && layout.branch_count() > 1))
            return add_selected(column, own, checked(key));
        return as_expr(replace_nodes(as_node(own), [&](Node *node) -> Node * {
            if (!IsA(node, Var))
                return nullptr;
            Expr *operand = as_expr(node);
            return as_node(
                add_selected(column, operand, checked(remote_group_key(scope_, operand))));
        }));
    }

    Expr *add_selected(const Column *column, Expr *value, const char *text) {
        // An outer join may put NULL in a domain that forbids it.
        Expr *plain = without_domain(value);
        selected_ = lappend(selected_, palloc_copy(Selected{column, plain, text}));
        const Node *node = as_node(plain);
        return typed_like(
            value, as_expr(makeVar(0, static_cast<AttrNumber>(list_length(selected_)),
                                   exprType(node), exprTypmod(node), exprCollation(node), 0)));
    }

    const char *select(int branch, const char *from) {
        List *items = NIL;
        List *positions = NIL;
        for (const Selected *selected : each<Selected>(selected_)) {
            const Column *column = selected->column;
            // The shard would take two untyped NULLs for text before it saw the third branch.
            items = append_text(
                items, column->is_in(branch) ? selected->text
                       : column->branch < 2
                           ? "NULL"
                           : checked(remote_group_key(scope_, null_like(selected->value))));
            if (column->is_in(branch) && column->groups())
                positions = lappend(positions, psprintf("%d", list_length(items)));
        }
        return psprintf("SELECT %s FROM %s%s%s", joined(items, ", "), from,
                        positions == NIL ? "" : " GROUP BY ", joined(positions, ", "));
    }

    FromItem source(RelOptInfo *rel) {
        if (!bms_is_empty(rel->lateral_relids))
            return refuse("it is read laterally");
        return IS_SIMPLE_REL(rel) ? table(rel) : join(rel);
    }

    FromItem table(RelOptInfo *rel) {
        if (planner_rt_fetch(rel->relid, scope_.root)->inh)
            return refuse("its join reads a foreign table that has children");
        List *conditions = NIL;
        for (RestrictInfo *condition : each<RestrictInfo>(rel->baserestrictinfo)) {
            if (condition->pseudoconstant && rel == shard_->rel)
                gates_ = lappend(gates_, condition);
            else
                conditions = lappend(conditions, condition);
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
        const FromItem outer = is_inner ? source(join->outer) : source(join->outer).settled();
        const FromItem inner = is_inner ? source(join->inner) : source(join->inner).settled();
        FromItem on{"", inner.conditions, list_concat_copy(outer.known, inner.known),
                    list_concat_copy(outer.waiting, inner.waiting)};
        FromItem rows{outer.from, outer.conditions, join->type == JOIN_FULL ? NIL : outer.known};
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
            (is_later ? rows : on)
                .add(condition_text(condition->clause, is_sent),
                     !is_sent && !pairs_rows && may_fail_on_a_row(condition->clause));
            has_later_conditions = has_later_conditions || is_later;
        }
        if (join->type == JOIN_FULL && (outer.conditions != NIL || inner.conditions != NIL))
            return refuse("a side of its full join has conditions of its own");
        if (join->type == JOIN_ANTI && has_later_conditions)
            return refuse("a condition reads the missing side of its anti join");
        if (is_inner)
            return {
                psprintf("(%s INNER JOIN %s ON %s)", outer.from, inner.from, all_of(on.conditions)),
                rows.conditions, on.known, on.waiting};
        const char *match = all_of(on.settled().conditions);
        if (join->type == JOIN_SEMI || join->type == JOIN_ANTI)
            rows.add(psprintf("%sEXISTS (SELECT FROM %s WHERE %s)",
                              join->type == JOIN_ANTI ? "NOT " : "", inner.from, match),
                     false);
        else
            rows.from = psprintf("(%s %s JOIN %s ON %s)", outer.from,
                                 join->type == JOIN_LEFT ? "LEFT" : "FULL", inner.from, match);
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
    RemoteScope scope_;
    const char *refusal_;
    List *selected_ = NIL;
    List *conditions_ = NIL;
    List *gates_ = NIL;
};

} // namespace

void write_statement(Input *shard, const Layout &layout) {
    StatementWriter writer(shard, false);
    if (writer.refusal() == nullptr)
        shard->statement = palloc_copy(writer.write(layout));
    shard->refusal = writer.refusal();
    if (shard->refusal != nullptr)
        shard->statement = nullptr;
}

void complete_statement(Input *shard, const Layout &layout) {
    if (!shard->statement->is_complete)
        *shard->statement = StatementWriter(shard, true).write(layout);
}

} // namespace partials
