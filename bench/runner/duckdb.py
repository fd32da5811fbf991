"""DuckDB's command-line program as a peer, holding copies of PostgreSQL tables in memory."""
import contextlib
import csv
import subprocess
import tempfile

from harness import Database
from harness.commands import CommandFailed, run

from .answers import Rows
from .contenders import Action

_COLUMNS = """
    SELECT string_agg(quote_ident(attname) || ' ' ||
                      replace(format_type(atttypid, atttypmod), 'jsonb', 'json'), ', '
                      ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0"""


def _cell(text: str) -> object:
    try:
        return float(text)
    except ValueError:
        return text or None


class DuckDB(contextlib.ExitStack):
    def __init__(self, program: str) -> None:
        super().__init__()
        self._process = self.enter_context(subprocess.Popen(
            [program, "-batch", "-bail", "-no-init"], text=True, bufsize=1,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.execute(".mode trash\nSET autoinstall_known_extensions = false")

    def execute(self, sql: str) -> None:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(f"{sql};\n.print done\n")
        if self._process.stdout.readline() != "done\n":
            raise CommandFailed(f"DuckDB failed: {sql}")

    def copy_table(self, source: Database, table: str) -> None:
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            run(source.server.program("psql"), "-X", "-d", source.dsn, "-o", file.name,
                "-c", f"COPY {table} TO STDOUT (FORMAT csv)")
            self.execute(f"CREATE TABLE {table} ({source.value(_COLUMNS, [table])});"
                         f"COPY {table} FROM '{file.name}' (HEADER false)")

    def rows(self, sql: str) -> Rows:
        with tempfile.TemporaryDirectory() as directory:
            self.execute(f"COPY ({sql}) TO '{directory}/rows.csv' (HEADER false)")
            with open(f"{directory}/rows.csv", newline="") as file:
                return [list(map(_cell, row)) for row in csv.reader(file)]

    def query(self, sql: str, threads: int, tolerance: float = 0) -> Action:
        """Runs on so many threads until another query is made."""
        self.execute(f"SET threads = {threads}")
        return Action("DuckDB", lambda: self.execute(sql), lambda: self.rows(sql), tolerance)
