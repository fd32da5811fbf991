\echo Use "ALTER EXTENSION partials UPDATE" to load this file. \quit

CREATE FUNCTION partials_summary_of_sums(
    count bigint, sum numeric, sum_squares numeric, others numeric[])
RETURNS numeric_summary AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION partials_summary_of_sums(bigint, numeric, numeric, numeric[]) IS
    'for the planner: a summary from sums, and from the values whose squares numeric cannot hold';

-- Citus splits no aggregate with an internal state. So each builder and each combine has a twin,
-- partials_NAME, whose transition type is its result's. The library has Citus plan that instead.
DO $$
DECLARE
    original record;
BEGIN
    FOR original IN
        SELECT p.proname AS name, pg_catalog.oidvectortypes(p.proargtypes) AS arguments,
               t.typname AS state,
               pg_catalog.regexp_replace(transition.prosrc, '_add$', '_twin') AS transition
        FROM pg_catalog.pg_aggregate a
            JOIN pg_catalog.pg_proc p ON p.oid = a.aggfnoid::oid
            JOIN pg_catalog.pg_proc transition ON transition.oid = a.aggtransfn::oid
            JOIN pg_catalog.pg_type t ON t.oid = p.prorettype
        WHERE transition.probin = 'MODULE_PATHNAME'
            AND p.proname IN ('combine', 'summarize', 'summarize_pair', 'tally')
            AND (p.tableoid, p.oid, 'e') IN (
                SELECT classid, objid, deptype::text FROM pg_catalog.pg_depend
                    JOIN pg_catalog.pg_extension e ON e.oid = refobjid AND extname = 'partials')
        ORDER BY p.proname -- the others use the functions of combine's twin
    LOOP
        IF original.name = 'combine' THEN
            EXECUTE pg_catalog.format($sql$
                CREATE FUNCTION partials_%1$s_twin_final(%1$s) RETURNS %1$s
                    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
                COMMENT ON FUNCTION partials_%1$s_twin_final(%1$s)
                    IS 'support function of partials';
            $sql$, original.state);
        END IF;
        EXECUTE pg_catalog.format($sql$
            CREATE FUNCTION %4$s(%3$s, %2$s) RETURNS %3$s
                AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
            COMMENT ON FUNCTION %4$s(%3$s, %2$s) IS 'support function of partials';
            CREATE AGGREGATE partials_%1$s(%2$s) (
                STYPE = %3$s, SSPACE = 256, PARALLEL = SAFE, SFUNC = %4$s,
                COMBINEFUNC = partials_%3$s_stored_twin, FINALFUNC = partials_%3$s_twin_final);
            COMMENT ON AGGREGATE partials_%1$s(%2$s)
                IS 'for the planner: %1$s, in a form that Citus splits';
        $sql$, original.name, original.arguments, original.state, original.transition);
    END LOOP;
END $$;

CREATE FUNCTION partials_tag_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE STRICT;
COMMENT ON FUNCTION partials_tag_support(internal) IS 'support function of partials';

CREATE FUNCTION partials_tag(value anyelement, number integer) RETURNS anyelement
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE STRICT SUPPORT partials_tag_support;
COMMENT ON FUNCTION partials_tag(anyelement, integer) IS
    'for the planner: the value, marked so that it is known again after Citus has split the query';

CREATE FUNCTION partials_sole_fraction(low float8, high float8, none_is_null boolean) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE STRICT;
COMMENT ON FUNCTION partials_sole_fraction(float8, float8, boolean) IS
    'for the planner: the fraction that all rows of a percentile must share';

CREATE FUNCTION partials_sole_fraction(low float8[], high float8[], none_is_null boolean)
RETURNS float8[]
    AS 'MODULE_PATHNAME', 'partials_sole_fractions' LANGUAGE c IMMUTABLE PARALLEL SAFE STRICT;
COMMENT ON FUNCTION partials_sole_fraction(float8[], float8[], boolean) IS
    'for the planner: the fractions that all rows of a percentile must share';

-- Citus needs the library's help to plan these aggregates. The planner asks what a transition
-- function costs, so a support function has the library loaded in time.
CREATE FUNCTION partials_load_library(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE STRICT;
COMMENT ON FUNCTION partials_load_library(internal) IS 'support function of partials';

DO $$
DECLARE
    transition regprocedure;
BEGIN
    FOR transition IN
        SELECT oid FROM pg_catalog.pg_proc
        WHERE probin = 'MODULE_PATHNAME'
            AND oid IN (SELECT aggtransfn::oid FROM pg_catalog.pg_aggregate WHERE aggkind = 'n')
    LOOP
        EXECUTE pg_catalog.format('ALTER FUNCTION %s SUPPORT partials_load_library', transition);
    END LOOP;
END $$;

-- The summary index

CREATE FUNCTION partials_index_handler(internal) RETURNS index_am_handler
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION partials_index_handler(internal) IS 'the handler of the access method partials';

CREATE ACCESS METHOD partials TYPE INDEX HANDLER partials_index_handler;
COMMENT ON ACCESS METHOD partials IS 'summary index: aggregate states for each range of pages';

-- Keys are told apart by their bytes, so these need no operators and serve every type.
CREATE OPERATOR CLASS partials_key_ops DEFAULT FOR TYPE anyelement USING partials
    AS STORAGE anyelement;
COMMENT ON OPERATOR CLASS partials_key_ops USING partials IS 'a summary index groups by this column';
COMMENT ON OPERATOR FAMILY partials_key_ops USING partials IS 'the keys of summary indexes';

CREATE OPERATOR CLASS partials_measure_ops FOR TYPE anyelement USING partials
    AS STORAGE anyelement;
COMMENT ON OPERATOR CLASS partials_measure_ops USING partials IS
    'a summary index summarizes this column, as it does an included one';
COMMENT ON OPERATOR FAMILY partials_measure_ops USING partials IS 'the measures of summary indexes';

CREATE FUNCTION partials_index_status(summary_index regclass)
RETURNS TABLE (index regclass, pages bigint, covered double precision, ranges bigint, rows bigint,
               cells bigint, reduction double precision, size bigint, advice text[])
AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION partials_index_status(regclass) IS
    'how much of its table a summary index answers for now, and what would help; a row for each partition';

-- The settings are for the SQL that it runs here, and for the names and dates that it writes.
CREATE FUNCTION partials_check("table" regclass, bounds boolean DEFAULT false,
                               timeout interval DEFAULT '10 seconds')
RETURNS TABLE (server name, severity text, finding text, hint text)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT ROWS 10
SET search_path = pg_catalog, pg_temp SET DateStyle = ISO SET quote_all_identifiers = off;
COMMENT ON FUNCTION partials_check(regclass, boolean, interval) IS
    'ask every shard and replica of a table whether it is fit to be asked; a row for each finding';

-- What was missed

CREATE FUNCTION partials_explain_local(query text)
RETURNS TABLE (relation regclass, fused boolean, summary_index regclass, reason text, proposal text)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
COMMENT ON FUNCTION partials_explain_local(text) IS
    'for each scan of a local table: whether it is fused, why not, and the summary index that would serve; runs nothing';

CREATE FUNCTION partials_stat_statements()
RETURNS TABLE (userid oid, dbid oid, queryid bigint, calls bigint, declined_calls bigint,
               rows_received bigint, last_declined timestamptz, last_reason text)
AS 'MODULE_PATHNAME' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION partials_stat_statements() IS 'the rows of the view partials_stat_statements';

CREATE VIEW partials_stat_statements AS
SELECT userid, dbid, queryid, calls, declined_calls, rows_received, last_declined, last_reason
FROM partials_stat_statements();
GRANT SELECT ON partials_stat_statements TO PUBLIC;
COMMENT ON VIEW partials_stat_statements IS
    'aggregate queries over shards or large tables: their calls, rows received and what they passed over';

CREATE FUNCTION partials_stat_statements_reset() RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
REVOKE ALL ON FUNCTION partials_stat_statements_reset() FROM PUBLIC;
COMMENT ON FUNCTION partials_stat_statements_reset() IS 'empty partials_stat_statements';

-- What the planner calls to look a fact's keys up in a mirror. Only a plan can make one.

CREATE TYPE partials_mirror;
CREATE FUNCTION partials_mirror_in(cstring) RETURNS partials_mirror
    AS 'MODULE_PATHNAME', 'partials_mirror_io' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION partials_mirror_in(cstring) IS 'support function of partials_mirror';
CREATE FUNCTION partials_mirror_out(partials_mirror) RETURNS cstring
    AS 'MODULE_PATHNAME', 'partials_mirror_io' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION partials_mirror_out(partials_mirror) IS 'support function of partials_mirror';
CREATE TYPE partials_mirror (
    INPUT = partials_mirror_in, OUTPUT = partials_mirror_out, ALIGNMENT = double, STORAGE = plain);
COMMENT ON TYPE partials_mirror IS 'for the planner: a dimension''s keys, for the length of one query';

CREATE FUNCTION partials_mirror_has(mirror partials_mirror, VARIADIC key "any") RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE LEAKPROOF PARALLEL SAFE COST 2;
COMMENT ON FUNCTION partials_mirror_has(partials_mirror, "any") IS
    'for the planner: whether the key matches a row of the dimension';

CREATE FUNCTION partials_mirror_label(mirror partials_mirror, VARIADIC key "any") RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT LEAKPROOF PARALLEL SAFE COST 2;
COMMENT ON FUNCTION partials_mirror_label(partials_mirror, "any") IS
    'for the planner: a number for the rows that the key matches';

CREATE FUNCTION partials_mirror_value(mirror partials_mirror, number integer, VARIADIC key "any")
RETURNS "any" AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT LEAKPROOF PARALLEL SAFE COST 2;
COMMENT ON FUNCTION partials_mirror_value(partials_mirror, integer, "any") IS
    'for the planner: a value of the row that the key matches';

CREATE FUNCTION partials_mirror_part(mirror partials_mirror, number integer) RETURNS "any"
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT LEAKPROOF PARALLEL SAFE;
COMMENT ON FUNCTION partials_mirror_part(partials_mirror, integer) IS
    'for the planner: a parameter for shards, or a key by which partitions are pruned';
