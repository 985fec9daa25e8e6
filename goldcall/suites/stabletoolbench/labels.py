"""What StableToolBench's labels are worth."""

from collections import Counter
from collections.abc import Collection, Mapping

from . import data as stb

WORTH: Mapping[stb.Label, float] = {"solved": 1.0, "unsure": 0.5, "unsolved": 0.0}


def majority(labels: Collection[stb.Label]) -> stb.Label | None:
    """The commonest of a run's labels; unsure if several are. None if it has none."""
    ranked = Counter(labels).most_common(2)
    if not ranked:
        return None
    return "unsure" if len(ranked) > 1 and ranked[0][1] == ranked[1][1] else ranked[0][0]
