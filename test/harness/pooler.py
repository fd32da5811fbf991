"""A throw-away PgBouncer, on a socket in its own private directory."""
import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterator

from . import scratch
from .server import Server


@contextlib.contextmanager
def pooler(server: Server, mode: str = "transaction") -> Iterator[str]:
    """Yields its host. Clients take turns on the pool's server connections."""
    directory = scratch.directory("pooler")
    (directory / "users").write_text('"postgres" ""\n')
    (directory / "pgbouncer.ini").write_text(f"""
        [databases]
        * = host={server.host} port={server.port}
        [pgbouncer]
        listen_addr =
        listen_port = {server.port}
        unix_socket_dir = {directory}
        pidfile = {directory}/pgbouncer.pid
        auth_type = trust
        auth_file = {directory}/users
        pool_mode = {mode}
        admin_users = postgres
        server_round_robin = 1
        """)
    # Debian keeps it off an ordinary user's path.
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or "pgbouncer"
    with subprocess.Popen([program, "--quiet", directory / "pgbouncer.ini"],
                          **scratch.AS_OWNER) as process:
        try:
            while not (directory / "pgbouncer.pid").exists():
                assert process.poll() is None, "PgBouncer did not start"
                time.sleep(0.005)
            yield str(directory)
        finally:
            process.kill()
            shutil.rmtree(directory)
