#include "pg/compatibility.hpp"

extern "C" {
#include "catalog/pg_proc.h"
#include "pgstat.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rel.h"
}

namespace partials {

bool may_execute(Oid function, Oid role) {
#if PG_VERSION_NUM >= 160000
    return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
    return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

void count_tuples_read(Relation table, int tuples) {
    if (table->pgstat_info == nullptr)
        return;
#if PG_VERSION_NUM >= 160000
    table->pgstat_info->counts.tuples_returned += tuples;
#else
    table->pgstat_info->t_counts.t_tuples_returned += tuples;
#endif
}

void reserve_setting_prefix(const char *prefix) {
#if PG_VERSION_NUM >= 150000
    MarkGUCPrefixReserved(prefix);
#else
    EmitWarningsOnPlaceholders(prefix);
#endif
}

} // namespace partials
