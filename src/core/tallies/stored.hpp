// A tally in its binary format (docs/formats.md): the total, then entries in order until their
// counts add up to it. Everything here streams, so its memory does not depend on the input.
#pragma once

#include "core/summaries/counts.hpp"
#include "core/tallies/keys.hpp"

#include <algorithm>
#include <vector>

namespace partials {

// A cursor over stored entries, whose keys borrow from the input.
template <TallyKey Key>
class TallyReader {
public:
    TallyReader(ByteReader &in, Workspace &workspace)
        : in_(&in), poll_(workspace), count_(in.count()), unread_(count_) {
        read_entry(nullptr);
    }

    int64_t count() const { return count_; }
    bool at_end() const { return entry_.count == 0; }
    const TallyEntry<Key> &entry() const { return entry_; }
    void advance() { read_entry(&entry_.key); }

    // Moves past all spellings of the next value, and gives the last one with their total.
    TallyEntry<Key> next_value() {
        TallyEntry<Key> value{entry_.key, 0};
        for (; !at_end() && std::is_eq(entry_.key.compare_value(value.key)); advance())
            value = {entry_.key, value.count + entry_.count};
        return value;
    }

    template <typename Visit>
    void for_each(Visit visit) {
        for (; !at_end(); advance())
            visit(entry_);
    }

private:
    void read_entry(const Key *previous) {
        if (unread_ == 0) {
            entry_.count = 0;
            return;
        }
        entry_ = {Key::read(*in_, previous), in_->count()};
        if (entry_.count == 0)
            in_->refuse("A value has a count of zero.");
        if (entry_.count > unread_)
            in_->refuse("The values' counts add up to more than the total.");
        unread_ -= entry_.count;
        poll_();
    }

    ByteReader *in_;
    InterruptPoll poll_;
    int64_t count_;
    int64_t unread_;
    TallyEntry<Key> entry_{};
};

// Takes entries in order, whose counts add up to `count`.
template <TallyKey Key>
class TallyWriter {
public:
    TallyWriter(ByteWriter &out, int64_t count) : out_(&out) { out.varint(count); }

    void write(const TallyEntry<Key> &entry) {
        entry.key.write(*out_, entries_++ == 0 ? nullptr : &previous_);
        out_->varint(entry.count);
        previous_ = entry.key;
    }

    size_t entries() const { return entries_; }

private:
    ByteWriter *out_;
    Key previous_{};
    size_t entries_ = 0;
};

// Reads a tally to its end. `check_key` may refuse what only the host can judge.
template <TallyKey Key, typename CheckKey>
void validate_tally(ByteReader &in, Workspace &workspace, CheckKey check_key) {
    for (TallyReader<Key> reader(in, workspace); !reader.at_end();) {
        const Key key = reader.entry().key;
        check_key(key);
        reader.advance();
        if (!reader.at_end() && !precedes(key, reader.entry().key))
            in.refuse("The values are not in ascending order, or one is repeated.");
    }
}

inline int64_t add_counts(int64_t left, int64_t right) {
    int64_t sum = 0;
    if (__builtin_add_overflow(left, right, &sum))
        refuse_count_overflow();
    return sum;
}

// Returns the number of entries written.
template <TallyKey Key>
size_t add_tallies(TallyReader<Key> left, TallyReader<Key> right, ByteWriter &out) {
    TallyWriter<Key> sum(out, add_counts(left.count(), right.count()));
    while (!left.at_end() && !right.at_end()) {
        if (left.entry().key == right.entry().key) {
            sum.write({left.entry().key, left.entry().count + right.entry().count});
            left.advance();
            right.advance();
        } else {
            auto &lower = precedes(left.entry().key, right.entry().key) ? left : right;
            sum.write(lower.entry());
            lower.advance();
        }
    }
    (left.at_end() ? right : left).for_each([&](const auto &entry) { sum.write(entry); });
    return sum.entries();
}

// Takes the rows of `taken` that equal one value out of that value's spellings: from the same
// spelling as far as it goes, and then from the least. False if there are too few.
template <TallyKey Key>
bool take_value(std::span<TallyEntry<Key>> spellings, TallyReader<Key> &taken) {
    const auto take = [](TallyEntry<Key> &from, int64_t wanted) {
        const int64_t got = std::min(from.count, wanted);
        from.count -= got;
        return got;
    };
    int64_t owed = 0;
    for (; !taken.at_end() && std::is_eq(taken.entry().key.compare_value(spellings[0].key));
         taken.advance()) {
        const auto &[key, count] = taken.entry();
        const auto same =
            std::ranges::lower_bound(spellings, key, precedes<Key>, &TallyEntry<Key>::key);
        owed += count - (same != spellings.end() && same->key == key ? take(*same, count) : 0);
    }
    for (TallyEntry<Key> &spelling : spellings)
        owed -= take(spelling, owed);
    return owed == 0;
}

template <TallyKey Key>
void subtract_tallies(TallyReader<Key> from, TallyReader<Key> taken, ByteWriter &out,
                      Workspace &workspace) {
    if (taken.count() > from.count())
        refuse_subtraction(Key::kind, "The right side counts more values than the left side.");
    TallyWriter<Key> rest(out, from.count() - taken.count());
    std::pmr::vector<TallyEntry<Key>> spellings(&workspace);
    while (!from.at_end()) {
        spellings.clear();
        do {
            spellings.push_back(from.entry());
            from.advance();
        } while (!from.at_end() && std::is_eq(from.entry().key.compare_value(spellings[0].key)));

        if (!take_value<Key>(spellings, taken))
            refuse_subtraction(Key::kind,
                               "A value is more frequent on the right than on the left.");
        for (const TallyEntry<Key> &entry : spellings)
            if (entry.count != 0)
                rest.write(entry);
    }
    if (!taken.at_end())
        refuse_subtraction(Key::kind, "The right side has a value that the left side lacks.");
}

} // namespace partials
