// Group keys as 64-bit words.
//
// Rows fall in one group when their keys have the same bytes. That may split a group (1.0 and 1.00,
// or 'a' and 'A' under some collations) but never joins two, and the Aggregate above finishes the
// job with the type's own equality. So any type can be a key, and nothing is detoasted.
//
// Keys that are made canonical (see canonical.hpp) split no group.
#pragma once

#include <string_view>

#include "exec/fused/expressions/expression.hpp"
#include "exec/fused/groups/table.hpp"

extern "C" {
#include "lib/stringinfo.h"
}

namespace partials::fused {

// Appends, and pads to a multiple of four bytes.
void append_aligned(StringInfo out, std::string_view bytes);

class Keys {
public:
    Keys(Scope &scope, const List *expressions, MemoryContext memory, size_t limit, bool canonical);

    // The words that a key of this type takes.
    static int words_for(Oid type);

    int word_count() const { return word_count_; }

    // Evaluates the keys of the live rows, and returns the most memory that `words` can then take.
    // It ends the batch early if computed keys pass the scope's budget.
    // `stand_ins`, if any, are an Expression for each key, to evaluate in place of its own.
    size_t evaluate(const List *stand_ins = NIL);

    // Keeps a copy of each value that is too long for its words.
    const KeyWords *words();

    // Writes a record's keys to the start of a slot, and returns their number. It allocates in the
    // current memory context.
    int output(const char *record, TupleTableSlot *slot) const;

    // Appends a record's long values to `tail`, and returns a hash of its keys that is the same in
    // every process.
    uint64 export_record(const char *record, int seed, StringInfo tail) const;

    // In place of `evaluate`: takes the keys of exported records, and cuts them from their tails.
    size_t import_records(const Rows &rows, const PerRow<const char *> &records,
                          PerRow<std::string_view> &tails);

    // To be called when the memory context has been reset.
    void forget() { long_values_.forget(); }

private:
    struct Key;

    void make_canonical(Key &key);
    size_t growth_by_long_values() const;
    void encode_bytes(Key &key, const Vector &input);
    void intern(Key &key);

    Scope &scope_;
    MemoryContext memory_;
    bool canonical_;
    List *keys_ = NIL;
    int word_count_ = 0;
    KeyWords *words_;

    RecordTable long_values_; // from a value's hash to its copy
    PerRow<char *> long_records_{};
};

} // namespace partials::fused
