"""Whether two contenders gave the same rows."""
import math
from collections.abc import Sequence
from decimal import Decimal

Rows = Sequence[Sequence[object]]

_SUMMATION_ORDER = 1e-9


def _order(row: Sequence[object]) -> list[tuple[float, str]]:
    return [(float(cell), "") if isinstance(cell, int | float | Decimal) else (math.inf, str(cell))
            for cell in row]


def _same_cell(one: object, other: object, tolerance: float) -> bool:
    if isinstance(one, float) or isinstance(other, float):
        tolerance = max(tolerance, _SUMMATION_ORDER)
    if (tolerance and isinstance(one, int | float | Decimal)
            and isinstance(other, int | float | Decimal)):
        return math.isclose(one, other, rel_tol=tolerance)
    return str(one) == str(other)


def difference(rows: Rows, expected: Rows, tolerance: float) -> str | None:
    """In any order. Numbers may differ by the relative `tolerance`, and floats by rounding."""
    if len(rows) != len(expected):
        return f"{len(rows)} rows, not {len(expected)}"
    for row, right in zip(sorted(rows, key=_order), sorted(expected, key=_order)):
        if len(row) != len(right) or not all(
                _same_cell(one, other, tolerance) for one, other in zip(row, right)):
            return f"{row}, not {right}"
    return None
