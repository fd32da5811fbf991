// Writes expressions as SQL that means on a shard what it means here, or says why it cannot.
#pragma once

#include "pg/trees/expression_map.hpp"

extern "C" {
#include "foreign/foreign.h"
#include "nodes/pathnodes.h"
}

namespace partials {

// One statement for one shard, while it is being written.
struct RemoteScope {
    PlannerInfo *root;
    Relids tables; // the foreign tables that it reads
    ForeignServer *server;
    // An InitPlan would stay in the query even if the server's own plan were chosen. Until that is
    // ruled out, those that the statement needs are only counted.
    bool may_add_init_plans = false;
    int missing_init_plans = 0;
    List *parameters = NIL;        // Expr that the coordinator evaluates as $1, $2, ...
    List *gates = NIL;             // Expr of no row, without which the statement reads none
    const char *refusal = nullptr; // why the last call returned null, for people to read

    // The writer's own.
    ExpressionMap<int> parameter_numbers{};
    ExpressionMap<const SubPlan *> init_plans{}; // of `root`, by the value that each computes
    int init_plans_seen = 0;
    List *matched_mirrors = NIL; // the parameters of those in which every row has a match
};

// A condition, key or argument; or an Aggref with its FILTER, which the caller knows to split.
// Null, with scope.refusal set, where the shard might give another answer.
const char *remote_expression(RemoteScope &scope, Expr *expression);

// As remote_expression, for a condition that all rows of the statement pass.
const char *remote_row_condition(RemoteScope &scope, Expr *condition);

// As remote_expression, for a value by which the shard groups. Its groups may be finer than the
// coordinator's but never coarser.
const char *remote_group_key(RemoteScope &scope, Expr *key);

// A condition that postgres_fdw would send if the shard sent rows. It takes the shard's collations
// and settings, as it would there, so pushing it changes no answer.
const char *remote_condition_as_stock(RemoteScope &scope, Expr *condition);

// True for money that a shard computes. A plain column travels as it would among rows, and so keeps
// its index.
bool travels_as_amount(const Expr *value);

// The text of some money, as the numeric that this session casts back to the same money.
const char *remote_amount(RemoteScope &scope, const char *money);

// True for an aggregate of age(), which may be infinite here. A shard may have no such interval, so
// it can send the result, as text, but not compute with it.
bool aggregates_ages(const Aggref *call);

// True if this node, whatever its operands do, can raise an error when a parameter is computed.
bool may_fail_as_parameter(Node *node);

// A FROM item with the alias that expressions use for the table's columns.
const char *remote_table(RemoteScope &scope, Index table);

// True if the server's `extensions` option lists this extension.
bool server_lists_extension(const ForeignServer *server, Oid extension);

} // namespace partials
