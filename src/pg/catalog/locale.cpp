#include "pg/catalog/locale.hpp"

extern "C" {
#include "parser/scansup.h"
#include "utils/datetime.h"
#include "utils/pg_locale.h"
}

namespace partials {

bool sorts_like_c(Oid collation) {
#if PG_VERSION_NUM >= 180000
    return pg_newlocale_from_collation(collation)->collate_is_c;
#else
    return lc_collate_is_c(collation);
#endif
}

bool has_letters_of_c(Oid collation) {
#if PG_VERSION_NUM >= 180000
    return pg_newlocale_from_collation(collation)->ctype_is_c;
#else
    return lc_ctype_is_c(collation);
#endif
}

char *lowercase(const char *text) {
    return downcase_identifier(text, static_cast<int>(strlen(text)), false, false);
}

int decode_abbreviation(char *word, int *offset, pg_tz **zone) {
#if PG_VERSION_NUM >= 160000
    int kind = UNKNOWN_FIELD;
    DateTimeErrorExtra extra;
    if (const int error = DecodeTimezoneAbbrev(0, word, &kind, offset, zone, &extra))
        DateTimeParseError(error, &extra, word, "timestamp", nullptr);
    return kind;
#else
    return DecodeTimezoneAbbrev(0, word, offset, zone);
#endif
}

} // namespace partials
