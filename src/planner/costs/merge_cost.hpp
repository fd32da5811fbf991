// What a merge spends that the server's cost for an Agg node leaves out. It matters where our plan
// competes with the server's, which does not have this work.
#pragma once

#include "plan/layout.hpp"

namespace partials {

// For each row that an input sends.
Cost hidden_merge_cost_per_row(const PlannerInfo *root, const Layout &layout);

// For each byte of a transition state that is written out, read back and combined.
Cost cost_per_state_byte();

// Charges `merge`, which makes `groups` of the `sent` rows that stand for `rows`.
void add_hidden_merge_cost(PlannerInfo *root, Path *merge, const Layout &layout, double rows,
                           double sent, double groups);

// The groups that keys and values make together. The server expects few new groups from a second
// column of one table, but a value is asked about just because it varies within its group.
double estimate_groups_of_values(PlannerInfo *root, const List *keys, const List *values,
                                 double rows);

// The size of a piece's transition state that the cost for each row covers.
double usual_state_bytes(const Piece &piece);

// What the states of a piece take beyond their usual size, in all groups together.
double estimate_state_bytes(PlannerInfo *root, const List *keys, const Piece &piece, double rows);

} // namespace partials
