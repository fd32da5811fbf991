#include <algorithm>
#include <cmath>

#include "planner/mirrors/costs.hpp"

#include "pg/trees/expressions.hpp"
#include "planner/costs/estimate.hpp"
#include "planner/paths.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// In bytes: what comes with a stored value, and with each column of a labelled row.
constexpr double header_bytes = 12;
constexpr double column_bytes = 8;

// The text of a small number in a list.
constexpr double listed_bytes = 8;

// In units of cpu_operator_cost, for each row of the dimension.
constexpr double cost_to_add_key = 2;
constexpr double cost_to_add_value = 3;

// For one column of a key, in units of cpu_operator_cost. A fused scan's price is what a lookup
// takes beyond grouping by the key. A shard hashes a key to test it, and bisects for its position.
struct KeyPrices {
    double local;
    double shards_test;
    double shards_step;
};
constexpr KeyPrices word_prices{0.25, 1.5, 0.4};
constexpr KeyPrices uuid_prices{0.75, 3, 0.8};
constexpr KeyPrices other_prices{1, 4, 1.5};

constexpr double steps_for_dense_key = 4;

// A table's keys usually come from a sequence.
bool is_probably_dense(const MirrorSpec &spec) {
    const RelOptInfo *dimension = spec.dimension;
    return list_length(spec.fact_keys) == 1 &&
           counts_in_steps(base_type_of(nth<Expr>(spec.fact_keys, 0))) &&
           IS_SIMPLE_REL(dimension) && widest_dense_spacing * dimension->rows > dimension->tuples;
}

double width_of(PlannerInfo *root, List *expressions) {
    return target_of(root, expressions)->width;
}

// A hash table is at most half full.
double slot_bytes(double entries) {
    return sizeof(uint32) * std::exp2(std::ceil(std::log2(2 * entries)));
}

double distinct_values(const MirrorSpec &spec, const List *expressions) {
    return expressions == NIL ? 1 : estimate_groups(spec.root, expressions, spec.dimension->rows);
}

double bytes_held(const Mirror &mirror) {
    const MirrorSpec &spec = mirror.spec;
    double per_key = sizeof(uint64) * (mirror.shape.key.size() + mirror.shape.carried);
    for (Expr *key : each<Expr>(spec.dimension_keys))
        if (!get_typbyval(type_of(key)))
            per_key += MAXIMUM_ALIGNOF / 2.0 + width_of(spec.root, list_make1(key));
    double bytes = mirror.keys * per_key;
    double stored = 0;
    const auto store = [&](double count, double width) {
        stored += count;
        bytes += count * (header_bytes + width);
    };
    for (Expr *value : each<Expr>(spec.carried))
        store(distinct_values(spec, list_make1(value)), width_of(spec.root, list_make1(value)));
    if (mirror.shape.has_labels) {
        bytes += mirror.keys * sizeof(int32);
        store(distinct_values(spec, spec.labelled),
              width_of(spec.root, spec.labelled) + column_bytes * (1 + list_length(spec.labelled)));
        store(std::max(spec.dimension->rows - mirror.keys, 0.0), 2 * column_bytes);
    }
    return buffer_growth * bytes + slot_bytes(mirror.keys) + slot_bytes(std::max(stored, 1.0));
}

// A value's text is taken to be twice its size. A key that is searched by its text goes twice.
double bytes_sent(const Mirror &mirror) {
    const MirrorSpec &spec = mirror.spec;
    const size_t numbers = 2 * (mirror.shape.key.size() - 1) + mirror.shape.carried +
                           (mirror.shape.has_labels ? 1 : 0);
    double bytes = mirror.keys * listed_bytes * static_cast<double>(numbers);
    for (Expr *value : each<Expr>(list_concat_copy(spec.dimension_keys, spec.carried)))
        bytes += distinct_values(spec, list_make1(value)) *
                 (2 * width_of(spec.root, list_make1(value)) +
                  (get_typbyval(type_of(value)) ? 0 : listed_bytes));
    return bytes;
}

} // namespace

void estimate_mirror(Mirror &mirror) {
    const MirrorSpec &spec = mirror.spec;
    mirror.keys = distinct_values(spec, spec.dimension_keys);
    mirror.labels = std::min(mirror.keys, distinct_values(spec, spec.labelled));
    mirror.bytes = bytes_held(mirror) + (spec.travels ? bytes_sent(mirror) : 0);

    const int values = mirror.shape.carried + (mirror.shape.has_labels ? 1 : 0);
    const Path *rows = spec.dimension->cheapest_total_path;
    mirror.cost = rows->total_cost +
                  rows->rows * cpu_operator_cost *
                      (cost_to_add_key * list_length(spec.fact_keys) + cost_to_add_value * values);
}

LookupCost lookup_cost(const MirrorSpec &spec) {
    const double steps =
        is_probably_dense(spec) ? steps_for_dense_key : std::log2(spec.dimension->rows + 1);
    const bool is_paired = list_length(spec.fact_keys) > 1;
    LookupCost cost{};
    for (const Expr *key : each<Expr>(spec.fact_keys)) {
        const Oid type = base_type_of(key);
        const KeyPrices &prices = travels_in_array(type) ? word_prices
                                  : type == UUIDOID      ? uuid_prices
                                                         : other_prices;
        if (spec.travels) {
            cost.test += prices.shards_test;
            cost.label += prices.shards_step * steps;
        } else {
            cost.test += is_paired ? std::max(prices.local, uuid_prices.local) : prices.local;
            cost.label = word_prices.local;
        }
    }
    return cost;
}

} // namespace partials
