"""Generated queries give the same answers with the fused scan as without it.

PARTIALS_SEEDS=0-999 runs more seeds, and PARTIALS_SEEDS=17 repeats one.
"""
from random import Random

import pytest

from fusing import ON, claim_few_values
from generator import assert_same, create_sample, seeds
from generator.scenes import FIRST_RELEASE, local_query
from generator.storage import weather
from harness.fixtures import fresh_database

QUERIES_PER_SEED = 40


def partition(db, table):
    db.execute(f"ALTER TABLE {table} RENAME TO source")
    db.execute(f"CREATE TABLE {table} (LIKE source) PARTITION BY HASH (zone)")
    for number in range(2):
        db.execute(f"""CREATE TABLE {table}_{number} PARTITION OF {table}
                       FOR VALUES WITH (MODULUS 2, REMAINDER {number})""")
    db.execute(f"INSERT INTO {table} TABLE source")


def secure(db, table):
    db.execute(f"""CREATE ROLE reader; GRANT SELECT ON {table} TO reader;
                   ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
                   CREATE POLICY visible ON {table} USING (id % 4 <> 0); SET ROLE reader""")


def understate_groups(db, table):
    """Some scans then give way to the server's plan."""
    claim_few_values(db, table, *db.column("SELECT attname FROM pg_stats WHERE tablename = %s",
                                           [table]))
    db.set({"partials.fallback": "on"})


@pytest.fixture
def db(server, seed):
    with fresh_database(server, version=FIRST_RELEASE if seed % 5 == 1 else None) as database:
        yield database


@pytest.mark.parametrize("seed", seeds(4))
def test_generated_queries(db, seed):
    random = Random(seed)
    create_sample(db, random, "facts", rows=1500)
    if seed % 4 == 1:
        partition(db, "facts")
    weather(db, random, "facts")
    if seed % 4 in (0, 3):
        understate_groups(db, "facts")
    if seed % 4 == 2:
        secure(db, "facts")
    if seed % 4 == 3:
        db.force_parallel(1)

    fused = 0
    for _ in range(QUERIES_PER_SEED):
        fused += bool(assert_same(db, local_query(random, "facts"), ON).nodes("Fused Scan"))
    assert fused > QUERIES_PER_SEED / 4
