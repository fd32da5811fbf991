"""The other tests rely on the harness really doing these things to its servers."""
import subprocess
import sys
import time
from pathlib import Path

import psycopg
import pytest

from harness.meter import bytes_from_shards


def test_shards_have_no_extension_and_hold_the_rows(cluster):
    cluster.create_table("t", "id int", "HASH (id)")
    cluster.coordinator.execute("INSERT INTO t SELECT generate_series(1, 100)")
    assert sum(shard.value("SELECT count(*) FROM t") for shard in cluster.shards) == 100
    assert cluster.coordinator.explain("SELECT * FROM t", analyze=True).rows_from_shards == 100
    assert "partials" in cluster.shards[0].error("CREATE EXTENSION partials").message_primary


def test_standby_follows_through_a_freeze_and_a_crash(make_server):
    primary = make_server()
    standby = make_server(copy_of=primary)
    database = primary.create_database()
    standby.freeze()
    database.execute("CREATE TABLE t AS SELECT 7 AS x")
    standby.thaw()
    standby.catch_up()
    reader = standby.connect(database.name)
    standby.kill()
    with pytest.raises(psycopg.OperationalError):
        reader.value("SELECT 1")
    standby.restart()
    standby.catch_up()
    assert standby.connect(database.name).value("SELECT x FROM t") == 7


def test_a_frozen_server_is_removed_when_its_owner_is_killed():
    program = ("from harness import Server; s = Server(extension=False); s.freeze(); "
               "print(s.directory.parent, flush=True); input()")
    with subprocess.Popen([sys.executable, "-c", program], cwd=Path(__file__).parents[1],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        root = Path(owner.stdout.readline().strip())
        assert list(root.glob("*/data/postmaster.pid"))
        owner.kill()
    deadline = time.monotonic() + 60
    while root.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not root.exists()


def test_the_meter_counts_what_shards_send(cluster):
    cluster.create_table("t", "id int, filler text", "HASH (id)")
    cluster.coordinator.execute("INSERT INTO t SELECT generate_series(1, 100), repeat('x', 1000)")
    assert 100_000 < bytes_from_shards(cluster, "SELECT filler FROM t") < 105_000
    assert cluster.coordinator.value("SELECT count(*) FROM t") == 100
