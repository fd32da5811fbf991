// The macros that read a varlena's header, which have a header file of their own from version 16.
#pragma once

#include "pg/server.hpp"

#if PG_VERSION_NUM >= 160000
extern "C" {
#include "varatt.h"
}
#endif
