"""StableToolBench's judged scores, from labels. All values are fractions."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean, pstdev
from typing import NamedTuple

from goldcall.dialogues import stabletoolbench as stb

from .scoreboard import Score

WORTH: Mapping[stb.Label, float] = {"solved": 1.0, "unsure": 0.5, "unsolved": 0.0}


class PassRate(NamedTuple):
    per_round: tuple[float, ...]

    @property
    def value(self) -> float:
        return fmean(self.per_round)

    @property
    def deviation(self) -> float:
        """Of the population of rounds. It shows how steady the judge is, not how sure the score is."""
        return pstdev(self.per_round)


class WinRate(NamedTuple):
    win: float
    """SoWR. A tie earns nothing."""
    tie: float
    lose: float


def sopr(labels: stb.Labels, rounds: int, ids: Collection[str]) -> PassRate:
    """The solvable pass rate over these queries. A missing label counts 0, as in the original."""
    given = [labels.get(id, {}) for id in ids]
    return PassRate(tuple(fmean(WORTH[each.get(round, "unsolved")] for each in given) for round in range(rounds)))


def sowr(votes: Mapping[str, stb.Votes], ids: Collection[str]) -> WinRate:
    """The candidate's solvable win rate over these queries. One without votes is a tie."""
    leads = [votes[id].candidate - votes[id].reference for id in ids if id in votes]
    wins, losses = sum(lead > 0 for lead in leads), sum(lead < 0 for lead in leads)
    return WinRate(wins / len(ids), (len(ids) - wins - losses) / len(ids), losses / len(ids))


def majority(labels: Collection[stb.Label]) -> stb.Label | None:
    """The commonest of a run's labels; unsure if several are. None if it has none."""
    ranked = Counter(labels).most_common(2)
    if not ranked:
        return None
    return "unsure" if len(ranked) > 1 and ranked[0][1] == ranked[1][1] else ranked[0][0]


def with_means(scores: Sequence[Score], metrics: Sequence[str]) -> list[Score]:
    """The scores, then the published kind of average as the group `mean`: each group weighs the same."""
    means = []
    for metric in metrics:
        groups = [each for each in scores if each.metric == metric and each.group != "all"]
        values = [each.value for each in groups if each.value is not None]
        if len(values) == len(groups) > 1:
            means.append(Score(group="mean", metric=metric, value=round(fmean(values), 6), n=sum(s.n for s in groups)))
    return [*scores, *means]
