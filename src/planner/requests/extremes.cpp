#include "planner/requests/extremes.hpp"

#include "pg/trees/expressions.hpp"
#include "pg/trees/walk.hpp"
#include "planner/splits/split.hpp"

namespace partials {
namespace {

// The merge takes the extreme of a piece that is one, or of each distinct value.
Extreme *extreme_for(const Aggref *call, const Layout &layout) {
    if (!is_extreme(call) || call->aggfilter != nullptr)
        return nullptr;
    for (const Column *column : each<Column>(layout.columns())) {
        if (!equal(column->stand_in, argument_of(call, 0)))
            continue;
        if (column->role == Column::Role::value)
            return palloc_copy(Extreme{column, column->source, call->aggfnoid});
        const Piece *piece = column->piece;
        const bool is_plain =
            piece != nullptr && piece->filter == nullptr &&
            (piece->statistic == Statistic::min || piece->statistic == Statistic::max);
        return is_plain ? palloc_copy(Extreme{column, piece->argument, call->aggfnoid}) : nullptr;
    }
    return nullptr;
}

} // namespace

List *extremes_of(const Merge &merge) {
    if (nth<Column>(merge.layout.columns(), 0)->role == Column::Role::key)
        return NIL;
    List *extremes = NIL;
    const auto is_other = [&](Node *node) {
        if (!IsA(node, Aggref))
            return false;
        extremes = lappend(extremes, extreme_for(castNode(Aggref, node), merge.layout));
        return llast(extremes) == nullptr;
    };
    return any_node(as_node(list_make2(merge.target->exprs, merge.having)), is_other) ? NIL
                                                                                      : extremes;
}

} // namespace partials
