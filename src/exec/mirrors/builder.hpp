// Makes the image of a dimension's rows, or finds that it would not fit.
#pragma once

#include "exec/mirrors/arena.hpp"
#include "exec/mirrors/image.hpp"

namespace partials::mirrors {

// All its memory is in the context that is current when it is made, which holds nothing else.
class Builder {
public:
    Builder(const MirrorShape &shape, TupleDesc columns);

    // False once the image is sure to have a flaw. What it leaves in the current memory context may
    // be freed.
    bool add(TupleTableSlot *row);

    // The image is allocated in `result`.
    Image *finish(EState *estate, MemoryContext result);

private:
    // A label's rows are a list, newest first, of which each tail is stored once. A list of one row
    // is that row's offset in the arena, and any other is odd: its link's offset, plus one.
    struct Link {
        uint32 row;
        uint32 rest;
    };

    Entries entries() const;
    bool fits(size_t more = 0);
    bool take_key(const TupleTableSlot *row);
    void add_entry(const TupleTableSlot *row);
    void grow();
    uint64 carried_field(const TupleTableSlot *row, int number);
    uint32 labelled_row(const TupleTableSlot *row);
    void number_labels();
    void add_parts(EState *estate);
    Image *flattened(MemoryContext result) const;

    MirrorShape shape_;
    TupleDesc columns_;
    int key_width_;
    MemoryContext memory_ = CurrentMemoryContext;
    size_t limit_ = mirror_size_limit();
    Image::Flaw flaw_ = Image::Flaw::none;

    Finder finder_;
    int32 key_count_ = 0;
    int32 label_count_ = 0;
    std::span<uint32> slots_ = first_slots();
    Growing<uint64> fields_;
    Growing<uint32> labels_; // of each entry; until they are numbered, its list of rows
    Growing<Member> members_;
    Growing<Part> parts_;
    Arena arena_;
    Arena links_;
    List *sent_ = NIL; // the parts for shards, which follow the arena in the image
    size_t sent_size_ = 0;
};

} // namespace partials::mirrors
