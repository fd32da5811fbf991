// Adds to a shard's select list what one column of the layout needs.
#pragma once

#include "planner/shard_sql/select_list.hpp"

namespace partials {

// Each way to select returns the coordinator's expression for what was selected. It returns null,
// and selects nothing, if the shard cannot compute that.
class Selector {
public:
    Selector(RemoteScope &scope, SelectList &list, const Column *column)
        : scope_(scope), list_(list), column_(column) {}

    // Groups by the type's equality.
    Expr *key(Expr *value);

    // Groups so that all values of a group are the same in every respect, which 1.0 and 1.00 are
    // not. A rare operand is NULL in nearly every row, and is left out of the estimate.
    enum class Frequency { common, rare };
    Expr *operand(Expr *value, Frequency frequency = Frequency::common);

    Expr *piece(const Piece &piece);

    // From here on the column is made of parts, which other columns may have selected already.
    void start_finishing();

private:
    Expr *aggregate(Expr *call);
    Expr *add(Expr *value, const char *text, bool groups, Expr *estimated = nullptr);
    int position_of(const Selected &wanted) const;

    RemoteScope &scope_;
    SelectList &list_;
    const Column *column_;
    bool is_finishing_ = false;
};

} // namespace partials
