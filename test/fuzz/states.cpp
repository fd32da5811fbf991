#include "states.hpp"

#include "core/error.hpp"
#include "core/summaries/float_accumulator.hpp"
#include "core/summaries/interval_summary.hpp"
#include "core/summaries/numeric_accumulator.hpp"
#include "core/summaries/pair_summary.hpp"
#include "core/tallies/json.hpp"
#include "core/tallies/view.hpp"
#include "json_tree.hpp"

#include <cstdio>
#include <cstdlib>
#include <unordered_map>

namespace partials::fuzz {
namespace {

// Gives each block its own allocation, so that the sanitizer sees where it ends.
class ExactWorkspace : public Workspace {
public:
    void check_interrupts() override {}

private:
    void *do_allocate(size_t bytes, size_t /*alignment*/) override {
        auto block = std::make_unique_for_overwrite<char[]>(bytes);
        void *address = block.get();
        blocks_[address] = std::move(block);
        return address;
    }
    void do_deallocate(void *block, size_t /*bytes*/, size_t /*alignment*/) override {
        blocks_.erase(block);
    }

    std::unordered_map<void *, std::unique_ptr<char[]>> blocks_;
};

[[noreturn]] void fail(const char *claim, const std::string &detail = {}) {
    std::fprintf(stderr, "It is not so that %s. %s\n", claim, detail.c_str());
    std::abort();
}

void expect_same(const char *claim, Bytes expected, auto compute) {
    try {
        if (!std::ranges::equal(compute(), expected))
            fail(claim);
    } catch (const Error &error) {
        fail(claim, error.detail);
    }
}

void may_refuse(auto compute) {
    try {
        compute();
    } catch (const Error & /*refusal*/) {
    }
}

template <typename Accumulator>
struct SummaryCodec {
    using Summary = std::remove_cvref_t<decltype(std::declval<Accumulator>().summary())>;
    static constexpr StateKind kind = Summary::kind;
    static constexpr bool has_text = true;

    static void validate(ByteReader &in, Workspace & /*workspace*/) {
        Summary::read(in).validate();
    }

    static void merge(std::span<ByteReader> states, ByteWriter &out, Workspace &workspace) {
        Accumulator total;
        for (ByteReader &in : states)
            total.merge_stored(in, workspace);
        total.summary().write(out);
    }

    static void to_json(ByteReader in, JsonWriter &out, Workspace & /*workspace*/) {
        Summary::read(in).to_json(out);
    }

    static void from_json(const JsonValue &json, ByteWriter &out, Workspace & /*workspace*/) {
        Summary::from_json(json).write(out);
    }

    static void use(Bytes whole, Bytes part, Workspace & /*workspace*/) {
        ByteReader whole_in(whole, kind);
        ByteReader part_in(part, kind);
        const Summary summary = Summary::read(whole_in);
        may_refuse([&] { summary.minus(Summary::read(part_in)); });
        if constexpr (kind == StateKind::pair_summary) {
            for (const auto result : {&Summary::corr, &Summary::covar_samp, &Summary::regr_r2,
                                      &Summary::regr_intercept, &Summary::weighted_avg})
                may_refuse([&] { (summary.*result)(); });
        } else {
            may_refuse([&] { sum_of(summary); });
            if constexpr (kind != StateKind::interval_summary) {
                may_refuse([&] { mean_of(summary); });
                may_refuse([&] { spread_of(summary, {.sample = true, .root = true}); });
            }
        }
    }
};

template <TallyKey Key>
struct TallyCodec {
    static constexpr StateKind kind = Key::kind;
    // The server parses the other values itself.
    static constexpr bool has_text = requires(Key key, JsonWriter out) { key_to_json(key, out); };

    static void validate(ByteReader &in, Workspace &workspace) {
        validate_tally<Key>(in, workspace, [](const Key & /*key*/) {});
    }

    static void merge(std::span<ByteReader> states, ByteWriter &out, Workspace &workspace) {
        Tally<Key> total(workspace);
        for (ByteReader &in : states) {
            total.merge_stored(in, workspace);
            TallyView(total, workspace).at_ranks({}); // As a window would, which builds the tree.
        }
        total.write(out, workspace);
    }

    static void to_json(ByteReader in, JsonWriter &out, Workspace &workspace) {
        tally_to_json<Key>(in, out, workspace, [](size_t /*size*/) {});
    }

    static void from_json(const JsonValue &json, ByteWriter &out, Workspace &workspace) {
        Tally<Key> tally(workspace);
        for (const JsonValue *member = json.first; member != nullptr; member = member->next)
            for (const JsonValue *entry = member->first; entry != nullptr; entry = entry->next)
                add_json_entry(*entry, tally, workspace);
        check_tally_json(json, kind, tally.count());
        tally.write(out, workspace);
    }

    static void use(Bytes whole, Bytes part, Workspace &workspace) {
        expect_same("adding undoes subtracting", whole, [&] {
            std::array<ByteReader, 3> in{{{whole, kind}, {part, kind}, {part, kind}}};
            ByteWriter rest(kind, workspace);
            subtract_tallies<Key>({in[0], workspace}, {in[1], workspace}, rest, workspace);
            ByteReader rest_in(rest.written(), kind);
            ByteWriter sum(kind, workspace);
            add_tallies<Key>({rest_in, workspace}, {in[2], workspace}, sum);
            return sum.written();
        });
    }
};

template <typename Codec>
class Checker {
public:
    void binary(Bytes input) {
        const Bytes first = next_state(input);
        check_alone(first);
        const Bytes second =
            input.size() > first.size() ? next_state(input.subspan(first.size())) : first;
        const Bytes sum = merged({first, second});
        expect_same("a merge is valid", sum, [&] { return next_state(sum); });
        expect_same("merging commutes", sum, [&] { return merged({second, first}); });
        Codec::use(sum, second, workspace_);
    }

    void text(std::string_view text) {
        if constexpr (Codec::has_text)
            binary(from_text(text));
    }

private:
    Bytes next_state(Bytes input) {
        ByteReader in(input, Codec::kind);
        Codec::validate(in, workspace_);
        return input.first(input.size() - in.remaining());
    }

    void check_alone(Bytes state) {
        expect_same("a state has one encoding", state, [&] { return merged({state}); });
        if constexpr (Codec::has_text) {
            expect_same("text is lossless", state, [&] {
                JsonWriter out;
                Codec::to_json({state, Codec::kind}, out, workspace_);
                return from_text(out.text());
            });
        }
    }

    Bytes merged(std::initializer_list<Bytes> states) {
        std::vector<ByteReader> readers;
        for (const Bytes state : states)
            readers.emplace_back(state, Codec::kind);
        ByteWriter out(Codec::kind, workspace_);
        Codec::merge(readers, out, workspace_);
        return out.written();
    }

    Bytes from_text(std::string_view text) {
        ByteWriter out(Codec::kind, workspace_);
        Codec::from_json(*JsonTree(text, workspace_).next_value(), out, workspace_);
        return out.written();
    }

    ExactWorkspace workspace_;
};

template <typename... Codecs>
struct AnyOf {
    static void check(StateKind kind, auto run) {
        may_refuse([&] { ((kind == Codecs::kind ? run(Checker<Codecs>()) : void()), ...); });
    }
};

using AnyState = AnyOf<SummaryCodec<NumericAccumulator>, SummaryCodec<FloatAccumulator>,
                       SummaryCodec<IntervalAccumulator>, SummaryCodec<PairAccumulator>,
                       TallyCodec<NumericKey>, TallyCodec<FloatKey>, TallyCodec<IntervalKey>,
                       TallyCodec<TextKey>, TallyCodec<UuidKey>, TallyCodec<DateKey>>;

} // namespace

void check_binary(Bytes input) {
    if (input.size() >= 2)
        AnyState::check(StateKind{input[1]}, [&](auto &&checker) { checker.binary(input); });
}

void check_text(StateKind kind, std::string_view text) {
    AnyState::check(kind, [&](auto &&checker) { checker.text(text); });
}

} // namespace partials::fuzz
