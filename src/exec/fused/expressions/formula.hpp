// How the fused scan computes an expression: a typed tree, which the planner costs and the
// executor turns into operations.
#pragma once

#include "exec/fused/expressions/evaluator.hpp"

namespace partials::fused {

struct Formula;

using Maker = Operation *(*)(Scope &, Formula &);

struct Formula {
    enum class Kind : uint8 {
        column,
        constant, // has one value for a whole scan
        subject,  // stands for the operand of a simple CASE or of NULLIF
        kernel,   // a loop of ours
        calendar, // the server, once for each day, hour or minute
        server,   // the server, for each row or for each value of a lone operand
    };

    Kind kind;
    Expr *expression;
    Oid type;              // without its domain
    Maker make = nullptr;  // null if the server must evaluate the whole expression
    List *operands = NIL;  // Formula
    Remainder remainder{}; // what the server does with the operands

    bool is_decimal = false;  // computed in fixed point, not as datums
    bool never_fails = false; // so it does not matter which rows it is evaluated for
    bool is_shared = false;   // its decimals are computed once a batch, for all who ask
    Operation *operation = nullptr;

    Formula &operand(int index) const { return *nth<Formula>(operands, index); }
};

Formula &formula_of(Expr *expression);

// True for a kernel's test of bare columns and constants.
bool is_simple_condition(Expr *clause);

// True if the server evaluates all that is right below the node, whatever the values.
bool is_eager(const Expr *expression);

// `expression` without the casts that only widen a number.
Expr *without_widening(Expr *expression);

// The column that `expression` is, or InvalidAttrNumber.
AttrNumber column_of(Expr *expression);

// True if `expression` has one value for a whole scan.
bool is_constant(Expr *expression);

} // namespace partials::fused
