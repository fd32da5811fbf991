#include "core/formats/bytes.hpp"

#include "core/error.hpp"

#include <algorithm>

namespace partials {

const char *name_of(StateKind kind) {
    switch (kind) {
    case StateKind::numeric_summary:
        return "numeric_summary";
    case StateKind::float_summary:
        return "float_summary";
    case StateKind::interval_summary:
        return "interval_summary";
    case StateKind::pair_summary:
        return "pair_summary";
    case StateKind::numeric_tally:
        return "numeric_tally";
    case StateKind::float_tally:
        return "float_tally";
    case StateKind::interval_tally:
        return "interval_tally";
    case StateKind::text_tally:
        return "text_tally";
    case StateKind::uuid_tally:
        return "uuid_tally";
    case StateKind::date_tally:
        return "date_tally";
    }
    return nullptr;
}

void refuse_inconsistent(StateKind kind, const std::string &detail) {
    throw Error(sqlstate::invalid_parameter, std::string("inconsistent ") + name_of(kind), detail,
                "Every part of a state must describe the same rows.");
}

void ByteReader::refuse(const char *detail) const {
    throw Error(sqlstate::invalid_binary, std::string("invalid binary data for ") + name_of(kind_),
                detail, "Use the bytes of a state of this type, whole and unchanged.");
}

void ByteReader::refuse_header() const {
    if (rest_.size() < 2)
        refuse("The state ends too early.");
    if (rest_[0] != format_version)
        refuse(("The format version is " + std::to_string(rest_[0]) +
                ", and this release reads version " + std::to_string(format_version) + ".")
                   .c_str());
    const char *actual = name_of(StateKind{rest_[1]});
    if (actual == nullptr)
        refuse("The bytes name no known type of state.");
    refuse((std::string("The bytes are a state of type ") + actual + ".").c_str());
}

uint64_t ByteReader::long_varint(uint8_t first) {
    uint64_t value = first & 0x7F;
    for (int shift = 7;; shift += 7) {
        const uint8_t next = byte();
        if (shift == 63 && next > 1)
            refuse("A number is longer than 64 bits.");
        if (next == 0)
            refuse("A number is not in its shortest form.");
        value |= uint64_t{next & 0x7FU} << shift;
        if (next < 0x80)
            return value;
    }
}

void ByteWriter::grow(size_t needed) {
    constexpr size_t usual_state = 128;
    constexpr size_t alignment = 8;
    const size_t capacity = std::max({needed, 2 * capacity_, usual_state});
    auto *buffer = static_cast<uint8_t *>(workspace_->allocate(capacity, alignment));
    if (buffer_ != nullptr) {
        std::memcpy(buffer, buffer_, size_);
        workspace_->deallocate(buffer_, capacity_, alignment);
    }
    buffer_ = buffer;
    capacity_ = capacity;
}

} // namespace partials
