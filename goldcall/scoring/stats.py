"""Adding marks up into scores with intervals."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist, fmean, pstdev
from typing import NamedTuple

from msgspec import Struct

from .marks import SampleScore

_PRIOR_DIALOGUES = 0.5
_DECIMALS = 6


class Score(Struct, frozen=True, omit_defaults=True, kw_only=True):
    group: str
    metric: str
    rules: str | None = None
    value: float | None
    n: int
    low: float | None = None
    high: float | None = None
    ceiling: float | None = None
    deviation: float | None = None
    """The population standard deviation of the score over a judge's rounds."""


@dataclass(slots=True)
class Cluster:
    """One dialogue's marks for one metric, over all repeats."""

    n: int = 0
    total: float = 0.0
    squares: float = 0.0
    ceiling: float | None = None
    rounds: tuple[tuple[float | None, ...], ...] = ()

    def add(self, mark: SampleScore) -> None:
        self.n += 1
        self.total += mark.value
        self.squares += mark.value**2
        if mark.ceiling is not None:
            self.ceiling = (self.ceiling or 0.0) + mark.ceiling


class Scoreboard:
    """Its size follows the number of dialogues, however many repeats there are."""

    def __init__(self, decimals: int = _DECIMALS) -> None:
        self._decimals = decimals
        self._cells: dict[tuple[str, str | None], dict[tuple[str, str], Cluster]] = defaultdict(dict)
        self._running: dict[tuple[str, str | None], Cluster] = defaultdict(Cluster)
        self._members: dict[str, set[tuple[str, str]]] = defaultdict(set)  # by group or tag, its keys in the cells
        self._own: dict[tuple[str, str, str | None], dict[str, Cluster]] = {}  # the groups that marks name themselves

    def add(self, group: str, dialogue: str, marks: Iterable[SampleScore], tags: Sequence[str] = ()) -> None:
        for name in ("all", group, *tags):
            self._members[name].add((group, dialogue))
        for mark in marks:
            cluster = self._cells[mark.metric, mark.rules].setdefault((group, dialogue), Cluster())
            cluster.add(mark)
            if mark.rounds:
                cluster.rounds += (mark.rounds,)
            self._running[mark.metric, mark.rules].add(mark)
            for own in {*mark.groups} - {group, *tags}:
                self._own.setdefault((own, mark.metric, mark.rules), {}).setdefault(dialogue, Cluster()).add(mark)

    def mean(self, metric: str, rules: str | None) -> float | None:
        """A metric over all groups, cheap enough to ask for after every step."""
        so_far = self._running[metric, rules]
        return so_far.total / so_far.n if so_far.n else None

    def score(self, group: str, metric: str, rules: str | None) -> Score:
        """A metric over one group, or over `all`. Its value is None where nothing was marked."""
        cell = self._cells.get((metric, rules), {})
        clusters = [cell[key] for key in sorted(self._members.get(group, ())) if key in cell]
        own = self._own.get((group, metric, rules), {}) if group != "all" else {}
        clusters += [own[dialogue] for dialogue in sorted(own)]
        n = sum(cluster.n for cluster in clusters)
        if not n:
            return Score(group=group, metric=metric, rules=rules, value=None, n=0)
        low, high = wilson_interval(clusters)
        ceilings = [cluster.ceiling for cluster in clusters if cluster.ceiling is not None]
        return Score(
            group=group,
            metric=metric,
            rules=rules,
            value=round(math.fsum(cluster.total for cluster in clusters) / n, self._decimals),
            n=n,
            low=round(low, self._decimals),
            high=round(high, self._decimals),
            ceiling=round(sum(ceilings) / n, self._decimals) if ceilings else None,
            deviation=_deviation(clusters, self._decimals),
        )

    def scores(self, groups: Sequence[str], always: Sequence[tuple[str, str | None]] = ()) -> list[Score]:
        """Each group's scores and then those of `all`. The metrics in `always` are listed even if empty."""
        metrics = [*always, *sorted({*self._cells} - {*always}, key=lambda key: (key[1] == "original", key[0]))]
        groups = [*groups, *sorted({own for own, _, _ in self._own} - {*groups, "all"})]
        scores = (self.score(group, *metric) for group in (*groups, "all") for metric in metrics)
        return [score for score in scores if score.n or (score.metric, score.rules) in always]


def unweighted_mean(group: str, parts: Sequence[Score]) -> Score:
    """Each part weighs the same. They are independent, so the distances to their intervals' ends add in quadrature."""
    value = fmean(each.value or 0.0 for each in parts)
    down = math.hypot(*((each.value or 0.0) - (each.low or 0.0) for each in parts)) / len(parts)
    up = math.hypot(*((each.high or 0.0) - (each.value or 0.0) for each in parts)) / len(parts)
    return Score(
        group=group,
        metric=parts[0].metric,
        rules=parts[0].rules,
        value=round(value, _DECIMALS),
        n=sum(each.n for each in parts),
        low=round(value - down, _DECIMALS),
        high=round(value + up, _DECIMALS),
    )


def _deviation(clusters: Sequence[Cluster], decimals: int) -> float | None:
    rounds = zip(*(marks for cluster in clusters for marks in cluster.rounds), strict=True)
    means = [fmean(given) for values in rounds if (given := [value for value in values if value is not None])]
    return round(pstdev(means), decimals) if means else None


def wilson_interval(clusters: Sequence[Cluster]) -> tuple[float, float]:
    """A 95% Wilson interval on the effective sample size, with Student's t for the number of dialogues."""
    mean = min(1.0, math.fsum(cluster.total for cluster in clusters) / sum(cluster.n for cluster in clusters))
    pull = t_975(len(clusters) - 1) ** 2 / effective_size(clusters)
    centre = (mean + pull / 2) / (1 + pull)
    half = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    return max(0.0, centre - half), min(1.0, centre + half)


def effective_size(clusters: Sequence[Cluster], prior: float = _PRIOR_DIALOGUES) -> float:
    """How many independent marks these are worth, given that a dialogue's steps tend to stand or fall together.

    The variance is the cluster-robust one, but never less than independent marks would give. Where failures are rare,
    a sample may hold no dialogue that fails as a whole, and would pass for independent. So `prior` dialogues whose
    marks all agree are counted in. docs/reports.md has the coverage.
    """
    count, n = len(clusters), sum(cluster.n for cluster in clusters)
    mean = min(1.0, math.fsum(cluster.total for cluster in clusters) / n)
    if count == 1:
        return 1.0
    independent = math.fsum(cluster.squares for cluster in clusters) - n * mean**2
    robust = count / (count - 1) * math.fsum((each.total - mean * each.n) ** 2 for each in clusters)
    length = sum(cluster.n**2 for cluster in clusters) / n  # of the dialogue that an average mark is in
    return n * (n * mean * (1 - mean) + prior * length) / (max(robust, independent) + prior * length**2)


def add_group_means(scores: Sequence[Score], metrics: Sequence[str]) -> list[Score]:
    """The scores, then the published kind of average as the group `mean`."""
    means = []
    for metric in metrics:
        groups = [each for each in scores if each.metric == metric and each.group != "all"]
        if len(groups) > 1 and all(each.n for each in groups):
            means.append(unweighted_mean("mean", groups))
    return [*scores, *means]


def nest_counts(cells: Mapping[tuple[str, str, str], int]) -> dict[str, dict[str, dict[str, int]]]:
    """Counts by table, row and column, as a summary holds them."""
    tables: dict[str, dict[str, dict[str, int]]] = {}
    for (table, row, column), count in sorted(cells.items()):
        tables.setdefault(table, {}).setdefault(row, {})[column] = count
    return tables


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
    import numpy as np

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


def ndcg(ranked: Sequence[str], relevant: Collection[str], depth: int) -> float:
    """NDCG at a depth, with every relevant item worth the same. There must be one."""
    gains = [1 / math.log2(rank + 2) for rank in range(depth)]
    found = sum(gain for gain, name in zip(gains, ranked, strict=False) if name in relevant)
    return found / sum(gains[: len(set(relevant))])
