#include <algorithm>

#include "exec/fused/expressions/kernels/catalog.hpp"

extern "C" {
#include "utils/lsyscache.h"
}

namespace partials::fused {

namespace {

Match match_function(Expr *call) {
    const auto [function, arguments] = function_call(call);
    for (const Kernels *table : {&integer_kernels, &float_kernels, &numeric_kernels, &time_kernels,
                                 &text_kernels, &jsonb_kernels, &array_kernels}) {
        for (const Kernel &kernel : *table) {
            if (std::ranges::find(kernel.functions, function) == kernel.functions.end())
                continue;
            if (const List *operands = kernel.operands ? kernel.operands(call) : arguments)
                return {kernel.code, operands};
        }
    }
    return {};
}

} // namespace

Match find_kernel(Expr *expression) {
    switch (nodeTag(expression)) {
    case T_OpExpr:
        if (const Match match = match_comparison(castNode(OpExpr, expression)); match.operands)
            return match;
        return match_function(expression);
    case T_SubscriptingRef:
        return match_subscript(castNode(SubscriptingRef, expression));
    case T_FuncExpr:
        if (const Match match = match_lookup(expression); match.operands)
            return match;
        return match_function(expression);
    case T_ScalarArrayOpExpr:
        return match_list(castNode(ScalarArrayOpExpr, expression));
    case T_CoalesceExpr:
    case T_MinMaxExpr:
        return match_choice(expression);
    default:
        return match_logic(expression);
    }
}

const List *constant_except(const Expr *call, int varying) {
    const List *arguments = function_call(call).arguments;
    for (int index = 0; index < list_length(arguments); ++index)
        if (index != varying && !is_constant(nth<Expr>(arguments, index)))
            return NIL;
    return arguments;
}

bool is_deterministic(Oid collation) {
    return OidIsValid(collation) && get_collation_isdeterministic(collation);
}

} // namespace partials::fused
