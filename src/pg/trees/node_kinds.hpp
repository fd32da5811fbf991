// Tells kinds of nodes apart, of which newer servers have more.
#pragma once

#include "pg/list.hpp"

namespace partials {

// False for what the walkers visit only as a part of an expression. It has no type, and may not
// even be walked by itself.
inline bool is_expression(const Node *node) {
    switch (nodeTag(node)) {
    case T_List:
    case T_TargetEntry:
    case T_CaseWhen:
#if PG_VERSION_NUM >= 160000
    case T_JsonFormat:
    case T_JsonReturning:
    case T_JsonValueExpr:
#endif
#if PG_VERSION_NUM >= 170000
    case T_JsonBehavior:
#endif
        return false;
    default:
        return true;
    }
}

// True for a node that calls no function, and yet raises an error for some operands.
inline bool checks_its_operands(const Node *node) {
    switch (nodeTag(node)) {
    case T_CoerceToDomain:
    case T_XmlExpr:
#if PG_VERSION_NUM >= 160000
    case T_JsonConstructorExpr:
#endif
#if PG_VERSION_NUM >= 170000
    case T_JsonExpr:
#endif
        return true;
    case T_ArrayExpr:
        return reinterpret_cast<const ArrayExpr *>(node)->multidims;
    default:
        return false;
    }
}

} // namespace partials
