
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
