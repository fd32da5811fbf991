// An aggregate as the catalog defines it, for the types of one call.
#pragma once

#include "pg/list.hpp"

namespace partials::fused {

struct AggregateDefinition {
    explicit AggregateDefinition(const Aggref *aggregate);

    // True if one state can serve both, given the same arguments and filter.
    bool shares_state_with(const AggregateDefinition &other) const;

    // A guess at the memory that a state takes outside its group's record.
    double state_bytes() const;

    Aggref *call; // with its transition type filled in
    Oid transition;
    Oid finish;                // or invalid
    const char *initial_value; // or null
    int32 declared_bytes;      // or 0
    bool finish_takes_arguments;
    bool finish_spoils_state;
};

} // namespace partials::fused
