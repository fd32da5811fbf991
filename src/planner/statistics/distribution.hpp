// How the values of a column are spread, as far as the query's conditions let them through. An
// expression that has statistics of its own counts as a column.
#pragma once

#include "pg/list.hpp"
#include "planner/statistics/conditions.hpp"

namespace partials {

class Distribution {
public:
    // Null without statistics.
    static const Distribution *of(PlannerInfo *root, Node *column, Guesses guesses);

    double values() const;

    // How many runs of this length hold a value. NaN unless the values are numbers or times.
    double runs(double length) const;

    // A column whose statistics hold a sample of the values: this one, or a partition's.
    Node *sampled_column() const;

private:
    explicit Distribution(List *parts) : parts_(parts) {}

    List *parts_; // one for each table that holds the rows
};

} // namespace partials
