CALL partials_declare_state('interval_summary', 'exact count, sum and extremes of intervals');
CALL partials_declare_builder('interval_summary', 'summarize', 'interval', 'interval',
    'summarizes the non-NULL values');
CALL partials_declare_summary('interval_summary', 'interval');

CREATE FUNCTION make_interval_summary(
    count numeric, sum interval, min interval = NULL, max interval = NULL)
    RETURNS interval_summary
    AS 'MODULE_PATHNAME', 'partials_interval_summary_make' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION make_interval_summary(numeric, interval, interval, interval)
    IS 'adopts the columns of an existing rollup; a part that is NULL is missing';
