"""The extension works wherever it is installed, whenever, and whatever the caller's search_path."""
import pytest

from frozen import FROZEN

# Each takes another route through the planner. `{0}` is the extension's schema.
REPORTS = {
    "sums": "SELECT g, count(*), avg(x), stddev(x), max(x), var_pop(f)::real, sum(f)",
    "weighted": "SELECT g, count(DISTINCT x), percentile_cont(0.5) WITHIN GROUP (ORDER BY f)",
    "states": """SELECT g, {0}.avg_of({0}.summarize(x)), {0}.median_of({0}.tally(f)),
                        {0}.summarize_pair(f, id)::text""",
}
VIEWS = [f"public.{report}_{table}" for report in REPORTS for table in ("sharded", "here")]
COLUMNS = "id integer, g integer, x numeric, f float8"
STOCK = {"partials.pushdown": "off", "partials.fused_scan": "off"}


def load(cluster):
    cluster.create_table("sharded", COLUMNS, "HASH (id)")
    cluster.coordinator.execute(f"""
        CREATE TABLE here ({COLUMNS});
        INSERT INTO here SELECT i, i % 2, i % 16 / 4.0, i % 8 FROM generate_series(1, 4096) AS i;
        INSERT INTO sharded TABLE here;
        ANALYZE here""")


def create_views(db, schema):
    for report, select in REPORTS.items():
        for table in ("sharded", "here"):
            db.execute(f"""CREATE OR REPLACE VIEW public.{report}_{table} AS
                           {select.format(schema)} FROM public.{table} GROUP BY g ORDER BY g""")


def answers(db):
    return {view: db.text_rows(f"TABLE {view}") for view in VIEWS}


def assert_split_and_right(db, expected):
    assert answers(db) == expected
    assert db.explain("TABLE public.sums_here").nodes("Fused Scan")
    for report in REPORTS:
        sent = db.explain(f"TABLE public.{report}_sharded").remote_sql
        assert sent and all("GROUP BY" in sql for sql in sent), report


@pytest.fixture
def loaded(make_cluster):
    """A cluster with the extension everywhere, and stock's answers."""
    cluster = make_cluster(shards=2, extension=True)
    load(cluster)
    create_views(cluster.coordinator, "public")
    with cluster.coordinator.settings(STOCK):
        return cluster, answers(cluster.coordinator)


@pytest.mark.parametrize("how", ["created", "moved"])
def test_in_another_schema(loaded, how):
    cluster, expected = loaded
    schema = '"Odd ""schema"" %s"'
    for db in (cluster.coordinator, *cluster.shards):
        db.execute(f"CREATE SCHEMA {schema}")
        db.execute(f"ALTER EXTENSION partials SET SCHEMA {schema}" if how == "moved" else
                   f"DROP EXTENSION partials CASCADE; CREATE EXTENSION partials SCHEMA {schema}")
    db = cluster.coordinator
    create_views(db, schema)
    cluster.add_server("spare", cluster.shards[0])
    db.execute(f"SELECT {schema}.partials_add_replica('shard0', 'spare')")
    assert_split_and_right(db, expected)
    assert db.value("SELECT count(*) FROM pg_proc WHERE pronamespace = 'public'::regnamespace "
                    "AND proname NOT LIKE 'postgres\\_fdw%'") == 0


def test_dropped_and_created_again_under_a_live_session(loaded):
    cluster, expected = loaded
    db = cluster.coordinator
    built_in = [view for view in VIEWS if "states" not in view]
    for number, view in enumerate(built_in):
        db.execute(f"PREPARE report_{number} AS TABLE {view}")

    def assert_built_ins_work():
        for number, view in enumerate(built_in):
            assert db.text_rows(f"EXECUTE report_{number}") == expected[view]
            assert db.text_rows(f"TABLE {view}") == expected[view]

    assert_built_ins_work()
    db.execute("BEGIN; DROP EXTENSION partials CASCADE")
    assert_built_ins_work()
    db.execute("ROLLBACK")
    assert_split_and_right(db, expected)

    with db.session() as other:
        for session in (db, other):
            session.execute("DROP EXTENSION partials CASCADE")
            assert_built_ins_work()
            session.execute("CREATE EXTENSION partials")
            create_views(db, "public")
            assert_built_ins_work()
            assert_split_and_right(db, expected)


# Gives the schema `trap` a double of each of the extension's functions and tables, and of each
# built-in function and operator on numbers and text. Every double fails when it is used.
SET_TRAPS = """
    CREATE SCHEMA trap;
    GRANT USAGE ON SCHEMA trap TO PUBLIC;
    SET check_function_bodies = off;
    DO $$
    DECLARE
        plain oid[] = '{int4,int8,numeric,float4,float8,text,name,oid,bool}'::regtype[];
        not_for_sql oid[] = ARRAY['internal', 'cstring', 'event_trigger', '"any"']::regtype[];
        original record;
    BEGIN
        FOR original IN
            SELECT proname, oidvectortypes(proargtypes) AS arguments, prorettype::regtype AS result
            FROM pg_proc
            WHERE NOT (proargtypes || prorettype) && not_for_sql
              AND (pronamespace = 'public'::regnamespace AND proname NOT LIKE 'postgres\\_fdw%'
                   OR pronamespace = 'pg_catalog'::regnamespace AND prorettype = ANY (plain)
                      AND proargtypes::oid[] <@ plain)
        LOOP
            EXECUTE format('CREATE FUNCTION trap.%I(%s) RETURNS %s LANGUAGE sql IMMUTABLE AS %L',
                           original.proname, original.arguments, original.result, 'trapped');
        END LOOP;
        FOR original IN
            SELECT oprname, oprleft::regtype AS left, oprright::regtype AS right, oprcode
            FROM pg_operator WHERE ARRAY[oprleft, oprright, oprresult] <@ plain
        LOOP
            EXECUTE format('CREATE OPERATOR trap.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = %s)',
                           original.oprname, original.left, original.right,
                           'trap.' || (SELECT proname FROM pg_proc WHERE oid = original.oprcode));
        END LOOP;
    END $$;
    CREATE DOMAIN trap.numeric AS boolean;
    CREATE DOMAIN trap.text AS boolean;
    CREATE DOMAIN trap.bytea AS boolean;
    CREATE DOMAIN trap.numeric_summary AS boolean;
    CREATE TABLE trap.sharded ();
    CREATE TABLE trap.partials_splits ();
    CREATE TABLE trap.partials_replica_declarations ()"""


@pytest.mark.parametrize("direct_reads", ["off", "on"])
def test_an_ordinary_user_with_a_hostile_search_path(loaded, direct_reads):
    cluster, expected = loaded
    db = cluster.coordinator
    cluster.add_server("spare", cluster.shards[0])
    for each in (db, cluster.shards[0]):
        each.execute(SET_TRAPS)
        each.execute(f"ALTER DATABASE {each.name} SET search_path = trap, pg_temp, pg_catalog")
    db.execute("""
        CREATE ROLE visitor LOGIN;
        GRANT SELECT ON ALL TABLES IN SCHEMA public TO visitor;
        CREATE EXTENSION intagg SCHEMA public;
        ALTER SERVER shard0 OPTIONS (SET extensions 'partials, intagg');
        ALTER SERVER shard1 OPTIONS (SET extensions 'partials, intagg');
        CREATE AGGREGATE joined(integer[]) (SFUNC = array_cat, STYPE = integer[]);
        ALTER AGGREGATE joined(integer[]) OWNER TO visitor;
        ALTER AGGREGATE int_array_aggregate(integer) OWNER TO visitor;
        ALTER SERVER shard0 OWNER TO visitor;
        ALTER SERVER spare OWNER TO visitor""")

    with db.session("visitor") as visitor:
        assert "trapped" in visitor.error("SELECT 1.0 + 1.0").message_primary
        visitor.execute(f"SET partials.direct_reads = {direct_reads}")
        assert_split_and_right(visitor, expected)
        visitor.execute("""
            SELECT public.partials_add_replica('shard0', 'spare');
            SELECT public.partials_declare_split('public.int_array_aggregate(integer)',
                                                 'public.joined(integer[])')""")
        assert visitor.rows("TABLE public.partials_replicas") == [("shard0", "spare", 1, True)]
        assert visitor.column("""SELECT pushed FROM public.partials_explain(
            'SELECT public.int_array_aggregate(id) FROM public.sharded')""") == [True, True]
        assert_split_and_right(visitor, expected)
        for state in FROZEN:
            assert visitor.text_rows(f"SELECT %s::public.{state.type}", [state.text]) == [
                (state.text,)]


def test_what_a_user_left_in_the_schema_does_not_run_during_installation(db):
    db.execute("DROP EXTENSION partials")
    db.execute("""
        CREATE FUNCTION format(text, VARIADIC text[]) RETURNS text
            LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped''; END';
        CREATE FUNCTION joined(text, text) RETURNS text
            LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped''; END';
        CREATE OPERATOR || (LEFTARG = text, RIGHTARG = text, FUNCTION = joined)""")
    db.execute("CREATE EXTENSION partials")
    assert db.value("SELECT median_of(tally(7))") == 7
