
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
