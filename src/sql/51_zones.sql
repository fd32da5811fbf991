-- What the planner calls to fill in a shard's parameters.

CREATE FUNCTION partials_portable_zone(zone text)
RETURNS text AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION partials_portable_zone(text) IS
    'for the planner: a name for the zone that means in any session what it means in this one';
