CALL partials_declare_state('float_summary',
    'exact count, sum, extremes and sum of squares of floating-point numbers');
CALL partials_declare_builder('float_summary', 'summarize', 'float4', 'real',
    'summarizes the non-NULL values');
CALL partials_declare_builder('float_summary', 'summarize', 'float8', 'double precision',
    'summarizes the non-NULL values');
CALL partials_declare_summary('float_summary', 'double precision');
CALL partials_declare_spreads('float_summary', 'double precision');

CREATE FUNCTION make_float_summary(
    count numeric, sum float8, min float8 = NULL, max float8 = NULL, sum_squares float8 = NULL)
    RETURNS float_summary
    AS 'MODULE_PATHNAME', 'partials_float_summary_make' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION make_float_summary(numeric, float8, float8, float8, float8)
    IS 'adopts the columns of an existing rollup; a part that is NULL is missing';

CREATE FUNCTION partials_real_sum(float_summary) RETURNS real
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION partials_real_sum(float_summary) IS 'the exact sum, rounded once to real';
