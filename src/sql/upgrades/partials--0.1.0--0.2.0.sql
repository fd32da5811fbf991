\echo Use "ALTER EXTENSION partials UPDATE" to load this file. \quit

CREATE FUNCTION partials_summary_of_sums(
    count bigint, sum numeric, sum_squares numeric, others numeric[])
RETURNS numeric_summary AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION partials_summary_of_sums(bigint, numeric, numeric, numeric[]) IS
    'for the planner: a summary from sums, and from the values whose squares numeric cannot hold';
