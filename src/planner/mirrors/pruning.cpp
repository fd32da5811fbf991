// The condition is `key = ANY (ARRAY[witnesses])`: see exec/mirrors/witnesses.hpp.
#include <algorithm>

#include "planner/mirrors/pruning.hpp"

#include "pg/trees/calls.hpp"
#include "pg/trees/planning.hpp"
#include "plan/lookups.hpp"
#include "planner/mirrors/registry.hpp"

extern "C" {
#include "miscadmin.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
}

namespace partials {
namespace {

// The server makes a step of pruning for each witness and each partitioned table.
constexpr size_t most_steps = 20000;

struct Pruner {
    PlannerInfo *root;
    RelOptInfo *table;
    Mirror *mirror;
    int column;
    Expr *key;
    size_t partitioned_count = 0;
    List *witnesses = NIL;

    // Other offers of the same join may have added the table.
    int first_witness(const PrunedTable &wanted) const {
        MirrorShape &shape = mirror->shape;
        for (size_t index = 0; index < shape.pruned_tables.size(); ++index)
            if (shape.pruned_tables[index].table == wanted.table &&
                shape.pruned_tables[index].column == column)
                return shape.first_witness(index);
        const size_t count = shape.pruned_tables.size();
        auto *pruned_tables = static_cast<PrunedTable *>(palloc((count + 1) * sizeof(PrunedTable)));
        *std::ranges::copy(shape.pruned_tables, pruned_tables).out = wanted;
        shape.pruned_tables = {pruned_tables, count + 1};
        return shape.first_witness(count);
    }

    // False if the server could prune by the key in a way that the witnesses do not cover.
    bool visit(RelOptInfo *rel) {
        check_stack_depth();
        if (rel == nullptr || !IS_PARTITIONED_REL(rel))
            return true;
        ++partitioned_count;
        Node *own = rel == table ? as_node(key) : for_descendant(root, as_node(key), rel, table);
        for (int index = 0; index < rel->part_scheme->partnatts; ++index) {
            if (!equal(without_relabeling(nth<Node>(rel->partexprs[index], 0)),
                       without_relabeling(own)))
                continue;
            if (rel->part_scheme->partnatts > 1)
                return false;
            const PrunedTable pruned{planner_rt_fetch(rel->relid, root)->relid, column,
                                     rel->nparts + 1};
            const int first = first_witness(pruned);
            for (int number = first; number < first + pruned.witnesses; ++number)
                witnesses = lappend(witnesses, part_call(mirror->image, number, key));
        }
        for (int index = 0; index < rel->nparts; ++index)
            if (!visit(rel->part_rels[index]))
                return false;
        return partitioned_count * list_length(witnesses) <= most_steps;
    }

    Expr *condition() {
        const KeyColumn &described = mirror->shape.key[column];
        const Oid array_type = get_array_type(described.fact.type);
        Oid equality = InvalidOid;
        const bool holds_fact_values = described.equality != KeyColumn::Equality::general ||
                                       described.fact.type == described.dimension.type;
        if (!holds_fact_values || !OidIsValid(array_type) ||
            !get_compatible_hash_operators(list_nth_oid(mirror->spec.operators, column), &equality,
                                           nullptr) ||
            !visit(table) || witnesses == NIL)
            return nullptr;
        ArrayExpr *array = makeNode(ArrayExpr);
        array->array_typeid = array_type;
        array->element_typeid = described.fact.type;
        array->elements = witnesses;
        ScalarArrayOpExpr *test = makeNode(ScalarArrayOpExpr);
        test->opno = equality;
        test->opfuncid = get_opcode(equality);
        test->useOr = true;
        test->inputcollid = described.collation;
        test->args = list_make2(key, array);
        return as_expr(test);
    }
};

} // namespace

RelOptInfo *pruned_by_mirrors(const QueryLevel *level, RelOptInfo *table) {
    if (!IS_SIMPLE_REL(table) || !IS_PARTITIONED_REL(table))
        return table;
    RelOptInfo *pruned = table; // its partitions know only the original as their parent
    for (const Node *condition : each<Node>(level->conditions)) {
        const std::optional<Lookup> lookup = as_lookup(condition);
        Mirror *mirror = mirror_behind(level->root, condition);
        if (!lookup || mirror == nullptr || lookup->kind != Lookup::Kind::has)
            continue;
        for (int column = 0; column < list_length(lookup->key); ++column) {
            Pruner pruner{level->root, table, mirror, column, nth<Expr>(lookup->key, column)};
            if (Expr *test = pruner.condition()) {
                pruned = palloc_copy(*pruned);
                pruned->baserestrictinfo = lappend(list_copy(pruned->baserestrictinfo),
                                                   make_simple_restrictinfo(level->root, test));
            }
        }
    }
    return pruned;
}

} // namespace partials
