// The server's sorter, which spills to disk past work_mem.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "miscadmin.h"
#include "utils/tuplesort.h"
}

namespace partials {

inline Tuplesortstate *begin_sort_by_first_column(TupleDesc columns, Oid sort_operator,
                                                  Oid collation, bool read_again) {
    AttrNumber first = 1;
    bool nulls_first = false;
#if PG_VERSION_NUM >= 150000
    const int access = read_again ? TUPLESORT_RANDOMACCESS : TUPLESORT_NONE;
#else
    const bool access = read_again;
#endif
    return tuplesort_begin_heap(columns, 1, &first, &sort_operator, &collation, &nulls_first,
                                work_mem, nullptr, access);
}

} // namespace partials
