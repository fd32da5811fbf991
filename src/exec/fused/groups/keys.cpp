#include <functional>
#include <string_view>

#include "exec/fused/groups/keys.hpp"

#include "exec/fused/groups/canonical.hpp"
#include "exec/fused/source/packed.hpp"
#include "pg/trees/walk.hpp"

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

bool is_long(const char *words) {
    return load<Packed>(words).length == Packed::long_value;
}

uint64 mix(uint64 hash, uint64 word) {
    constexpr uint64 odd = 0xD6E8FEB86659FD93;
    hash = (hash ^ word) * odd;
    return (hash ^ hash >> 32) * odd;
}

} // namespace

void append_aligned(StringInfo out, std::string_view bytes) {
    appendBinaryStringInfo(out, bytes.data(), static_cast<int>(bytes.size()));
    appendStringInfoSpaces(out, static_cast<int>(INTALIGN(bytes.size()) - bytes.size()));
}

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
    Vector own; // the input, where that is not the operand's
    Rows long_rows;
};

int Keys::words_for(Oid type) {
    const Encoding encoding = encoding_for(get_typlen(type), get_typbyval(type));
    return encoding == Encoding::narrow ? 1 : encoding == Encoding::pair ? 3 : 2;
}

Keys::Keys(Scope &scope, const List *expressions, MemoryContext memory, size_t limit,
           bool canonical)
    : scope_(scope), memory_(memory), canonical_(canonical),
      long_values_(memory, limit, 1, sizeof(char *)) {
    for (Expr *expression : each<Expr>(expressions)) {
        keys_ = lappend(keys_, make<Key>(scope, expression, word_count_));
        word_count_ += words_for(exprType(as_node(expression)));
    }
    words_ = static_cast<KeyWords *>(palloc(sizeof(KeyWords) * word_count_));
}

size_t Keys::evaluate(const List *stand_ins) {
    for (int index = 0; index < list_length(keys_); ++index) {
        Key *key = nth<Key>(keys_, index);
        Expression *operand = stand_ins != NIL ? nth<Expression>(stand_ins, index) : &key->operand;
        key->input = &operand->values_within_budget();
    }
    for (Key *key : each<Key>(keys_))
        if (canonical_ && key->encoding == Encoding::bytes)
            make_canonical(*key);
    const Rows &rows = scope_.batch.live;
    for (Key *key : each<Key>(keys_)) {
        const Vector &input = *key->input;
        KeyWords *words = words_ + key->first_word;
        scope_.batch.read_ahead.step();
        switch (key->encoding) {
        case Encoding::narrow:
            // The server extends an OID with its sign in some places, and with zeros in others.
            rows.each([&](int row) {
                words[0][row] =
                    input.nulls[row] ? narrow_null : int64{static_cast<int32>(input.values[row])};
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
            break;
        }
    }
    return growth_by_long_values();
}

void Keys::make_canonical(Key &key) {
    MemoryContext caller = MemoryContextSwitchTo(scope_.batch_memory);
    const Vector &input = *std::exchange(key.input, &key.own);
    for (const int row : scope_.batch.live) {
        key.own.nulls[row] = input.nulls[row];
        key.own.values[row] = input.values[row];
        if (input.nulls[row] || likely(!needs_canonical_copy(DatumGetPointer(input.values[row]))))
            continue;
        key.own.values[row] = canonical_copy(input.values[row]);
        if (scope_.is_over_budget()) {
            scope_.batch.end_after(row);
            break;
        }
    }
    MemoryContextSwitchTo(caller);
}

size_t Keys::growth_by_long_values() const {
    int long_values = 0;
    size_t long_bytes = 0;
    for (const Key *key : each<Key>(keys_)) {
        long_values += key->long_rows.count;
        for (const int row : key->long_rows)
            long_bytes += image_of(DatumGetPointer(key->input->values[row]), key->length).size();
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

uint64 Keys::export_record(const char *record, int seed, StringInfo tail) const {
    uint64 hash = mix(0, seed + 1);
    int word = 0;
    const auto mix_words_before = [&](int end) {
        for (; word < end; ++word)
            hash = mix(hash, load<uint64>(record + word * sizeof(uint64)));
    };
    for (const Key *key : each<Key>(keys_)) {
        const char *words = record + key->first_word * sizeof(uint64);
        if (key->encoding != Encoding::bytes || !is_long(words))
            continue;
        const std::string_view value = image_of(load<const char *>(words), key->length);
        append_aligned(tail, value);
        mix_words_before(key->first_word);
        hash = mix(hash, std::hash<std::string_view>{}(value));
        ++word; // the value's address
    }
    mix_words_before(word_count_);
    return hash;
}

size_t Keys::import_records(const Rows &rows, const PerRow<const char *> &records,
                            PerRow<std::string_view> &tails) {
    for (int word = 0; word < word_count_; ++word)
        rows.each([&](int row) {
            words_[word][row] = load<uint64>(records[row] + word * sizeof(uint64));
        });
    for (Key *key : each<Key>(keys_)) {
        if (key->encoding != Encoding::bytes)
            continue;
        key->input = &key->own;
        key->long_rows.select(rows, [&](int row) {
            return is_long(records[row] + key->first_word * sizeof(uint64));
        });
        for (const int row : key->long_rows) {
            key->own.values[row] = PointerGetDatum(tails[row].data());
            tails[row].remove_prefix(INTALIGN(image_of(tails[row].data(), key->length).size()));
        }
    }
    return growth_by_long_values();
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
