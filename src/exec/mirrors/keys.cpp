#include "exec/mirrors/keys.hpp"

#include "pg/datum.hpp"

namespace partials::mirrors {

using Equality = KeyColumn::Equality;

Finder::Finder(std::span<const KeyColumn> columns, KeyColumn::Side KeyColumn::*side)
    : columns_(static_cast<KeyColumn *>(
                   memcpy(palloc(columns.size_bytes()), columns.data(), columns.size_bytes())),
               columns.size()),
      side_(side), functions_(static_cast<Functions *>(palloc(columns.size() * sizeof(Functions)))),
      key_(static_cast<Datum *>(palloc(columns.size() * sizeof(Datum)))) {
    for (size_t index = 0; index < columns.size(); ++index) {
        if (columns[index].equality != Equality::general)
            continue;
        fmgr_info((columns[index].*side).hash, &functions_[index].hash);
        fmgr_info((columns[index].*side).equality, &functions_[index].equality);
    }
}

// This also gives the value the form in which it is compared and stored.
uint64 Finder::hash_column(size_t index) const {
    const KeyColumn &column = columns_[index];
    const int length = (column.*side_).storage.length;
    Datum &value = key_[index];
    if (column.equality == Equality::word)
        return value = word_of(value, length);
    if (length == -1 && is_toasted(value))
        value = PointerGetDatum(PG_DETOAST_DATUM(value));
    if (column.equality == Equality::general)
        return DatumGetUInt32(FunctionCall1Coll(&functions_[index].hash, column.collation, value));
    return word_of_bytes(significant_bytes(column, value));
}

uint32 Finder::hash() const {
    uint64 word = hash_column(0);
    for (size_t index = 1; index < columns_.size(); ++index)
        word = (uint64{hash_of_word(word)} << 32) + hash_column(index);
    return hash_of_word(word);
}

bool Finder::has_key_of(const Entries &entries, int32 entry) const {
    for (size_t index = 0; index < columns_.size(); ++index) {
        const KeyColumn &column = columns_[index];
        const Datum own = key_[index];
        const Datum held = entries.key(entry, static_cast<int>(index));
        const bool is_equal =
            column.equality == Equality::word ? own == held
            : column.equality == Equality::general
                ? DatumGetBool(
                      FunctionCall2Coll(&functions_[index].equality, column.collation, own, held))
                : significant_bytes(column, own) == significant_bytes(column, held);
        if (!is_equal)
            return false;
    }
    return true;
}

uint32 Finder::slot_in(const Entries &entries) const {
    uint32 slot = hash() & entries.mask;
    while (entries.slots[slot] != 0 &&
           !has_key_of(entries, static_cast<int32>(entries.slots[slot] - 1)))
        slot = (slot + 1) & entries.mask;
    return slot;
}

} // namespace partials::mirrors
