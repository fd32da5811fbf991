#include <utility>

#include "index/pages.hpp"

extern "C" {
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "port/pg_crc32c.h"
#include "utils/builtins.h"
#include "utils/rel.h"
}

namespace partials::index {

namespace {

int hint_to_rebuild(Relation index) {
    return errhint("REINDEX INDEX %s rebuilds it from the table.", sql_name_of(index));
}

// For what the server finds itself: a bad header or checksum, or a file that is too short. The
// read is still under way, so no catalog may be asked for the index's schema.
void add_hint_to_corruption(void *index) {
    if (geterrcode() == ERRCODE_DATA_CORRUPTED)
        errhint("REINDEX rebuilds index \"%s\" from the table.",
                RelationGetRelationName(static_cast<Relation>(index)));
}

Trailer &trailer_of(Page page) {
    return *reinterpret_cast<Trailer *>(page + payload_offset + payload_size);
}

// The page has no hole, of which the WAL would keep nothing.
void start_page(Page page, PageKind kind) {
    PageInit(page, BLCKSZ, sizeof(Trailer));
    auto *header = reinterpret_cast<PageHeader>(page);
    header->pd_lower = header->pd_upper;
    trailer_of(page) = {page_magic, page_version, kind};
}

bool is_of_kind(Page page, PageKind kind) {
    const auto *header = reinterpret_cast<PageHeader>(page);
    const Trailer &trailer = trailer_of(page);
    return trailer.magic == page_magic && trailer.version == page_version && trailer.kind == kind &&
           header->pd_lower == payload_offset + payload_size &&
           header->pd_upper == header->pd_lower;
}

uint32 meta_checksum(const Meta &meta) {
    return checksum_of(0, &meta.pages_per_range, sizeof meta - sizeof meta.checksum);
}

} // namespace

const char *sql_name_of(Relation relation) {
    return DatumGetCString(
        DirectFunctionCall1(regclassout, ObjectIdGetDatum(RelationGetRelid(relation))));
}

uint32 checksum_of(uint32 seed, const void *bytes, size_t length) {
    pg_crc32c crc = 0;
    INIT_CRC32C(crc);
    COMP_CRC32C(crc, &seed, sizeof seed);
    COMP_CRC32C(crc, bytes, length);
    FIN_CRC32C(crc);
    return crc;
}

void report_damage(Relation index, BlockNumber block, const char *detail) {
    ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
            errmsg("index \"%s\" is damaged at block %u", RelationGetRelationName(index), block),
            errdetail_internal("%s", detail), hint_to_rebuild(index));
}

void Pin::lock(BlockNumber block, int mode) {
    if (block != block_) {
        release();
        ErrorContextCallback context{error_context_stack, add_hint_to_corruption, index_};
        error_context_stack = &context;
        buffer_ = ReadBuffer(index_, block);
        error_context_stack = context.previous;
        block_ = block;
    }
    LockBuffer(buffer_, mode);
}

const char *Pin::lock(BlockNumber block, int mode, PageKind kind) {
    lock(block, mode);
    Page page = BufferGetPage(buffer_);
    if (likely(is_of_kind(page, kind)))
        return page + payload_offset;
    if (const Trailer trailer = trailer_of(page);
        trailer.magic == page_magic && trailer.version != page_version)
        ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
                errmsg("index \"%s\" has a page of format version %d",
                       RelationGetRelationName(index_), trailer.version),
                errdetail("This release of partials reads version %d.", page_version),
                hint_to_rebuild(index_));
    report_damage(index_, block, "The page is not of the kind that belongs there.");
}

void Pin::release() {
    if (std::exchange(block_, InvalidBlockNumber) != InvalidBlockNumber)
        ReleaseBuffer(buffer_);
}

char *Pin::register_page(GenericXLogState *record, PageKind kind) const {
    const bool is_fresh = !is_of_kind(BufferGetPage(buffer_), kind);
    Page page = GenericXLogRegisterBuffer(record, buffer_, is_fresh ? GENERIC_XLOG_FULL_IMAGE : 0);
    if (is_fresh)
        start_page(page, kind);
    return page + payload_offset;
}

void extend(Relation index) {
    ReleaseBuffer(ReadBuffer(index, P_NEW));
}

Meta read_meta(Relation index) {
    Pin pin(index);
    Meta meta;
    memcpy(&meta, pin.lock(meta_block, BUFFER_LOCK_SHARE, PageKind::meta), sizeof meta);
    pin.unlock();
    pin.release();
    if (meta.checksum != meta_checksum(meta) || meta.pages_per_range < 1 ||
        meta.pages_per_range > max_pages_per_range || meta.extent_count > meta.extents.size())
        report_damage(index, meta_block, "The meta page does not match its checksum.");
    return meta;
}

void write_meta(Relation index, Meta meta) {
    meta.checksum = meta_checksum(meta);
    Pin pin(index);
    pin.lock(meta_block, BUFFER_LOCK_EXCLUSIVE);
    pin.change(PageKind::meta, [&](char *payload) { memcpy(payload, &meta, sizeof meta); });
    pin.unlock();
    pin.release();
}

// A generic record is never written for an unlogged index, but its initial fork must have one.
void start_fork(Relation index, ForkNumber fork, Meta meta) {
    meta.checksum = meta_checksum(meta);
    const Buffer buffer = ReadBufferExtended(index, fork, P_NEW, RBM_NORMAL, nullptr);
    if (BufferGetBlockNumber(buffer) != meta_block)
        elog(ERROR, "index \"%s\" already contains data", RelationGetRelationName(index));
    LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
    START_CRIT_SECTION();
    start_page(BufferGetPage(buffer), PageKind::meta);
    memcpy(BufferGetPage(buffer) + payload_offset, &meta, sizeof meta);
    MarkBufferDirty(buffer);
    if (fork == INIT_FORKNUM || RelationNeedsWAL(index))
        log_newpage_buffer(buffer, true);
    END_CRIT_SECTION();
    UnlockReleaseBuffer(buffer);
}

} // namespace partials::index
