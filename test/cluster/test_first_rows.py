"""The first row of each group, and any row of it: shards send one candidate each."""
import re

import pytest

from harness.release import chosen_major
from pushing import ALWAYS, REQUIRE, pushed, refused, verdicts
from visits import DEVICES, ROWS, as_stock, reduced, visits_cluster

LATEST = "SELECT DISTINCT ON (device) device, at, id FROM {t} ORDER BY device, at DESC"


@pytest.fixture(scope="module")
def cluster():
    with visits_cluster() as cluster:
        yield cluster


@pytest.fixture
def db(cluster):
    with cluster.coordinator.session() as session:
        yield session


@pytest.mark.parametrize("sql", [
    LATEST,
    "SELECT DISTINCT ON (device) * FROM {t} ORDER BY device DESC NULLS LAST, at NULLS FIRST",
    "SELECT DISTINCT ON (mood, channel) note ->> 'n', id + 1, (SELECT max(id) FROM here h"
    " WHERE h.id < t.id) FROM {t} t WHERE id > 9 ORDER BY channel, mood, amount DESC, id",
    "SELECT DISTINCT ON (device % 2) id FROM {t} ORDER BY device % 2, mood DESC, channel, at",
    "SELECT DISTINCT ON (lower(channel)) id FROM {t} ORDER BY lower(channel), code DESC, id",
    "SELECT DISTINCT ON (spot) id FROM {t} ORDER BY spot, upper(channel), code USING ~>~, -id",
    "SELECT DISTINCT ON (device, mood) mood, device FROM {t} ORDER BY device, mood",
    "SELECT DISTINCT ON (device, mood) id FROM {t} WHERE device = 3 ORDER BY device, mood, at",
    "SELECT DISTINCT ON (mood) id FROM (SELECT * FROM {t} OFFSET 0) s WHERE 6 / (id % 7 + 1) > 1"
    " ORDER BY mood, at",
    "SELECT DISTINCT ON (k) id FROM (SELECT device AS k, id FROM {t} WHERE id > 5 UNION ALL"
    " SELECT id % 20, -id FROM here WHERE id > 9) s ORDER BY k, abs(id), id",
    f"SELECT count(*), sum(id) FROM ({LATEST}) s",
    f"SELECT * FROM ({LATEST}) s ORDER BY id LIMIT 2",
    "SELECT n, s.* FROM generate_series(1, 3) n, LATERAL (SELECT DISTINCT ON (mood) id FROM {t}"
    " WHERE amount < n ORDER BY mood, at DESC) s ORDER BY 1, 2",
    f"{LATEST} LIMIT 3 OFFSET 4",
    "SELECT DISTINCT ON (mood) id FROM {t} ORDER BY mood, at LIMIT 2",
    "SELECT DISTINCT ON (device) id FROM {t} ORDER BY device, mood, id LIMIT 9",
    "SELECT device, (array_agg(mood ORDER BY at DESC))[1], max(at) FROM {t} GROUP BY 1 ORDER BY 1",
    "SELECT (array_agg(channel ORDER BY at))[1], (array_agg(at ORDER BY at DESC NULLS LAST))[1],"
    " (array_agg(id ORDER BY at NULLS FIRST))[1], (array_agg(note ORDER BY id DESC))[1] FROM {t}",
    "SELECT mood, (array_agg(amount ORDER BY code DESC, amount, id) FILTER (WHERE id > 99))[1],"
    " (array_agg(id ORDER BY at) FILTER (WHERE id < 0))[1], count(DISTINCT code),"
    " count(DISTINCT device), avg(id) FROM {t} GROUP BY ROLLUP (1) ORDER BY 1, 6",
    "SELECT (array_agg(code ORDER BY mood DESC, code))[1], count(*) FROM {t}",
    "SELECT (array_agg(device ORDER BY tags DESC, device))[1] FROM {t}",
    "SELECT (array_agg(id ORDER BY at))[1] FROM {t} WHERE amount > 99",
    "SELECT mood, lag((array_agg(id ORDER BY at))[1]) OVER (ORDER BY mood) FROM {t} GROUP BY 1"
    " ORDER BY 1",
    "SELECT device FROM {t} GROUP BY 1 HAVING (array_agg(mood ORDER BY at))[1] = 'sad' ORDER BY 1",
    "SELECT device, (array_agg(id ORDER BY at))[1] FROM {t} GROUP BY 1 ORDER BY 1 LIMIT 2",
])
@pytest.mark.parametrize("table", ["visits", "mixed"])
def test_pushed(db, table, sql):
    pushed(db, sql.format(t=table), ordered=True)
    with db.settings(ALWAYS):
        assert db.explain(sql.format(t=table), analyze=True).rows_from_shards <= ROWS // 6


@pytest.mark.parametrize("sql", [
    LATEST, "SELECT device, (array_agg(mood ORDER BY at DESC))[1] FROM {t} GROUP BY 1"])
def test_a_shard_sends_one_row_for_each_key_and_a_local_table_is_left_alone(db, sql):
    assert reduced(db, sql.format(t="visits")).rows_from_shards == 2 * DEVICES
    assert not as_stock(db, sql.format(t="here")).nodes("Partials")


@pytest.mark.parametrize("key", ["device", "channel", "code"])
def test_the_shards_index_serves(cluster, db, key):
    sql = f"SELECT DISTINCT ON ({key}) id FROM visits ORDER BY {key}, at DESC"
    with cluster.shards[0].session() as shard, shard.connection.transaction(force_rollback=True):
        shard.execute(f"CREATE INDEX ON visits ({key}, at DESC); SET enable_sort = off")
        plan = shard.explain(reduced(db, sql).remote_sql[0])
    assert plan.nodes("Index Scan") and not plan.nodes("Sort") + plan.nodes("Incremental Sort")


def test_the_first_of_two_zeros_is_the_one_that_later_keys_choose(db):
    zero = "CASE WHEN id % 2 = 0 THEN '-0' ELSE '0' END::float8"
    firsts = [f"(array_agg({zero} ORDER BY {zero}, id % 2 {way}))[1]::text"
              for way in ("ASC", "DESC")]
    pushed(db, f"SELECT {', '.join(firsts)} FROM visits")


def test_a_page_of_first_rows_costs_a_page(db):
    plan = reduced(db, f"{LATEST.format(t='mixed')} LIMIT 2", most_rows=2, ordered=True)
    assert plan.remote_sql[0].endswith("LIMIT '2'::bigint")
    (scan,) = plan.nodes("Index Scan")
    assert scan["Actual Rows"] < 3 * 1000 / DEVICES


@pytest.mark.parametrize("sql, words", [
    ("SELECT DISTINCT ON (id) mood FROM visits ORDER BY id, at", "little reduction"),
    ("SELECT DISTINCT ON (channel, device) id FROM visits ORDER BY channel, device, id LIMIT 2",
     "first groups"),
    (f"SELECT * FROM ({LATEST.format(t='visits')}) s ORDER BY device LIMIT 1", "first groups"),
    ("SELECT DISTINCT ON (mood) mood, random() < 2 FROM visits", "volatile"),
    ("SELECT DISTINCT ON (device) id FROM (SELECT * FROM visits ORDER BY device, at) s",
     "subquery"),
    ("SELECT (array_agg(id ORDER BY at))[2] FROM visits", "array_agg"),
    ("SELECT (array_agg(id ORDER BY at))[1:1] FROM visits", "array_agg"),
    ("SELECT (array_agg(tags ORDER BY at))[1] FROM visits", "array_agg"),
    ("SELECT (array_agg(id ORDER BY at))[1], array_agg(id ORDER BY at) FROM visits", "array_agg")])
def test_left_to_stock(db, sql, words):
    assert words in refused(db, sql)


def test_a_refusing_shard_sends_rows_without_an_error(db):
    sql = """SELECT DISTINCT ON (device) id FROM (SELECT * FROM visits_0 UNION ALL
             SELECT * FROM visits_1 WHERE random() < 2) s ORDER BY device, at DESC"""
    db.set(REQUIRE)
    assert [is_pushed for is_pushed, _ in verdicts(db, sql)] == [True, False]
    assert db.rows(sql) == db.rows("SELECT DISTINCT ON (device) id FROM here"
                                   " ORDER BY device, at DESC")


@pytest.mark.skipif(chosen_major() < 16, reason="any_value came with 16")
@pytest.mark.parametrize("table", ["visits", "mixed"])
@pytest.mark.parametrize("value", [
    "device", "at", "mood", "channel", "amount", "tags", "note", "spot", "device > 3",
    "note::jsonb"])
def test_any_value_is_one_of_the_groups_values(db, table, value):
    sql = f"""SELECT code, any_value({value}) AS one, any_value({value}) FILTER (WHERE id < 0)
              FROM {table} GROUP BY 1"""
    plan = db.explain(sql, analyze=True)
    assert 0 < plan.rows_from_shards <= 8
    assert not any(re.search(r"any_value|array_agg", text) for text in plan.remote_sql)
    values = set(db.text_rows(f"SELECT code, {value}, NULL FROM here"))
    rows = db.text_rows(sql)
    assert len(rows) == 4 and all(row in values and row[1] is not None for row in rows)


@pytest.mark.parametrize("sql", [
    "SELECT (array_agg(channel ORDER BY id))[1] FROM visits",
    "SELECT ARRAY[channel, code], ARRAY[device] FROM visits GROUP BY 1, 2"])
def test_a_session_that_reads_no_nulls_in_arrays(db, sql):
    assert "array_nulls" in refused(db, sql, {"array_nulls": "off"})
