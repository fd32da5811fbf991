#include "planner/remote/statement.hpp"

#include "pg/walk.hpp"
#include "planner/expressions.hpp"
#include "planner/joins.hpp"
#include "planner/remote/expression.hpp"
#include "planner/remote/postgres_fdw.hpp"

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

// A FROM item, and the conditions on its rows that have yet to be placed in WHERE or ON.
struct Source {
    const char *from = "";
    List *conditions = NIL;
};

// A column of the shard's answer, and the column of the layout that it serves.
struct Selected {
    const Column *column;
    Expr *value;
    const char *text;
};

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
    explicit StatementWriter(const Input *shard)
        : shard_(shard), scope_{shard->level->root, shard->rel->relids,
                                GetForeignServer(shard->rel->serverid)},
          refusal_(postgres_fdw_refusal(scope_.server)) {}

    const char *refusal() const { return refusal_; }

    ShardStatement write(const Layout &layout) {
        const Source rows = source(shard_->rel);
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
                gates_};
    }

private:
    // Selects what a column of the layout needs, and returns how to make the column from that.
    Expr *output(const Layout &layout, const Column *column) {
        Expr *own = translate_for_scan(shard_, column->source);
        if (reads_hidden_table(scope_.root, shard_->rel, as_node(own)))
            refuse("it reads the missing side of an anti join");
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

    Source source(RelOptInfo *rel) {
        if (!bms_is_empty(rel->lateral_relids))
            return refuse("it is read laterally");
        return IS_SIMPLE_REL(rel) ? table(rel) : join(rel);
    }

    Source table(RelOptInfo *rel) {
        if (planner_rt_fetch(rel->relid, scope_.root)->inh)
            return refuse("its join reads a foreign table that has children");
        List *conditions = NIL;
        for (RestrictInfo *condition : each<RestrictInfo>(rel->baserestrictinfo)) {
            if (condition->pseudoconstant && rel == shard_->rel)
                gates_ = lappend(gates_, condition);
            else
                conditions = lappend(conditions, condition);
        }
        Source rows{checked(remote_table(scope_, rel->relid)), in_security_order(rel, conditions)};
        if (IS_DUMMY_REL(rel)) // the condition that emptied it may not have been kept
            rows.conditions = append_text(rows.conditions, "false");
        return rows;
    }

    // A shard runs conditions in any order, so one that might leak a value in an error waits,
    // inside CASE, for the policies that come before it.
    List *in_security_order(const RelOptInfo *table, const List *conditions) {
        List *texts = NIL;
        Index top_level = 0;
        for (const RestrictInfo *condition : each<RestrictInfo>(conditions))
            top_level = Max(top_level, condition->security_level);
        for (Index level = 0; level <= top_level; ++level) {
            const List *before = list_copy(texts);
            for (const RestrictInfo *condition : each<RestrictInfo>(conditions)) {
                if (condition->security_level != level)
                    continue;
                const char *text = condition_text(table, condition);
                if (before != NIL && contain_leaked_vars(as_node(condition->clause)))
                    text = psprintf("CASE WHEN %s THEN %s END", all_of(before), text);
                texts = append_text(texts, text);
            }
        }
        return texts;
    }

    Source join(const RelOptInfo *rel) {
        const ShardJoin *join = find_shard_join(scope_.root, rel);
        if (join == nullptr)
            return refuse("its join is not one that the shard can make alone");
        const Source outer = source(join->outer);
        const Source inner = source(join->inner);
        List *on = NIL;
        List *after = NIL;
        for (const RestrictInfo *condition : each<RestrictInfo>(join->conditions)) {
            // An index scan on the shard may test it before a policy.
            if (condition->security_level > 0 && contain_leaked_vars(as_node(condition->clause)))
                return refuse("a join condition might reveal rows that a policy hides");
            List *&place = IS_OUTER_JOIN(join->type) && RINFO_IS_PUSHED_DOWN(condition, rel->relids)
                               ? after
                               : on;
            place = append_text(place, condition_text(rel, condition));
        }
        if (join->type == JOIN_FULL && (outer.conditions != NIL || inner.conditions != NIL))
            return refuse("a side of its full join has conditions of its own");
        if (join->type == JOIN_ANTI && after != NIL)
            return refuse("a condition reads the missing side of its anti join");
        const char *match = all_of(list_concat(on, inner.conditions));
        List *remaining = list_concat(outer.conditions, after);
        if (join->type == JOIN_SEMI || join->type == JOIN_ANTI)
            return {outer.from, lappend(remaining, psprintf("%sEXISTS (SELECT FROM %s WHERE %s)",
                                                            join->type == JOIN_ANTI ? "NOT " : "",
                                                            inner.from, match))};
        const char *kind = join->type == JOIN_INNER  ? "INNER"
                           : join->type == JOIN_LEFT ? "LEFT"
                                                     : "FULL";
        return {psprintf("(%s %s JOIN %s ON %s)", outer.from, kind, inner.from, match), remaining};
    }

    const char *condition_text(const RelOptInfo *rel, const RestrictInfo *condition) {
        conditions_ = lappend(conditions_, condition->clause);
        const char *text = remote_expression(scope_, condition->clause);
        if (text == nullptr && IS_SIMPLE_REL(rel) && postgres_fdw_sends(rel, condition))
            text = remote_condition_as_stock(scope_, condition->clause);
        return checked(text);
    }

    const char *checked(const char *text) {
        if (text == nullptr)
            refuse(scope_.refusal);
        return text != nullptr ? text : "";
    }

    Source refuse(const char *why) {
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
    StatementWriter writer(shard);
    if (writer.refusal() == nullptr)
        shard->statement = palloc_copy(writer.write(layout));
    shard->refusal = writer.refusal();
    if (shard->refusal != nullptr)
        shard->statement = nullptr;
}

} // namespace partials
