"""Times partials beside stock PostgreSQL, and prints ratios, their noise and their targets."""
import argparse
import importlib
import json
import os
import platform
import re
from pathlib import Path

from harness import CHECKOUT
from harness.commands import run, run_main
from harness.release import chosen_major, release

from .results import MET, MISSED, UNDECIDED, Result
from .session import Bench, Options

TOPICS = sorted(file.stem for file in (CHECKOUT / "bench").glob("[a-z]*.py"))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
    parser.add_argument("--pg", type=int, default=chosen_major(), help="PostgreSQL version")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every row count")
    parser.add_argument("--runs", type=int, default=5, help="fewest timed runs of each contender")
    parser.add_argument("--seconds", type=float, default=12,
                        help="least time for a comparison's runs, at scale 1")
    parser.add_argument("--only", default="", metavar="TEXT",
                        help="time only the comparisons whose name holds this")
    parser.add_argument("--citus", metavar="CONNINFO",
                        help="a Citus coordinator to time as one more peer, in a temporary schema")
    parser.add_argument("--json", type=Path, default=Path("build/bench.json"), metavar="FILE",
                        help="where to write every sample (default: %(default)s)")
    parser.add_argument("--timing-lock", metavar="COMMAND",
                        help="held while timing on a shared machine, such as 'flock FILE'")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.topics) - set(TOPICS):
        parser.error(f"no topic {', '.join(sorted(unknown))}; choose from {', '.join(TOPICS)}")
    if arguments.runs < 1 or not arguments.scale > 0:
        parser.error("--runs and --scale must be above zero")
    return arguments


def _conditions(major: int, options: Options) -> str:
    server = " ".join(run(release(major).pg_config, "--version").split()[:2])
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    scale = "" if options.scale == 1 else f", at {options.scale:g} times the usual row counts"
    return (f"{server}, {os.cpu_count()} cores of {model[1] if model else platform.machine()}, "
            f"medians of {options.runs} or more alternating runs{scale}")


def main() -> None:
    arguments = _arguments()
    os.environ["PARTIALS_PG"] = str(arguments.pg)
    options = Options(arguments.scale, arguments.runs, arguments.only, arguments.citus,
                      arguments.timing_lock, arguments.seconds * arguments.scale)
    conditions = _conditions(arguments.pg, options)
    print(conditions)
    results: list[Result] = []
    topics = arguments.topics or TOPICS
    for number, topic in enumerate(topics, 1):
        module = importlib.import_module(f"bench.{topic}")
        title = (module.__doc__ or "").partition("\n")[0]
        print(f"\n== {topic} ({number} of {len(topics)}). {title}", flush=True)
        with Bench(topic, options) as bench:
            module.run(bench)
        results += bench.results
        report = {"conditions": conditions, "whole": number == len(TOPICS) and not options.only,
                  "results": [each.record() for each in results]}
        arguments.json.parent.mkdir(parents=True, exist_ok=True)
        arguments.json.write_text(json.dumps(report, indent=1, default=str) + "\n")

    verdicts = [each.verdict for each in results]
    print(f"\nTargets: {verdicts.count(MET)} met, {verdicts.count(MISSED)} missed, "
          f"{verdicts.count(UNDECIDED)} within the noise. The samples are in {arguments.json}.")
    for verdict in UNDECIDED, MISSED:
        for each in results:
            if each.verdict == verdict:
                print(f"{verdict.capitalize()} in {each.topic}: {each.name}")


run_main(main)
