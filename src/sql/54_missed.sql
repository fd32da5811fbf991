
-- What was missed

CREATE FUNCTION partials_explain_local(query text)
RETURNS TABLE (relation regclass, fused boolean, summary_index regclass, reason text, proposal text)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
COMMENT ON FUNCTION partials_explain_local(text) IS
    'for each scan of a local table: whether it is fused, why not, and the summary index that would serve; runs nothing';

CREATE FUNCTION partials_stat_statements()
RETURNS TABLE (userid oid, dbid oid, queryid bigint, calls bigint, declined_calls bigint,
               rows_received bigint, last_declined timestamptz, last_reason text)
AS 'MODULE_PATHNAME' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION partials_stat_statements() IS 'the rows of the view partials_stat_statements';

CREATE VIEW partials_stat_statements AS
SELECT userid, dbid, queryid, calls, declined_calls, rows_received, last_declined, last_reason
FROM partials_stat_statements();
GRANT SELECT ON partials_stat_statements TO PUBLIC;
COMMENT ON VIEW partials_stat_statements IS
    'aggregate queries over shards or large tables: their calls, rows received and what they passed over';

CREATE FUNCTION partials_stat_statements_reset() RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
REVOKE ALL ON FUNCTION partials_stat_statements_reset() FROM PUBLIC;
COMMENT ON FUNCTION partials_stat_statements_reset() IS 'empty partials_stat_statements';
