#include "core/summaries/counts.hpp"

#include "core/error.hpp"
#include "core/formats/json.hpp"

namespace partials {
namespace {

// In the order in which they are stored.
constexpr std::pair<const char *, int64_t Counts::*> specials[] = {
    {"nan", &Counts::nan},
    {"infinity", &Counts::positive_infinity},
    {"negative_infinity", &Counts::negative_infinity},
};

} // namespace

void refuse_count_overflow() {
    throw Error(sqlstate::out_of_range, "count is out of range for type bigint",
                "Together the states cover more than 9223372036854775807 values.",
                "Check the counts that these states were made from.");
}

void refuse_subtraction(StateKind kind, const std::string &detail) {
    throw Error(sqlstate::invalid_parameter,
                std::string("cannot subtract values that are not in the ") + name_of(kind), detail,
                "Subtract only the state of rows that were merged in, and only once.");
}

Counts Counts::minus(const Counts &other, StateKind kind) const {
    const Counts rest{total - other.total, nan - other.nan,
                      positive_infinity - other.positive_infinity,
                      negative_infinity - other.negative_infinity};
    if (rest.total < 0)
        refuse_subtraction(kind, "The count is " + std::to_string(total) + ", and " +
                                     std::to_string(other.total) + " would be taken from it.");
    if (!rest.specials_fit())
        refuse_subtraction(kind, "More finite, infinite or NaN values would be taken than it has.");
    return rest;
}

Category Counts::sum_category() const {
    if (nan > 0 || (positive_infinity > 0 && negative_infinity > 0))
        return Category::nan;
    if (positive_infinity > 0)
        return Category::positive_infinity;
    return negative_infinity > 0 ? Category::negative_infinity : Category::finite;
}

Category Counts::min_category() const {
    if (negative_infinity > 0)
        return Category::negative_infinity;
    if (finite() > 0)
        return Category::finite;
    return positive_infinity > 0 ? Category::positive_infinity : Category::nan;
}

Category Counts::max_category() const {
    if (nan > 0)
        return Category::nan;
    if (positive_infinity > 0)
        return Category::positive_infinity;
    return finite() > 0 ? Category::finite : Category::negative_infinity;
}

bool Counts::specials_fit() const {
    return (nan | positive_infinity | negative_infinity) >= 0 &&
           Int128{nan} + positive_infinity + negative_infinity <= total;
}

void Counts::read_specials(ByteReader &in) {
    for (const auto &[key, count] : specials)
        this->*count = in.count();
    if (all_finite())
        in.refuse("The counts of NaN and the infinities are present but zero.");
    if (!specials_fit())
        in.refuse("The counts of NaN and the infinities exceed the whole count.");
}

void Counts::write_specials(ByteWriter &out) const {
    for (const auto &[key, count] : specials)
        out.varint(this->*count);
}

void Counts::specials_from_json(const JsonObject &object, StateKind kind) {
    for (const auto &[key, count] : specials)
        if (const JsonValue *value = object.find(key))
            this->*count = json_count(*value, kind);
    if (!specials_fit())
        refuse_inconsistent(kind, "The counts of NaN and the infinities exceed the whole count.");
}

void Counts::specials_to_json(JsonWriter &out) const {
    for (const auto &[key, count] : specials)
        if (this->*count != 0)
            out.key(key).number(this->*count);
}

} // namespace partials
