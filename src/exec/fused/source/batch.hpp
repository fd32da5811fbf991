// The rows that the fused scan works on at once, as a vector for each column.
#pragma once

#include <algorithm>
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
}

namespace partials::fused {

static_assert(sizeof(Datum) == sizeof(int64), "the fused scan needs a 64-bit server");

// Rounded up, so that vector instructions may overshoot the last row.
constexpr int max_rows = TYPEALIGN(8, MaxHeapTuplesPerPage);

template <typename T>
using PerRow = std::array<T, max_rows>;

// What one batch may take of a memory limit, both for its values and for its new groups.
constexpr size_t batch_budget(size_t limit) {
    return limit / 8;
}

// The most rows in a batch, if each may add a group of so many bytes.
constexpr int largest_batch(size_t limit, size_t bytes_per_group) {
    return static_cast<int>(std::clamp<size_t>(batch_budget(limit) / bytes_per_group, 1, max_rows));
}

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

    // As `select`, for answers that are known already. That needs only one pass.
    void keep_where(const PerRow<bool> &answers, bool wanted) {
        size_t kept = 0;
        for (const uint16 row : *this) {
            positions[kept] = row;
            kept += answers[row] == wanted ? 1 : 0;
        }
        count = static_cast<int>(kept);
    }
};

// A value that is passed by reference is followed by memory that may be read, so that short ones
// can be loaded whole. The exception is a value near the end of the batch's own storage.
struct Margin {
    static constexpr size_t size = 16;

    // True if so many bytes can be read from an address in a value, or at its end.
    bool follows(const void *address) const {
        return reinterpret_cast<uintptr_t>(end) - reinterpret_cast<uintptr_t>(address) >= size;
    }

    const char *end = nullptr;
};

// A flat copy of such a value.
Datum copy_with_margin(MemoryContext memory, Datum value, int length);

// A value for each row. A narrow one is sign-extended, and a null's is unspecified.
struct Vector {
    void set(size_t row, NullableDatum datum) {
        values[row] = datum.value;
        nulls[row] = datum.isnull;
    }

    PerRow<Datum> values{};
    PerRow<bool> nulls{};
};

// All that expressions and groups know about where their rows come from.
class Batch {
public:
    // Where a column's values will be. Every column is declared before the first rows.
    virtual const Vector &declare(AttrNumber column) = 0;

    // Makes the vectors of declared columns up to `column` valid for the live rows.
    void fetch(AttrNumber column) {
        while (fetched_ < column)
            fetch_next();
    }

    // Ends the batch with this live row. The rest start the next one.
    void end_after(int row) {
        size_ = row + 1;
        while (live.positions[live.count - 1] > row)
            --live.count;
    }

    int size() const { return size_; }

    Margin margin;
    ReadAhead read_ahead;
    Rows live; // the rows that have passed the scan's conditions so far

protected:
    ~Batch() = default;

    // Fetches at least one more column, and counts it in `fetched_`.
    virtual void fetch_next() = 0;

    int size_ = 0;
    AttrNumber fetched_ = 0;
};

} // namespace partials::fused
