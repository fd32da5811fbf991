"""Whatever surrounds an aggregate, we give stock's answer, and stock's plan if we take no part.

PARTIALS_SEEDS=0-999 runs more seeds, and PARTIALS_SEEDS=17 repeats one.
"""
import contextlib
from collections import Counter

import pytest

from generator import STOCK, Query, assert_same, running, seeds
from generator.comparison import StockFailed, our_nodes
from generator.hazards import COUNTER, RIVAL
from generator.rounding import tolerances
from generator.scenes import Scene
from harness.release import chosen_major
from pushing import ON

QUERIES_PER_SEED = 40


@pytest.mark.parametrize("seed", seeds(4))
def test_generated_queries(seed):
    took_part = Counter()
    with Scene(seed, [chosen_major()]) as scene:
        hazards = scene.add_hazards()
        for _ in range(QUERIES_PER_SEED):
            with contextlib.suppress(StockFailed):
                took_part[bool(our_nodes(assert_same(scene.db, hazards.next(), ON)))] += 1
    assert took_part[True] and took_part[False]
    assert took_part.total() > QUERIES_PER_SEED * 0.7


def test_a_rival_makes_a_statement_recheck_its_row(db):
    db.execute(COUNTER)
    query = Query("SELECT k, (SELECT k FROM counter) FROM counter FOR UPDATE", rival=RIVAL)
    assert running.answer(db, query, STOCK).rows == [[b"3", b"1"]]


@pytest.mark.parametrize("output, type_name, error, allowed", [
    ("max", "real", 1e-6, False), ("avg", "float8", 1e-15, False),
    ("variance", "float8", 1e-15, True), ("variance", "float8", 1e-9, False)])
def test_only_centred_sums_may_round_differently(db, output, type_name, error, allowed):
    query = Query(f"""SELECT (1 + {error} * (current_setting('partials.pushdown') = 'on')::integer
                             )::{type_name}""", tolerances=tolerances([f"{output}(x)"]))
    with contextlib.nullcontext() if allowed else pytest.raises(AssertionError, match="column 0"):
        assert_same(db, query, ON)


def test_a_plan_without_our_nodes_must_have_stocks_costs(db):
    with pytest.raises(AssertionError, match="yet is not stock's"):
        assert_same(db, Query("SELECT count(*) FROM generate_series(1, 9)"), {"cpu_tuple_cost": 1})
