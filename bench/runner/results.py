"""Measurements, their targets, and how they are shown."""
import statistics
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(kw_only=True)
class Result:
    topic: str
    name: str
    at_least: float | None = None
    at_most: float | None = None

    def meets_target(self, value: float) -> bool:
        return ((self.at_least is None or value >= self.at_least)
                and (self.at_most is None or value <= self.at_most))

    def verdict(self, value: float) -> str:
        bounds = [f"{words} {bound:g}" for words, bound
                  in (("at least", self.at_least), ("at most", self.at_most)) if bound is not None]
        if not bounds:
            return ""
        outcome = "met" if self.meets_target(value) else "MISSED"
        return f"  (target {' and '.join(bounds)}: {outcome})"


@dataclass(kw_only=True)
class Figure(Result):
    """A size, a count or a derived ratio."""

    value: float
    unit: str

    def __str__(self) -> str:
        return f"{self.name}: {_number(self.value)} {self.unit}{self.verdict(self.value)}"

    def record(self) -> dict[str, Any]:
        return {**asdict(self), "met": self.meets_target(self.value)}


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
    def value(self) -> float:
        """The ratio that the target speaks of."""
        return self.speedup if self.at_most is None else 1 / self.speedup

    def __str__(self) -> str:
        relation = "as fast as" if self.at_most is None else "the time of"
        lines = [f"{self.name}: {self.value:.2f}× {relation} {self.baseline}"
                 f"{self.verdict(self.value)}"]
        width = max(map(len, [*self.samples, *self.notes]))
        lines += [f"    {label:{width}} {self.seconds[label] * 1000:10,.2f} ms"
                  f"   ({min(times) * 1000:,.2f} to {max(times) * 1000:,.2f})"
                  for label, times in self.samples.items()]
        lines += [f"    {label:{width}} {_number(note):>10}" for label, note in self.notes.items()]
        return "\n".join(lines)

    def record(self) -> dict[str, Any]:
        return {**asdict(self), "seconds": self.seconds, "speedup": self.speedup,
                "met": self.meets_target(self.value)}


def _number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
