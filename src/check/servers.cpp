#include "check/checks.hpp"
#include "pg/catalog/extension.hpp"
#include "pg/loading.hpp"

extern "C" {
#include "commands/extension.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
}

namespace partials::check {
namespace {

// The session is new, so it has the library's settings only if that is preloaded. Unlike the list
// of libraries, they can be seen by any role.
constexpr const char *session_sql = R"(
    SELECT getdatabaseencoding(),
           EXISTS (SELECT FROM pg_settings WHERE name = 'partials.fused_scan')
               OR NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'partials'))";
enum SessionColumn { encoding, is_loaded_if_installed, session_columns };

constexpr const char *extensions_sql = R"(
    SELECT extname, quote_ident(nspname), extversion,
           extname IN (SELECT name FROM pg_available_extensions())
    FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace)";
enum ExtensionColumn { name, schema, version, has_files, extension_columns };

void judge_session(Survey &survey, const ForeignServer *server, const Row &session) {
    if (!same_text(session[encoding], GetDatabaseEncodingName()))
        survey.report(server, Severity::warning,
                      psprintf("the encoding is %s, and %s on the coordinator", session[encoding],
                               GetDatabaseEncodingName()),
                      "Text outside ASCII may sort differently, or fail to convert. Restore the "
                      "shard into a database with the coordinator's encoding.");
    if (!session.is_true(is_loaded_if_installed))
        survey.report(server, Severity::note, "extension partials is installed, but not preloaded",
                      "Add it to session_preload_libraries there, so that the shard's own "
                      "aggregates get the fused scan.");
}

const Row *find_extension(const List *extensions, const char *wanted) {
    for (const Row *extension : each<Row>(extensions))
        if (same_text((*extension)[name], wanted))
            return extension;
    return nullptr;
}

void judge_listed(Survey &survey, const Target &target, const Row &ours, const Row *theirs) {
    const char *extension = quote_identifier(ours[name]);
    if (theirs == nullptr)
        survey.report(target.server, Severity::error,
                      psprintf("extension %s is listed, but not installed", extension),
                      psprintf("Run CREATE EXTENSION %s SCHEMA %s there, or take it out of the "
                               "extensions option of server %s.",
                               extension, ours[schema],
                               quote_identifier(target.shard->servername)));
    else if (!theirs->is_true(has_files))
        survey.report(target.server, Severity::error,
                      psprintf("extension %s is listed, but its files are missing", extension),
                      "Install its package there. A standby does not get files from its primary.");
    else if (!same_text((*theirs)[schema], ours[schema]))
        survey.report(target.server, Severity::error,
                      psprintf("extension %s is in schema %s, and in %s on the coordinator",
                               extension, (*theirs)[schema], ours[schema]),
                      "Install it in the same schema on every server.");
    else if (!same_text((*theirs)[version], ours[version]))
        survey.report(target.server, Severity::note,
                      psprintf("extension %s is at version %s, and at %s on the coordinator",
                               extension, (*theirs)[version], ours[version]),
                      psprintf("Run ALTER EXTENSION %s UPDATE on the older.", extension));
}

// A replica is sent the SQL that was written for its shard, so the shard's list counts.
void judge_extensions(Survey &survey, const Target &target, const List *ours, const List *theirs) {
    const List *listed = listed_extensions(target.shard);
    for (const Row *extension : each<Row>(ours))
        if (list_member_oid(listed, get_extension_oid((*extension)[name], true)))
            judge_listed(survey, target, *extension, find_extension(theirs, (*extension)[name]));
    if (!target.is_replica() && find_extension(theirs, "partials") != nullptr &&
        !list_member_oid(listed, extension_oid()))
        survey.report(target.server, Severity::note,
                      "extension partials is installed, but not listed",
                      "Add it to the server's extensions option, so that the shard sends states "
                      "and exact float sums.");
}

} // namespace

void check_servers(Survey &survey) {
    if (!is_preloaded())
        survey.report(nullptr, Severity::warning,
                      "extension partials is not preloaded on the coordinator",
                      "Add it to session_preload_libraries. A session without it pulls every row, "
                      "and uses no replica.");
    for (Target *target : each<Target>(survey.targets()))
        survey.ask(target, nullptr, question(session_sql, session_columns));
    for (Reply *reply : each<Reply>(survey.replies("the server")))
        for (const Row *session : each<Row>(reply->rows()))
            judge_session(survey, reply->target->server, *session);

    const direct::Question extensions = question(extensions_sql, extension_columns);
    const List *ours = ask_coordinator(extensions);
    for (Target *target : each<Target>(survey.targets()))
        survey.ask(target, nullptr, extensions);
    for (Reply *reply : each<Reply>(survey.replies("the extensions")))
        judge_extensions(survey, *reply->target, ours, reply->rows());
}

} // namespace partials::check
