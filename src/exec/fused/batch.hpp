// The rows that the fused scan works on at once: all or part of one heap page.
#pragma once

#include <array>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>

#include "pg/list.hpp"

extern "C" {
#include "access/htup_details.h"
#include "storage/bufpage.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
}

namespace partials::fused {

static_assert(sizeof(Datum) == sizeof(int64), "the fused scan needs a 64-bit server");

constexpr int max_rows = MaxHeapTuplesPerPage;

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

    // Becomes the rows of `from`, which may be this, that pass. No branch depends on the answers.
    template <typename Test>
    void select(const Rows &from, Test passes) {
        int kept = 0;
        for (const uint16 row : from) {
            positions[kept] = row;
            kept += passes(row) ? 1 : 0;
        }
        count = kept;
    }
};

// A value for each row. A null's value is unspecified.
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

    // True if `bytes` can be read from `address` without leaving the page.
    bool on_page(const void *address, size_t bytes) const {
        return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(page_) <=
               BLCKSZ - bytes;
    }

    TupleDesc descriptor() const { return descriptor_; }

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
