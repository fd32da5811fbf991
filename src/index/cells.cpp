#include "index/cells.hpp"

extern "C" {
#include "utils/rel.h"
}

namespace partials::index {

CellDecoder::CellDecoder(Relation index, Cells &cells) : cells_(cells) {
    const Roles roles(index);
    cells.keys = static_cast<KeyColumn *>(palloc0(sizeof(KeyColumn) * roles.count));
    cells.measures = static_cast<MeasureColumns *>(palloc0(sizeof(MeasureColumns) * roles.count));
    const auto add = [&](Column &column) { columns_ = lappend(columns_, &column); };
    add(cells.rows);
    KeyColumn *key = cells.keys;
    for (int column = 0; column < roles.count; ++column) {
        if (roles.of[column] == Role::key) {
            add(key->nulls);
            add(key->values);
            if (!TupleDescAttr(RelationGetDescr(index), column)->attbyval)
                by_reference_ = lappend(by_reference_, key);
            ++key;
            continue;
        }
        // A column that the role does not store reads as zeros.
        MeasureColumns &measure = cells.measures[measure_count_++];
        each_stored_column(Role::decimal, measure, [](Column &unused) {
            unused.packed = reinterpret_cast<const char *>(&unused);
        });
        measure.role = roles.of[column];
        each_stored_column(measure.role, measure, add);
    }
}

bool CellDecoder::decode(const char *summary, size_t length, int cell_count) {
    cells_.count = cell_count;
    if (cell_count == 0)
        return length == 0;
    const size_t bounds_size = sizeof(Bounds) * list_length(columns_);
    if (length < bounds_size)
        return false;

    // The packed columns end where the summary does.
    size_t start = length;
    for (int number = list_length(columns_) - 1; number >= 0; --number) {
        const Bounds &bounds = reinterpret_cast<const Bounds *>(summary)[number];
        const size_t width = Column::width_for(bounds.least, bounds.greatest);
        if (width * cell_count > start - bounds_size)
            return false;
        start -= width * cell_count;
        *nth<Column>(columns_, number) = {bounds.least, bounds.greatest, summary + start, width,
                                          width == 0 ? 0 : ~uint64{0} >> (64 - 8 * width)};
    }
    for (KeyColumn *key : each<KeyColumn>(by_reference_))
        key->origin = PointerGetDatum(summary);
    for (int measure = 0; measure < measure_count_; ++measure)
        cells_.measures[measure].origin = summary;
    return true;
}

} // namespace partials::index
