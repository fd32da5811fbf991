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
