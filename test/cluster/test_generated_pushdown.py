"""Generated schemas and queries give stock's answers, and every shard sends totals.

PARTIALS_SEEDS=0-999 runs more seeds, and PARTIALS_SEEDS=17 repeats one.
PARTIALS_SHARD_VERSIONS=14,16,18 also tries shards of those versions.
"""
import os

import pytest

from generator import assert_same, seeds
from generator.layouts import LAYOUTS
from generator.scenes import Scene
from harness.release import chosen_major
from harness.suites import listed_majors
from pushing import REQUIRE, sends_totals

QUERIES_PER_SEED = 40


def compare_queries(seed, shard_majors=None):
    reached_shards = 0
    with Scene(seed, [chosen_major()], shard_majors) as scene:
        queries = [scene.pushable.next() for _ in range(QUERIES_PER_SEED)]
        queries += [scene.pushable.shortlist() for _ in range(6)]
        queries += [scene.pushable.wrapped(scene.db.major) for _ in range(3)]
        for query in queries:
            plan = assert_same(scene.db, query, REQUIRE)
            assert all(map(sends_totals, plan.remote_sql)), f"{query}\n{plan.remote_sql}"
            reached_shards += bool(plan.remote_sql)
    assert reached_shards > len(queries) * 0.7  # the rest have every shard pruned


@pytest.mark.parametrize("seed", seeds(len(LAYOUTS)))
def test_generated_queries(seed):
    compare_queries(seed)


@pytest.mark.skipif("PARTIALS_SHARD_VERSIONS" not in os.environ,
                    reason="PARTIALS_SHARD_VERSIONS does not list three versions")
@pytest.mark.parametrize("seed", seeds(1))
def test_shards_of_other_versions(seed):
    compare_queries(seed, listed_majors(os.environ["PARTIALS_SHARD_VERSIONS"]))
