"""Scratch copies of a PostgreSQL installation, which the extension can be installed into."""
import functools
import os
import shutil
from pathlib import Path

from . import scratch
from .commands import run
from .paths import CHECKOUT
from .release import Release, chosen_major, release, system_release

# These look for their files beside their own real path, so a link would lead back.
_RELOCATED_PROGRAMS = ("postgres", "pg_ctl", "initdb")


class Installation:
    """A tree of links to a release, laid out as `make install DESTDIR=root` expects."""

    def __init__(self, original: Release) -> None:
        self.release = original
        self.major = original.major
        self.root = scratch.directory(f"pg{self.major}")
        self.bindir = self._mirror(original.bindir)
        self.pkglibdir = self._mirror(original.pkglibdir)
        self.extension_directory = self._mirror(original.sharedir / "extension")
        self._mirror(original.sharedir)
        for program in _RELOCATED_PROGRAMS:
            (self.bindir / program).unlink()
            shutil.copy(original.bindir / program, self.bindir)
        if original.from_conda:
            self._redirect_conda_server()
        if wrapper := os.environ.get("PARTIALS_SERVER_WRAPPER"):
            server = (self.bindir / "postgres").rename(self.bindir / "postgres.wrapped")
            (self.bindir / "postgres").write_text(f'#!/bin/sh\nexec {wrapper} {server} "$@"\n')
            (self.bindir / "postgres").chmod(0o755)
        # pgTAP is plain SQL, so the system's serves releases that come without it.
        if not self.has_extension("pgtap"):
            for file in (system_release().sharedir / "extension").glob("pgtap*"):
                (self.extension_directory / file.name).symlink_to(file)

    def _mirror(self, directory: Path) -> Path:
        mirror = self.root / directory.relative_to("/")
        mirror.mkdir(parents=True, exist_ok=True)
        for entry in directory.iterdir():
            if not entry.name.startswith("partials") and not (mirror / entry.name).exists():
                (mirror / entry.name).symlink_to(entry)
        return mirror

    def _redirect_conda_server(self) -> None:
        """Conda rewrites the paths in a program, after which it cannot relocate itself.

        Each path is padded to 255 bytes for that purpose, so the copy is rewritten once more.
        """
        server = self.bindir / "postgres"
        program = server.read_bytes()
        for directory in (self.release.sharedir, self.release.pkglibdir):
            mirror = bytes(self.root) + bytes(directory) + b"\0"
            program = program.replace(bytes(directory).ljust(len(mirror), b"\0"), mirror)
        server.write_bytes(program)

    def install_extension(self) -> None:
        """Builds this checkout and installs it here, beside the released install scripts."""
        for script in CHECKOUT.glob("test/releases/partials--*.sql"):
            shutil.copy(script, self.extension_directory)
        self.release.make("install", f"DESTDIR={self.root}")

    def has_extension(self, name: str) -> bool:
        return (self.extension_directory / f"{name}.control").exists()


def installation(major: int | None = None, extension: bool = True) -> Installation:
    """This process's copy of a version (by default the one under test)."""
    return _installation(major or chosen_major(), extension)


@functools.cache
def _installation(major: int, extension: bool) -> Installation:
    copy = Installation(release(major))
    if extension:
        copy.install_extension()
    return copy


@functools.cache
def empty_data_directory(major: int) -> Path:
    """The result of initdb, which every server of that version starts as a copy of."""
    data = scratch.directory("initdb") / "data"
    run(release(major).bindir / "initdb", "--no-sync", "--auth=trust", "--username=postgres",
        "--encoding=UTF8", "--locale=C.UTF-8", "--wal-segsize=4", data, **scratch.AS_OWNER)
    return data
