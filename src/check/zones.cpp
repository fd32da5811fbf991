// No server says which release of the time zone data it has, so the rules themselves are compared.
// A shard gets each zone's periods of one offset, and tests both ends of each. It also tests
// between them, where it may have a summer time that we lack.
#include "check/checks.hpp"

extern "C" {
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
}

namespace partials::check {
namespace {

constexpr pg_time_t year_1970 = 0;
constexpr pg_time_t year_2010 = 1262304000;
constexpr pg_time_t time_ahead = pg_time_t{2} * SECS_PER_YEAR;
constexpr int most_zones_named = 3;

// A leading colon keeps a name from being read as an abbreviation.
constexpr const char *zones_sql = R"(
    SELECT number, is_known
    FROM unnest(string_to_array($1, ' '), string_to_array($2, ' '), string_to_array($3, ' '))
             WITH ORDINALITY zones(zone, changes, offsets, number),
         LATERAL (SELECT zone IN (SELECT name FROM pg_timezone_names), ':' || zone,
                         changes::bigint[], offsets::integer[] OFFSET 0) z(is_known, file, at, east)
    WHERE CASE WHEN NOT is_known THEN true ELSE EXISTS (
        SELECT FROM (SELECT east, unnest(ARRAY[since, until - 1]),
                            generate_series(since, until - 1, 120 * 86400)
                     FROM unnest(at[:cardinality(east)], at[2:], east) periods(since, until, east)
                    ) instants(east, edge, inside)
        WHERE timezone(file, to_timestamp(edge)) <> timezone(interval '0', to_timestamp(edge + east))
           OR timezone(file, to_timestamp(inside))
              <> timezone(interval '0', to_timestamp(inside + east))) END)";
enum ZoneColumn { number, is_known, zone_columns };

// Each text has a word for each zone.
struct Rules {
    List *zones = NIL;
    StringInfoData names{};
    StringInfoData changes{}; // an array of when each period starts, and then when the last ends
    StringInfoData offsets{}; // an array of each period's seconds east

    void add(pg_tz *zone, pg_time_t since, pg_time_t until);
};

void Rules::add(pg_tz *zone, pg_time_t since, pg_time_t until) {
    const char *space = zones != NIL ? " " : "";
    zones = lappend(zones, pstrdup(pg_get_timezone_name(zone)));
    appendStringInfo(&names, "%s%s", space, pg_get_timezone_name(zone));
    appendStringInfo(&changes, "%s{", space);
    appendStringInfo(&offsets, "%s{", space);
    for (pg_time_t start = since; start < until;) {
        long east = 0;
        long next_east = 0;
        int is_summer = 0;
        pg_time_t change = 0;
        const bool will_change = pg_next_dst_boundary(&start, &east, &is_summer, &change,
                                                      &next_east, &is_summer, zone) > 0;
        appendStringInfo(&changes, INT64_FORMAT ",", start);
        appendStringInfo(&offsets, "%s%ld", start > since ? "," : "", east);
        start = will_change ? change : until;
    }
    appendStringInfo(&changes, INT64_FORMAT "}", until);
    appendStringInfoChar(&offsets, '}');
}

bool is_session_zone(const char *name) {
    return pg_strcasecmp(name, pg_get_timezone_name(session_timezone)) == 0;
}

// The other names are old aliases, which some systems leave out.
bool is_in_an_area(const char *name) {
    for (const char *area : {"Africa/", "America/", "Antarctica/", "Asia/", "Atlantic/",
                             "Australia/", "Europe/", "Indian/", "Pacific/"})
        if (strncmp(name, area, strlen(area)) == 0)
            return true;
    return false;
}

Rules our_rules() {
    Rules rules;
    for (StringInfo text : {&rules.names, &rules.changes, &rules.offsets})
        initStringInfo(text);
    const pg_time_t until = timestamptz_to_time_t(GetCurrentTimestamp()) + time_ahead;
    pg_tzenum *files = pg_tzenumerate_start();
    while (pg_tz *zone = pg_tzenumerate_next(files)) {
        CHECK_FOR_INTERRUPTS();
        if (is_session_zone(pg_get_timezone_name(zone)))
            rules.add(zone, year_1970, until);
        else if (is_in_an_area(pg_get_timezone_name(zone)))
            rules.add(zone, year_2010, until);
    }
    pg_tzenumerate_end(files);
    return rules;
}

void report_zones(Survey &survey, const ForeignServer *server, Severity severity, const char *fault,
                  List *zones) {
    if (zones == NIL)
        return;
    list_sort(zones, [](const ListCell *left, const ListCell *right) {
        return strcmp(static_cast<char *>(lfirst(left)), static_cast<char *>(lfirst(right)));
    });
    const char *text = psprintf("the time zone data %s ", fault);
    for (int i = 0; i < Min(list_length(zones), most_zones_named); ++i)
        text = psprintf("%s%s%s", text, i > 0 ? ", " : "", nth<char>(zones, i));
    if (list_length(zones) > most_zones_named)
        text = psprintf("%s and %d more", text, list_length(zones) - most_zones_named);
    survey.report(server, severity, text,
                  "Dates and hours in such a zone are computed on the shard. Install the same "
                  "release of the time zone data on every server, and reconnect.");
}

} // namespace

void check_zones(Survey &survey) {
    if (survey.targets() == NIL)
        return;
    const Rules rules = our_rules();
    for (Target *target : each<Target>(survey.targets()))
        survey.ask(target, nullptr,
                   question(zones_sql, zone_columns,
                            {rules.names.data, rules.changes.data, rules.offsets.data}));
    for (Reply *reply : each<Reply>(survey.replies("the time zone data"))) {
        const ForeignServer *server = reply->target->server;
        List *unlike = NIL;
        List *missing = NIL;
        for (const Row *row : each<Row>(reply->rows())) {
            const int index = pg_strtoint32((*row)[number]) - 1;
            if (index < 0 || index >= list_length(rules.zones))
                continue;
            char *zone = nth<char>(rules.zones, index);
            if (is_session_zone(zone))
                report_zones(survey, server, Severity::error,
                             row->is_true(is_known) ? "differs in this session's zone,"
                                                    : "lacks this session's zone,",
                             list_make1(zone));
            else if (row->is_true(is_known))
                unlike = lappend(unlike, zone);
            else
                missing = lappend(missing, zone);
        }
        report_zones(survey, server, Severity::warning, "differs in", unlike);
        report_zones(survey, server, Severity::note, "lacks", missing);
    }
}

} // namespace partials::check
