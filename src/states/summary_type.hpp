// Describes a summary to the shim template, given its accumulator.
#pragma once

#include "core/summaries/summary.hpp"

#include <functional>

#include "states/shims.hpp"

namespace partials {

template <typename Accumulator>
struct SummaryType {
    using State = Accumulator;
    using View = std::remove_cvref_t<decltype(std::declval<Accumulator>().summary())>;
    static constexpr StateKind kind = View::kind;

    static View view(State &state, Workspace & /*workspace*/) { return state.summary(); }
    static View view(ByteReader &in, Workspace & /*workspace*/) { return View::read(in); }

    static void write(State &state, ByteWriter &out, Workspace & /*workspace*/) {
        state.summary().write(out);
    }

    static void validate(ByteReader &in, Workspace & /*workspace*/) { View::read(in).validate(); }

    static void subtract(ByteReader &from, ByteReader &taken, ByteWriter &out,
                         Workspace & /*workspace*/) {
        View::read(from).minus(View::read(taken)).write(out);
    }

    static void to_json(ByteReader &in, JsonWriter &out, Workspace & /*workspace*/) {
        View::read(in).to_json(out);
    }

    static void from_json(const JsonValue &json, ByteWriter &out, Workspace & /*workspace*/) {
        View::from_json(json).write(out);
    }
};

// One argument, which `Convert` turns from a Datum into what the accumulator adds.
template <auto Convert, bool Varlena = false>
struct Argument {
    static constexpr int arguments = 1;
    static bool is_in_place(FunctionCallInfo fcinfo) {
        return !Varlena || !is_toasted(PG_GETARG_DATUM(1));
    }
    static auto read(FunctionCallInfo fcinfo) { return Convert(PG_GETARG_DATUM(1)); }
};

inline double float8_value(Datum datum) {
    return DatumGetFloat8(datum);
}

inline std::optional<Datum> float8_result(std::optional<double> value) {
    return value ? std::optional(Float8GetDatum(*value)) : std::nullopt;
}

// The count given to a make_ function, which must be whole. Throws.
int64_t adopted_count(const NumericView &count, StateKind kind);

// make_*_summary(count, sum, min, max [, sum_squares]). `Read` gives a datum's plain value and may
// report; `Convert` makes an Extended<Value> of that and may throw.
template <typename AnySummary, auto Read, auto Convert>
Datum make_summary(FunctionCallInfo fcinfo) {
    std::optional<NumericView> count;
    std::array<std::optional<decltype(Read(Datum{}))>, 4> given;
    if (!PG_ARGISNULL(0))
        count = numeric_view(PG_GETARG_DATUM(0));
    for (int i = 1; i < PG_NARGS(); ++i)
        if (!PG_ARGISNULL(i))
            given[i - 1] = Read(PG_GETARG_DATUM(i));

    return guarded([&] {
        const auto column = [&](size_t index) {
            return given[index] ? std::optional(Convert(*given[index])) : std::nullopt;
        };
        if (!count && given[0])
            refuse_inconsistent(AnySummary::kind, "There is a sum but no count.");
        return summary_datum(AnySummary::adopt({count ? adopted_count(*count, AnySummary::kind) : 0,
                                                column(0), column(1), column(2), column(3)}));
    });
}

template <typename AnySummary>
Datum has_part(FunctionCallInfo fcinfo) {
    if (PG_ARGISNULL(1))
        PG_RETURN_NULL();
    const std::optional<Bytes> stored = nullable_bytes(fcinfo, 0);
    const std::string_view name = as_text(varlena_bytes(PG_GETARG_DATUM(1)));
    return guarded([&] {
        AnySummary summary;
        if (stored) {
            ByteReader in(*stored, AnySummary::kind);
            summary = AnySummary::read(in);
        }
        return BoolGetDatum(summary.has(part_named(name)));
    });
}

} // namespace partials
