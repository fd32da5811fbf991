#include <algorithm>
#include <new>
#include <utility>

#include "exec/exchange/partitions.hpp"

extern "C" {
#include "miscadmin.h"
#include "utils/memutils.h"
}

namespace partials::exchange {
namespace {

// With its header, the largest block fills whole pages of the file.
size_t size_of_each_buffer(int partitions) {
    return std::min<size_t>(get_hash_memory_limit() / 8 / partitions / 8 * 8, 2 * BLCKSZ) -
           sizeof(BlockAddress);
}

void store(char *place, std::string_view head, std::string_view tail) {
    const auto size = static_cast<uint32>(head.size() + tail.size());
    memset(place + INTALIGN(size), 0, sizeof size); // the padding
    memcpy(place, &size, sizeof size);
    head.copy(place + sizeof size, head.size());
    tail.copy(place + sizeof size + head.size(), tail.size());
}

} // namespace

Partitions *Partitions::create(MemoryContext parent, Meeting *meeting) {
    MemoryContext memory = AllocSetContextCreate(parent, "partitions", ALLOCSET_SMALL_SIZES);
    return new (MemoryContextAlloc(memory, sizeof(Partitions))) Partitions(memory, meeting);
}

Partitions::Partitions(MemoryContext memory, Meeting *meeting)
    : memory_(memory), meeting_(meeting), writer_(meeting != nullptr ? meeting->join() : 0),
      count_(meeting != nullptr ? meeting->partitions() : partitions_that_fit()),
      buffer_size_(size_of_each_buffer(count_)) {}

void Partitions::destroy() {
    if (meeting_ != nullptr && writer_)
        meeting_->leave();
    if (output_ != nullptr)
        BufFileClose(output_);
    for (int writer = 0; files_ != nullptr && writer < sources_; ++writer)
        if (files_[writer] != nullptr)
            BufFileClose(files_[writer]);
    MemoryContextDelete(memory_);
}

size_t Partitions::buffer_memory() {
    return partitions_that_fit() * size_of_each_buffer(partitions_that_fit());
}

bool Partitions::is_unused() const {
    return buffers_ == nullptr && (meeting_ == nullptr || meeting_->has_one_writer());
}

void Partitions::add(uint32 hash, std::string_view head, std::string_view tail) {
    if (unlikely(buffers_ == nullptr))
        buffers_ = static_cast<char *>(MemoryContextAlloc(memory_, count_ * buffer_size_));
    const auto partition = static_cast<int>(hash & (count_ - 1));
    const size_t size = stored_size(head.size() + tail.size());
    if (unlikely(size > buffer_size_)) {
        auto *alone = static_cast<char *>(MemoryContextAlloc(memory_, size));
        store(alone, head, tail);
        write_block(partition, alone, size);
        pfree(alone);
        return;
    }
    if (filled_[partition] + size > buffer_size_)
        write_buffer(partition);
    store(buffers_ + partition * buffer_size_ + filled_[partition], head, tail);
    filled_[partition] += size;
}

void Partitions::write_buffer(int partition) {
    if (const uint32 size = std::exchange(filled_[partition], 0); size > 0)
        write_block(partition, buffers_ + partition * buffer_size_, size);
}

void Partitions::write_block(int partition, const char *items, size_t size) {
    CHECK_FOR_INTERRUPTS();
    if (output_ == nullptr) {
        MemoryContext caller = MemoryContextSwitchTo(memory_);
        output_ = meeting_ != nullptr ? meeting_->create_file(*writer_) : BufFileCreateTemp(false);
        MemoryContextSwitchTo(caller);
    }
    BlockAddress address{.offset = 0, .segment = 0, .size = static_cast<uint32>(size)};
    BufFileTell(output_, &address.segment, &address.offset);
    BlockAddress before = std::exchange(own_[partition], address);
    BufFileWrite(output_, &before, sizeof before);
    BufFileWrite(output_, const_cast<char *>(items), size);
}

void Partitions::seal() {
    for (int partition = 0; partition < count_; ++partition)
        write_buffer(partition);
    if (buffers_ != nullptr)
        pfree(buffers_);
    const std::optional<int> writer = std::exchange(writer_, std::nullopt);
    if (meeting_ == nullptr)
        return;
    if (output_ != nullptr)
        BufFileClose(std::exchange(output_, nullptr));
    if (writer) {
        meeting_->directory(*writer) = own_;
        meeting_->wait();
    }
    sources_ = meeting_->writers();
}

bool Partitions::claim() {
    partition_ = meeting_ != nullptr ? meeting_->claim().value_or(count_) : partition_ + 1;
    source_ = -1;
    return partition_ < count_;
}

BufFile *Partitions::source_file() {
    if (meeting_ == nullptr)
        return output_;
    MemoryContext caller = MemoryContextSwitchTo(memory_);
    if (files_ == nullptr)
        files_ = static_cast<BufFile **>(palloc0(sources_ * sizeof(BufFile *)));
    if (files_[source_] == nullptr)
        files_[source_] = meeting_->open_file(source_);
    MemoryContextSwitchTo(caller);
    return files_[source_];
}

bool Partitions::next_block() {
    CHECK_FOR_INTERRUPTS();
    while (next_.size == 0) {
        if (++source_ >= sources_)
            return false;
        next_ = (meeting_ != nullptr ? meeting_->directory(source_) : own_)[partition_];
    }
    const BlockAddress address = next_;
    if (address.size > block_capacity_) {
        if (block_ != nullptr)
            pfree(block_);
        block_capacity_ = std::max<size_t>(address.size, buffer_size_);
        block_ = static_cast<char *>(MemoryContextAlloc(memory_, block_capacity_));
    }
    BufFile *file = source_file();
    if (BufFileSeek(file, address.segment, address.offset, SEEK_SET) != 0 ||
        BufFileRead(file, &next_, sizeof next_) != sizeof next_ ||
        BufFileRead(file, block_, address.size) != address.size)
        ereport(ERROR, errcode(ERRCODE_IO_ERROR),
                errmsg("could not read groups back from a temporary file"),
                errdetail("The file is shorter than what was written to it."));
    unread_ = {block_, address.size};
    return true;
}

} // namespace partials::exchange
