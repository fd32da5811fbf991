"""What a summary index costs: writes, size, the build and vacuums."""
import itertools
import re
import time
from collections.abc import Callable
from pathlib import Path

from bench.runner import Action, Bench, Query
from harness import Database, scratch
from harness.commands import run as run_program

COLUMNS = """id bigint, placed timestamptz, customer integer, region text, status text,
             amount numeric(12,2)"""
INDEX = "CREATE INDEX {0}_summary ON {0} USING partials (region, status) INCLUDE (amount, placed)"
SIX = """SELECT region, count(amount), sum(amount), min(amount), max(amount), avg(amount),
                stddev(amount) FROM orders GROUP BY region"""
ONE_ROW = """
\\set n random(1, 1000000)
INSERT INTO {} VALUES (:n, now(), :n, 'region 7', 'paid', :n / 100.0)
"""
CLIENTS = 8


def orders(first: int, last: int, in_a_year: int) -> str:
    """In time order, with 20 regions and 4 statuses in no order."""
    return f"""
        SELECT i, timestamptz '2025-01-01' + i * (interval '8760 hours' / {in_a_year}),
               (random() * 1e6)::int, 'region ' || (random() * 20 + 0.5)::int,
               (ARRAY['new', 'paid', 'sent', 'done'])[(random() * 4 + 0.5)::int],
               (random() * 99999 + 1)::int * 0.01
        FROM generate_series({first}::bigint, {last}) AS i"""


def seconds(db: Database, sql: str) -> float:
    start = time.perf_counter()
    db.execute(sql)
    return time.perf_counter() - start


def writing(bench: Bench, db: Database, name: str, write: Callable[[str], float]) -> None:
    """Each run starts from a vacuumed table, so that the index has summaries to look after."""
    def into(table: str) -> float:
        db.execute(f"TRUNCATE {table}; INSERT INTO {table} SELECT * FROM sample LIMIT 10000")
        db.execute(f"VACUUM {table}")
        return write(table)

    bench.compare(name, ours=Action("with the index", lambda: into("indexed")),
                  baseline=Action("no index", lambda: into("plain")), at_most=1.15)


def writes(bench: Bench) -> None:
    db = bench.database()
    files = scratch.directory("upkeep")
    rows = bench.rows(200_000)
    db.execute(f"""
        CREATE TABLE sample ({COLUMNS}); CREATE TABLE plain ({COLUMNS});
        CREATE TABLE indexed ({COLUMNS}); {INDEX.format("indexed")};
        INSERT INTO sample {orders(1, rows, rows)};
        COPY sample TO '{files}/rows'""")
    writing(bench, db, "COPY", lambda table: seconds(db, f"COPY {table} FROM '{files}/rows'"))
    writing(bench, db, f"single-row inserts from {CLIENTS} clients",
            lambda table: insert_singly(db, table, files / "script", bench.rows(2000)))


def insert_singly(db: Database, table: str, script: Path, each: int) -> float:
    script.write_text(ONE_ROW.format(table))
    report = run_program(db.server.program("pgbench"), "--no-vacuum", "--protocol=prepared",
                         f"--client={CLIENTS}", f"--transactions={each}", "--file", script, db.dsn)
    (rate,) = re.findall(r"tps = ([\d.]+)", report)
    return CLIENTS * each / float(rate)


def building(bench: Bench) -> None:
    db = bench.database(settings={"shared_buffers": "3GB"})
    rows = bench.rows(20_000_000)
    with bench.step("loading orders"):
        db.execute(f"""SELECT setseed(0.25); CREATE TABLE orders ({COLUMNS});
                       INSERT INTO orders {orders(1, rows, rows)}""")
        db.execute("VACUUM ANALYZE orders")
        db.execute(INDEX.format("orders"))
    share = db.value("""SELECT 100.0 * size / pg_relation_size('orders')
                        FROM partials_index_status('orders_summary') WHERE covered = 1""")
    bench.figure("size of the index", float(share), "% of the table", at_most=2)

    def build() -> float:
        db.execute("DROP INDEX orders_summary")
        return seconds(db, INDEX.format("orders"))

    scan = Query("a fused scan", db, SIX, {"partials.summary_index": "off"})
    assert scan.plan().nodes("Fused Scan")
    bench.compare("CREATE INDEX", ours=Action("the build", build), baseline=scan, at_most=3)

    appended = max(rows // 100, 1)
    starts = itertools.count(rows + 1, appended)

    def vacuum() -> float:
        first = next(starts)
        db.execute(f"INSERT INTO orders {orders(first, first + appended - 1, rows)}")
        taken = seconds(db, "VACUUM orders")
        assert db.value("SELECT covered FROM partials_index_status('orders_summary')") == 1
        return taken

    bench.compare("the whole VACUUM after a 1% append", ours=Action("VACUUM", vacuum),
                  baseline=Action("the build", build), at_most=0.1)


def run(bench: Bench) -> None:
    writes(bench)
    building(bench)
