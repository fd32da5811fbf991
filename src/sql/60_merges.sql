
-- Aggregates by which a two-phase plan merges what its inputs send.

CREATE AGGREGATE partials_sum(bigint) (
    SFUNC = pg_catalog.int8pl, STYPE = bigint, COMBINEFUNC = pg_catalog.int8pl, PARALLEL = SAFE
);
COMMENT ON AGGREGATE partials_sum(bigint) IS 'for the planner: a sum that stays a bigint';

CREATE AGGREGATE partials_moments(double precision[]) (
    SFUNC = pg_catalog.float8_combine, STYPE = double precision[], INITCOND = '{0,0,0}',
    SSPACE = 48, PARALLEL = SAFE
);
COMMENT ON AGGREGATE partials_moments(double precision[]) IS
    'for the planner: merge counts, sums and centred sums of squares';

CREATE AGGREGATE partials_pair_moments(double precision[]) (
    SFUNC = pg_catalog.float8_regr_combine, STYPE = double precision[], INITCOND = '{0,0,0,0,0,0}',
    SSPACE = 72, PARALLEL = SAFE
);
COMMENT ON AGGREGATE partials_pair_moments(double precision[]) IS
    'for the planner: merge the counts, sums and centred sums of products of pairs';

CREATE FUNCTION partials_summary_of_sums(
    count bigint, sum numeric, sum_squares numeric, others numeric[])
RETURNS numeric_summary AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION partials_summary_of_sums(bigint, numeric, numeric, numeric[]) IS
    'for the planner: a summary from sums, and from the values whose squares numeric cannot hold';
