#include "core/summaries/summary.hpp"

#include "core/error.hpp"

#include <array>

namespace partials {
namespace {

constexpr std::array<std::string_view, 5> part_names = {"count", "sum", "min", "max",
                                                        "sum_squares"};

} // namespace

Part part_named(std::string_view name) {
    std::string folded(name);
    folded.erase(0, folded.find_first_not_of(' '));
    folded.erase(folded.find_last_not_of(' ') + 1);
    for (char &letter : folded)
        letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;

    const auto *found = std::ranges::find(part_names, folded);
    if (found == part_names.end())
        throw Error(sqlstate::invalid_parameter, "unknown part \"" + std::string(name) + '"',
                    "No summary has a part of that name.",
                    "The parts are count, sum, min, max and sum_squares.");
    return static_cast<Part>(found - part_names.begin());
}

void refuse_missing_part(StateKind kind, Part part) {
    const std::string name(part_names[static_cast<size_t>(part)]);
    throw Error(sqlstate::missing_prerequisite,
                std::string(name_of(kind)) + " lacks the part \"" + name + '"',
                part == Part::sum_squares
                    ? "This state, or one that went into it, was made without a sum of squares."
                    : "This state, or one that went into it, was made without that extreme or "
                      "lost it by subtraction.",
                "Rebuild the state from its rows with summarize(), or test has_part(state, '" +
                    name + "') first.");
}

void refuse_guessed_counts(StateKind kind) {
    throw Error(sqlstate::missing_prerequisite,
                std::string("cannot subtract ") + name_of(kind) + " states with guessed counts",
                "One of the states, or one that went into it, was made from a sum of NaN or "
                "infinity, which hides how many values were finite and what they add up to.",
                "Rebuild the state from its rows with summarize().");
}

} // namespace partials
