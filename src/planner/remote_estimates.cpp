#include "planner/remote_estimates.hpp"

#include "pg/catalog/extension.hpp"
#include "pg/catalog/foreign.hpp"
#include "pg/catalog/server_context.hpp"

extern "C" {
#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "optimizer/plancat.h"
}

namespace partials {
namespace {

get_relation_info_hook_type next_relation_info = nullptr;
FdwRoutine original; // postgres_fdw's, which is the same for every table

template <auto Step, typename... Rest>
void step_of(PlannerInfo *root, RelOptInfo *rel, Rest... rest) {
    naming_server(GetForeignServer(rel->serverid)->servername,
                  [&] { (original.*Step)(root, rel, rest...); });
}

void upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
                 void *extra) {
    naming_server(GetForeignServer(input->serverid)->servername,
                  [&] { original.GetForeignUpperPaths(root, stage, input, output, extra); });
}

bool is_estimated_remotely(Oid table, Oid server) {
    const List *options =
        list_concat(GetForeignServer(server)->options, GetForeignTable(table)->options);
    return option_flag(options, "use_remote_estimate", false) && is_postgres_fdw(server);
}

// The table has its own copy of the routine, which its joins and aggregates take over.
void relation_info(PlannerInfo *root, Oid table, bool is_parent, RelOptInfo *rel) {
    if (next_relation_info != nullptr)
        next_relation_info(root, table, is_parent, rel);
    FdwRoutine *routine = rel->fdwroutine;
    if (routine == nullptr || !OidIsValid(extension_oid()) ||
        !is_estimated_remotely(table, rel->serverid))
        return;
    original = *routine;
    routine->GetForeignRelSize = step_of<&FdwRoutine::GetForeignRelSize>;
    routine->GetForeignPaths = step_of<&FdwRoutine::GetForeignPaths>;
    routine->GetForeignJoinPaths = step_of<&FdwRoutine::GetForeignJoinPaths>;
    routine->GetForeignUpperPaths = upper_paths;
}

} // namespace

void register_remote_estimates() {
    next_relation_info = get_relation_info_hook;
    get_relation_info_hook = relation_info;
}

} // namespace partials
