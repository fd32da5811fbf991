// What collations and the session's abbreviations mean. The calls differ between server versions.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "pgtime.h"
}

namespace partials {

bool sorts_like_c(Oid collation);
bool has_letters_of_c(Oid collation);

// As the server folds the name of a field or a zone.
char *lowercase(const char *text);

// TZ or DTZ, with seconds east; DYNTZ, with the zone whose history it follows; or UNKNOWN_FIELD.
int decode_abbreviation(char *word, int *offset, pg_tz **zone);

} // namespace partials
