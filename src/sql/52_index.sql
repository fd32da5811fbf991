
-- The summary index

CREATE FUNCTION partials_index_handler(internal) RETURNS index_am_handler
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION partials_index_handler(internal) IS 'the handler of the access method partials';

CREATE ACCESS METHOD partials TYPE INDEX HANDLER partials_index_handler;
COMMENT ON ACCESS METHOD partials IS 'summary index: aggregate states for each range of pages';

-- Keys are told apart by their bytes, so these need no operators and serve every type.
CREATE OPERATOR CLASS partials_key_ops DEFAULT FOR TYPE anyelement USING partials
    AS STORAGE anyelement;
COMMENT ON OPERATOR CLASS partials_key_ops USING partials IS 'a summary index groups by this column';
COMMENT ON OPERATOR FAMILY partials_key_ops USING partials IS 'the keys of summary indexes';

CREATE OPERATOR CLASS partials_measure_ops FOR TYPE anyelement USING partials
    AS STORAGE anyelement;
COMMENT ON OPERATOR CLASS partials_measure_ops USING partials IS
    'a summary index summarizes this column, as it does an included one';
COMMENT ON OPERATOR FAMILY partials_measure_ops USING partials IS 'the measures of summary indexes';

CREATE FUNCTION partials_index_status(summary_index regclass)
RETURNS TABLE (index regclass, pages bigint, covered double precision, ranges bigint, rows bigint,
               cells bigint, reduction double precision, size bigint, advice text[])
AS 'MODULE_PATHNAME' LANGUAGE c STRICT PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION partials_index_status(regclass) IS
    'how much of its table a summary index answers for now, and what would help; a row for each partition';
