// The percentiles of a tally, and the aggregates that take a fraction beside it.
#pragma once

#include "core/numbers/ranks.hpp"
#include "states/sole_fraction.hpp"
#include "states/tally_type.hpp"

extern "C" {
#include "catalog/pg_type_d.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
}

namespace partials {

inline double checked_fraction(Datum datum) {
    const double fraction = DatumGetFloat8(datum);
    if (!(fraction >= 0 && fraction <= 1))
        throw Error(sqlstate::out_of_range, call_server([&] {
                        return psprintf("percentile value %g is not between 0 and 1", fraction);
                    }),
                    "A percentile is asked for as a fraction.", "Write 0.95 for the 95th.");
    return fraction;
}

// Each result is NULL where the tally is empty or the argument is NULL, as the built-ins' are.
template <typename Type>
struct Percentiles {
    using Key = typename Type::Key;
    using View = typename Type::View;

    static std::optional<Datum> discrete(const View &view, Datum argument) {
        const double fraction = checked_fraction(argument);
        if (view.count() == 0)
            return std::nullopt;
        return key_datum(view.at_ranks({{discrete_rank(view.count(), fraction)}})[0]);
    }

    static std::optional<Datum> continuous(const View &view, Datum argument) {
        checked_fraction(argument);
        if (view.count() == 0)
            return std::nullopt;
        replace_fractions(view, {&argument, 1}, {{false}});
        return argument;
    }

    static std::optional<Datum> median(const View &view, FunctionCallInfo /*fcinfo*/) {
        return continuous(view, Float8GetDatum(0.5));
    }

    // The result has the shape of the argument, and its NULLs.
    static std::optional<Datum> several(const View &view, Datum argument) {
        if (view.count() == 0)
            return std::nullopt;
        Datum *elements = nullptr;
        bool *nulls = nullptr;
        int length = 0;
        ArrayType *fractions = call_server([&] {
            ArrayType *array = DatumGetArrayTypeP(argument);
            deconstruct_array(array, FLOAT8OID, sizeof(double), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE,
                              &elements, &nulls, &length);
            return array;
        });
        replace_fractions(view, std::span(elements, length), std::span(nulls, length));
        return call_server([&] {
            const Oid type = std::is_same_v<Key, IntervalKey> ? INTERVALOID : FLOAT8OID;
            return PointerGetDatum(construct_md_array(
                elements, nulls, ARR_NDIM(fractions), ARR_DIMS(fractions), ARR_LBOUND(fractions),
                type, get_typlen(type), get_typbyval(type), TYPALIGN_DOUBLE));
        });
    }

private:
    // Puts its percentile in the place of each fraction, with one pass over the tally for all.
    static void replace_fractions(const View &view, std::span<Datum> elements,
                                  std::span<const bool> nulls) {
        ContextWorkspace scratch;
        std::pmr::vector<int64_t> ranks(2 * elements.size(), &scratch);
        std::pmr::vector<double> proportions(elements.size(), &scratch);
        for (size_t index = 0; index < elements.size(); ++index) {
            scratch.check_interrupts();
            if (nulls[index])
                continue;
            const auto rank = continuous_rank(view.count(), checked_fraction(elements[index]));
            ranks[2 * index] = rank.lower;
            ranks[2 * index + 1] = rank.upper;
            proportions[index] = rank.proportion;
        }
        const std::pmr::vector<Key> values = view.at_ranks(ranks);
        for (size_t index = 0; index < elements.size(); ++index) {
            scratch.check_interrupts();
            if (!nulls[index])
                elements[index] = interpolated_datum(values[2 * index], values[2 * index + 1],
                                                     proportions[index]);
        }
    }
};

// The entry points of `Finish(tally, argument)`, where the argument is a fraction or an array.
//
// A final function is given no arguments, so the aggregate's state keeps the one that came with
// its first row, as bytes that can be compared and sent to another process. NULL has none.
template <typename Type, bool IsArray, auto Finish>
class FractionShims {
public:
    static Datum result_of(FunctionCallInfo fcinfo) {
        if (PG_ARGISNULL(1))
            PG_RETURN_NULL();
        return Shims<Type>::template result_of<finish_with_second_argument>(fcinfo);
    }

    static Datum transition(FunctionCallInfo fcinfo) {
        const std::optional<Bytes> stored = nullable_bytes(fcinfo, 1);
        const double fraction = IsArray || PG_ARGISNULL(2) ? 0 : PG_GETARG_FLOAT8(2);
        const Bytes argument = PG_ARGISNULL(2) ? Bytes()
                               : IsArray       ? varlena_bytes(PG_GETARG_DATUM(2))
                                         : Bytes(reinterpret_cast<const uint8_t *>(&fraction), 8);
        return guarded([&] {
            State &state = own_state(fcinfo, argument);
            if (stored)
                merge_stored(state, *stored);
            return PointerGetDatum(&state);
        });
    }

    static Datum leave_frame(FunctionCallInfo fcinfo) {
        if (const std::optional<Bytes> stored = nullable_bytes(fcinfo, 1))
            guarded([&] {
                ContextWorkspace workspace;
                ByteReader in(*stored, Type::kind);
                pointer_argument<State>(fcinfo, 0).tally->remove_stored(in, workspace);
            });
        return same_state(fcinfo);
    }

    static Datum combine(FunctionCallInfo fcinfo) {
        if (PG_ARGISNULL(1))
            return same_state(fcinfo);
        return guarded([&] {
            ContextWorkspace workspace;
            const State &other = pointer_argument<State>(fcinfo, 1);
            State &state = own_state(fcinfo, other.argument);
            state.tally->merge(*other.tally, workspace);
            return PointerGetDatum(&state);
        });
    }

    static Datum serialize(FunctionCallInfo fcinfo) {
        const State &state = pointer_argument<State>(fcinfo, 0);
        return guarded([&] {
            return state_datum(Type::kind, [&](ByteWriter &out) {
                out.varint(state.argument.size());
                out.bytes(state.argument);
                out.bytes(varlena_bytes(Shims<Type>::datum_of(*state.tally)));
            });
        });
    }

    static Datum deserialize(FunctionCallInfo fcinfo) {
        const Bytes message = varlena_bytes(PG_GETARG_DATUM(0));
        return guarded([&] {
            ByteReader in(message, Type::kind);
            State &state = create(CurrentMemoryContext, in.bytes(in.varint()));
            merge_stored(state, Shims<Type>::validated(in.bytes(in.remaining())));
            return PointerGetDatum(&state);
        });
    }

    static Datum final_result(FunctionCallInfo fcinfo) {
        if (PG_ARGISNULL(0) || pointer_argument<State>(fcinfo, 0).argument.empty())
            PG_RETURN_NULL();
        const State &state = pointer_argument<State>(fcinfo, 0);
        return nullable(fcinfo, guarded([&] {
                            ContextWorkspace workspace;
                            return Finish({*state.tally, workspace}, as_datum(state.argument));
                        }));
    }

private:
    struct State {
        typename Type::State *tally;
        Bytes argument;
    };

    static std::optional<Datum> finish_with_second_argument(const typename Type::View &view,
                                                            FunctionCallInfo fcinfo) {
        return Finish(view, PG_GETARG_DATUM(1));
    }

    static Datum as_datum(Bytes argument) {
        if constexpr (IsArray)
            return varlena_datum(argument);
        double fraction = 0;
        std::memcpy(&fraction, argument.data(), sizeof fraction);
        return Float8GetDatum(fraction);
    }

    static State &create(MemoryContext context, Bytes argument) {
        ContextWorkspace home(context);
        auto *copy = static_cast<uint8_t *>(home.allocate(argument.size(), 1));
        std::ranges::copy(argument, copy);
        return *home.create<State>(State{&Shims<Type>::create(context), {copy, argument.size()}});
    }

    static State &own_state(FunctionCallInfo fcinfo, Bytes argument) {
        if (PG_ARGISNULL(0))
            return create(aggregate_context(fcinfo), argument);
        State &state = pointer_argument<State>(fcinfo, 0);
        if (!std::ranges::equal(state.argument, argument))
            refuse_differing_fractions();
        return state;
    }

    static void merge_stored(State &state, Bytes stored) {
        ContextWorkspace workspace;
        ByteReader in(stored, Type::kind);
        state.tally->merge_stored(in, workspace);
    }
};

} // namespace partials

// What partials_declare_percentile declares.
#define PARTIALS_PERCENTILE(name, ...)                                                             \
    PARTIALS_FUNCTION(name##_of, FractionShims<__VA_ARGS__>::result_of)                            \
    PARTIALS_FUNCTION(name##_add, FractionShims<__VA_ARGS__>::transition)                          \
    PARTIALS_FUNCTION(name##_leave, FractionShims<__VA_ARGS__>::leave_frame)                       \
    PARTIALS_FUNCTION(name##_combine, FractionShims<__VA_ARGS__>::combine)                         \
    PARTIALS_FUNCTION(name##_serialize, FractionShims<__VA_ARGS__>::serialize)                     \
    PARTIALS_FUNCTION(name##_deserialize, FractionShims<__VA_ARGS__>::deserialize)                 \
    PARTIALS_FUNCTION(name##_final, FractionShims<__VA_ARGS__>::final_result)
