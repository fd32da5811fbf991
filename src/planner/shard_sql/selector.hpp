// Adds to a shard's select list what one column of the layout needs.
#pragma once

#include "planner/shard_sql/select_list.hpp"
#include "planner/shard_sql/sender.hpp"

namespace partials {

class Selector final : public Sender {
public:
    Selector(RemoteScope &scope, SelectList &list, const Column *column)
        : scope_(scope), list_(list), column_(column) {}

    // Groups by the type's equality. Null if the shard cannot compute the value.
    Expr *key(Expr *value);

    Expr *operand(Expr *value, Frequency frequency) override;
    Expr *piece(const Piece &piece) override;
    bool may_finish_subqueries() const override { return false; }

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
