// Describes a tally to the shim template, with its results and tally_entries.
#pragma once

#include "core/tallies/view.hpp"
#include "states/shims.hpp"
#include "states/tally_size.hpp"
#include "states/tally_values.hpp"

extern "C" {
#include "access/htup_details.h"
#include "funcapi.h"
}

namespace partials {

template <TallyKey K>
struct TallyType {
    using Key = K;
    using Entry = TallyEntry<Key>;
    using State = Tally<Key>;
    using View = TallyView<Key>;
    static constexpr StateKind kind = Key::kind;
    static constexpr auto check_size = check_tally_size;

    static View view(State &state, Workspace &workspace) { return {state, workspace}; }
    static View view(ByteReader &in, Workspace &workspace) { return {in, workspace}; }

    static void write(State &state, ByteWriter &out, Workspace &workspace) {
        state.write(out, workspace);
    }

    static void validate(ByteReader &in, Workspace &workspace) {
        validate_tally<Key>(in, workspace, [&](const Key &key) { check_key(key, in); });
    }

    // Streaming needs no table, but a rollup must not outgrow what can be merged or restored.
    static void add(ByteReader &left, ByteReader &right, ByteWriter &out, Workspace &workspace) {
        const size_t entries = add_tallies<Key>({left, workspace}, {right, workspace}, out);
        check_size(TallyTable<Key>::peak_size(entries) + out.written().size());
    }

    static void subtract(ByteReader &from, ByteReader &taken, ByteWriter &out,
                         Workspace &workspace) {
        subtract_tallies<Key>({from, workspace}, {taken, workspace}, out, workspace);
    }

    static void to_json(ByteReader &in, JsonWriter &out, Workspace &workspace) {
        tally_to_json<Key>(in, out, workspace, check_varlena_size);
    }

    static Datum from_text(std::string_view text) {
        State *state = guarded([] { return &Shims<TallyType>::create(CurrentMemoryContext); });
        const auto add_entry = [](const JsonValue &entry, void *state) {
            guarded([&] {
                ContextWorkspace scratch;
                add_json_entry(entry, *static_cast<State *>(state), scratch);
            });
        };
        const JsonStream entries{"entries", add_entry, state};
        const JsonValue &json = parse_json(text, kind, &entries);
        return guarded([&] {
            check_tally_json(json, kind, state->count());
            const Datum stored = Shims<TallyType>::datum_of(*state);
            state->~State(); // One statement may read many.
            Shims<TallyType>::validated(varlena_bytes(stored));
            return stored;
        });
    }

    static std::optional<Datum> count_distinct(const View &view, FunctionCallInfo /*fcinfo*/) {
        return Int64GetDatum(view.count_distinct());
    }

    static std::optional<Datum> most_common(const View &view, FunctionCallInfo /*fcinfo*/) {
        return view.count() != 0 ? std::optional(key_datum(view.most_common())) : std::nullopt;
    }

    static Datum list_entries(FunctionCallInfo fcinfo) {
        if (SRF_IS_FIRSTCALL())
            start_listing(fcinfo);
        FuncCallContext *call = SRF_PERCALL_SETUP();
        TallyReader<Key> &reader = static_cast<Listing *>(call->user_fctx)->reader;
        if (reader.at_end())
            SRF_RETURN_DONE(call);
        std::array<Datum, 2> columns = guarded([&] {
            const Entry value = reader.next_value();
            return std::array{key_datum(value.key), Int64GetDatum(value.count)};
        });
        std::array<bool, 2> nulls{};
        SRF_RETURN_NEXT(call, HeapTupleGetDatum(
                                  heap_form_tuple(call->tuple_desc, columns.data(), nulls.data())));
    }

private:
    struct Listing {
        explicit Listing(Bytes stored) : in(stored, kind), reader(in, workspace) {}

        ContextWorkspace workspace;
        ByteReader in;
        TallyReader<Key> reader;
    };

    static void start_listing(FunctionCallInfo fcinfo) {
        FuncCallContext *call = SRF_FIRSTCALL_INIT();
        MemoryContext outer = MemoryContextSwitchTo(call->multi_call_memory_ctx);
        get_call_result_type(fcinfo, nullptr, &call->tuple_desc);
        BlessTupleDesc(call->tuple_desc);
        const Bytes stored = varlena_bytes(PG_GETARG_DATUM(0));
        call->user_fctx = guarded([&] { return ContextWorkspace().create<Listing>(stored); });
        MemoryContextSwitchTo(outer);
    }
};

} // namespace partials
