"""Enums compare in the coordinator's order, whatever a shard has in their place."""
import pytest

from harness.fixtures import fresh_cluster
from pushing import OFF, REQUIRE, pushed

LABELS = ["new", "NULL", 'a "b", {c}', "", "done"]


def create_enum(db, name, labels):
    db.execute(f"CREATE TYPE {name} AS ENUM ({', '.join(map(repr, labels))})")


@pytest.fixture(scope="module", params=[0, 40], ids=["few labels", "many labels"])
def shop(request):
    """One shard has the labels in reverse, and one has text."""
    labels = LABELS + [f"spare {number}" for number in range(request.param)]
    with fresh_cluster(2) as cluster:
        create_enum(cluster.coordinator, "stage", labels)
        create_enum(cluster.shards[0], "stage", ["added", *reversed(labels)])
        cluster.shards[1].execute("CREATE DOMAIN stage AS text")
        cluster.create_table("tasks", "id integer, a stage, b stage", "HASH (id)")
        cluster.coordinator.execute("""
            INSERT INTO tasks SELECT n, stages[n % 6], stages[n / 6]
            FROM generate_series(0, 35) n, enum_range(NULL::stage) stages""")
        yield cluster


@pytest.fixture
def db(shop):
    with shop.coordinator.session() as session:
        yield session


@pytest.mark.parametrize("test", [
    "a < b", "a <= 'NULL'", "'' > a", "a >= (SELECT 'done'::stage)", "a BETWEEN 'NULL' AND b",
    "a NOT BETWEEN SYMMETRIC b AND ''", "a > (SELECT NULL::stage)", "GREATEST(a, b) = 'done'",
    "LEAST(a, b, 'NULL') < COALESCE(b, GREATEST(a, ''))", "COALESCE((SELECT ''::stage), a) < b"])
def test_comparisons(db, test):
    pushed(db, f"SELECT count(*), sum(id) FROM tasks WHERE {test}")
    pushed(db, f"SELECT {test}, count(*) FILTER (WHERE NOT {test}) FROM tasks GROUP BY 1")


def test_extremes_as_keys_and_arguments(db):
    pushed(db, "SELECT GREATEST(a, b), count(DISTINCT LEAST(a, b)), max(LEAST(a, '')) FROM tasks "
               "GROUP BY 1")


def test_a_cached_plan_follows_the_labels(shop, db):
    db.set(REQUIRE | {"plan_cache_mode": "force_generic_plan"})
    sql = "SELECT count(*), sum(id) FROM tasks WHERE a < {} AND GREATEST(a, b) > 'new'"
    db.execute(f"PREPARE q(stage) AS {sql.format('$1')}")

    def check():
        with db.session() as stock:
            stock.set(OFF)
            assert db.row("EXECUTE q('')") == stock.row(sql.format("''"))

    check()
    # A value that is not committed yet, and one that never is.
    db.execute("BEGIN; ALTER TYPE stage ADD VALUE 'doomed' BEFORE 'new'")
    check()
    db.execute("ROLLBACK")
    check()

    shop.shards[0].execute("INSERT INTO tasks VALUES (100, 'added', 'done')")
    assert "no enum label added" in db.error("EXECUTE q('')").message_primary
    shop.coordinator.execute("ALTER TYPE stage ADD VALUE 'added' AFTER 'new'")
    check()
    for server in shop.coordinator, shop.shards[0]:
        server.execute("ALTER TYPE stage RENAME VALUE 'added' TO 'renamed'")
    check()
