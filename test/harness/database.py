"""A session, with short ways to ask it things."""
import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psycopg

from .plan import Plan

if TYPE_CHECKING:
    from .server import Server

Parameters = Sequence[Any] | Mapping[str, Any] | None
Row = tuple[Any, ...]


class Database:
    """One autocommit connection. Statements are never prepared, so each is planned afresh."""

    def __init__(self, dsn: str, server: "Server | None" = None, **options: Any) -> None:
        self.dsn = dsn
        self._server = server
        self.connection = psycopg.connect(dsn, autocommit=True, prepare_threshold=None, **options)
        self.name = self.connection.info.dbname
        self.major = self.connection.info.server_version // 10000
        self.notices: list[str] = []
        self.connection.add_notice_handler(
            lambda notice: self.notices.append(notice.message_primary or ""))

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    @property
    def server(self) -> "Server":
        assert self._server, "this session is not on a throw-away server"
        return self._server

    def session(self, user: str = "postgres", **options: str) -> "Database":
        """Another connection to the same database."""
        return self.server.connect(self.name, user, **options)

    def execute(self, sql: str, parameters: Parameters = None) -> psycopg.Cursor[Row]:
        """Without parameters, `sql` may hold several statements and `%` is not special."""
        return self.connection.execute(sql.encode(), parameters)

    def rows(self, sql: str, parameters: Parameters = None) -> list[Row]:
        return self.execute(sql, parameters).fetchall()

    def row(self, sql: str, parameters: Parameters = None) -> Row:
        (row,) = self.rows(sql, parameters)
        return row

    def value(self, sql: str, parameters: Parameters = None) -> Any:
        (value,) = self.row(sql, parameters)
        return value

    def column(self, sql: str, parameters: Parameters = None) -> list[Any]:
        return [value for (value,) in self.rows(sql, parameters)]

    def text_rows(self, sql: str, parameters: Parameters = None) -> list[Row]:
        """Rows as the server printed them, so that 1.0 is not 1.00 and NaN equals NaN."""
        result = self.execute(sql, parameters).pgresult
        assert result
        cells = ([result.get_value(row, column) for column in range(result.nfields)]
                 for row in range(result.ntuples))
        return [tuple(None if cell is None else cell.decode() for cell in row) for row in cells]

    def error(self, sql: str, parameters: Parameters = None) -> psycopg.errors.Diagnostic:
        """The `sqlstate`, `message_primary`, `message_detail` and `message_hint` of a failure."""
        try:
            self.execute(sql, parameters)
        except psycopg.Error as error:
            if error.sqlstate is None:
                raise
            return error.diag
        raise AssertionError(f"no error from: {sql}")

    def copy_rows(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.connection.cursor().copy(f"COPY {table} FROM STDIN".encode()) as copy:
            for row in rows:
                copy.write_row(row)

    def copy_csv(self, table: str, file: Path) -> None:
        statement = f"COPY {table} FROM STDIN (FORMAT csv, HEADER)"
        with self.connection.cursor().copy(statement.encode()) as copy:
            copy.write(file.read_bytes())

    def set(self, settings: Mapping[str, object]) -> None:
        for name, value in settings.items():
            self.execute("SELECT set_config(%s, %s, false)", [name, str(value)])

    @contextlib.contextmanager
    def settings(self, settings: Mapping[str, object]) -> Iterator[None]:
        """Settings that hold inside a `with` block."""
        before = {name: self.value("SELECT current_setting(%s)", [name]) for name in settings}
        self.set(settings)
        try:
            yield
        finally:
            self.set(before)

    def force_parallel(self, workers: int = 2) -> None:
        """Makes parallel plans look free for the rest of the session."""
        self.set({"parallel_setup_cost": 0, "parallel_tuple_cost": 0,
                  "min_parallel_table_scan_size": 0, "max_parallel_workers_per_gather": workers})

    def explain(self, sql: str, parameters: Parameters = None, *, analyze: bool = False) -> Plan:
        options = "VERBOSE, FORMAT JSON" + (", ANALYZE, TIMING off" if analyze else "")
        return Plan(self.value(f"EXPLAIN ({options}) {sql}", parameters)[0])

    def explain_text(self, sql: str, options: str = "VERBOSE, COSTS off") -> str:
        return "\n".join(self.column(f"EXPLAIN ({options}) {sql}"))
