#include <algorithm>
#include <numeric>

#include "exec/mirrors/sent_parts.hpp"

#include "exec/mirrors/arena.hpp"
#include "pg/catalog/foreign.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/varlena.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
}

namespace partials::mirrors {
namespace {

template <typename T>
std::span<T> array_of(size_t count) {
    return {static_cast<T *>(palloc(count * sizeof(T))), count};
}

// The text of an array, or of a JSON array or object.
class Listing {
public:
    explicit Listing(char opening) : closing_(opening == '[' ? ']' : '}') {
        initStringInfo(&text_);
        appendStringInfoSpaces(&text_, VARHDRSZ);
        appendStringInfoChar(&text_, opening);
    }

    // Where the next item goes.
    StringInfo item() {
        CHECK_FOR_INTERRUPTS();
        if (text_.len > VARHDRSZ + 1)
            appendStringInfoCharMacro(&text_, ',');
        return &text_;
    }

    void add_integer(int64 value) {
        enlargeStringInfo(item(), MAXINT8LEN + 1);
        text_.len += pg_lltoa(value, text_.data + text_.len);
    }

    void add_array_string(std::string_view string) {
        appendStringInfoChar(item(), '"');
        for (const char byte : string) {
            if (byte == '"' || byte == '\\')
                appendStringInfoChar(&text_, '\\');
            appendStringInfoCharMacro(&text_, byte);
        }
        appendStringInfoChar(&text_, '"');
    }

    text *finish() {
        appendStringInfoChar(&text_, closing_);
        SET_VARSIZE(text_.data, text_.len);
        return reinterpret_cast<text *>(text_.data);
    }

private:
    StringInfoData text_;
    char closing_;
};

text *array_text(Oid type, std::span<Datum> values) {
    if (is_integer_type(type)) {
        Listing listing('{');
        for (const Datum value : values)
            listing.add_integer(static_cast<int64>(value));
        return listing.finish();
    }
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(type, &length, &by_value, &alignment);
    const ArrayType *array = construct_array(values.data(), static_cast<int>(values.size()), type,
                                             length, by_value, alignment);
    return cstring_to_text(unambiguous_text(get_array_type(type), PointerGetDatum(array)));
}

// The text that a shard makes of any key equal to this one.
std::string_view canonical_text(const KeyColumn &column, Datum value) {
    if (column.dimension.type == NUMERICOID)
        return DatumGetCString(
            DirectFunctionCall1(numeric_out, DirectFunctionCall1(numeric_trim_scale, value)));
    if (column.equality == KeyColumn::Equality::word)
        return DatumGetCString(DirectFunctionCall1(enum_out, value));
    return significant_bytes(column, value);
}

class PartWriter {
public:
    explicit PartWriter(const Contents &contents)
        : contents_(contents), shape_(contents.shape), entries_(contents.entries),
          scratch_(array_of<Datum>(contents.key_count)) {
        for (int number = 0; number < shape_.first_witness(0); ++number)
            parts_ = lappend(parts_, nullptr);
    }

    List *write() {
        positions_ = positions_in_column(0);
        for (int column = 1; column < entries_.column_count; ++column)
            pair_with(column, positions_in_column(column));
        if (shape_.may_be_dense() && contents_.key_count > 0)
            count_from_least();
        if (shape_.has_labels)
            set(shape_.labels_part(),
                by_position([&](int32 entry) { return contents_.labels[entry]; }));
        for (int number = 0; number < shape_.carried; ++number)
            write_carried(number);
        return parts_;
    }

private:
    void set(int number, text *part) { lfirst(list_nth_cell(parts_, number)) = part; }

    // Leaves the positions as they are if the keys are far apart, or a date is infinite.
    void count_from_least() {
        const auto key_of = [&](int32 entry) {
            return static_cast<int64>(entries_.field(entry, 0));
        };
        int64 least = key_of(0);
        int64 greatest = least;
        for (int32 entry = 1; entry < contents_.key_count; ++entry) {
            least = std::min(least, key_of(entry));
            greatest = std::max(greatest, key_of(entry));
        }
        const Oid type = shape_.key[0].fact.type;
        const uint64 span = static_cast<uint64>(greatest) - static_cast<uint64>(least);
        if (span >= widest_dense_spacing * positions_.size() ||
            (type == DATEOID && (DATE_NOT_FINITE(least) || DATE_NOT_FINITE(greatest))))
            return;
        for (int32 entry = 0; entry < contents_.key_count; ++entry)
            positions_[entry] = static_cast<int32>(key_of(entry) - least + 1);
        pfree(scratch_.data());
        scratch_ = array_of<Datum>(span + 1);
        std::ranges::fill(scratch_, 0);
        set(shape_.least_part(), cstring_to_text(unambiguous_text(type, least)));
        set(shape_.greatest_part(), cstring_to_text(unambiguous_text(type, greatest)));
    }

    template <typename Value>
    text *by_position(Value value_of) {
        for (int32 entry = 0; entry < contents_.key_count; ++entry)
            scratch_[positions_[entry] - 1] = value_of(entry);
        return array_text(INT4OID, scratch_);
    }

    // Each entry's position among the distinct values, which become the part.
    template <typename Value>
    std::span<int32> sorted_positions(int part, Oid type, Storage storage, Value value_of) {
        const auto is_before = [&](int32 left, int32 right) {
            const Datum a = value_of(left);
            const Datum b = value_of(right);
            return storage.by_value
                       ? static_cast<int64>(a) < static_cast<int64>(b)
                       : memcmp(DatumGetPointer(a), DatumGetPointer(b), storage.length) < 0;
        };
        const std::span<int32> order = array_of<int32>(scratch_.size());
        std::iota(order.begin(), order.end(), 0);
        if (!std::ranges::is_sorted(order, is_before))
            std::ranges::sort(order, is_before);
        const std::span<int32> positions = array_of<int32>(order.size());
        int32 distinct = 0;
        for (size_t index = 0; index < order.size(); ++index) {
            if (index == 0 || is_before(order[index - 1], order[index]))
                scratch_[distinct++] = value_of(order[index]);
            positions[order[index]] = distinct;
        }
        pfree(order.data());
        set(part, array_text(type, scratch_.first(distinct)));
        return positions;
    }

    std::span<int32> text_positions(int column) {
        const std::span<int32> positions = array_of<int32>(scratch_.size());
        Arena seen;
        Listing array('{');
        Listing object('{');
        uint32 distinct = 0;
        for (int32 entry = 0; entry < contents_.key_count; ++entry) {
            const std::string_view key =
                canonical_text(shape_.key[column], entries_.key(entry, column));
            uint32 &position = seen.mark(seen.intern(key));
            if (position == 0) {
                position = ++distinct;
                array.add_array_string(key);
                char *terminated = pnstrdup(key.data(), key.size());
                StringInfo member = object.item();
                escape_json(member, terminated);
                appendStringInfo(member, ":%u", position);
                pfree(terminated);
            }
            positions[entry] = static_cast<int32>(position);
        }
        set(MirrorShape::distinct_part(column), array.finish());
        if (shape_.has_labels || shape_.carried > 0 || entries_.column_count > 1)
            set(MirrorShape::positions_part(column), object.finish());
        return positions;
    }

    std::span<int32> positions_in_column(int column) {
        const KeyColumn &key = shape_.key[column];
        if (key.search == KeyColumn::Search::text)
            return text_positions(column);
        return sorted_positions(MirrorShape::distinct_part(column), key.fact.type, key.fact.storage,
                                [&](int32 entry) { return entries_.key(entry, column); });
    }

    void pair_with(int column, std::span<const int32> own) {
        positions_ = sorted_positions(
            MirrorShape::pairs_part(column), INT8OID, {sizeof(int64), true}, [&](int32 entry) {
                return static_cast<Datum>(positions_[entry] * MirrorShape::pair_factor +
                                          own[entry]);
            });
    }

    // Each distinct value is sent once. NULL is number 0, which is no place in an array, and which
    // JSON has as a null.
    void write_carried(int number) {
        const int column = entries_.column_count + number;
        const auto *attribute = TupleDescAttr(contents_.columns, column);
        const Oid type = getBaseType(attribute->atttypid);
        Arena seen;
        Growing<Datum> values;
        set(shape_.numbers_part(number), by_position([&](int32 entry) -> uint32 {
                const uint64 offset = entries_.field(entry, column);
                if (offset == 0)
                    return 0;
                uint32 &known = seen.mark(seen.intern(bytes_of(offset)));
                if (known == 0) {
                    const char *place = entries_.arena + offset;
                    values.add(attribute->attbyval ? *reinterpret_cast<const Datum *>(place)
                                                   : PointerGetDatum(place));
                    known = values.size();
                }
                return known;
            }));
        if (travels_in_array(type))
            return set(shape_.values_part(number), array_text(type, values.items()));
        Listing listing('[');
        appendStringInfoString(listing.item(), "null");
        for (const Datum value : values.items())
            escape_json(listing.item(), unambiguous_text(type, value));
        set(shape_.values_part(number), listing.finish());
    }

    const Contents &contents_;
    const MirrorShape &shape_;
    const Entries &entries_;
    std::span<Datum> scratch_;   // one for each position
    std::span<int32> positions_; // of each entry, by the columns so far
    List *parts_ = NIL;
};

} // namespace

List *sent_parts(const Contents &contents) {
    return PartWriter(contents).write();
}

} // namespace partials::mirrors
