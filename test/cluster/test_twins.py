"""The aggregates that Citus is given in place of builders and combine. These need no Citus."""
from collections import Counter

import pytest

from fusing import OFF, SMALL_TABLES, scans
from harness.fixtures import fresh_database

VALUES = {"smallint": "i::smallint", "integer": "i", "bigint": "i::bigint", "numeric": "i / 8.0",
          "real": "i::real", "double precision": "i * 0.1::float8",
          "interval": "i * interval '1 s'", "text": "i::text", "uuid": "md5(i::text)::uuid",
          "date": "date '2025-01-01' + i"}
SHAPES = ["SELECT {} FROM {}", "SELECT {} FROM {} WHERE k < 0", "SELECT k, {} FROM {} GROUP BY k",
          "SELECT {} FROM {} GROUP BY ROLLUP (k % 2, k % 3)"]


@pytest.fixture(scope="module")
def tables(server):
    """Each call of a builder or of combine, with the table that it reads."""
    with fresh_database(server) as db:
        db.execute("""CREATE TABLE facts AS SELECT n % 9 AS k, nullif(n % 9, 0) * (n % 50) AS i
                      FROM generate_series(1, 600) n; ANALYZE facts""")
        builders = db.rows("""SELECT proname, proargtypes::regtype[]::text[], prorettype::regtype
                              FROM pg_proc WHERE proname ~ '^(summarize|summarize_pair|tally)$'""")
        calls = {f"{name}({', '.join(VALUES[each] for each in types)})": state
                 for name, types, state in builders}
        columns = {state: call for call, state in calls.items()}
        db.execute(f"""
            CREATE TABLE cells AS
            SELECT k, {', '.join(f'{call} AS {state}' for state, call in columns.items())}
            FROM facts GROUP BY k, i % 5;
            INSERT INTO cells (k) VALUES (1), (20)""")
        assert len(columns) == 10
        yield db, [*((call, "facts") for call in calls),
                   *((f"combine({state})", "cells") for state in columns)]


def assert_same(db, shape, calls, table):
    twins = shape.format(", ".join(f"partials_{call}" for call in calls), table)
    assert Counter(db.text_rows(twins)) == \
        Counter(db.text_rows(shape.format(", ".join(calls), table))), twins
    return twins


@pytest.mark.parametrize("settings", [{}, {"enable_hashagg": "off"}, {"work_mem": "64kB"}])
@pytest.mark.parametrize("table", ["facts", "cells"])
def test_each_gives_the_same_state(tables, table, settings):
    db, calls = tables
    with db.settings({**OFF, **settings}):
        for shape in SHAPES:
            assert_same(db, shape, [call for call, source in calls if source == table], table)


@pytest.mark.parametrize("table", ["facts", "cells"])
def test_states_are_sent_between_processes(tables, table):
    first, calls = tables
    with first.session() as db:
        db.set(OFF)
        db.force_parallel()
        sql = assert_same(db, SHAPES[0], [call for call, source in calls if source == table], table)
        assert "Partial Aggregate" in db.explain_text(sql)


def test_groups_do_not_each_have_a_memory_context(db):
    """A hashed aggregation would visit them all for each new group."""
    db.set({**OFF, "enable_sort": "off"})
    assert db.row("""
        SELECT count_of(partials_summarize(n)),
               (SELECT count(*) FROM pg_backend_memory_contexts
                WHERE name = 'partials twin' AND n % 500 >= 0)
        FROM (SELECT n % 500 FROM generate_series(1, 1000) n) rows (n)
        GROUP BY n LIMIT 1""") == (2, 1)


def test_a_state_grows_on_after_it_is_read(tables):
    db, _ = tables
    assert_same(db, "SELECT {} OVER (ORDER BY i, k) FROM {}", ["tally(k)"], "facts")


def test_the_fused_scan_takes_a_twin_for_its_original(tables):
    db, _ = tables
    with db.settings(SMALL_TABLES):
        assert scans(db, assert_same(db, SHAPES[2], ["summarize(i)", "tally(k)"], "facts"))


def test_a_transition_function_continues_a_stored_state(db):
    start = db.value("SELECT tally(n)::text FROM generate_series(1, 3) n")
    db.execute(f"""CREATE AGGREGATE more(integer) (
        SFUNC = partials_numeric_tally_int4_twin, STYPE = numeric_tally, INITCOND = '{start}')""")
    assert db.value("SELECT more(n)::text FROM generate_series(4, 6) n") == \
        db.value("SELECT tally(n)::text FROM generate_series(1, 6) n")


def test_a_transition_function_is_refused_outside_an_aggregate(db):
    for state in "NULL", "(SELECT summarize(1))":
        error = db.error(f"SELECT partials_numeric_summary_int4_twin({state}, 1)")
        assert error.sqlstate == "0A000"


def test_a_tag_is_its_value_and_leaves_the_plan(tables):
    db, _ = tables
    sql = "SELECT partials_tag(partials_summarize(partials_tag(i, 1)), 1) FROM facts"
    with db.settings(OFF):
        assert db.text_rows(sql) == db.text_rows("SELECT summarize(i) FROM facts")
        assert "Output: summarize(i)" in db.explain_text(sql)


def test_a_split_percentile_wants_one_fraction(tables):
    db, _ = tables
    assert db.row("""SELECT partials_sole_fraction(0.5, 0.5, true),
                            partials_sole_fraction(ARRAY[0.5], ARRAY[0.5], true)""") == (0.5, [0.5])
    whole = db.error("SELECT percentile(numeric_tally, k / 20.0) FROM cells")
    for arguments in "0.1, 0.2, true", "0.1, 0.1, false", "ARRAY[0.1], ARRAY[0.1, 1], true":
        split = db.error(f"SELECT partials_sole_fraction({arguments})")
        assert (split.sqlstate, split.message_primary) == (whole.sqlstate, whole.message_primary)
