"""How far a float may be from stock's, which added the same values in another order.

Generated floats add up exactly, so their sums and means must match like any value that is merely
chosen. Only centred sums of products round on the way.
"""
import math
import re
from dataclasses import dataclass

_REAL, _DOUBLE = 700, 701


@dataclass(frozen=True)
class Tolerance:
    relative: float
    absolute: float = 0

    def allows(self, ours, stock):
        return math.isclose(float(ours), float(stock), rel_tol=self.relative, abs_tol=self.absolute)


# Merging two parts subtracts their means, which costs 2^-53 of the mean. The generated years have a
# mean of up to 600,000 standard deviations.
_SQUARES = Tolerance(1e-10)
# Products of either sign can cancel, and leave only their rounding errors.
_PRODUCTS = Tolerance(1e-10, 1e-9)
_BY_AGGREGATE = {r"(var|stddev)\w*|regr_s(xx|yy)": _SQUARES,
                 r"corr|regr_r2": Tolerance(1e-10, 1e-12),
                 r"covar_\w+|regr_(sxy|slope|intercept)": _PRODUCTS}


def tolerances(outputs):
    """For the outputs of a generated query, by position. Those left out must match exactly."""
    return {position: tolerance for position, output in enumerate(outputs)
            for name, tolerance in _BY_AGGREGATE.items() if re.match(rf"({name})\(", output)}


def float_tolerances(query, type_oids):
    """Those that apply to a result. A query that a test wrote may sum any floats, in any column."""
    floats = [position for position, oid in enumerate(type_oids) if oid in (_REAL, _DOUBLE)]
    if query.tolerances is not None:
        return {position: query.tolerances[position] for position in floats
                if position in query.tolerances}
    sums = re.search(rf"\b(sum|avg|regr_avg.|{'|'.join(_BY_AGGREGATE)})\(", query.sql)
    return {position: _PRODUCTS for position in floats if sums and type_oids[position] == _DOUBLE}
