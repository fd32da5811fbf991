"""Ways to spread a table over a cluster. Each makes `name`, with the rows of `source`."""
from .columns import DEFINITIONS, ZONES

_COLUMNS = ", ".join(DEFINITIONS)
_NAMES = ", ".join(definition.split()[0] for definition in DEFINITIONS)


def _leaf(cluster, random, name, shard, attachment=None):
    """A foreign table, or for no shard a local one. Remote names and column order vary."""
    form = attachment or f"({_COLUMNS})"
    if shard is None:
        cluster.coordinator.execute(f"CREATE TABLE {name} {form}")
        return
    definitions = random.sample(DEFINITIONS, len(DEFINITIONS))
    renamed = [definition.split()[0] for definition in definitions[:random.choice([0, 5])]]
    definitions[:len(renamed)] = [f'"Remote {each}'.replace(f"{column} ", f'{column}" ', 1)
                                  for column, each in zip(renamed, definitions)]
    cluster.shards[shard].execute(f"""
        CREATE SCHEMA IF NOT EXISTS "far away";
        CREATE TABLE "far away"."{name}'s" (extra integer, {", ".join(definitions)})""")
    cluster.coordinator.execute(f"""
        CREATE FOREIGN TABLE {name} {form} SERVER shard{shard}
            OPTIONS (schema_name 'far away', table_name '{name}''s')""")
    for column in renamed:
        cluster.coordinator.execute(
            f"ALTER FOREIGN TABLE {name} ALTER {column} OPTIONS (column_name 'Remote {column}')")


def _partitioned(method, bounds, shards):
    def create(cluster, random, name, source):
        cluster.coordinator.execute(f"CREATE TABLE {name} ({_COLUMNS}) PARTITION BY {method}")
        for number, (bound, shard) in enumerate(zip(bounds, shards)):
            _leaf(cluster, random, f"{name}_{number}", shard, f"PARTITION OF {name} {bound}")
        cluster.coordinator.execute(f"INSERT INTO {name} TABLE {source}")
    return create


def _hashes(count):
    return [f"FOR VALUES WITH (MODULUS {count}, REMAINDER {number})" for number in range(count)]


def _nested(cluster, random, name, source):
    cluster.coordinator.execute(f"""
        CREATE TABLE {name} ({_COLUMNS}) PARTITION BY RANGE (zone);
        CREATE TABLE {name}_low ({", ".join(reversed(DEFINITIONS))}) PARTITION BY HASH (id);
        ALTER TABLE {name} ATTACH PARTITION {name}_low FOR VALUES FROM (0) TO (4)""")
    for number, bound in enumerate(_hashes(2)):
        _leaf(cluster, random, f"{name}_{number}", number, f"PARTITION OF {name}_low {bound}")
    _leaf(cluster, random, f"{name}_high", 2, f"PARTITION OF {name} DEFAULT")
    cluster.coordinator.execute(f"INSERT INTO {name} TABLE {source}")


def _fill(cluster, tables, source):
    for number, table in enumerate(tables):
        cluster.coordinator.execute(
            f"INSERT INTO {table} SELECT * FROM {source} WHERE zone % {len(tables)} = {number}")


def _inheritance(cluster, random, name, source):
    _leaf(cluster, random, name, None)
    for shard in range(2):
        _leaf(cluster, random, f"{name}_{shard}", shard, f"() INHERITS ({name})")
    _fill(cluster, [name, f"{name}_0", f"{name}_1"], source)


def _union(cluster, random, name, source):
    tables = [f"{name}_{shard}" for shard in range(3)]
    for shard, table in enumerate(tables):
        _leaf(cluster, random, table, shard)
    _fill(cluster, tables, source)
    cluster.coordinator.execute(f"""
        CREATE VIEW {name} AS TABLE {tables[0]} UNION ALL TABLE {tables[1]}
        UNION ALL SELECT {_NAMES} FROM {tables[2]} WHERE id <> 7""")


def _lone(cluster, random, name, source):
    _leaf(cluster, random, name, 0)
    _fill(cluster, [name], source)


_RANGES = [f"FOR VALUES FROM ({low}) TO ({low + 2})" for low in range(0, ZONES, 2)]
_LISTS = ["FOR VALUES IN (0, 5)", "FOR VALUES IN (1)", "FOR VALUES IN (2)", "DEFAULT"]

LAYOUTS = {
    "range": _partitioned("RANGE (zone)", _RANGES, [0, 1, 2]),
    "list": _partitioned("LIST (zone)", _LISTS, [0, 1, 2, 0]),
    "hash": _partitioned("HASH (id)", _hashes(3), [0, 1, 2]),
    "mixed": _partitioned("LIST (zone)", _LISTS, [0, None, 1, None]),
    "nested": _nested,
    "inheritance": _inheritance,
    "union": _union,
    "lone": _lone,
}
JOINABLE = ("range", "list", "hash", "mixed", "nested", "lone")

local_partitions = _partitioned("RANGE (zone)", _RANGES, [None] * 3)
