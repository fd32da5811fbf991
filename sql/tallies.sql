\pset format unaligned
\pset null NULL

-- Equal values count as one, and a fixed spelling stands for them.
SELECT tally(x), count_distinct_of(tally(x)), most_common_of(tally(x))
FROM unnest('{1.0, 2, 1.00, NULL, 1, NaN, NaN, -Infinity}'::numeric[]) AS x;
SELECT tally(x), count_distinct_of(tally(x)), most_common_of(tally(x))
FROM unnest('{-0, 0, -0, NaN, -NaN, 0.30000000000000004}'::float8[]) AS x;
SELECT most_common_of(tally('-0'::float8)), median_of(tally('-0'::float8));
SELECT tally(x), count_distinct_of(tally(x)), extract(month FROM most_common_of(tally(x)))
FROM unnest('{30 days, 1 mon, 720 hours}'::interval[]) AS x;
SELECT tally(x), most_common_of(tally(x)) FROM unnest(ARRAY['pear', 'Quince', 'a"b', '']) AS x;
SELECT tally(x) FROM unnest('{2024-02-29, 0044-03-15 BC, infinity}'::date[]) AS x;
SELECT tally('A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::uuid);

-- Every width of integer gives the tally that numeric gives.
SELECT tally(7::smallint) = tally(7::numeric), tally(7) = tally(7::bigint), tally(7)::bytea;

-- FILTER holds across parts.
SELECT count_distinct(t)
FROM (SELECT tally(x) FILTER (WHERE x > 15) AS t
      FROM (VALUES (1, 10), (1, 20), (2, 20), (2, 30)) AS v (part, x) GROUP BY part) AS parts;

-- Subtraction takes the same spelling first, and then an equal one.
CREATE TABLE prices AS SELECT tally(x) AS t FROM unnest('{1.0, 1.00, 5}'::numeric[]) AS x;
SELECT t - (SELECT tally(1.00)), t - (SELECT tally(1)), t - t, t - NULL FROM prices;
SELECT t - (SELECT tally(3)) FROM prices;
SELECT t - (SELECT tally(5) FROM generate_series(1, 2)) FROM prices;
SELECT NULL - t FROM prices;

-- Fractions
SELECT percentiles(t, '[0:1][1:2]={{1,0},{NULL,0.75}}'), percentiles(t, '{}'),
       percentiles(t, NULL), percentile(t, NULL), percentile_discrete(t, NULL) FROM prices;
SELECT percentile(t, 95) FROM prices;
SELECT percentile_discrete_of(t, 'NaN') FROM prices;
SELECT percentiles_of(t, '{0.5, -0.1}') FROM prices;
SELECT percentile(t, fraction) FROM prices, unnest('{0.5, 0.9}'::float8[]) AS fraction;
SELECT fraction, percentile(t, fraction)
FROM prices, unnest('{0.5, 0.75}'::float8[]) AS fraction GROUP BY fraction ORDER BY fraction;
SELECT median_of(tally(x)) FROM unnest('{-1.5e308, 1.5e308}'::float8[]) AS x;

-- Text as people write it
SELECT '{ "entries":[["2.50",1],[1e2,2],[2.50,"1"],[9,0],["nan",1.0]],
          "count":5 }'::numeric_tally, '{"count": 0}'::date_tally;
SELECT '{"count": 1, "entries": [[{"days": 2, "microseconds": 0, "months": 0}, 1]]}'::interval_tally;

CREATE FUNCTION refusal(input text, state regtype, form regtype = 'text') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE format('SELECT %L::%s::%s', input, form, state);
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN SQLSTATE || ' ' || coalesce(nullif(detail, ''), SQLERRM);
END $$;

SELECT refusal(input, state::regtype) FROM (VALUES
    ('{"count": 1}', 'numeric_tally'),
    ('{"entries": []}', 'numeric_tally'),
    ('{"count": 0, "values": []}', 'numeric_tally'),
    ('{"count": 2, "entries": [[1, 1]]}', 'numeric_tally'),
    ('{"count": 1, "entries": {"1": 1}}', 'numeric_tally'),
    ('{"count": 1, "entries": [1, 1]}', 'numeric_tally'),
    ('{"count": 1, "entries": [[1, 1, 1]]}', 'numeric_tally'),
    ('{"count": 0, "entries": [[1, 1], [2, -1]]}', 'numeric_tally'),
    ('{"count": 1, "entries": [[null, 1]]}', 'numeric_tally'),
    ('{"count": 1, "entries": [[1e131072, 1]]}', 'numeric_tally'),
    ('{"count": 1, "entries": [[1e-16384, 1]]}', 'numeric_tally'),
    ('{"count": 1, "entries": [[1, 9223372036854775807], [2, 1]]}', 'numeric_tally'),
    ('{"count": 1, "entries": [[1e309, 1]]}', 'float_tally'),
    ('{"count": 1, "entries": [["1 day", 1]]}', 'interval_tally'),
    ('{"count": 1, "entries": [[7, 1]]}', 'text_tally'),
    ('{"count": 1, "entries": [["7", 1]]}', 'uuid_tally'),
    ('{"count": 1, "entries": [["today", 1]]}', 'date_tally'),
    ('{"count": 1, "entries": [["01/02/2024", 1]]}', 'date_tally')) AS v (input, state);

SELECT refusal(input, state::regtype, 'bytea') FROM (VALUES
    ('\x011000', 'float_tally'),
    ('\x01100000', 'numeric_tally'),
    ('\x0110ffffffffffffffff7f', 'numeric_tally'),
    ('\x0110010101', 'numeric_tally'),
    ('\x0110010000000200', 'numeric_tally'),
    ('\x0110010000000202', 'numeric_tally'),
    ('\x01100200000002010000000401', 'numeric_tally'),
    ('\x01100100010000013101', 'numeric_tally'),
    ('\x011101010000000000f87f01', 'float_tally'),
    ('\x011302016201016101', 'text_tally'),
    ('\x01130101ff01', 'text_tally'),
    ('\x011301010001', 'text_tally'),
    ('\x011301ffffffff0f', 'text_tally'),
    ('\x011501fcffffff0f01', 'date_tally')) AS v (input, state);

-- Tallies of unlike types do not merge, and none has an order.
\set VERBOSITY sqlstate
SELECT tally(1) + tally(1::float8);
SELECT t FROM prices ORDER BY t;

DROP TABLE prices;
DROP FUNCTION refusal;
