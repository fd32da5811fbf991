"""Mirrors: a dimension's keys, looked up by a fused scan or by shards."""
import contextlib

import pytest

from generator import Query, assert_same
from harness.fixtures import fresh_cluster, require_icu
from replicated import ROWS_PER_SHARD, answerers, join, nobody, point, stalled, twin_databases

FACTS, KEYS = 12_000, 3000
OURS = {"partials.pushdown": "always", "partials.fused_scan": "on", "partials.fallback": "off",
        "cpu_tuple_cost": 1}
MOOD = "CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad')"

#: One number in every form that a key can take.
FORMS = {
    "k int": "k",
    "small smallint": "k - 1500",
    "sparse bigint": "(k - 1500) * 3000000019000",
    "name text": r"""CASE k WHEN 1 THEN '' WHEN 2 THEN 'NULL' ELSE 'a "\{,}'' é' || k END""",
    "short varchar(9)": "'v' || k",
    "code char(6)": "'c' || k",
    "u uuid": "md5(k::text)::uuid",
    "day date": "CASE k WHEN 1 THEN 'infinity' WHEN 2 THEN '0044-03-15 BC' "
                "ELSE date '2020-01-01' + k END",
    "moment timestamptz": "timestamptz '2020-01-01 12:00Z' + k * interval '1 day'",
    "mood mood": "(enum_range(NULL::mood))[1 + k % 3]",
    "low text": "(k % 50)::text",
}
FACT_COLUMNS = ", ".join(FORMS) + ", n numeric, real_key float8, x int, amount numeric(10,2)"

# Facts have NULL and unknown keys. `dims` lacks every seventh key, and has some that no fact has.
# `twice` has NULL keys, and each fifth one twice.
LOAD = f"""
    INSERT INTO facts
    SELECT {', '.join(FORMS.values())}, round(k / 4.0, 2 + i % 2), k / 4.0,
           CASE WHEN k % 7 = 0 THEN 0 ELSE 1 + i % 9 END, nullif(i % 991, 0) / 100.0
    FROM generate_series(1, {FACTS}) i, nullif(i * 7 % {KEYS + 1}, 5) k;
    CREATE TABLE dims ({', '.join(FORMS)}, n numeric, real_key float4, tag text, price numeric,
                       weight int, since date);
    INSERT INTO dims SELECT {', '.join(FORMS.values())}, round(k / 4.0, 4), k / 4.0,
                            nullif('tag ' || k % 4, 'tag 0'), nullif(k, 9) / 8.0, nullif(k, 10),
                            date '2020-01-01' + k * 7 % {KEYS}
    FROM generate_series(1, {KEYS + 100}) k WHERE k % 7 <> 0;
    ALTER TABLE dims ADD PRIMARY KEY (k);
    CREATE TABLE twice AS SELECT k, tag FROM dims
    UNION ALL SELECT k, 'tag ' || k % 2 FROM dims WHERE k % 5 = 0
    UNION ALL VALUES (NULL::int, 'none');
    ANALYZE facts, dims, twice"""

BY_TAG = """SELECT d.tag, count(*), sum(f.amount) FROM facts f JOIN dims d ON {} GROUP BY 1"""
STAR = BY_TAG.format("f.k = d.k")

#: For an odd key, each column matches some row, but no row matches both.
PAIRED = "f.low = d.low AND f.k = d.k + d.k % 2"
CARRIED = "SELECT d.tag, sum(least(amount, d.price)) FROM facts JOIN dims d USING (k) GROUP BY 1"


@contextlib.contextmanager
def loaded(layout, version=None):
    """A cluster whose facts are local, or on two shards that are bare or have the library."""
    with fresh_cluster(0 if layout == "local" else 2, layout == "library",
                       version=version) as cluster:
        db = cluster.coordinator
        db.execute(MOOD)
        cluster.on_shards(MOOD)
        if layout == "local":
            db.execute(f"CREATE TABLE facts ({FACT_COLUMNS})")
        else:
            cluster.create_table("facts", FACT_COLUMNS, "HASH (k)")
        db.execute(LOAD)
        for shard in cluster.shards:
            shard.execute(f"ANALYZE facts; ALTER DATABASE {shard.name} SET cpu_tuple_cost = 1")
        db.execute("SELECT postgres_fdw_disconnect_all()")
        yield cluster


@pytest.fixture(scope="module")
def clusters():
    with contextlib.ExitStack() as stack:
        yield {layout: stack.enter_context(loaded(layout))
               for layout in ("local", "bare", "library")}


@contextlib.contextmanager
def undone(cluster):
    """A session whose changes are rolled back."""
    with cluster.coordinator.session() as db, db.connection.transaction(force_rollback=True):
        yield db


@pytest.fixture(params=["local", "bare"])
def star(request, clusters):
    with undone(clusters[request.param]) as db:
        yield db


#: For what a shard's own fused scan might get wrong.
on_every_layout = pytest.mark.parametrize("star", ["local", "bare", "library"], indirect=True)


@pytest.fixture
def local(clusters):
    with undone(clusters["local"]) as db:
        yield db


@pytest.fixture
def bare(clusters):
    with undone(clusters["bare"]) as db:
        yield db


def as_stock(db, sql, settings={}):
    """Asserts that the answer is stock's, and returns the plan."""
    with db.connection.transaction(force_rollback=True):
        return assert_same(db, Query(sql, settings), OURS)


def mirrored(db, sql, settings={}):
    plan = as_stock(db, sql, settings)
    assert plan.nodes("Mirror") and (plan.nodes("Fused Scan") or plan.remote_sql), plan
    return plan


def analyzed(db, sql, settings={}):
    with db.settings(OURS | settings):
        return db.explain(sql, analyze=True)


def gave_up(plan):
    return [node["Given Up"] for node in plan.nodes("Mirror") if "Given Up" in node]


def inputs_run(plan):
    return sum(node["Actual Loops"] > 0 for node in plan.nodes()
               if "Remote SQL" in node or node.get("Custom Plan Provider") == "Fused Scan")


@on_every_layout
@pytest.mark.parametrize("condition", [
    *(f"f.{column} = d.{column}" for column in
      ("k", "small", "sparse", "name", "short", "code", "u", "day", "moment", "n")),
    "f.k = d.k + 4294967296 * (d.k % 2)",  # cut to an integer, the odd keys would match too
    "f.small = d.k",
    "f.k = d.k AND d.k % 9 = 0",  # too far apart to be counted from the least
    "f.k + 9223372036854772000 = d.k + 9223372036854772000 AND d.k > 1000",
    "f.day = d.day AND d.k > 2",
    "f.day = d.day AND d.k = 1",
    "f.short = d.short::text",
    "f.code = d.code::char(9)",
    "f.moment::date = d.day",
    PAIRED,
    "f.mood = d.mood AND f.u = d.u AND f.day = d.day",
])
def test_keys_match_as_the_joins_operator_says(star, condition):
    mirrored(star, BY_TAG.format(condition),
             {"TimeZone": "Pacific/Auckland", "DateStyle": "SQL, DMY"})


def test_a_long_key_matches_however_it_is_stored(local):
    local.execute("""UPDATE facts SET name = repeat(name, 2000) WHERE k % 500 = 3;
                     ALTER TABLE dims ALTER name SET STORAGE external;
                     UPDATE dims SET name = repeat(name, 2000), tag = repeat('long', 2000)
                     WHERE k % 500 = 3""")
    mirrored(local, BY_TAG.format("f.name = d.name"))


def test_a_fused_scan_takes_any_operator_that_can_hash(local):
    mirrored(local, BY_TAG.format("f.real_key = d.real_key"))
    require_icu(local)
    local.execute("CREATE COLLATION any_case "
                  "(provider = icu, locale = '@colStrength=secondary', deterministic = false)")
    mirrored(local, BY_TAG.format("f.short = upper(d.short) COLLATE any_case"))


def test_a_shard_is_not_sent_keys_that_it_would_compare_differently(bare):
    require_icu(bare)
    bare.execute("CREATE COLLATION any_case "
                 "(provider = icu, locale = '@colStrength=secondary', deterministic = false)")
    plan = as_stock(bare, BY_TAG.format("f.short = upper(d.short) COLLATE any_case"))
    assert not plan.nodes("Mirror")


@pytest.mark.parametrize("sql", [
    """SELECT t.tag, count(*), sum(x), count(DISTINCT x),
              percentile_disc(0.5) WITHIN GROUP (ORDER BY x)
       FROM facts JOIN twice t USING (k) GROUP BY 1""",
    "SELECT count(*), sum(amount) FROM facts JOIN twice USING (k)",
    "SELECT d.tag, count(*), count(d.tag) FROM facts f LEFT JOIN dims d ON f.k = d.k GROUP BY 1",
    """SELECT t.tag, count(*) FROM facts f LEFT JOIN twice t ON f.k = t.k AND t.tag <> 'tag 1'
       GROUP BY 1""",
    f"SELECT d.tag, count(*) FROM facts f LEFT JOIN dims d ON {PAIRED} GROUP BY 1",
    "SELECT count(*), sum(x) FROM facts WHERE k IN (SELECT k FROM twice WHERE tag = 'tag 1')",
    "SELECT count(*), sum(x) FROM facts f WHERE NOT EXISTS (SELECT FROM twice t WHERE t.k = f.k)",
    "SELECT count(*) FROM facts f WHERE NOT EXISTS (SELECT FROM dims d WHERE d.name = f.name)",
    """SELECT count(*) FROM facts f JOIN dims d USING (k)
       WHERE x <> 0 AND 10 / x < 9 AND f.small > -1400 AND d.weight % 2 = 0""",
    "SELECT sum(100 / x) FROM facts JOIN dims USING (k)",  # only facts without a match have 0
    """SELECT a.tag, b.tag, count(*), avg(amount) FROM facts f JOIN dims a ON a.k = f.k
       JOIN dims b ON b.small = f.small + 1 GROUP BY ROLLUP (1, 2)""",
    """SELECT s.odd, count(*) FROM facts
       JOIN (SELECT k, k % 2 AS odd FROM twice GROUP BY k HAVING count(*) = 1) s USING (k)
       GROUP BY 1""",
])
def test_joins_of_each_kind_give_stocks_rows(star, sql):
    mirrored(star, sql)


@on_every_layout
@pytest.mark.parametrize("sql", [
    CARRIED,
    "SELECT sum(amount - x * d.price) FROM facts f JOIN dims d USING (name)",
    """SELECT sum(greatest(amount, d.weight)), count(nullif(d.price, amount))
       FROM facts LEFT JOIN dims d USING (k)""",
    "SELECT count(*) FILTER (WHERE f.day > d.since) FROM facts f JOIN dims d USING (k)",
    "SELECT count(*) FROM facts f JOIN dims d ON f.sparse = d.k - 100 WHERE f.amount < d.weight",
    "SELECT sum(length(d.name || f.short)) FROM facts f JOIN dims d USING (k)",
])
def test_values_that_the_fact_computes_with_are_carried(star, sql):
    assert mirrored(star, sql, {"DateStyle": "SQL, DMY"}).nodes("Mirror")[0]["Carried"]


@on_every_layout
def test_a_carried_value_arrives_whatever_its_type_and_the_sessions_styles(star):
    star.execute("""
        CREATE DOMAIN sure AS int NOT NULL;
        CREATE TABLE odd AS
        SELECT k, k::sure AS sure, (k - 99) * interval '1 mon -1 day 1 s' AS span, mood,
               CASE k WHEN 3 THEN 'NaN' ELSE k / 7::float8 END AS ratio, NULL::int AS nothing,
               ARRAY[small, NULL] AS smalls, code::char(8) AS padded FROM dims;
        ALTER TABLE odd ADD PRIMARY KEY (k); ANALYZE odd""")
    plan = mirrored(star, """
        SELECT sum(least(d.sure, amount)), count(*) FILTER (WHERE f.moment + span > '2024-01-01'),
               min(greatest(ratio - real_key, -200.5)), sum(least(nothing, f.small)),
               count(*) FILTER (WHERE f.small = ANY (smalls)), count(nullif(f.code, padded)),
               count(CASE WHEN f.mood = d.mood THEN f.amount + d.sure END)
        FROM facts f LEFT JOIN odd d USING (k)""",
                    {"IntervalStyle": "sql_standard", "extra_float_digits": 0})
    assert len(plan.nodes("Mirror")[0]["Carried"]) == 7


def test_a_key_with_two_values_to_carry_is_joined_by_the_second_plan(star):
    star.execute("""CREATE TABLE stale AS SELECT k, price FROM dims; ANALYZE stale;
                    INSERT INTO stale VALUES (1, 0.1250), (2, 7)""")
    sql = "SELECT sum(least(amount, price)) FROM facts JOIN stale USING (k)"
    mirrored(star, sql)
    assert gave_up(analyzed(star, sql)) == ["a key has several values to carry"]


def test_explain_gives_a_mirrors_size(star):
    (mirror,) = analyzed(star, BY_TAG.format("f.k = d.k AND d.k <= 1400")).nodes("Mirror")
    assert (mirror["Keys"], mirror["Labels"]) == (1200, 4)
    assert 1200 * 12 / 1024 < mirror["Mirror Size"] < 1200 * 64 / 1024


def test_the_most_selective_mirror_is_consulted_first(local):
    for few, many in ("ab", "ba"):
        plan = mirrored(local, f"""
            SELECT count(*) FROM facts f JOIN dims a ON a.k = f.k JOIN dims b ON b.small = f.small
            WHERE {few}.weight < 600 AND {many}.weight < 2500""")
        tests = plan.nodes("Fused Scan")[0]["Filter"]
        assert (tests.index("f.k") < tests.index("f.small")) == (few == "a"), tests


def test_nothing_is_scanned_for_an_empty_mirror(star):
    nothing = "f.k = d.k AND d.weight % 7 + d.k % 7 < 0"
    totals = "SELECT count(*), sum(x) FROM facts f"
    for sql in BY_TAG.format(nothing), f"{totals} JOIN dims d ON {nothing}":
        mirrored(star, sql)
        assert inputs_run(analyzed(star, sql)) == 0
    mirrored(star, f"{totals} WHERE NOT EXISTS (SELECT FROM dims d WHERE {nothing})")
    mirrored(star, f"SELECT d.tag, count(*) FROM facts f LEFT JOIN dims d ON {nothing} GROUP BY 1")


def test_an_empty_mirror_spares_the_making_of_dearer_ones(star):
    sql = """SELECT sum(100 / x) FROM facts f JOIN dims t USING (u) JOIN dims d ON d.small = f.small
             WHERE d.k < 500 AND d.k + 1 < 0"""
    mirrored(star, sql)
    assert [node["Actual Loops"] for node in analyzed(star, sql).nodes("Mirror")] == [1, 0]


def test_each_execution_makes_its_mirror_anew(star):
    star.set(OURS | {"plan_cache_mode": "force_generic_plan"})
    star.execute("""PREPARE heavy AS SELECT count(*) FROM facts JOIN dims USING (k)
                    WHERE weight >= $1""")
    assert star.explain("EXECUTE heavy(0)").nodes("Mirror")
    assert [star.value(f"EXECUTE heavy({least})") for least in (2999, 3001)] == [8, 0]
    star.execute("UPDATE dims SET weight = 5000 WHERE k = 2999")
    assert star.value("EXECUTE heavy(3001)") == 4


def test_a_cursors_mirror_has_the_cursors_snapshot(star):
    star.set(OURS)
    before = sorted(star.rows(STAR), key=str)
    assert star.explain(f"DECLARE early CURSOR FOR {STAR}").nodes("Mirror")
    star.execute(f"DECLARE early CURSOR FOR {STAR}; DELETE FROM dims")
    assert sorted(star.rows("FETCH ALL FROM early"), key=str) == before


def test_a_rescan_makes_a_mirror_anew_only_if_it_has_changed(star):
    sql = """SELECT o, (SELECT max(total) FROM (
                 SELECT sum(x) AS total FROM facts JOIN dims d USING (k) WHERE {} GROUP BY d.tag) s)
             FROM unnest(ARRAY[900, 0, 2000, 900]) o"""
    for condition, builds in ("d.weight < o", 4), ("amount * 100 < o", 1):
        mirrored(star, sql.format(condition))
        assert analyzed(star, sql.format(condition)).nodes("Mirror")[0]["Actual Loops"] == builds


def test_workers_share_the_leaders_mirror(local):
    local.force_parallel()
    local.set({"parallel_leader_participation": "off"})
    for sql in STAR, BY_TAG.format("f.name = d.name"), CARRIED:
        mirrored(local, sql)
        plan = analyzed(local, sql)
        assert plan.nodes("Fused Scan")[0]["Parallel Aware"] and plan.workers_launched
        assert plan.nodes("Mirror")[0]["Actual Loops"] == 1


def test_a_size_of_zero_turns_mirroring_off(star):
    star.set(OURS | {"plan_cache_mode": "force_generic_plan"})
    star.execute(f"PREPARE cached AS {STAR}")
    assert star.explain("EXECUTE cached").nodes("Mirror")
    star.set({"partials.max_mirror_size": 0})
    assert not star.explain("EXECUTE cached").nodes("Mirror")
    assert not as_stock(star, STAR).nodes("Mirror")


def test_a_dimension_that_is_known_to_be_too_large_is_not_mirrored(star):
    for limit in ({"partials.max_mirror_size": "16kB"},
                  {"work_mem": "64kB", "hash_mem_multiplier": 1}):
        assert not as_stock(star, STAR, limit).nodes("Mirror")


UNDERESTIMATED = """
    CREATE FUNCTION many(count int) RETURNS TABLE (k int, tag text) STABLE ROWS 1500
    LANGUAGE plpgsql AS $$ BEGIN
        RETURN QUERY SELECT n, 'tag ' || n % 3 FROM generate_series(1, count) n;
    END $$"""


@pytest.mark.parametrize("limit", [{"partials.max_mirror_size": "256kB"},
                                   {"work_mem": "256kB", "hash_mem_multiplier": 1}])
def test_a_dimension_far_beyond_its_estimate_is_joined_by_the_second_plan(star, limit):
    star.execute(UNDERESTIMATED)
    sql = "SELECT m.tag, sum(x) FROM facts JOIN many({}) m USING (k) GROUP BY 1"
    mirrored(star, sql.format(50_000), limit)
    plan = analyzed(star, sql.format(50_000), limit)
    assert gave_up(plan) == ["too large"]
    assert plan.nodes("Mirror")[0]["Plans"][0]["Actual Rows"] < 10_000
    assert gave_up(analyzed(star, sql.format(1000), limit)) == []
    mirrored(star, f"""SELECT o, (SELECT max(sum) FROM ({sql.format('o')}) s)
                       FROM unnest(ARRAY[100, 20000, 200]) o""", limit)


@pytest.mark.parametrize("dimension", [
    "SELECT * FROM dims WHERE k > (SELECT min(k) FROM dims) ORDER BY k OFFSET 3",
    "SELECT * FROM dims WHERE k NOT IN (SELECT k FROM twice WHERE k < 50)",
    "SELECT k, tag FROM dims UNION ALL SELECT k + 1, tag FROM twice",
    "SELECT k, max(tag) AS tag FROM facts JOIN dims USING (k) GROUP BY k",
    "WITH once AS MATERIALIZED (TABLE dims) TABLE once",
])
def test_a_subquery_serves_the_mirror_and_then_the_second_plan(star, dimension):
    """A cached plan outlives a change of work_mem."""
    sql = f"SELECT d.tag, sum(x) FROM facts JOIN ({dimension}) d USING (k) GROUP BY 1 ORDER BY 1"
    mirrored(star, sql)
    star.set(OURS)
    star.execute(f"DEALLOCATE ALL; PREPARE cached AS {sql}")
    expected = star.rows("EXECUTE cached")
    star.set({"work_mem": "64kB", "hash_mem_multiplier": 1})
    assert star.rows("EXECUTE cached") == expected
    assert "too large" in gave_up(star.explain("EXECUTE cached", analyze=True))


def test_a_summary_indexs_cells_are_looked_up(clusters):
    db = clusters["local"].coordinator
    db.execute("CREATE TABLE indexed AS SELECT k % 20 AS k, x FROM facts, generate_series(1, 5)")
    db.execute("VACUUM ANALYZE indexed")
    db.execute("CREATE INDEX ON indexed USING partials (k) INCLUDE (x)")
    plan = mirrored(db, """SELECT d.tag, sum(x) FROM indexed JOIN dims d USING (k) WHERE d.k < 9
                           GROUP BY 1""")
    assert "Summary Index" in plan.nodes("Fused Scan")[0]


def test_policies_hold_on_both_sides(star):
    star.execute("""
        CREATE ROLE clerk; GRANT SELECT ON facts, dims TO clerk;
        ALTER TABLE facts ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON facts USING (x <> 3);
        ALTER TABLE dims ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON dims USING (k <= 1400);
        SET ROLE clerk""")
    mirrored(star, STAR)
    assert analyzed(star, STAR).nodes("Mirror")[0]["Keys"] == 1200
    # The key would fail on the rows that the policy hides.
    mirrored(star, BY_TAG.format("f.k + 1 / (f.x - 3) = d.k"))


def test_a_cached_plan_checks_the_right_to_read_the_dimension(star):
    star.execute("CREATE ROLE clerk; GRANT SELECT ON facts TO clerk")
    star.set(OURS)
    star.execute(f"PREPARE cached AS {STAR}")
    assert star.explain("EXECUTE cached").nodes("Mirror")
    star.execute("SET ROLE clerk")
    assert star.error("EXECUTE cached").message_primary == "permission denied for table dims"


@contextlib.contextmanager
def logged(cluster, *settings):
    """Yields a function that returns what the first shard has logged since."""
    shard = cluster.shards[0]
    for setting in settings:
        shard.execute(f"ALTER DATABASE {shard.name} SET {setting}")
    start = len(shard.server.log())
    try:
        yield lambda: shard.server.log()[start:]
    finally:
        for setting in settings:
            shard.execute(f"ALTER DATABASE {shard.name} RESET {setting.split()[0]}")


def test_only_keys_and_labels_travel(clusters):
    with logged(clusters["bare"], "log_statement = 'all'") as log, undone(clusters["bare"]) as db:
        plan = analyzed(db, BY_TAG.format("f.k = d.k AND d.k < 1400"))
        assert plan.nodes("Mirror") and plan.rows_from_shards == 2 * 4
        assert "'{1,2,3,4,5,6,8," in log() and "tag" not in log()


def shards_plan(shard, sql, parameters):
    """The plan that a shard makes of a statement that is sent as postgres_fdw sends it."""
    explain = f"EXPLAIN (ANALYZE, TIMING off) DECLARE probe CURSOR FOR {sql}"
    result = shard.connection.pgconn.exec_params(explain.encode(), parameters)
    return "\n".join(result.get_value(row, 0).decode() for row in range(result.ntuples))


def test_few_keys_lead_a_shard_to_its_index(clusters):
    with undone(clusters["bare"]) as db:
        sql = "SELECT sum(100 / x) FROM facts JOIN dims d USING (k) WHERE d.k < 4"
        (remote, _) = mirrored(db, sql).remote_sql
    shard = clusters["bare"].shards[0]
    with shard.connection.transaction(force_rollback=True):
        shard.execute("CREATE INDEX by_key ON facts (k)")
        assert "by_key" in shards_plan(shard, remote, [b"{1,2,3}"])


def test_a_shard_with_the_library_fuses_its_lookups(clusters):
    with undone(clusters["library"]) as db, clusters["library"].shards[0].session() as shard:
        sql = analyzed(db, BY_TAG.format("f.small = d.small")).remote_sql[0]
        keys, labels = (",".join(str(n % cycle) for n in range(KEYS)) for cycle in (KEYS, 4))
        plan = shards_plan(shard, sql, [f"{{{keys}}}".encode(), f"{{{labels}}}".encode()])
    assert "Fused Scan" in plan and "$1" not in plan, plan[:2000]


@pytest.mark.parametrize("partition_by, bounds", [
    ("HASH (k)", [f"WITH (MODULUS 3, REMAINDER {n})" for n in range(3)]),
    ("RANGE (k)", ["FROM (MINVALUE) TO (1000)", "FROM (2000) TO (2500)", None]),
    ("LIST (short)", ["IN ('v1', 'v2')", "IN ('v3', NULL)", None]),
])
@pytest.mark.parametrize("layout", ["local", "bare"])
def test_a_mirror_prunes_partitions_by_its_keys(clusters, layout, partition_by, bounds):
    key = partition_by.split("(")[1][:-1]
    cluster = clusters[layout]
    columns = "k int, short varchar(9), x int"
    with undone(cluster) as db:
        db.execute(f"CREATE TABLE parted ({columns}) PARTITION BY {partition_by}")
        for number, bound in enumerate(bounds):
            table = f"TABLE parted_{number} PARTITION OF parted "
            table += f"FOR VALUES {bound}" if bound else "DEFAULT"
            if cluster.shards:
                cluster.shards[0].execute(f"""DROP TABLE IF EXISTS parted_{number};
                                              CREATE TABLE parted_{number} ({columns})""")
                table = f"FOREIGN {table} SERVER shard0"
            db.execute(f"CREATE {table}")
        db.execute("""CREATE TEMP TABLE copied AS SELECT k, short, x FROM facts;
                      INSERT INTO parted TABLE copied;
                      ANALYZE parted""")
        for keys in "1", "3", "1500", "2001", "2, 2600", "1, 3, 4, 6, 1200, 2400":
            # The planner takes the dimension for large, so that it is worth a mirror.
            join_sql = f"""FROM parted f JOIN dims d USING ({key})
                           WHERE (d.k IN ({keys}))::int::boolean"""
            sql = f"SELECT d.tag, count(*), sum(x) {join_sql} GROUP BY 1"
            mirrored(db, sql, {"enable_nestloop": "off"})
            holding = db.value(f"SELECT count(DISTINCT f.tableoid) {join_sql}")
            plan = analyzed(db, sql, {"enable_nestloop": "off"})
            assert holding == sum(node["Actual Loops"] > 0 for node in plan.nodes()
                                  if "Remote SQL" in node
                                  or node.get("Relation Name", "").startswith("parted_")), plan


def test_direct_reads_of_a_mirrored_join_fail_over_and_hedge(db):
    with twin_databases() as twins:
        cluster = join(db, *twins)
        db.execute(f"""CREATE TABLE items AS SELECT n AS item, n % 3 AS kind
                       FROM generate_series(0, {ROWS_PER_SHARD}) n; ANALYZE items""")
        sql = """SELECT kind, count(*), sum(amount / (item + 1)) FROM sales JOIN items USING (item)
                 GROUP BY 1"""
        expected = sorted(db.rows(sql))
        mirrored(db, sql)
        assert answerers(db, sql) == ["shard0", "shard1"]
        with stalled(cluster.shards[1]), db.settings({"partials.hedge_after": "10ms"}):
            assert answerers(db, sql)[1] == "replica1"
            assert sorted(db.rows(sql)) == expected
        with nobody() as host:
            point(db, "shard0", host)
            assert answerers(db, sql) == ["replica0", "shard1"]
            assert sorted(db.rows(sql)) == expected


def test_a_database_at_the_first_release_mirrors_once_it_is_updated():
    with loaded("bare", version="0.1.0") as cluster:
        db = cluster.coordinator
        assert not as_stock(db, STAR).nodes("Mirror")
        db.execute("ALTER EXTENSION partials UPDATE")
        mirrored(db, STAR)


@pytest.mark.parametrize("sql", [
    "SELECT 'x'::partials_mirror",
    "SELECT partials_mirror_has(NULL, 1)",
    "SELECT count(*) FROM facts WHERE partials_mirror_has((SELECT NULL::partials_mirror), k)",
    """SELECT count(*) FROM (TABLE facts OFFSET 0) f
       WHERE partials_mirror_has((SELECT NULL::partials_mirror), k)""",
])
def test_sql_cannot_make_a_mirror(star, sql):
    star.set(OURS)
    assert star.error(sql).sqlstate == "0A000"
