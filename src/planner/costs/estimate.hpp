// How many groups a set of keys makes.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

double estimate_groups(PlannerInfo *root, const List *keys, double rows);

// The same, if each of `sets`, lists of some of the keys, varies independently of the rest. The
// server expects few new groups from one more column of a table.
double estimate_independent_groups(PlannerInfo *root, const List *keys, const List *sets,
                                   double rows);

// True if the number of some key's values is only a guess.
bool has_guess(PlannerInfo *root, const List *keys);

struct GroupRange {
    double expected;
    // Few rows make nearly as many groups. So where the server can only guess how many rows pass a
    // condition, as with `at > $1`, this supposes that they reduce as the whole table would.
    double fewest;

    void operator+=(const GroupRange &other) {
        expected += other.expected;
        fewest += other.fewest;
    }
};

GroupRange estimate_group_range(PlannerInfo *root, const List *keys, const RelOptInfo *rel);

} // namespace partials
