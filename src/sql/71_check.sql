
-- The check of shards

-- The settings are for the SQL that it runs here, and for the names and dates that it writes.
CREATE FUNCTION partials_check("table" regclass, bounds boolean DEFAULT false,
                               timeout interval DEFAULT '10 seconds')
RETURNS TABLE (server name, severity text, finding text, hint text)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT ROWS 10
SET search_path = pg_catalog, pg_temp SET DateStyle = ISO SET quote_all_identifiers = off;
COMMENT ON FUNCTION partials_check(regclass, boolean, interval) IS
    'ask every shard and replica of a table whether it is fit to be asked; a row for each finding';
