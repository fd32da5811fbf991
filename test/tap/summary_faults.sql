-- Faults that other systems have shipped. part() and floats() each make one stored state.
BEGIN;
SELECT plan(27);

CREATE FUNCTION part(VARIADIC numeric[]) RETURNS numeric_summary
    LANGUAGE sql AS 'SELECT public.summarize(x) FROM unnest($1) x';
CREATE FUNCTION floats(VARIADIC float8[]) RETURNS float_summary
    LANGUAGE sql AS 'SELECT public.summarize(x) FROM unnest($1) x';
CREATE FUNCTION merged(VARIADIC anyarray) RETURNS anyelement
    LANGUAGE sql AS 'SELECT combine(s) FROM unnest($1) s';

SELECT is(avg_of(merged(part(10, 30), part(90)))::text, '43.3333333333333333',
          'averages are not averaged');
SELECT is(avg_of(make_numeric_summary(3, 60) + make_numeric_summary(1, 40)), 25.0,
          'nor are adopted ones');
SELECT is((count_of(s), avg_of(s)), (2::bigint, 15.0), 'values are counted, not rows')
FROM merged(part(10, NULL), part(20)) s;
SELECT is(avg_of(summarize(1) + summarize(2)), 1.5, 'integers are not divided as integers');

SELECT is((avg(s), stddev(s)), (5.0, 2.0), 'mean and deviation share a state')
FROM unnest(ARRAY[part(3), part(5, 7)]) s;
SELECT is((stddev(s), avg(s)), (2.0, 5.0), 'in either order')
FROM unnest(ARRAY[part(3), part(5, 7)]) s;

SELECT is((count_of(s), avg_of(s)), (2::bigint, 7.0), 'a part may have seen no row')
FROM merged(part(VARIADIC '{}'), part(6, 8)) s;
SELECT is((total_count(s) FILTER (WHERE false), avg(s) FILTER (WHERE false)),
          (0::bigint, NULL::numeric), 'a filter may pass nothing')
FROM part(6, 8) s;
SELECT is((total_count(s), avg(s)), (1::bigint, 9.0), 'NULL states are empty')
FROM unnest(ARRAY[NULL, NULL, part(9)]) s;

SELECT is(array_agg(DISTINCT sum_of(floats(x[a], x[b]) + floats(x[c], x[10 - a - b - c]))), '{2}',
          'the order of floats does not matter')
FROM CAST('{1e16, 1, -1e16, 1}' AS float8[]) x,
     generate_series(1, 4) a, generate_series(1, 4) b, generate_series(1, 4) c
WHERE a <> b AND b <> c AND a <> c;
SELECT is(sum_of(merged(floats(1.5e308, 1.5e308), floats(-1.5e308))), 1.5e308::float8,
          'a sum does not overflow on the way');
SELECT is(stddev_pop_of(floats(1.5e308, -1.5e308)), 1.5e308::float8, 'nor does a deviation');
SELECT is(stddev_pop_of(floats(5e-324, -5e-324)), 5e-324::float8, 'which does not underflow either');
SELECT is(var_samp_of(merged(floats(1000000001), floats(1000000002, 1000000003))), 1::float8,
          'large values do not cancel');
SELECT is(var_samp_of(merged(floats(0.1), floats(0.1, 0.1))), 0::float8,
          'equal values have no variance');

SELECT is(avg_of(summarize(9007199254740993) + summarize(9007199254740994)), 9007199254740993.5,
          'bigint does not pass through a float');
SELECT is(sum_of(summarize(9e18::bigint)), 2.7e19, 'nor wrap') FROM generate_series(1, 3);

SELECT is(ARRAY[min_of(s), max_of(s), sum_of(s)], '{-Infinity, NaN, NaN}', 'NaN sorts last')
FROM merged(part('NaN'), part('-Infinity', 2)) s;
SELECT is(ARRAY[min_of(s), max_of(s), sum_of(s)], '{-Infinity, NaN, NaN}', 'among floats too')
FROM merged(floats('NaN'), floats('-Infinity', 2)) s;
SELECT is(ARRAY[sum_of(s), variance_of(s), sum_of(s + part('-Infinity'))], '{Infinity, NaN, NaN}',
          'infinity has a sum but no variance')
FROM merged(part('Infinity'), part(4)) s;
SELECT is(ARRAY[sum_of(s), variance_of(s), sum_of(s + floats('-Infinity'))], '{Infinity, NaN, NaN}',
          'among floats too')
FROM merged(floats('Infinity'), floats(4)) s;

SET LOCAL extra_float_digits = 0;
SELECT is(s::text::float_summary::bytea, s::bytea, 'text loses no digit of a float')
FROM floats(0.30000000000000004) s;

SELECT lives_ok($$ SELECT count('*'), count(NULL), stddev(NULL), variance('1'), min(NULL),
                          max('a'), corr(NULL, NULL), NULL = NULL, 'a' <> 'b', 1 + NULL, '2' - 1 $$,
                'queries of built-ins stay unambiguous');
SELECT throws_ok('SELECT s FROM part(1) s ORDER BY s', '42883', NULL, 'states have no order');

CREATE MATERIALIZED VIEW rollup AS SELECT 1 AS id, floats(random()) AS f, part(1) AS n;
CREATE UNIQUE INDEX ON rollup (id);
SELECT lives_ok('REFRESH MATERIALIZED VIEW CONCURRENTLY rollup', 'equality serves a refresh');

SELECT is_empty($$
    SELECT aggfnoid FROM pg_aggregate JOIN pg_proc p ON p.oid = aggfnoid
    WHERE pronamespace = 'public'::regnamespace AND proname NOT LIKE 'partials\_%'
      AND (proparallel <> 's' OR aggtranstype <> 'internal'::regtype
           OR 0 IN (aggcombinefn, aggserialfn, aggdeserialfn))
$$, 'every aggregate of a state can run in parallel');
SELECT is_empty($$ SELECT proname FROM pg_proc WHERE proname LIKE 'partials\_declare%'
                                                AND proname <> 'partials_declare_split' $$,
                'the install script leaves no scaffolding');

SELECT finish();
ROLLBACK;
