// Keeps from the plan above those whole groups that cannot reach the query's result: the ones that
// fail HAVING, and the ones that sort after as many others as LIMIT takes. Ties pass.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "lib/binaryheap.h"
#include "nodes/execnodes.h"
#include "utils/sortsupport.h"
}

namespace partials::fused {

// The expressions are over the scan's output.
struct Criteria {
    List *having = NIL;
    List *sort_keys = NIL; // the first few of ORDER BY
    List *order = NIL;     // SortGroupClause for each
    Expr *limit = nullptr; // a bigint, if there are sort keys

    bool is_empty() const { return having == NIL && sort_keys == NIL; }
    List *expressions() const;
};

class Sieve {
public:
    Sieve(PlanState *node, const Criteria &criteria);

    // Judges the context's scan tuple.
    bool passes(ExprContext *context);

    // Frees the best groups, and starts afresh with the next one.
    void forget();

private:
    struct SortKey {
        ExprState *expression;
        SortSupportData order;
        int16 length;
        bool by_value;
    };

    static int compare_entries(Datum left, Datum right, void *sieve);
    int compare(int key, NullableDatum left, NullableDatum right) const;
    void start(ExprContext *context);
    bool is_among_best(ExprContext *context);
    void remember();

    ExprState *having_;
    ExprState *limit_;
    int key_count_;
    SortKey *keys_;
    NullableDatum *candidate_;
    size_t budget_;
    MemoryContext memory_;
    bool started_ = false;
    binaryheap *best_ = nullptr; // of NullableDatum arrays, the worst on top; null if too large
};

} // namespace partials::fused
