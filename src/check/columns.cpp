// One query describes a table's columns, both here and on a shard. It reads only catalogs, so it
// needs no right to the table and waits for no lock on it.
#include "check/checks.hpp"
#include "check/types.hpp"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_attribute.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"
}

namespace partials::check {
namespace {

// Collations are read as JSON, because their columns differ by version, and are spelled so that the
// same rules have the same name. A view without columns still gives one row.
constexpr const char *columns_sql = R"sql(
    WITH RECURSIVE relation AS (
        SELECT c.oid, relnamespace FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname = $1::text::name AND relname = $2::text::name
          AND relkind IN ('r', 'p', 'v', 'm', 'f')
    ), layers(number, type, modifier, is_array) AS (
        SELECT attnum, atttypid, atttypmod, false
        FROM pg_attribute WHERE attrelid = (SELECT oid FROM relation) AND NOT attisdropped
      UNION ALL
        SELECT number, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
               CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, is_array OR typtype <> 'd'
        FROM layers JOIN pg_type t ON t.oid = type
        WHERE typtype = 'd' OR (typelem <> 0 AND typlen = -1)
    )
    SELECT attname, attnum, quote_ident(current_user), has_schema_privilege(relnamespace, 'USAGE'),
           has_column_privilege(attrelid, attnum, 'SELECT'),
           format_type(type, modifier), type, typname, modifier, is_array,
           CASE WHEN typtype = 'e' THEN array_to_string(ARRAY(
               SELECT '"' || replace(enumlabel, '"', '""') || '"' FROM pg_enum
               WHERE enumtypid = type ORDER BY enumsortorder), ',') END,
           CASE WHEN typtype = 'c' THEN array_to_string(ARRAY(
               SELECT quote_ident(f.attname) || ' ' || format_type(f.atttypid, f.atttypmod)
               FROM pg_attribute f
               WHERE f.attrelid = typrelid AND f.attnum > 0 AND NOT f.attisdropped
               ORDER BY f.attnum), ', ') END,
           locale.*
    FROM relation
    LEFT JOIN (layers JOIN pg_type t
               ON t.oid = type AND typtype <> 'd' AND (typelem = 0 OR typlen <> -1)) ON true
    LEFT JOIN pg_attribute ON attrelid = relation.oid AND attnum = number
    LEFT JOIN LATERAL (
        SELECT is_default,
               concat_ws(' ', CASE WHEN provider = 'i' THEN 'ICU'
                                   WHEN provider = 'b' AND name <> 'C' THEN 'builtin' END,
                         CASE WHEN provider = 'i' THEN replace(name, '_', '-')
                              WHEN provider = 'b' THEN name
                              ELSE concat_ws('/', libc[1], nullif(libc[2], libc[1])) END,
                         rules, CASE WHEN NOT collisdeterministic THEN '(nondeterministic)' END),
               version
        FROM pg_collation l, pg_database db, LATERAL (SELECT collprovider = 'd') k(is_default),
             LATERAL (SELECT CASE WHEN is_default THEN to_jsonb(db) ELSE to_jsonb(l) END) r(j),
             LATERAL (SELECT coalesce(j ->> 'collprovider', j ->> 'datlocprovider', 'c'),
                             coalesce(j ->> 'colllocale', j ->> 'colliculocale', j ->> 'collcollate',
                                      j ->> 'datlocale', j ->> 'daticulocale'),
                             ARRAY(SELECT regexp_replace(replace(part, 'POSIX', 'C'),
                                                         'utf-?8', 'UTF-8', 'i')
                                   FROM unnest(ARRAY[
                                       coalesce(j ->> 'collcollate', j ->> 'datcollate'),
                                       coalesce(j ->> 'collctype', j ->> 'datctype')]) part),
                             coalesce(j ->> 'collicurules', j ->> 'daticurules'),
                             coalesce(j ->> 'collversion', j ->> 'datcollversion')
                     ) p(provider, name, libc, rules, version)
        WHERE l.oid = attcollation AND datname = current_database()) locale ON true)sql";

enum Column {
    name,
    number,
    role,
    may_use_schema,
    may_read,
    type_text, // of an array, that of its elements
    type_oid,
    type_name,
    modifier,
    is_array,
    labels, // in order, as a list of quoted names; null unless it is an enum
    fields, // null unless it is a composite
    has_default_collation,
    collation,
    collation_version,
    column_count,
};

BaseType type_in(const Row &column) {
    const Oid type = atooid(column[type_oid]);
    return {type < FirstGenbkiObjectId ? type : InvalidOid, column[type_name],
            pg_strtoint32(column[modifier]), column.is_true(is_array), column[labels] != nullptr};
}

const char *whole_type(const Row &column) {
    return psprintf("%s%s", column[type_text], column.is_true(is_array) ? "[]" : "");
}

// The labels of one enum that another lacks, as text; or null.
const char *labels_missing(const Row &from, const Row &in) {
    const auto labels_of = [](const Row &column) {
        List *split = NIL;
        SplitGUCList(pstrdup(column[labels]), ',', &split);
        return split;
    };
    const List *others = labels_of(in);
    const char *missing = nullptr;
    for (const char *label : each<char>(labels_of(from))) {
        bool is_there = false;
        for (const char *other : each<char>(others))
            is_there = is_there || same_text(label, other);
        if (!is_there)
            missing = missing == nullptr ? quote_literal_cstr(label)
                                         : psprintf("%s, %s", missing, quote_literal_cstr(label));
    }
    return missing;
}

class TableJudge {
public:
    TableJudge(Survey &survey, Reply &reply)
        : survey_(survey), server_(reply.target->server), table_(*reply.table),
          theirs_(reply.rows()) {}

    void judge(const List *ours) {
        if (theirs_ == NIL)
            return refuse(psprintf("table %s does not exist", table_.remote.quoted()),
                          psprintf("Create it, or correct the options schema_name and table_name "
                                   "of foreign table %s.",
                                   table_.name));
        table_.is_readable = true;
        if (const Row &any = *nth<Row>(theirs_, 0); !any.is_true(may_use_schema)) {
            const char *schema = quote_identifier(table_.remote.schema);
            refuse(psprintf("role %s may not use schema %s", any[role], schema),
                   psprintf("Run GRANT USAGE ON SCHEMA %s TO %s there.", schema, any[role]));
        }
        for (const Row *column : each<Row>(ours))
            if (const AttrNumber position = pg_strtoint16((*column)[number]);
                position > 0 && is_kept_on_shard(table_.oid, position))
                judge_column(*column, remote_column_name(table_.oid, position));
        if (forbidden_ != nullptr) {
            const char *user = (*nth<Row>(theirs_, 0))[role];
            const char *table = table_.remote.quoted();
            refuse(psprintf("role %s may not read %s of table %s", user, forbidden_, table),
                   psprintf("Run GRANT SELECT ON %s TO %s there.", table, user));
        }
    }

private:
    void judge_column(const Row &ours, const char *option) {
        char *remote_name = pstrdup(option);
        truncate_identifier(remote_name, static_cast<int>(strlen(remote_name)), false);
        const char *quoted = quote_identifier(remote_name);
        column_ = psprintf("column %s of table %s", quoted, table_.remote.quoted());
        const Row *theirs = nullptr;
        for (const Row *column : each<Row>(theirs_))
            if (same_text((*column)[name], remote_name))
                theirs = column;
        if (theirs == nullptr)
            return refuse(psprintf("%s does not exist", column_),
                          psprintf("Add it, or correct the option column_name in foreign table %s.",
                                   table_.name));
        if (!theirs->is_true(may_read))
            forbidden_ = forbidden_ == nullptr ? quoted : psprintf("%s, %s", forbidden_, quoted);
        if (ours[fields] != nullptr && (*theirs)[fields] != nullptr &&
            ours.is_true(is_array) == theirs->is_true(is_array))
            judge_fields(ours, *theirs);
        else
            judge_type(ours, *theirs);
        if (ours[labels] != nullptr && (*theirs)[labels] != nullptr)
            judge_labels(ours, *theirs);
        if (ours[collation] != nullptr && (*theirs)[collation] != nullptr)
            judge_collation(ours, *theirs);
    }

    void judge_type(const Row &ours, const Row &theirs) {
        const Conversion conversion = conversion_between(type_in(theirs), type_in(ours));
        table_.has_same_types = table_.has_same_types && conversion == Conversion::none;
        const auto unlike = [&](Severity severity, const char *effect) {
            report(severity,
                   psprintf("%s is %s, and %s on the coordinator", column_, whole_type(theirs),
                            whole_type(ours)),
                   psprintf("%s Give it the same type on both.", effect));
        };
        if (conversion == Conversion::widening)
            unlike(Severity::note, "The cast can keep the shard from using its indexes.");
        else if (conversion == Conversion::narrowing)
            unlike(Severity::warning, "A value that does not fit is rounded, cut or refused.");
        else if (conversion == Conversion::other)
            unlike(Severity::error, "Results can depend on which server converts the values.");
    }

    // A composite travels as its fields, in their order.
    void judge_fields(const Row &ours, const Row &theirs) {
        if (!same_text(ours[fields], theirs[fields]))
            report(
                Severity::warning,
                psprintf("type %s has the fields (%s), and (%s) on the coordinator",
                         theirs[type_text], theirs[fields], ours[fields]),
                "Fields are matched by position, so values may be misread or refused. Define the "
                "type alike on both.");
    }

    void judge_labels(const Row &ours, const Row &theirs) {
        const char *extra = labels_missing(theirs, ours);
        const char *lacking = labels_missing(ours, theirs);
        if (extra != nullptr)
            report(Severity::error,
                   psprintf("enum %s has labels that the coordinator lacks: %s", theirs[type_text],
                            extra),
                   psprintf("A row with one fails the query. Add them to %s with ALTER TYPE.",
                            ours[type_text]));
        if (lacking != nullptr)
            report(Severity::warning,
                   psprintf("enum %s lacks labels that the coordinator has: %s", theirs[type_text],
                            lacking),
                   "A row with one cannot be stored there. Add them with ALTER TYPE.");
        if (extra == nullptr && lacking == nullptr && !same_text(ours[labels], theirs[labels]))
            report(Severity::note,
                   psprintf("enum %s has its labels in another order", theirs[type_text]),
                   "The coordinator's order decides, except in the shard's own views and queries.");
    }

    // PostgreSQL 14 records no version for a database's collation.
    void judge_collation(const Row &ours, const Row &theirs) {
        const bool are_defaults =
            ours.is_true(has_default_collation) && theirs.is_true(has_default_collation);
        if (!same_text(ours[collation], theirs[collation]))
            report(
                Severity::warning,
                psprintf("%s is %s, and %s on the coordinator",
                         are_defaults ? "the default collation"
                                      : psprintf("the collation of %s", column_),
                         theirs[collation], ours[collation]),
                "A WHERE condition that postgres_fdw sends runs under the shard's collation, and "
                "may pass other rows. Use the same collation on both.");
        else if (ours[collation_version] != nullptr && theirs[collation_version] != nullptr &&
                 !same_text(ours[collation_version], theirs[collation_version]))
            report(
                Severity::warning,
                psprintf("collation %s is at version %s, and at %s on the coordinator",
                         ours[collation], theirs[collation_version], ours[collation_version]),
                "Some text may sort differently. Use the same release of the C library or of ICU "
                "on every server.");
    }

    void report(Severity severity, const char *text, const char *hint) {
        survey_.report(server_, severity, text, hint);
    }

    void refuse(const char *text, const char *hint) {
        table_.is_readable = false;
        report(Severity::error, text, hint);
    }

    Survey &survey_;
    const ForeignServer *server_;
    Table &table_;
    const List *theirs_;
    const char *column_ = nullptr;    // that is being judged
    const char *forbidden_ = nullptr; // the columns that may not be read
};

} // namespace

bool is_kept_on_shard(Oid table, AttrNumber column) {
    const char kind = get_attgenerated(table, column);
    return kind == '\0' || kind == ATTRIBUTE_GENERATED_STORED;
}

void check_columns(Survey &survey) {
    for (Target *target : each<Target>(survey.targets()))
        for (Table *table : each<Table>(target->tables))
            survey.ask(
                target, table,
                question(columns_sql, column_count, {table->remote.schema, table->remote.table}));
    for (Reply *reply : each<Reply>(survey.replies("the columns"))) {
        const Oid table = reply->table->oid;
        TableJudge(survey, *reply)
            .judge(ask_coordinator(
                question(columns_sql, column_count,
                         {get_namespace_name(get_rel_namespace(table)), get_rel_name(table)})));
    }
}

} // namespace partials::check
