// Group keys as 64-bit words.
//
// Rows fall in one group when their keys have the same bytes. That may split a group (1.0 and 1.00,
// or 'a' and 'A' under some collations) but never joins two, and the Aggregate above finishes the
// job with the type's own equality. So any type can be a key, and nothing is detoasted.
#pragma once

#include "exec/fused/expressions/expression.hpp"
#include "exec/fused/groups/table.hpp"

namespace partials::fused {

class Keys {
public:
    Keys(Scope &scope, const List *expressions, MemoryContext memory, size_t limit);

    // The words that a key of this type takes.
    static int words_for(Oid type);

    int word_count() const { return word_count_; }

    // Evaluates the keys of the live rows, and returns the most memory that `words` can then take.
    // It ends the batch early if computed keys pass the scope's budget.
    size_t evaluate();

    // Keeps a copy of each value that is too long for its words.
    const KeyWords *words();

    // Writes a record's keys to the start of a slot, and returns their number. It allocates in the
    // current memory context.
    int output(const char *record, TupleTableSlot *slot) const;

    // To be called when the memory context has been reset.
    void forget() { long_values_.forget(); }

private:
    struct Key;

    void encode_bytes(Key &key, const Vector &input);
    void intern(Key &key);

    Scope &scope_;
    MemoryContext memory_;
    List *keys_ = NIL;
    int word_count_ = 0;
    KeyWords *words_;

    RecordTable long_values_; // from a value's hash to its copy
    PerRow<char *> long_records_{};
};

} // namespace partials::fused
