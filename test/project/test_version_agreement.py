"""Whatever a coordinator sends, a shard of any version gives the coordinator's own result.

The calls come from each coordinator's catalog and the shard SQL from its planner, so an addition to
the allow-list is covered with no change here. A difference must be mended in src/planner/shard_sql,
unless the shard raises an error on a value that agreement/exotic.py lists.
"""
import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from agreement.exotic import is_exotic
from agreement.running import ERROR, Evaluator, over_two_rows
from agreement.sending import Coordinator
from harness import Server
from harness.release import chosen_majors

MAJORS = chosen_majors()
MUST_BE_SENT = [
    "text::integer", "text::numeric(10,2)", "jsonb::integer", "jsonb::boolean", "text::jsonb",
    '"jsonb_strip_nulls"(jsonb)', '"date_trunc"(text, timestamp with time zone)',
    '"age"(timestamp without time zone, timestamp without time zone)',
    '"width_bucket"(double precision, double precision, double precision, integer)',
    '"width_bucket"(numeric, numeric, numeric, integer)',
    """"timezone"('-03'::text, timestamp with time zone)""",
    "(timestamp with time zone - timestamp with time zone)", "(timestamp with time zone <= date)",
    "(interval * double precision)", '"sum"(interval)', '"variance"(real)']


@pytest.fixture(scope="module")
def servers():
    with contextlib.ExitStack() as stack:
        yield {major: stack.enter_context(Server(major=major)) for major in MAJORS}


@pytest.fixture(scope="module")
def evaluators(servers):
    return {major: Evaluator(server.create_database(extension=False))
            for major, server in servers.items()}


@pytest.fixture(scope="module")
def sent_by(servers):
    databases = [server.create_database() for server in servers.values()]
    with ThreadPoolExecutor() as pool:
        return dict(zip(MAJORS, pool.map(lambda each: list(Coordinator(each).sent()), databases)))


def on_shard(evaluator, sent):
    sql = over_two_rows(sent.call, sent.shard_sql) if sent.call.is_aggregate else sent.shard_sql
    return evaluator.outcomes(sql, sent.call.inputs, "UTC")


def on_coordinator(evaluator, sent):
    """An aggregate's pieces need only agree: other tests see that they add up to it."""
    if sent.call.is_aggregate:
        return on_shard(evaluator, sent)
    return evaluator.outcomes(sent.call.sql, sent.call.inputs, sent.zone)


def differences(sent, expected, found):
    """Cases with a value that one of the servers cannot hold are left out."""
    return [] if expected == found else [
        f"{case}: {found[case]}, not {right}" for case, right in expected.items()
        if found.get(case, right) != right
        and not (found[case] == ERROR and is_exotic(sent.call, case))]


@pytest.fixture(scope="module")
def evaluated(evaluators, sent_by):
    """Evaluators remember their outcomes, so let all the servers work on them at once."""
    def work(server):
        for major, calls in sent_by.items():
            for sent in calls:
                on_shard(evaluators[server], sent)
                if major == server:
                    on_coordinator(evaluators[server], sent)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, MAJORS))
    return evaluators


@pytest.mark.parametrize("major", MAJORS)
def test_shards_agree_with_a_coordinator(major, evaluated, sent_by):
    complaints = []
    for sent in sent_by[major]:
        expected = on_coordinator(evaluated[major], sent)
        for shard in MAJORS:
            if wrong := differences(sent, expected, on_shard(evaluated[shard], sent)):
                complaints.append(f"{sent.call} in {sent.zone} on shard {shard}, {len(wrong)} "
                                  f"cases, such as {wrong[0]}")
    assert not complaints, "\n".join(complaints)


@pytest.mark.parametrize("major", MAJORS)
def test_common_calls_are_sent(major, sent_by):
    calls = {str(sent.call) for sent in sent_by[major]}
    assert [call for call in MUST_BE_SENT if call not in calls] == []
