"""Shards with replicas, and ways to make them misbehave."""
import contextlib
import os
import selectors
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from harness import Cluster, scratch
from harness.fixtures import fresh_database, shared_server

ROWS_PER_SHARD = 3000
TOTALS = "SELECT count(*), sum(amount) FROM sales"
GROUPS = "SELECT item, count(*), sum(amount) FROM sales GROUP BY item ORDER BY item"
COLUMNS = "shard int, item int, amount numeric"


def load(database, shard):
    """Every shard has each item twice, so that a lost or repeated row shows in its group."""
    database.execute(f"""
        CREATE TABLE sales AS
        SELECT {shard} AS shard, n / 2 AS item, (n + {shard}) * 0.01 AS amount
        FROM generate_series(0, {ROWS_PER_SHARD - 1}) n""")


def expected_groups(shards=range(2)):
    return [(item, 2 * len(shards), Decimal(sum(4 * item + 1 + 2 * s for s in shards)) / 100)
            for item in range(ROWS_PER_SHARD // 2)]


def expected_totals(shards=range(2)):
    return ROWS_PER_SHARD * len(shards), sum(total for _, _, total in expected_groups(shards))


def join(coordinator, primaries, replicas):
    """Makes `sales` from the servers shard<i>, with replica<i> declared for each."""
    cluster = Cluster(coordinator, primaries)
    coordinator.execute(f"CREATE TABLE sales ({COLUMNS}) PARTITION BY LIST (shard)")
    for number in range(len(primaries)):
        coordinator.execute(f"""
            CREATE FOREIGN TABLE sales_{number} PARTITION OF sales FOR VALUES IN ({number})
            SERVER shard{number} OPTIONS (table_name 'sales')""")
    for number, replica in enumerate(replicas):
        cluster.add_server(f"replica{number}", replica)
        coordinator.execute(f"SELECT partials_add_replica('shard{number}', 'replica{number}')")
    coordinator.execute("SET statement_timeout = '60s'")
    return cluster


@contextlib.contextmanager
def twin_databases():
    """Two shards and a replica of each. Being separate databases, they can be made to differ."""
    with contextlib.ExitStack() as stack:
        def make(shard):
            database = stack.enter_context(fresh_database(shared_server("shard0", False)))
            load(database, shard)
            return database

        yield [make(0), make(1)], [make(0), make(1)]


def reads(db, sql=TOTALS):
    """The direct reads of one execution, by shard."""
    return {node["Shard"]: node for node in db.explain(sql, analyze=True).nodes("Direct Read")}


def answerers(db, sql=TOTALS):
    return [node.get("Answered By") for node in reads(db, sql).values()]


def point(db, server, host):
    db.execute(f"ALTER SERVER {server} OPTIONS (SET host '{host}')")


def backends(database, condition="true"):
    """The sessions that direct reads have in a database."""
    database.execute("SELECT pg_stat_clear_snapshot()")
    return database.column(f"""
        SELECT pid FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'partials' AND {condition}""")


def blocked(database):
    return backends(database, "wait_event_type = 'Lock'")


def descriptors(db):
    """The sockets and wait sets that a session has open."""
    directory = f"/proc/{db.connection.info.backend_pid}/fd"
    targets = (os.readlink(f"{directory}/{name}") for name in os.listdir(directory))
    return sum(target.startswith(("socket:", "anon_inode:")) for target in targets)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


@contextlib.contextmanager
def stalled(*databases):
    """Queries of `sales` wait inside the block, on servers that are otherwise well."""
    with contextlib.ExitStack() as stack:
        for database in databases:
            session = stack.enter_context(database.session())
            stack.enter_context(session.connection.transaction())
            session.execute("LOCK TABLE sales")
        yield


def in_background(function, *arguments):
    executor = ThreadPoolExecutor(1)
    future = executor.submit(function, *arguments)
    executor.shutdown(wait=False)
    return future


@contextlib.contextmanager
def nobody():
    """A host on which nothing listens."""
    directory = scratch.directory("nobody")
    yield str(directory)
    directory.rmdir()


class Relay:
    """A host that passes on the first `limit` bytes of each conversation's replies from a server,
    and then hangs up or, with `hang`, falls silent. With `ip`, a loopback address, it listens on
    TCP. `edit` changes what the server is sent."""

    def __init__(self, server, limit, hang=False, ip=None, port=0, edit=bytes):
        self.limit, self.hang, self._edit = limit, hang, edit
        self.passed, self.last = 0, b""
        self._target = f"{server.host}/.s.PGSQL.{server.port}"
        self._directory = scratch.directory("relay")
        if ip:
            self._listener = socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET)
            self._listener.bind((ip, port))
            self.host, self.port = self._listener.getsockname()[:2]
        else:
            self.host, self.port = str(self._directory), server.port
            path = self._directory / f".s.PGSQL.{server.port}"
            self._listener = socket.socket(socket.AF_UNIX)
            self._listener.bind(str(path))
            path.chmod(0o777)
        self._listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        shutil.rmtree(self._directory)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        left = self.limit
        with (client, socket.socket(socket.AF_UNIX) as server,
              selectors.DefaultSelector() as selector, contextlib.suppress(OSError)):
            server.connect(self._target)
            selector.register(client, selectors.EVENT_READ)
            selector.register(server, selectors.EVENT_READ)
            while left > 0 or self.hang:
                for key, _ in selector.select():
                    if not (data := key.fileobj.recv(65536)):
                        return
                    if key.fileobj is client:
                        server.sendall(self._edit(data))
                    else:
                        data = data[:left]
                        left -= len(data)
                        self.passed += len(data)
                        self.last = data
                        client.sendall(data)
