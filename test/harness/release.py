"""The PostgreSQL releases on this machine, and building the extension for one of them."""
import fcntl
import functools
import os
import shutil
import subprocess
from pathlib import Path

from . import conda
from .commands import JOBS, CommandFailed, Word, run
from .paths import BUILD, CHECKOUT

SUPPORTED_MAJORS = (14, 15, 16, 17, 18)

# conda-forge's pg_config names a compiler that is absent, and flags that only it knows.
_CONDA_MAKE_ARGUMENTS = (
    "CC=gcc", "CXX=g++", "CFLAGS=-O2",
    "CXXFLAGS=-O2 -Wall -Wpointer-arith -fno-strict-aliasing -fwrapv"
    f" -idirafter {Path(__file__).parent / 'include'}")


class Release:
    """An installed PostgreSQL. Nothing is ever written into it."""

    def __init__(self, pg_config: Word) -> None:
        self.pg_config = pg_config
        paths = run(pg_config, "--bindir", "--pkglibdir", "--sharedir", "--pgxs").splitlines()
        self.bindir, self.pkglibdir, self.sharedir, self.pgxs = map(Path, paths)
        self.major = int(run(pg_config, "--version").split()[1][:2])
        self.from_conda = (self.bindir.parent / "conda-meta").exists()
        is_unoptimized = str(self.major) in os.environ.get("PARTIALS_UNOPTIMIZED", "").split(",")
        self._optimization = "-O0" if is_unoptimized else ""
        self.build_directory = BUILD / f"pg{self.major}{self._optimization}"

    def make(self, *arguments: str) -> None:
        """Runs the project's Makefile out of tree, showing only the compiler's messages."""
        self.build_directory.mkdir(parents=True, exist_ok=True)
        flags = f"{os.environ.get('PARTIALS_CXXFLAGS', '')} {self._optimization}"
        command = ["make", "-s", f"-j{JOBS}", "-f", "../../Makefile", f"PARTIALS_CXXFLAGS={flags}",
                   f"PG_CONFIG={self.pg_config}", *arguments]
        if self.from_conda:
            command += _CONDA_MAKE_ARGUMENTS
        with open(self.build_directory / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if subprocess.run(command, cwd=self.build_directory).returncode != 0:
                raise CommandFailed(f"the build for PostgreSQL {self.major} failed")


@functools.cache
def system_release() -> Release:
    return Release(shutil.which(os.environ.get("PG_CONFIG", "pg_config")) or "pg_config")


@functools.cache
def release(major: int) -> Release:
    """The system's PostgreSQL if it is of that version, or else conda-forge's, fetched once."""
    if major == system_release().major:
        return system_release()
    if major not in SUPPORTED_MAJORS:
        raise CommandFailed(f"PostgreSQL {major} is not one of {SUPPORTED_MAJORS}")
    return Release(conda.program("pg_config", f"postgresql={major}", f"pg{major}"))


def chosen_major() -> int:
    """The version under test: PARTIALS_PG, or else the one that pg_config belongs to."""
    return int(os.environ.get("PARTIALS_PG") or system_release().major)


def chosen_majors() -> list[int]:
    """The versions that tests across versions use: those of `scripts/test --pg`."""
    listed = os.environ.get("PARTIALS_MAJORS", str(chosen_major()))
    return [int(major) for major in listed.split(",")]


def extension_version() -> str:
    return (CHECKOUT / "partials.control").read_text().split("default_version = '")[1].split("'")[0]
