// How many values a summary covers. The special ones are counted, so they can be taken back.
#pragma once

#include "core/formats/bytes.hpp"
#include "core/numbers/exact.hpp"

namespace partials {

class JsonObject;
class JsonWriter;

[[noreturn]] void refuse_count_overflow();

// Says why `a - b` cannot be.
[[noreturn]] void refuse_subtraction(StateKind kind, const std::string &detail);

struct Counts {
    int64_t total = 0; // with the special values
    int64_t nan = 0;
    int64_t positive_infinity = 0;
    int64_t negative_infinity = 0;

    int64_t finite() const { return total - nan - positive_infinity - negative_infinity; }
    bool all_finite() const { return (nan | positive_infinity | negative_infinity) == 0; }

    void add(Category category, int64_t count = 1) {
        total += count;
        nan += category == Category::nan ? count : 0;
        positive_infinity += category == Category::positive_infinity ? count : 0;
        negative_infinity += category == Category::negative_infinity ? count : 0;
    }

    void merge(const Counts &other) {
        if (__builtin_add_overflow(total, other.total, &total))
            refuse_count_overflow();
        nan += other.nan;
        positive_infinity += other.positive_infinity;
        negative_infinity += other.negative_infinity;
    }

    Counts minus(const Counts &other, StateKind kind) const;

    // What the sum, the least and the greatest of one or more values are.
    Category sum_category() const;
    Category min_category() const;
    Category max_category() const;

    // These concern the special values alone. Reading needs `total`, and checks against it.
    void read_specials(ByteReader &in);
    void write_specials(ByteWriter &out) const;
    void specials_from_json(const JsonObject &object, StateKind kind);
    void specials_to_json(JsonWriter &out) const;

private:
    bool specials_fit() const;
};

// What a summary knows besides its count and sum.
struct Parts {
    bool min = true;
    bool max = true;
    bool squares = true;
    bool true_counts = true; // false if it is a guess how many values are finite

    Parts operator&(Parts other) const {
        return {min && other.min, max && other.max, squares && other.squares,
                true_counts && other.true_counts};
    }
};

} // namespace partials
