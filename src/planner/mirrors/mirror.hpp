// A mirror is a dimension, computed first, in which the fact looks up its join keys.
//
// Each key has a label, which stands for the dimension rows that the key matches, as far as the
// query reads them. So the fact never fans out: it filters by key and groups by label, and a join
// on the label, above the inputs, brings those rows back.
#pragma once

#include "plan/mirror_shape.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace partials {

// The dimension's expressions are evaluated for all its rows, matched or not.
struct MirrorSpec {
    PlannerInfo *root;
    RelOptInfo *dimension;
    List *fact_keys;
    List *dimension_keys;
    List *operators;     // OIDs of equalities, each with the fact's key on its left
    List *collations;    // OIDs, which they compare under
    List *labelled;      // Expr of the dimension that are read above the inputs
    List *carried;       // Expr of the dimension that inputs read; the keys must be unique
    bool counts_matches; // a label is wanted even if nothing is labelled, as keys may repeat
    bool travels;        // shards will be among the inputs
    bool is_required;    // if no key is left, the path that `with_mirrors` wraps has no rows
};

// The lookups are expressions over the fact's keys. They cannot fail, and leak nothing.
struct Mirror {
    const char *refusal;   // if set, the rest mean nothing
    const char *why_local; // why no shard can look keys up, or null
    MirrorSpec spec;

    Expr *matches; // never NULL
    Expr *label;   // an integer, NULL without a match; null if none is wanted
    List *carried; // Expr for each of the spec's, NULL without a match

    double keys; // these are estimates
    double labels;
    double bytes;
    Cost cost; // to compute it, the dimension's included

    double share;

    Param *image;      // what the lookups read
    MirrorShape shape; // the inputs that use it add what they need
    bool has_init_plan;
};

// Takes a parameter's number, and otherwise changes nothing. `share` is of the fact's rows that
// are expected to match.
Mirror *plan_mirror(const MirrorSpec &spec, double share);

// A row for each dimension row of each label: the label, then the spec's `labelled`. The label's
// column is a placeholder of the dimension's relations. It belongs under `with_mirrors`.
Path *labelled_rows_path(const Mirror *mirror);

// Computes the mirrors, and gives the rows of `mirrored`, which uses them. If one of them turns out
// too large, it gives those of `plain` instead, which has the same columns and none of our nodes
// that read the fact.
Path *with_mirrors(PlannerInfo *root, const List *mirrors, Path *mirrored, Path *plain);

} // namespace partials
