"""Joins of unusual shapes give stock's answers by each route."""
import pytest

from generator.joins import GROUP_FIRST, MIRRORED
from harness.fixtures import fresh_cluster
from joining import create_shop
from pushing import pushed

SHAPES = [
    """SELECT a.kind, c.region, sum(amount) FROM items a JOIN countries c ON c.id = a.id JOIN
       sales s ON s.item = c.id GROUP BY 1,2""",
    """SELECT count(*), sum(amount) FROM sales s JOIN items i ON i.id = item WHERE i.id IN
       (SELECT country FROM buyers)""",
    """SELECT count(*), sum(amount) FROM sales s, items i WHERE (i.id, item) IN (SELECT
       country, id FROM buyers)""",
    """SELECT count(*), sum(cost) FROM items i WHERE EXISTS (SELECT FROM sales s JOIN buyers b
       ON b.id = buyer WHERE i.id = item AND country = 3 AND quantity = 2)""",
    """SELECT count(*), avg(cost::float8), count(DISTINCT kind) FROM items i WHERE NOT EXISTS
       (SELECT FROM sales s WHERE i.id = item AND amount > cost * 14)""",
    """SELECT count(*), count(i.id), max(kind) FROM sales s LEFT JOIN items i ON i.id = item
       AND cost > 5 WHERE i.id IS NULL""",
    """SELECT region, count(*) FROM sales s LEFT JOIN buyers b ON b.id = buyer AND b.id < 500
       LEFT JOIN countries c ON c.id = coalesce(country, 1) GROUP BY 1""",
    """SELECT region, count(*), sum(amount) FROM countries c LEFT JOIN (buyers b LEFT JOIN
       sales s ON b.id = buyer AND quantity = 1) ON c.id = country AND c.id < 5 GROUP BY 1""",
    """SELECT week, kind, count(*), sum(amount), sum(coalesce(cost, 3)) FROM days d LEFT JOIN
       (sales s JOIN items i ON i.id = item AND cost > 4) ON day = placed::date GROUP BY 1,2""",
    """SELECT week, kind, count(*), sum(amount - cost), sum(coalesce(amount * cost, 3)) FROM
       days d LEFT JOIN sales s ON day = placed::date LEFT JOIN items i ON i.id = item AND cost
       > 4 GROUP BY 1,2""",
    """SELECT week, i.kind, count(s.id), sum(amount) FROM days d CROSS JOIN items i LEFT JOIN
       sales s ON day = placed::date AND i.id = item GROUP BY 1,2""",
    """SELECT one, q, count(*), sum(one) FROM days d LEFT JOIN (SELECT 1 one,
       coalesce(quantity, 0) q, placed FROM sales) s ON day = placed::date GROUP BY 1,2""",
    """SELECT z, y, count(*), sum(z) FROM (SELECT 5 y, quantity + cost z FROM sales s JOIN
       items i ON i.id = item) j GROUP BY CUBE (z, y)""",
    """SELECT i, count(*), count(i), max(i::text) FROM sales s LEFT JOIN items i ON i.id = item
       + 20 GROUP BY i""",
    """SELECT kind, sum((SELECT max(id) FROM countries WHERE id < quantity)) FROM sales s JOIN
       items i ON i.id = item GROUP BY 1""",
    """SELECT count(*) FROM sales s JOIN items i ON i.id = item AND (cost < quantity OR
       quantity IN (SELECT id FROM countries WHERE id > i.id))""",
    """SELECT count(*) FROM sales s JOIN items i ON i.id = (SELECT max(id) FROM countries WHERE
       id <= quantity)""",
    """SELECT count(*), sum(amount) FROM sales s WHERE (item, quantity) NOT IN (SELECT id, id
       FROM countries) AND item > ALL (SELECT id FROM countries WHERE id < 3)""",
    """SELECT CASE kind WHEN 'kind 1' THEN quantity WHEN 'kind ' || quantity THEN 9 END,
       sum(CASE quantity WHEN i.id THEN amount ELSE cost END) FROM sales s JOIN items i ON i.id
       = item GROUP BY 1""",
    "SELECT count(*), count(item) FROM items i FULL JOIN sales s ON true",
    """SELECT count(*) FROM items i LEFT JOIN (SELECT * FROM sales WHERE (SELECT false)) s ON
       i.id = item""",
    """SELECT count(*), sum(amount) FROM days d LEFT JOIN (SELECT s.* FROM sales s JOIN items i
       ON i.id = item WHERE (SELECT false)) s ON day = placed::date""",
    """SELECT m, sum(amount) FROM sales s JOIN items i ON i.id = item, LATERAL (SELECT
       max(c.id) m FROM countries c WHERE c.id < cost + quantity) l GROUP BY 1""",
    """SELECT g, sum(amount) FROM sales s JOIN items i ON i.id = item, generate_series(1,
       cost::int % 3) g GROUP BY 1""",
    """SELECT g, h, count(*) FROM sales s, unnest(sizes) g, generate_series(g, quantity) h
       GROUP BY 1, 2""",
    """SELECT g, h, count(*) FROM sales s, unnest(sizes, ARRAY[quantity]) u (g, h) GROUP BY 1,
       2""",
    """SELECT g, count(*), max(g) FROM sales s, regexp_split_to_table(tags ->> 0, '') g WHERE g
       <> 't' GROUP BY 1""",
    """SELECT i.id, x.* FROM items i, LATERAL (SELECT region, sum(amount) FROM sales s JOIN
       countries c ON c.id = quantity AND c.id < i.id WHERE item = i.id GROUP BY 1) x WHERE
       i.id < 6""",
    """SELECT region, sum(amount) FROM (SELECT amount, cost::int k FROM sales s JOIN items i ON
       i.id = item OFFSET 0) j JOIN countries c ON c.id = k GROUP BY 1""",
    """SELECT region, sum(amount) FROM (SELECT amount, quantity k FROM sales UNION ALL SELECT
       1, id::bigint FROM items) j JOIN countries c ON c.id = k GROUP BY 1""",
    """SELECT r, sum(amount) FROM sales s JOIN (SELECT id, region r FROM countries GROUP BY
       ROLLUP (1, 2)) c ON c.id = item GROUP BY 1""",
    """SELECT kind, count(*) FILTER (WHERE i.id = ANY (sizes || quantity)), 3 = ANY (max(sizes))
       FROM sales JOIN items i ON i.id = item OR i.id = ANY (sizes || 9) GROUP BY 1""",
]
# More tables than the server searches in full, or in one piece.
_MANY = [(f"items i{n}", f"i{n}.id = (item + {n}) % 40") for n in range(13)]
SHAPES += [
    "SELECT i0.kind, max(i5.cost), sum(i9.cost) FROM sales "
    + " ".join(f"JOIN {table} ON {on}" for table, on in _MANY) + " GROUP BY 1",
    f"""SELECT i0.kind, count(*) FROM sales, {", ".join(table for table, _ in _MANY)}
        WHERE {" AND ".join(on for _, on in _MANY)} GROUP BY 1"""]


@pytest.fixture(scope="module")
def shop():
    with fresh_cluster(options={"fetch_size": 1000}) as cluster:
        create_shop(cluster, 300)
        yield cluster.coordinator


@pytest.mark.parametrize("sql", SHAPES, ids=range(len(SHAPES)))
def test_a_shape(shop, sql):
    for route in GROUP_FIRST, MIRRORED:
        assert pushed(shop, sql, route | {"jit": "off"}).routes


@pytest.mark.parametrize("kind", ["LEFT", "RIGHT", "FULL"])
def test_tables_of_one_server_are_joined_here_if_that_takes_a_subquery(shop, kind):
    shop.execute("""CREATE FOREIGN TABLE IF NOT EXISTS some_sales (item integer, quantity integer)
                    SERVER shard0 OPTIONS (table_name 'sales'); ANALYZE some_sales""")
    assert pushed(shop, f"""
        SELECT odd, sum(quantity) FROM some_sales {kind} JOIN kinds k ON k.id = item + 5
        WHERE coalesce(item, odd) NOT IN (SELECT id FROM countries WHERE id > 3) GROUP BY 1""",
                  GROUP_FIRST).routes
