// Chooses between reading local inputs in one process and sharing them among workers.
#pragma once

#include "planner/inputs/offer.hpp"
#include "planner/paths.hpp"

namespace partials {

inline Path *serial_append(PlannerInfo *root, RelOptInfo *rel, const List *ways) {
    List *all = NIL;
    for (const Way *way : each<Way>(ways))
        all = lappend(all, way->serial);
    return append_path(root, rel, all);
}

// A partial path, or null.
inline Path *shared_append(PlannerInfo *root, RelOptInfo *rel, const List *ways) {
    List *whole = NIL;
    List *partials = NIL;
    for (const Way *way : each<Way>(ways)) {
        if (way->partial != nullptr)
            partials = lappend(partials, way->partial);
        else
            whole = lappend(whole, way->serial);
    }
    Path *shared = parallel_append_path(root, rel, whole, partials);
    return shared != nullptr && shared->parallel_workers > 0 ? shared : nullptr;
}

// The cheaper way to append all the rows and apply `step` in each process.
template <typename Step>
Path *cheaper_way(PlannerInfo *root, RelOptInfo *rel, const List *ways, Cost merge_per_row,
                  Step step) {
    Path *serial = step(serial_append(root, rel, ways));
    Path *shared = shared_append(root, rel, ways);
    Path *partial = shared == nullptr ? nullptr : step(shared);
    if (partial == nullptr || !partial->parallel_safe)
        return serial;
    Path *gathered = gather_path(root, partial);
    const auto cost = [&](const Path *path) {
        return path->total_cost + path->rows * merge_per_row;
    };
    return cost(gathered) < cost(serial) ? gathered : serial;
}

} // namespace partials
