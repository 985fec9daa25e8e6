"""The statistics of a paired comparison. The dialogue is the unit, since its steps tend to move together."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..scoring.student import t_975

_MOST_EXACT = 1000
"""With more dialogues that changed, the exact distribution is slow, and the normal one is as good."""
_FINEST = 500
"""The most units that the largest change is cut into, which bounds the size of the exact distribution."""
_NOISE = 1e-9


class Change(NamedTuple):
    """One dialogue's paired marks: how many there are, and the sum of their differences."""

    n: float
    total: float


def paired_interval(changes: Sequence[Change], padded: bool) -> tuple[float, float]:
    """A 95% cluster-robust t interval for the mean difference.

    Between right and wrong marks, differences are rare and large: a sample with none would give an interval of no
    width. `padded` adds the variance of one more dialogue that changes as a whole.
    """
    count, n = len(changes), sum(each.n for each in changes)
    if count < 2:
        return -1.0, 1.0
    mean = math.fsum(each.total for each in changes) / n
    squares = count / (count - 1) * math.fsum((each.total - mean * each.n) ** 2 for each in changes)
    length = sum(each.n**2 for each in changes) / n
    half = t_975(count - 1) * math.sqrt(squares + padded * length**2) / n
    return max(-1.0, mean - half), min(1.0, mean + half)


def sign_flip_p(totals: Sequence[float]) -> float:
    """The two-sided chance of so large a sum if each dialogue's change were as likely to have gone the other way."""
    changed = [total for total in totals if abs(total) > _NOISE]
    if len(changed) > _MOST_EXACT:
        return 2 * NormalDist().cdf(-abs(math.fsum(changed)) / math.hypot(*changed))
    units = _in_whole_units(changed)
    # chances[k]: that the changes which go up add up to k units.
    chances = np.zeros(sum(map(abs, units)) + 1)
    chances[0], reach = 1.0, 1
    for size in sorted(map(abs, units)):
        chances[:reach] /= 2
        chances[size : size + reach] += chances[:reach].copy()
        reach += size
    smaller_side = min(sum(unit for unit in units if unit > 0), -sum(unit for unit in units if unit < 0))
    return min(1.0, 2 * float(chances[: smaller_side + 1].sum()))


def _in_whole_units(changes: Sequence[float]) -> list[int]:
    """Counts and shares of repeats lose nothing. ROUGE-L is rounded, and the test is exact for the rounded values."""
    if not changes:
        return []
    finest = _FINEST / max(map(abs, changes))
    whole = (
        scale
        for scale in range(1, min(int(finest), _FINEST) + 1)
        if all(abs(each * scale - round(each * scale)) < _NOISE for each in changes)
    )
    scale = next(whole, finest)
    return [round(each * scale) for each in changes]
