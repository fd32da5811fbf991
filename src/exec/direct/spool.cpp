#include <algorithm>
#include <bit>

#include "exec/direct/spool.hpp"

extern "C" {
#include "utils/memutils.h"
}

namespace partials::direct {
namespace {

constexpr int32 null_length = -1;
constexpr size_t least_capacity = 256;

} // namespace

void Spool::add(const char *text, int32 length) {
    write(text != nullptr ? &length : &null_length, sizeof(length));
    if (text != nullptr)
        write(text, static_cast<size_t>(length) + 1);
}

void Spool::rewind() {
    position_ = 0;
    if (on_disk() && BufFileSeek(file_, 0, 0, SEEK_SET) != 0)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not rewind the temporary file of a shard's answer"));
}

char *Spool::next() {
    int32 length = 0;
    memcpy(&length, read(sizeof(length)), sizeof(length));
    return length == null_length ? nullptr : read(static_cast<size_t>(length) + 1);
}

void Spool::discard() {
    if (on_disk())
        BufFileClose(file_);
    resize(0);
    *this = Spool(memory_);
}

void Spool::write(const void *bytes, size_t count) {
    if (!on_disk() && position_ + count > capacity_)
        grow_or_spill(position_ + count);
    if (on_disk()) {
        BufFileWrite(file_, const_cast<void *>(bytes), count);
        return;
    }
    memcpy(buffer_ + position_, bytes, count);
    position_ += count;
}

char *Spool::read(size_t count) {
    if (!on_disk()) {
        position_ += count;
        return buffer_ + position_ - count;
    }
    if (count > capacity_)
        resize(std::max(count, least_capacity));
    if (BufFileRead(file_, buffer_, count) != count)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not read the temporary file of a shard's answer"));
    return buffer_;
}

void Spool::grow_or_spill(size_t needed) {
    const size_t capacity = std::bit_ceil(std::max(needed, least_capacity));
    // A file buffers one block, so spilling less than that would save nothing.
    if (capacity <= BLCKSZ || static_cast<int64>(capacity - capacity_) <= memory_->bytes_left) {
        resize(capacity);
        return;
    }
    MemoryContext caller = MemoryContextSwitchTo(memory_->context);
    file_ = BufFileCreateTemp(false);
    MemoryContextSwitchTo(caller);
    BufFileWrite(file_, buffer_, position_);
    resize(0);
}

void Spool::resize(size_t capacity) {
    if (capacity != 0) {
        buffer_ = static_cast<char *>(buffer_ != nullptr
                                          ? repalloc_huge(buffer_, capacity)
                                          : MemoryContextAllocHuge(memory_->context, capacity));
    } else if (buffer_ != nullptr) {
        pfree(buffer_);
        buffer_ = nullptr;
    }
    memory_->bytes_left += static_cast<int64>(capacity_) - static_cast<int64>(capacity);
    capacity_ = capacity;
}

} // namespace partials::direct
