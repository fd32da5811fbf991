#include "pg/datum.hpp"

extern "C" {
#include "utils/memutils.h"
}

namespace partials {
namespace {

Datum joined_varlena(Bytes head, Bytes tail) {
    const size_t size = VARHDRSZ + head.size() + tail.size();
    check_varlena_size(size);
    auto *value = static_cast<uint8_t *>(ContextWorkspace().allocate(size, alignof(int32)));
    SET_VARSIZE(value, size);
    std::ranges::copy(tail, std::ranges::copy(head, value + VARHDRSZ).out);
    return PointerGetDatum(value);
}

Datum numeric_from(std::initializer_list<uint16_t> header, Bytes groups = {}) {
    return joined_varlena({reinterpret_cast<const uint8_t *>(header.begin()), 2 * header.size()},
                          groups);
}

} // namespace

void check_varlena_size(size_t size) {
    if (size > MaxAllocSize)
        throw Error(sqlstate::limit_exceeded, "value is too large to be stored",
                    "It needs " + std::to_string(size) + " bytes, and a value may have 1 GB.",
                    "Group the rows more finely.");
}

Datum varlena_datum(Bytes content) {
    return joined_varlena(content, {});
}

Datum written_datum(const ByteWriter &out) {
    const std::span<uint8_t> value = out.with_margin();
    check_varlena_size(value.size());
    SET_VARSIZE(value.data(), value.size());
    return PointerGetDatum(value.data());
}

// The inverse of NumericView::parse. Like the server, it uses the short header wherever it can.
Datum numeric_datum(const Extended<Decimal> &value) {
    if (value.category == Category::nan)
        return numeric_from({0xC000});
    if (value.category == Category::positive_infinity)
        return numeric_from({0xD000});
    if (value.category == Category::negative_infinity)
        return numeric_from({0xF000});

    const DigitGroups digits(value.value);
    const NumericView view = digits.view();
    const Bytes groups(view.groups, 2 * static_cast<size_t>(view.length));
    if (view.weight > PG_INT16_MAX || view.scale > numeric_max_scale)
        throw Error(sqlstate::out_of_range, "value overflows numeric format",
                    "The exact result has more digits than numeric can hold.",
                    "Scale the values down first.");
    if (view.scale <= 0x3F && view.weight >= -0x40 && view.weight <= 0x3F) {
        const int header =
            (view.negative ? 0xA000 : 0x8000) | view.scale << 7 | (view.weight & 0x7F);
        return numeric_from({static_cast<uint16_t>(header)}, groups);
    }
    const int header = (view.negative ? 0x4000 : 0) | view.scale;
    return numeric_from({static_cast<uint16_t>(header), static_cast<uint16_t>(view.weight)},
                        groups);
}

} // namespace partials
