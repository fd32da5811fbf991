// The server's entry points for a state type, made from one description of it.
//
//   struct Type {
//       static constexpr StateKind kind;
//       using State;  // what an aggregate holds
//       using View;   // what results are computed from
//       static View view(State &, Workspace &);
//       static View view(ByteReader &, Workspace &);
//       static void write(State &, ByteWriter &, Workspace &);
//       static void validate(ByteReader &, Workspace &);  // reads to the end
//       static void subtract(ByteReader &from, ByteReader &taken, ByteWriter &, Workspace &);
//       static void to_json(ByteReader &, JsonWriter &, Workspace &);
//       static void from_json(const JsonValue &, ByteWriter &, Workspace &);  // validated next
//       static Datum from_text(std::string_view);  // instead, for long text; it may report
//       static void check_size(size_t);  // optional: throws if a State may not hold that much
//       static void add(ByteReader &, ByteReader &, ByteWriter &, Workspace &);  // optional: +
//   };
//
// A State has merge(State &, Workspace &) and merge_stored(ByteReader &, Workspace &), and is never
// destroyed. One that grows has a constructor from Workspace &, and may keep that workspace. One
// that loses nothing by subtraction has remove_stored() and remove(), which sliding frames then
// use. Readers and writers stand after the version and kind, where every state has its count.
// Whatever is given to merge_stored(), view(), subtract() and to_json() has passed validate()
// before. All of these may throw, and reach the server only through call_server().
//
//   struct Input {
//       static constexpr int arguments;        // a row where one of them is NULL is skipped
//       static Value read(FunctionCallInfo);   // from argument 1 on; may report, may not throw
//   };                                         // for State::add(Value, Workspace &)
//
// A State may also have try_add(Value), which adds the value only if that needs no memory. Its
// Inputs then have is_in_place(FunctionCallInfo), true where read() will not call the server.
//
//   std::optional<Datum> result(const View &, FunctionCallInfo);  // may throw
//
// src/sql/10_declare.sql and 80_citus.sql declare what the macros at the end of this file define.
#pragma once

#include "core/summaries/distinct_parts.hpp"
#include "core/summaries/sliding_frame.hpp"
#include "pg/datum.hpp"
#include "pg/json.hpp"
#include "states/counting.hpp"
#include "states/support.hpp"
#include "states/twins.hpp"

namespace partials {

template <typename Type>
class Shims {
public:
    using State = typename Type::State;
    using View = typename Type::View;
    using Result = std::optional<Datum> (*)(const View &, FunctionCallInfo);

    // The input of the aggregates over states.
    struct Stored {
        static constexpr int arguments = 1;
        static Bytes read(FunctionCallInfo fcinfo) { return varlena_bytes(PG_GETARG_DATUM(1)); }
    };

    // ---- The type

    static Datum text_in(FunctionCallInfo fcinfo) { return from_json(PG_GETARG_CSTRING(0)); }

    static Datum text_out(FunctionCallInfo fcinfo) { return to_json(fcinfo, cstring_datum); }

    static Datum json_in(FunctionCallInfo fcinfo) { return from_json(as_text(bytes(fcinfo, 0))); }

    static Datum json_out(FunctionCallInfo fcinfo) { return to_json(fcinfo, varlena_datum); }

    static Datum binary_in(FunctionCallInfo fcinfo) {
        const Bytes state = rest_of_message(fcinfo);
        return guarded([&] { return varlena_datum(validated(state)); });
    }

    static Datum bytea_in(FunctionCallInfo fcinfo) {
        const Datum state = PointerGetDatum(PG_DETOAST_DATUM_PACKED(PG_GETARG_DATUM(0)));
        guarded([&] { validated(varlena_bytes(state)); });
        return state;
    }

    static Datum plus(FunctionCallInfo fcinfo) {
        if constexpr (requires { &Type::add; })
            return apply<Type::add>(fcinfo);
        else
            return apply<merge_both>(fcinfo);
    }

    static Datum minus(FunctionCallInfo fcinfo) { return apply<Type::subtract>(fcinfo); }

    // ---- Aggregates

    // Most rows end in the first branch, which needs no stack frame.
    template <typename Input>
    static Datum transition(FunctionCallInfo fcinfo) {
        if constexpr (requires(State state) { state.try_add(Input::read(fcinfo)); }) {
            if (!PG_ARGISNULL(0) && !has_null_input<Input>(fcinfo) && Input::is_in_place(fcinfo) &&
                pointer_argument<State>(fcinfo, 0).try_add(Input::read(fcinfo))) [[likely]]
                return PG_GETARG_DATUM(0);
        }
        return any_transition<Input>(fcinfo);
    }

    static Datum combine(FunctionCallInfo fcinfo) {
        if (PG_ARGISNULL(1))
            return same_state(fcinfo);
        return guarded([&] {
            State &state = own_state(fcinfo);
            AggregateWorkspace workspace(fcinfo);
            state.merge(pointer_argument<State>(fcinfo, 1), workspace);
            return PointerGetDatum(&state);
        });
    }

    static Datum deserialize(FunctionCallInfo fcinfo) {
        const Bytes stored = bytes(fcinfo, 0);
        return guarded([&] {
            ContextWorkspace workspace;
            State &state = create(CurrentMemoryContext);
            add<Stored>(state, validated(stored), workspace);
            return PointerGetDatum(&state);
        });
    }

    // Both the final function that gives the state itself and the serialization function.
    template <bool Moving>
    static Datum final_state(FunctionCallInfo fcinfo) {
        return guarded([&] { return datum_of(state_to_finish<Moving>(fcinfo)); });
    }

    template <Result Finish, bool Moving>
    static Datum final_result(FunctionCallInfo fcinfo) {
        return nullable(fcinfo, guarded([&] {
                            ContextWorkspace workspace;
                            State &state = state_to_finish<Moving>(fcinfo);
                            return Finish(Type::view(state, workspace), fcinfo);
                        }));
    }

    template <Result Finish>
    static Datum result_of(FunctionCallInfo fcinfo) {
        const std::optional<Bytes> stored = nullable_bytes(fcinfo, 0);
        return nullable(fcinfo, guarded([&] {
                            ContextWorkspace workspace;
                            ByteReader in(stored ? *stored : empty(), Type::kind);
                            return Finish(Type::view(in, workspace), fcinfo);
                        }));
    }

    // ---- Twins

    template <typename Input>
    static Datum twin_add(FunctionCallInfo fcinfo) {
        return twin_transition(fcinfo, {transition<Input>, transition<Stored>, final_state<false>});
    }

    static Datum twin_final(FunctionCallInfo fcinfo) {
        return PG_ARGISNULL(0) ? final_state<false>(fcinfo)
                               : PointerGetDatum(PG_DETOAST_DATUM(PG_GETARG_DATUM(0)));
    }

    // ---- Sliding frames

    template <typename Input>
    static Datum enter_frame(FunctionCallInfo fcinfo) {
        if (has_null_input<Input>(fcinfo))
            return guarded([&] { return PointerGetDatum(&own_frame(fcinfo)); });
        const auto value = Input::read(fcinfo);
        return guarded([&] {
            auto &frame = own_frame(fcinfo);
            if constexpr (removes) {
                AggregateWorkspace workspace(fcinfo);
                add<Input>(frame, value, workspace);
            } else {
                ContextWorkspace scratch;
                State row;
                add<Input>(row, value, scratch);
                frame.push(row, scratch);
            }
            return PointerGetDatum(&frame);
        });
    }

    template <typename Input>
    static Datum leave_frame(FunctionCallInfo fcinfo) {
        if (has_null_input<Input>(fcinfo))
            return same_state(fcinfo);
        auto &frame = pointer_argument<Frame>(fcinfo, 0);
        if constexpr (removes) {
            const auto value = Input::read(fcinfo);
            guarded([&] {
                AggregateWorkspace workspace(fcinfo);
                if constexpr (std::is_same_v<Input, Stored>) {
                    ByteReader in(value, Type::kind);
                    frame.remove_stored(in, workspace);
                } else {
                    frame.remove(value, workspace);
                }
            });
        } else {
            guarded([&] { frame.pop(); });
        }
        return PointerGetDatum(&frame);
    }

    // ---- combine_once

    template <bool TextPart>
    static Datum once_transition(FunctionCallInfo fcinfo) {
        const std::optional<Bytes> stored = nullable_bytes(fcinfo, 1);
        const std::string_view part = TextPart ? text_part(fcinfo) : bigint_part(fcinfo);
        return guarded([&] {
            DistinctParts &parts = own_parts(fcinfo);
            parts.add(part, stored ? *stored : empty());
            return PointerGetDatum(&parts);
        });
    }

    static Datum once_deserialize(FunctionCallInfo fcinfo) {
        return deserialize_parts(fcinfo, validated);
    }

    static Datum once_final(FunctionCallInfo fcinfo) {
        return guarded([&] {
            ContextWorkspace workspace;
            State &state = create(CurrentMemoryContext);
            if (!PG_ARGISNULL(0))
                for (const auto &[part, stored] : pointer_argument<DistinctParts>(fcinfo, 0)) {
                    workspace.check_interrupts();
                    add<Stored>(state, as_bytes(stored), workspace);
                }
            return datum_of(state);
        });
    }

    // ---- For entry points of a type's own. These may throw.

    static State &create(MemoryContext context) {
        ContextWorkspace workspace(context);
        if constexpr (requires { Type::check_size(size_t{}); })
            return workspace.create<Resident<State, CappedWorkspace>>(context, Type::check_size)
                ->state;
        else if constexpr (std::is_constructible_v<State, Workspace &>)
            return workspace.create<Resident<State>>(context)->state;
        else
            return *workspace.create<State>();
    }

    // The aggregate's state, which is made on first need.
    static State &own_state(FunctionCallInfo fcinfo) {
        if (PG_ARGISNULL(0)) [[unlikely]]
            return create(aggregate_context(fcinfo));
        return pointer_argument<State>(fcinfo, 0);
    }

    static Datum datum_of(State &state) {
        ContextWorkspace workspace;
        return state_datum(Type::kind,
                           [&](ByteWriter &out) { Type::write(state, out, workspace); });
    }

    static Bytes validated(Bytes stored) {
        ContextWorkspace workspace;
        ByteReader in(stored, Type::kind);
        Type::validate(in, workspace);
        in.expect_end();
        return stored;
    }

private:
    static constexpr bool removes = requires(State state, ByteReader in, Workspace &workspace) {
        state.remove_stored(in, workspace);
    };
    using Frame = std::conditional_t<removes, State, SlidingFrame<Type>>;

    static Bytes bytes(FunctionCallInfo fcinfo, int index) {
        return varlena_bytes(PG_GETARG_DATUM(index));
    }

    static Bytes empty() { return varlena_bytes(datum_of(create(CurrentMemoryContext))); }

    template <typename Input>
    [[gnu::noinline]] static Datum any_transition(FunctionCallInfo fcinfo) {
        if (has_null_input<Input>(fcinfo))
            return same_state(fcinfo);
        const auto value = Input::read(fcinfo);
        return guarded([&] {
            State &state = own_state(fcinfo);
            AggregateWorkspace workspace(fcinfo);
            add<Input>(state, value, workspace);
            return PointerGetDatum(&state);
        });
    }

    static void merge_both(ByteReader &a, ByteReader &b, ByteWriter &out, Workspace &workspace) {
        State &state = create(CurrentMemoryContext);
        state.merge_stored(a, workspace);
        state.merge_stored(b, workspace);
        Type::write(state, out, workspace);
    }

    template <auto Operation>
    static Datum apply(FunctionCallInfo fcinfo) {
        const std::optional<Bytes> left = nullable_bytes(fcinfo, 0);
        const std::optional<Bytes> right = nullable_bytes(fcinfo, 1);
        return guarded([&] {
            ContextWorkspace workspace;
            ByteReader a(left ? *left : empty(), Type::kind);
            ByteReader b(right ? *right : empty(), Type::kind);
            return state_datum(Type::kind,
                               [&](ByteWriter &out) { Operation(a, b, out, workspace); });
        });
    }

    template <typename Input>
    static bool has_null_input(FunctionCallInfo fcinfo) {
        return PG_ARGISNULL(1) || (Input::arguments > 1 && PG_ARGISNULL(2));
    }

    template <typename Input, typename Value>
    [[gnu::always_inline]] static void add(State &state, const Value &value, Workspace &workspace) {
        if constexpr (std::is_same_v<Input, Stored>) {
            ByteReader in(value, Type::kind);
            state.merge_stored(in, workspace);
        } else {
            state.add(value, workspace);
        }
    }

    static Frame &own_frame(FunctionCallInfo fcinfo) {
        if constexpr (removes)
            return own_state(fcinfo);
        else
            return PG_ARGISNULL(0) ? create_resident<Frame>(aggregate_context(fcinfo))
                                   : pointer_argument<Frame>(fcinfo, 0);
    }

    template <bool Moving>
    static State &state_to_finish(FunctionCallInfo fcinfo) {
        if (PG_ARGISNULL(0))
            return create(CurrentMemoryContext);
        if constexpr (Moving && !removes) {
            ContextWorkspace workspace;
            State &state = create(CurrentMemoryContext);
            pointer_argument<Frame>(fcinfo, 0).merge_into(state, workspace);
            return state;
        } else {
            return pointer_argument<State>(fcinfo, 0);
        }
    }

    static Datum from_json(std::string_view text) {
        if constexpr (requires { &Type::from_text; }) {
            return Type::from_text(text);
        } else {
            const JsonValue &json = parse_json(text, Type::kind);
            return guarded([&] {
                ContextWorkspace workspace;
                const Datum state = state_datum(
                    Type::kind, [&](ByteWriter &out) { Type::from_json(json, out, workspace); });
                validated(varlena_bytes(state));
                return state;
            });
        }
    }

    static Datum to_json(FunctionCallInfo fcinfo, Datum (*make_datum)(Bytes)) {
        const Bytes stored = bytes(fcinfo, 0);
        return guarded([&] {
            ContextWorkspace workspace;
            ByteReader in(stored, Type::kind);
            JsonWriter out;
            Type::to_json(in, out, workspace);
            return make_datum(as_bytes(out.text()));
        });
    }
};

} // namespace partials

// One way to feed the state: partials_NAME_add, and _enter and _leave for sliding frames.
#define PARTIALS_INPUT(name, Type, ...)                                                            \
    PARTIALS_FUNCTION(name##_add, Shims<Type>::transition<__VA_ARGS__>)                            \
    PARTIALS_FUNCTION(name##_enter, Shims<Type>::enter_frame<__VA_ARGS__>)                         \
    PARTIALS_FUNCTION(name##_leave, Shims<Type>::leave_frame<__VA_ARGS__>)

// The same for a builder, and its twin's partials_NAME_twin.
#define PARTIALS_BUILDER(name, Type, ...)                                                          \
    PARTIALS_INPUT(name, Type, __VA_ARGS__)                                                        \
    PARTIALS_FUNCTION(name##_twin, Shims<Type>::twin_add<__VA_ARGS__>)

// One result: the two final functions of its aggregate, and its plain function.
#define PARTIALS_RESULT(name, Type, ...)                                                           \
    PARTIALS_FUNCTION(name##_final, Shims<Type>::final_result<__VA_ARGS__, false>)                 \
    PARTIALS_FUNCTION(name##_frame, Shims<Type>::final_result<__VA_ARGS__, true>)                  \
    PARTIALS_FUNCTION(name##_of, Shims<Type>::result_of<__VA_ARGS__>)

// Merging: of the workers' states, and of stored ones.
#define PARTIALS_MERGER(name, Type)                                                                \
    PARTIALS_FUNCTION(name##_combine, Shims<Type>::combine)                                        \
    PARTIALS_FUNCTION(name##_serialize, Shims<Type>::final_state<false>)                           \
    PARTIALS_FUNCTION(name##_deserialize, Shims<Type>::deserialize)                                \
    PARTIALS_INPUT(name##_stored, Type, Shims<Type>::Stored)

// Everything that every state has.
#define PARTIALS_STATE(name, Type)                                                                 \
    PARTIALS_FUNCTION(name##_in, Shims<Type>::text_in)                                             \
    PARTIALS_FUNCTION(name##_out, Shims<Type>::text_out)                                           \
    PARTIALS_FUNCTION(name##_recv, Shims<Type>::binary_in)                                         \
    PARTIALS_FUNCTION(name##_from_json, Shims<Type>::json_in)                                      \
    PARTIALS_FUNCTION(name##_to_json, Shims<Type>::json_out)                                       \
    PARTIALS_FUNCTION(name##_from_bytea, Shims<Type>::bytea_in)                                    \
    PARTIALS_FUNCTION(name##_plus, Shims<Type>::plus)                                              \
    PARTIALS_FUNCTION(name##_minus, Shims<Type>::minus)                                            \
    PARTIALS_FUNCTION(name##_final, Shims<Type>::final_state<false>)                               \
    PARTIALS_FUNCTION(name##_frame, Shims<Type>::final_state<true>)                                \
    PARTIALS_FUNCTION(name##_once_text, Shims<Type>::once_transition<true>)                        \
    PARTIALS_FUNCTION(name##_once_bigint, Shims<Type>::once_transition<false>)                     \
    PARTIALS_FUNCTION(name##_once_deserialize, Shims<Type>::once_deserialize)                      \
    PARTIALS_FUNCTION(name##_once_final, Shims<Type>::once_final)                                  \
    PARTIALS_FUNCTION(name##_stored_twin, Shims<Type>::twin_add<Shims<Type>::Stored>)              \
    PARTIALS_FUNCTION(name##_twin_final, Shims<Type>::twin_final)                                  \
    PARTIALS_MERGER(name, Type)                                                                    \
    PARTIALS_MERGER(name##_count, Counting<Type::kind>)                                            \
    PARTIALS_RESULT(name##_count, Counting<Type::kind>, Counting<Type::kind>::result)
