"""What docs/operations.md says of PgBouncer and auto_explain."""
import re

import pytest

from harness.database import Database
from harness.paths import CHECKOUT
from harness.pooler import pooler
from replicated import eventually, point

DAYS = "SELECT at::date, max(ratio), avg(id) FROM events GROUP BY 1 ORDER BY 1"


def events(cluster):
    cluster.create_table("events", "id int, ratio float8, at timestamptz", "HASH (id)")
    cluster.coordinator.execute("""
        INSERT INTO events SELECT n, n / 7.0, '2025-01-01Z'::timestamptz + n * interval '1 hour'
        FROM generate_series(1, 100) n""")
    return cluster.coordinator


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_clients_of_a_pooled_coordinator_keep_their_own_zones(make_cluster, mode):
    db = events(make_cluster(2))
    with (pooler(db.server, mode) as host,
          Database(f"host={host} dbname={db.name} user=postgres") as first,
          Database(first.dsn) as second):
        zones = {first: "Asia/Tokyo", second: "America/Lima"}
        for client, zone in zones.items():
            client.execute(f"SET TimeZone = '{zone}'")
        for client, zone in zones.items():
            assert client.explain(DAYS).nodes("Partials")
            with db.settings({"TimeZone": zone, "partials.pushdown": "off"}):
                assert client.text_rows(DAYS) == db.text_rows(DAYS)


def test_the_manual_s_role_settings_let_postgres_fdw_use_a_pooled_shard(make_cluster):
    cluster = make_cluster(1)
    db, shard = events(cluster), cluster.shards[0]
    expected = db.text_rows(DAYS)
    shard.execute(f"ALTER DATABASE {shard.name} SET extra_float_digits = -5")

    def on_another_server_connection():
        with pooler(shard.server) as host:
            point(db, "shard0", host)
            db.rows(DAYS)
            with (Database(f"host={host} dbname={shard.name} user=postgres") as other,
                  other.connection.transaction()):
                return db.text_rows(DAYS)

    assert on_another_server_connection() != expected
    manual = (CHECKOUT / "docs/operations.md").read_text()
    for setting in re.findall(r"^ALTER ROLE app (SET .*)", manual, re.MULTILINE):
        shard.execute(f"ALTER ROLE postgres IN DATABASE {shard.name} {setting}")
    assert on_another_server_connection() == expected


def test_a_shard_in_session_mode_needs_no_settings_and_its_old_sessions_can_be_ended(make_cluster):
    cluster = make_cluster(1)
    db, shard = events(cluster), cluster.shards[0]
    expected = db.text_rows(DAYS)
    shard.execute(f"ALTER DATABASE {shard.name} SET extra_float_digits = -5")
    others = """FROM pg_stat_activity WHERE datname = current_database()
                AND backend_type = 'client backend' AND pid <> pg_backend_pid()"""
    with pooler(shard.server, "session") as host:
        point(db, "shard0", host)
        for _ in range(2):
            for direct in "off", "on":
                db.execute(f"SET partials.direct_reads = {direct}")
                assert db.text_rows(DAYS) == expected
            assert set(db.column("SELECT severity FROM partials_check('events', true)")) == {"note"}
            shard.execute(f"SELECT pg_terminate_backend(pid) {others}")
            eventually(lambda: not shard.rows(f"SELECT {others}"))


def test_auto_explain_on_a_shard_logs_its_own_plan(make_cluster):
    cluster = make_cluster(1, extension=True)
    db, shard = events(cluster), cluster.shards[0]
    for setting in ("session_preload_libraries = auto_explain", "auto_explain.log_min_duration = 0",
                    "auto_explain.log_analyze = on"):
        shard.execute(f"ALTER DATABASE {shard.name} SET {setting}")
    db.execute("SELECT postgres_fdw_disconnect_all()")
    for direct in "off", "on":
        db.execute(f"SET partials.direct_reads = {direct}")
        start = len(shard.server.log())
        db.rows(DAYS)
        eventually(lambda: re.search(r"on events .*actual", shard.server.log()[start:]))


def test_auto_explain_logs_each_shard(make_cluster):
    db = events(make_cluster(2))
    db.execute("""
        LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0;
        SET auto_explain.log_analyze = on; SET auto_explain.log_verbose = on""")
    for direct in "off", "on":
        db.execute(f"SET partials.direct_reads = {direct}")
        start = len(db.server.log())
        db.rows(DAYS)
        logged = db.server.log()[start:]
        assert "Custom Scan (Partials)" in logged
        assert logged.count("Remote SQL: SELECT") == 2
