// Items of bytes, sorted by their hashes into partitions on disk, and read back a partition at a
// time.
//
// A process writes one file, whatever the number of partitions. The file is a row of blocks, each
// with items of one partition and the address of that partition's block before it.
#pragma once

#include <string_view>

#include "exec/exchange/meeting.hpp"

namespace partials::exchange {

class Partitions {
public:
    // With a meeting, which this joins, the items of all its processes come together. The object
    // has a memory context of its own under `parent`, and lasts until destroy().
    static Partitions *create(MemoryContext parent, Meeting *meeting);
    void destroy();

    // What the buffers take while items are added.
    static size_t buffer_memory();

    // False for a latecomer, which can only read.
    bool takes_items() const { return writer_.has_value(); }

    // At the end of the input: true if no process has added an item, and no other one will.
    bool is_unused() const;

    // The item is `head` and then `tail`.
    void add(uint32 hash, std::string_view head, std::string_view tail = {});

    // Ends the adding, and waits for the other processes to do so.
    void seal();

    // Turns to a partition that no process has read yet; false if there is none.
    bool claim();

    // The partition's next block, or false at its end. Items last until the next call.
    bool next_block();

    // The block's next item, aligned to four bytes; or nothing at its end.
    std::string_view next_item() {
        if (unread_.empty())
            return {};
        const std::string_view item(unread_.data() + sizeof(uint32),
                                    *reinterpret_cast<const uint32 *>(unread_.data()));
        unread_.remove_prefix(stored_size(item.size()));
        return item;
    }

private:
    Partitions(MemoryContext memory, Meeting *meeting);

    static size_t stored_size(size_t item) { return sizeof(uint32) + INTALIGN(item); }
    void write_block(int partition, const char *items, size_t size);
    void write_buffer(int partition);
    BufFile *source_file();

    MemoryContext memory_;
    Meeting *meeting_;
    std::optional<int> writer_; // until the seal
    int count_;
    BufFile **files_ = nullptr; // in a meeting: by writer, where open

    size_t buffer_size_;
    char *buffers_ = nullptr;
    std::array<uint32, most_partitions> filled_{};
    BufFile *output_ = nullptr;
    Directory own_{};

    int partition_ = -1;
    int sources_ = 1;
    int source_ = 0; // the writer whose file is being read
    BlockAddress next_{};
    char *block_ = nullptr;
    size_t block_capacity_ = 0;
    std::string_view unread_;
};

} // namespace partials::exchange
