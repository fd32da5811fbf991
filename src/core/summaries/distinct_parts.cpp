#include "core/summaries/distinct_parts.hpp"

#include "core/error.hpp"

namespace partials {

void DistinctParts::add(std::string_view part, Bytes state) {
    const auto place = states_.lower_bound(part);
    if (place == states_.end() || place->first != part)
        states_.emplace_hint(place, part, as_text(state));
    else if (place->second != as_text(state))
        throw Error(sqlstate::data_exception, "copies of part \"" + std::string(part) + "\" differ",
                    "Two rows of one group name the same part but hold different states, so "
                    "there is no telling which to count.",
                    "Delete the copy that is out of date, or give different data different parts.");
}

} // namespace partials
