"""Takes steps 2 to 5 out of the summary index's protocol, and requires tests to get wrong answers.

It builds a copy of the checkout. docs/architecture.md has the steps.
"""
import argparse
import os
import shutil
import subprocess
from pathlib import Path

from harness import CHECKOUT, scratch
from harness.commands import CommandFailed, run_main
from harness.release import chosen_major, release

PROTOCOL = "test/cluster/test_index_protocol.py"
CONCURRENCY = "test/cluster/test_index_concurrency.py::test_every_snapshot_gets_stocks_answer"

#: For each step: a file of src/index, what to replace there and by what, and the tests to fail.
MUTANTS = {
    2: ("directory.cpp", "mark.state == State::building", "true", [PROTOCOL]),
    3: ("insert.cpp", "directory.drop(range);", "(void)range;", [PROTOCOL, CONCURRENCY]),
    4: ("vacuum.cpp", "directory.drop(range);", "(void)range;", [PROTOCOL, CONCURRENCY]),
    5: ("summaries.cpp", "entry.covered.is_within(all_visible)", "((void)all_visible, true)",
        [PROTOCOL, CONCURRENCY]),
}


def wrong_answers(copy: Path, major: int, tests: str) -> list[str]:
    """The tests that got one. A failure for any other reason proves nothing."""
    result = subprocess.run(
        [copy / "scripts/test", "--pg", str(major), tests, "--", "-rf", "--tb=no"],
        capture_output=True, text=True,
        env={"PARTIALS_INDEX_ROUNDS": "600", **os.environ, "COLUMNS": "300"})
    found = [line.partition("::")[2].partition(" - ")[0] for line in result.stdout.splitlines()
             if line.startswith("FAILED") and "not stock's answer" in line]
    if result.returncode != 0 and not found:
        raise CommandFailed(result.stdout + result.stderr)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/mutants", description=__doc__)
    parser.add_argument("--pg", type=int, default=chosen_major(), help="PostgreSQL version")
    parser.add_argument("--steps", type=int, nargs="+", choices=MUTANTS, default=list(MUTANTS))
    arguments = parser.parse_args()
    built = release(arguments.pg)
    built.make()
    copy = scratch.directory("mutant") / "checkout"
    shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".git", "build", "node_modules"))
    shutil.copytree(built.build_directory, copy / built.build_directory.relative_to(CHECKOUT))

    for step in arguments.steps:
        name, old, new, suites = MUTANTS[step]
        file = copy / "src/index" / name
        whole = file.read_text()
        if whole.count(old) != 1:
            raise CommandFailed(f"step {step} is no longer `{old}` in src/index/{name}")
        file.write_text(whole.replace(old, new))
        for tests in suites:
            if not (found := wrong_answers(copy, arguments.pg, tests)):
                raise CommandFailed(f"{tests} passes without step {step}")
            print(f"Without step {step}, a wrong answer in:", *found, sep="\n  ", flush=True)
        file.write_text(whole)


if __name__ == "__main__":
    run_main(main)
