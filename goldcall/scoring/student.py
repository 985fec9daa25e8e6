"""Student's t. One quantile does not justify SciPy as a dependency; the tests hold it to SciPy's."""

import math
from functools import cache

_MOST_DEGREES = 1000
"""Beyond this the quantile moves by about a thousandth of itself, and the series grows long."""


@cache
def t_975(degrees: int) -> float:
    """The half-width of a 95% interval, in standard errors."""
    degrees = max(1, min(degrees, _MOST_DEGREES))
    low, high = 0.0, math.pi / 2
    for _ in range(45):
        angle = (low + high) / 2
        low, high = (angle, high) if _within(angle, degrees) < 0.95 else (low, angle)
    return math.sqrt(degrees) * math.tan(low)


def _within(angle: float, degrees: int) -> float:
    """P(|T| < sqrt(degrees) tan(angle)). For whole degrees of freedom it is a finite series."""
    odd, cos = degrees % 2, math.cos(angle)
    term, series = cos**odd, 0.0
    for power in range(odd, degrees - 1, 2):
        series += term
        term *= cos * cos * (power + 1) / (power + 2)
    series *= math.sin(angle)
    return (angle + series) * 2 / math.pi if odd else series
