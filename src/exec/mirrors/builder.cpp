#include <utility>

#include "exec/mirrors/builder.hpp"

#include "exec/mirrors/sent_parts.hpp"
#include "exec/mirrors/witnesses.hpp"
#include "pg/varlena.hpp"

extern "C" {
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"
}

namespace partials::mirrors {
namespace {

// The fused scan may load so many bytes past the end of a value.
constexpr size_t margin = 16;

Storage storage_of(TupleDesc columns, int index) {
    return {TupleDescAttr(columns, index)->attlen, TupleDescAttr(columns, index)->attbyval};
}

std::string_view image_of(Datum value, int length) {
    return {DatumGetPointer(value), datumGetSize(value, false, length)};
}

} // namespace

Builder::Builder(const MirrorShape &shape, TupleDesc columns)
    : shape_(shape), columns_(columns), key_width_(static_cast<int>(shape.key.size())),
      finder_(shape.key, &KeyColumn::dimension) {}

Entries Builder::entries() const {
    return {shape_.key.data(),
            key_width_,
            key_width_ + shape_.carried,
            slots_.data(),
            static_cast<uint32>(slots_.size() - 1),
            fields_.data(),
            arena_.data()};
}

bool Builder::fits(size_t more) {
    if (flaw_ == Image::Flaw::none && memory_->mem_allocated + sent_size_ + more > limit_)
        flaw_ = Image::Flaw::too_large;
    return flaw_ == Image::Flaw::none;
}

// False for a key that no fact can have: one with a null, or too wide an integer.
bool Builder::take_key(const TupleTableSlot *row) {
    for (int index = 0; index < key_width_; ++index) {
        const KeyColumn &column = shape_.key[index];
        const Datum value = finder_.key()[index] = row->tts_values[index];
        if (row->tts_isnull[index] ||
            (column.equality == KeyColumn::Equality::word &&
             column.fact.storage.length < column.dimension.storage.length &&
             word_of(value, column.fact.storage.length) !=
                 word_of(value, column.dimension.storage.length)))
            return false;
    }
    return true;
}

bool Builder::add(TupleTableSlot *row) {
    slot_getallattrs(row);
    if (!take_key(row))
        return true;
    uint32 &slot = slots_[finder_.slot_in(entries())];
    if (slot == 0) {
        slot = ++key_count_;
        add_entry(row);
    } else {
        const auto entry = static_cast<int32>(slot - 1);
        for (int number = 0; number < shape_.carried; ++number)
            if (carried_field(row, number) != entries().field(entry, key_width_ + number) && fits())
                flaw_ = Image::Flaw::ambiguous;
        if (shape_.has_labels)
            labels_[entry] = links_.intern(bytes_of(Link{labelled_row(row), labels_[entry]})) + 1;
    }
    if (2 * static_cast<size_t>(key_count_) > slots_.size() && fits(slots_.size_bytes()))
        grow();
    return fits();
}

void Builder::add_entry(const TupleTableSlot *row) {
    for (int index = 0; index < key_width_; ++index) {
        const Storage storage = shape_.key[index].dimension.storage;
        const Datum value = finder_.key()[index];
        if (storage.by_value)
            fields_.add(value);
        else if (const std::string_view bytes = image_of(value, storage.length); fits(bytes.size()))
            fields_.add(arena_.add(bytes));
    }
    for (int number = 0; number < shape_.carried; ++number)
        fields_.add(carried_field(row, number));
    if (shape_.has_labels)
        labels_.add(labelled_row(row));
}

void Builder::grow() {
    const std::span<uint32> old = std::exchange(slots_, doubled(slots_));
    pfree(old.data());
    const Entries table = entries();
    for (int32 entry = 0; entry < key_count_; ++entry) {
        CHECK_FOR_INTERRUPTS();
        for (int index = 0; index < key_width_; ++index)
            finder_.key()[index] = table.key(entry, index);
        uint32 slot = finder_.hash() & table.mask;
        while (slots_[slot] != 0)
            slot = (slot + 1) & table.mask;
        slots_[slot] = entry + 1;
    }
}

uint64 Builder::carried_field(const TupleTableSlot *row, int number) {
    const int column = key_width_ + number;
    if (row->tts_isnull[column])
        return 0;
    const Storage storage = storage_of(columns_, column);
    Datum value = row->tts_values[column];
    if (storage.by_value)
        return arena_.intern(bytes_of(word_of(value, storage.length)));
    if (storage.length == -1)
        value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
    const std::string_view bytes = image_of(value, storage.length);
    return fits(bytes.size()) ? arena_.intern(bytes) : 0;
}

// Rows are told apart by their bytes. The merge brings together those that are equal all the same.
uint32 Builder::labelled_row(const TupleTableSlot *row) {
    const int first = key_width_ + shape_.carried;
    size_t size = 0;
    for (int column = first; column < columns_->natts; ++column) {
        const Storage storage = storage_of(columns_, column);
        size += datumEstimateSpace(row->tts_values[column], row->tts_isnull[column],
                                   storage.by_value, storage.length);
    }
    if (!fits(size))
        return 0;
    char *const start = static_cast<char *>(palloc(size));
    char *end = start;
    for (int column = first; column < columns_->natts; ++column) {
        const Storage storage = storage_of(columns_, column);
        datumSerialize(row->tts_values[column], row->tts_isnull[column], storage.by_value,
                       storage.length, &end);
    }
    return arena_.intern({start, size});
}

void Builder::number_labels() {
    for (uint32 &held : labels_.items()) {
        CHECK_FOR_INTERRUPTS();
        uint32 list = held;
        uint32 &label = list % 2 == 0 ? arena_.mark(list) : links_.mark(list - 1);
        if (label == 0) {
            label = ++label_count_;
            while (list % 2 != 0 && fits()) {
                const Link &link = *reinterpret_cast<const Link *>(links_.data() + list - 1);
                members_.add({label_count_, link.row});
                list = link.rest;
            }
            members_.add({label_count_, list});
        }
        held = label;
    }
}

void Builder::add_parts(EState *estate) {
    const int count = shape_.first_witness(shape_.pruned_tables.size());
    memset(parts_.extend(count), 0, count * sizeof(Part));
    for (size_t index = 0; index < shape_.pruned_tables.size(); ++index) {
        const PrunedTable &pruned = shape_.pruned_tables[index];
        if (!find_witnesses(entries(), key_count_, pruned, estate,
                            &parts_[shape_.first_witness(index)]))
            flaw_ = Image::Flaw::too_large;
    }
    if (!shape_.travels)
        return;
    const List *texts = sent_parts({shape_, entries(), key_count_, labels_.data(), columns_});
    for (int number = 0; number < list_length(texts); ++number)
        if (text *part = nth<text>(texts, number)) {
            parts_[number] = {arena_.size() + sent_size_, true, false};
            sent_ = lappend(sent_, part);
            sent_size_ += MAXALIGN(VARSIZE(part));
        }
}

Image *Builder::flattened(MemoryContext result) const {
    auto *carried = static_cast<Storage *>(palloc(shape_.carried * sizeof(Storage)));
    for (int number = 0; number < shape_.carried; ++number)
        carried[number] = storage_of(columns_, key_width_ + number);
    Image header{0,
                 flaw_,
                 key_count_,
                 label_count_,
                 static_cast<int32>(members_.size()),
                 key_width_,
                 shape_.carried,
                 entries().mask,
                 {}};
    const std::pair<uint32 *, std::span<const std::byte>> sections[] = {
        {&header.sections.columns, std::as_bytes(shape_.key)},
        {&header.sections.carried, std::as_bytes(std::span(carried, shape_.carried))},
        {&header.sections.slots, std::as_bytes(slots_)},
        {&header.sections.fields, std::as_bytes(fields_.items())},
        {&header.sections.labels, std::as_bytes(labels_.items())},
        {&header.sections.members, std::as_bytes(members_.items())},
        {&header.sections.parts, std::as_bytes(parts_.items())},
        {&header.sections.arena, std::as_bytes(std::span(arena_.data(), arena_.size()))},
    };
    size_t size = MAXALIGN(sizeof header);
    for (const auto &[offset, bytes] : sections)
        *offset = std::exchange(size, size + MAXALIGN(bytes.size()));
    auto *start = static_cast<char *>(MemoryContextAllocZero(result, size + sent_size_ + margin));
    memcpy(start, &header, sizeof header);
    for (const auto &[offset, bytes] : sections)
        memcpy(start + *offset, bytes.data(), bytes.size());
    for (const text *part : each<text>(sent_))
        memcpy(start + std::exchange(size, size + MAXALIGN(VARSIZE(part))), part, VARSIZE(part));
    SET_VARSIZE(start, size + margin);
    return reinterpret_cast<Image *>(start);
}

Image *Builder::finish(EState *estate, MemoryContext result) {
    if (fits())
        number_labels();
    if (fits())
        add_parts(estate);
    if (fits())
        return flattened(result);
    auto *flawed = static_cast<Image *>(MemoryContextAllocZero(result, sizeof(Image)));
    SET_VARSIZE(flawed, sizeof(Image));
    flawed->flaw = flaw_;
    return flawed;
}

} // namespace partials::mirrors
