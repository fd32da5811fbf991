// How every Summary is written, checked, adopted and subtracted. Each domain's source file
// specializes Rules and instantiates Summary; nothing else includes this.
#pragma once

#include "core/error.hpp"
#include "core/formats/json.hpp"
#include "core/summaries/summary.hpp"

#include <cmath>

namespace partials {

// Static functions, in which S is Summary<Domain>:
//   write_sum, write_value, sum_from_json, value_from_json, sum_to_json, value_to_json
//   Sum to_sum(Value)
//   bool less(Value, Value)             as SQL compares them
//   void settle(S &)                    puts finite sums in canonical form, forgiving the rounding
//                                       errors that they may carry
//   void settle_rest(S &, S minuend, S taken)  optional: the same for a difference
//   bool is_nothing(S)                  whether the sums are zero
//   bool mean_within_extremes(S)
//   const char *range_fault(S)          null, or why no values of the type have these parts
//   const char *shape_fault(S)          the same, for relations among parts that are in range
// Whatever these accept of two summaries, they must accept of their merge.
template <typename Domain>
struct Rules;

template <typename Domain>
void Summary<Domain>::write(ByteWriter &out) const {
    out.varint(counts.total);
    if (counts.total == 0)
        return;
    out.byte((parts.min ? has_min : 0) | (parts.max ? has_max : 0) |
             (has(Part::sum_squares) ? has_squares : 0) | (counts.all_finite() ? 0 : has_specials) |
             (negative_zero ? is_negative_zero : 0) | (parts.true_counts ? 0 : has_guessed_counts));
    if (!counts.all_finite())
        counts.write_specials(out);
    if (counts.finite() == 0)
        return;
    Rules<Domain>::write_sum(out, sum);
    if (parts.min)
        Rules<Domain>::write_value(out, min);
    if (parts.max)
        Rules<Domain>::write_value(out, max);
    if (has(Part::sum_squares))
        Rules<Domain>::write_sum(out, squares);
}

template <typename Domain>
void Summary<Domain>::to_json(JsonWriter &out) const {
    out.open('{').key("count").number(counts.total);
    if (counts.total > 0) {
        if (negative_zero)
            out.key("sum").literal("-0");
        else
            Rules<Domain>::sum_to_json(out.key("sum"), sum);
        const auto extreme = [&](const char *key, const Value &value) {
            if (counts.finite() == 0)
                out.key(key).literal("null");
            else
                Rules<Domain>::value_to_json(out.key(key), value);
        };
        if (parts.min)
            extreme("min", min);
        if (parts.max)
            extreme("max", max);
        if (has(Part::sum_squares))
            Rules<Domain>::sum_to_json(out.key("sum_squares"), squares);
        counts.specials_to_json(out);
        if (!parts.true_counts)
            out.key("guessed_counts").literal("true");
    }
    out.close('}');
}

template <typename Domain>
Summary<Domain> Summary<Domain>::from_json(const JsonValue &json) {
    const JsonObject object = Domain::has_squares
                                  ? JsonObject(json, kind,
                                               {"count", "sum", "min", "max", "sum_squares", "nan",
                                                "infinity", "negative_infinity", "guessed_counts"})
                                  : JsonObject(json, kind,
                                               {"count", "sum", "min", "max", "infinity",
                                                "negative_infinity", "guessed_counts"});
    Summary summary;
    summary.counts.total = json_count(object.require("count"), kind);
    summary.counts.specials_from_json(object, kind);
    const bool any_finite = summary.counts.finite() > 0;

    if (const JsonValue *sum = any_finite ? &object.require("sum") : object.find("sum")) {
        summary.sum = Rules<Domain>::sum_from_json(*sum);
        summary.negative_zero = Domain::has_negative_zero && sum->text.starts_with('-');
    }
    // Where no value is finite, null says that the part is known to be vacant.
    const auto read = [&](const char *key, auto &into, auto convert) {
        const JsonValue *value = object.find(key);
        if (value != nullptr)
            into = convert(*value);
        return any_finite ? value != nullptr : object.has(key);
    };
    summary.parts = {read("min", summary.min, Rules<Domain>::value_from_json),
                     read("max", summary.max, Rules<Domain>::value_from_json),
                     read("sum_squares", summary.squares, Rules<Domain>::sum_from_json)};
    if (const JsonValue *guessed = object.find("guessed_counts"))
        summary.parts.true_counts = !json_boolean(*guessed, kind);

    if (!any_finite && (object.find("min") != nullptr || object.find("max") != nullptr))
        refuse_inconsistent(kind, "There is a minimum or a maximum, but no finite value.");
    return summary.settled();
}

template <typename Domain>
Summary<Domain> Summary<Domain>::adopt(const Columns &columns) {
    if (columns.count < 0)
        refuse_inconsistent(kind, "The count is negative.");
    if (columns.count > 0 && !columns.sum)
        refuse_inconsistent(kind, "There is a count but no sum.");
    if (columns.count > 0 && !columns.sum->is_finite())
        return adopt_special(columns);
    if (columns.count == 0 && (columns.min || columns.max))
        refuse_inconsistent(kind, "There is a minimum or a maximum, but the count is 0.");

    const auto finite = [](const std::optional<Extended<Value>> &column) {
        if (column && !column->is_finite())
            refuse_inconsistent(kind, "A part is NaN or infinite, but the count and sum deny it.");
        return column ? column->value : Value{};
    };
    Summary summary;
    summary.counts.total = columns.count;
    summary.parts = {columns.min.has_value(), columns.max.has_value(), columns.squares.has_value()};
    summary.sum = Rules<Domain>::to_sum(finite(columns.sum));
    summary.min = finite(columns.min);
    summary.max = finite(columns.max);
    summary.squares = Rules<Domain>::to_sum(finite(columns.squares));
    if constexpr (Domain::has_negative_zero)
        summary.negative_zero = std::signbit(finite(columns.sum));
    return summary.settled();
}

// The columns do not say how many values were special. Any values that give the same columns will
// do, since they give the same results after any merge: the extremes, and copies of a special one.
// Subtraction would expose the guess, so the state records that it is one.
template <typename Domain>
Summary<Domain> Summary<Domain>::adopt_special(const Columns &columns) {
    Summary summary;
    summary.parts = {columns.min.has_value(), columns.max.has_value(), columns.squares.has_value()};
    summary.parts.true_counts = columns.count == 1;
    Category filler = columns.sum->category;
    if (filler == Category::nan && columns.max && columns.max->category != Category::nan)
        filler = Category::positive_infinity;
    summary.counts.add(filler);

    for (const auto &extreme : {columns.min, columns.max}) {
        if (!extreme || extreme->category == filler)
            continue;
        summary.counts.add(extreme->category);
        if (extreme->is_finite())
            summary.min = summary.max = extreme->value;
    }
    if (summary.counts.sum_category() != columns.sum->category && !columns.min)
        summary.counts.add(Category::negative_infinity);

    const Counts &counts = summary.counts;
    if (counts.total > columns.count || counts.finite() > 1 ||
        counts.sum_category() != columns.sum->category ||
        (columns.min && counts.min_category() != columns.min->category) ||
        (columns.max && counts.max_category() != columns.max->category))
        refuse_inconsistent(kind, "The sum is NaN or infinite, but the other parts deny it.");

    summary.counts.add(filler, columns.count - counts.total);
    summary.sum = Rules<Domain>::to_sum(summary.min);
    if constexpr (Domain::has_squares)
        summary.squares = summary.sum * summary.sum;
    return summary.settled();
}

template <typename Domain>
Summary<Domain> Summary<Domain>::settled() {
    if (counts.finite() == 0) {
        if (!Rules<Domain>::is_nothing(*this))
            refuse_inconsistent(kind, "There is a sum, but no finite value is counted.");
        negative_zero = false;
    } else if (const char *fault = Rules<Domain>::range_fault(*this)) {
        refuse_inconsistent(kind, fault);
    } else {
        Rules<Domain>::settle(*this);
    }
    validate();
    return *this;
}

template <typename Domain>
const char *Summary<Domain>::inconsistency() const {
    if (negative_zero && !counts.all_finite())
        return "The sum is -0, but not every value is.";
    if (!parts.true_counts && counts.all_finite())
        return "The counts are said to be guessed, but no value is NaN or infinite.";
    if (!Domain::has_nan && counts.nan > 0)
        return "No value of this type is NaN.";
    if (counts.finite() == 0)
        return nullptr;
    if (const char *fault = Rules<Domain>::range_fault(*this))
        return fault;
    if (parts.min && parts.max && Rules<Domain>::less(max, min))
        return "The minimum is above the maximum.";
    if (parts.min && parts.max && counts.finite() == 1 && Rules<Domain>::less(min, max))
        return "There is one value, but the minimum and the maximum differ.";
    if (!Rules<Domain>::mean_within_extremes(*this))
        return "The mean is below the minimum or above the maximum.";
    return Rules<Domain>::shape_fault(*this);
}

template <typename Domain>
void Summary<Domain>::validate() const {
    if (const char *fault = inconsistency())
        refuse_inconsistent(kind, fault);
}

template <typename Domain>
Summary<Domain> Summary<Domain>::minus(const Summary &other) const {
    const auto less = Rules<Domain>::less;
    if (other.counts.total > 0 && !(parts & other.parts).true_counts)
        refuse_guessed_counts(kind);
    Summary rest = *this;
    rest.counts = counts.minus(other.counts, kind);
    if (other.counts.finite() == 0)
        return rest;

    const Parts shared = parts & other.parts;
    if ((shared.min && less(other.min, min)) || (shared.max && less(max, other.max)))
        refuse_subtraction(kind, "A value beyond its minimum or maximum would be taken.");
    rest.parts.min = shared.min && less(min, other.min);
    rest.parts.max = shared.max && less(other.max, max);
    rest.parts.squares = shared.squares;
    rest.sum = sum - other.sum;
    rest.squares = shared.squares ? squares - other.squares : Sum{};
    if constexpr (requires { Rules<Domain>::settle_rest(rest, *this, other); })
        Rules<Domain>::settle_rest(rest, *this, other);
    else
        Rules<Domain>::settle(rest);

    if (rest.counts.finite() == 0) {
        if (rest.parts.min || rest.parts.max || !Rules<Domain>::is_nothing(rest))
            refuse_subtraction(kind, "No value would be left, but the two states differ.");
        Summary none;
        none.counts = rest.counts;
        return none;
    }

    Summary with_old_extremes = rest;
    with_old_extremes.parts = parts;
    if (!Rules<Domain>::mean_within_extremes(with_old_extremes) || rest.inconsistency() != nullptr)
        refuse_subtraction(kind, "No values could have the sums that would be left.");
    return rest;
}

template <typename Domain>
bool Summary<Domain>::has(Part part) const {
    switch (part) {
    case Part::min:
        return parts.min || counts.total == 0;
    case Part::max:
        return parts.max || counts.total == 0;
    case Part::sum_squares:
        return Domain::has_squares && (parts.squares || counts.total == 0);
    default:
        return true;
    }
}

template <typename Domain>
void Summary<Domain>::require(Part part) const {
    if (!has(part))
        refuse_missing_part(kind, part);
}

template <typename Domain>
auto Summary<Domain>::least() const -> std::optional<Extended<Value>> {
    require(Part::min);
    if (counts.total == 0)
        return std::nullopt;
    return Extended<Value>{counts.min_category(), min};
}

template <typename Domain>
auto Summary<Domain>::greatest() const -> std::optional<Extended<Value>> {
    require(Part::max);
    if (counts.total == 0)
        return std::nullopt;
    return Extended<Value>{counts.max_category(), max};
}

} // namespace partials
