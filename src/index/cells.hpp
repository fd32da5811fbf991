// The cells of one range, read where they lie.
//
// They are stored by column, and each column is an array of integers of as few bytes as its spread
// needs. So a value costs one load, a column that is not used costs nothing, and the bounds of a
// column over the whole range are known without reading it. docs/formats.md has the bytes.
//
// Several cells may have equal keys: keys are told apart by their bytes in the heap.
#pragma once

#include <array>
#include <bit>
#include <cstring>

#include "core/numbers/integer.hpp"
#include "index/definition.hpp"

namespace partials::index {

// An integer for each cell.
struct Column {
    int64 least = 0;
    int64 greatest = 0;
    const char *packed = nullptr;
    size_t width = 0;
    uint64 mask = 0;

    int64 operator[](size_t cell) const {
        uint64 word = 0;
        std::memcpy(&word, packed + cell * width, sizeof word);
        if constexpr (std::endian::native == std::endian::big)
            word = __builtin_bswap64(word);
        return static_cast<int64>(static_cast<uint64>(least) + (word & mask));
    }

    bool is_constant() const { return least == greatest; }

    static size_t width_for(int64 least, int64 greatest) {
        return (std::bit_width(static_cast<uint64>(greatest) - static_cast<uint64>(least)) + 7) / 8;
    }
};

struct KeyColumn {
    Column nulls;  // 1 or 0
    Column values; // the datum, sign-extended; or where it lies after `origin`
    Datum origin;  // 0 for a type that is passed by value

    // A varlena is flat, with a four-byte header, and 16 more bytes may be read after any value.
    // A null's datum is that of some other cell, if any has one.
    Datum datum(size_t cell) const { return origin + static_cast<Datum>(values[cell]); }
    bool is_null(size_t cell) const { return nulls[cell] != 0; }
};

// Where a cell has no value for a column, it repeats another cell's, so that bounds stay tight.
struct MeasureColumns {
    static constexpr int max_scale = 18;

    Role role;
    Column counts; // of the values that are not NULL; if 0, nothing else holds for the cell

    // For a time, as its datums. For a decimal cell that is not wide, in units of 10^-scale.
    Column min;
    Column max;

    // For a decimal cell that is not wide: as if every value had this scale. Lowest word first.
    Column scales;
    std::array<Column, 2> sums;
    std::array<Column, 3> squares;

    // 0, or where the cell's summary lies after `origin`. A cell is wide if it has one: every float
    // and interval cell with a value, and a decimal one that does not fit the columns above.
    Column summaries;
    const char *origin;

    bool has_wide_cells() const { return summaries.greatest != 0; }
    bool is_wide(size_t cell) const { return summaries[cell] != 0; }

    // A value of the type numeric_summary, float_summary or interval_summary, with every part.
    const varlena *summary(size_t cell) const {
        return reinterpret_cast<const varlena *>(origin + summaries[cell]);
    }

    Int128 sum(size_t cell) const {
        return static_cast<Int128>(UInt128{static_cast<uint64>(sums[1][cell])} << 64 |
                                   static_cast<uint64>(sums[0][cell]));
    }
};

struct Cells {
    int count = 0; // 0 if the covered pages have no row that the index takes
    Column rows;
    KeyColumn *keys = nullptr;          // in the order of Definition::keys
    MeasureColumns *measures = nullptr; // in the order of Definition::measures
};

// Where a column's bounds are stored.
struct Bounds {
    int64 least;
    int64 greatest;
};

// The columns that a measure stores, in their order. `Columns` has MeasureColumns' members.
template <typename Columns, typename Visit>
void each_stored_column(Role role, Columns &columns, Visit visit) {
    visit(columns.counts);
    if (role == Role::time || role == Role::decimal) {
        visit(columns.min);
        visit(columns.max);
    }
    if (role == Role::decimal) {
        visit(columns.scales);
        for (auto &word : columns.sums)
            visit(word);
        for (auto &word : columns.squares)
            visit(word);
    }
    if (role == Role::decimal || role == Role::floating || role == Role::interval)
        visit(columns.summaries);
}

// Finds the columns in an index's summaries.
class CellDecoder {
public:
    static constexpr size_t margin = 16;

    // `cells` gets its arrays from the current memory context, and is what `decode` fills.
    CellDecoder(Relation index, Cells &cells);

    // `summary` is aligned, and followed by the margin. False if it is not of this length.
    bool decode(const char *summary, size_t length, int cell_count);

private:
    Cells &cells_;
    List *columns_ = NIL;      // Column, as stored
    List *by_reference_ = NIL; // KeyColumn
    int measure_count_ = 0;
};

} // namespace partials::index
