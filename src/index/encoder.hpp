// Writes a range's cells as the bytes that cells.hpp reads.
#pragma once

#include <optional>
#include <string_view>

#include "index/summarizer.hpp"

namespace partials::index {

// The summary, in the current memory context; or nothing if it would be longer than `limit`.
std::optional<std::string_view> encode(Relation index, const Roles &roles, Summarizer &summarizer,
                                       size_t limit);

} // namespace partials::index
