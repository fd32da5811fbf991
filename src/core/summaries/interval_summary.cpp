#include "core/summaries/interval_summary.hpp"

#include "core/numbers/decimal.hpp"
#include "core/summaries/summary_rules.hpp"

#include <tuple>

namespace partials {
namespace {

template <typename Fields>
Fields fields_from_json(const JsonValue &json, StateKind kind) {
    const JsonObject object(json, kind, {"months", "days", "microseconds"});
    Fields fields;
    const auto read = [&](const char *key, size_t size) {
        return json_whole(object.require(key), kind, 8 * size - 1);
    };
    fields.months = read("months", sizeof fields.months);
    fields.days = read("days", sizeof fields.days);
    fields.microseconds = read("microseconds", sizeof fields.microseconds);
    return fields;
}

template <typename Fields>
void fields_to_json(JsonWriter &out, const Fields &fields) {
    out.open('{');
    out.key("months").literal(decimal_text({fields.months}));
    out.key("days").literal(decimal_text({fields.days}));
    out.key("microseconds").literal(decimal_text({fields.microseconds}));
    out.close('}');
}

// Among equal intervals, the one with the most months wins, and then the one with the most days.
bool wins_tie(const IntervalValue &a, const IntervalValue &b) {
    return std::tie(a.months, a.days) > std::tie(b.months, b.days);
}

} // namespace

IntervalValue read_interval(ByteReader &in) {
    const auto field = [&] {
        const int64_t value = in.signed_varint();
        if (value != static_cast<int32_t>(value))
            in.refuse("A field of an interval is longer than 32 bits.");
        return static_cast<int32_t>(value);
    };
    return {field(), field(), in.signed_varint()};
}

void write_interval(ByteWriter &out, const IntervalValue &value) {
    out.signed_varint(value.months);
    out.signed_varint(value.days);
    out.signed_varint(value.microseconds);
}

IntervalValue interval_from_json(const JsonValue &json, StateKind kind) {
    return fields_from_json<IntervalValue>(json, kind);
}

void interval_to_json(JsonWriter &out, const IntervalValue &value) {
    fields_to_json(out, value);
}

IntervalSum IntervalDomain::read_sum(ByteReader &in) {
    const auto field = [&] {
        const Integer value = in.raw_integer(sizeof(Int128)).value();
        if (value.bits() > 126)
            in.refuse("A number is longer than any that this state can hold.");
        return value.small();
    };
    return {field(), field(), field()};
}

template <>
struct Rules<IntervalDomain> {
    static void write_sum(ByteWriter &out, const IntervalSum &sum) {
        out.integer(sum.months);
        out.integer(sum.days);
        out.integer(sum.microseconds);
    }
    static constexpr auto write_value = write_interval;

    static IntervalSum sum_from_json(const JsonValue &json) {
        return fields_from_json<IntervalSum>(json, IntervalDomain::kind);
    }
    static IntervalValue value_from_json(const JsonValue &json) {
        return interval_from_json(json, IntervalDomain::kind);
    }
    static constexpr auto sum_to_json = fields_to_json<IntervalSum>;
    static constexpr auto value_to_json = interval_to_json;

    static IntervalSum to_sum(const IntervalValue &value) {
        return {value.months, value.days, value.microseconds};
    }
    static bool less(const IntervalValue &a, const IntervalValue &b) {
        return span_of(a) < span_of(b);
    }

    static void settle(IntervalSummary & /*summary*/) {}

    static bool is_nothing(const IntervalSummary &summary) {
        return (summary.sum.months | summary.sum.days | summary.sum.microseconds) == 0;
    }

    static bool mean_within_extremes(const IntervalSummary &summary) {
        const Integer count = summary.counts.finite();
        const auto total = span_of<Integer>(summary.sum);
        return (!summary.parts.min || count * span_of(summary.min) <= total) &&
               (!summary.parts.max || total <= count * span_of(summary.max));
    }

    static const char *range_fault(const IntervalSummary &summary) {
        const Int128 count = summary.counts.finite();
        const auto fits = [&](Int128 field, int bits) {
            return field >= -(count << bits) && field <= (count << bits) - count;
        };
        const IntervalSum &sum = summary.sum;
        return fits(sum.months, 31) && fits(sum.days, 31) && fits(sum.microseconds, 63)
                   ? nullptr
                   : "The sum is beyond what so many intervals can add up to.";
    }

    static const char *shape_fault(const IntervalSummary &summary) {
        if (!summary.parts.min || !summary.parts.max)
            return nullptr;
        const Integer others = summary.counts.finite() - 1;
        const auto total = span_of<Integer>(summary.sum);
        const Integer min = span_of(summary.min);
        const Integer max = span_of(summary.max);
        return total < others * min + max || total > others * max + min
                   ? "No values with this count, minimum and maximum have this sum."
                   : nullptr;
    }
};

template struct Summary<IntervalDomain>;

void refuse_interval_range(const char *detail) {
    throw Error(sqlstate::datetime_overflow, "interval out of range", detail,
                "Leave out the values that cause it.");
}

std::optional<Extended<IntervalValue>> sum_of(const IntervalSummary &summary) {
    if (summary.counts.total == 0)
        return std::nullopt;
    const Category category = summary.counts.sum_category();
    if (category == Category::nan)
        refuse_interval_range("The values include both infinity and -infinity.");
    const IntervalSum &sum = summary.sum;
    const IntervalValue value{static_cast<int32_t>(sum.months), static_cast<int32_t>(sum.days),
                              static_cast<int64_t>(sum.microseconds)};
    if (category == Category::finite && (value.months != sum.months || value.days != sum.days ||
                                         value.microseconds != sum.microseconds))
        refuse_interval_range("The sum is too large for an interval.");
    return Extended<IntervalValue>{category, value};
}

void IntervalAccumulator::merge(const IntervalSummary &other) {
    if (other.counts.total == 0)
        return;
    if (other.counts.finite() > 0)
        offer(other.min, other.max);
    summary_.counts.merge(other.counts);
    summary_.parts = summary_.parts & other.parts;
    summary_.sum.add(other.sum);
}

void IntervalAccumulator::offer(const IntervalValue &min, const IntervalValue &max) {
    const bool first = summary_.counts.finite() == 0;
    const Int128 below = span_of(summary_.min) - span_of(min);
    const Int128 above = span_of(max) - span_of(summary_.max);
    if (first || below > 0 || (below == 0 && wins_tie(min, summary_.min)))
        summary_.min = min;
    if (first || above > 0 || (above == 0 && wins_tie(max, summary_.max)))
        summary_.max = max;
}

} // namespace partials
