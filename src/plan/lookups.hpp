// A lookup is a call that reads a mirror by a fact's key: see planner/mirrors/mirror.hpp.
#pragma once

#include <optional>

#include "pg/list.hpp"

namespace partials {

struct Lookup {
    enum class Kind : uint8 {
        has,   // never NULL
        label, // these two are NULL without a match
        value,
    };

    Kind kind;
    Param *mirror;
    List *key;      // Expr for each of its columns
    int number = 0; // of the carried value
};

std::optional<Lookup> as_lookup(const Node *expression);

// `model` gives a carried value its type.
Expr *lookup_call(const Lookup &lookup, const Expr *model = nullptr);

// One of the mirror's parts, which are numbered in mirror_shape.hpp, with the type of `model`.
Expr *part_call(Param *mirror, int number, const Expr *model);
bool is_part_call(const Node *expression);

// InvalidOid where the database is not yet updated.
Oid mirror_type();

// The OIDs of the functions that these calls use.
List *lookup_functions();

} // namespace partials
