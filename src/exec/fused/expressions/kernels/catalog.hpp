// Finds the kernel for an expression. To add one, add a row to the table in the file of its type.
#pragma once

#include <initializer_list>

#include "exec/fused/expressions/operation.hpp"
#include "pg/trees/calls.hpp"

namespace partials::fused {

struct Code {
    Maker make = nullptr;
    bool is_decimal = false;
};

// A way to compute some functions.
struct Kernel {
    Code code;
    std::initializer_list<Oid> functions;

    // The operands for a call, or NIL if the kernel does not fit it. By default, the arguments.
    const List *(*operands)(Expr *call) = nullptr;
};

using Kernels = std::initializer_list<Kernel>;

extern const Kernels integer_kernels;
extern const Kernels float_kernels;
extern const Kernels numeric_kernels;
extern const Kernels time_kernels;
extern const Kernels text_kernels;
extern const Kernels jsonb_kernels;
extern const Kernels array_kernels;

struct Match {
    Code code;
    const List *operands = NIL; // Expr; NIL if there is no kernel
    bool is_total = false;      // the server would raise no error for any values of the operands
    bool picks = false;         // the result is one of the operands
};

Match find_kernel(Expr *expression);

// The kernels that go by a kind of node or by an operator's meaning.
Match match_comparison(const OpExpr *comparison);
Match match_list(const ScalarArrayOpExpr *test);
Match match_lookup(Expr *call);
Match match_subscript(const SubscriptingRef *reference);
Match match_logic(Expr *expression);
Match match_choice(Expr *expression);

// The operands are pairs of a condition and a result, then the default. In a simple CASE the value
// and the subject that stands for it come first.
Operation *make_case(Scope &scope, Formula &formula);
Operation *make_simple_case(Scope &scope, Formula &formula);
Operation *make_subject(Scope &scope, Formula &formula);

// The arguments of a call, if all but the one at `varying` are constant.
const List *constant_except(const Expr *call, int varying);

template <int Varying>
const List *varying(Expr *call) {
    return constant_except(call, Varying);
}

bool is_deterministic(Oid collation);

} // namespace partials::fused
