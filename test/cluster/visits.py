"""A small table of visits, on shards, locally and both, for tests of everyday SQL."""
import contextlib

from generator import Query, assert_same
from harness.fixtures import fresh_cluster
from pushing import ON

ROWS = 3000
DEVICES = 12
COLUMNS = """id int, device int, at timestamptz, mood mood, channel varchar(20),
             code text COLLATE "C", amount numeric(8,2), tags int[], note json, spot pair"""
TYPES = "CREATE TYPE mood AS ENUM ({}); CREATE TYPE pair AS (x int, y text)"


@contextlib.contextmanager
def visits_cluster():
    """The same rows in `visits`, on three shards; in `mixed`, partly local; and in `here`.

    The last shard is empty, and the shards order the enum in another way.
    """
    with fresh_cluster() as cluster:
        db = cluster.coordinator
        db.execute(TYPES.format("'sad', 'fine', 'glad'"))
        cluster.on_shards(TYPES.format("'glad', 'sad', 'fine'"))
        bounds = [f"FOR VALUES FROM ({start}) TO ({start + ROWS // 2})"
                  for start in range(0, ROWS + 1, ROWS // 2)]
        cluster.create_table("visits", COLUMNS, "RANGE (id)", bounds)
        db.execute(f"""
            CREATE TABLE here ({COLUMNS});
            INSERT INTO here
            SELECT n, nullif(n % {DEVICES}, 5),
                   timestamptz '2025-01-01Z' + nullif(n * 7 % {ROWS}, 77) * interval '1 hour',
                   (enum_range(NULL::mood))[n % 7 % 4], (ARRAY['web', 'Web', 'a,"b', ''])[n % 5],
                   (ARRAY['x', 'Y', 'z'])[n % 11 % 4], nullif(n % 13, 2) / 4.0, ARRAY[n % 2, n % 3],
                   json_build_object('n', n, 'k', n % 4),
                   nullif((n % 2, 'a b')::pair, (1, 'a b')::pair)
            FROM generate_series(0, {ROWS - 1}) n""")
        for number, shard in enumerate(cluster.shards[:2]):
            shard.copy_rows("visits", db.text_rows(f"TABLE here ORDER BY id LIMIT {ROWS // 2} "
                                                   f"OFFSET {number * ROWS // 2}"))
        cluster.on_shards("CREATE INDEX ON visits (device, at DESC); ANALYZE visits")
        db.execute(f"""
            CREATE TABLE mixed ({COLUMNS}) PARTITION BY RANGE (id);
            CREATE FOREIGN TABLE mixed_0 PARTITION OF mixed {bounds[0]} SERVER shard0
                OPTIONS (table_name 'visits');
            CREATE TABLE mixed_1 PARTITION OF mixed FOR VALUES FROM ({ROWS // 2}) TO ({ROWS - 500});
            CREATE TABLE mixed_2 PARTITION OF mixed DEFAULT;
            INSERT INTO mixed SELECT * FROM here WHERE id >= {ROWS // 2};
            CREATE INDEX ON mixed_1 (device, at DESC);
            CREATE VIEW recent AS SELECT id, device, amount * 2 AS twice FROM visits WHERE id > 9;
            ANALYZE here, visits, mixed""")
        yield cluster


def as_stock(db, sql, **options):
    """Asserts stock's answer under the default settings. Returns the plan as it ran."""
    assert_same(db, Query(sql, {}, **options), ON)
    return db.explain(sql, analyze=True)


def reduced(db, sql, most_rows=ROWS // 6, **options):
    """As as_stock, and the shards sent few rows."""
    plan = as_stock(db, sql, **options)
    assert plan.nodes("Partials") and plan.remote_sql and plan.rows_from_shards <= most_rows, plan
    return plan
