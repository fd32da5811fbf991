#include "check/checks.hpp"

extern "C" {
#include "access/table.h"
#include "utils/rel.h"
}

namespace partials::check {
namespace {

// The first column also tries the table, since a view may fail for reasons that its own catalog
// rows do not show. Autovacuum never analyzes a tiny table, and nothing is lost by that. VACUUM and
// CREATE INDEX count rows without gathering statistics, which only a reader of all rows can see.
// OFFSET 0 keeps pg_relation_size() from locking, and waiting for, every other table.
constexpr const char *unanalyzed_sql = R"(
    SELECT EXISTS (SELECT FROM %s LIMIT 0), NOT pg_is_in_recovery() AND EXISTS (
        SELECT FROM (SELECT * FROM pg_class
                     WHERE oid = ANY ($1::regclass
                                      || ARRAY(SELECT relid FROM pg_partition_tree($1::regclass)))
                     OFFSET 0) c
        JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'm') AND pg_relation_size(c.oid) > 65536
          AND (reltuples < 0
               OR reltuples > 0 AND has_table_privilege(c.oid, 'SELECT')
                  AND NOT row_security_active(c.oid)
                  AND NOT EXISTS (SELECT FROM pg_stats
                                  WHERE schemaname = nspname AND tablename = relname))))";
enum Column { trial, is_unanalyzed, column_count };

bool is_analyzed_here(Oid table) {
    Relation relation = table_open(table, NoLock);
    const bool is_analyzed = relation->rd_rel->reltuples >= 0;
    table_close(relation, NoLock);
    return is_analyzed;
}

} // namespace

void check_statistics(Survey &survey) {
    for (Target *target : each<Target>(survey.targets())) {
        for (Table *table : each<Table>(target->tables)) {
            if (!target->is_replica() && !is_analyzed_here(table->oid))
                survey.report(target->server, Severity::note,
                              psprintf("foreign table %s has no statistics", table->name),
                              "Run ANALYZE on the coordinator; autovacuum skips foreign tables.");
            const char *name = table->remote.quoted();
            if (table->is_readable)
                survey.ask(target, table,
                           question(psprintf(unanalyzed_sql, name), column_count, {name}));
        }
    }
    for (Reply *reply : each<Reply>(survey.replies("the rows"))) {
        const char *name = reply->table->remote.quoted();
        for (const Row *row : each<Row>(reply->rows()))
            if (row->is_true(is_unanalyzed))
                survey.report(reply->target->server, Severity::note,
                              psprintf("table %s has no statistics", name),
                              psprintf("Run ANALYZE %s there.", name));
    }
}

} // namespace partials::check
