// What AT TIME ZONE makes of a name, without its errors.
#pragma once

#include <optional>

#include "pg/server.hpp"

extern "C" {
#include "pgtime.h"
}

namespace partials {

// Neither is set for an unknown name, or for an abbreviation whose meaning has changed over time.
struct NamedZone {
    std::optional<int> fixed_seconds; // ahead of UTC
    pg_tz *rules = nullptr;
};

NamedZone find_zone(const char *name);

} // namespace partials
