#include <algorithm>

#include "index/space.hpp"

extern "C" {
#include "miscadmin.h"
}

namespace partials::index {

namespace {

// Calls `visit(block, offset in its payload, offset in the run, length)` for each page of a run.
template <typename Visit>
void each_part(uint64 address, size_t length, Visit visit) {
    for (size_t done = 0; done < length;) {
        const size_t offset = (address + done) % payload_size;
        const size_t part = std::min(length - done, payload_size - offset);
        visit(static_cast<BlockNumber>((address + done) / payload_size), offset, done, part);
        done += part;
    }
}

} // namespace

void copy_summary(Pin &pin, const Entry &entry, char *into) {
    each_part(entry.address, entry.length,
              [&](BlockNumber block, size_t offset, size_t done, size_t length) {
                  memcpy(into + done, pin.lock(block, BUFFER_LOCK_SHARE, PageKind::data) + offset,
                         length);
                  pin.unlock();
              });
}

Space::Space(Relation index, const Meta &meta, Directory &directory, size_t memory)
    : index_(index), pin_(index), blocks_(RelationGetNumberOfBlocks(index)) {
    const uint64 size = uint64{blocks_} * payload_size;
    while (size / granule_ / 8 > memory)
        granule_ *= 2;
    used_ = static_cast<uint64 *>(palloc_extended((size / granule_ / 64 + 1) * sizeof(uint64),
                                                  MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO));
    const auto keep = [&](uint64 address, uint64 length) {
        if (address + length > size)
            report_damage(index, blocks_, "The file ends before pages that are in use.");
        mark_used(address, length);
    };
    keep(0, payload_size);
    for (uint32 extent = 0; extent < meta.extent_count; ++extent)
        keep(meta.extents[extent] * uint64{payload_size}, uint64{payload_size} << extent);
    for (uint64 range = 0; range < directory.size(); ++range) {
        CHECK_FOR_INTERRUPTS();
        if (const Entry entry = directory.read(range); entry.length > 0)
            keep(entry.address, entry.length);
    }
    mapped_ = end_;
}

void Space::mark_used(uint64 address, uint64 length) {
    const uint64 end = (address + length + granule_ - 1) / granule_;
    for (uint64 granule = address / granule_; granule < end; ++granule)
        used_[granule / 64] |= uint64{1} << granule % 64;
    end_ = std::max(end_, end);
}

// The first granule from here on that is used, or free; or the end of the map.
uint64 Space::next(uint64 from, bool used) const {
    for (; from < mapped_; from = (from | 63) + 1)
        if (const uint64 rest = (used ? used_[from / 64] : ~used_[from / 64]) >> from % 64)
            return std::min(from + std::countr_zero(rest), mapped_);
    return mapped_;
}

// A size is rounded up to four binary digits. So a summary that has grown a little fits its old
// place, and no size class searches a gap twice.
uint64 Space::allocate(size_t length) {
    const uint64 needed = (length + granule_ - 1) / granule_;
    const int shift = std::max(static_cast<int>(std::bit_width(needed)) - 4, 0);
    const uint64 digits = ((needed - 1) >> shift) + 1;
    const uint64 size = digits << shift;
    uint64 &start = searched_[uint64{8} * shift + digits];
    while ((start = next(start, false)) < mapped_) {
        const uint64 gap_end = next(start, true);
        if (gap_end - start >= size) {
            mark_used(start * granule_, size * granule_);
            return start * granule_;
        }
        start = gap_end;
    }
    end_ += size;
    return (end_ - size) * granule_;
}

uint64 Space::store(std::string_view bytes) {
    const uint64 address = allocate(bytes.size());
    each_part(address, bytes.size(),
              [&](BlockNumber block, size_t offset, size_t done, size_t length) {
                  for (; blocks_ <= block; ++blocks_)
                      extend(index_);
                  pin_.lock(block, BUFFER_LOCK_EXCLUSIVE);
                  pin_.change(PageKind::data,
                              [&](char *payload) { bytes.copy(payload + offset, length, done); });
                  pin_.unlock();
              });
    return address;
}

} // namespace partials::index
