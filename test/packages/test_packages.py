"""Each way of getting the extension ends in the README's first query. All build the last commit."""
import os

import pytest

from harness import CHECKOUT, Installation, Server
from harness.commands import JOBS, run
from harness.manual import DATABASE, Psql, blocks
from harness.release import extension_version, system_release

LAST_RELEASE = "7cf871300530cde8c510b56c0178c122ef087813"  # 0.1.0

SHOP = """
    CREATE TABLE orders AS
    SELECT n AS id, n % 4 AS region, (n % 997 / 4.0)::numeric(12,2) AS amount, n / 7.0::float8 AS kg
    FROM generate_series(1, 50000) n;
    ANALYZE orders;
    CREATE TABLE daily AS
    SELECT id / 1000 AS day, summarize(amount) AS amount, summarize(kg) AS kg,
           summarize_pair(kg, id) AS pair, tally(amount) AS amounts, tally(region::text) AS regions
    FROM orders GROUP BY day;
    CREATE MATERIALIZED VIEW overall AS SELECT combine(amount) AS amount FROM daily;

    CREATE EXTENSION postgres_fdw;
    CREATE SERVER dead FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '{host}', port '1');
    CREATE SERVER standby FOREIGN DATA WRAPPER postgres_fdw
        OPTIONS (host '{host}', dbname 'shop', extensions 'partials');
    CREATE USER MAPPING FOR postgres SERVER dead;
    CREATE USER MAPPING FOR postgres SERVER standby OPTIONS (user 'postgres');
    SELECT partials_add_replica('dead', 'standby');
    CREATE TABLE sharded (LIKE orders) PARTITION BY RANGE (id);
    CREATE FOREIGN TABLE shard PARTITION OF sharded DEFAULT
        SERVER dead OPTIONS (table_name 'orders');

    CREATE AGGREGATE largest(integer) (STYPE = integer, SFUNC = int4larger);
    SELECT partials_declare_split('largest(integer)', 'largest(integer)')"""

REPORTS = {
    "table": "SELECT region, avg(amount), stddev(amount) FROM orders GROUP BY 1 ORDER BY 1",
    "builders": "SELECT summarize(amount)::bytea, summarize(kg), tally(region) FROM orders",
    "rollup": """SELECT avg(amount), stddev(kg), corr(pair), median(amounts), combine(regions)
                 FROM daily""",
    "view": "TABLE overall",
    "failover": "SELECT region, avg(amount), stddev(amount) FROM sharded GROUP BY 1 ORDER BY 1",
    "replicas": "TABLE partials_replicas",
    "splits": "TABLE partials_splits",
}


@pytest.fixture
def installed():
    return Installation(system_release())


def build_package(checkout):
    (built,) = [checkout / path for path in run(checkout / "scripts/deb").splitlines()
                if f"postgresql-{system_release().major}-" in path]
    return built


@pytest.fixture(scope="module")
def package():
    return build_package(CHECKOUT)


@pytest.fixture
def released_package(tmp_path):
    run("git", "clone", CHECKOUT, tmp_path)
    run("git", "checkout", LAST_RELEASE, cwd=tmp_path)
    return build_package(tmp_path)


def install(package, installed):
    """The private root has no other package, so the dependencies are the system's."""
    run("dpkg", f"--root={installed.root}", f"--log={installed.root}/dpkg.log", "--force-depends",
        "--force-not-root", "--force-bad-path", "--install", package)


def answers(db):
    return {name: db.text_rows(sql) for name, sql in REPORTS.items()}


def assert_indexed_and_right(db, expected):
    db.execute("VACUUM ANALYZE orders")
    assert "Ranges Read from Heap: 0" in db.explain_text(REPORTS["table"], "ANALYZE")
    assert answers(db) == expected


def assert_first_query_runs(installed):
    (first,) = blocks((CHECKOUT / "README.md").read_text())
    with Server(installed=installed, preload=False) as server:
        server.create_database(DATABASE, extension=False)
        with Psql(server) as psql:
            assert psql.run(first["sql"]) == first["output"]


def make_and_install(source, installed):
    run("make", f"-j{JOBS}", cwd=source)
    run("make", "install", f"DESTDIR={installed.root}", cwd=source)


def test_pgxn_archive(installed, tmp_path):
    run("unzip", CHECKOUT / run(CHECKOUT / "scripts/dist"), cwd=tmp_path)
    source = tmp_path / f"partials-{extension_version()}"
    assert (source / "META.json").is_file()
    make_and_install(source, installed)
    assert_first_query_runs(installed)


def test_git_clone_with_installcheck_and_uninstall(installed, tmp_path):
    run("git", "clone", CHECKOUT.as_uri(), tmp_path)
    make_and_install(tmp_path, installed)
    assert_first_query_runs(installed)
    with Server(installed=installed, preload=False) as server:
        run("make", "installcheck", cwd=tmp_path,
            env={**os.environ, "PGHOST": server.host, "PGPORT": str(server.port),
                 "PGUSER": "postgres"})
    assert run("git", "status", "--porcelain", cwd=tmp_path) == ""
    run("make", "uninstall", "clean", f"DESTDIR={installed.root}", cwd=tmp_path)
    assert not list(installed.root.rglob("partials*"))
    assert run("git", "status", "--porcelain", "--ignored", cwd=tmp_path) == ""


def test_debian_package(installed, package):
    dependencies = run("dpkg-deb", "--field", package, "Depends").split(", ")
    assert {each.split()[0] for each in dependencies} <= {
        f"postgresql-{installed.major}", "libc6", "libgcc-s1", "libstdc++6", "libpq5"}
    assert run("dpkg-deb", "--field", package, "Version") == f"{extension_version()}-1"
    install(package, installed)
    manual = installed.root / f"usr/share/doc/postgresql-{installed.major}-partials"
    assert all((manual / page).is_file() for page in ("CHANGELOG.md", "docs/sharding.md"))
    assert_first_query_runs(installed)


def test_debian_package_over_the_last_release(installed, package, released_package):
    install(released_package, installed)
    with Server(installed=installed, preload=False,
                settings={"session_preload_libraries": "partials"}) as server:
        old = server.create_database(DATABASE)
        old.execute(SHOP.format(host=server.host))
        expected = answers(old)
        assert old.explain(REPORTS["table"]).nodes("Fused Scan")

        install(package, installed)
        assert answers(old) == expected
        with old.session() as db:
            assert db.value("SELECT extversion FROM pg_extension "
                            "WHERE extname = 'partials'") == "0.1.0"
            assert answers(db) == expected

            # The workers of a session that stayed open load the new library.
            old.force_parallel()
            assert old.explain(REPORTS["table"]).nodes("Gather")
            assert "older partials library" in old.error(REPORTS["table"]).message_primary
            assert old.error("ALTER EXTENSION partials UPDATE").sqlstate == "42883"

            db.execute("ALTER EXTENSION partials UPDATE")
            assert answers(db) == expected
            db.execute("CREATE INDEX ON orders USING partials (region) INCLUDE (amount)")
            assert_indexed_and_right(db, expected)
        for report in ("rollup", "table"):
            assert "could not find function" in old.error(REPORTS[report]).message_primary
        old.close()

        run(server.program("pg_dump"), "--file", server.directory / "dump", server.dsn(DATABASE))
        with server.create_database(extension=False) as restored:
            run(server.program("psql"), "-X", "--set=ON_ERROR_STOP=1", "--file",
                server.directory / "dump", restored.dsn)
            assert_indexed_and_right(restored, expected)
