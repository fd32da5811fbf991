// Fields of a jsonb, read where it lies. The server would first copy a short document to align it.
// The layout is described in utils/jsonb.h, and fixed by pg_upgrade's promise.
#include <charconv>
#include <optional>
#include <span>

#include "exec/fused/expressions/kernels/mapping.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/jsonb.h"
}

namespace partials::fused {

namespace {

using std::string_view;

struct Value {
    uint32 type; // a JENTRY_IS constant
    string_view bytes;
};

class Container {
public:
    explicit Container(const char *start)
        : header_(load<uint32>(start)), entries_(start + sizeof(uint32)) {}

    bool is_object() const { return (header_ & JB_FOBJECT) != 0; }
    bool is_array() const { return (header_ & (JB_FARRAY | JB_FSCALAR)) == JB_FARRAY; }
    uint32 size() const { return header_ & JB_CMASK; }

    // Keys come first, the shorter before the longer.
    [[gnu::always_inline]] std::optional<Value> field(string_view key) const {
        const char *data = entries_ + 2 * sizeof(JEntry) * size();
        for (uint32 index = 0, start = 0; index < size(); ++index) {
            const uint32 end = end_of(index, start);
            if (end - start > key.size())
                break;
            if (string_view(data + start, end - start) == key)
                return child(data, size() + index);
            start = end;
        }
        return std::nullopt;
    }

    std::optional<Value> element(uint32 index) const {
        if (index >= size())
            return std::nullopt;
        return child(entries_ + sizeof(JEntry) * size(), index);
    }

private:
    JEntry entry(uint32 index) const { return load<JEntry>(entries_ + sizeof(JEntry) * index); }

    uint32 end_of(uint32 index, uint32 start) const {
        return JBE_OFFLENFLD(entry(index)) + (JBE_HAS_OFF(entry(index)) ? 0 : start);
    }

    [[gnu::always_inline]] Value child(const char *data, uint32 index) const {
        uint32 start = 0;
        for (uint32 before = index; before-- > 0;) {
            start += JBE_OFFLENFLD(entry(before));
            if (JBE_HAS_OFF(entry(before)))
                break;
        }
        const uint32 end = end_of(index, start);
        const uint32 type = entry(index) & JENTRY_TYPEMASK;
        if (type == JENTRY_ISNUMERIC || type == JENTRY_ISCONTAINER)
            start = INTALIGN(start);
        return {type, {data + start, end - start}};
    }

    uint32 header_;
    const char *entries_;
};

// Room for the results of one batch.
class Results {
public:
    explicit Results(Scope &scope) : scope_(scope) {}

    // A varlena of both parts. False if the batch has had its share of memory.
    [[gnu::always_inline]] bool write(NullableDatum &result, string_view head, string_view body) {
        const size_t size = VARHDRSZ + head.size() + body.size();
        if (unlikely(batch_number_ != scope_.batch_number || size > room_) && !refill(size))
            return false;
        SET_VARSIZE(next_, size);
        head.copy(next_ + VARHDRSZ, head.size());
        char *place = next_ + VARHDRSZ + head.size();
        if (likely(body.size() <= Margin::size && scope_.batch.margin.follows(body.data())))
            memcpy(place, body.data(), Margin::size);
        else
            body.copy(place, body.size());
        result = {PointerGetDatum(next_), false};
        next_ += INTALIGN(size);
        room_ -= INTALIGN(size);
        return true;
    }

private:
    static constexpr size_t block_size = 4096;

    // The first block is kept from batch to batch.
    bool refill(size_t size) {
        if (std::exchange(batch_number_, scope_.batch_number) != scope_.batch_number) {
            next_ = first_block_.data();
            room_ = block_size;
        }
        if (size <= room_)
            return true;
        if (scope_.is_over_budget())
            return false;
        room_ = std::max<size_t>(INTALIGN(size), block_size);
        next_ =
            static_cast<char *>(MemoryContextAllocHuge(scope_.batch_memory, room_ + Margin::size));
        return true;
    }

    Scope &scope_;
    uint64 batch_number_ = 0;
    char *next_ = nullptr;
    size_t room_ = 0;
    alignas(int32) std::array<char, block_size + Margin::size> first_block_{};
};

using Digits = std::array<char, 24 + Margin::size>;

// As numeric_out() prints it. Empty for a number that is too wide.
string_view printed(string_view numeric, Digits &buffer) {
    alignas(int32) std::array<char, 32> aligned{};
    if (numeric.size() > aligned.size())
        return {};
    numeric.copy(aligned.data(), numeric.size());
    const FixedPoint value = read_numeric(PointerGetDatum(aligned.data()));
    if (value.scale == DecimalVector::wide)
        return {};
    char *const end = buffer.data() + buffer.size() - Margin::size;
    char *start = end;
    int64 rest = std::abs(value.units);
    for (int place = -value.scale; place <= 0 || rest != 0; ++place, rest /= 10) {
        if (place == 0 && value.scale > 0)
            *--start = '.';
        *--start = static_cast<char>('0' + rest % 10);
    }
    if (value.units < 0)
        *--start = '-';
    return {start, end};
}

[[gnu::always_inline]] inline bool as_text(NullableDatum &result, const Value &value,
                                           Results &results) {
    static constexpr std::array<char, 4 + Margin::size> truth{"true"};
    static constexpr std::array<char, 5 + Margin::size> falsehood{"false"};
    switch (value.type) {
    case JENTRY_ISSTRING:
        return results.write(result, {}, value.bytes);
    case JENTRY_ISNUMERIC: {
        Digits buffer{};
        const string_view digits = printed(value.bytes, buffer);
        return !digits.empty() && results.write(result, {}, digits);
    }
    case JENTRY_ISBOOL_TRUE:
        return results.write(result, {}, truth.data());
    case JENTRY_ISBOOL_FALSE:
        return results.write(result, {}, falsehood.data());
    default:
        return value.type == JENTRY_ISNULL;
    }
}

// A scalar on its own is stored as an array of one.
bool as_jsonb(NullableDatum &result, const Value &value, Results &results) {
    const std::array<uint32, 2> array{JB_FARRAY | JB_FSCALAR | 1,
                                      value.type | JENTRY_HAS_OFF |
                                          static_cast<uint32>(value.bytes.size())};
    const size_t wrapping = value.type == JENTRY_ISCONTAINER ? 0 : sizeof array;
    return results.write(result, {reinterpret_cast<const char *>(array.data()), wrapping},
                         value.bytes);
}

// `IsPath` is true for #> and #>>, whose steps also index arrays.
template <bool IsPath, auto Write>
class Extract {
public:
    bool prepare(const Constants &constants) {
        results_ = make<Results>(constants.scope);
        if (!IsPath) {
            steps_ = {make<string_view>(constants.text(1)), 1};
            return true;
        }
        ArrayType *path = DatumGetArrayTypeP(constants[1]);
        if (array_contains_nulls(path))
            return false;
        Datum *names = nullptr;
        int count = 0;
        deconstruct_array(path, TEXTOID, -1, false, TYPALIGN_INT, &names, nullptr, &count);
        steps_ = {static_cast<string_view *>(palloc(sizeof(string_view) * count)),
                  static_cast<size_t>(count)};
        for (int index = 0; index < count; ++index)
            steps_[index] = contents_of(DatumGetPointer(names[index]), -1);
        return count > 0;
    }

    bool operator()(NullableDatum &result, string_view document) const {
        result.isnull = true;
        std::optional<Value> value = Value{JENTRY_ISCONTAINER, document};
        for (const string_view step : steps_) {
            if (value->type != JENTRY_ISCONTAINER)
                return true;
            const Container container(value->bytes.data());
            if (container.is_object()) {
                value = container.field(step);
            } else if (IsPath && container.is_array()) {
                uint16 index = 0;
                const auto [end, error] = std::from_chars(step.begin(), step.end(), index);
                if (error != std::errc() || end != step.end())
                    return false;
                value = container.element(index);
            } else {
                return true;
            }
            if (!value)
                return true;
        }
        return Write(result, *value, *results_);
    }

private:
    std::span<string_view> steps_;
    Results *results_;
};

} // namespace

const Kernels jsonb_kernels{
    {by_rule<Extract<false, as_text>>, {F_JSONB_OBJECT_FIELD_TEXT}, varying<0>},
    {by_rule<Extract<false, as_jsonb>>, {F_JSONB_OBJECT_FIELD}, varying<0>},
    {by_rule<Extract<true, as_text>>, {F_JSONB_EXTRACT_PATH_TEXT}, varying<0>},
    {by_rule<Extract<true, as_jsonb>>, {F_JSONB_EXTRACT_PATH}, varying<0>},
};

} // namespace partials::fused
