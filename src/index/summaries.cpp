#include "index/summaries.hpp"

#include "index/space.hpp"
#include "pg/executor/access_method.hpp"

namespace partials::index {

Summaries::Summaries(Relation table, Relation index, Cells &cells)
    : index_(index), meta_(read_meta(index)),
      is_usable_(meta_.shape == Roles(index).shape() && all_visible_holds_for_every_snapshot()),
      directory_(index, meta_), map_(table, meta_.pages_per_range), data_(index),
      decoder_(index, cells), copy_(static_cast<char *>(palloc(capacity_))) {}

// The map comes first. A page that it shows all-visible has had its steps 3 and 4 by then.
Entry Summaries::current_entry(uint32 range) {
    if (!is_usable_ || range >= directory_.size())
        return {};
    const PageSet all_visible = map_.all_visible(range);
    const Entry entry = directory_.read(range);
    return entry.covered.is_within(all_visible) ? entry : Entry{};
}

bool Summaries::load(uint32 range, const Entry &entry) {
    if (const size_t needed = entry.length + CellDecoder::margin; needed > capacity_) {
        copy_ = static_cast<char *>(repalloc(copy_, std::bit_ceil(needed)));
        capacity_ = std::bit_ceil(needed);
    }
    copy_summary(data_, entry, copy_);
    memset(copy_ + entry.length, 0, CellDecoder::margin);
    if (!directory_.still_has(range, entry))
        return false;
    if ((entry.length > 0 && checksum_of(0, copy_, entry.length) != entry.summary_checksum) ||
        !decoder_.decode(copy_, entry.length, static_cast<int>(entry.cells)))
        report_damage(index_, entry.address / payload_size,
                      "The summary that starts there does not match its checksum.");
    return true;
}

void Summaries::close() {
    data_.release();
    map_.close();
    directory_.close();
}

} // namespace partials::index
