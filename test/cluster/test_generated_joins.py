"""Generated joins give stock's answers, by the route that is asked for.

PARTIALS_SEEDS=0-999 runs more seeds, and PARTIALS_SEEDS=17 repeats one.
"""
from collections import Counter
from random import Random

import pytest

from fusing import ON
from generator import assert_same, create_sample, seeds
from generator.joins import GROUP_FIRST, MIRRORED, create_dimensions
from generator.scenes import Scene, local_join
from harness.release import chosen_major
from pushing import REQUIRE

QUERIES_PER_SEED = 20


@pytest.mark.parametrize("seed", seeds(3))
def test_joins_over_shards(seed):
    routes = Counter()
    with Scene(seed, [chosen_major()]) as scene:
        joins = scene.add_dimensions()
        for _ in range(QUERIES_PER_SEED):
            query = joins.next()
            taken = assert_same(scene.db, query, REQUIRE).routes.values()
            if scene.version or GROUP_FIRST.items() <= query.settings.items():
                assert not any("mirrored" in route for route in taken), str(query)
            routes.update(taken)
        for _ in range(4):
            query = joins.simple()
            assert assert_same(scene.db, query, REQUIRE | GROUP_FIRST).routes == {
                "c": "group first"}, str(query)
            route = assert_same(scene.db, query, REQUIRE | MIRRORED).routes["c"]
            assert route.startswith("group first" if scene.version else "mirrored"), str(query)
    assert routes.total() > QUERIES_PER_SEED * 0.7


@pytest.mark.parametrize("seed", seeds(1))
def test_joins_over_a_fused_scan(db, seed):
    random = Random(seed)
    create_sample(db, random, "facts", rows=1200)
    create_dimensions(None, db, random)
    db.execute("ANALYZE facts")
    routes = Counter()
    for _ in range(2 * QUERIES_PER_SEED):
        routes.update(assert_same(db, local_join(random, "facts"), ON).routes.values())
    assert routes["group first"] and routes["mirrored"], routes
