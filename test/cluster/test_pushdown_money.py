"""Money has the decimals of the session's lc_monetary, whatever a shard's may be."""
import subprocess

import pytest

from harness import Cluster, Server, scratch
from pushing import REQUIRE, pushed

DECIMALS = {"whole": 0, "mills": 3}
CURRENCY = """LC_MONETARY
int_curr_symbol "XXX "
currency_symbol "{name}"
mon_decimal_point ","
mon_thousands_sep "."
mon_grouping 3
positive_sign ""
negative_sign "-"
int_frac_digits {decimals}
frac_digits {decimals}
p_cs_precedes 1
p_sep_by_space 0
n_cs_precedes 1
n_sep_by_space 0
p_sign_posn 1
n_sign_posn 1
END LC_MONETARY
"""
COLUMNS = "id integer, fee money, price numeric"
ROWS = """SELECT n, NULLIF(n * 137 - 900, 59)::money / 100, n * 1.2345 - 7
          FROM generate_series(1, 40) n
          UNION ALL VALUES (0, '90000000000000000.01'::money, NULL::numeric)"""
QUERIES = [
    "SELECT id % 3, sum(fee), min(fee), max(fee), avg(fee::numeric) FROM {} GROUP BY 1",
    "SELECT fee::numeric, price::money, id::money, id::bigint::money, count(*) FROM {} "
    "GROUP BY 1, 2, 3, 4",
    "SELECT sum(price::money), sum(id * '12'::money), count(DISTINCT (id / 9)::money) FROM {}",
    "SELECT count(*), sum(id) FROM {} WHERE fee::numeric > 2 AND fee > price::money",
    """SELECT count(*) FILTER (WHERE fee < '3'), count(*) FILTER (WHERE id::money IN ('3', '4')),
              sum(CASE WHEN id > 9 THEN (SELECT 5)::money ELSE fee END) FROM {}"""]


@pytest.fixture(scope="module")
def shop():
    locales = scratch.directory("locales")
    for name, decimals in DECIMALS.items():
        # It warns of the categories that it has to make up.
        subprocess.run(["localedef", "--force", "--quiet", "-f", "UTF-8", locales / name],
                       input=CURRENCY.format(name=name, decimals=decimals), text=True, check=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOCPATH", str(locales))
        server = Server()
    with server:
        shards = [server.create_database(extension=False) for _ in range(2)]
        db = server.create_database()
        Cluster(db, shards).create_table("sharded", COLUMNS, "LIST ((id % 2))",
                                         ["FOR VALUES IN (0)", "FOR VALUES IN (1)"])
        db.execute(f"CREATE TABLE plain ({COLUMNS}); INSERT INTO plain {ROWS}")
        db.execute("INSERT INTO sharded TABLE plain")
        db.execute(f"ALTER DATABASE {shards[1].name} SET lc_monetary = mills")
        yield db


@pytest.fixture
def db(shop):
    with shop.session() as session:
        session.set(REQUIRE | {"partials.fused_scan": "off"})
        yield session


@pytest.mark.parametrize("sql", QUERIES)
def test_a_cached_plan_answers_as_a_local_table_does(db, sql):
    db.execute(f"""SET plan_cache_mode = force_generic_plan;
                   PREPARE sharded AS {sql.format("sharded")};
                   PREPARE plain AS {sql.format("plain")}""")
    for locale in "C", *DECIMALS:
        db.set({"lc_monetary": locale})
        assert set(db.text_rows("EXECUTE sharded")) == set(db.text_rows("EXECUTE plain")), locale


def test_too_much_money_is_an_error(db):
    assert db.error("SELECT max((price * 1e19)::money) FROM sharded").sqlstate == "22003"


def test_an_array_of_amounts_is_not_spelt_by_a_shard(db):
    sql = "SELECT ARRAY[price::money], count(*) FROM sharded GROUP BY 1"
    assert "ARRAY" not in pushed(db, sql).remote_sql[0]
