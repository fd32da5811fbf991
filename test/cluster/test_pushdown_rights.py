"""A pushed query has the rights, and sees the rows, that stock PostgreSQL would give it."""
import pytest

from harness.fixtures import fresh_cluster
from pushing import pushed

DENIED = "42501"


@pytest.fixture(scope="module")
def cluster():
    with fresh_cluster(2) as made:
        made.coordinator.execute("CREATE ROLE ann LOGIN; CREATE ROLE bo")
        yield made


@pytest.fixture
def owner(cluster):
    cluster.create_table("pay", "id integer, team text, salary integer, secret text", "HASH (id)")
    with cluster.coordinator.session() as session:
        session.execute("""
            INSERT INTO pay SELECT n, CASE WHEN n <= 10 THEN 'ann' ELSE 'bo' END, n * 10,
                                   CASE WHEN n <= 10 THEN n::text ELSE 'hidden' END
            FROM generate_series(1, 30) n""")
        yield session
    cluster.coordinator.execute("""DROP TABLE pay CASCADE;
                                   DROP USER MAPPING IF EXISTS FOR ann SERVER shard0;
                                   DROP USER MAPPING IF EXISTS FOR ann SERVER shard1""")
    cluster.on_shards("DROP TABLE pay")


@pytest.fixture
def ann(owner):
    with owner.session("ann") as session:
        yield session


def test_column_privileges(owner, ann):
    assert ann.error("SELECT count(*) FROM pay").sqlstate == DENIED
    owner.execute("GRANT SELECT (id, team) ON pay TO ann")
    pushed(ann, "SELECT team, avg(id) FROM pay GROUP BY team")
    for sql in ("SELECT avg(salary) FROM pay", "SELECT count(*) FILTER (WHERE salary > 9) FROM pay",
                "SELECT count(*) FROM pay GROUP BY salary"):
        assert ann.error(sql).sqlstate == DENIED
        assert ann.error("SELECT * FROM partials_explain(%s)", [sql]).sqlstate == DENIED


@pytest.mark.parametrize("function, sql", [
    ("avg(integer)", "SELECT avg(salary) FROM pay"),
    ("abs(integer)", "SELECT sum(abs(salary)) FROM pay"),
    ("md5(text)", "SELECT count(*) FROM pay GROUP BY md5(team)"),
    ("date_trunc(text, timestamptz)",
     "SELECT count(*) FROM pay WHERE date_trunc('day', to_timestamp(id)) < now()")])
def test_execute_privileges(owner, ann, function, sql):
    owner.execute("GRANT SELECT ON pay TO ann")
    ann.execute(f"SET partials.pushdown = require; PREPARE q AS {sql}; EXECUTE q")
    owner.execute(f"REVOKE EXECUTE ON FUNCTION {function} FROM PUBLIC")
    ann.execute("RESET partials.pushdown")
    assert ann.error(sql).sqlstate == DENIED
    assert ann.error("EXECUTE q").sqlstate == DENIED
    owner.execute(f"GRANT EXECUTE ON FUNCTION {function} TO PUBLIC")


@pytest.mark.parametrize("protection", [
    """ALTER TABLE pay ENABLE ROW LEVEL SECURITY; GRANT SELECT ON pay TO ann;
       CREATE POLICY own ON pay USING (md5(md5(md5(team))) = md5(md5(md5(current_user))));
       CREATE VIEW mine AS TABLE pay; ALTER VIEW mine OWNER TO ann""",
    """CREATE VIEW mine WITH (security_barrier) AS
           SELECT * FROM pay WHERE md5(md5(md5(team))) = md5(md5(md5(current_user)));
       GRANT SELECT ON mine TO ann"""], ids=["policy", "barrier"])
def test_hidden_rows_are_neither_counted_nor_shown_in_errors(owner, ann, protection):
    owner.execute(protection)
    assert ann.row("SELECT count(*), sum(salary) FROM mine") == (10, 550)
    assert ann.value("SELECT sum(secret::integer) FROM mine") == 55
    assert ann.value("SELECT count(*) FROM mine WHERE secret::integer > 5") == 5


def test_policies_are_pushed_and_follow_the_role(owner):
    owner.execute("""
        ALTER TABLE pay ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON pay USING (team = current_user);
        GRANT SELECT ON pay TO ann, bo;
        SET partials.pushdown = require; PREPARE q AS SELECT count(*), avg(id) FROM pay""")
    for role, count in ("ann", 10), ("bo", 20), ("postgres", 30):
        owner.execute(f"SET ROLE {role}")
        assert owner.row("EXECUTE q")[0] == count


def test_a_view_uses_its_owners_user_mapping(cluster, owner, ann):
    for number in range(2):
        owner.execute(f"""CREATE USER MAPPING FOR ann SERVER shard{number}
                          OPTIONS (user 'reader', password_required 'false')""")
    cluster.on_shards("""CREATE ROLE reader LOGIN; GRANT SELECT ON pay TO reader;
                         ALTER TABLE pay ENABLE ROW LEVEL SECURITY;
                         CREATE POLICY few ON pay USING (id <= 3)""")
    owner.execute("CREATE VIEW everyone AS TABLE pay; GRANT SELECT ON pay, everyone TO ann")
    ann.execute("SET partials.pushdown = require")
    assert ann.value("SELECT count(*) FROM pay") == 3
    assert ann.value("SELECT count(*) FROM everyone") == 30
    both = "SELECT count(*) FROM (TABLE pay UNION ALL TABLE everyone) both_ways"
    assert ann.value(both) == 33
    ann.execute("RESET partials.pushdown")
    assert ann.value("SELECT count(*) FROM pay JOIN everyone USING (id)") == 3
    assert ann.value("SELECT count(*) FROM everyone JOIN pay USING (id)") == 3


def test_a_transaction_sees_its_own_writes(owner):
    owner.execute("SET partials.pushdown = require; BEGIN; DELETE FROM pay WHERE id > 3")
    assert owner.value("SELECT sum(id) FROM pay") == 6
    owner.execute("SAVEPOINT s; INSERT INTO pay (id) VALUES (100)")
    assert owner.value("SELECT sum(id) FROM pay") == 106
    owner.execute("ROLLBACK TO s")
    assert owner.value("SELECT sum(id) FROM pay") == 6
    owner.execute("ROLLBACK")
    assert owner.value("SELECT count(*) FROM pay") == 30
