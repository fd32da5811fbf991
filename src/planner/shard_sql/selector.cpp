#include "planner/shard_sql/selector.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/trees/expressions.hpp"
#include "plan/numeric_range.hpp"
#include "planner/shard_sql/expressions/portable.hpp"
#include "planner/shard_sql/expressions/writer.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// True if the values that remote_group_key puts in one group cannot be told apart.
bool groups_exactly(const ForeignServer *server, const Expr *value) {
    int32 modifier = exprTypmod(as_node(value));
    const Oid type = getBaseTypeAndTypmod(type_of(value), &modifier);
    switch (type) {
    case BOOLOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case OIDOID:
    case CASHOID:
    case TEXTOID:
    case VARCHAROID:
    case BYTEAOID:
    case UUIDOID:
    case DATEOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return true;
    case NUMERICOID:
    case BPCHAROID:
        return modifier >= 0; // which fixes the scale, or the padding
    default:
        const TypeForm form = type_form(server, type);
        return form == TypeForm::label || form == TypeForm::unknown; // these travel as text
    }
}

} // namespace

Expr *Selector::key(Expr *value) {
    return add(value, remote_group_key(scope_, value), true, value);
}

Expr *Selector::operand(Expr *value, Frequency frequency) {
    Expr *estimated = frequency == Frequency::common ? value : nullptr;
    if (groups_exactly(scope_.server, value))
        return add(value, remote_group_key(scope_, value), true, estimated);
    const char *text = remote_expression(scope_, value);
    if (text == nullptr)
        return nullptr;
    // Unlike a cast, concat gives the very text that the shard would send.
    Expr *printed = add(through_text(value, TEXTOID, get_typcollation(TEXTOID)),
                        as_sent(text).text(), true, estimated);
    return typed_like(value,
                      through_text(printed, base_type_of(value), exprCollation(as_node(value))));
}

Expr *Selector::piece(const Piece &piece) {
    Expr *call = as_expr(as_aggregate(piece));
    if (piece.can_be_sums() && !server_lists_extension(scope_.server, extension_oid())) {
        Expr *summary = call_function(summary_of_sums_function(), {});
        List *&sums = castNode(FuncExpr, summary)->args;
        for (Expr *sum : each<Expr>(sums_for_summary(castNode(Aggref, call)))) {
            Expr *selected = aggregate(sum);
            if (selected == nullptr) {
                // Too late to choose another way, if the first sum is on the list.
                list_.refusal = sums != NIL ? scope_.refusal : list_.refusal;
                return nullptr;
            }
            sums = lappend(sums, selected);
        }
        return summary;
    }
    if (!piece.is_state)
        return aggregate(part_sent(piece, call));
    const char *text = remote_expression(scope_, call);
    if (text == nullptr)
        return nullptr;
    return cast_to(type_of(call), add(cast_to(BYTEAOID, call), psprintf("%s::bytea", text), false));
}

void Selector::start_finishing() {
    is_finishing_ = true;
    if (list_.why_finished == nullptr)
        list_.why_finished = scope_.refusal;
}

Expr *Selector::aggregate(Expr *call) {
    return add(call, remote_expression(scope_, call), false);
}

Expr *Selector::add(Expr *value, const char *text, bool groups, Expr *estimated) {
    if (text == nullptr)
        return nullptr;
    if (travels_as_amount(value)) {
        Expr *amount = add(cast_to(NUMERICOID, without_domain(value)), remote_amount(scope_, text),
                           groups, estimated);
        return amount != nullptr ? typed_like(value, cast_to(CASHOID, amount)) : nullptr;
    }
    // An outer join may put NULL in a domain that forbids it.
    const Selected selected{column_, without_domain(value), text, groups, estimated};
    const int position = is_finishing_ ? position_of(selected) : list_length(list_.selected);
    if (position == list_length(list_.selected))
        list_.selected = lappend(list_.selected, palloc_copy(selected));
    return typed_like(value, column_like(selected.value, 0, position + 1));
}

// The list's length if it is not there. A count or a constant tells, by not being NULL, that a row
// is of this column's branch, so it cannot be taken from a column that is in every branch.
int Selector::position_of(const Selected &wanted) const {
    const bool marks_branch = !wanted.groups || IsA(wanted.value, Const);
    int position = 0;
    for (const Selected *selected : each<Selected>(list_.selected)) {
        const Column *owner = selected->column;
        if (owner->is_in(column_->branch) && !(marks_branch && owner->is_in(column_->branch + 1)) &&
            strcmp(selected->text, wanted.text) == 0 && equal(selected->value, wanted.value))
            break;
        ++position;
    }
    return position;
}

} // namespace partials
