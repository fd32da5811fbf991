// What the cells of one summary index know of a scan's expressions.
#pragma once

#include <optional>

#include "index/definition.hpp"

namespace partials::fused {

class Contents {
public:
    // `table` is the table's number in the scan's expressions.
    Contents(Relation summary_index, Index table);

    // Of an index that does not exist yet, defined in the scan's own terms.
    explicit Contents(const index::Definition &definition) : definition_(definition) {}

    // The position of the key or measure that an expression is.
    std::optional<int> key_of(Expr *expression) const;
    std::optional<int> measure_of(Expr *expression) const;

    const index::Measure &measure(int position) const {
        return *nth<index::Measure>(definition_.measures, position);
    }
    int measure_count() const { return list_length(definition_.measures); }
    const List *keys() const { return definition_.keys; }
    const List *predicate() const { return definition_.predicate; }

    // True if it reads the row only through the keys, and so has one value for a cell.
    bool is_of_keys(Expr *expression) const;

    // The measure whose nulls an expression tests, if it does nothing else.
    std::optional<int> measure_tested_for_null(Expr *expression) const;

private:
    index::Definition definition_;
};

// True for what can tell a value in a table from the same value in a cell.
bool looks_at_storage(Expr *expression);

} // namespace partials::fused
