#include "pg/trees/expression_map.hpp"

#include "pg/trees/walk.hpp"

extern "C" {
#include "common/hashfn.h"
#include "utils/datum.h"
}

namespace partials {
namespace {

constexpr long first_size = 16;

// Something that equal() compares, and that tends to tell nodes of one kind apart.
uint32 distinction(Node *node) {
    switch (nodeTag(node)) {
    case T_Var:
        return hash_combine(castNode(Var, node)->varno, castNode(Var, node)->varattno);
    case T_Param:
        return castNode(Param, node)->paramid;
    case T_FuncExpr:
        return castNode(FuncExpr, node)->funcid;
    case T_OpExpr:
        return castNode(OpExpr, node)->opno;
    case T_Const: {
        const Const *value = castNode(Const, node);
        if (value->constisnull)
            return 0;
        if (value->constbyval)
            return hash_bytes(reinterpret_cast<const uint8 *>(&value->constvalue), sizeof(Datum));
        return hash_bytes(
            reinterpret_cast<const uint8 *>(DatumGetPointer(value->constvalue)),
            static_cast<int>(datumGetSize(value->constvalue, false, value->constlen)));
    }
    default:
        return 0;
    }
}

Node *expression_at(const void *key) {
    return *static_cast<Node *const *>(key);
}

uint32 hash_expression(const void *key, Size /*size*/) {
    uint32 hash = 0;
    any_node(expression_at(key), [&](Node *node) {
        hash = murmurhash32(hash_combine(hash + nodeTag(node), distinction(node)));
        return false;
    });
    return hash;
}

int compare_expressions(const void *left, const void *right, Size /*size*/) {
    return equal(expression_at(left), expression_at(right)) ? 0 : 1;
}

} // namespace

void *ExpressionTable::entry(const Node *expression, SameExpression sameness, size_t size) {
    constexpr size_t key_size = sizeof(void *);
    if (table_ == nullptr) {
        HASHCTL options{};
        options.keysize = key_size;
        options.entrysize = size;
        options.hash = hash_expression;
        options.match = compare_expressions;
        options.hcxt = CurrentMemoryContext;
        const int comparison =
            sameness == SameExpression::by_value ? HASH_FUNCTION | HASH_COMPARE : HASH_BLOBS;
        table_ = hash_create("partials expressions", first_size, &options,
                             HASH_ELEM | HASH_CONTEXT | comparison);
    }
    bool known = false;
    void *found = hash_search(table_, static_cast<const void *>(&expression), HASH_ENTER, &known);
    if (!known)
        memset(static_cast<char *>(found) + key_size, 0, size - key_size);
    return found;
}

void ExpressionTable::clear() {
    hash_destroy(table_);
    table_ = nullptr;
}

} // namespace partials
