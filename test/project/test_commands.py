"""The demo, the benchmarks and their publication run, at a size too small to say much of speed."""
import json
import re
import subprocess
from xml.etree import ElementTree

import pytest

from bench.runner import Action, Bench, Query
from bench.runner.figures import CHART, publish
from bench.runner.session import Options
from harness import CHECKOUT, Installation
from harness.commands import CommandFailed, run
from harness.release import system_release

TOPICS = sorted(file.stem for file in CHECKOUT.glob("bench/[a-z]*.py"))


def test_the_demo_moves_totals_and_opens_a_prompt():
    output = run(CHECKOUT / "scripts/demo", "--orders", "8000", "--psql",
                 input="SELECT 'rows: ' || count(*) FROM orders;")
    assert re.search(r"^Average of the shards' averages .* WRONG$", output, re.MULTILINE)
    assert re.search(r"^Shards, stock postgres_fdw +[\d.]+ +8,000 .* exact$", output, re.MULTILINE)
    assert re.search(r"^Shards, partials +[\d.]+ +16 .* exact$", output, re.MULTILINE)
    assert "rows: 8000" in output


@pytest.mark.parametrize("topic", TOPICS)
def test_a_benchmark_runs(topic, tmp_path):
    run(CHECKOUT / "scripts/bench", topic, "--scale", "0.002", "--runs", "1",
        "--json", tmp_path / "run.json")
    assert json.loads((tmp_path / "run.json").read_text())["results"]


def bench_session(citus=None):
    return Bench("sums", Options(scale=1, runs=3, only="", citus=citus, timing_lock=None))


def test_medians_reach_the_chart_and_the_marked_tables(tmp_path):
    ours = iter([9.0, 0.1, 0.5, 0.2])
    with bench_session() as bench:
        bench.compare("a < b", ours=Action("partials", lambda: next(ours)),
                      baseline=Action("stock", lambda: 1.0), at_least=6, headline=True)
        bench.figure("a state", 41, "bytes", at_most=48)
    (tmp_path / "run.json").write_text(json.dumps(
        {"conditions": "Two cores", "results": [each.record() for each in bench.results]}))
    region = "<!-- figures: {} -->\nstale\n<!-- end of figures -->\n".format
    (tmp_path / "docs").mkdir()
    (tmp_path / "README.md").write_text(region("headline"))
    (tmp_path / "docs/page.md").write_text(region("sums") + region("other"))

    publish(tmp_path / "run.json", tmp_path)

    assert "| a < b | stock | 1,000 ms | 200 ms | 5.0× |" in (tmp_path / "README.md").read_text()
    page = (tmp_path / "docs/page.md").read_text()
    assert "| 5.00× as fast as stock | at least 6: MISSED |" in page
    assert "| a state | 41 bytes | at most 48: met |" in page
    assert page.endswith(region("other"))
    assert {"a < b", "5.0×"} <= set(ElementTree.parse(tmp_path / CHART).getroot().itertext())


def test_contenders_that_disagree_are_not_timed(db):
    with bench_session() as bench, pytest.raises(CommandFailed, match="disagree"):
        bench.compare("x", ours=Query("a", db, "SELECT 1"), baseline=Query("b", db, "SELECT 2"),
                      same_rows=True)


def test_a_citus_peer_is_loaded_in_a_schema_that_is_then_dropped(make_server):
    """Citus is in neither Debian nor conda-forge, so a one-function stand-in takes its place."""
    installed = Installation(system_release())
    (installed.extension_directory / "citus.control").write_text("default_version = '1'")
    (installed.extension_directory / "citus--1.sql").write_text("""
        CREATE FUNCTION pg_catalog.create_distributed_table(t regclass, key text) RETURNS void
        LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE '% by %', t, key; END $$""")
    peer = make_server(installed=installed).create_database()
    with pytest.raises(CommandFailed, match="does not have the citus extension"):
        bench_session(peer.dsn)
    peer.execute("CREATE EXTENSION citus; CREATE TABLE orders AS SELECT 42 AS id")
    with bench_session(peer.dsn) as bench:
        citus = bench.citus_table("orders", "id int", "id", "SELECT generate_series(1, 5)")
        assert citus.value("SELECT count(*) FROM orders") == 5
        assert "orders by id" in citus.notices
    assert peer.column("SELECT schemaname FROM pg_tables WHERE tablename = 'orders'") == ["public"]
    assert peer.column("TABLE orders") == [42]


def test_cmake_refuses_to_overwrite_the_makefile(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text((CHECKOUT / "CMakeLists.txt").read_text())
    (tmp_path / "Makefile").write_text("ours")
    result = subprocess.run(["cmake", "."], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0 and "in-source" in result.stderr
    assert (tmp_path / "Makefile").read_text() == "ours"
