"""The things that a comparison times."""
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from harness import Database, Plan


@dataclass
class Query:
    """A statement, timed until its whole result has reached the client."""

    label: str
    database: Database
    sql: str
    settings: Mapping[str, object] = field(default_factory=dict)

    def measure(self) -> float:
        with self.database.settings(self.settings):
            start = time.perf_counter()
            self.database.execute(self.sql)
            return time.perf_counter() - start

    def plan(self) -> Plan:
        with self.database.settings(self.settings):
            return self.database.explain(self.sql)

    def answer(self) -> list[str]:
        """The rows in a fixed order, with floats cut to what summation order cannot change."""
        with self.database.settings(self.settings):
            return sorted(repr([f"{cell:.8g}" if isinstance(cell, float) else cell for cell in row])
                          for row in self.database.rows(self.sql))


@dataclass
class Action:
    """Any other work. A function that times itself returns its seconds as a float."""

    label: str
    function: Callable[[], object]

    def measure(self) -> float:
        start = time.perf_counter()
        result = self.function()
        return result if isinstance(result, float) else time.perf_counter() - start


Contender = Query | Action
