#include "states/tally_size.hpp"

#include "core/error.hpp"
#include "pg/server.hpp"

extern "C" {
#include "utils/guc.h"
}

namespace partials {
namespace {

constexpr int gigabyte = 1024 * 1024;
int max_kilobytes = gigabyte;

} // namespace

void register_tally_size() {
    // The upper limit keeps a table's slots countable in 32 bits.
    DefineCustomIntVariable("partials.max_tally_size", "Sets the memory that one tally may take.",
                            "A tally grows with its distinct values, and cannot spill to disk.",
                            &max_kilobytes, gigabyte, 64, 32 * gigabyte, PGC_USERSET, GUC_UNIT_KB,
                            nullptr, nullptr, nullptr);
}

void check_tally_size(size_t bytes) {
    if (bytes / 1024 > static_cast<size_t>(max_kilobytes))
        throw Error(sqlstate::limit_exceeded, "tally is larger than partials.max_tally_size allows",
                    "It would take " + std::to_string(bytes / 1024) + " kB, and the limit is " +
                        std::to_string(max_kilobytes) + " kB.",
                    "Round the input so that it has fewer distinct values, use hll or tdigest for "
                    "an estimate, or raise partials.max_tally_size.");
}

} // namespace partials
