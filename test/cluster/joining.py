"""A shop for the tests of joins. `sales` is sharded, and `here` has the same rows."""
SALES = """id integer, buyer integer, item integer, placed timestamptz, quantity integer,
           amount numeric(12,2), tags jsonb, sizes integer[]"""


def create_shop(cluster, rows):
    db = cluster.coordinator
    cluster.create_table("sales", SALES, "HASH (buyer)")
    cluster.create_table("refunds", "buyer integer, sale integer, amount integer", "HASH (buyer)")
    db.execute(f"""
        CREATE TABLE here ({SALES});
        INSERT INTO here
        SELECT n, n * 7 % 1999, n % 40, timestamptz '2025-01-01 00:00Z' + n * interval '5 min',
               1 + n % 5, n % 977 * 0.25, jsonb_build_array('t' || n % 7, 'u' || n % 3),
               ARRAY[n % 4, n % 3]
        FROM generate_series(1, {rows}) n;
        INSERT INTO sales TABLE here;
        INSERT INTO refunds SELECT buyer, id, quantity FROM here WHERE id % 3 = 0;
        CREATE TABLE buyers (id integer PRIMARY KEY, name text, country integer);
        INSERT INTO buyers SELECT n, 'buyer ' || n, n % 8 FROM generate_series(0, 2100) n;
        CREATE TABLE countries AS
        SELECT n AS id, 'region ' || n % 2 AS region FROM generate_series(0, 7) n;
        CREATE TABLE items (id integer PRIMARY KEY, kind text, cost numeric(12,2));
        INSERT INTO items SELECT n, 'kind ' || n % 3, n * 0.5 FROM generate_series(0, 39) n;
        CREATE TABLE days AS
        SELECT date '2025-01-01' + n AS day, n / 7 AS week FROM generate_series(0, 59) n;
        CREATE INDEX ON here (buyer)""")
    cluster.shards[0].execute(
        "CREATE TABLE kinds AS SELECT n AS id, n % 2 AS odd FROM generate_series(0, 39) n")
    cluster.on_shards("CREATE INDEX ON sales (buyer); ANALYZE")
    db.execute("""CREATE FOREIGN TABLE kinds (id integer, odd integer) SERVER shard0;
                  ANALYZE here, sales, refunds, buyers, countries, items, days, kinds""")
