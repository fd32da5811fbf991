"""A throw-away server that listens only on a socket in its own private directory."""
import itertools
import shutil
import signal
import time
from collections.abc import Mapping
from pathlib import Path

from . import janitor, scratch
from .commands import CommandFailed, Word, run
from .database import Database
from .installation import Installation, empty_data_directory, installation

_SETTINGS = {
    "listen_addresses": "",
    "fsync": "off",
    "full_page_writes": "off",
    "autovacuum": "off",
    "jit": "off",
    "shared_buffers": "32MB",
    "timezone": "UTC",
    "wal_retrieve_retry_interval": "100ms",
}
_numbers = itertools.count(1)


class Server:
    """A running server, whose superuser is `postgres`. It is removed when this process ends.

    With `extension`, its installation has partials; with `preload` too, every session has the
    library loaded. `copy_of` makes it a streaming standby: see `standby`.
    """

    port = 5432

    def __init__(self, *, extension: bool = True, preload: bool = True, major: int | None = None,
                 settings: Mapping[str, object] = {}, installed: Installation | None = None,
                 copy_of: "Server | None" = None) -> None:
        self.installation = installed or installation(major, extension)
        self.major = self.installation.major
        self.has_partials = self.installation.has_extension("partials")
        self.directory = scratch.directory("server")
        self.host = str(self.directory)
        self.data = self.directory / "data"
        self.primary = copy_of
        if copy_of:
            run(self.program("pg_basebackup"), "--no-sync", "--no-manifest", "--checkpoint=fast",
                "--write-recovery-conf", "-D", self.data, "-d", copy_of.dsn(), **scratch.AS_OWNER)
        else:
            run("cp", "-a", empty_data_directory(self.major), self.data)
            self._append_settings(_SETTINGS)
            if self.has_partials and preload:
                self._append_settings({"shared_preload_libraries": "partials"})
        self._append_settings({"unix_socket_directories": self.host, **settings})
        self.start()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    # Sessions

    def dsn(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"host={self.host} port={self.port} dbname={database} user={user}"

    def connect(self, database: str = "postgres", user: str = "postgres",
                **options: str) -> Database:
        return Database(self.dsn(database, user), self, **options)

    def create_database(self, name: str | None = None, *, extension: bool | None = None,
                        version: str | None = None, options: str = "") -> Database:
        """A session in a new database, with CREATE EXTENSION partials done if it can be.

        With `version`, the database has that release's SQL objects, and today's library.
        """
        name = name or f"test_{next(_numbers)}"
        with self.connect() as admin:
            admin.execute(f"CREATE DATABASE {name} {options}")
        database = self.connect(name)
        if self.has_partials if extension is None else extension:
            database.execute("CREATE EXTENSION partials" + f" VERSION '{version}'" * bool(version))
        return database

    def program(self, name: str) -> Path:
        return self.installation.bindir / name

    def log(self) -> str:
        return (self.directory / "log").read_text(errors="replace")

    # Settings

    def configure(self, settings: Mapping[str, object]) -> None:
        """Changes postgresql.conf and restarts."""
        self._append_settings(settings)
        self.restart()

    def authenticate(self, rule: str) -> None:
        """Puts a line first in pg_hba.conf, such as `local all ann scram-sha-256`, and restarts."""
        rules = self.data / "pg_hba.conf"
        rules.write_text(f"{rule}\n{rules.read_text()}")
        self.restart()

    def _append_settings(self, settings: Mapping[str, object]) -> None:
        with open(self.data / "postgresql.conf", "a") as file:
            for name, value in settings.items():
                quoted = str(value).replace("'", "''")
                file.write(f"{name} = '{quoted}'\n")

    # Life and death

    @property
    def running(self) -> bool:
        return self._pid_file.exists()

    @property
    def pid(self) -> int:
        return int(self._pid_file.read_text().split()[0])

    @property
    def _pid_file(self) -> Path:
        return self.data / "postmaster.pid"

    def start(self) -> None:
        try:
            self._pg_ctl("start", "--log", self.directory / "log")
        except CommandFailed as failure:
            raise CommandFailed(f"{failure}{self.log()[-4000:]}") from None

    def stop(self, mode: str = "fast") -> None:
        self._pg_ctl("stop", "--mode", mode)

    def restart(self) -> None:
        """Brings it up afresh from any state: running, stopped, killed or frozen."""
        if self.running:
            self.thaw()
            self.stop()
        self.start()

    def kill(self) -> None:
        """Crashes it: connections close without a message, and the next start recovers."""
        janitor.crash(self._pid_file)

    def freeze(self) -> None:
        """Suspends all its processes: connections stay open and nothing answers."""
        janitor.send(signal.SIGSTOP, [self.pid])
        janitor.send(signal.SIGSTOP, janitor.children(self.pid))

    def thaw(self) -> None:
        janitor.send(signal.SIGCONT, [*janitor.children(self.pid), self.pid])

    def remove(self) -> None:
        if self.running:
            self.kill()
        shutil.rmtree(self.directory)

    def _pg_ctl(self, *arguments: Word) -> None:
        run(self.program("pg_ctl"), "--pgdata", self.data, *arguments, **scratch.AS_OWNER)

    # Streaming replication

    def standby(self, settings: Mapping[str, object] = {}) -> "Server":
        return Server(installed=self.installation, settings=settings, copy_of=self)

    def catch_up(self) -> None:
        """Waits until this standby has replayed all that its primary has committed."""
        assert self.primary
        with self.primary.connect() as primary, self.connect() as standby:
            position = primary.value("SELECT pg_current_wal_flush_lsn()")
            deadline = time.monotonic() + 60
            while not standby.value("SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", [position]):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"the standby did not catch up:\n{self.log()[-4000:]}")
                time.sleep(0.01)
