// A tally while an aggregate builds it.
//
// Rows and stored tallies go into a hash table, so adding, merging and removing cost constant time
// for each entry, and the entries are sorted once, for the result. A window, though, asks for a
// result again and again. Once a tally has changed between two requests for order, it keeps its
// entries in a tree, and the table only collects the changes since the last request.
#pragma once

#include "core/tallies/stored.hpp"
#include "core/tallies/table.hpp"
#include "core/tallies/tree.hpp"

#include <optional>

namespace partials {

// A sorted copy of a table's entries, which borrows their tails.
template <TallyKey Key>
class SortedEntries {
public:
    SortedEntries(TallyTable<Key> &table, Workspace &scratch) : entries_(&scratch), poll_(scratch) {
        entries_.reserve(table.entries());
        table.for_each([&](const TallyEntry<Key> &entry) { entries_.push_back(entry); });
        std::sort(entries_.begin(), entries_.end(), [&](const auto &left, const auto &right) {
            poll_();
            return precedes(left.key, right.key);
        });
    }

    template <typename Visit>
    void for_each(Visit visit) {
        for (const TallyEntry<Key> &entry : entries_) {
            visit(entry);
            poll_();
        }
    }

private:
    std::pmr::vector<TallyEntry<Key>> entries_;
    InterruptPoll poll_;
};

// An interrupt leaves it whole, though a merge may have taken only some of the other's entries.
template <TallyKey Key>
class Tally {
public:
    using Entry = TallyEntry<Key>;

    explicit Tally(Workspace &home) : table_(home) {}
    Tally(const Tally &) = delete;
    Tally &operator=(const Tally &) = delete;
    ~Tally() {
        if (tree_ != nullptr)
            std::pmr::polymorphic_allocator<>(&table_.home()).delete_object(tree_);
    }

    [[gnu::always_inline]] void add(const Key &key, Workspace & /*workspace*/) { change(key, 1); }

    void add(const Entry &entry) {
        add_counts(count_, entry.count);
        change(entry.key, entry.count);
    }

    void merge(Tally &other, Workspace & /*workspace*/) {
        add_counts(count_, other.count_);
        const auto add_entry = [&](const Entry &entry) { change(entry.key, entry.count); };
        if (other.tree_ != nullptr)
            other.tree_->for_each(add_entry);
        other.table_.for_each(add_entry);
    }

    void merge_stored(ByteReader &in, Workspace &workspace) {
        TallyReader<Key> reader(in, workspace);
        add_counts(count_, reader.count());
        reader.for_each([&](const Entry &entry) { change(entry.key, entry.count); });
    }

    // These two undo an earlier add() or merge_stored().
    void remove(const Key &key, Workspace & /*workspace*/) { change(key, -1); }

    void remove_stored(ByteReader &in, Workspace &workspace) {
        TallyReader<Key>(in, workspace).for_each([&](const Entry &entry) {
            change(entry.key, -entry.count);
        });
    }

    int64_t count() const { return count_; }

    // The number of distinct values, if it can be told without putting them in order.
    std::optional<int64_t> quick_count_distinct() {
        if (tree_ != nullptr || !table_.is_spelled_alike())
            return std::nullopt;
        return table_.entries();
    }

    // Calls `use` with the entries in order: a SortedEntries or a TallyTree.
    template <typename Use>
    auto in_order(Workspace &scratch, Use use) {
        if (tree_ == nullptr && !(was_ordered_ && changed_)) {
            was_ordered_ = true;
            changed_ = false;
            SortedEntries<Key> sorted(table_, scratch);
            return use(sorted);
        }
        move_changes_to_tree();
        return use(*tree_);
    }

    void write(ByteWriter &out, Workspace &scratch) {
        TallyWriter<Key> writer(out, count_);
        in_order(scratch, [&](auto &entries) {
            entries.for_each([&](const Entry &entry) { writer.write(entry); });
        });
    }

private:
    [[gnu::always_inline]] void change(const Key &key, int64_t count) {
        table_.add(key, count);
        count_ += count;
        changed_ = true;
    }

    void move_changes_to_tree() {
        if (tree_ == nullptr)
            tree_ = table_.home().template create<TallyTree<Key>>(table_.home());
        table_.drain([&](const Entry &entry) { tree_->add(entry); });
    }

    // The two flags fit in the table's padding, which keeps a small group in a 128-byte chunk.
    [[no_unique_address]] TallyTable<Key> table_;
    bool was_ordered_ = false;
    bool changed_ = false;
    int64_t count_ = 0;
    TallyTree<Key> *tree_ = nullptr;
};

} // namespace partials
