// Lookups in a mirror. The operands are the key's columns, and the mirror is read where it lies.
#include "plan/lookups.hpp"
#include "exec/fused/expressions/dense_set.hpp"
#include "exec/fused/expressions/kernels/catalog.hpp"
#include "exec/mirrors/image.hpp"
#include "pg/datum.hpp"

extern "C" {
#include "executor/executor.h"
}

namespace partials::fused {

namespace {

using mirrors::Entries;
using Equality = KeyColumn::Equality;

// Finds the entries of a batch's keys in the mirror's hash table.
class HashSearch {
public:
    explicit HashSearch(const mirrors::Image &image)
        : entries_(image.entries()), finder_(image.columns(), &KeyColumn::fact) {}

    // The keys may be of any kind, but have no null.
    void find(const Vector *const *key, const Rows &rows, MemoryContext scratch,
              PerRow<int32> &found) {
        const KeyColumn &first = entries_.columns[0];
        if (entries_.column_count > 1 || first.equality == Equality::general)
            return find_each(key, rows, scratch, found);
        const Vector &keys = *key[0];
        if (first.equality == Equality::word)
            return rows.each([&, entries = entries_](int row) {
                found[row] = entries.find_word(static_cast<int64>(keys.values[row]));
            });
        const bool may_be_toasted = first.fact.storage.length == -1;
        plain_.select(rows,
                      [&](int row) { return !may_be_toasted || !is_toasted(keys.values[row]); });
        if (plain_.count < rows.count)
            return find_each(key, rows, scratch, found);
        find_strings(keys, rows, found);
    }

private:
    // Hashing them all first lets their slots arrive in the cache side by side.
    void find_strings(const Vector &keys, const Rows &rows, PerRow<int32> &found) const {
        const Entries entries = entries_;
        PerRow<std::string_view> strings;
        PerRow<uint32> slots;
        rows.each([&](int row) {
            strings[row] = mirrors::significant_bytes(entries.columns[0], keys.values[row]);
            slots[row] = entries.first_slot(strings[row]);
            __builtin_prefetch(entries.slots + slots[row]);
        });
        rows.each([&](int row) { found[row] = entries.find_bytes(strings[row], slots[row]); });
    }

    void find_each(const Vector *const *key, const Rows &rows, MemoryContext scratch,
                   PerRow<int32> &found) const {
        MemoryContext caller = MemoryContextSwitchTo(scratch);
        for (const int row : rows) {
            for (int column = 0; column < entries_.column_count; ++column)
                finder_.key()[column] = key[column]->values[row];
            found[row] = finder_.entry_in(entries_);
            if (!scratch->isReset)
                MemoryContextReset(scratch);
        }
        MemoryContextSwitchTo(caller);
    }

    Entries entries_;
    mirrors::Finder finder_;
    Rows plain_;
};

class MirrorLookup final : public Operation {
public:
    MirrorLookup(Scope &scope, Formula &formula)
        : Operation(scope, formula), lookup_(as_lookup(as_node(formula.expression)).value()),
          key_(static_cast<const Vector **>(palloc(operand_count() * sizeof(void *)))) {
        for (const Formula *column : each<Formula>(formula.operands))
            reads_columns_ &= column->kind == Formula::Kind::column;
        if (!reads_columns_)
            return;
        Operation *&first =
            scope.shared[lookup_call({Lookup::Kind::has, lookup_.mirror, lookup_.key})];
        if (first == nullptr)
            first = this;
        keeper_ = static_cast<MirrorLookup *>(first);
    }

    const Vector &values(const Rows &rows) override {
        prepare();
        for (int column = 0; column < operand_count(); ++column)
            key_[column] = &operand(column).values(rows);
        if (dense_) {
            read_dense(rows);
        } else {
            const PerRow<int32> &found = search(rows);
            fill(rows, [&](int row) { return answer_for(found[row]); });
        }
        scope_.batch.read_ahead.step();
        return result_;
    }

    void narrow(Rows &rows) override {
        prepare();
        if (lookup_.kind != Lookup::Kind::has || !dense_)
            return Operation::narrow(rows);
        const Vector &key = operand(0).values(rows);
        rows.select(rows, [&key, set = *dense_](int row) {
            return set.contains(static_cast<int64>(key.values[row])) & !key.nulls[row];
        });
        scope_.batch.read_ahead.step();
    }

private:
    static constexpr int32 unknown = -2;

    void prepare() {
        if (std::exchange(scan_number_, scope_.scan_number) == scope_.scan_number)
            return;
        image_ = &mirrors::Image::in_parameter(lookup_.mirror->paramid, scope_.evaluator);
        const Entries entries = image_->entries();
        MemoryContext caller = MemoryContextSwitchTo(scope_.scan_memory);
        const auto word = [&](size_t entry) {
            return static_cast<int64>(entries.field(static_cast<int32>(entry), 0));
        };
        const bool is_word =
            entries.column_count == 1 && entries.columns[0].equality == Equality::word;
        dense_ = is_word ? DenseSet::of(image_->key_count, word) : std::nullopt;
        if (!dense_) {
            hashed_ = make<HashSearch>(*image_);
        } else if (lookup_.kind != Lookup::Kind::has) {
            const auto count = static_cast<size_t>(image_->key_count);
            is_by_place_ = dense_->place_count() <= widest_dense_spacing * count;
            const size_t size = is_by_place_ ? dense_->place_count() : count + 1;
            answers_ = static_cast<int32 *>(palloc(size * sizeof(int32)));
            std::fill_n(answers_, size, Entries::none);
            for (int32 entry = 0; entry < image_->key_count; ++entry)
                answers_[is_by_place_ ? dense_->place_of(word(entry)) : dense_->rank(word(entry))] =
                    answer_for(entry);
        }
        MemoryContextSwitchTo(caller);
    }

    // A label, or else the entry itself.
    int32 answer_for(int32 entry) const {
        return lookup_.kind == Lookup::Kind::label && entry != Entries::none ? image_->label(entry)
                                                                             : entry;
    }

    void read_dense(const Rows &rows) {
        const auto by_key = [&, &keys = *key_[0]](auto answer_of) {
            fill(rows, [&](int row) {
                const int32 answer = answer_of(static_cast<int64>(keys.values[row]));
                return keys.nulls[row] ? Entries::none : answer;
            });
        };
        const DenseSet set = *dense_;
        const int32 *answers = answers_;
        if (lookup_.kind == Lookup::Kind::has)
            by_key([=](int64 key) { return set.contains(key) ? 0 : Entries::none; });
        else if (is_by_place_)
            by_key([=](int64 key) { return answers[set.place_of(key)]; });
        else
            by_key([=](int64 key) { return answers[set.contains(key) ? set.rank(key) : 0]; });
    }

    // The entries of the rows.
    const PerRow<int32> &search(const Rows &rows) {
        PerRow<int32> &found = keeper_->found_;
        if (std::exchange(keeper_->found_in_batch_, scope_.batch_number) != scope_.batch_number ||
            !reads_columns_)
            found.fill(unknown);
        sought_.select(rows, [&](int row) { return found[row] == unknown; });
        sought_.each([&](int row) { found[row] = Entries::none; });
        for (int column = 0; column < operand_count(); ++column)
            sought_.select(sought_, [&key = *key_[column]](int row) { return !key.nulls[row]; });
        if (!reads_columns_)
            scope_.deferred.remove_from(sought_);
        hashed_->find(key_, sought_, scope_.evaluator->ecxt_per_tuple_memory, found);
        return found;
    }

    template <typename Answer>
    void fill(const Rows &rows, Answer answer_of) {
        const auto fill_with = [&](auto result_of) {
            rows.each([&](int row) { result_.set(row, result_of(answer_of(row))); });
        };
        if (lookup_.kind == Lookup::Kind::has)
            fill_with([](int32 entry) {
                return NullableDatum{BoolGetDatum(entry != Entries::none), false};
            });
        else if (lookup_.kind == Lookup::Kind::label)
            fill_with([](int32 label) {
                return NullableDatum{Int32GetDatum(label), label == Entries::none};
            });
        else
            fill_with([&](int32 entry) {
                return entry == Entries::none ? NullableDatum{0, true}
                                              : image_->carried(entry, lookup_.number);
            });
    }

    Lookup lookup_;
    const Vector **key_;
    Vector result_;

    uint64 scan_number_ = 0;
    const mirrors::Image *image_ = nullptr;
    std::optional<DenseSet> dense_;
    int32 *answers_ = nullptr; // for dense keys, by place or by rank
    bool is_by_place_ = false;
    HashSearch *hashed_ = nullptr; // for any others

    // The lookups of the same columns in one mirror search for a row only once.
    bool reads_columns_ = true;
    MirrorLookup *keeper_ = this;
    uint64 found_in_batch_ = 0;
    PerRow<int32> found_{};
    Rows sought_;
};

} // namespace

Match match_lookup(Expr *call) {
    const std::optional<Lookup> lookup = as_lookup(as_node(call));
    return lookup ? Match{{make_operation<MirrorLookup>}, lookup->key, true} : Match{};
}

} // namespace partials::fused
