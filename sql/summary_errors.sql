-- Every refusal names its cause.
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION refusal(expression text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE 'SELECT ' || expression;
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN concat_ws(E'\n', SQLSTATE || ' ' || SQLERRM, detail);
END $$;

-- Text
SELECT refusal($$ '{"count": 2, "sum": 4'::numeric_summary $$);
SELECT refusal($$ '42'::numeric_summary $$);
SELECT refusal($$ repeat('[', 100000)::numeric_summary $$);
SELECT refusal($$ '{"count": 2, "total": 4}'::numeric_summary $$);
SELECT refusal($$ '{"count": 2}'::float_summary $$);
SELECT refusal($$ '{"sum": 2}'::json::float_summary $$);
SELECT refusal($$ '{"count": 1, "sum": 2, "sum": 2}'::numeric_summary $$);
SELECT refusal($$ '{"count": 1.5, "sum": 2}'::numeric_summary $$);
SELECT refusal($$ '{"count": 1e19, "sum": 2}'::numeric_summary $$);
SELECT refusal($$ '{"count": 1, "sum": [2]}'::numeric_summary $$);
SELECT refusal($$ '{"count": 1, "sum": "NaN"}'::float_summary $$);
SELECT refusal($$ '{"count": 1, "sum": 1e999999999}'::numeric_summary $$);
SELECT refusal($$ '{"count": 1, "sum": 1e131072}'::numeric_summary $$);
SELECT refusal($$ '{"count": 1, "sum": 1e309}'::float_summary $$);
SELECT refusal($$ '{"count": 1, "sum": 0, "nan": 2}'::float_summary $$);
SELECT refusal($$ '{"count": 1, "nan": 1, "guessed_counts": "yes"}'::float_summary $$);
SELECT refusal($$ '{"count": 1, "sum": 1, "guessed_counts": true}'::float_summary $$);
SELECT refusal($$ '{"count": 1, "sum": {"months": 1, "days": 0}}'::interval_summary $$);
SELECT refusal($$ '{"count": 2, "sum_y": 0, "sum_yy": 2, "sum_x": 0, "sum_xx": 2}'::pair_summary $$);
SELECT refusal($$ '{"count": 2, "sum_y": 0, "sum_yy": 2, "sum_x": 0, "sum_xx": 2, "sum_xy": 3}'
                  ::pair_summary $$);

-- Bytes
SELECT refusal($$ '\x020100'::bytea::numeric_summary $$);
SELECT refusal($$ summarize(1)::bytea::float_summary $$);
SELECT refusal($$ '\x01010000'::bytea::numeric_summary $$);
SELECT refusal($$ '\x01018000'::bytea::numeric_summary $$);
SELECT refusal($$ '\x0101ffffffffffffffffff01'::bytea::numeric_summary $$);
SELECT refusal($$ '\x0101010000feffffffff0f'::bytea::numeric_summary $$);
SELECT refusal($$ '\x01010140'::bytea::numeric_summary $$);
SELECT refusal($$ '\x01010120000202'::bytea::numeric_summary $$);

-- Parts that no rows have
SELECT refusal($$ make_numeric_summary(NULL, 5) $$);
SELECT refusal($$ make_numeric_summary(0, 5) $$);
SELECT refusal($$ make_numeric_summary(2, NULL) $$);
SELECT refusal($$ make_numeric_summary(-1, 5) $$);
SELECT refusal($$ make_float_summary(1.5, 5) $$);
SELECT refusal($$ make_float_summary('NaN', 5) $$);
SELECT refusal($$ make_numeric_summary(2, 40, 30, 10) $$);
SELECT refusal($$ make_float_summary(2, 400, 10, 30) $$);
SELECT refusal($$ make_numeric_summary(2, 41, 10, 30) $$);
SELECT refusal($$ make_numeric_summary(2, 40, sum_squares => 799.99) $$);
SELECT refusal($$ make_float_summary(2, 40, sum_squares => 799.99) $$);
SELECT refusal($$ make_float_summary(1, 5, sum_squares => 26) $$);
SELECT refusal($$ make_float_summary(2, 'Infinity', 1, 2) $$);
SELECT refusal($$ make_numeric_summary(2, 5, 1, 'NaN') $$);
SELECT refusal($$ make_interval_summary(2, '3 days', '2 days', '1 day') $$);

-- Taking more than is there
SELECT refusal($$ NULL - summarize(1) $$);
SELECT refusal($$ summarize(1) - summarize(2) $$);
SELECT refusal($$ make_numeric_summary(1, 1) - make_numeric_summary(1, 2) $$);
SELECT refusal($$ summarize(1::float8) - summarize('NaN'::float8) $$);
SELECT refusal($$ summarize(1000::float8) + summarize(1002::float8) - summarize(1001::float8) $$);
SELECT refusal($$ summarize_pair(1, 2) - summarize_pair(2, 1) $$);

-- Results that their type cannot hold
SELECT refusal($$ make_numeric_summary(9e18, 0) + make_numeric_summary(9e18, 0) $$);
SELECT refusal($$ total_count(make_numeric_summary(9e18, 0)) FROM generate_series(1, 2) $$);
SELECT refusal($$ sum_of(summarize(9e131071)) FROM generate_series(1, 2) $$);
SELECT refusal($$ sum_of(summarize(1e308::float8)) FROM generate_series(1, 2) $$);
SELECT refusal($$ partials_real_sum(summarize(3e38::real)) FROM generate_series(1, 2) $$);
SELECT refusal($$ sum_of(summarize(interval '2000000000 days')) FROM generate_series(1, 2) $$);

-- With their hints
SELECT stddev_of(make_numeric_summary(3, 60));
SELECT min(s) FROM (VALUES (make_float_summary(3, 60)), (make_float_summary(1, 5, 5, 5))) v(s);
SELECT make_numeric_summary(3, 'NaN', 1, 'NaN') - summarize('NaN'::numeric);
SELECT '{"sum": 2}'::text::numeric_summary;
SELECT '{"count": 1, "count": 1}'::text::numeric_summary;
SELECT '{"count": 1, "sum": "1,5"}'::text::numeric_summary;
SELECT '{"count": 1, "sum": "NaN"}'::text::numeric_summary;
SELECT '{"count": 1, "sum_y": "-Infinity"}'::text::pair_summary;
SELECT has_part(summarize(1), 'median');
SELECT combine_once(make_numeric_summary(1, x), 7) FROM generate_series(1, 2) x;
SELECT combine_once(s, 'east') FROM (VALUES (make_numeric_summary(1, 5)), (NULL)) v(s);
SELECT combine_once(make_numeric_summary(1, 5), NULL::text);

DROP FUNCTION refusal;
