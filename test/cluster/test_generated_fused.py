"""Generated queries give the same answers with the fused scan as without it.

PARTIALS_SEEDS=0-999 runs more seeds, and PARTIALS_SEEDS=17 repeats one.
"""
from random import Random

import pytest

from fusing import OFF, ON, SMALL_TABLES
from generator import Queries, assert_same, create_sample, seeds
from generator.storage import weather

QUERIES_PER_SEED = 40
FAMILIES = ["count", "sum", "avg", "extreme", "spread"] * 4 + ["continuous", "discrete"]
NUMBERS_AND_KEYS = ["small", "whole", "amount", "huge", "edge", "price", "loose", "odd", "single",
                    "ratio", "wild", "flag", "word", "padded", "day", "wall", "at", "token"]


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


@pytest.mark.parametrize("seed", seeds(4))
def test_generated_queries(db, seed):
    random = Random(seed)
    create_sample(db, random, "facts", rows=1500)
    if seed % 4 == 1:
        partition(db, "facts")
    weather(db, random, "facts")
    if seed % 4 == 2:
        secure(db, "facts")
    if seed % 4 == 3:
        db.force_parallel(1)
    db.set(SMALL_TABLES)

    fused = 0
    for _ in range(QUERIES_PER_SEED):
        query = Queries(random, "facts", aggregates=FAMILIES, depth=random.randint(0, 2),
                        columns=random.choice([NUMBERS_AND_KEYS] * 3 + [None])).next()
        memory = {"work_mem": random.choice(["64kB", "4MB"])}
        fused += bool(assert_same(db, query, ON | memory, OFF).nodes("Fused Scan"))
    assert fused > QUERIES_PER_SEED / 4
