"""Counts the bytes that shards send to their coordinator."""
import contextlib
import socket
import socketserver
import threading
from collections.abc import Iterator

from . import scratch
from .cluster import Cluster
from .server import Server


class _Relay(socketserver.ThreadingUnixStreamServer):
    """Stands in front of a server's socket."""

    daemon_threads = True

    def __init__(self, target: Server, counts: list[int]) -> None:
        self.host = scratch.directory("relay")
        self._target = f"{target.host}/.s.PGSQL.{target.port}"
        self._counts = counts
        address = self.host / f".s.PGSQL.{target.port}"
        super().__init__(str(address), socketserver.BaseRequestHandler)
        address.chmod(0o777)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def finish_request(self, client: object, _: object) -> None:
        assert isinstance(client, socket.socket)
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(self._target)
            threading.Thread(target=_forward, args=[client, server, []], daemon=True).start()
            _forward(server, client, self._counts)


def _forward(source: socket.socket, sink: socket.socket, counts: list[int]) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            counts.append(len(data))
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def _relayed(cluster: Cluster, counts: list[int]) -> Iterator[None]:
    def point(number: int, host: object) -> None:
        cluster.coordinator.execute(f"ALTER SERVER shard{number} OPTIONS (SET host '{host}')")

    with contextlib.ExitStack() as stack:
        for number, shard in enumerate(cluster.shards):
            relay = stack.enter_context(_Relay(shard.server, counts))
            stack.callback(relay.shutdown)
            point(number, relay.host)
            stack.callback(point, number, shard.server.host)
        yield


def bytes_from_shards(cluster: Cluster, sql: str) -> int:
    """Runs a query twice through relays, and counts the second run, which makes no connection."""
    counts: list[int] = []
    with _relayed(cluster, counts):
        cluster.coordinator.execute(sql)
        counts.clear()
        cluster.coordinator.execute(sql)
        return sum(counts)
