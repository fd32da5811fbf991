#include <algorithm>

#include "planner/mirrors/mirror.hpp"

#include "pg/trees/expressions.hpp"
#include "pg/trees/relations.hpp"
#include "pg/trees/walk.hpp"
#include "plan/lookups.hpp"
#include "plan/rights.hpp"
#include "planner/mirrors/costs.hpp"
#include "planner/mirrors/registry.hpp"
#include "planner/mirrors/second_plan.hpp"
#include "planner/volatility.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "optimizer/subselect.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
}

namespace partials {
namespace {

// The dimension is computed once more if its mirror is given up, and by a plan of its own.
const char *unsteady_dimension(const MirrorSpec &spec) {
    if (is_volatile_relation(spec.root, spec.dimension))
        return "the dimension is volatile, and may give other rows each time";
    List *expressions = list_make3(spec.dimension_keys, spec.labelled, spec.carried);
    for (const RelOptInfo *table : each<RelOptInfo>(base_relations(spec.root, spec.dimension)))
        for (const RestrictInfo *condition :
             each<RestrictInfo>(list_concat_copy(table->baserestrictinfo, table->joininfo)))
            if (bms_is_subset(condition->required_relids, spec.dimension->relids))
                expressions = lappend(expressions, condition->clause);
    if (any_node(as_node(expressions), [](Node *node) { return IsA(node, AlternativeSubPlan); }))
        return "a condition of the dimension has a subquery that the server plans in two ways";
    return nullptr;
}

const char *obstacle(const MirrorSpec &spec) {
    if (mirror_size_limit() == 0)
        return "partials.max_mirror_size is 0";
    if (!OidIsValid(mirror_type()))
        return "mirrors need newer SQL objects; run ALTER EXTENSION partials UPDATE";
    if (const Oid function = first_forbidden(lookup_functions()))
        return psprintf("the user may not execute %s; grant EXECUTE on it",
                        format_procedure(function));
    const Path *rows = spec.dimension->cheapest_total_path;
    if (rows == nullptr || rows->param_info != nullptr)
        return "the dimension is lateral";
    if (spec.fact_keys == NIL)
        return "the join has no equality";
    if (list_length(spec.fact_keys) > INDEX_MAX_KEYS)
        return "the join has too many equalities";
    const char *reason = unsteady_dimension(spec);
    return reason != nullptr ? reason : why_no_second_plan(spec.root);
}

const char *describe_keys(Mirror &mirror) {
    const MirrorSpec &spec = mirror.spec;
    const int count = list_length(spec.fact_keys);
    auto *columns = static_cast<KeyColumn *>(palloc0(count * sizeof(KeyColumn)));
    for (int index = 0; index < count; ++index) {
        const Oid equality = list_nth_oid(spec.operators, index);
        if (!describe_key(equality, list_nth_oid(spec.collations, index),
                          nth<Expr>(spec.fact_keys, index), nth<Expr>(spec.dimension_keys, index),
                          &columns[index]))
            return psprintf("operator %s cannot hash", format_operator(equality));
        if (columns[index].search == KeyColumn::Search::impossible)
            mirror.why_local = psprintf(
                "a shard cannot look up a key by operator %s%s", format_operator(equality),
                type_is_collatable(columns[index].fact.type) ? " under the join's collation" : "");
    }
    mirror.shape.key = {columns, static_cast<size_t>(count)};
    return nullptr;
}

void make_lookups(Mirror &mirror) {
    const MirrorSpec &spec = mirror.spec;
    mirror.image = SS_make_initplan_output_param(spec.root, mirror_type(), -1, InvalidOid);
    mirror.matches = lookup_call({Lookup::Kind::has, mirror.image, spec.fact_keys});
    if (mirror.shape.has_labels)
        mirror.label = lookup_call({Lookup::Kind::label, mirror.image, spec.fact_keys});
    for (const Expr *value : each<Expr>(spec.carried))
        mirror.carried =
            lappend(mirror.carried, lookup_call({Lookup::Kind::value, mirror.image, spec.fact_keys,
                                                 list_length(mirror.carried)},
                                                value));
}

} // namespace

Mirror *plan_mirror(const MirrorSpec &spec, double share) {
    auto *mirror = palloc_copy(Mirror{});
    mirror->spec = spec;
    mirror->share = std::clamp(share, 0.0, 1.0);
    mirror->shape.carried = list_length(spec.carried);
    mirror->shape.has_labels = spec.labelled != NIL || spec.counts_matches;
    if ((mirror->refusal = obstacle(spec)) != nullptr ||
        (mirror->refusal = describe_keys(*mirror)) != nullptr)
        return mirror;
    estimate_mirror(*mirror);
    if (mirror->bytes > static_cast<double>(mirror_size_limit())) {
        mirror->refusal = psprintf("a mirror of %.0f kB would not fit in %s; raise that",
                                   mirror->bytes / 1024, mirror_size_setting());
        return mirror;
    }
    make_lookups(*mirror);
    remember_mirror(mirror);
    return mirror;
}

} // namespace partials
