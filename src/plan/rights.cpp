#include "plan/rights.hpp"

#include "pg/compatibility.hpp"
#include "pg/trees/walk.hpp"

extern "C" {
#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace partials {
namespace {

bool add_function(Oid function, void *functions) {
    auto **list = static_cast<List **>(functions);
    *list = list_append_unique_oid(*list, function);
    return false;
}

} // namespace

List *add_functions_in(List *functions, const Node *expression) {
    any_node(as_node(expression),
             [&](Node *node) { return check_functions_in_node(node, add_function, &functions); });
    return functions;
}

Oid first_forbidden(const List *functions) {
    for (int index = 0; index < list_length(functions); ++index)
        if (!may_execute(list_nth_oid(functions, index), GetUserId()))
            return list_nth_oid(functions, index);
    return InvalidOid;
}

void require_execute(const List *functions) {
    if (const Oid function = first_forbidden(functions))
        aclcheck_error(ACLCHECK_NO_PRIV,
                       get_func_prokind(function) == PROKIND_AGGREGATE ? OBJECT_AGGREGATE
                                                                       : OBJECT_FUNCTION,
                       get_func_name(function));
    for (int index = 0; index < list_length(functions); ++index)
        InvokeFunctionExecuteHook(list_nth_oid(functions, index));
}

void require_support_function(Oid aggregate, Oid function) {
    const Oid owner = GetSysCacheOid1(PROCOID, Anum_pg_proc_proowner, ObjectIdGetDatum(aggregate));
    if (!may_execute(function, owner))
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
    InvokeFunctionExecuteHook(function);
}

} // namespace partials
