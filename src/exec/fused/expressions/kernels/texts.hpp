// Text as its equality sees it.
#pragma once

#include <string_view>

namespace partials::fused {

// The trailing spaces of a character(n) do not count.
template <bool IsPadded>
std::string_view significant(std::string_view text) {
    return IsPadded ? text.substr(0, text.find_last_not_of(' ') + 1) : text;
}

} // namespace partials::fused
