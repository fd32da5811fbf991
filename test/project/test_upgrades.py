"""Updating from any release gives the same objects as a fresh install.

test/releases holds each release's install script, and src/sql/upgrades the steps between them.
"""
import re

import pytest

from harness import CHECKOUT, Installation, Server
from harness.commands import run
from harness.release import chosen_major, extension_version, release

CURRENT = extension_version()
RELEASES = sorted(CHECKOUT.glob("test/releases/partials--*.sql"))


@pytest.fixture(scope="module")
def own_server():
    installed = Installation(release(chosen_major()))
    installed.install_extension()
    with Server(installed=installed) as server:
        yield server


def script(server, versions):
    return server.installation.extension_directory / f"partials--{versions}.sql"


def definitions(server, version):
    """What pg_upgrade would carry over, after installing a version and updating it."""
    with server.create_database(extension=False) as database:
        database.execute(f"CREATE EXTENSION partials VERSION '{version}'")
        database.execute("ALTER EXTENSION partials UPDATE")
        dump = run(server.program("pg_dump"), "--binary-upgrade", "--schema-only", database.dsn)
    unstable = re.compile(r"--|\\|SELECT pg_catalog\.binary_upgrade_|SET relfrozenxid|WHERE oid =")
    return "\n".join(line for line in dump.splitlines() if line and not unstable.match(line))


def test_every_release_updates_to_the_current_objects(own_server):
    fresh = definitions(own_server, CURRENT)
    assert "CREATE AGGREGATE public.summarize(numeric)" in fresh
    for released in RELEASES:
        version = released.stem.removeprefix("partials--")
        if version == CURRENT:
            assert released.read_text() == script(own_server, CURRENT).read_text(), \
                f"{CURRENT} is released: raise the version and write an upgrade script"
        else:
            assert definitions(own_server, version) == fresh


@pytest.mark.parametrize("step, complete", [
    ("ALTER FUNCTION count_of(numeric_summary) PARALLEL SAFE;", True), ("", False)])
def test_an_incomplete_upgrade_script_is_noticed(own_server, step, complete):
    script(own_server, "0.0.0").write_text(
        script(own_server, CURRENT).read_text()
        + "ALTER FUNCTION count_of(numeric_summary) PARALLEL UNSAFE;")
    script(own_server, f"0.0.0--{CURRENT}").write_text(step)
    assert (definitions(own_server, "0.0.0") == definitions(own_server, CURRENT)) == complete
