// The state of combine_once: one copy of each part's stored state, by the part's name.
#pragma once

#include "core/formats/bytes.hpp"

#include <map>

namespace partials {

class DistinctParts {
public:
    explicit DistinctParts(Workspace &workspace) : states_(&workspace) {}

    // Throws if the part is known and its state differs.
    void add(std::string_view part, Bytes state);

    auto begin() const { return states_.begin(); }
    auto end() const { return states_.end(); }

private:
    std::pmr::map<std::pmr::string, std::pmr::string, std::less<>> states_;
};

} // namespace partials
