#include "pg/loading.hpp"

#include "pg/server.hpp"

extern "C" {
#include "tcop/tcopprot.h"
}

namespace partials {
namespace {

bool was_loaded_by_statement = false;

} // namespace

void note_loading() {
    was_loaded_by_statement = debug_query_string != nullptr;
}

bool is_preloaded() {
    return !was_loaded_by_statement;
}

void warn_unless_preloaded() {
    if (!is_preloaded())
        ereport(WARNING, errcode(ERRCODE_WARNING), errmsg("partials is not preloaded"),
                errdetail("One of this session's statements loaded the library. A session that has "
                          "not loaded it gets PostgreSQL's own plans."),
                errhint("Add partials to shared_preload_libraries or session_preload_libraries."));
}

} // namespace partials
