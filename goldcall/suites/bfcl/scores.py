"""The scores that are shown: each category's, and a joint figure only where all its categories were run."""

from collections.abc import Sequence

from ...scoring.stats import Score, unweighted_mean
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
                shown.append(cells[name, metric] if name == POOLED else unweighted_mean(name, parts))
    return shown
