// Describes total_count and count_of to the shim template. They read no more of a stored state
// than its count, however large the rest is.
#pragma once

#include "core/summaries/counts.hpp"

#include <optional>

#include "pg/server.hpp"

namespace partials {

template <StateKind Kind>
struct Counting {
    struct State {
        int64_t count = 0;

        void merge(const State &other, Workspace & /*workspace*/) {
            if (__builtin_add_overflow(count, other.count, &count))
                refuse_count_overflow();
        }
        void merge_stored(ByteReader &in, Workspace &workspace) { merge({in.count()}, workspace); }
        void remove_stored(ByteReader &in, Workspace & /*workspace*/) { count -= in.count(); }
    };

    using View = int64_t;
    static constexpr StateKind kind = Kind;

    static View view(State &state, Workspace & /*workspace*/) { return state.count; }
    static View view(ByteReader &in, Workspace & /*workspace*/) { return in.count(); }
    static void validate(ByteReader &in, Workspace & /*workspace*/) { in.count(); }

    static void write(State &state, ByteWriter &out, Workspace & /*workspace*/) {
        out.varint(state.count);
    }

    static std::optional<Datum> result(const View &count, FunctionCallInfo /*fcinfo*/) {
        return Int64GetDatum(count);
    }
};

} // namespace partials
