"""Measurements, their targets, and how they are shown and stored."""
import abc
import statistics
from dataclasses import asdict, dataclass, field, fields
from typing import Any


@dataclass(kw_only=True)
class Result(abc.ABC):
    topic: str
    name: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    @abc.abstractmethod
    def judged(self) -> float:
        """The number that the target speaks of."""

    @property
    def met(self) -> bool:
        return ((self.at_least is None or self.judged >= self.at_least)
                and (self.at_most is None or self.judged <= self.at_most))

    @property
    def target(self) -> str:
        """Such as `at least 3: met`. Empty when there is none."""
        bounds = [f"{words} {bound:.4g}" for words, bound
                  in (("at least", self.at_least), ("at most", self.at_most)) if bound is not None]
        return f"{' and '.join(bounds)}: {'met' if self.met else 'MISSED'}" if bounds else ""

    def _title(self, outcome: str) -> str:
        return f"{self.name}: {outcome}" + (f"  (target {self.target})" if self.target else "")

    def record(self) -> dict[str, Any]:
        return {**asdict(self), "met": self.met}


@dataclass(kw_only=True)
class Figure(Result):
    """A size, a count or a derived ratio."""

    value: float
    unit: str

    @property
    def judged(self) -> float:
        return self.value

    def __str__(self) -> str:
        return self._title(f"{number(self.value)} {self.unit}")


@dataclass(kw_only=True)
class Comparison(Result):
    """Timings by label. `at_least` bounds the speed-up, and `at_most` its inverse."""

    ours: str
    baseline: str
    samples: dict[str, list[float]]
    headline: bool = False
    notes: dict[str, object] = field(default_factory=dict)

    @property
    def seconds(self) -> dict[str, float]:
        return {label: statistics.median(times) for label, times in self.samples.items()}

    @property
    def speedup(self) -> float:
        return self.seconds[self.baseline] / self.seconds[self.ours]

    @property
    def judged(self) -> float:
        return self.speedup if self.at_most is None else 1 / self.speedup

    @property
    def ratio(self) -> str:
        relation = "as fast as" if self.at_most is None else "the time of"
        return f"{self.judged:.2f}× {relation} {self.baseline}"

    def __str__(self) -> str:
        width = max(map(len, [*self.samples, *self.notes]))
        lines = [f"    {label:{width}} {self.seconds[label] * 1000:10,.2f} ms"
                 f"   ({min(times) * 1000:,.2f} to {max(times) * 1000:,.2f})"
                 for label, times in self.samples.items()]
        lines += [f"    {label:{width}} {number(note):>10}" for label, note in self.notes.items()]
        return "\n".join([self._title(self.ratio), *lines])

    def record(self) -> dict[str, Any]:
        return {**super().record(), "seconds": self.seconds, "speedup": self.speedup}


def from_record(record: dict[str, Any]) -> Comparison | Figure:
    kind: type[Comparison] | type[Figure] = Comparison if "samples" in record else Figure
    return kind(**{each.name: record[each.name] for each in fields(kind)})


def number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
