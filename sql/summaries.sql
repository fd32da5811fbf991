-- What summaries look like, and what they answer.
\pset null '(null)'
\pset format unaligned
SET IntervalStyle = postgres;

CREATE TABLE sales (shop text, amount numeric, wait interval, units integer);
INSERT INTO sales VALUES
    ('a', 10, '1 hour', 1), ('a', 30.0, '1 mon', 3), ('a', NULL, NULL, NULL),
    ('b', 90.25, '30 days', 8), ('c', NULL, NULL, NULL);
CREATE TABLE shops AS
SELECT shop, summarize(amount) AS n, summarize(amount::float8) AS f, summarize(wait) AS i,
       summarize_pair(amount, units) AS p
FROM sales GROUP BY shop;

\x on
SELECT * FROM shops ORDER BY shop;
SELECT total_count(n), sum(n), avg(n), min(n), max(n), variance(n), var_samp(n), var_pop(n),
       stddev(n), stddev_samp(n), stddev_pop(n) FROM shops;
SELECT total_count(f), sum(f), avg(f), min(f), max(f), variance(f), var_samp(f), var_pop(f),
       stddev(f), stddev_samp(f), stddev_pop(f) FROM shops;
SELECT total_count(i), sum(i), avg(i), min(i), max(i) FROM shops;
SELECT regr_count(p), regr_avgx(p), regr_avgy(p), regr_sxx(p), regr_syy(p), regr_sxy(p), corr(p),
       covar_pop(p), covar_samp(p), regr_r2(p), regr_slope(p), regr_intercept(p), weighted_avg(p)
FROM shops;
\x off

SELECT shop, count_of(n), avg_of(n), stddev_of(f), max_of(i), corr_of(p) FROM shops ORDER BY shop;
SELECT count_of(NULL::numeric_summary), avg_of(NULL::float_summary);

-- Building and merging never give NULL.
SELECT summarize(amount), summarize_pair(amount, units) FROM sales WHERE false;
SELECT combine(n), combine_once(f, shop), total_count(i), avg(n) FROM shops WHERE false;
SELECT NULL::numeric_summary + NULL, NULL::pair_summary - NULL;

-- Among equal values a fixed one wins, in either order.
SELECT summarize(x) FROM (VALUES (1.0), (1.00), (1)) v(x)
UNION ALL SELECT summarize(x) FROM (VALUES (1), (1.00), (1.0)) v(x);
SELECT summarize(x::float8) FROM (VALUES ('0'), ('-0')) v(x)
UNION ALL SELECT summarize(x::float8) FROM (VALUES ('-0'), ('0')) v(x)
UNION ALL SELECT summarize('-0'::float8);

-- Special values are counted, and so can be taken back.
SELECT s, sum_of(s), s - make_numeric_summary(1, 'NaN') AS corrected
FROM (SELECT summarize(x) FROM (VALUES (2), ('NaN'::numeric), ('-Infinity')) v(x)) q(s);
SELECT summarize('NaN'::float8), summarize_pair('Infinity', 0);

-- An extreme survives subtraction only if it cannot have been among the rows taken.
SELECT combine(n) - make_numeric_summary(1, 30, 30, 30, 900) FROM shops
UNION ALL SELECT combine(n) - make_numeric_summary(1, 10, 10, 10, 100) FROM shops
UNION ALL SELECT combine(n) - make_numeric_summary(1, 10) FROM shops
UNION ALL SELECT combine(n) - combine(n) FROM shops;

-- Adopted rollups keep what both sides know.
SELECT s, has_part(s, 'min') AS min, has_part(s, ' Sum_Squares ') AS squares
FROM (SELECT make_numeric_summary(3, 60, max => 30, sum_squares => 1400.00) + n FROM shops
      WHERE shop = 'b') q(s);
SELECT make_numeric_summary(NULL, NULL), make_float_summary(0, NULL), make_interval_summary(0, '0');
SELECT make_float_summary(5, 'NaN', 1, 'NaN'), make_numeric_summary(5, 'NaN', '-inf', 'inf');
SELECT var_pop_of(make_float_summary(3, 0.1::float8 * 3, 0.1, 0.1, 0.03));

-- JSON as people type it.
SELECT j::numeric_summary FROM (VALUES
    ('{"count":2,"sum":40,"min":10,"max":30,"sum_squares":1000}'),
    (E'\t{ "sum_squares" : 1.0E+3,\r\n "max":3e1, "min": "10",\n"sum":40, "count":2.0, "nan":0 } '),
    ('{"count": 2, "sum": 40, "min": null}'),
    ('{"count": 0, "sum": null, "min": null, "max": null, "sum_squares": 0}')) v(j);
SELECT '{"count": 1, "sum": 0.1, "min": 0.1, "max": 1e-1, "sum_squares": 0.01}'::float_summary
       = summarize(0.1::float8) AS typed;
SELECT n::json, n::bytea, n::json::numeric_summary = n::bytea::numeric_summary AS same
FROM shops WHERE shop = 'a';

-- Copies of a part count once.
SELECT combine_once(n, shop), combine_once(n, ascii(shop)) = combine(n) FILTER (WHERE copy = 1)
FROM shops, generate_series(1, 3) copy;

DROP TABLE sales, shops;
