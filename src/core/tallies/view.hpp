// The answers that a tally gives, whether it is stored or being built.
#pragma once

#include "core/tallies/tally.hpp"

#include <numeric>

namespace partials {

// Joins the spellings of each value: `visit` gets the one that stands for them, with their total.
template <TallyKey Key, typename Entries, typename Visit>
void for_each_value(Entries &entries, Visit visit) {
    TallyEntry<Key> value{};
    entries.for_each([&](const TallyEntry<Key> &entry) {
        if (value.count != 0 && std::is_neq(value.key.compare_value(entry.key))) {
            visit(value);
            value.count = 0;
        }
        value = {entry.key, value.count + entry.count};
    });
    if (value.count != 0)
        visit(value);
}

// Each answer takes one pass over the entries, or one descent of a window's tree. The keys that it
// returns borrow from the tally.
template <TallyKey Key>
class TallyView {
public:
    using Entry = TallyEntry<Key>;

    TallyView(Tally<Key> &tally, Workspace &scratch) : tally_(&tally), scratch_(&scratch) {}
    TallyView(const ByteReader &stored, Workspace &scratch) : stored_(stored), scratch_(&scratch) {}

    int64_t count() const { return stored_ ? ByteReader(*stored_).count() : tally_->count(); }

    int64_t count_distinct() const {
        if (const auto known = stored_ ? std::nullopt : tally_->quick_count_distinct())
            return *known;
        return in_order([](auto &entries) { return count_distinct(entries); });
    }

    // Among equally common values the least wins. The tally is not empty.
    Key most_common() const {
        return in_order([](auto &entries) { return most_common(entries); });
    }

    // For each rank, which is less than count(), the value that has so many rows before it.
    std::pmr::vector<Key> at_ranks(std::span<const int64_t> ranks) const {
        std::pmr::vector<Key> values(ranks.size(), scratch_);
        in_order([&](auto &entries) { find_ranks(entries, ranks, values); });
        return values;
    }

private:
    template <typename Use>
    auto in_order(Use use) const {
        if (!stored_)
            return tally_->in_order(*scratch_, use);
        ByteReader in = *stored_;
        TallyReader<Key> reader(in, *scratch_);
        return use(reader);
    }

    static int64_t count_distinct(TallyTree<Key> &tree) { return tree.count_distinct(); }
    static int64_t count_distinct(auto &entries) {
        int64_t values = 0;
        for_each_value<Key>(entries, [&](const Entry & /*value*/) { ++values; });
        return values;
    }

    static Key most_common(TallyTree<Key> &tree) { return tree.most_common(); }
    static Key most_common(auto &entries) {
        Entry best{};
        for_each_value<Key>(entries, [&](const Entry &value) {
            if (value.count > best.count)
                best = value;
        });
        return best.key;
    }

    void find_ranks(TallyTree<Key> &tree, std::span<const int64_t> ranks,
                    std::span<Key> values) const {
        InterruptPoll poll(*scratch_);
        std::ranges::transform(ranks, values.begin(), [&](int64_t rank) {
            poll();
            return tree.at_rank(rank);
        });
    }
    void find_ranks(auto &entries, std::span<const int64_t> ranks, std::span<Key> values) const {
        std::pmr::vector<size_t> order(ranks.size(), scratch_);
        std::iota(order.begin(), order.end(), 0);
        InterruptPoll poll(*scratch_);
        std::sort(order.begin(), order.end(), [&](size_t left, size_t right) {
            poll();
            return ranks[left] < ranks[right];
        });
        auto next = order.begin();
        int64_t rows = 0;
        for_each_value<Key>(entries, [&](const Entry &value) {
            for (rows += value.count; next != order.end() && ranks[*next] < rows; ++next)
                values[*next] = value.key;
        });
    }

    Tally<Key> *tally_ = nullptr;
    std::optional<ByteReader> stored_;
    Workspace *scratch_;
};

} // namespace partials
