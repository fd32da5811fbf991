// The FROM and WHERE clauses that give a shard's rows.
//
// Each condition means what it means in the server's own plan, and one that can raise an error runs
// on no row that the server's plan would have kept from it.
#pragma once

#include "planner/inputs/levels.hpp"
#include "planner/shard_sql/expressions/expression.hpp"

namespace partials {

struct FromClause {
    const char *tables;
    List *where;      // texts
    List *conditions; // Expr, all that the shard applies
    List *gates;      // RestrictInfo, the one-time conditions that the coordinator applies
    const char *refusal;

    // What follows the word FROM, with one more condition if that is given.
    const char *text(const char *condition = nullptr) const;
};

FromClause write_from_clause(const Input *shard, RemoteScope &scope);

} // namespace partials
