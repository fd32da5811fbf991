// The foreign tables that a finished plan reads.
#pragma once

#include "pg/trees/plan_walk.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "parser/parsetree.h"
}

namespace partials {

// Calls `visit(range table entry, scan)`. One scan may join several tables.
template <typename Visit>
void for_each_shard(const PlannedStmt *plan, const Visit &visit) {
    const auto visit_tables = [&](const Plan *node) {
        if (!IsA(node, ForeignScan))
            return;
        const auto *scan = reinterpret_cast<const ForeignScan *>(node);
        for (int index = -1; (index = bms_next_member(scan->fs_relids, index)) >= 0;) {
            const RangeTblEntry *entry = rt_fetch(index, plan->rtable);
            if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_FOREIGN_TABLE)
                visit(entry, scan);
        }
    };
    for_each_plan_node(plan->planTree, visit_tables);
    for (const Plan *subplan : each<Plan>(plan->subplans))
        for_each_plan_node(subplan, visit_tables);
}

} // namespace partials
