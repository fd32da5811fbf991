#include <algorithm>

#include "core/summaries/float_accumulator.hpp"
#include "core/summaries/interval_summary.hpp"
#include "core/summaries/numeric_summary.hpp"
#include "pg/datum.hpp"

#include "exec/fused/cells/cell_batch.hpp"
#include "pg/interval.hpp"
#include "pg/trees/calls.hpp"
#include "pg/trees/expressions.hpp"
#include "pg/trees/node_kinds.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
}

namespace partials::fused {

namespace {

// Room for a batch of numerics.
struct Numerics {
    PerRow<NumericImage> images;
    std::array<char, Margin::size> margin;
};

template <typename AnySummary>
Extended<typename AnySummary::Value> end_of(const varlena *stored, End end) {
    ByteReader in(varlena_bytes(PointerGetDatum(stored)), AnySummary::kind);
    const AnySummary summary = AnySummary::read(in);
    if (end == End::least)
        return {summary.counts.min_category(), summary.min};
    return {summary.counts.max_category(), summary.max};
}

Datum end_of(const varlena *summary, End end, Oid type) {
    switch (type) {
    case FLOAT4OID:
        return Float4GetDatum(
            static_cast<float>(to_double(end_of<StoredFloatSummary>(summary, end))));
    case FLOAT8OID:
        return Float8GetDatum(to_double(end_of<StoredFloatSummary>(summary, end)));
    case INTERVALOID:
        return interval_datum(end_of<IntervalSummary>(summary, end));
    case NUMERICOID:
        return numeric_datum(end_of<NumericSummary>(summary, end));
    default:
        return static_cast<int64>(end_of<NumericSummary>(summary, end).value.units.small());
    }
}

// A row is NULL where `marks` is zero, or with `is_marked` where it is not. None is negative.
void set_nulls(Vector &vector, index::Column marks, size_t first, int count, bool is_marked) {
    if (marks.least > 0 || marks.greatest == 0) {
        std::fill_n(vector.nulls.begin(), count, (marks.least > 0) == is_marked);
        return;
    }
    for (int row = 0; row < count; ++row)
        vector.nulls[row] = (marks[first + row] > 0) == is_marked;
}

} // namespace

struct CellBatch::Column {
    Part part;
    int position; // among the keys or the measures
    Var *name;
    Vector &vector;
    Oid type; // without its domain
    int16 length;
    bool by_value;
    Numerics *numerics; // or null
};

// A column of the table keeps its name where it can, so that an expression of such stays as it is.
Node *CellBatch::column_for(Part part, int position, Expr *model) {
    for (const Column *column : each<Column>(columns_))
        if (column->part == part && column->position == position)
            return as_node(column->name);
    const bool keeps_name = IsA(model, Var) && part != Part::greatest;
    Var *name = castNode(Var, keeps_name ? model : column_like(model, 0, batch_.add_column()));
    const Oid type = getBaseType(name->vartype);
    Numerics *numerics = part != Part::key && type == NUMERICOID ? make<Numerics>() : nullptr;
    columns_ = lappend(columns_,
                       make<Column>(Column{part, position, name, batch_.lent_vector(name->varattno),
                                           type, get_typlen(type), get_typbyval(type), numerics}));
    return as_node(name);
}

Expr *CellBatch::rewritten(Expr *expression, End end) {
    return as_expr(replace_nodes(as_node(expression), [&](Node *node) -> Node * {
        if (!is_expression(node))
            return nullptr;
        Expr *part = as_expr(node);
        if (const std::optional<int> key = contents_.key_of(part))
            return column_for(Part::key, *key, part);
        if (contents_.is_of_keys(part))
            return nullptr;
        if (const std::optional<int> measure = contents_.measure_tested_for_null(part)) {
            NullTest *test = palloc_copy(*castNode(NullTest, node));
            test->arg = as_expr(column_for(Part::presence, *measure, boolean_constant(true)));
            return as_node(test);
        }
        const std::optional<int> measure = contents_.measure_of(part);
        Expr *inner = without_relabeling(part);
        if (measure && contents_.measure(*measure).role != index::Role::counted &&
            (inner == part || !contents_.measure_of(inner)))
            return column_for(end == End::least ? Part::least : Part::greatest, *measure, part);
        if (IsA(node, Var))
            elog(ERROR, "a summary index was asked for a column that it lacks");
        return nullptr;
    }));
}

void CellBatch::load(const index::Cells &cells, int first, int count) {
    cells_ = &cells;
    first_ = first;
    MemoryContextReset(scope.batch_memory);
    ++scope.batch_number;
    batch_.lend(count);
    for (const Column *column : each<Column>(columns_)) {
        if (column->part == Part::key) {
            load_key(*column, count);
            continue;
        }
        set_nulls(column->vector, measure(column->position).counts, first, count, false);
        if (column->part != Part::presence)
            load_end(*column, count);
    }
}

bool CellBatch::may_have_nulls(int position) const {
    const index::Column &counts = measure(position).counts;
    const index::Column &rows = cells_->rows;
    return counts.least != rows.least || counts.greatest != rows.greatest ||
           memcmp(counts.packed, rows.packed, rows.width * cells_->count) != 0;
}

void CellBatch::load_key(const Column &column, int count) const {
    const index::KeyColumn key = cells_->keys[column.position];
    Vector &vector = column.vector;
    const size_t first = first_;
    set_nulls(vector, key.nulls, first, count, true);
    for (int row = 0; row < count; ++row)
        vector.values[row] = key.datum(first + row);
}

void CellBatch::load_end(const Column &column, int count) const {
    const index::MeasureColumns &stored = measure(column.position);
    const End end = column.part == Part::least ? End::least : End::greatest;
    const index::Column units = end == End::least ? stored.min : stored.max;
    Vector &vector = column.vector;
    const size_t first = first_;
    if (stored.role == index::Role::time ||
        (is_integer_type(column.type) && !stored.has_wide_cells())) {
        for (int row = 0; row < count; ++row)
            vector.values[row] = units[first + row];
        return;
    }
    MemoryContext caller = MemoryContextSwitchTo(scope.batch_memory);
    for (int row = 0; row < count; ++row) {
        const size_t cell = first + row;
        Datum &value = vector.values[row];
        if (vector.nulls[row])
            continue;
        if (stored.is_wide(cell)) {
            value = guarded([&] { return end_of(stored.summary(cell), end, column.type); });
            if (!column.by_value)
                value = copy_with_margin(scope.batch_memory, value, column.length);
        } else if (column.numerics != nullptr) {
            value = write_numeric({units[cell], static_cast<int>(stored.scales[cell])},
                                  column.numerics->images[row]);
        } else {
            value = units[cell];
        }
    }
    MemoryContextSwitchTo(caller);
}

} // namespace partials::fused
