"""Writes a benchmark run into the docs: docs/speed.svg, and each marked table in a page.

A table lies between `<!-- figures: NAME -->` and `<!-- end of figures -->`. NAME is a topic, or
`headline` for the chart and its figures. Topics that the run left out keep their tables, and only
a run of everything rewrites the headline, unless --tables names it.
"""
import argparse
import json
import re
from collections.abc import Collection
from pathlib import Path

from harness import CHECKOUT
from harness.commands import CommandFailed, run_main

from . import chart
from .results import Comparison, Figure, from_record, number

CHART = "docs/speed.svg"
_REGION = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end of figures -->)", re.DOTALL)


def _table(heading: str, alignment: str, rows: list[list[str]]) -> str:
    lines = [heading, alignment, *(" | ".join(cell.replace("|", r"\|") for cell in row)
                                   for row in rows)]
    return "".join(f"| {line} |\n" for line in lines)


def _time(comparison: Comparison, label: str) -> str:
    milliseconds = comparison.seconds[label] * 1000
    return f"{milliseconds:,.{0 if milliseconds >= 100 else 1 if milliseconds >= 1 else 3}f} ms"


def _headline(comparisons: list[Comparison], caption: str) -> str:
    rows = [[each.name, each.baseline, _time(each, each.baseline), _time(each, each.ours),
             f"{each.speedup:.1f}×"] for each in comparisons]
    return (f"![Speed-ups, as in the table below]({CHART})\n\n"
            + _table("Work | Against | Before | With partials | Speed-up",
                     "--- | --- | ---: | ---: | ---:", rows) + f"\n{caption}.\n")


def _topic_row(result: Comparison | Figure) -> list[str]:
    if isinstance(result, Figure):
        return [result.name, result.outcome, ""]
    details = [f"{label}: {_time(result, label)}" for label in result.samples]
    details += [f"{label}: {number(note)}" for label, note in result.notes.items()]
    return [result.name, result.outcome, "<br>".join(details)]


def publish(run: Path, checkout: Path, names: Collection[str] = ()) -> list[Path]:
    """Rewrites the tables of those names, or all that the run has. Returns the files written."""
    report = json.loads(run.read_text())
    results = [from_record(record) for record in report["results"]]
    names = names or {each.topic for each in results} | ({"headline"} if report["whole"] else set())
    tables = {topic: _table("Work | Result | Measured", "--- | --- | ---",
                            [_topic_row(each) for each in results if each.topic == topic])
              + f"\n{report['conditions']}.\n"
              for topic in {each.topic for each in results} if topic in names}
    changes = {}
    headline = [each for each in results if isinstance(each, Comparison) and each.headline]
    if headline and "headline" in names:
        tables["headline"] = _headline(headline, report["conditions"])
        changes[checkout / CHART] = chart.draw(headline, report["conditions"])
    if absent := set(names) - set(tables):
        raise CommandFailed(f"{run} has no figures for {', '.join(sorted(absent))}")
    for page in [checkout / "README.md", *sorted(checkout.glob("docs/*.md"))]:
        before = page.read_text()
        after = _REGION.sub(lambda region: region[1] + tables[region[2]] + region[3]
                            if region[2] in tables else region[0], before)
        if after != before:
            changes[page] = after
    for file, text in changes.items():
        file.write_text(text)
    return list(changes)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/figures", description=__doc__)
    parser.add_argument("run", nargs="?", type=Path, default=Path("build/bench.json"),
                        help="what `make bench` wrote (default: %(default)s)")
    parser.add_argument("--tables", nargs="+", default=(), metavar="NAME",
                        help="rewrite only these")
    arguments = parser.parse_args()
    if not arguments.run.is_file():
        parser.error(f"there is no {arguments.run}: run `make bench` first")
    for file in publish(arguments.run, CHECKOUT, arguments.tables):
        print(f"Wrote {file.relative_to(CHECKOUT)}")


if __name__ == "__main__":
    run_main(main)
