// A summary as exact numbers: what is stored, checked, subtracted and finished.
//
// Accumulators are built for adding rows; a Summary is built for reasoning, and lives for one call.
// A Domain (NumericDomain, FloatDomain, IntervalDomain) supplies the numbers, their encodings and
// the checks that depend on them. The layout and the rules are the same for all and are here and
// in summary_rules.hpp.
#pragma once

#include "core/summaries/counts.hpp"

#include <optional>

namespace partials {

class JsonWriter;
struct JsonValue;

enum class Part : uint8_t { count, sum, min, max, sum_squares };

// Ignores case and surrounding spaces, and throws for an unknown name.
Part part_named(std::string_view name);

[[noreturn]] void refuse_missing_part(StateKind kind, Part part);
[[noreturn]] void refuse_guessed_counts(StateKind kind);

template <typename Domain>
struct Summary {
    using Sum = typename Domain::Sum;
    using Value = typename Domain::Value;
    static constexpr StateKind kind = Domain::kind;

    Counts counts{};
    Parts parts{};
    bool negative_zero = false; // every value is -0, and so is their sum

    // These cover the finite values alone.
    Sum sum{};
    Value min{};
    Value max{};
    Sum squares{};

    // The columns of a rollup that was kept by hand.
    struct Columns {
        int64_t count = 0;
        std::optional<Extended<Value>> sum, min, max, squares;
    };

    static Summary read(ByteReader &in);
    void write(ByteWriter &out) const;
    static Summary from_json(const JsonValue &json);
    void to_json(JsonWriter &out) const;
    static Summary adopt(const Columns &columns);

    // Throws unless some values could have this summary. Every way in ends here.
    void validate() const;

    Summary minus(const Summary &other) const;

    bool has(Part part) const;
    void require(Part part) const;

    // Empty where there are no values.
    std::optional<Extended<Value>> least() const;
    std::optional<Extended<Value>> greatest() const;

private:
    enum Flag : uint8_t {
        has_min = 1,
        has_max = 2,
        has_squares = 4,
        has_specials = 8,
        is_negative_zero = 16,
        has_guessed_counts = 32,
    };
    static constexpr unsigned allowed_flags = has_min | has_max | has_specials |
                                              has_guessed_counts |
                                              (Domain::has_squares ? has_squares : 0) |
                                              (Domain::has_negative_zero ? is_negative_zero : 0);

    static Summary adopt_special(const Columns &columns);
    Summary settled();
    const char *inconsistency() const;
};

template <typename Domain>
[[gnu::flatten]] inline Summary<Domain> Summary<Domain>::read(ByteReader &in) {
    Counts counts{in.count()};
    if (counts.total == 0)
        return {};

    const unsigned flags = in.byte();
    if ((flags & ~allowed_flags) != 0)
        in.refuse("An unknown flag is set.");
    const Parts parts{(flags & has_min) != 0, (flags & has_max) != 0, (flags & has_squares) != 0,
                      (flags & has_guessed_counts) == 0};
    const bool negative_zero = (flags & is_negative_zero) != 0;
    if ((flags & has_specials) != 0) {
        counts.read_specials(in);
        if (counts.finite() == 0)
            return {counts, parts, negative_zero};
    }
    return {counts,
            parts,
            negative_zero,
            Domain::read_sum(in),
            parts.min ? Domain::read_value(in) : Value{},
            parts.max ? Domain::read_value(in) : Value{},
            parts.squares ? Domain::read_sum(in) : Sum{}};
}

// For accumulators whose one way of merging is from stored bytes.
template <typename Accumulator, typename AnySummary>
void merge_through_bytes(Accumulator &into, const AnySummary &summary, Workspace &workspace) {
    HeapWorkspace scratch;
    ByteWriter out(AnySummary::kind, scratch);
    summary.write(out);
    ByteReader in(out.written(), AnySummary::kind);
    into.merge_stored(in, workspace);
}

} // namespace partials
