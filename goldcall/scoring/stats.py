"""Aggregating sample scores: means with clustered 95% intervals, and the paired test between two runs.

The dialogue is the unit of sampling throughout, because its steps tend to succeed or fail together.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist, fmean, pstdev
from typing import NamedTuple

from msgspec import Struct

from goldcall.dialogues import SampleScore

_DECIMALS = 6
_PRIOR_DIALOGUES = 0.5
_MAX_DEGREES_OF_FREEDOM = 1000
"""Beyond this, Student's t changes by about 0.1%, and its series grows long."""
_MAX_EXACT_DIALOGUES = 1000
"""If more dialogues changed, the exact sign-flip distribution is slow, and the normal approximation is as good."""
_MAX_UNITS = 500
"""The largest change is scaled to at most this integer, which bounds the size of the exact distribution."""
_EPSILON = 1e-9


class Score(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The mean of one metric over one group, with its 95% interval. `value` is None if nothing was scored."""

    group: str
    metric: str
    rules: str | None = None
    value: float | None
    n: int
    low: float | None = None
    high: float | None = None
    ceiling: float | None = None
    """The highest value that any model could get under these rules."""
    deviation: float | None = None
    """The population standard deviation of the score over a judge's rounds."""


@dataclass(slots=True)
class Cluster:
    """The running sums of one dialogue's sample scores for one metric, over all repeats."""

    n: int = 0
    total: float = 0.0
    squares: float = 0.0
    ceiling: float | None = None
    rounds: tuple[tuple[float | None, ...], ...] = ()

    def add(self, sample: SampleScore) -> None:
        self.n += 1
        self.total += sample.value
        self.squares += sample.value**2
        if sample.ceiling is not None:
            self.ceiling = (self.ceiling or 0.0) + sample.ceiling


_MetricKey = tuple[str, str | None]  # a metric and its rules
_DialogueKey = tuple[str, str]  # a dialogue's group and its id


class Scoreboard:
    """Collects sample scores and aggregates them by group. It keeps running sums, one for each dialogue and metric."""

    def __init__(self, decimals: int = _DECIMALS) -> None:
        self._decimals = decimals
        self._clusters: dict[_MetricKey, dict[_DialogueKey, Cluster]] = defaultdict(dict)
        self._totals: dict[_MetricKey, Cluster] = defaultdict(Cluster)
        self._members: dict[str, set[_DialogueKey]] = defaultdict(set)  # by group or tag
        # For the groups that sample scores name themselves: by group and metric, then by dialogue id.
        self._sample_groups: dict[tuple[str, _MetricKey], dict[str, Cluster]] = {}

    def add(self, group: str, dialogue: str, samples: Iterable[SampleScore], tags: Sequence[str] = ()) -> None:
        for name in ("all", group, *tags):
            self._members[name].add((group, dialogue))
        for sample in samples:
            key = (sample.metric, sample.rules)
            cluster = self._clusters[key].setdefault((group, dialogue), Cluster())
            cluster.add(sample)
            if sample.rounds:
                cluster.rounds += (sample.rounds,)
            self._totals[key].add(sample)
            for name in {*sample.groups} - {group, *tags}:
                self._sample_groups.setdefault((name, key), {}).setdefault(dialogue, Cluster()).add(sample)

    def add_pass_rates(self, metric: str, rules: str | None) -> None:
        """Add pass^k, the chance that k of a dialogue's n repeats all pass, for each k up to the smallest n.

        `metric` has one score, 0 or 1, for each repeat. The largest k also gets pass@k, the chance that any passes.
        """
        clusters = self._clusters[metric, rules]
        most = min((cluster.n for cluster in clusters.values()), default=0)
        for key, cluster in clusters.items():
            n, passed = cluster.n, round(cluster.total)
            rates = {f"pass^{k}": math.comb(passed, k) / math.comb(n, k) for k in range(1, most + 1)}
            if most > 1:
                rates[f"pass@{most}"] = 1 - math.comb(n - passed, most) / math.comb(n, most)
            for name, rate in rates.items():
                self._clusters[name, rules][key] = Cluster(1, rate, rate**2)

    def mean(self, metric: str, rules: str | None) -> float | None:
        """A metric's mean over all groups. It is cheap enough to call after every step."""
        totals = self._totals[metric, rules]
        return totals.total / totals.n if totals.n else None

    def score(self, group: str, metric: str, rules: str | None) -> Score:
        """A metric's score over one group, or over `all`."""
        by_dialogue = self._clusters.get((metric, rules), {})
        clusters = [by_dialogue[key] for key in sorted(self._members.get(group, ())) if key in by_dialogue]
        if group != "all":
            by_id = self._sample_groups.get((group, (metric, rules)), {})
            clusters += [by_id[dialogue] for dialogue in sorted(by_id)]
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
            deviation=_deviation_over_rounds(clusters, self._decimals),
        )

    def scores(self, groups: Sequence[str], always: Sequence[_MetricKey] = ()) -> list[Score]:
        """Each group's scores, and then those of `all`. The metrics in `always` are listed even if unscored."""
        metrics = [*always, *sorted({*self._clusters} - {*always}, key=lambda key: (key[1] == "original", key[0]))]
        groups = [*groups, *sorted({name for name, _ in self._sample_groups} - {*groups, "all"})]
        scores = (self.score(group, *metric) for group in (*groups, "all") for metric in metrics)
        return [score for score in scores if score.n or (score.metric, score.rules) in always]


def _deviation_over_rounds(clusters: Sequence[Cluster], decimals: int) -> float | None:
    rounds = zip(*(values for cluster in clusters for values in cluster.rounds), strict=True)
    means = [fmean(given) for values in rounds if (given := [value for value in values if value is not None])]
    return round(pstdev(means), decimals) if means else None


def unweighted_mean(group: str, parts: Sequence[Score]) -> Score:
    """The macro average of scores. They are independent, so the half-widths of their intervals add in quadrature."""
    value = fmean(part.value or 0.0 for part in parts)
    below = math.hypot(*((part.value or 0.0) - (part.low or 0.0) for part in parts)) / len(parts)
    above = math.hypot(*((part.high or 0.0) - (part.value or 0.0) for part in parts)) / len(parts)
    return Score(
        group=group,
        metric=parts[0].metric,
        rules=parts[0].rules,
        value=round(value, _DECIMALS),
        n=sum(part.n for part in parts),
        low=round(value - below, _DECIMALS),
        high=round(value + above, _DECIMALS),
    )


def add_group_means(scores: Sequence[Score], metrics: Sequence[str]) -> list[Score]:
    """Append the macro average over groups of each of `metrics`, as the group `mean`, if every group has a score."""
    means = []
    for metric in metrics:
        by_group = [score for score in scores if score.metric == metric and score.group != "all"]
        if len(by_group) > 1 and all(score.n for score in by_group):
            means.append(unweighted_mean("mean", by_group))
    return [*scores, *means]


def nest_counts(cells: Mapping[tuple[str, str, str], int]) -> dict[str, dict[str, dict[str, int]]]:
    """Turn counts keyed by (table, row, column) into the nested form of `Summary.tables`."""
    tables: dict[str, dict[str, dict[str, int]]] = {}
    for (table, row, column), count in sorted(cells.items()):
        tables.setdefault(table, {}).setdefault(row, {})[column] = count
    return tables


def ndcg(ranked: Sequence[str], relevant: Collection[str], depth: int) -> float:
    """NDCG at `depth`, with binary relevance. `relevant` must not be empty."""
    gains = [1 / math.log2(rank + 2) for rank in range(depth)]
    found = sum(gain for gain, name in zip(gains, ranked, strict=False) if name in relevant)
    return found / sum(gains[: len(set(relevant))])


# The interval of one score


def wilson_interval(clusters: Sequence[Cluster]) -> tuple[float, float]:
    """A 95% Wilson interval on the effective sample size, with Student's t for the number of dialogues."""
    mean = min(1.0, math.fsum(cluster.total for cluster in clusters) / sum(cluster.n for cluster in clusters))
    shrinkage = t_975(len(clusters) - 1) ** 2 / effective_size(clusters)
    centre = (mean + shrinkage / 2) / (1 + shrinkage)
    half_width = math.sqrt(shrinkage * mean * (1 - mean) + shrinkage**2 / 4) / (1 + shrinkage)
    return max(0.0, centre - half_width), min(1.0, centre + half_width)


def effective_size(clusters: Sequence[Cluster], prior: float = _PRIOR_DIALOGUES) -> float:
    """The number of independent samples that would give the same variance as these clustered ones.

    The variance is the cluster-robust one, but never less than independent samples would give. Where failures are
    rare, a run may hold no dialogue that fails as a whole, and would look independent. So `prior` dialogues whose
    samples all agree are added. docs/measurements.md has the measured coverage.
    """
    count, n = len(clusters), sum(cluster.n for cluster in clusters)
    mean = min(1.0, math.fsum(cluster.total for cluster in clusters) / n)
    if count == 1:
        return 1.0
    independent = math.fsum(cluster.squares for cluster in clusters) - n * mean**2
    robust = count / (count - 1) * math.fsum((cluster.total - mean * cluster.n) ** 2 for cluster in clusters)
    length = sum(cluster.n**2 for cluster in clusters) / n  # of the dialogue that an average sample is in
    return n * (n * mean * (1 - mean) + prior * length) / (max(robust, independent) + prior * length**2)


@cache
def t_975(degrees: int) -> float:
    """The 97.5% quantile of Student's t, by bisection.

    One quantile does not justify SciPy as a dependency. The tests compare it with SciPy's.
    """
    degrees = max(1, min(degrees, _MAX_DEGREES_OF_FREEDOM))
    low, high = 0.0, math.pi / 2
    for _ in range(45):
        angle = (low + high) / 2
        low, high = (angle, high) if _t_central_probability(angle, degrees) < 0.95 else (low, angle)
    return math.sqrt(degrees) * math.tan(low)


def _t_central_probability(angle: float, degrees: int) -> float:
    """P(|T| < sqrt(degrees) tan(angle)). For whole degrees of freedom it is a finite series."""
    odd, cos = degrees % 2, math.cos(angle)
    term, series = cos**odd, 0.0
    for power in range(odd, degrees - 1, 2):
        series += term
        term *= cos * cos * (power + 1) / (power + 2)
    series *= math.sin(angle)
    return (angle + series) * 2 / math.pi if odd else series


# The paired comparison of two runs


class Change(NamedTuple):
    """One dialogue's paired samples: how many there are, and the sum of their differences."""

    n: float
    total: float


def paired_interval(changes: Sequence[Change], padded: bool) -> tuple[float, float]:
    """A 95% cluster-robust t interval for the mean difference.

    With right-or-wrong samples, differences are rare and large, and a run with none would give an interval of zero
    width. `padded` adds the variance of one more dialogue that changes as a whole.
    """
    count, n = len(changes), sum(change.n for change in changes)
    if count < 2:
        return -1.0, 1.0
    mean = math.fsum(change.total for change in changes) / n
    squares = count / (count - 1) * math.fsum((change.total - mean * change.n) ** 2 for change in changes)
    if padded:
        squares += (sum(change.n**2 for change in changes) / n) ** 2
    half_width = t_975(count - 1) * math.sqrt(squares) / n
    return max(-1.0, mean - half_width), min(1.0, mean + half_width)


def sign_flip_p(totals: Sequence[float]) -> float:
    """The two-sided p-value of a permutation test that flips the sign of each dialogue's total change.

    It draws no random numbers. With one step a dialogue, it is McNemar's test.
    """
    import numpy as np

    changes = [total for total in totals if abs(total) > _EPSILON]
    if len(changes) > _MAX_EXACT_DIALOGUES:
        return 2 * NormalDist().cdf(-abs(math.fsum(changes)) / math.hypot(*changes))
    units = _scale_to_integers(changes)
    # probabilities[k] is the probability that the positive changes add up to k units.
    probabilities = np.zeros(sum(map(abs, units)) + 1)
    probabilities[0], reach = 1.0, 1
    for size in sorted(map(abs, units)):
        probabilities[:reach] /= 2
        probabilities[size : size + reach] += probabilities[:reach].copy()
        reach += size
    smaller_side = min(sum(unit for unit in units if unit > 0), -sum(unit for unit in units if unit < 0))
    return min(1.0, 2 * float(probabilities[: smaller_side + 1].sum()))


def _scale_to_integers(changes: Sequence[float]) -> list[int]:
    """Counts and means over repeats scale exactly. ROUGE-L is rounded, and the test is exact for the rounded values."""
    if not changes:
        return []
    largest_scale = _MAX_UNITS / max(map(abs, changes))
    exact_scales = (
        scale
        for scale in range(1, min(int(largest_scale), _MAX_UNITS) + 1)
        if all(abs(change * scale - round(change * scale)) < _EPSILON for change in changes)
    )
    scale = next(exact_scales, largest_scale)
    return [round(change * scale) for change in changes]
