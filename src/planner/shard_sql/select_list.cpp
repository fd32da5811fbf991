#include "planner/shard_sql/select_list.hpp"

#include "pg/expressions.hpp"
#include "pg/extension.hpp"
#include "pg/walk.hpp"
#include "plan/numeric_range.hpp"
#include "planner/colocation/joins.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
}

namespace partials {
namespace {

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

// After a refusal it writes on with empty texts, and the list is thrown away.
class SelectWriter {
public:
    SelectWriter(const Input *shard, RemoteScope &scope) : shard_(shard), scope_(scope) {}

    SelectList write(const Layout &layout) {
        List *outputs = NIL;
        for (const Column *column : each<Column>(layout.columns()))
            outputs = lappend(outputs, output(layout, column));
        return {selected_, outputs, refusal_};
    }

private:
    // Selects what a column of the layout needs, and returns how to make the column from that.
    Expr *output(const Layout &layout, const Column *column) {
        Expr *own = translate_for_scan(shard_, column->source);
        if (reads_hidden_table(scope_.root, shard_->rel, as_node(own)))
            refuse("it reads the missing side of an anti join");
        if (!column->groups())
            return piece_output(column, own);
        const char *key = remote_group_key(scope_, own);
        // In another branch's rows the operands would be NULL, but the result might not.
        if (key != nullptr || !is_built_from_text(own) ||
            (column->role == Column::Role::value && layout.branch_count() > 1))
            return add_selected(column, own, checked(key));
        return as_expr(replace_nodes(as_node(own), [&](Node *node) -> Node * {
            if (!IsA(node, Var))
                return nullptr;
            Expr *operand = as_expr(node);
            return as_node(
                add_selected(column, operand, checked(remote_group_key(scope_, operand))));
        }));
    }

    Expr *piece_output(const Column *column, Expr *aggregate) {
        const auto select_as_it_is = [&](Expr *value) {
            return add_selected(column, value, checked(remote_expression(scope_, value)));
        };
        if (column->piece->can_be_sums() &&
            !server_lists_extension(scope_.server, extension_oid())) {
            Expr *summary = call_function(summary_of_sums_function(), {});
            List *&sums = castNode(FuncExpr, summary)->args;
            for (Expr *sum : each<Expr>(sums_for_summary(castNode(Aggref, aggregate))))
                sums = lappend(sums, select_as_it_is(sum));
            return summary;
        }
        if (!column->piece->is_state)
            return select_as_it_is(aggregate);
        const char *bytes = psprintf("%s::bytea", checked(remote_expression(scope_, aggregate)));
        return cast_to(type_of(aggregate),
                       add_selected(column, cast_to(BYTEAOID, aggregate), bytes));
    }

    Expr *add_selected(const Column *column, Expr *value, const char *text) {
        // An outer join may put NULL in a domain that forbids it.
        Expr *plain = without_domain(value);
        if (travels_as_amount(value))
            return typed_like(value,
                              cast_to(CASHOID, add_selected(column, cast_to(NUMERICOID, plain),
                                                            checked(remote_amount(scope_, text)))));
        selected_ =
            lappend(selected_, palloc_copy(Selected{column, plain, text, column->groups()}));
        const Node *node = as_node(plain);
        return typed_like(
            value, as_expr(makeVar(0, static_cast<AttrNumber>(list_length(selected_)),
                                   exprType(node), exprTypmod(node), exprCollation(node), 0)));
    }

    const char *checked(const char *text) {
        if (text == nullptr)
            refuse(scope_.refusal);
        return text != nullptr ? text : "";
    }

    void refuse(const char *why) {
        if (refusal_ == nullptr)
            refusal_ = why;
    }

    const Input *shard_;
    RemoteScope &scope_;
    const char *refusal_ = nullptr;
    List *selected_ = NIL;
};

} // namespace

SelectList write_select_list(const Input *shard, RemoteScope &scope, const Layout &layout) {
    return SelectWriter(shard, scope).write(layout);
}

} // namespace partials
