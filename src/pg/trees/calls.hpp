// Looks at calls, however the query spelt them.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "nodes/nodeFuncs.h"
}

namespace partials {

struct FunctionCall {
    Oid function = InvalidOid; // for what is neither a function's call nor an operator's
    const List *arguments = NIL;
};

inline FunctionCall function_call(const Expr *expression) {
    if (IsA(expression, FuncExpr)) {
        const FuncExpr *call = castNode(FuncExpr, as_node(expression));
        return {call->funcid, call->args};
    }
    if (!IsA(expression, OpExpr))
        return {};
    OpExpr *operation = castNode(OpExpr, as_node(expression));
    set_opfuncid(operation);
    return {operation->opfuncid, operation->args};
}

// Without the casts and COLLATE clauses that leave its bytes alone. Takes an Expr or a Node.
template <typename T>
T *without_relabeling(T *expression) {
    while (expression != nullptr && (IsA(expression, RelabelType) || IsA(expression, CollateExpr)))
        expression = reinterpret_cast<T *>(IsA(expression, RelabelType)
                                               ? castNode(RelabelType, expression)->arg
                                               : castNode(CollateExpr, expression)->arg);
    return expression;
}

} // namespace partials
