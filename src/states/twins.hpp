// A twin is a builder or combine whose transition type is the state type itself, since Citus splits
// no aggregate with an internal one. Its transition value is an expanded object around the usual
// internal state, so a row is still added in place, and bytes are written only when it is sent.
#pragma once

#include "pg/server.hpp"

namespace partials {

// The support functions of the aggregates that a twin stands for.
struct InternalForm {
    PGFunction add;        // the twin's own input
    PGFunction add_stored; // combine's transition function
    PGFunction write;      // their final function
};

Datum twin_transition(FunctionCallInfo fcinfo, const InternalForm &form);

} // namespace partials
