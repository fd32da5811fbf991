// How a dimension meets the fact.
#pragma once

#include "planner/joins/star.hpp"
#include "planner/mirrors/mirror.hpp"

namespace partials {

struct JoinRoute {
    enum class Kind : uint8 {
        group_first, // the fact groups by its side of the join's clauses
        sifted,      // the same, once a mirror has dropped the rows that match nothing
        mirrored,    // the fact looks its keys up, and groups by their labels
    };

    const Step *step;
    Kind kind = Kind::group_first;
    const char *why_not_mirrored = nullptr; // null if it was only dearer

    // The rest are for a route that could have a mirror.
    MirrorSpec spec{};
    List *other_clauses = NIL; // RestrictInfo, which no lookup tests
    bool is_unique = false;    // no key matches two rows
    bool can_carry = false;
    double share = 1;               // of the fact's rows, that match
    const Mirror *mirror = nullptr; // once the route is chosen

    bool has_mirror() const { return kind != Kind::group_first; }
    bool is_mirrored() const { return kind == Kind::mirrored; }

    // True if the fact drops rows by whether they match: those that do, if it excludes.
    bool excludes() const { return is_mirrored() && step->type() == JOIN_ANTI; }
    bool filters() const {
        return kind == Kind::sifted ||
               (is_mirrored() && (excludes() ? other_clauses == NIL : step->type() != JOIN_LEFT));
    }
    double share_passing() const { return !filters() ? 1 : excludes() ? 1 - share : share; }

    // True if the fact sends rows that this step then removes.
    bool removes_above() const {
        return step->may_remove_facts() && (!has_mirror() || other_clauses != NIL);
    }

    const List *clauses_above() const { return is_mirrored() ? other_clauses : step->clauses; }
};

// A JoinRoute for each step.
using Routes = List;

} // namespace partials
