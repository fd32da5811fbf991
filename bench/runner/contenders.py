"""The things that a comparison times."""
import contextlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from harness import Database, Plan

from .answers import Rows

STOCK: Mapping[str, object] = {"partials.pushdown": "off", "partials.fused_scan": "off"}


@dataclass
class Query:
    """A statement, timed until its whole result has reached the client.

    Its answer must be stock's to the baseline's statement, or else to `expected`.
    """

    label: str
    database: Database
    sql: str
    settings: Mapping[str, object] = field(default_factory=dict)
    expected: str | None = None
    columns: str | None = None  # what to check, as expressions over the result
    tolerance: float = 0  # relative, for an estimate
    during: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext

    def measure(self) -> float:
        with self.database.settings(self.settings), self.during():
            start = time.perf_counter()
            self.database.execute(self.sql)
            return time.perf_counter() - start

    def plan(self) -> Plan:
        with self.database.settings(self.settings):
            return self.database.explain(self.sql)

    def answer(self) -> Rows:
        with self.database.settings(self.settings), self.during():
            return self.database.rows(f"SELECT {self.columns} FROM ({self.sql}) result"
                                      if self.columns else self.sql)

    def in_stock(self) -> "Query":
        """The query that has the right answer."""
        return Query(self.label, self.database, self.expected or self.sql,
                     {**self.settings, **STOCK})


@dataclass
class Action:
    """Any other work. A function that times itself returns its seconds as a float.

    Work that yields rows has an `answer`, which is checked like a query's.
    """

    label: str
    function: Callable[[], object]
    answer: Callable[[], Rows] | None = None
    tolerance: float = 0

    def measure(self) -> float:
        start = time.perf_counter()
        result = self.function()
        return result if isinstance(result, float) else time.perf_counter() - start


Contender = Query | Action
