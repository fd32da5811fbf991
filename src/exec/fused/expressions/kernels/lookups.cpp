// Lookups in a mirror. The operands are the key's columns, and the mirror is read where it lies.
#include "plan/lookups.hpp"
#include "exec/fused/expressions/dense_set.hpp"
#include "exec/fused/expressions/kernels/catalog.hpp"
#include "exec/mirrors/image.hpp"

extern "C" {
#include "executor/executor.h"
}

namespace partials::fused {

namespace {

using mirrors::Entries;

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
        find(rows);
        if (lookup_.kind == Lookup::Kind::has)
            fill(rows, {BoolGetDatum(false), false}, [](int32) {
                return NullableDatum{BoolGetDatum(true), false};
            });
        else if (lookup_.kind == Lookup::Kind::label)
            fill(rows, {0, true}, [&](int32 entry) {
                return NullableDatum{Int32GetDatum(image_->label(entry)), false};
            });
        else
            fill(rows, {0, true},
                 [&](int32 entry) { return image_->carried(entry, lookup_.number); });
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
        finder_ = make<mirrors::Finder>(image_->columns(), &KeyColumn::fact);
        is_word_ =
            entries.column_count == 1 && entries.columns[0].equality == KeyColumn::Equality::word;
        const auto word = [&](size_t entry) {
            return static_cast<int64>(entries.cell(static_cast<int32>(entry), 0));
        };
        dense_ = is_word_ ? DenseSet::of(image_->key_count, word) : std::nullopt;
        if (dense_ && lookup_.kind != Lookup::Kind::has) {
            by_rank_ = static_cast<int32 *>(palloc0((image_->key_count + 1) * sizeof(int32)));
            for (int32 entry = 0; entry < image_->key_count; ++entry)
                by_rank_[dense_->rank(word(entry))] = entry;
        }
        MemoryContextSwitchTo(caller);
    }

    // For `has`, any entry will do.
    void find(const Rows &rows) {
        prepare();
        for (int column = 0; column < operand_count(); ++column)
            key_[column] = &operand(column).values(rows);
        const Vector &first = *key_[0];
        const auto find_words = [&](auto entry_of) {
            rows.each([&](int row) {
                const int32 entry = entry_of(static_cast<int64>(first.values[row]));
                entries_[row] = first.nulls[row] ? Entries::none : entry;
            });
        };
        if (dense_ && lookup_.kind == Lookup::Kind::has)
            find_words(
                [set = *dense_](int64 key) { return set.contains(key) ? 0 : Entries::none; });
        else if (dense_)
            find_words([set = *dense_, by_rank = by_rank_](int64 key) {
                return set.contains(key) ? by_rank[set.rank(key)] : Entries::none;
            });
        else if (is_word_)
            find_words([entries = image_->entries()](int64 key) { return entries.find_word(key); });
        else
            find_keys(rows);
        scope_.batch.read_ahead.step();
    }

    void find_keys(const Rows &rows) {
        MirrorLookup &keeper = *keeper_;
        if (std::exchange(keeper.found_in_batch_, scope_.batch_number) != scope_.batch_number ||
            !reads_columns_)
            keeper.found_.fill(unknown);
        const Entries entries = image_->entries();
        MemoryContext scratch = scope_.evaluator->ecxt_per_tuple_memory;
        MemoryContext caller = MemoryContextSwitchTo(scratch);
        for (const int row : rows) {
            int32 &entry = keeper.found_[row];
            if (entry == unknown)
                entry = take_key(row) ? finder_->entry_in(entries) : Entries::none;
            entries_[row] = entry;
            if (!scratch->isReset)
                MemoryContextReset(scratch);
        }
        MemoryContextSwitchTo(caller);
    }

    // False if it has a null, or is left to the server.
    bool take_key(int row) const {
        bool is_missing = !reads_columns_ && scope_.deferred.has(row);
        for (int column = 0; column < operand_count(); ++column) {
            finder_->key()[column] = key_[column]->values[row];
            is_missing |= key_[column]->nulls[row];
        }
        return !is_missing;
    }

    template <typename Result>
    void fill(const Rows &rows, NullableDatum unmatched, Result result_of) {
        rows.each([&](int row) {
            result_.set(row, entries_[row] == Entries::none ? unmatched : result_of(entries_[row]));
        });
    }

    Lookup lookup_;
    const Vector **key_;
    uint64 scan_number_ = 0;
    const mirrors::Image *image_ = nullptr;
    mirrors::Finder *finder_ = nullptr;
    bool is_word_ = false;
    std::optional<DenseSet> dense_;
    int32 *by_rank_ = nullptr; // entries
    PerRow<int32> entries_{};
    Vector result_;

    // The lookups of the same columns in one mirror search for a row only once.
    bool reads_columns_ = true;
    MirrorLookup *keeper_ = this;
    uint64 found_in_batch_ = 0;
    PerRow<int32> found_{};
};

} // namespace

Match match_lookup(Expr *call) {
    const std::optional<Lookup> lookup = as_lookup(as_node(call));
    return lookup ? Match{{make_operation<MirrorLookup>}, lookup->key, true} : Match{};
}

} // namespace partials::fused
