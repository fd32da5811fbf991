"""Direct reads from real streaming standbys, while servers are stopped, killed and frozen.

PARTIALS_CHAOS_ROUNDS and PARTIALS_CHAOS_SEED lengthen and vary the random part.
"""
import contextlib
import os
import random
import time

import psycopg
import pytest

from harness import Server
from replicated import (GROUPS, TOTALS, answerers, backends, blocked, descriptors, eventually,
                        expected_groups, in_background, join, load, reads, stalled)

ROUNDS = int(os.environ.get("PARTIALS_CHAOS_ROUNDS", 6))
SEED = int(os.environ.get("PARTIALS_CHAOS_SEED", 1))

FAULTS = {"stop": Server.stop, "kill": Server.kill, "freeze": Server.freeze,
          "stop at once": lambda server: server.stop("immediate")}


@pytest.fixture(scope="module")
def pairs():
    """Two shards, each a primary and its standby."""
    with contextlib.ExitStack() as stack:
        made = []
        for number in range(2):
            primary = stack.enter_context(Server(extension=False))
            with primary.connect() as database:
                load(database, number)
                # Its queries last long enough for a fault to strike in the middle.
                database.execute(
                    "CREATE VIEW slow_sales AS SELECT sales.* FROM sales, pg_sleep(0.02)")
            made.append((primary, stack.enter_context(primary.standby())))
        yield made


@pytest.fixture
def coordinator(db, pairs):
    with contextlib.ExitStack() as stack:
        join(db, *([stack.enter_context(server.connect()) for server in servers]
                   for servers in zip(*pairs)))
    return db


@contextlib.contextmanager
def mended(*servers):
    try:
        yield
    finally:
        for server in servers:
            if server.running:
                server.thaw()
            else:
                server.start()


@pytest.mark.parametrize("fault", ["stop", "kill"])
def test_the_standby_takes_over_in_mid_query_and_gives_way_again(coordinator, pairs, fault):
    primary, standby = pairs[0]
    with mended(primary), primary.connect() as blocker:
        # A lock on the table would be replayed on the standby. An advisory one is not.
        blocker.execute("CREATE OR REPLACE VIEW gated_sales AS "
                        "SELECT sales.* FROM sales, pg_advisory_xact_lock_shared(1)")
        standby.catch_up()
        blocker.execute("SELECT pg_advisory_lock(1)")
        coordinator.execute("ALTER FOREIGN TABLE sales_0 OPTIONS (SET table_name 'gated_sales')")
        running = in_background(coordinator.rows, GROUPS)
        eventually(lambda: blocked(blocker))
        FAULTS[fault](primary)
        assert running.result() == expected_groups()
        assert answerers(coordinator) == ["replica0", "shard1"]
    assert answerers(coordinator) == ["shard0", "shard1"]


def test_a_frozen_primary_is_noticed_on_a_kept_connection_too(coordinator, pairs):
    primary, _ = pairs[0]
    assert coordinator.rows(GROUPS) == expected_groups()
    coordinator.execute("SET partials.connect_timeout = 500")
    with mended(primary):
        primary.freeze()
        assert reads(coordinator, f"{TOTALS} WHERE shard = 0")["shard0"]["Outcomes"] == [
            f'shard0: the connection to socket "{primary.host}/.s.PGSQL.5432" was not '
            "answered within 500 ms", "replica0: answered"]


def test_nothing_waits_for_a_server_frozen_in_mid_query(coordinator, pairs):
    primary, _ = pairs[0]
    before = descriptors(coordinator)
    with primary.connect() as watcher, stalled(watcher):
        running = in_background(coordinator.error, f"{TOTALS} WHERE shard = 0")
        eventually(lambda: blocked(watcher))
        with mended(primary):
            primary.freeze()
            coordinator.connection.cancel()
            assert running.result(timeout=30).sqlstate == "57014"
            assert descriptors(coordinator) == before
        eventually(lambda: not backends(watcher))


def test_every_answer_is_right_whatever_happens(coordinator, pairs):
    names = {server: f"{kind}{number}" for number, pair in enumerate(pairs)
             for kind, server in zip(["shard", "replica"], pair)}
    for number in range(2):
        coordinator.execute(
            f"ALTER FOREIGN TABLE sales_{number} OPTIONS (SET table_name 'slow_sales')")
    before = descriptors(coordinator)

    for seed in range(SEED, SEED + ROUNDS):
        chance = random.Random(seed)
        faults = {server: chance.choice(sorted(FAULTS))
                  for server in chance.sample(list(names), chance.choice([1, 1, 2, 2, 3]))}
        frozen = "freeze" in faults.values()
        shard_lost = any(primary in faults and standby in faults for primary, standby in pairs)
        # Only a hedge gets past a server that freezes after it has been sent the query.
        settings = {"partials.hedge_after": chance.choice([1, 15, 60] if frozen else [0, 0, 15]),
                    "partials.max_concurrent_reads": chance.choice([1, 64]),
                    "work_mem": chance.choice(["64kB", "4MB"]),
                    "statement_timeout": 300 if frozen and shard_lost else 60_000}
        story = f"seed {seed}: {[(names[s], fault) for s, fault in faults.items()]}, {settings}"

        def ask():
            try:
                assert coordinator.rows(GROUPS) == expected_groups(), story
            except psycopg.Error as error:
                assert shard_lost and error.sqlstate in ("08001", "08006", "57014"), story

        def keep_asking():
            while not struck:
                ask()
            ask()

        struck = False
        with mended(*faults), coordinator.settings(settings):
            asking = in_background(keep_asking)
            try:
                for server, fault in faults.items():
                    time.sleep(chance.uniform(0, 0.04))
                    FAULTS[fault](server)
            finally:
                struck = True
            asking.result()

    coordinator.execute("SELECT partials_disconnect()")
    assert descriptors(coordinator) == before
