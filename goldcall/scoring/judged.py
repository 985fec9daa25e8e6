"""StableToolBench's judged scores, from labels. All values are fractions."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean, pstdev
from typing import Literal, NamedTuple

from goldcall.dialogues import stabletoolbench as stb

WORTH: Mapping[stb.Label, float] = {"solved": 1.0, "unsure": 0.5, "unsolved": 0.0}


class PassRate(NamedTuple):
    per_round: tuple[float, ...]
    n: int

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
    n: int


def sopr(labels: stb.Labels, rounds: int, ids: Collection[str] | None = None) -> PassRate | None:
    """The solvable pass rate over `ids`, by default the labelled queries; None if there are none.

    A missing label counts 0, as in the original. So leave out the queries that are unscored through no fault of theirs.
    """
    over = set(labels if ids is None else ids)
    if not over or rounds < 1:
        return None
    given = [labels.get(id, {}) for id in over]
    return PassRate(
        tuple(sum(WORTH[each.get(round, "unsolved")] for each in given) / len(over) for round in range(rounds)),
        len(over),
    )


def mean_pass_rate(groups: Sequence[PassRate]) -> PassRate:
    """The published average: each group weighs the same, whatever its size."""
    rounds = zip(*(group.per_round for group in groups), strict=True)
    return PassRate(tuple(map(fmean, rounds)), sum(group.n for group in groups))


def sowr(votes: Mapping[str, stb.Votes], ids: Collection[str] | None = None) -> WinRate | None:
    """The candidate's solvable win rate over `ids`, by default those with votes. One without votes is a tie."""
    over = set(votes if ids is None else ids)
    if not over:
        return None
    leads = [votes[id].candidate - votes[id].reference for id in over if id in votes]
    wins, losses = sum(lead > 0 for lead in leads), sum(lead < 0 for lead in leads)
    return WinRate(wins / len(over), (len(over) - wins - losses) / len(over), losses / len(over), len(over))


def mean_win_rate(groups: Sequence[WinRate]) -> WinRate:
    """As `mean_pass_rate`."""
    wins, ties, losses, sizes = zip(*groups, strict=True)
    return WinRate(fmean(wins), fmean(ties), fmean(losses), sum(sizes))


def majority(labels: Collection[stb.Label]) -> stb.Label | None:
    """The commonest of a run's labels; unsure if several are. None if it has none."""
    ranked = Counter(labels).most_common(2)
    if not ranked:
        return None
    return "unsure" if len(ranked) > 1 and ranked[0][1] == ranked[1][1] else ranked[0][0]


def decided(reference: stb.Label | None, candidate: stb.Label | None) -> Literal["reference", "candidate"] | None:
    """Who gets a query's vote without a comparison; None if the judge must compare. A side with no run is None."""
    if reference is None:
        return "candidate"
    if candidate is None:
        return "reference"
    if reference == candidate:
        return None
    return "candidate" if WORTH[candidate] > WORTH[reference] else "reference"


def fac_label(reply: str) -> bool | None:
    """What a FAC judge's reply says. None if it says neither, which the original counts as unsolved."""
    text = reply.lower()
    return False if "unsolved" in text else True if "solved" in text else None


def fac(solved: Mapping[str, bool], ids: Collection[str] | None = None) -> float | None:
    """Final answer correctness over `ids`, by default those judged. One that was not judged counts 0."""
    over = set(solved if ids is None else ids)
    return sum(solved.get(id, False) for id in over) / len(over) if over else None
