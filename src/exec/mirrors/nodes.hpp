// The plan nodes of mirrors: see image.hpp.
#pragma once

#include "plan/mirror_shape.hpp"

extern "C" {
#include "nodes/execnodes.h"
#include "nodes/plannodes.h"
}

namespace partials::mirrors {

// Custom Scan (Mirror): one row, which holds the image of `dimension`'s rows. EXECUTE on
// `functions` is required at each execution.
Plan *make_dimension(Plan *dimension, const MirrorShape &shape, List *functions, Oid type);

// Custom Scan (Mirror Rows). `columns` are the label and then the labelled ones.
Plan *make_rows(Param *mirror, List *columns, List *target);

// Custom Scan (Mirrored Join). `parameters` hold its mirrors, and it has no rows if one of
// `required` has no keys.
Plan *make_join(Plan *mirrored, Plan *plain, List *parameters, List *required, List *target);

bool is_join(const PlanState *node);

// The plain join, if the node is a mirrored one that gave a mirror up; or null.
PlanState *spare_that_ran(PlanState *node);
const char *why_spare_ran(PlanState *node);

void register_dimension();
void register_rows();
void register_join();

inline void register_nodes() {
    register_dimension();
    register_rows();
    register_join();
    register_mirror_setting();
}

} // namespace partials::mirrors
