\echo Use "CREATE EXTENSION partials" to load this file. \quit
-- Every state type has the same few dozen objects, so these procedures declare them. They match
-- the macros in src/states/shims.hpp, and are dropped at the end of this script. Arguments
-- have the procedures' exact types, so that no overload already in the schema is a better match.

-- Runs each statement with its placeholders filled, as format() does.
CREATE PROCEDURE partials_declare(arguments text[], statements text)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE pg_catalog.format(statements, VARIADIC arguments);
END $$;

-- A support function named partials_NAME, as is its symbol.
CREATE PROCEDURE partials_declare_support(name text, arguments text, result text, options text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL partials_declare(ARRAY[name, arguments, result, options], $sql$
        CREATE FUNCTION partials_%1$s(%2$s) RETURNS %3$s
            AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE %4$s;
        COMMENT ON FUNCTION partials_%1$s(%2$s) IS 'support function of partials';
    $sql$);
END $$;

-- An aggregate that feeds `state` by the functions of `input`, and ends in those of `finish`.
CREATE PROCEDURE partials_declare_aggregate(
    name text, arguments text, state text, input text, finish text, about text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL partials_declare(ARRAY[name, arguments, state, input, finish, about], $sql$
        CREATE AGGREGATE %1$s(%2$s) (
            STYPE = internal, SSPACE = 128, PARALLEL = SAFE,
            SFUNC = partials_%3$s_%4$s_add,
            COMBINEFUNC = partials_%3$s_combine,
            SERIALFUNC = partials_%3$s_serialize,
            DESERIALFUNC = partials_%3$s_deserialize,
            FINALFUNC = partials_%5$s_final,
            MSTYPE = internal,
            MSFUNC = partials_%3$s_%4$s_enter,
            MINVFUNC = partials_%3$s_%4$s_leave,
            MFINALFUNC = partials_%5$s_frame);
        COMMENT ON AGGREGATE %1$s(%2$s) IS %6$L;
    $sql$);
END $$;

-- What PARTIALS_INPUT(NAME) defines.
CREATE PROCEDURE partials_declare_input(name text, arguments text)
LANGUAGE plpgsql AS $$
DECLARE
    step text;
BEGIN
    FOREACH step IN ARRAY ARRAY['_add', '_enter', '_leave'] LOOP
        CALL partials_declare_support(name || step, 'internal, ' || arguments, 'internal', '');
    END LOOP;
END $$;

-- What PARTIALS_MERGER(NAME) defines, over the type `state`.
CREATE PROCEDURE partials_declare_merger(name text, state text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL partials_declare_support(name || '_combine', 'internal, internal', 'internal', '');
    CALL partials_declare_support(name || '_serialize', 'internal', 'bytea', 'STRICT');
    CALL partials_declare_support(name || '_deserialize', 'bytea, internal', 'internal', 'STRICT');
    CALL partials_declare_input(name || '_stored', state);
END $$;

-- The aggregate NAME(ARGUMENTS), which makes a state by PARTIALS_INPUT(STATE_INPUT).
CREATE PROCEDURE partials_declare_builder(
    state text, name text, input text, arguments text, about text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL partials_declare_input(state || '_' || input, arguments);
    CALL partials_declare_aggregate(name, arguments, state, input, state, about);
END $$;

-- What PARTIALS_RESULT(STATE_NAME) defines: the function NAME_of and an aggregate over states,
-- which is called NAME unless `aggregate` says otherwise. `alias` is a second name for both.
-- The aggregate holds a whole state unless another `merger` is named.
CREATE PROCEDURE partials_declare_result(
    state text, name text, result text, about text, alias text = NULL,
    aggregate text = NULL, merger text = NULL)
LANGUAGE plpgsql AS $$
DECLARE
    finish text = state || '_' || name;
    spelling text;
BEGIN
    CALL partials_declare_support(finish || '_final', 'internal', result, '');
    CALL partials_declare_support(finish || '_frame', 'internal', result, '');
    FOREACH spelling IN ARRAY ARRAY[name, alias] LOOP
        CONTINUE WHEN spelling IS NULL;
        CALL partials_declare_aggregate(coalesce(aggregate, spelling), state,
            coalesce(merger, state), 'stored', finish, about || ' that the states cover');
        CALL partials_declare(
            ARRAY[spelling, state, result, finish, about || ' that the state covers'], $sql$
            CREATE FUNCTION %1$s_of(%2$s) RETURNS %3$s
                AS 'MODULE_PATHNAME', 'partials_%4$s_of' LANGUAGE c IMMUTABLE PARALLEL SAFE;
            COMMENT ON FUNCTION %1$s_of(%2$s) IS %5$L;
        $sql$);
    END LOOP;
END $$;

-- One of the server's bytea functions, under the name partials_STATE_NAME. A state is stored as
-- its canonical binary form, so they compare, hash and send it correctly.
CREATE PROCEDURE partials_declare_bytewise(
    state text, name text, arguments text, result text, builtin text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL partials_declare(ARRAY[state, name, arguments, result, builtin], $sql$
        CREATE FUNCTION partials_%1$s_%2$s(%3$s) RETURNS %4$s
            AS %5$L LANGUAGE internal IMMUTABLE PARALLEL SAFE STRICT;
        COMMENT ON FUNCTION partials_%1$s_%2$s(%3$s) IS 'support function of partials';
    $sql$);
END $$;

CREATE PROCEDURE partials_declare_type(state text, about text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL partials_declare(ARRAY[state], 'CREATE TYPE %1$s');
    CALL partials_declare_support(state || '_in', 'cstring', state, 'STRICT');
    CALL partials_declare_support(state || '_out', state, 'cstring', 'STRICT');
    CALL partials_declare_support(state || '_recv', 'internal', state, 'STRICT');
    CALL partials_declare_bytewise(state, 'send', state, 'bytea', 'byteasend');

    -- In any other category, stddev(NULL) would become ambiguous.
    CALL partials_declare(ARRAY[state, about], $sql$
        CREATE TYPE %1$s (
            INPUT = partials_%1$s_in, OUTPUT = partials_%1$s_out,
            RECEIVE = partials_%1$s_recv, SEND = partials_%1$s_send,
            INTERNALLENGTH = VARIABLE, STORAGE = extended, CATEGORY = 'N');
        COMMENT ON TYPE %1$s IS %2$L;
    $sql$);

    CALL partials_declare_support(state || '_from_json', 'json', state, 'STRICT');
    CALL partials_declare_support(state || '_to_json', state, 'json', 'STRICT');
    CALL partials_declare_support(state || '_from_bytea', 'bytea', state, 'STRICT');
    CALL partials_declare(ARRAY[state], $sql$
        CREATE CAST (json AS %1$s) WITH FUNCTION partials_%1$s_from_json(json);
        CREATE CAST (%1$s AS json) WITH FUNCTION partials_%1$s_to_json(%1$s);
        CREATE CAST (bytea AS %1$s) WITH FUNCTION partials_%1$s_from_bytea(bytea);
        CREATE CAST (%1$s AS bytea) WITH FUNCTION partials_%1$s_send(%1$s);
        COMMENT ON CAST (json AS %1$s) IS 'reads and checks the text format';
        COMMENT ON CAST (%1$s AS json) IS 'gives the text format';
        COMMENT ON CAST (bytea AS %1$s) IS 'reads and checks the binary format';
        COMMENT ON CAST (%1$s AS bytea) IS 'gives the binary format';
    $sql$);
END $$;

-- There is no btree class on purpose: ORDER BY over states would sort by nonsense.
CREATE PROCEDURE partials_declare_operators(state text)
LANGUAGE plpgsql AS $$
DECLARE
    two text = state || ', ' || state;
BEGIN
    CALL partials_declare_support(state || '_plus', two, state, '');
    CALL partials_declare_support(state || '_minus', two, state, '');
    CALL partials_declare_bytewise(state, 'eq', two, 'boolean', 'byteaeq');
    CALL partials_declare_bytewise(state, 'ne', two, 'boolean', 'byteane');
    CALL partials_declare_bytewise(state, 'hash', state, 'integer', 'hashvarlena');
    CALL partials_declare_bytewise(
        state, 'hash_extended', state || ', bigint', 'bigint', 'hashvarlenaextended');
    CALL partials_declare(ARRAY[state], $sql$
        CREATE OPERATOR + (
            LEFTARG = %1$s, RIGHTARG = %1$s, FUNCTION = partials_%1$s_plus, COMMUTATOR = +);
        CREATE OPERATOR - (LEFTARG = %1$s, RIGHTARG = %1$s, FUNCTION = partials_%1$s_minus);
        CREATE OPERATOR = (
            LEFTARG = %1$s, RIGHTARG = %1$s, FUNCTION = partials_%1$s_eq, COMMUTATOR = =,
            RESTRICT = eqsel, JOIN = eqjoinsel, HASHES);
        CREATE OPERATOR <> (
            LEFTARG = %1$s, RIGHTARG = %1$s, FUNCTION = partials_%1$s_ne, COMMUTATOR = <>,
            NEGATOR = =, RESTRICT = neqsel, JOIN = neqjoinsel);
        CREATE OPERATOR CLASS %1$s_ops DEFAULT FOR TYPE %1$s USING hash AS
            OPERATOR 1 =,
            FUNCTION 1 partials_%1$s_hash(%1$s),
            FUNCTION 2 partials_%1$s_hash_extended(%1$s, bigint);
        COMMENT ON OPERATOR + (%1$s, %1$s) IS 'merges two states; NULL is the empty state';
        COMMENT ON OPERATOR - (%1$s, %1$s) IS 'takes rows back out; NULL is the empty state';
        COMMENT ON OPERATOR = (%1$s, %1$s) IS 'the states have the same bytes';
        COMMENT ON OPERATOR <> (%1$s, %1$s) IS 'the states have different bytes';
        COMMENT ON OPERATOR CLASS %1$s_ops USING hash IS 'equality of bytes';
        COMMENT ON OPERATOR FAMILY %1$s_ops USING hash IS 'equality of bytes';
    $sql$);
END $$;

CALL partials_declare_support('once_combine', 'internal, internal', 'internal', '');
CALL partials_declare_support('once_serialize', 'internal', 'bytea', 'STRICT');

CREATE PROCEDURE partials_declare_combine_once(state text)
LANGUAGE plpgsql AS $$
DECLARE
    part text;
BEGIN
    CALL partials_declare_support(
        state || '_once_deserialize', 'bytea, internal', 'internal', 'STRICT');
    CALL partials_declare_support(state || '_once_final', 'internal', state, '');
    FOREACH part IN ARRAY ARRAY['text', 'bigint'] LOOP
        CALL partials_declare_support(
            state || '_once_' || part, 'internal, ' || state || ', ' || part, 'internal', '');
        CALL partials_declare(ARRAY[state, part], $sql$
            CREATE AGGREGATE combine_once(state %1$s, part %2$s) (
                STYPE = internal, PARALLEL = SAFE,
                SFUNC = partials_%1$s_once_%2$s,
                COMBINEFUNC = partials_once_combine,
                SERIALFUNC = partials_once_serialize,
                DESERIALFUNC = partials_%1$s_once_deserialize,
                FINALFUNC = partials_%1$s_once_final);
            COMMENT ON AGGREGATE combine_once(%1$s, %2$s)
                IS 'merges states, counting copies of one part once';
        $sql$);
    END LOOP;
END $$;

-- What PARTIALS_STATE(STATE) defines.
CREATE PROCEDURE partials_declare_state(state text, about text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL partials_declare_type(state, about);
    CALL partials_declare_operators(state);
    CALL partials_declare_merger(state, state);
    CALL partials_declare_support(state || '_final', 'internal', state, '');
    CALL partials_declare_support(state || '_frame', 'internal', state, '');
    CALL partials_declare_aggregate(
        'combine', state, state, 'stored', state, 'merges states into one');
    CALL partials_declare_combine_once(state);

    -- A second one-argument count would make count('*') and count(NULL) ambiguous.
    CALL partials_declare_merger(state || '_count', state);
    CALL partials_declare_result(state, 'count', 'bigint', 'number of non-NULL values',
        aggregate => 'total_count', merger => state || '_count');
END $$;

-- has_part, and the results that every summary of single values has.
CREATE PROCEDURE partials_declare_summary(state text, result text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL partials_declare(ARRAY[state], $sql$
        CREATE FUNCTION has_part(state %1$s, name text) RETURNS boolean
            AS 'MODULE_PATHNAME', 'partials_%1$s_has_part' LANGUAGE c IMMUTABLE PARALLEL SAFE;
        COMMENT ON FUNCTION has_part(%1$s, text)
            IS 'whether the state knows its count, sum, min, max or sum_squares';
    $sql$);
    CALL partials_declare_result(state, 'sum', result, 'sum of the values');
    CALL partials_declare_result(state, 'avg', result, 'mean of the values');
    CALL partials_declare_result(state, 'min', result, 'least of the values');
    CALL partials_declare_result(state, 'max', result, 'greatest of the values');
END $$;

CREATE PROCEDURE partials_declare_spreads(state text, result text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL partials_declare_result(
        state, 'var_samp', result, 'sample variance of the values', alias => 'variance');
    CALL partials_declare_result(state, 'var_pop', result, 'population variance of the values');
    CALL partials_declare_result(
        state, 'stddev_samp', result, 'sample standard deviation of the values', alias => 'stddev');
    CALL partials_declare_result(
        state, 'stddev_pop', result, 'population standard deviation of the values');
END $$;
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
CALL partials_declare_state('pair_summary',
    'exact count, sums, sums of squares and sum of products of (y, x) pairs');
CALL partials_declare_builder('pair_summary', 'summarize_pair', 'float8', 'y float8, x float8',
    'summarizes the pairs in which neither value is NULL');

CALL partials_declare_result('pair_summary', 'regr_count', 'bigint', 'number of pairs');
CALL partials_declare_result('pair_summary', 'regr_avgx', 'float8', 'mean of x in the pairs');
CALL partials_declare_result('pair_summary', 'regr_avgy', 'float8', 'mean of y in the pairs');
CALL partials_declare_result('pair_summary', 'regr_sxx', 'float8',
    'sum of squared deviations of x in the pairs');
CALL partials_declare_result('pair_summary', 'regr_syy', 'float8',
    'sum of squared deviations of y in the pairs');
CALL partials_declare_result('pair_summary', 'regr_sxy', 'float8',
    'sum of products of deviations in the pairs');
CALL partials_declare_result('pair_summary', 'regr_r2', 'float8',
    'square of the correlation of the pairs');
CALL partials_declare_result('pair_summary', 'regr_slope', 'float8',
    'slope of the least-squares line through the pairs');
CALL partials_declare_result('pair_summary', 'regr_intercept', 'float8',
    'y-intercept of the least-squares line through the pairs');
CALL partials_declare_result('pair_summary', 'covar_pop', 'float8',
    'population covariance of the pairs');
CALL partials_declare_result('pair_summary', 'covar_samp', 'float8',
    'sample covariance of the pairs');
CALL partials_declare_result('pair_summary', 'corr', 'float8', 'correlation of the pairs');
CALL partials_declare_result('pair_summary', 'weighted_avg', 'float8',
    'mean of y weighted by x in the pairs');

-- What PARTIALS_PERCENTILE(STATE_NAME) defines: the aggregate NAME(STATE, PARAMETER) and NAME_of.
CREATE PROCEDURE partials_declare_percentile(
    state text, name text, parameter text, result text, about text)
LANGUAGE plpgsql AS $$
DECLARE
    prefix text = state || '_' || name;
    arguments text = 'state ' || state || ', ' || parameter;
BEGIN
    CALL partials_declare_support(prefix || '_add', 'internal, ' || arguments, 'internal', '');
    CALL partials_declare_support(prefix || '_leave', 'internal, ' || arguments, 'internal', '');
    CALL partials_declare_support(prefix || '_combine', 'internal, internal', 'internal', '');
    CALL partials_declare_support(prefix || '_serialize', 'internal', 'bytea', 'STRICT');
    CALL partials_declare_support(
        prefix || '_deserialize', 'bytea, internal', 'internal', 'STRICT');
    CALL partials_declare_support(prefix || '_final', 'internal', result, '');
    CALL partials_declare(ARRAY[name, arguments, prefix, result, about], $sql$
        CREATE AGGREGATE %1$s(%2$s) (
            STYPE = internal, PARALLEL = SAFE,
            SFUNC = partials_%3$s_add,
            COMBINEFUNC = partials_%3$s_combine,
            SERIALFUNC = partials_%3$s_serialize,
            DESERIALFUNC = partials_%3$s_deserialize,
            FINALFUNC = partials_%3$s_final,
            MSTYPE = internal,
            MSFUNC = partials_%3$s_add,
            MINVFUNC = partials_%3$s_leave,
            MFINALFUNC = partials_%3$s_final);
        CREATE FUNCTION %1$s_of(%2$s) RETURNS %4$s
            AS 'MODULE_PATHNAME', 'partials_%3$s_of' LANGUAGE c IMMUTABLE PARALLEL SAFE;
        COMMENT ON AGGREGATE %1$s(%2$s) IS '%5$s of the values that the states cover';
        COMMENT ON FUNCTION %1$s_of(%2$s) IS '%5$s of the values that the state covers';
    $sql$);
END $$;

-- What PARTIALS_TALLY(STATE) defines, for values of the type `element`.
CREATE PROCEDURE partials_declare_tally(state text, element text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL partials_declare_state(state, 'each distinct ' || element || ' value with its count');
    CALL partials_declare_result(state, 'count_distinct', 'bigint', 'number of distinct values');
    CALL partials_declare_result(state, 'most_common', element, 'most frequent of the values');
    CALL partials_declare_percentile(state, 'percentile_discrete', 'fraction double precision',
        element, 'discrete percentile');
    CALL partials_declare(ARRAY[state, element], $sql$
        CREATE FUNCTION tally_entries(%1$s) RETURNS TABLE (value %2$s, count bigint)
            AS 'MODULE_PATHNAME', 'partials_%1$s_entries' LANGUAGE c IMMUTABLE PARALLEL SAFE STRICT;
        COMMENT ON FUNCTION tally_entries(%1$s)
            IS 'each distinct value with its count, in value order';
    $sql$);
END $$;

-- What PARTIALS_INTERPOLATION(STATE) defines.
CREATE PROCEDURE partials_declare_interpolation(state text, result text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL partials_declare_result(state, 'median', result, 'median of the values');
    CALL partials_declare_percentile(
        state, 'percentile', 'fraction double precision', result, 'continuous percentile');
    CALL partials_declare_percentile(state, 'percentiles', 'fractions double precision[]',
        result || '[]', 'continuous percentiles');
END $$;

CREATE PROCEDURE partials_declare_tally_builder(state text, input text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL partials_declare_builder(state, 'tally', input, input, 'counts each non-NULL value');
END $$;

CALL partials_declare_tally('numeric_tally', 'numeric');
CALL partials_declare_interpolation('numeric_tally', 'double precision');
CALL partials_declare_tally_builder('numeric_tally', 'int2');
CALL partials_declare_tally_builder('numeric_tally', 'int4');
CALL partials_declare_tally_builder('numeric_tally', 'int8');
CALL partials_declare_tally_builder('numeric_tally', 'numeric');

CALL partials_declare_tally('float_tally', 'double precision');
CALL partials_declare_interpolation('float_tally', 'double precision');
CALL partials_declare_tally_builder('float_tally', 'float4');
CALL partials_declare_tally_builder('float_tally', 'float8');

CALL partials_declare_tally('interval_tally', 'interval');
CALL partials_declare_interpolation('interval_tally', 'interval');
CALL partials_declare_tally_builder('interval_tally', 'interval');

CALL partials_declare_tally('text_tally', 'text');
CALL partials_declare_tally_builder('text_tally', 'text');

CALL partials_declare_tally('uuid_tally', 'uuid');
CALL partials_declare_tally_builder('uuid_tally', 'uuid');

CALL partials_declare_tally('date_tally', 'date');
CALL partials_declare_tally_builder('date_tally', 'date');

DROP PROCEDURE partials_declare_percentile, partials_declare_tally,
    partials_declare_interpolation, partials_declare_tally_builder;

-- What users tell and ask the planner.

CREATE TABLE partials_splits (
    aggregate text PRIMARY KEY,
    aggregate_owner text NOT NULL,
    merge_schema text NOT NULL,
    merge_aggregate text NOT NULL,
    merge_owner text NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('partials_splits', '');
GRANT SELECT ON partials_splits TO PUBLIC;
COMMENT ON TABLE partials_splits IS 'splits declared with partials_declare_split';

CREATE FUNCTION partials_declare_split(aggregate regprocedure, merge_aggregate regprocedure)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
COMMENT ON FUNCTION partials_declare_split(regprocedure, regprocedure) IS
    'declare that merge_aggregate, over the results of aggregate on parts, gives its result on the whole';

CREATE FUNCTION partials_drop_split(aggregate regprocedure)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
COMMENT ON FUNCTION partials_drop_split(regprocedure) IS 'withdraw a declared split';

CREATE FUNCTION partials_explain(query text)
RETURNS TABLE (shard regclass, server name, pushed boolean, reason text, remote_sql text)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
COMMENT ON FUNCTION partials_explain(text) IS
    'for each shard that a query reads: whether it aggregates, and if not, why; runs nothing';
-- What the planner calls to fill in a shard's parameters.

CREATE FUNCTION partials_portable_zone(zone text)
RETURNS text AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION partials_portable_zone(text) IS
    'for the planner: a name for the zone that means in any session what it means in this one';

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

-- Replicas

-- src/exec/direct/declarations.cpp reads and writes these columns by position.
CREATE TABLE partials_replica_declarations (
    server name NOT NULL,
    position integer NOT NULL,
    replica name NOT NULL,
    server_owner name NOT NULL,
    replica_owner name NOT NULL,
    CONSTRAINT partials_replica_declarations_pkey PRIMARY KEY (server, position),
    UNIQUE (server, replica),
    CHECK (server <> replica)
);
COMMENT ON TABLE partials_replica_declarations IS
    'the stored form of partials_replicas; change it with partials_add_replica and partials_drop_replica';
SELECT pg_catalog.pg_extension_config_dump('partials_replica_declarations', '');

CREATE VIEW partials_replicas AS
SELECT d.server, d.replica, d.position,
       coalesce(s.srvowner = r.srvowner
                OR (pg_catalog.pg_get_userbyid(s.srvowner) = d.server_owner
                    AND pg_catalog.pg_get_userbyid(r.srvowner) = d.replica_owner),
                false) AS active
FROM partials_replica_declarations AS d
LEFT JOIN pg_catalog.pg_foreign_server AS s ON s.srvname = d.server
LEFT JOIN pg_catalog.pg_foreign_server AS r ON r.srvname = d.replica
ORDER BY d.server, d.position;
COMMENT ON VIEW partials_replicas IS 'the declared replicas of each server, in the order in which they are tried';

-- Anyone may read pg_foreign_server too, and pg_dump must read the table.
GRANT SELECT ON partials_replica_declarations, partials_replicas TO PUBLIC;

CREATE FUNCTION partials_add_replica(server name, replica name) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION partials_add_replica(name, name) IS
    'declare that another postgres_fdw server holds the same shard';

CREATE FUNCTION partials_drop_replica(server name, replica name) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION partials_drop_replica(name, name) IS 'withdraw the declaration of a replica';

CREATE FUNCTION partials_disconnect() RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION partials_disconnect() IS
    'close the connections that this session keeps for direct reads, and count them';

CREATE FUNCTION partials_follow_servers() RETURNS event_trigger
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION partials_follow_servers() IS 'the function of the event trigger of that name';

CREATE EVENT TRIGGER partials_follow_servers ON ddl_command_end
    WHEN TAG IN ('ALTER SERVER', 'DROP SERVER', 'DROP FOREIGN DATA WRAPPER', 'DROP EXTENSION', 'DROP OWNED')
    EXECUTE FUNCTION partials_follow_servers();
ALTER EVENT TRIGGER partials_follow_servers ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER partials_follow_servers IS
    'renames and drops declarations of replicas along with their servers';
DROP PROCEDURE partials_declare, partials_declare_support, partials_declare_aggregate,
    partials_declare_input, partials_declare_merger, partials_declare_builder,
    partials_declare_result, partials_declare_bytewise, partials_declare_type,
    partials_declare_operators, partials_declare_combine_once, partials_declare_state,
    partials_declare_summary, partials_declare_spreads;
