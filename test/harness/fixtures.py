"""pytest fixtures. Servers last for the whole run; each test gets fresh databases on them."""
import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pytest

from .cluster import Cluster
from .database import Database
from .server import Server

_ROLES = "SELECT quote_ident(rolname) FROM pg_roles"


@functools.cache
def shared_server(name: str, extension: bool) -> Server:
    return Server(extension=extension)


@contextlib.contextmanager
def fresh_database(server: Server, **options: Any) -> Iterator[Database]:
    """A new database, dropped afterwards together with any role made meanwhile."""
    database = server.create_database(**options)
    roles = set(database.column(_ROLES))
    try:
        yield database
    finally:
        database.close()
        with server.connect() as admin:
            admin.execute(f"DROP DATABASE {database.name} WITH (FORCE)")
            for role in set(admin.column(_ROLES)) - roles:
                admin.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


@contextlib.contextmanager
def fresh_cluster(shards: int = 3, extension: bool = False,
                  options: Mapping[str, object] = {},
                  version: str | None = None) -> Iterator[Cluster]:
    """New databases on the shared servers. With `extension`, shards have partials and say so."""
    servers = [shared_server("coordinator", True),
               *(shared_server(f"shard{number}", extension) for number in range(shards))]
    with contextlib.ExitStack() as stack:
        coordinator, *rest = [stack.enter_context(fresh_database(server, version=version))
                              for server in servers]
        yield Cluster(coordinator, rest, {"extensions": "partials", **options} if extension
                      else options)


def require_icu(database: Database) -> None:
    """From 16 on, a server without ICU still lists the ICU collation `unicode`."""
    if not database.rows("SELECT FROM pg_collation WHERE collname = 'en-x-icu'"):
        pytest.skip("this server was built without ICU")


@pytest.fixture(scope="session")
def server() -> Server:
    """The shared server, with the library preloaded. To stop or configure one, use make_server."""
    return shared_server("coordinator", True)


@pytest.fixture
def db(server: Server) -> Iterator[Database]:
    """A fresh database with the extension."""
    with fresh_database(server) as database:
        yield database


@pytest.fixture
def make_cluster() -> Iterator[Callable[..., Cluster]]:
    """Takes the arguments of `fresh_cluster`."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            fresh_cluster(*arguments, **options))


@pytest.fixture
def cluster() -> Iterator[Cluster]:
    """A coordinator with the extension, and three shards with nothing installed."""
    with fresh_cluster() as made:
        yield made


@pytest.fixture
def make_server() -> Iterator[Callable[..., Server]]:
    """Takes the arguments of `Server`, and makes one for this test alone."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(Server(**options))


@pytest.fixture(scope="session")
def reference_data() -> Path:
    directory = os.environ.get("PARTIALS_REFERENCE_DATA")
    if not directory:
        pytest.skip("PARTIALS_REFERENCE_DATA does not name the NIST and taxi data")
    return Path(directory)
