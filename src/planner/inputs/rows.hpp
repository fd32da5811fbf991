// The first phase for inputs that are read on this server.
#pragma once

#include "plan/layout.hpp"
#include "planner/inputs/levels.hpp"

namespace partials {

// True for an ordinary table that could be read whole for less than `cost`.
bool might_fuse(const Input *input, Cost cost);

struct LocalPaths {
    List *paths = NIL; // together they emit the layout's rows for all the inputs
    bool fused = false;
};

LocalPaths local_paths(const QueryLevel *level, const List *inputs, const Layout &layout);

} // namespace partials
