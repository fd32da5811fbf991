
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
