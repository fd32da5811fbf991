// The first server header of every file. Standard headers go before it, because the server
// redefines names such as printf; further server headers go after it, inside extern "C".
#pragma once

extern "C" {
#include "postgres.h"

#include "fmgr.h"
#include "nodes/pg_list.h"
#include "nodes/primnodes.h"
}

static_assert(PG_VERSION_NUM >= 140000, "partials needs PostgreSQL 14 or later");
