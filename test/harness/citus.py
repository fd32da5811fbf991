"""Makes a Citus cluster of servers whose installation has Citus. The first is the coordinator."""
from collections.abc import Mapping, Sequence

from .database import Database
from .server import Server

SETTINGS: Mapping[str, object] = {
    "shared_preload_libraries": "citus", "citus.node_conninfo": "sslmode=disable",
    "citus.enable_statistics_collection": "off"}


def prepare(servers: Sequence[Server]) -> None:
    """Has each reach itself by its own socket."""
    for server in servers:
        server.configure({"citus.local_hostname": server.host})


def create_database(servers: Sequence[Server], name: str, *, extension: bool = True,
                    version: str | None = None) -> Database:
    """A session on the coordinator, in a new database that spans all the servers."""
    for server in servers:
        with server.create_database(name, extension=extension, version=version) as db:
            db.execute("CREATE EXTENSION citus")
    coordinator, *workers = servers
    db = coordinator.connect(name)
    db.execute("SELECT citus_set_coordinator_host(%s, %s)", [coordinator.host, Server.port])
    for worker in workers:
        db.execute("SELECT citus_add_node(%s, %s)", [worker.host, Server.port])
    return db
