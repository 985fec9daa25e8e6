"""Each metric's difference between two runs, over the things that both marked."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Literal

from msgspec import Struct

from ..suites import Suite
from .judged import Judged
from .outcomes import Outcome, outcomes
from .paired import Change, paired_interval, sign_flip_p

Key = tuple[str, str, Hashable]
"""A metric, a dialogue, and the thing marked."""


class Paired(Struct, frozen=True, kw_only=True):
    group: str
    metric: str
    n: int
    dialogues: int
    a: float
    b: float
    difference: float
    """b less a."""
    low: float
    high: float
    p: float

    @property
    def finding(self) -> Literal["differs", "borderline", "unclear"]:
        """The interval and the test are different methods, so near the line they can disagree."""
        signs = (self.p < 0.05, not self.low <= 0 <= self.high)
        return "differs" if all(signs) else "borderline" if any(signs) else "unclear"


@dataclass(slots=True)
class Tries:
    """One marked thing over a run's repeats."""

    worst: Outcome
    worst_repeat: int
    total: float = 0.0
    marks: int = 0
    repeats: int = 0

    @property
    def mean(self) -> float:
        return self.total / self.marks

    @property
    def weight(self) -> float:
        """Its marks in a repeat. For a metric such as `cache_hit_rate`, their number is the model's doing."""
        return self.marks / self.repeats


def gather(judged: Judged) -> dict[Key, Tries]:
    gathered: dict[Key, Tries] = {}
    for repeat, episode in judged.episodes():
        for each in outcomes(judged, episode):
            tries = gathered.setdefault((each.metric, episode.dialogue.id, each.key), Tries(each, repeat))
            tries.total += each.value * each.weight
            tries.marks += each.weight
            tries.repeats += 1
            if (each.value, repeat) < (tries.worst.value, tries.worst_repeat):
                tries.worst, tries.worst_repeat = each, repeat
    return gathered


def differences(pairs: dict[Key, tuple[Tries, Tries]], suite: Suite) -> Iterator[Paired]:
    cells: dict[tuple[str, str], dict[str, list[tuple[Tries, Tries]]]] = defaultdict(lambda: defaultdict(list))
    for (metric, id_, _), pair in pairs.items():
        dialogue = suite.by_id[id_]
        pooled = {*dialogue.tags, *pair[0].worst.groups, "all"} if suite.overall else ()
        for group in {dialogue.group or "all", *pooled}:
            cells[group, metric][id_].append(pair)
    rank = {metric: at for at, metric in enumerate(suite.leading)}
    for group, metric in sorted(cells, key=lambda at: (at[0] == "all", at[0], rank.get(at[1], len(rank)), at[1])):
        yield _paired(group, metric, list(cells[group, metric].values()))


def _paired(group: str, metric: str, dialogues: Sequence[Sequence[tuple[Tries, Tries]]]) -> Paired:
    """Each run's score is over its own marks, as in its summary."""
    pairs = [pair for each in dialogues for pair in each]
    sizes = [math.fsum(pair[side].weight for pair in pairs) for side in (0, 1)]
    first, second = (math.fsum(pair[at].weight * pair[at].mean for pair in pairs) / sizes[at] for at in (0, 1))
    n = sum(sizes) / 2

    def change(a: Tries, b: Tries) -> Change:
        """The difference of two ratios, linearised. With equal weights, it is the weight times `b.mean - a.mean`."""
        weight = (a.weight + b.weight) / 2
        pull = b.weight * (b.mean - second) / sizes[1] - a.weight * (a.mean - first) / sizes[0]
        return Change(weight, n * pull + weight * (second - first))

    changes = [Change(*map(math.fsum, zip(*starmap(change, each), strict=True))) for each in dialogues]
    low, high = paired_interval(changes, padded=metric != "rouge_l")
    return Paired(
        group=group,
        metric=metric,
        n=round(n),
        dialogues=len(changes),
        a=round(first, 6),
        b=round(second, 6),
        difference=round(second - first, 6) + 0.0,  # never -0.0
        low=round(low, 6) + 0.0,
        high=round(high, 6) + 0.0,
        p=float(f"{sign_flip_p([each.total for each in changes]):.6g}"),
    )
