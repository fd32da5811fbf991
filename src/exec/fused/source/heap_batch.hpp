// A batch that is all or part of one heap page.
#pragma once

#include "exec/fused/source/batch.hpp"

extern "C" {
#include "storage/bufpage.h"
}

namespace partials::fused {

// Takes tuples apart a column at a time, as far as is asked and only for the rows still live.
class HeapBatch final : public Batch {
public:
    explicit HeapBatch(TupleDesc descriptor);

    const Vector &declare(AttrNumber column) override;
    void load(Page page, const OffsetNumber *offsets, int count);

    bool reads_tuples() const { return last_declared_ > 0; }

    // Another source may put so many rows in the batch, by writing to the vectors that it needs.
    // It may add columns after the table's own, for its own expressions.
    void lend(int count);
    Vector &lent_vector(AttrNumber column) { return const_cast<Vector &>(declare(column)); }
    AttrNumber add_column();

private:
    struct Column;

    void begin(int count);
    void fetch_next() override;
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
    List *added_ = NIL; // Vector

    PerRow<const HeapTupleHeaderData *> tuples_{};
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
