"""Generated schemas and queries give stock's answers, and every shard sends totals.

PARTIALS_SEEDS=0-999 runs more seeds, and PARTIALS_SEEDS=17 repeats one.
PARTIALS_SHARD_VERSIONS=14,16,18 also tries shards of those versions.
"""
import os
from random import Random

import pytest

from generator import LAYOUTS, Queries, assert_same, create_sample, seeds
from generator.columns import create_types
from harness import Cluster
from pushing import OFF, REQUIRE, sends_totals

QUERIES_PER_SEED = 40
JOINABLE = ("range", "list", "hash", "mixed", "nested", "lone")


def compare_queries(cluster, seed):
    random = Random(seed)
    layout = list(LAYOUTS)[seed % len(LAYOUTS)]
    db = cluster.coordinator
    for shard in cluster.shards:
        create_types(shard)
    for name in "facts", "partner":
        create_sample(db, random, f"{name}_source", rows=150)
        LAYOUTS[layout](cluster, random, name, f"{name}_source")
    if random.random() < 0.5:
        db.execute("ANALYZE facts, partner")

    queries = Queries(random, "facts", partner="partner" if layout in JOINABLE else None)
    reached_shards = 0
    for _ in range(QUERIES_PER_SEED):
        query = queries.next()
        plan = assert_same(db, query, REQUIRE, OFF)
        assert all(map(sends_totals, plan.remote_sql)), f"{query}\n{plan.remote_sql}"
        reached_shards += bool(plan.remote_sql)
    assert reached_shards > QUERIES_PER_SEED * 0.7  # the rest have every shard pruned


@pytest.mark.parametrize("seed", seeds(len(LAYOUTS)))
def test_generated_queries(make_cluster, seed):
    compare_queries(make_cluster(extension=seed % 3 == 2), seed)


@pytest.mark.skipif("PARTIALS_SHARD_VERSIONS" not in os.environ,
                    reason="PARTIALS_SHARD_VERSIONS does not list three versions")
@pytest.mark.parametrize("seed", seeds(1))
def test_shards_of_other_versions(db, make_server, seed):
    shards = [make_server(extension=False, major=int(major)).create_database()
              for major in os.environ["PARTIALS_SHARD_VERSIONS"].split(",")]
    compare_queries(Cluster(db, shards), seed)
