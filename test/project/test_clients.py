"""States come through client libraries whole, in the text and in the binary protocol."""
import json
import os
from pathlib import Path

import pytest
from psycopg.adapt import Dumper
from psycopg.pq import Format
from psycopg.types import TypeInfo

from harness import node
from harness.commands import run
from harness.fixtures import fresh_database

NUMBERS = "ARRAY[9007199254740993, 0.10, -1e-30, 1e40]"
FLOATS = "ARRAY[0.30000000000000004, '-0', 5e-324, 1.5e308]::float8[]"
INTERVALS = "ARRAY['1 mon -3 days', '00:00:00.000001']::interval[]"
SAMPLES = {
    "numeric_summary": ("summarize(x)", NUMBERS),
    "float_summary": ("summarize(x)", FLOATS),
    "interval_summary": ("summarize(x)", INTERVALS),
    "pair_summary": ("summarize_pair(x, -x)", FLOATS),
    "numeric_tally": ("tally(x)", NUMBERS),
    "float_tally": ("tally(x)", FLOATS),
    "interval_tally": ("tally(x)", INTERVALS),
    "text_tally": ("tally(x)", r"""ARRAY['', 'a"b\c', 'é', '😀', E'\n']"""),
    "uuid_tally": ("tally(x)", "ARRAY['ffffffff-0000-8000-c000-0000000000fe']::uuid[]"),
    "date_tally": ("tally(x)", "ARRAY['0044-03-15 BC', '2024-02-29', 'infinity']::date[]"),
}


@pytest.fixture(scope="module")
def states(server):
    """A table for each state type, named `<type>_sample`, whose one row is `state`."""
    with fresh_database(server) as database:
        for name, (aggregate, values) in SAMPLES.items():
            database.execute(f"CREATE TABLE {name}_sample AS "
                             f"SELECT {aggregate} AS state FROM unnest({values}) AS x")
        yield database


def test_every_state_type_has_a_sample(states):
    assert set(SAMPLES) == set(states.column(
        "SELECT proargtypes[0]::regtype::text FROM pg_proc WHERE proname = 'combine'"))


@pytest.mark.parametrize("name", SAMPLES)
def test_psycopg_text(states, name):
    text = states.value(f"SELECT state FROM {name}_sample")
    assert json.loads(text)["count"] == states.value(f"SELECT count_of(state) FROM {name}_sample")
    assert states.value(f"SELECT state = %t FROM {name}_sample", [text])


@pytest.mark.parametrize("name", SAMPLES)
def test_psycopg_binary(states, name):
    class StateDumper(Dumper):
        format = Format.BINARY
        oid = TypeInfo.fetch(states.connection, name).oid

        def dump(self, state):
            return state

    cursor = states.connection.cursor(binary=True)
    cursor.adapters.register_dumper(bytes, StateDumper)
    (received,) = cursor.execute(f"SELECT state FROM {name}_sample").fetchone()
    assert received == states.value(f"SELECT state::bytea FROM {name}_sample")
    assert cursor.execute(f"SELECT state = %b FROM {name}_sample", [received]).fetchone() == (True,)


def test_node_postgres(states):
    report = run("node", Path(__file__).with_name("client.js"), states.server.host, states.name,
                 *SAMPLES, env={**os.environ, "NODE_PATH": str(node.packages())})
    assert json.loads(report) == {
        name: {"text": True, "binaryParameter": True, "binaryResult": True} for name in SAMPLES}
