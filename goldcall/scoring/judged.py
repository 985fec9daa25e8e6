"""What StableToolBench's labels are worth, and its average over groups."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from goldcall.dialogues import stabletoolbench as stb

from .scoreboard import Score, unweighted_mean

WORTH: Mapping[stb.Label, float] = {"solved": 1.0, "unsure": 0.5, "unsolved": 0.0}


def majority(labels: Collection[stb.Label]) -> stb.Label | None:
    """The commonest of a run's labels; unsure if several are. None if it has none."""
    ranked = Counter(labels).most_common(2)
    if not ranked:
        return None
    return "unsure" if len(ranked) > 1 and ranked[0][1] == ranked[1][1] else ranked[0][0]


def add_group_means(scores: Sequence[Score], metrics: Sequence[str]) -> list[Score]:
    """The scores, then the published kind of average as the group `mean`."""
    means = []
    for metric in metrics:
        groups = [each for each in scores if each.metric == metric and each.group != "all"]
        if len(groups) > 1 and all(each.n for each in groups):
            means.append(unweighted_mean("mean", groups))
    return [*scores, *means]
