#include <algorithm>
#include <span>

#include "exec/fused/source/heap_batch.hpp"

extern "C" {
#include "access/tupmacs.h"
}

namespace partials::fused {

namespace {

struct ByReference {};

const char *align(const char *address, size_t alignment) {
    return address + (-reinterpret_cast<uintptr_t>(address) & (alignment - 1));
}

template <typename Stored>
Datum datum_at(const char *address) {
    if constexpr (std::is_same_v<Stored, ByReference>)
        return PointerGetDatum(address);
    else
        return static_cast<Datum>(load<Stored>(address));
}

// Read in place of a value that is not stored, whose position may be past the end of the page.
alignas(8) constexpr std::array<char, 8> nothing{};

} // namespace

struct HeapBatch::Column {
    int length;
    bool by_value;
    size_t alignment;
    bool has_default; // for tuples older than the column
    Datum default_value;
    Vector *vector; // null unless declared
    bool had_nulls; // the vector's flags need clearing
};

HeapBatch::HeapBatch(TupleDesc descriptor)
    : descriptor_(descriptor),
      columns_(static_cast<Column *>(palloc0(sizeof(Column) * descriptor->natts))) {}

const Vector &HeapBatch::declare(AttrNumber column) {
    if (column > descriptor_->natts)
        return *nth<Vector>(added_, column - descriptor_->natts - 1);
    for (; last_declared_ < column; ++last_declared_) {
        const auto *attribute = TupleDescAttr(descriptor_, last_declared_);
        Column &next = columns_[last_declared_];
        next.length = attribute->attlen;
        next.by_value = attribute->attbyval;
        next.alignment = att_align_nominal(1, attribute->attalign);
    }
    Column &declared = columns_[column - 1];
    if (declared.vector == nullptr) {
        declared.vector = make<Vector>();
        bool is_null = true;
        declared.default_value = getmissingattr(descriptor_, column, &is_null);
        declared.has_default = !is_null;
        if (declared.has_default && !declared.by_value)
            declared.default_value =
                copy_with_margin(CurrentMemoryContext, declared.default_value, declared.length);
    }
    return *declared.vector;
}

AttrNumber HeapBatch::add_column() {
    added_ = lappend(added_, make<Vector>());
    return static_cast<AttrNumber>(descriptor_->natts + list_length(added_));
}

void HeapBatch::begin(int count) {
    size_ = live.count = count;
    for (int row = 0; row < count; ++row)
        live.positions[row] = row;
}

void HeapBatch::lend(int count) {
    begin(count);
    margin = {};
    fetched_ = PG_INT16_MAX;
    for (Column &column : std::span(columns_, last_declared_))
        column.had_nulls = column.vector != nullptr;
}

void HeapBatch::load(Page page, const OffsetNumber *offsets, int count) {
    margin = {page + BLCKSZ};
    fetched_ = 0;
    offset_ = 0;
    same_layout_ = true;
    begin(count);
    if (last_declared_ == 0)
        return;

    unsigned flags = 0;
    int fewest_columns = MaxHeapAttributeNumber;
    for (int row = 0; row < count; ++row) {
        const char *start = page + ItemIdGetOffset(PageGetItemId(page, offsets[row]));
        const auto *tuple = reinterpret_cast<const HeapTupleHeaderData *>(start);
        tuples_[row] = tuple;
        cursors_[row] = start + tuple->t_hoff;
        flags |= tuple->t_infomask;
        fewest_columns = std::min<int>(fewest_columns, HeapTupleHeaderGetNatts(tuple));
    }
    complete_ = (flags & HEAP_HASNULL) == 0 && fewest_columns >= last_declared_;
}

void HeapBatch::fetch_next() {
    Column &column = columns_[fetched_];
    if (!complete_ && fetched_ % 8 == 0)
        read_null_bitmaps();
    if (complete_ || (stored_in_all_ >> fetched_ % 8 & 1) != 0) {
        if (std::exchange(column.had_nulls, false))
            column.vector->nulls.fill(false);
        step<false>(column);
    } else {
        step<true>(column);
        column.had_nulls = column.vector != nullptr;
        if (column.has_default)
            fill_missing(column);
    }
    if (column.vector != nullptr || !same_layout_)
        read_ahead.step();
    ++fetched_;
}

void HeapBatch::read_null_bitmaps() {
    const int first = fetched_;
    unsigned in_all = 0xFF;
    live.each([&](int row) {
        const HeapTupleHeaderData *tuple = tuples_[row];
        const int columns = std::clamp<int>(HeapTupleHeaderGetNatts(tuple) - first, 0, 8);
        const unsigned has_bitmap = (tuple->t_infomask & HEAP_HASNULL) != 0 && columns > 0;
        // Without a bitmap this reads the header's padding byte, and ignores it.
        const unsigned bits = tuple->t_bits[first / 8 * has_bitmap] | (has_bitmap - 1);
        const unsigned stored = bits & ((1U << columns) - 1);
        stored_[row] = stored;
        in_all &= stored;
    });
    stored_in_all_ = in_all;
}

void HeapBatch::fill_missing(Column &column) {
    live.each([&](int row) {
        if (HeapTupleHeaderGetNatts(tuples_[row]) <= fetched_) {
            column.vector->values[row] = column.default_value;
            column.vector->nulls[row] = false;
        }
    });
}

template <bool Sparse>
void HeapBatch::step(Column &column) {
    if (column.length < 0)
        step_variable<Sparse>(column);
    else if (!column.by_value)
        step_fixed<Sparse, ByReference>(column);
    else if (column.length == sizeof(int64))
        step_fixed<Sparse, int64>(column);
    else if (column.length == sizeof(int32))
        step_fixed<Sparse, int32>(column);
    else if (column.length == sizeof(int16))
        step_fixed<Sparse, int16>(column);
    else
        step_fixed<Sparse, char>(column);
}

template <bool Sparse, typename Stored>
void HeapBatch::step_fixed(Column &column) {
    Vector *vector = column.vector;
    const size_t alignment = column.alignment;
    const size_t length = column.length;
    if (!Sparse && same_layout_) {
        const size_t offset = TYPEALIGN(alignment, offset_);
        if (vector != nullptr)
            live.each(
                [&](int row) { vector->values[row] = datum_at<Stored>(cursors_[row] + offset); });
        offset_ = offset + length;
        return;
    }

    same_layout_ = false;
    const size_t offset = std::exchange(offset_, 0);
    const int bit = fetched_ % 8;
    live.each([&](int row) {
        const char *cursor = cursors_[row] + offset;
        const char *start = align(cursor, alignment);
        const bool stored = !Sparse || (stored_[row] >> bit & 1) != 0;
        cursors_[row] = stored ? start + length : cursor;
        if (vector != nullptr) {
            vector->values[row] = datum_at<Stored>(stored ? start : nothing.data());
            if (Sparse)
                vector->nulls[row] = !stored;
        }
    });
}

template <bool Sparse>
void HeapBatch::step_variable(Column &column) {
    Vector *vector = column.vector;
    const size_t alignment = column.alignment;
    const int length = column.length;
    same_layout_ = false;
    const size_t offset = std::exchange(offset_, 0);
    const int bit = fetched_ % 8;
    live.each([&](int row) {
        const char *start = cursors_[row] + offset;
        const bool stored = !Sparse || (stored_[row] >> bit & 1) != 0;
        if (!stored) {
            cursors_[row] = start;
        } else if (likely(length == -1 && VARATT_IS_1B(start) && !VARATT_IS_1B_E(start))) {
            cursors_[row] = start + VARSIZE_1B(start);
        } else {
            // Padding is zero, and a value with a one-byte header has none.
            if (length != -1 || !VARATT_NOT_PAD_BYTE(start))
                start = align(start, alignment);
            cursors_[row] = att_addlength_pointer(start, length, start);
        }
        if (vector != nullptr) {
            vector->values[row] = PointerGetDatum(start);
            if (Sparse)
                vector->nulls[row] = !stored;
        }
    });
}

} // namespace partials::fused
