#include <functional>
#include <string_view>

#include "exec/fused/groups/keys.hpp"

#include "exec/fused/source/packed.hpp"
#include "pg/walk.hpp"

extern "C" {
#include "utils/lsyscache.h"
}

namespace partials::fused {

namespace {

enum class Encoding : uint8 {
    narrow, // one word: the value, or `narrow_null`
    word,   // two: the value, and whether it is null
    pair,   // three: sixteen bytes, and whether they are null
    bytes,  // two: `Packed`
};

constexpr uint64 narrow_null = uint64{1} << 32;

Encoding encoding_for(int16 length, bool by_value) {
    if (by_value)
        return length == sizeof(uint64) ? Encoding::word : Encoding::narrow;
    return length == sizeof(WordPair) ? Encoding::pair : Encoding::bytes;
}

Datum unpack(const Packed &packed, int16 length) {
    if (packed.length == Packed::long_value)
        return load<Datum>(packed.bytes.data());
    const size_t header = length == -1 ? VARHDRSZ : 0;
    auto *value = static_cast<char *>(palloc(header + sizeof(Packed)));
    memcpy(value + header, &packed, sizeof(Packed));
    if (length == -1)
        SET_VARSIZE(value, header + packed.length);
    return PointerGetDatum(value);
}

} // namespace

struct Keys::Key {
    Key(Scope &scope, Expr *expression, int first_word)
        : operand(scope, expression), first_word(first_word) {
        bool by_value = false;
        get_typlenbyval(exprType(as_node(expression)), &length, &by_value);
        encoding = encoding_for(length, by_value);
    }

    Expression operand;
    int first_word;
    int16 length = 0;
    Encoding encoding;
    const Vector *input = nullptr;
    Rows long_rows;
};

int Keys::words_for(Oid type) {
    const Encoding encoding = encoding_for(get_typlen(type), get_typbyval(type));
    return encoding == Encoding::narrow ? 1 : encoding == Encoding::pair ? 3 : 2;
}

Keys::Keys(Scope &scope, const List *expressions, MemoryContext memory, size_t limit)
    : scope_(scope), memory_(memory), long_values_(memory, limit, 1, sizeof(char *)) {
    for (Expr *expression : each<Expr>(expressions)) {
        keys_ = lappend(keys_, make<Key>(scope, expression, word_count_));
        word_count_ += words_for(exprType(as_node(expression)));
    }
    words_ = static_cast<KeyWords *>(palloc(sizeof(KeyWords) * word_count_));
}

size_t Keys::evaluate() {
    for (Key *key : each<Key>(keys_))
        key->input = &key->operand.values_within_budget();
    const Rows &rows = scope_.batch.live;
    int long_values = 0;
    size_t long_bytes = 0;
    for (Key *key : each<Key>(keys_)) {
        const Vector &input = *key->input;
        KeyWords *words = words_ + key->first_word;
        scope_.batch.read_ahead.step();
        switch (key->encoding) {
        case Encoding::narrow:
            rows.each([&](int row) {
                words[0][row] = input.nulls[row] ? narrow_null : input.values[row];
            });
            break;
        case Encoding::word:
            rows.each([&](int row) {
                words[0][row] = input.nulls[row] ? 0 : input.values[row];
                words[1][row] = input.nulls[row] ? 1 : 0;
            });
            break;
        case Encoding::pair:
            rows.each([&](int row) {
                const WordPair pair = input.nulls[row]
                                          ? WordPair{}
                                          : load<WordPair>(DatumGetPointer(input.values[row]));
                words[0][row] = pair[0];
                words[1][row] = pair[1];
                words[2][row] = input.nulls[row] ? 1 : 0;
            });
            break;
        case Encoding::bytes:
            encode_bytes(*key, input);
            long_values += key->long_rows.count;
            for (const int row : key->long_rows)
                long_bytes += image_of(DatumGetPointer(input.values[row]), key->length).size();
            break;
        }
    }
    // The allocator rounds a small request up to a power of two, and adds a header.
    return long_values == 0 ? 0 : 3 * long_bytes + long_values_.growth(long_values);
}

void Keys::encode_bytes(Key &key, const Vector &input) {
    const Batch &batch = scope_.batch;
    KeyWords *words = words_ + key.first_word;
    const int16 length = key.length;
    const Margin margin = batch.margin;
    int long_count = 0;
    batch.live.each([&](int row) {
        WordPair pair = mark(Packed::null);
        if (!input.nulls[row]) {
            const std::string_view contents =
                contents_of(DatumGetPointer(input.values[row]), length);
            if (contents.size() >= sizeof(Packed)) {
                key.long_rows.positions[long_count++] = row;
                return;
            }
            pair = pack(contents, margin);
        }
        words[0][row] = pair[0];
        words[1][row] = pair[1];
    });
    key.long_rows.count = long_count;
}

const KeyWords *Keys::words() {
    for (Key *key : each<Key>(keys_))
        if (!key->long_rows.empty())
            intern(*key);
    return words_;
}

void Keys::intern(Key &key) {
    KeyWords *words = words_ + key.first_word;
    const auto image = [&](int row) {
        return image_of(DatumGetPointer(key.input->values[row]), key.length);
    };
    // Keys share the table, but must not share a value: its type decides how it is measured.
    for (const int row : key.long_rows) {
        const uint64 hash = std::hash<std::string_view>{}(image(row));
        words[0][row] = (hash << 16) | static_cast<uint16>(key.length);
    }

    // A value whose hash belongs to another tries the next hash.
    Rows &unplaced = key.long_rows;
    while (!unplaced.empty()) {
        long_values_.find(words, unplaced, long_records_);
        unplaced.select(unplaced, [&](int row) {
            const std::string_view value = image(row);
            char *&copy = *reinterpret_cast<char **>(long_records_[row] + sizeof(uint64));
            if (copy == nullptr) {
                copy = static_cast<char *>(MemoryContextAlloc(memory_, value.size()));
                value.copy(copy, value.size());
            } else if (image_of(copy, key.length) != value) {
                words[0][row] += uint64{1} << 16;
                return true;
            }
            words[0][row] = PointerGetDatum(copy);
            words[1][row] = mark(Packed::long_value)[1];
            return false;
        });
    }
}

int Keys::output(const char *record, TupleTableSlot *slot) const {
    int column = 0;
    for (const Key *key : each<Key>(keys_)) {
        const char *words = record + key->first_word * sizeof(uint64);
        Datum &value = slot->tts_values[column];
        bool &is_null = slot->tts_isnull[column++];
        switch (key->encoding) {
        case Encoding::narrow:
            value = load<Datum>(words);
            is_null = value == narrow_null;
            break;
        case Encoding::word:
            value = load<Datum>(words);
            is_null = load<uint64>(words + sizeof(uint64)) != 0;
            break;
        case Encoding::pair:
            value = PointerGetDatum(words);
            is_null = load<uint64>(words + sizeof(WordPair)) != 0;
            break;
        case Encoding::bytes:
            const auto packed = load<Packed>(words);
            is_null = packed.length == Packed::null;
            value = is_null ? 0 : unpack(packed, key->length);
            break;
        }
    }
    return column;
}

} // namespace partials::fused
