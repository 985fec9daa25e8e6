"""Each metric's difference between two runs, over the things that both marked."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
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
    count: int = 0

    @property
    def mean(self) -> float:
        return self.total / self.count


def gather(judged: Judged) -> dict[Key, Tries]:
    gathered: dict[Key, Tries] = {}
    for repeat, episode in judged.episodes():
        for each in outcomes(judged, episode):
            tries = gathered.setdefault((each.metric, episode.dialogue.id, each.key), Tries(each, repeat))
            tries.total += each.value
            tries.count += 1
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
    weighed = [[(min(a.worst.weight, b.worst.weight), a.mean, b.mean) for a, b in pairs] for pairs in dialogues]
    changes = [
        Change(sum(weight for weight, _, _ in rows), math.fsum(weight * (b - a) for weight, a, b in rows))
        for rows in weighed
    ]
    n = sum(change.n for change in changes)
    first, second = (math.fsum(row[0] * row[side] for rows in weighed for row in rows) / n for side in (1, 2))
    low, high = paired_interval(changes, padded=metric != "rouge_l")
    return Paired(
        group=group,
        metric=metric,
        n=n,
        dialogues=len(changes),
        a=round(first, 6),
        b=round(second, 6),
        difference=round(second - first, 6) + 0.0,  # never -0.0
        low=round(low, 6) + 0.0,
        high=round(high, 6) + 0.0,
        p=float(f"{sign_flip_p([change.total for change in changes]):.6g}"),
    )
