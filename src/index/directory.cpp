#include "index/directory.hpp"

extern "C" {
#include "miscadmin.h"
}

namespace partials::index {

namespace {

uint32 entry_checksum(uint32 range, const Entry &entry, size_t size) {
    return checksum_of(range, &entry.state, size - sizeof entry.checksum);
}

} // namespace

Directory::Directory(Relation index, Meta &meta)
    : index_(index), meta_(meta),
      entry_size_(offsetof(Entry, covered) + (meta.pages_per_range + 63) / 64 * sizeof(uint64)),
      entries_per_page_(payload_size / entry_size_), pin_(index) {}

// An extent that a crash keeps out of the meta page is free space.
void Directory::reserve(uint64 ranges) {
    while (size() < ranges) {
        const BlockNumber first = RelationGetNumberOfBlocks(index_);
        uint32 range = size();
        for (BlockNumber page = 0; page < BlockNumber{1} << meta_.extent_count; ++page) {
            CHECK_FOR_INTERRUPTS();
            extend(index_);
            pin_.lock(first + page, BUFFER_LOCK_EXCLUSIVE);
            pin_.change(PageKind::directory, [&](char *payload) {
                for (uint32 slot = 0; slot < entries_per_page_; ++slot, ++range)
                    store(payload + slot * size_t{entry_size_}, range, {});
            });
            pin_.unlock();
        }
        meta_.extents[meta_.extent_count++] = first;
        write_meta(index_, meta_);
    }
}

BlockNumber Directory::block_of(uint32 range) const {
    const uint32 ordinal = range / entries_per_page_ + 1;
    return meta_.extents[std::bit_width(ordinal) - 1] + ordinal - std::bit_floor(ordinal);
}

const char *Directory::lock(uint32 range, int mode) {
    return pin_.lock(block_of(range), mode, PageKind::directory) +
           range % entries_per_page_ * size_t{entry_size_};
}

Entry Directory::lock_and_read(uint32 range, int mode) {
    Entry entry{};
    memcpy(static_cast<void *>(&entry), lock(range, mode), entry_size_);
    if (entry.checksum != entry_checksum(range, entry, entry_size_))
        report_damage(index_, block_of(range), "A range's entry does not match its checksum.");
    return entry;
}

void Directory::store(char *place, uint32 range, Entry entry) const {
    entry.checksum = entry_checksum(range, entry, entry_size_);
    memcpy(place, &entry, entry_size_);
}

void Directory::write(uint32 range, const Entry &entry) {
    pin_.change(PageKind::directory, [&](char *payload) {
        store(payload + range % entries_per_page_ * size_t{entry_size_}, range, entry);
    });
}

Entry Directory::read(uint32 range) {
    const Entry entry = lock_and_read(range, BUFFER_LOCK_SHARE);
    pin_.unlock();
    return entry;
}

bool Directory::still_has(uint32 range, const Entry &entry) {
    const auto *now = reinterpret_cast<const Entry *>(lock(range, BUFFER_LOCK_SHARE));
    const bool is_same = now->state == entry.state && now->generation == entry.generation;
    pin_.unlock();
    return is_same;
}

void Directory::begin_summary(uint32 range, const PageSet &pages) {
    Entry mark{};
    mark.state = State::building;
    mark.generation = lock_and_read(range, BUFFER_LOCK_EXCLUSIVE).generation + 1;
    mark.covered = pages;
    write(range, mark);
    pin_.unlock();
}

bool Directory::publish(uint32 range, Entry entry) {
    const Entry mark = lock_and_read(range, BUFFER_LOCK_EXCLUSIVE);
    const bool stands = mark.state == State::building;
    entry.generation = mark.generation;
    if (stands)
        write(range, entry);
    pin_.unlock();
    return stands;
}

void Directory::drop(uint32 range) {
    const Entry entry = lock_and_read(range, BUFFER_LOCK_EXCLUSIVE);
    Entry dropped{};
    dropped.generation = entry.generation;
    if (entry.state != State::none)
        write(range, dropped);
    pin_.unlock();
}

} // namespace partials::index
