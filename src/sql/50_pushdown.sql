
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
