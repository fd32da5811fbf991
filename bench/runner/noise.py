"""How far a ratio of medians strays when both sides do the same work."""
import math
import statistics
from collections.abc import Sequence
from random import Random

_DRAWS = 400


def against_itself(times: Sequence[float]) -> float:
    """The factor between a contender's odd and even turns that nine draws in ten stay within.

    One comparison of the two could come out level by luck, so their runs are drawn many times.
    """
    halves = times[0::2], times[1::2]
    if len(halves[1]) < 2:
        return math.inf
    random = Random(0)
    factors = []
    for _ in range(_DRAWS):
        medians = [statistics.median(random.choices(half, k=len(half))) for half in halves]
        factors.append(max(medians) / min(medians))
    return statistics.quantiles(factors, n=10)[-1]
