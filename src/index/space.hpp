// Where summaries are kept: the payloads of the data pages, as one run of bytes.
//
// Nothing records what is free. Each vacuum works that out from the directory, so dropping a
// summary changes only its entry, and a crash leaks nothing.
#pragma once

#include <string_view>

#include "index/directory.hpp"

namespace partials::index {

// Copies an entry's summary. It is that entry's only if the directory still has it afterwards.
void copy_summary(Pin &pin, const Entry &entry, char *into);

class Space {
public:
    // Takes what the directory does not use now, in at most `memory` bytes.
    Space(Relation index, const Meta &meta, Directory &directory, size_t memory);

    // Writes the bytes to the first place where they fit, and returns their address.
    uint64 store(std::string_view bytes);

    void close() { pin_.release(); }

private:
    static constexpr int size_classes = 256;

    void mark_used(uint64 address, uint64 length);
    uint64 next(uint64 from, bool used) const;
    uint64 allocate(size_t length);

    Relation index_;
    Pin pin_;
    BlockNumber blocks_;

    // The rest counts in granules.
    uint64 granule_ = 32;
    uint64 *used_;                                // a bit for each
    uint64 mapped_ = 0;                           // there are no gaps from here on
    uint64 end_ = 0;                              // all is free from here on
    std::array<uint64, size_classes> searched_{}; // no gap before this fits a size class
};

} // namespace partials::index
