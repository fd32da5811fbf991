"""Runs the tests against throw-away servers.

A path is a suite or part of one: test/unit, sql, test/tap, test/cluster, docs, README.md,
test/project or test/packages. With no path, all but the last run.
Options after `--` go to pytest.
"""
import argparse
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from .commands import JOBS, CommandFailed, Word, run_main
from .paths import BUILD, CHECKOUT
from .release import SUPPORTED_MAJORS, chosen_major, release
from .server import Server

#: test/packages is left out, because it builds the extension four more times.
DEFAULT_SUITES = ("test/unit", "sql", "test/tap", "test/cluster", "docs", "README.md",
                  "test/project")


def _succeeds(*command: Word, **environment: str) -> bool:
    return subprocess.run(command, env={**os.environ, **environment}).returncode == 0


def _sql_files(paths: list[Path]) -> list[Path]:
    return [file for path in paths
            for file in (sorted(path.glob("*.sql")) if path.is_dir() else [path])]


def run_unit(paths: list[Path]) -> bool:
    """A file, such as test/unit/decimal_test.cpp, is a program that can be run alone."""
    build = BUILD / "core"
    names = [path.stem for path in paths if path.suffix]
    return (_succeeds("cmake", "--log-level=WARNING", "-S", CHECKOUT, "-B", build)
            and _succeeds("cmake", "--build", build, "-j", JOBS, "--target", *names or ["all"])
            and _succeeds("ctest", "--test-dir", build, "--output-on-failure", "-j", JOBS,
                          "-R", "|".join(f"^{name}$" for name in names) or "."))


def run_regress(major: int, paths: list[Path], accept: bool) -> bool:
    """As `make installcheck` does: in one database, and without preloading."""
    names = [file.stem for file in _sql_files(paths)]
    output = release(major).build_directory
    (CHECKOUT / "expected").mkdir(exist_ok=True)
    (output / "regression.diffs").unlink(missing_ok=True)
    if accept:
        for name in names:
            (CHECKOUT / f"expected/{name}.out").touch()
    with Server(major=major, preload=False) as server:
        passed = _succeeds(
            release(major).pgxs.parents[1] / "test/regress/pg_regress",
            f"--bindir={server.installation.bindir}", f"--inputdir={CHECKOUT}",
            f"--outputdir={output}", f"--host={server.host}", f"--port={server.port}",
            "--user=postgres", "--dbname=contrib_regression", "--load-extension=partials", *names)
    if not accept and (output / "regression.diffs").exists():
        print((output / "regression.diffs").read_text(errors="replace"))
    if accept:
        for name in names:
            shutil.copy(output / f"results/{name}.out", CHECKOUT / "expected")
    return passed or accept


def run_tap(major: int, paths: list[Path]) -> bool:
    """In one database that has partials and pgtap, so each file rolls its work back."""
    with Server(major=major) as server, server.create_database() as database:
        database.execute("CREATE EXTENSION pgtap")
        psql = f"{server.program('psql')} -XAtq -v ON_ERROR_STOP=1 -f"
        return _succeeds("prove", "--exec", psql, *_sql_files(paths), PGHOST=server.host,
                         PGPORT=str(server.port), PGUSER="postgres", PGDATABASE=database.name)


def run_pytest(paths: list[Path], options: list[str], **environment: str) -> bool:
    return _succeeds(sys.executable, "-m", "pytest", *paths, *options, **environment)


def listed_majors(text: str) -> list[int]:
    majors = list(SUPPORTED_MAJORS) if text == "all" else [int(part) for part in text.split(",")]
    if not set(majors) <= set(SUPPORTED_MAJORS):
        raise argparse.ArgumentTypeError(f"the supported versions are {SUPPORTED_MAJORS}")
    return majors


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/test", description=__doc__)
    parser.add_argument("--pg", type=listed_majors, metavar="14,18|all",
                        help="PostgreSQL versions (default: pg_config's)")
    parser.add_argument("--accept", action="store_true",
                        help="make the actual output of sql/ and docs/ the expected one")
    parser.add_argument("paths", nargs="*", type=Path)
    split = words.index("--") if "--" in words else len(words)
    arguments = parser.parse_intermixed_args(words[:split])
    pytest_options = words[split + 1:] + (["--accept"] if arguments.accept else [])

    remaining = arguments.paths or list(map(Path, DEFAULT_SUITES))
    for path in remaining:
        if not os.path.exists(str(path).partition("::")[0]):
            parser.error(f"{path} is not in the checkout")

    def take(suite: str) -> list[Path]:
        taken = [path for path in remaining if path.resolve().is_relative_to(CHECKOUT / suite)]
        remaining[:] = [path for path in remaining if path not in taken]
        return taken

    unit, regress, tap = take("test/unit"), take("sql"), take("test/tap")
    once = take("test/project") + take("test/packages")
    majors = arguments.pg or [chosen_major()]
    failures = []

    def attempt(title: str, paths: list[Path], suite: Callable[[], bool]) -> None:
        if paths:
            print(f"\n== {title}: {shlex.join(map(str, paths))}", flush=True)
            if not suite():
                failures.append(title)

    attempt("unit tests", unit, lambda: run_unit(unit))
    for major in majors if regress or tap or remaining else []:
        release(major).make()
        attempt(f"pg_regress on {major}", regress,
                lambda: run_regress(major, regress, arguments.accept))
        attempt(f"pgTAP on {major}", tap, lambda: run_tap(major, tap))
        attempt(f"pytest on {major}", remaining,
                lambda: run_pytest(remaining, pytest_options, PARTIALS_PG=str(major)))
    attempt("pytest across versions", once,
            lambda: run_pytest(once, pytest_options, PARTIALS_MAJORS=",".join(map(str, majors))))
    if failures:
        raise CommandFailed(f"Failed: {', '.join(failures)}")


if __name__ == "__main__":
    run_main(lambda: main(sys.argv[1:]))
