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
    assert re.search(r"^One table, summary index .* exact$", output, re.MULTILINE)
    assert "Summary Index: local_orders_region_amount_idx" in output
    for label, rows in ("stock", "8,000"), ("partials", "16"):
        assert re.search(rf"^Shards joined to a local table, {label} +[\d.]+ +{rows} .* exact$",
                         output, re.MULTILINE)
    assert "rows: 8000" in output


@pytest.mark.parametrize("topic", TOPICS)
def test_a_benchmark_runs(topic, tmp_path):
    output = run(CHECKOUT / "scripts/bench", topic, "--scale", "0.002", "--runs", "1",
                 "--json", tmp_path / "run.json")
    skipped = topic == "citus" and "Skipped: this installation does not have Citus" in output
    assert skipped or json.loads((tmp_path / "run.json").read_text())["results"]


def bench_session(citus=None):
    return Bench("sums", Options(scale=1, runs=4, only="", citus=citus, timing_lock=None))


def test_medians_reach_the_chart_and_the_marked_tables(tmp_path):
    ours = iter([9.0, 0.1, 0.2, 0.5, 0.2])
    with bench_session() as bench:
        bench.compare("a < b", ours=Action("partials", lambda: next(ours)),
                      baseline=Action("stock", lambda: 1.0), at_least=6, headline=True)
        bench.figure("a state", 41, "bytes", at_most=48)
    (tmp_path / "run.json").write_text(json.dumps(
        {"conditions": "Two cores", "whole": False,
         "results": [each.record() for each in bench.results]}))
    region = "<!-- figures: {} -->\nstale\n<!-- end of figures -->\n".format
    (tmp_path / "docs").mkdir()
    (tmp_path / "README.md").write_text(region("headline"))
    (tmp_path / "docs/page.md").write_text(region("sums") + region("other"))

    assert publish(tmp_path / "run.json", tmp_path) == [tmp_path / "docs/page.md"]
    with pytest.raises(CommandFailed, match="no figures for other"):
        publish(tmp_path / "run.json", tmp_path, ["other"])
    publish(tmp_path / "run.json", tmp_path, ["headline"])

    assert "| a < b | stock | 1,000 ms | 200 ms | 5.0× |" in (tmp_path / "README.md").read_text()
    page = (tmp_path / "docs/page.md").read_text()
    assert "| 5.00× as fast as stock, noise ±150.0% | partials: 200 ms<br>stock: 1,000 ms |" in page
    assert "| a state | 41 bytes |  |" in page
    assert page.endswith(region("other"))
    assert {"a < b", "5.0×"} <= set(ElementTree.parse(tmp_path / CHART).getroot().itertext())


@pytest.mark.parametrize("ours, stock, verdict", [
    ([1.1] * 4, [1.0] * 4, "met"),
    ([1.2] * 4, [1.0] * 4, "MISSED"),
    ([1.0, 1.2] * 2, [1.0] * 4, "cannot tell"),
    ([1.2] * 4, [0.9, 1.1] * 2, "cannot tell"),
    ([2.0, 2.4] * 2, [1.0] * 4, "MISSED"),
    ([0.0009] * 4, [0.0001] * 4, "met"),
    ([0.0012] * 4, [0.0001] * 4, "MISSED")])
def test_a_target_is_judged_only_outside_the_noise(ours, stock, verdict):
    with bench_session() as bench:
        result = bench.compare("x", ours=Action("ours", iter([9.0, *ours]).__next__),
                               baseline=Action("stock", iter([9.0, *stock]).__next__),
                               at_most=1.15, or_seconds_more=0.001)
    assert f"(target at most 1.15, or 1 ms more: {verdict})" in str(result)


def test_contenders_that_disagree_are_not_timed(db):
    right = Query("right", db, "SELECT 100")
    with bench_session() as bench:
        for wrong in (Query("wrong", db, "SELECT 101"), Query("wrong", db, "SELECT 100.0"),
                      Query("wrong", db, "SELECT 111", tolerance=0.05),
                      Query("wrong", db, "SELECT 100", expected="SELECT 7"),
                      Action("wrong", lambda: None, answer=lambda: [])):
            with pytest.raises(CommandFailed, match="wrong disagrees with stock"):
                bench.compare("x", ours=wrong, baseline=right)
            with pytest.raises(CommandFailed, match="wrong disagrees with stock"):
                bench.compare("x", ours=Query("ours", db, right.sql), baseline=right, peers=[wrong])
        assert not bench.results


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
