"""The scores that are shown: each category's, and a joint figure only where all its categories were run."""

import math
from collections.abc import Sequence
from statistics import fmean

from msgspec.structs import replace

from ...scoring.scoreboard import Score
from .categories import CATEGORIES, JOINT, POOLED


def by_category(scores: Sequence[Score]) -> list[Score]:
    """`scores` pools the entries of each category, of each joint figure and of `all`."""
    cells = {(score.group, score.metric): score for score in scores}
    metrics = list(dict.fromkeys(score.metric for score in scores))
    shown = [cells[group, metric] for group in CATEGORIES for metric in metrics if (group, metric) in cells]
    for name, categories in JOINT.items():
        for metric in metrics:
            parts = [score for group in categories if (score := cells.get((group, metric))) and score.n]
            if len(parts) == len(categories):
                shown.append(cells[name, metric] if name == POOLED else _mean(cells[name, metric], parts))
    return shown


def _mean(pooled: Score, parts: Sequence[Score]) -> Score:
    """The categories are independent, so the distances to their intervals' ends add in quadrature."""
    value = fmean(each.value or 0.0 for each in parts)
    down = math.hypot(*((each.value or 0.0) - (each.low or 0.0) for each in parts)) / len(parts)
    up = math.hypot(*((each.high or 0.0) - (each.value or 0.0) for each in parts)) / len(parts)
    return replace(pooled, value=round(value, 6), low=round(value - down, 6), high=round(value + up, 6))
