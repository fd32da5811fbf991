// What a mirror will hold, and what it costs to make and to consult.
#pragma once

#include "planner/mirrors/mirror.hpp"

namespace partials {

// Sets the estimates of a mirror that has its spec and its shape.
void estimate_mirror(Mirror &mirror);

// For one row of the fact, in units of cpu_operator_cost.
struct LookupCost {
    double test;  // whether its key matches
    double label; // to find its label or a carried value, once it does
};

// It reads only the spec's dimension, its keys and whether it travels. Shards are taken to be bare.
LookupCost lookup_cost(const MirrorSpec &spec);

} // namespace partials
