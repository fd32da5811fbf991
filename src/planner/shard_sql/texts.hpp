// Lists of strings, as the clauses of a statement are built from.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "lib/stringinfo.h"
}

namespace partials {

inline const char *joined(const List *texts, const char *separator) {
    StringInfoData out;
    initStringInfo(&out);
    for (int index = 0; index < list_length(texts); ++index)
        appendStringInfo(&out, "%s%s", index > 0 ? separator : "", nth<char>(texts, index));
    return out.data;
}

inline List *append_text(List *texts, const char *text) {
    return lappend(texts, const_cast<char *>(text));
}

} // namespace partials
