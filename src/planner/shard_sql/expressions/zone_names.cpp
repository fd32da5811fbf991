// AT TIME ZONE first looks a word up among the abbreviations, which are a setting of the session
// and, from version 18, also those of the session's zone. Those need not be words: in
// America/Sao_Paulo, -03 is west of Greenwich, while elsewhere it is a POSIX rule for the east.
#include <cstdlib>

#include "planner/shard_sql/expressions/zone_names.hpp"

#include "pg/behavior.hpp"
#include "pg/catalog/extension.hpp"
#include "pg/catalog/locale.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/guc.h"
}

namespace partials {
namespace {

bool has_default_meaning(const pg_tz *zone) {
    return pg_strcasecmp(GetConfigOption("timezone_abbreviations", false, false), "Default") == 0 &&
           (!behavior::has_session_zone_abbreviations || zone != session_timezone);
}

} // namespace

const char *portable_zone(const char *name) {
    const size_t length = strlen(name);
    char *word = lowercase(name);
    int east = 0;
    pg_tz *zone = nullptr;
    const int kind = decode_abbreviation(word, &east, &zone);
    if (kind == UNKNOWN_FIELD) {
        // A leading colon marks the name of a zone file, which a shard might otherwise take for
        // one of its own abbreviations.
        const bool is_word = length > 0 && strspn(word, "abcdefghijklmnopqrstuvwxyz") == length;
        return is_word ? psprintf(":%s", name) : name;
    }
    if (kind == DYNTZ)
        return has_default_meaning(zone) ? name : nullptr;
    if (east == 0 && strcmp(word, "utc") == 0) // as an index on the shard may spell it
        return name;
    // POSIX counts westwards.
    const int seconds = std::abs(east);
    return psprintf("UTC%c%d:%02d:%02d", east > 0 ? '-' : '+', seconds / SECS_PER_HOUR,
                    seconds / SECS_PER_MINUTE % MINS_PER_HOUR, seconds % SECS_PER_MINUTE);
}

Oid portable_zone_function() {
    return extension_function("partials_portable_zone", {TEXTOID});
}

extern "C" {

PG_FUNCTION_INFO_V1(partials_portable_zone);
Datum partials_portable_zone(PG_FUNCTION_ARGS) {
    const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
    const char *portable = portable_zone(name);
    if (portable == nullptr)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot send time zone abbreviation \"%s\" to a shard", name),
                errdetail("Its offset has changed over time, in a way that this session's "
                          "settings decide."),
                errhint("Use the zone's full name, such as Europe/Moscow."));
    PG_RETURN_TEXT_P(cstring_to_text(portable));
}
}

} // namespace partials
