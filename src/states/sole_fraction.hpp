// All rows of a group must ask a percentile for the same fraction.
#pragma once

namespace partials {

// Throws.
[[noreturn]] void refuse_differing_fractions();

} // namespace partials
