
-- The ordered-set aggregates again, over values that each come with a count.

CREATE FUNCTION partials_float8(numeric)
RETURNS double precision AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION partials_float8(numeric) IS 'for the planner: the built-in cast, but faster';

CREATE FUNCTION partials_weighted_add(internal, "any", bigint)
RETURNS internal AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION partials_weighted_add(internal, "any", bigint) IS 'aggregate transition function';

CREATE FUNCTION partials_percentile_cont_final(internal, double precision, double precision, bigint)
RETURNS double precision AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION partials_percentile_cont_final(internal, double precision, double precision, bigint)
    IS 'aggregate final function';
CREATE AGGREGATE partials_percentile_cont(double precision ORDER BY double precision, bigint) (
    SFUNC = partials_weighted_add, STYPE = internal, FINALFUNC = partials_percentile_cont_final,
    FINALFUNC_EXTRA, FINALFUNC_MODIFY = SHAREABLE, PARALLEL = SAFE
);
COMMENT ON AGGREGATE partials_percentile_cont(double precision ORDER BY double precision, bigint)
    IS 'for the planner: percentile_cont over values and their counts';

CREATE FUNCTION partials_percentile_cont_final(internal, double precision, interval, bigint)
RETURNS interval AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION partials_percentile_cont_final(internal, double precision, interval, bigint)
    IS 'aggregate final function';
CREATE AGGREGATE partials_percentile_cont(double precision ORDER BY interval, bigint) (
    SFUNC = partials_weighted_add, STYPE = internal, FINALFUNC = partials_percentile_cont_final,
    FINALFUNC_EXTRA, FINALFUNC_MODIFY = SHAREABLE, PARALLEL = SAFE
);
COMMENT ON AGGREGATE partials_percentile_cont(double precision ORDER BY interval, bigint)
    IS 'for the planner: percentile_cont over values and their counts';

CREATE FUNCTION partials_percentiles_cont_final(internal, double precision[], double precision, bigint)
RETURNS double precision[] AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION partials_percentiles_cont_final(internal, double precision[], double precision, bigint)
    IS 'aggregate final function';
CREATE AGGREGATE partials_percentile_cont(double precision[] ORDER BY double precision, bigint) (
    SFUNC = partials_weighted_add, STYPE = internal, FINALFUNC = partials_percentiles_cont_final,
    FINALFUNC_EXTRA, FINALFUNC_MODIFY = SHAREABLE, PARALLEL = SAFE
);
COMMENT ON AGGREGATE partials_percentile_cont(double precision[] ORDER BY double precision, bigint)
    IS 'for the planner: percentile_cont over values and their counts';

CREATE FUNCTION partials_percentiles_cont_final(internal, double precision[], interval, bigint)
RETURNS interval[] AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION partials_percentiles_cont_final(internal, double precision[], interval, bigint)
    IS 'aggregate final function';
CREATE AGGREGATE partials_percentile_cont(double precision[] ORDER BY interval, bigint) (
    SFUNC = partials_weighted_add, STYPE = internal, FINALFUNC = partials_percentiles_cont_final,
    FINALFUNC_EXTRA, FINALFUNC_MODIFY = SHAREABLE, PARALLEL = SAFE
);
COMMENT ON AGGREGATE partials_percentile_cont(double precision[] ORDER BY interval, bigint)
    IS 'for the planner: percentile_cont over values and their counts';

CREATE FUNCTION partials_percentile_disc_final(internal, double precision, anyelement, bigint)
RETURNS anyelement AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION partials_percentile_disc_final(internal, double precision, anyelement, bigint)
    IS 'aggregate final function';
CREATE AGGREGATE partials_percentile_disc(double precision ORDER BY anyelement, bigint) (
    SFUNC = partials_weighted_add, STYPE = internal, FINALFUNC = partials_percentile_disc_final,
    FINALFUNC_EXTRA, FINALFUNC_MODIFY = SHAREABLE, PARALLEL = SAFE
);
COMMENT ON AGGREGATE partials_percentile_disc(double precision ORDER BY anyelement, bigint)
    IS 'for the planner: percentile_disc over values and their counts';

CREATE FUNCTION partials_percentiles_disc_final(internal, double precision[], anyelement, bigint)
RETURNS anyarray AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION partials_percentiles_disc_final(internal, double precision[], anyelement, bigint)
    IS 'aggregate final function';
CREATE AGGREGATE partials_percentile_disc(double precision[] ORDER BY anyelement, bigint) (
    SFUNC = partials_weighted_add, STYPE = internal, FINALFUNC = partials_percentiles_disc_final,
    FINALFUNC_EXTRA, FINALFUNC_MODIFY = SHAREABLE, PARALLEL = SAFE
);
COMMENT ON AGGREGATE partials_percentile_disc(double precision[] ORDER BY anyelement, bigint)
    IS 'for the planner: percentile_disc over values and their counts';

CREATE FUNCTION partials_mode_final(internal, anyelement, bigint)
RETURNS anyelement AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION partials_mode_final(internal, anyelement, bigint)
    IS 'aggregate final function';
CREATE AGGREGATE partials_mode(ORDER BY anyelement, bigint) (
    SFUNC = partials_weighted_add, STYPE = internal, FINALFUNC = partials_mode_final,
    FINALFUNC_EXTRA, FINALFUNC_MODIFY = SHAREABLE, PARALLEL = SAFE
);
COMMENT ON AGGREGATE partials_mode(ORDER BY anyelement, bigint)
    IS 'for the planner: mode over values and their counts';
