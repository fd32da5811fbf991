"""The fused scan runs any aggregate that splits, by the rules of CREATE AGGREGATE."""
import bisect
from fractions import Fraction

import psycopg
import pytest

from fusing import OFF, SMALL_TABLES, assert_as_stock, claim_few_values, fused_rows, scans
from harness.fixtures import fresh_database, require_icu


@pytest.fixture(scope="module")
def session(server):
    with fresh_database(server) as database:
        database.execute("""
            CREATE TYPE size AS ENUM ('small', 'medium', 'large');
            CREATE TABLE t AS
            SELECT id, id % 3 AS k, nullif(id % 7, 0) AS n, id % 11 / 10::float8 AS x,
                   CASE WHEN id % 3 < 2 THEN (ARRAY['a', 'B', 'c'])[1 + id % 5] || id % 9
                   END AS word,
                   id % 13 * interval '25 hours' AS span, (id % 17)::money AS fee,
                   (enum_range(NULL::size))[1 + id % 4] AS size
            FROM generate_series(1, 3000) id;
            ANALYZE t""")
        yield database


@pytest.fixture
def db(session):
    with session.connection.transaction(force_rollback=True):
        session.set(SMALL_TABLES | {"partials.fallback": "off"})
        yield session


def declare(db, name, argument, options, merge):
    db.execute(f"""CREATE AGGREGATE {name}({argument}) ({options}, PARALLEL = SAFE);
                   SELECT partials_declare_split('{name}({argument})', '{merge}')""")


@pytest.mark.parametrize("aggregates", [
    "bool_or(n = 6), every(n > 0), bit_and(n), bit_xor(id), bit_or(n::bit(3))",
    "min(word), max(word || id), max(word::char(4)), min(size), max(ARRAY[n, id])",
    "sum(span), avg(span), max(span), sum(fee), min(fee), max(id::oid)",
    "regr_count(x, n), regr_avgx(id, n), max(word) FILTER (WHERE n > 5), bool_and(NULL)",
    "summarize(span)::bytea, summarize_pair(x, n)::bytea, tally(word)::bytea, tally(n)::bytea"])
@pytest.mark.parametrize("rest", ["", "GROUP BY k", "WHERE id < 0"])
def test_aggregates_without_a_loop_of_their_own(db, aggregates, rest):
    assert_as_stock(db, f"SELECT {aggregates}, avg(n) FROM t {rest}")


def test_aggregates_over_stored_states(db):
    db.execute("""CREATE TABLE cells AS SELECT k, summarize(n) AS s, tally(n) AS seen FROM t
                  GROUP BY k, id / 6; ANALYZE cells""")
    assert_as_stock(db, """SELECT k, combine(s)::bytea, avg(s), median(seen), total_count(seen),
                                  percentile(seen, 0.9) FROM cells GROUP BY k""")


def test_extremes_follow_the_collation(db):
    require_icu(db)
    assert fused_rows(db, """SELECT min(word COLLATE "C"), min(word COLLATE "en-x-icu")
                             FROM t""") == [("B0", "a0")]


def test_statistics_of_float_pairs_are_exact(db):
    pairs = [(Fraction(x), n) for x, n in db.rows("SELECT x, n FROM t WHERE n > 0")]
    mean_x, mean_n = (Fraction(sum(column), len(pairs)) for column in zip(*pairs))
    products = sum((x - mean_x) * (n - mean_n) for x, n in pairs)
    ((covariance, mean),) = fused_rows(db, "SELECT covar_pop(x, n), regr_avgy(x, n) FROM t")
    assert (float(covariance), float(mean)) == (float(products / len(pairs)), float(mean_x))


def test_strictness_and_initial_values(db):
    db.execute("""
        CREATE FUNCTION count_null(integer, integer) RETURNS integer
            LANGUAGE sql RETURN coalesce($1, 0) + ($2 IS NULL)::integer;
        CREATE FUNCTION up_to_five(integer, integer) RETURNS integer STRICT
            LANGUAGE sql RETURN CASE WHEN $2 <= 5 THEN greatest($1, $2) END;
        CREATE FUNCTION or_zero(integer) RETURNS integer LANGUAGE sql RETURN coalesce($1, 0);
        CREATE FUNCTION plus(integer, integer) RETURNS integer LANGUAGE sql RETURN $1 + $2;
        CREATE AGGREGATE total(integer) (SFUNC = int4pl, STYPE = integer)""")
    counts = "SFUNC = count_null, STYPE = integer"
    declare(db, "nulls", "integer", counts, "total(integer)")
    declare(db, "nulls_or_zero", "integer", f"{counts}, FINALFUNC = or_zero", "total(integer)")
    declare(db, "nothing", "integer", f"{counts}, FINALFUNC = plus, FINALFUNC_EXTRA",
            "total(integer)")
    declare(db, "spoiled", "integer", "SFUNC = up_to_five, STYPE = integer", "total(integer)")
    declare(db, "at_least", "integer", "SFUNC = int4larger, STYPE = integer, INITCOND = 9",
            "max(integer)")
    calls = "nulls(n), nulls_or_zero(n), nothing(n), spoiled(n), spoiled(n % 6), at_least(n)"
    assert assert_as_stock(db, f"SELECT {calls} FROM t") == [("428", "428", None, None, "5", "9")]
    assert assert_as_stock(db, f"SELECT {calls} FROM t WHERE id < 0") == [
        (None, "0", None, None, None, "9")]


def test_expanded_and_internal_states_of_polymorphic_functions(db):
    db.execute("""
        CREATE FUNCTION appended(a anyarray, x anyelement) RETURNS anyarray LANGUAGE plpgsql
            AS 'BEGIN a[cardinality(a) + 1] = x; RETURN a; END';
        CREATE FUNCTION size_of(anyarray) RETURNS bigint LANGUAGE sql AS 'SELECT cardinality($1)';
        CREATE AGGREGATE total(bigint) (SFUNC = int8pl, STYPE = bigint);
        CREATE AGGREGATE joined(text) (SFUNC = textcat, STYPE = text)""")
    declare(db, "listed", "anyelement",
            "SFUNC = appended, STYPE = anyarray, INITCOND = '{}', FINALFUNC = size_of",
            "total(bigint)")
    declare(db, "strung", "text, text",
            "SFUNC = string_agg_transfn, STYPE = internal, FINALFUNC = string_agg_finalfn",
            "joined(text)")
    assert_as_stock(db, """SELECT k, listed(word), listed(n), strung(word, n::text) FROM t
                           GROUP BY k""")


def test_aggregates_share_a_state_unless_the_final_function_spoils_it(db):
    db.execute("""CREATE FUNCTION noted(integer, integer) RETURNS integer STRICT LANGUAGE plpgsql
                      AS 'BEGIN RAISE NOTICE ''called''; RETURN greatest($1, $2); END'""")
    options = "SFUNC = noted, STYPE = integer, INITCOND = 0"
    declare(db, "highest", "integer", options, "max(integer)")
    declare(db, "negated", "integer", f"{options}, FINALFUNC = int4um", "min(integer)")
    declare(db, "alone", "integer", f"{options}, FINALFUNC = int4up, FINALFUNC_MODIFY = READ_WRITE",
            "max(integer)")
    for calls, states in [("highest(id), negated(id)", 1), ("highest(id), alone(id)", 2)]:
        db.notices.clear()
        fused_rows(db, f"SELECT {calls} FROM t WHERE id <= 10")
        assert len(db.notices) == 10 * states
        assert_as_stock(db, f"SELECT {calls} FROM t WHERE id <= 10")


def test_the_owner_needs_the_right_to_the_transition_function(db):
    declare(db, "highest", "integer", "SFUNC = int4larger, STYPE = integer", "max(integer)")
    db.execute("""CREATE ROLE maker; ALTER AGGREGATE highest(integer) OWNER TO maker;
                  SELECT partials_declare_split('highest(integer)', 'max(integer)');
                  PREPARE top AS SELECT highest(n) FROM t""")
    assert fused_rows(db, "EXECUTE top") == [("6",)]
    db.execute("REVOKE EXECUTE ON FUNCTION int4larger FROM PUBLIC")
    assert db.error("EXECUTE top").sqlstate == "42501"


@pytest.mark.parametrize("rest", ["", "GROUP BY k"])
def test_growing_states_cause_early_flushes(db, rest):
    db.set({"work_mem": 256, "hash_mem_multiplier": 1})
    sql = f"SELECT md5(tally(repeat(id::text, 50))::text), count(*) FROM t {rest}"
    (scan,) = scans(db, sql, analyze=True)
    assert scan["Early Flushes"] > 0 and scan["Memory Usage"] <= 256
    assert_as_stock(db, sql)


def test_a_tally_fits_wherever_it_fits_in_stock(db):
    def fits(kilobytes, settings):
        with db.connection.transaction(force_rollback=True):
            db.set(settings | {"partials.max_tally_size": kilobytes})
            try:
                return bool(db.rows(sql))
            except psycopg.errors.ProgramLimitExceeded:
                return False

    sql = "SELECT count_distinct_of(tally(id)), count_distinct_of(tally(md5(id::text))) FROM t"
    least = bisect.bisect_left(range(1024), True, lo=64, key=lambda size: fits(size, OFF))
    assert 64 < least < 1024 and scans(db, sql)
    assert fits(least, {}) and fits(least, {"work_mem": 64})


def test_states_in_workers_and_rescans(db):
    assert_as_stock(db, """SELECT m, (SELECT max(word || m) || tally(n)::text FROM t
                                      WHERE id < m * 9)
                           FROM generate_series(0, 3) m""")
    db.force_parallel()
    sql = "SELECT k, max(word), tally(n)::bytea, bool_or(n = 6) FROM t GROUP BY k"
    assert db.explain(sql, analyze=True).workers_launched > 0
    assert_as_stock(db, sql)


def test_sketches_of_other_extensions(db):
    if not db.server.installation.has_extension("hll"):
        pytest.skip("this installation has no hll")
    db.execute("""CREATE EXTENSION hll; CREATE TABLE runs AS SELECT id / 100 AS run, id, n FROM t;
        SELECT partials_declare_split('hll_add_agg(hll_hashval)', 'hll_union_agg(hll)')""")
    db.set({"work_mem": 1024, "hash_mem_multiplier": 1, "cpu_tuple_cost": 100})
    claim_few_values(db, "runs", "run")
    sql = "SELECT run, hll_add_agg(hll_hash_integer(id)), sum(n) FROM runs GROUP BY 1"
    assert scans(db, sql, analyze=True)[0]["Early Flushes"] > 0
    assert_as_stock(db, sql)
