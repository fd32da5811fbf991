"""Variances have stock's digits over all of `numeric`, wherever the rows are."""
import pytest

from fusing import assert_as_stock, fused_rows
from pushing import pushed

VALUES = {
    "long": "(ARRAY[0, 3e-500, -3e-500, 4e-500 - 1e-16383, -4e-500 + 1e-16383])[1 + n % 5]",
    "tiny": "1e-9000 * (n % 3)",
    "mixed": "(ARRAY[1e70000, 1e70000 + 1, NULL, NULL, NULL])[n]",
    "some ordinary": "(ARRAY[1.5, 1e101, NULL, -7, 1e-8200])[1 + n % 5]",
    "special": "(ARRAY[1, 1e200, 'NaN', 'Infinity', 2])[1 + n % 5]",
}
SPREADS = "SELECT variance(x), var_pop(x) FILTER (WHERE id <> 3) FROM t"


@pytest.mark.parametrize("value", VALUES.values(), ids=VALUES)
def test_fused(db, value):
    db.execute(f"""CREATE TABLE t AS SELECT n AS id, CASE WHEN n <= 5 THEN {value} END AS x
                   FROM generate_series(1, 5000) n; ANALYZE t""")
    assert_as_stock(db, SPREADS)


def test_values_whose_sum_overflows(make_cluster):
    cluster = make_cluster(1)
    cluster.create_table("far", "id int, x numeric", "HASH (id)")
    db = cluster.coordinator
    db.execute("""CREATE TABLE t AS SELECT n AS id, CASE WHEN n <= 2 THEN 9e131071 + n END AS x
                  FROM generate_series(1, 5000) n; ANALYZE t;
                  INSERT INTO far SELECT * FROM t WHERE id < 4; SET partials.pushdown = require""")
    assert fused_rows(db, "SELECT variance(x) = 0.5 FROM t") == [("t",)]
    assert db.value("SELECT variance(x) FROM far") == 0.5


def test_fused_squares_are_rounded_one_by_one(db):
    db.execute("""CREATE TABLE t AS SELECT 7e-8192 AS x FROM generate_series(1, 5000); ANALYZE t""")
    assert_as_stock(db, "SELECT sum(x * x) FROM t")


@pytest.mark.parametrize("extension", [False, True], ids=["bare shards", "shards with partials"])
def test_pushed(make_cluster, extension):
    cluster = make_cluster(2, extension)
    cluster.create_table("t", "id int, x numeric", "HASH (id)")
    for value in VALUES.values():
        cluster.coordinator.execute(
            f"DELETE FROM t; INSERT INTO t SELECT n, {value} FROM generate_series(1, 5) n")
        pushed(cluster.coordinator, SPREADS)


def test_before_the_update_a_rounded_square_is_an_error(make_cluster):
    cluster = make_cluster(2, version="0.1.0")
    cluster.create_table("t", "id int, x numeric", "HASH (id)")
    db = cluster.coordinator
    db.execute("INSERT INTO t SELECT n, n / 4.0 FROM generate_series(1, 5) n")
    pushed(db, SPREADS)
    db.execute("INSERT INTO t VALUES (6, 1e-9000)")
    assert "ALTER EXTENSION partials UPDATE" in db.error(SPREADS).message_hint
    db.execute("ALTER EXTENSION partials UPDATE")
    pushed(db, SPREADS)
