// The entry of each range. Entries never move, and each is read and changed under its page's lock.
#pragma once

#include "index/pages.hpp"

namespace partials::index {

class Directory {
public:
    // A stale `meta` only lacks the newest ranges.
    Directory(Relation index, Meta &meta);

    // How many ranges have an entry.
    uint64 size() const { return ((uint64{1} << meta_.extent_count) - 1) * entries_per_page_; }

    // Gives so many ranges an entry.
    void reserve(uint64 ranges);

    Entry read(uint32 range);

    // True if the summary of `entry`, which was read earlier, is still the range's.
    bool still_has(uint32 range, const Entry &entry);

    // Step 2: from here on, an insert into `pages` drops the range.
    void begin_summary(uint32 range, const PageSet &pages);

    // Step 2: makes `entry` the range's, unless it has been dropped since it was begun.
    bool publish(uint32 range, Entry entry);

    void drop(uint32 range);

    void close() { pin_.release(); }

private:
    // Both leave the page locked.
    const char *lock(uint32 range, int mode);
    Entry lock_and_read(uint32 range, int mode);

    void write(uint32 range, const Entry &entry);
    void store(char *place, uint32 range, Entry entry) const;
    BlockNumber block_of(uint32 range) const;

    Relation index_;
    Meta &meta_;
    uint32 entry_size_;
    uint32 entries_per_page_;
    Pin pin_;
};

} // namespace partials::index
