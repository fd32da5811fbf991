// Reads, checks and changes the pages of a summary index. Every change is a generic WAL record, so
// recovery and standbys need none of this code.
#pragma once

#include "index/format.hpp"

extern "C" {
#include "access/generic_xlog.h"
#include "storage/bufmgr.h"
}

namespace partials::index {

// CRC-32C of `seed` and then the bytes.
uint32 checksum_of(uint32 seed, const void *bytes, size_t length);

// Quoted, and with its schema unless that is on the search path.
const char *sql_name_of(Relation relation);

[[noreturn]] void report_damage(Relation index, BlockNumber block, const char *detail);

// Holds one page at a time, so that coming back to it costs no search.
class Pin {
public:
    explicit Pin(Relation index) : index_(index) {}

    // Locks a page, of any content.
    void lock(BlockNumber block, int mode);

    // Locks a page, which must be of this kind, and gives its payload.
    const char *lock(BlockNumber block, int mode, PageKind kind);

    void unlock() const { LockBuffer(buffer_, BUFFER_LOCK_UNLOCK); }
    void release();

    // Lets `edit` change the payload of the page, which is locked exclusively. A page that is not
    // of this kind is started afresh.
    template <typename Edit>
    void change(PageKind kind, Edit edit) const {
        GenericXLogState *record = GenericXLogStart(index_);
        edit(register_page(record, kind));
        GenericXLogFinish(record);
    }

private:
    char *register_page(GenericXLogState *record, PageKind kind) const;

    Relation index_;
    Buffer buffer_ = InvalidBuffer;
    BlockNumber block_ = InvalidBlockNumber;
};

// Adds a page of zeros. It needs no lock, as only one process at a time builds or vacuums an index.
void extend(Relation index);

Meta read_meta(Relation index);
void write_meta(Relation index, Meta meta);

// Gives an empty fork its meta page.
void start_fork(Relation index, ForkNumber fork, Meta meta);

} // namespace partials::index
