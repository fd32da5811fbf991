"""Measurements, their targets, and how they are shown and stored."""
import abc
import math
import statistics
from dataclasses import asdict, dataclass, field, fields
from typing import Any

MET, MISSED, UNDECIDED = "met", "MISSED", "cannot tell"


@dataclass(kw_only=True)
class Result(abc.ABC):
    topic: str
    name: str
    at_least: float | None = None
    at_most: float | None = None
    noise: float | None = None  # the factor by which a timing may be off, either way

    @property
    @abc.abstractmethod
    def judged(self) -> float:
        """The number that the target speaks of."""

    @property
    def ceiling(self) -> float:
        return math.inf if self.at_most is None else self.at_most

    @property
    def verdict(self) -> str | None:
        """None without a target. A target within the noise is neither met nor missed."""
        if self.at_least is None and self.at_most is None:
            return None
        floor, noise = self.at_least or 0, self.noise or 1
        low, high = self.judged / noise, self.judged * noise
        if floor <= low and high <= self.ceiling:
            return MET
        return MISSED if high < floor or low > self.ceiling else UNDECIDED

    @property
    def target(self) -> str:
        bounds = ("at least", self.at_least), ("at most", self.at_most)
        return " and ".join(f"{words} {bound:.4g}" for words, bound in bounds if bound is not None)

    @property
    @abc.abstractmethod
    def amount(self) -> str:
        """The judged number, in words."""

    @property
    def outcome(self) -> str:
        if self.noise is None:
            return self.amount
        noise = f"±{self.noise - 1:.1%}" if math.isfinite(self.noise) else "unknown"
        return f"{self.amount}, noise {noise}"

    def __str__(self) -> str:
        target = f"  (target {self.target}: {self.verdict})" if self.verdict else ""
        return f"{self.name}: {self.outcome}{target}"

    def record(self) -> dict[str, Any]:
        return {**asdict(self), "verdict": self.verdict}


@dataclass(kw_only=True)
class Figure(Result):
    """A size, a count or a derived ratio."""

    value: float
    unit: str

    @property
    def judged(self) -> float:
        return self.value

    @property
    def amount(self) -> str:
        return f"{number(self.value)} {self.unit}"


@dataclass(kw_only=True)
class Comparison(Result):
    """Timings by label. `at_least` bounds the speed-up, and `at_most` its inverse."""

    ours: str
    baseline: str
    samples: dict[str, list[float]]
    or_seconds_more: float = 0  # than the baseline, which also meets `at_most`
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
    def ceiling(self) -> float:
        if not self.or_seconds_more:
            return super().ceiling
        return max(super().ceiling, 1 + self.or_seconds_more / self.seconds[self.baseline])

    @property
    def target(self) -> str:
        allowance = f", or {self.or_seconds_more * 1000:g} ms more" if self.or_seconds_more else ""
        return super().target + allowance

    @property
    def amount(self) -> str:
        relation = "as fast as" if self.at_most is None else "the time of"
        return f"{self.judged:.2f}× {relation} {self.baseline}"

    def __str__(self) -> str:
        width = max(map(len, [*self.samples, *self.notes]))
        lines = [f"    {label:{width}} {self.seconds[label] * 1000:10,.2f} ms"
                 f"   ({min(times) * 1000:,.2f} to {max(times) * 1000:,.2f})"
                 for label, times in self.samples.items()]
        lines += [f"    {label:{width}} {number(note):>10}" for label, note in self.notes.items()]
        return "\n".join([super().__str__(), *lines])

    def record(self) -> dict[str, Any]:
        return {**super().record(), "seconds": self.seconds, "speedup": self.speedup}


def from_record(record: dict[str, Any]) -> Comparison | Figure:
    kind: type[Comparison] | type[Figure] = Comparison if "samples" in record else Figure
    return kind(**{each.name: record[each.name] for each in fields(kind)})


def number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
