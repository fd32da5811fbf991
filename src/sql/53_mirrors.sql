
-- What the planner calls to look a fact's keys up in a mirror. Only a plan can make one.

CREATE TYPE partials_mirror;
CREATE FUNCTION partials_mirror_in(cstring) RETURNS partials_mirror
    AS 'MODULE_PATHNAME', 'partials_mirror_io' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION partials_mirror_in(cstring) IS 'support function of partials_mirror';
CREATE FUNCTION partials_mirror_out(partials_mirror) RETURNS cstring
    AS 'MODULE_PATHNAME', 'partials_mirror_io' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION partials_mirror_out(partials_mirror) IS 'support function of partials_mirror';
CREATE TYPE partials_mirror (
    INPUT = partials_mirror_in, OUTPUT = partials_mirror_out, ALIGNMENT = double, STORAGE = plain);
COMMENT ON TYPE partials_mirror IS 'for the planner: a dimension''s keys, for the length of one query';

CREATE FUNCTION partials_mirror_has(mirror partials_mirror, VARIADIC key "any") RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE LEAKPROOF PARALLEL SAFE COST 2;
COMMENT ON FUNCTION partials_mirror_has(partials_mirror, "any") IS
    'for the planner: whether the key matches a row of the dimension';

CREATE FUNCTION partials_mirror_label(mirror partials_mirror, VARIADIC key "any") RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT LEAKPROOF PARALLEL SAFE COST 2;
COMMENT ON FUNCTION partials_mirror_label(partials_mirror, "any") IS
    'for the planner: a number for the rows that the key matches';

CREATE FUNCTION partials_mirror_value(mirror partials_mirror, number integer, VARIADIC key "any")
RETURNS "any" AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT LEAKPROOF PARALLEL SAFE COST 2;
COMMENT ON FUNCTION partials_mirror_value(partials_mirror, integer, "any") IS
    'for the planner: a value of the row that the key matches';

CREATE FUNCTION partials_mirror_part(mirror partials_mirror, number integer) RETURNS "any"
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT LEAKPROOF PARALLEL SAFE;
COMMENT ON FUNCTION partials_mirror_part(partials_mirror, integer) IS
    'for the planner: a parameter for shards, or a key by which partitions are pruned';
