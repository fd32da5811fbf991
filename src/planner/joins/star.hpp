// A join as its fact sees it: a chain of steps, each of which joins one dimension to all before it.
// Any tree of joins is such a chain, from one of its leaves to its root.
#pragma once

#include "planner/inputs/levels.hpp"

namespace partials {

struct Step {
    RelOptInfo *dimension;    // a table, or a join of such, with the server's paths
    RelOptInfo *joined;       // the result, as the server would lay it out
    SpecialJoinInfo *special; // which an inner join has too
    bool is_reversed;         // the fact is on the right of the join
    List *clauses;            // RestrictInfo

    JoinType type() const { return special->jointype; }
    bool hides_fact() const { return is_reversed && (type() == JOIN_SEMI || type() == JOIN_ANTI); }
    bool adds_rows_without_fact() const {
        return type() == JOIN_FULL || (is_reversed && type() != JOIN_SEMI);
    }

    // True for a clause that tests the rows of an outer join, and not which of them match.
    bool tests_result(const RestrictInfo *clause) const;

    bool may_remove_facts() const;
};

struct Star {
    PlannerInfo *root;
    const QueryLevel *fact;
    RelOptInfo *core = nullptr; // the fact with its expansions, as the server would lay it out
    List *expansions = NIL;     // Step: those to the functions that its shards run
    List *first_tests = NIL;    // Expr: the fact's own conditions that shards cannot run
    List *steps = NIL;
    List *gates = NIL;      // RestrictInfo: the one-time conditions of the whole join
    List *last_tests = NIL; // Expr that the query tests after the join
    bool may_carry = true;  // dimensions' values to the fact
    const char *refusal = nullptr;

    // The Vars and placeholders that an expression reads from the fact and the dimensions.
    List *columns_in(const void *expression) const;

    // The step whose dimension has this column, counting from 0; or -1 for the fact.
    int step_of(const Node *column) const;

    // A copy in which no placeholder spans several of those.
    Expr *opened(const Expr *expression) const;
};

// Where the set-returning functions over the fact's columns are to run, if shards have them.
enum class Sets : uint8 { on_shards, here };

// For an input that has a fact.
Star find_star(const Input *input, Sets sets);

// For a clause by which a hash join or a merge join can pair rows.
bool pairs_rows(const RestrictInfo *clause);

// The names that the query gives to a relation's tables.
const char *names_in(PlannerInfo *root, const RelOptInfo *rel);

} // namespace partials
