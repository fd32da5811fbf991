#include <algorithm>

#include "core/summaries/numeric_summary.hpp"
#include "pg/datum.hpp"

#include "index/encoder.hpp"

#include "index/cells.hpp"

extern "C" {
#include "access/detoast.h"
#include "access/tupmacs.h"
#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
}

namespace partials::index {

namespace {

// A column before it is packed. A cell that is given no value gets the least.
class Integers {
public:
    void start(int cells) {
        values_ = static_cast<int64 *>(palloc(sizeof(int64) * cells));
        std::fill_n(values_, cells, PG_INT64_MIN);
    }

    void set(int cell, int64 value) {
        values_[cell] = value;
        bounds_ = {std::min(bounds_.least, value), std::max(bounds_.greatest, value)};
    }

    Bounds bounds() const { return bounds_.least <= bounds_.greatest ? bounds_ : Bounds{0, 0}; }
    size_t width() const { return Column::width_for(bounds().least, bounds().greatest); }

    void pack(int cells, char *into) const {
        const int64 least = bounds().least;
        const size_t bytes = width();
        for (int cell = 0; cell < cells; ++cell) {
            uint64 above = static_cast<uint64>(std::max(values_[cell], least)) - least;
            for (size_t byte = 0; byte < bytes; ++byte, above >>= 8)
                *into++ = static_cast<char>(above);
        }
    }

private:
    int64 *values_ = nullptr;
    Bounds bounds_{PG_INT64_MAX, PG_INT64_MIN};
};

// The columns for one column of the index, of which its role uses some.
struct Draft {
    Integers nulls, values;
    Integers counts, min, max, scales, summaries;
    std::array<Integers, 2> sums;
    std::array<Integers, 3> squares;
};

// Sets a cell's columns if its values are finite, and all might have been at one small scale.
bool set_narrow(Draft &draft, int cell, const NumericSummary &summary) {
    const int scale = summary.sum.scale;
    const auto fits = [&](const Decimal &extreme) {
        return extreme.scale == scale && extreme.units.is_small() &&
               extreme.units.small() == static_cast<int64>(extreme.units.small());
    };
    if (!summary.counts.all_finite() || scale > MeasureColumns::max_scale || !fits(summary.min) ||
        !fits(summary.max) || summary.squares.scale != 2 * scale)
        return false;

    draft.scales.set(cell, scale);
    draft.min.set(cell, static_cast<int64>(summary.min.units.small()));
    draft.max.set(cell, static_cast<int64>(summary.max.units.small()));
    const Int128 sum = summary.sum.units.small();
    draft.sums[0].set(cell, static_cast<int64>(sum));
    draft.sums[1].set(cell, static_cast<int64>(sum >> 64));
    std::array<uint8, 3 * sizeof(uint64)> squares{};
    summary.squares.units.copy_bytes(squares.data());
    for (size_t word = 0; word < draft.squares.size(); ++word)
        draft.squares[word].set(cell, static_cast<int64>(limb_at(squares, word)));
    return true;
}

class Encoder {
public:
    Encoder(Relation index, const Roles &roles, int cells, size_t limit)
        : descriptor_(RelationGetDescr(index)), roles_(roles), cells_(cells), limit_(limit),
          drafts_(static_cast<Draft *>(palloc(sizeof(Draft) * roles.count))) {
        const auto add = [&](Integers &column) {
            column.start(cells);
            columns_ = lappend(columns_, &column);
        };
        add(rows_);
        for (int column = 0; column < roles.count; ++column) {
            Draft &draft = *new (drafts_ + column) Draft;
            if (roles.of[column] == Role::key) {
                add(draft.nulls);
                add(draft.values);
            } else {
                each_stored_column(roles.of[column], draft, add);
            }
        }
        initStringInfo(&out_);
        append_zeros(sizeof(Bounds) * list_length(columns_));
    }

    bool is_too_long() const { return is_too_long_; }

    void add(Summarizer &summarizer, int cell) {
        rows_.set(cell, summarizer.rows(cell));
        const NullableDatum *key = summarizer.keys(cell);
        int measure = 0;
        for (int column = 0; column < roles_.count; ++column) {
            if (roles_.of[column] == Role::key)
                add_key(column, cell, *key++);
            else
                add_measure(column, cell, summarizer.measure(cell, measure++));
        }
    }

    std::string_view finish() {
        for (int number = 0; number < list_length(columns_); ++number) {
            const Integers *column = nth<Integers>(columns_, number);
            reinterpret_cast<Bounds *>(out_.data)[number] = column->bounds();
            if (has_room(column->width() * cells_))
                column->pack(cells_, append_zeros(column->width() * cells_));
        }
        return {out_.data, static_cast<size_t>(out_.len)};
    }

private:
    void add_key(int column, int cell, NullableDatum key) {
        Draft &draft = drafts_[column];
        draft.nulls.set(cell, key.isnull ? 1 : 0);
        if (key.isnull)
            return;
        const auto *type = TupleDescAttr(descriptor_, column);
        if (type->attbyval)
            return draft.values.set(cell, static_cast<int64>(key.value));
        const size_t length = type->attlen == -1 ? toast_raw_datum_size(key.value)
                                                 : static_cast<size_t>(type->attlen);
        if (is_too_long_ |= length > limit_; is_too_long_)
            return;
        const char *flat = type->attlen == -1
                               ? reinterpret_cast<const char *>(PG_DETOAST_DATUM(key.value))
                               : DatumGetPointer(key.value);
        draft.values.set(cell, place_key({flat, length}, att_align_nominal(1, type->attalign)));
    }

    void add_measure(int column, int cell, const MeasureValue &value) {
        Draft &draft = drafts_[column];
        const Role role = roles_.of[column];
        draft.counts.set(cell, value.count);
        if (role == Role::time && value.count > 0) {
            draft.min.set(cell, value.min);
            draft.max.set(cell, value.max);
        }
        if (role == Role::time || role == Role::counted)
            return;
        const auto fits_columns = [&] {
            ByteReader in(varlena_bytes(PointerGetDatum(value.summary)), NumericSummary::kind);
            return set_narrow(draft, cell, NumericSummary::read(in));
        };
        if (value.count == 0 || (role == Role::decimal && guarded(fits_columns)))
            return draft.summaries.set(cell, 0);
        draft.summaries.set(
            cell, place({reinterpret_cast<const char *>(value.summary), VARSIZE(value.summary)},
                        ALIGNOF_INT));
    }

    // Most values that recur are stored once.
    int place_key(std::string_view value, size_t alignment) {
        const uint32 hash = hash_bytes(reinterpret_cast<const unsigned char *>(value.data()),
                                       static_cast<int>(value.size()));
        int &known = recent_keys_[hash % recent_keys_.size()];
        if (known == 0 || known % alignment != 0 ||
            !std::string_view(out_.data + known, out_.len - known).starts_with(value))
            known = place(value, alignment);
        return known;
    }

    int place(std::string_view value, size_t alignment) {
        const size_t padding = TYPEALIGN(alignment, out_.len) - out_.len;
        if (!has_room(padding + value.size()))
            return 0;
        value.copy(append_zeros(padding + value.size()) + padding, value.size());
        return out_.len - static_cast<int>(value.size());
    }

    bool has_room(size_t length) {
        is_too_long_ |= out_.len + length > limit_;
        return !is_too_long_;
    }

    char *append_zeros(size_t length) {
        enlargeStringInfo(&out_, static_cast<int>(length));
        char *start = out_.data + out_.len;
        out_.len += static_cast<int>(length);
        return static_cast<char *>(memset(start, 0, length));
    }

    TupleDesc descriptor_;
    const Roles &roles_;
    int cells_;
    size_t limit_;
    Integers rows_;
    Draft *drafts_;
    List *columns_ = NIL; // Integers, as stored
    StringInfoData out_{};
    std::array<int, 512> recent_keys_{}; // where the last key with each hash is
    bool is_too_long_ = false;
};

} // namespace

std::optional<std::string_view> encode(Relation index, const Roles &roles, Summarizer &summarizer,
                                       size_t limit) {
    const int cells = summarizer.cell_count();
    if (cells == 0)
        return std::string_view();
    Encoder encoder(index, roles, cells, limit);
    MemoryContext cell_memory =
        AllocSetContextCreate(CurrentMemoryContext, "summary index cell", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(cell_memory);
    for (int cell = 0; cell < cells && !encoder.is_too_long(); ++cell) {
        CHECK_FOR_INTERRUPTS();
        encoder.add(summarizer, cell);
        MemoryContextReset(cell_memory);
    }
    MemoryContextSwitchTo(caller);
    const std::string_view summary = encoder.finish();
    return encoder.is_too_long() ? std::nullopt : std::optional(summary);
}

} // namespace partials::index
