// The formats and the checks of pair_summary.
#include "core/summaries/pair_summary.hpp"

#include "core/formats/json.hpp"

namespace partials {
namespace {

// In the order in which they are stored.
struct Layout {
    Series<Dyadic> PairSummary::*series;
    const char *sum_key;
    const char *squares_key; // null for the products
    const char *specials_key;
};
constexpr std::array<Layout, 3> layouts{{
    {&PairSummary::y, "sum_y", "sum_yy", "special_y"},
    {&PairSummary::x, "sum_x", "sum_xx", "special_x"},
    {&PairSummary::products, "sum_xy", nullptr, "special_xy"},
}};

const char *side_fault(const Series<Dyadic> &side) {
    const int64_t count = side.counts.finite();
    if (!in_double_range(side.sum, count, 1) || !in_double_range(side.squares, count, 2))
        return "A sum is beyond what so many finite values can add up to.";
    const int scatter = (count * side.squares - side.sum * side.sum).sign();
    if (scatter < 0)
        return "A sum of squares is too small: a variance would be negative.";
    if (count == 1 && scatter > 0)
        return "There is one value, but its square differs from the sum of squares.";
    return nullptr;
}

const char *inconsistency(const PairSummary &pair) {
    for (const auto *side : {&pair.y, &pair.x})
        if (const char *fault = side_fault(*side))
            return fault;

    const int64_t finite_y = pair.y.counts.finite();
    const int64_t finite_x = pair.x.counts.finite();
    const int64_t finite_pairs = pair.products.counts.finite();
    if (finite_pairs > std::min(finite_x, finite_y) ||
        finite_pairs < finite_x - (pair.count() - finite_y))
        return "The counts of special products disagree with those of y and x.";
    if (!in_double_range(pair.products.sum, finite_pairs, 2))
        return "A sum is beyond what so many finite values can add up to.";
    if (const auto xy = pair.scatter_xy();
        xy && *xy * *xy > *pair.scatter_xx() * *pair.scatter_yy())
        return "The sum of products would give a correlation beyond -1 or 1.";
    return nullptr;
}

} // namespace

std::array<Series<RawDyadic>, 3> read_pair_series(ByteReader &in) {
    std::array<Series<RawDyadic>, 3> all;
    const int64_t count = in.count();
    if (count == 0)
        return all;
    const unsigned flags = in.byte();
    if (flags >> all.size() != 0)
        in.refuse("An unknown flag is set.");
    for (size_t i = 0; i < all.size(); ++i) {
        all[i].counts.total = count;
        if ((flags >> i & 1) != 0)
            all[i].counts.read_specials(in);
        all[i].sum = RawDyadic::read(in);
        if (layouts[i].squares_key != nullptr)
            all[i].squares = RawDyadic::read(in);
    }
    return all;
}

PairSummary PairSummary::read(ByteReader &in) {
    const auto [y, x, products] = read_pair_series(in);
    const auto exact = [](const Series<RawDyadic> &raw) {
        return Series<Dyadic>{raw.counts, raw.sum.value(), raw.squares.value()};
    };
    return {exact(y), exact(x), exact(products)};
}

void PairSummary::write(ByteWriter &out) const {
    out.varint(count());
    if (count() == 0)
        return;
    out.byte((y.counts.all_finite() ? 0 : 1) | (x.counts.all_finite() ? 0 : 2) |
             (products.counts.all_finite() ? 0 : 4));
    for (const Layout &layout : layouts) {
        const Series<Dyadic> &series = this->*layout.series;
        if (!series.counts.all_finite())
            series.counts.write_specials(out);
        write_dyadic(out, series.sum);
        if (layout.squares_key != nullptr)
            write_dyadic(out, series.squares);
    }
}

PairSummary PairSummary::from_json(const JsonValue &json) {
    const JsonObject object(json, kind,
                            {"count", "sum_y", "sum_yy", "sum_x", "sum_xx", "sum_xy", "special_y",
                             "special_x", "special_xy"});
    const int64_t count = json_count(object.require("count"), kind);
    const auto sum = [&](const char *key) {
        const JsonValue *value = count > 0 ? &object.require(key) : object.find(key);
        return value != nullptr ? json_dyadic(*value, kind) : Dyadic{};
    };

    PairSummary pair;
    for (const Layout &layout : layouts) {
        Series<Dyadic> &series = pair.*layout.series;
        series.counts.total = count;
        if (const JsonValue *specials = object.find(layout.specials_key))
            series.counts.specials_from_json(
                JsonObject(*specials, kind, {"nan", "infinity", "negative_infinity"}), kind);
        series.sum = sum(layout.sum_key);
        if (layout.squares_key != nullptr)
            series.squares = sum(layout.squares_key);
    }
    pair.validate();
    return pair;
}

void PairSummary::to_json(JsonWriter &out) const {
    out.open('{').key("count").number(count());
    for (const Layout &layout : std::span(layouts).first(count() > 0 ? layouts.size() : 0)) {
        const Series<Dyadic> &series = this->*layout.series;
        out.key(layout.sum_key).literal(dyadic_text(series.sum));
        if (layout.squares_key != nullptr)
            out.key(layout.squares_key).literal(dyadic_text(series.squares));
        if (!series.counts.all_finite()) {
            series.counts.specials_to_json(out.key(layout.specials_key).open('{'));
            out.close('}');
        }
    }
    out.close('}');
}

void PairSummary::validate() const {
    if (const char *fault = inconsistency(*this))
        refuse_inconsistent(kind, fault);
}

PairSummary PairSummary::minus(const PairSummary &other) const {
    PairSummary rest;
    for (const Layout &layout : layouts) {
        const Series<Dyadic> &whole = this->*layout.series;
        const Series<Dyadic> &taken = other.*layout.series;
        rest.*layout.series = {whole.counts.minus(taken.counts, kind),
                               reduced(whole.sum - taken.sum),
                               reduced(whole.squares - taken.squares)};
    }
    if (inconsistency(rest) != nullptr)
        refuse_subtraction(kind, "No values could have the sums that would be left.");
    return rest;
}

} // namespace partials
