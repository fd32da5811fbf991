// The rows that the fused scan works on at once: all or part of one heap page.
#pragma once

#include <array>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>

#include "exec/fused/source/read_ahead.hpp"
#include "pg/list.hpp"
#include "pg/varlena.hpp"

extern "C" {
#include "access/htup_details.h"
#include "storage/bufpage.h"
}

namespace partials::fused {

static_assert(sizeof(Datum) == sizeof(int64), "the fused scan needs a 64-bit server");

// Rounded up, so that vector instructions may overshoot the last row.
constexpr int max_rows = TYPEALIGN(8, MaxHeapTuplesPerPage);

template <typename T>
using PerRow = std::array<T, max_rows>;

// An object that lives as long as the current memory context.
template <typename T, typename... Arguments>
T *make(Arguments &&...arguments) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= MAXIMUM_ALIGNOF);
    return new (palloc(sizeof(T))) T(std::forward<Arguments>(arguments)...);
}

template <typename T>
T load(const void *address) {
    T value;
    memcpy(&value, address, sizeof value);
    return value;
}

// Some of a batch's rows, by position, in ascending order.
struct Rows {
    int count = 0;
    PerRow<uint16> positions{};

    const uint16 *begin() const { return positions.data(); }
    const uint16 *end() const { return positions.data() + count; }
    bool empty() const { return count == 0; }

    // True if these are the batch's first rows, with no gap.
    bool dense() const { return count == 0 || positions[count - 1] == count - 1; }

    // For hot loops: a dense set needs no look-up of positions.
    template <typename Visit>
    [[gnu::always_inline]] void each(Visit visit) const {
        if (const size_t rows = count; dense()) {
            for (size_t row = 0; row < rows; ++row)
                visit(row);
        } else {
            for (const size_t row : *this)
                visit(row);
        }
    }

    // Becomes the rows of `from`, which may be this, that pass. No branch depends on the answers,
    // and no test waits for the one before it.
    template <typename Test>
    void select(const Rows &from, Test passes) {
        PerRow<bool> passed;
        int total = 0;
        from.each([&](int row) {
            passed[row] = passes(row);
            total += passed[row] ? 1 : 0;
        });
        if (total > 0 && (total < from.count || this != &from)) {
            size_t kept = 0;
            from.each([&](int row) {
                positions[kept] = row;
                kept += passed[row] ? 1 : 0;
            });
        }
        count = total;
    }
};

struct PageSpan {
    const char *start;

    // True if `bytes` can be read from `address` without leaving the page.
    bool holds(const void *address, size_t bytes) const {
        return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start) <=
               BLCKSZ - bytes;
    }
};

// A value for each row. A narrow one is sign-extended, and a null's is unspecified.
struct Vector {
    PerRow<Datum> values{};
    PerRow<bool> nulls{};
};

// Takes tuples apart a column at a time, as far as is asked and only for the rows still live.
class Batch {
public:
    explicit Batch(TupleDesc descriptor);

    // Where a column's values will be. Every column is declared before the first load.
    const Vector &declare(AttrNumber column);

    void load(Page page, const OffsetNumber *offsets, int count);

    // Makes the vectors of declared columns up to `column` valid for the live rows.
    void fetch(AttrNumber column) {
        while (fetched_ < column)
            fetch_next();
    }

    // Ends the batch after so many live rows. The rest start the next one.
    void keep_first_live(int count) {
        live.count = count;
        size_ = live.positions[count - 1] + 1;
    }

    int size() const { return size_; }
    PageSpan page() const { return {page_}; }
    bool reads_tuples() const { return last_declared_ > 0; }

    ReadAhead read_ahead;
    Rows live; // the rows that have passed the scan's conditions so far

private:
    struct Column;

    void fetch_next();
    void read_null_bitmaps();
    void fill_missing(Column &column);
    template <bool Sparse>
    void step(Column &column);
    template <bool Sparse, typename Stored>
    void step_fixed(Column &column);
    template <bool Sparse>
    void step_variable(Column &column);

    TupleDesc descriptor_;
    Column *columns_;
    AttrNumber last_declared_ = 0;

    Page page_ = nullptr;
    int size_ = 0;
    PerRow<const HeapTupleHeaderData *> tuples_{};
    AttrNumber fetched_ = 0;
    bool complete_ = true; // no tuple has a null or lacks a declared column

    // The next column starts at cursor + offset. While every row has had the same layout the
    // cursors stay at the start of the data, so that skipping a column costs nothing.
    PerRow<const char *> cursors_{};
    size_t offset_ = 0;
    bool same_layout_ = true;

    // A bit for each of the current eight columns, set where the tuple stores a value.
    PerRow<uint8> stored_{};
    uint8 stored_in_all_ = 0;
};

} // namespace partials::fused
