#include "pg/catalog/zones.hpp"

extern "C" {
#include "parser/scansup.h"
#include "utils/datetime.h"
}

namespace partials {

NamedZone find_zone(const char *name) {
    char *lowered = downcase_truncate_identifier(name, static_cast<int>(strlen(name)), false);
    int seconds = 0;
    pg_tz *rules = nullptr;
#if PG_VERSION_NUM >= 160000
    int kind = UNKNOWN_FIELD;
    DateTimeErrorExtra details{};
    if (DecodeTimezoneAbbrev(0, lowered, &kind, &seconds, &rules, &details) != 0)
        return {};
#else
    const int kind = DecodeTimezoneAbbrev(0, lowered, &seconds, &rules);
#endif
    if (kind == TZ || kind == DTZ)
        return {seconds};
    return {std::nullopt, kind == DYNTZ ? nullptr : pg_tzset(name)};
}

} // namespace partials
