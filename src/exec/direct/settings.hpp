// The settings of direct reads.
#pragma once

namespace partials::direct {

struct Settings {
    bool direct_reads = false;
    int hedge_after = 0;        // milliseconds; 0 is never
    int connect_timeout = 3000; // milliseconds; 0 is never
    int max_concurrent_reads = 64;
};

extern Settings settings;

void define_settings();

} // namespace partials::direct
