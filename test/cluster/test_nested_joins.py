"""Trees of outer, semi and lateral joins give stock's answers.

PARTIALS_SEEDS=0-999 runs more seeds, and PARTIALS_SEEDS=17 repeats one.
"""
from random import Random

import pytest

from generator import Query, assert_same, seeds
from generator.joins import GROUP_FIRST, MIRRORED
from generator.nested_joins import NestedJoins, create_tables
from harness.fixtures import fresh_cluster
from pushing import ALWAYS, pushed

QUERIES_PER_SEED = 60

SHAPES = {
    "only a condition reads a set's value": """
        SELECT a, count(*) FROM here, generate_series(1, b) g WHERE g % 2 = 1 GROUP BY 1""",
    "only a condition reads its ordinality": """
        SELECT g, count(*) FROM here, generate_series(2, b) WITH ORDINALITY s (g, n)
        WHERE n > 1 GROUP BY 1""",
    "a full join's condition is a constant": """
        SELECT u.b, sum(s.a) FROM sharded s FULL JOIN u ON s.a = u.a AND false GROUP BY 1""",
    "and is NULL, over a local table": """
        SELECT u.b, sum(s.a) FROM here s FULL JOIN u ON NULL GROUP BY 1""",
    "a merge join sorts by a placeholder of two tables": """
        SELECT max(a) FROM u WHERE b IN (
            SELECT s.b FROM q JOIN (SELECT a, 1 b FROM sharded) s USING (a)) GROUP BY ()""",
    "a subquery's column has the numbers of another inside it": """
        SELECT b, a, count(*) FROM (SELECT b a, nullif(b, 2) b FROM here OFFSET 0) s
        GROUP BY 1, 2""",
    "so has a subquery's join key": """
        SELECT s.a, u.a, count(*) FROM (SELECT b a, nullif(b, 2) b FROM here OFFSET 0) s
        LEFT JOIN u ON s.b = u.b GROUP BY 1, 2""",
    "a subquery swaps two columns": """
        SELECT a + 1, b + 1, count(DISTINCT c), sum(a)
        FROM (SELECT b a, a b, c FROM here OFFSET 0) s GROUP BY 1, 2""",
    "one side of a full join is joined to nothing else": """
        SELECT y.b, count(*) FROM (SELECT 1 a, a % 2 b FROM sharded) x FULL JOIN p y ON x.a = y.c
        JOIN p z ON greatest(x.b, y.c) = z.b GROUP BY 1""",
    "a semi join's side is made unique and joined first": """
        SELECT count(*) FROM sharded s JOIN (SELECT a, max(b) b FROM u GROUP BY 1) w ON s.a = w.b,
            (SELECT a, max(b) b FROM u GROUP BY 1) x RIGHT JOIN p y ON x.b = y.a
        WHERE EXISTS (SELECT FROM (SELECT a, max(b) b FROM u GROUP BY 1) z WHERE w.b = z.b)""",
    "a merge join sorts by what equals a mirror's key": """
        SELECT p.a, count(*) FROM sharded s JOIN (u JOIN p ON u.c = p.a) ON s.b = p.a % 2
        RIGHT JOIN u z ON p.a % 2 = z.a AND u.a = z.a GROUP BY 1""",
    "a constant is looked up beside a parameter that may fail": """
        SELECT p.c, sum(s.a) FROM p JOIN (
            SELECT 1 k, a FROM sharded UNION ALL SELECT 2, a FROM partner) s ON s.k = p.a
        WHERE s.a < 100 / (SELECT 20) GROUP BY 1, s.k % (SELECT 2)""",
    "a lateral subquery's condition reads a placeholder of two tables": """
        SELECT greatest(j.b, j.a), sum(z.c)
        FROM (SELECT q.a, 1 b, s.a c FROM sharded s JOIN q ON s.c = q.b) j
        JOIN LATERAL (SELECT a, j.a b, c + j.c c FROM u WHERE b = j.a OFFSET 0) z
        ON j.b = coalesce(z.b, 3) AND j.a = z.a GROUP BY ROLLUP (1)""",
}


@pytest.fixture(scope="module")
def db():
    with fresh_cluster(2) as cluster:
        create_tables(cluster)
        cluster.coordinator.set({"cpu_tuple_cost": 1, "jit": "off"})
        yield cluster.coordinator


@pytest.mark.parametrize("sql", SHAPES.values(), ids=SHAPES.keys())
def test_a_shape(db, sql):
    for route in GROUP_FIRST, MIRRORED:
        assert_same(db, Query(sql, route), ALWAYS)
        assert_same(db, Query(sql, route | {"enable_hashjoin": "off"}), ALWAYS)


def test_a_one_time_condition_above_an_anti_join_is_pushed(db):
    pushed(db, """SELECT a, count(*) FROM sharded s
                  WHERE NOT EXISTS (SELECT FROM partner WHERE c = s.c)
                  GROUP BY 1 HAVING current_date > '2000-01-01'""")


@pytest.mark.parametrize("seed", seeds(1))
def test_generated_trees(db, seed):
    joins = NestedJoins(Random(seed))
    plans = [assert_same(db, joins.next(), ALWAYS) for _ in range(QUERIES_PER_SEED)]
    assert sum(bool(plan.routes) for plan in plans) > QUERIES_PER_SEED / 2
