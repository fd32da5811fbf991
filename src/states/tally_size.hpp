// The setting partials.max_tally_size.
#pragma once

#include <cstddef>

namespace partials {

void register_tally_size();

// Throws if one tally may not take so many bytes.
void check_tally_size(size_t bytes);

} // namespace partials
