CALL partials_declare_state('numeric_summary',
    'exact count, sum, extremes and sum of squares of integers or numerics');
CALL partials_declare_builder('numeric_summary', 'summarize', 'int2', 'smallint',
    'summarizes the non-NULL values');
CALL partials_declare_builder('numeric_summary', 'summarize', 'int4', 'integer',
    'summarizes the non-NULL values');
CALL partials_declare_builder('numeric_summary', 'summarize', 'int8', 'bigint',
    'summarizes the non-NULL values');
CALL partials_declare_builder('numeric_summary', 'summarize', 'numeric', 'numeric',
    'summarizes the non-NULL values');
CALL partials_declare_summary('numeric_summary', 'numeric');
CALL partials_declare_spreads('numeric_summary', 'numeric');

CREATE FUNCTION make_numeric_summary(
    count numeric, sum numeric, min numeric = NULL, max numeric = NULL, sum_squares numeric = NULL)
    RETURNS numeric_summary
    AS 'MODULE_PATHNAME', 'partials_numeric_summary_make' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION make_numeric_summary(numeric, numeric, numeric, numeric, numeric)
    IS 'adopts the columns of an existing rollup; a part that is NULL is missing';

CREATE FUNCTION partials_numeric_spread(
    count numeric, sum numeric, sum_squares numeric, sample boolean, root boolean)
    RETURNS numeric
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE STRICT;
COMMENT ON FUNCTION partials_numeric_spread(numeric, numeric, numeric, boolean, boolean)
    IS 'variance or standard deviation from sums, with the digits of the built-in aggregates';
