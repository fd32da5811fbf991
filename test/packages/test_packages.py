"""Each way of getting the extension ends in the README's first query. All build the last commit."""
import os

import pytest

from harness import CHECKOUT, Installation, Server
from harness.commands import JOBS, run
from harness.manual import DATABASE, Psql, blocks
from harness.release import extension_version, system_release


@pytest.fixture
def installed():
    return Installation(system_release())


def assert_first_query_runs(installed):
    first = blocks((CHECKOUT / "README.md").read_text())[0]
    with Server(installed=installed, preload=False) as server:
        server.create_database(DATABASE, extension=False)
        with Psql(server) as psql:
            assert psql.run(first["sql"]) == first["output"]


def make_and_install(source, installed):
    run("make", f"-j{JOBS}", cwd=source)
    run("make", "install", f"DESTDIR={installed.root}", cwd=source)


def test_pgxn_archive(installed, tmp_path):
    run("unzip", CHECKOUT / run(CHECKOUT / "scripts/dist"), cwd=tmp_path)
    source = tmp_path / f"partials-{extension_version()}"
    assert (source / "META.json").is_file()
    make_and_install(source, installed)
    assert_first_query_runs(installed)


def test_git_clone_with_installcheck_and_uninstall(installed, tmp_path):
    run("git", "clone", CHECKOUT.as_uri(), tmp_path)
    make_and_install(tmp_path, installed)
    assert_first_query_runs(installed)
    with Server(installed=installed, preload=False) as server:
        run("make", "installcheck", cwd=tmp_path,
            env={**os.environ, "PGHOST": server.host, "PGPORT": str(server.port),
                 "PGUSER": "postgres"})
    assert run("git", "status", "--porcelain", cwd=tmp_path) == ""
    run("make", "uninstall", "clean", f"DESTDIR={installed.root}", cwd=tmp_path)
    assert not list(installed.root.rglob("partials*"))
    assert run("git", "status", "--porcelain", "--ignored", cwd=tmp_path) == ""


def test_debian_package(installed, tmp_path):
    (package,) = [CHECKOUT / path for path in run(CHECKOUT / "scripts/deb").splitlines()
                  if f"postgresql-{installed.major}-" in path]
    dependencies = run("dpkg-deb", "--field", package, "Depends").split(", ")
    assert {each.split()[0] for each in dependencies} <= {
        f"postgresql-{installed.major}", "libc6", "libgcc-s1", "libstdc++6", "libpq5"}
    run("dpkg-deb", "--extract", package, installed.root)
    assert_first_query_runs(installed)
