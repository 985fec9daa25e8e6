"""Two runs, paired on what both answered."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
from msgspec import Struct

from goldcall.dialogues import Mode, UserError

from ..batch.stored import StoredRun
from ..suites import Suite
from .judged import Judged
from .outcomes import Outcome, outcomes
from .paired import Change, paired_interval, sign_flip_p
from .steps import reference
from .wording import MODES

_Key = tuple[str, str, Hashable]
"""A metric, a dialogue, and the thing marked."""


class Side(Struct, frozen=True):
    run: str
    model: str | None
    format: str
    repeats: int
    scripted: bool
    constrained: bool
    complete: bool
    left_out: dict[str, int]
    """By metric, the marks that only this run has."""
    notes: list[str]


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


class Moved(Struct, frozen=True):
    """A gold call that one run gets right more often than the other."""

    step: str
    """Where to see it go wrong in the worse run, as `goldcall show --step` takes it."""
    dialogue: str
    group: str
    api: str | None
    a: float
    b: float
    """The share of repeats that were right."""
    error_class: str | None


class Comparison(Struct, frozen=True, kw_only=True):
    suite: str
    mode: Mode
    rules: str | None
    a: Side
    b: Side
    settings: dict[str, tuple[Any, Any]]
    """Those that differ."""
    differences: list[Paired]
    mended: list[Moved]
    broken: list[Moved]
    metric: str = "accuracy"
    """The headline."""
    material: str = ""

    @property
    def headline(self) -> Paired:
        return next(each for each in self.differences if (each.group, each.metric) == ("all", self.metric))

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


@dataclass(slots=True)
class _Tries:
    """One marked thing over a run's repeats."""

    worst: Outcome
    worst_repeat: int
    total: float = 0.0
    count: int = 0

    @property
    def mean(self) -> float:
        return self.total / self.count


def compare(a: Judged, b: Judged) -> Comparison:
    _check(a.run, b.run)
    first, second = _gather(a), _gather(b)
    pairs = {key: (tries, second[key]) for key, tries in first.items() if key in second}
    suite, paired = a.run.suite, {metric for metric, _, _ in pairs}
    if suite.metric not in paired:
        what = "call" if suite.metric == "accuracy" else suite.metric
        raise UserError(f"{a.run.name} and {b.run.name} have no scored {what} in common.")
    groups = {dialogue.id: dialogue.group for dialogue in suite.dialogues}
    moved = list(_moved(pairs, groups, "accuracy" if "accuracy" in paired else suite.metric))
    moved.sort(key=lambda each: (each.group, each.dialogue, len(each.step), each.step))
    return Comparison(
        metric=suite.metric,
        material=suite.material,
        suite=a.run.settings.suite,
        mode=a.run.settings.mode,
        rules=a.rules,
        a=_side(a, first, second),
        b=_side(b, second, first),
        settings=_differing_settings(a.run, b.run),
        differences=list(_differences(pairs, suite)),
        mended=[each for each in moved if each.b > each.a],
        broken=[each for each in moved if each.b < each.a],
    )


def _check(a: StoredRun, b: StoredRun) -> None:
    if a.settings.suite != b.settings.suite and a.header.data != b.header.data:
        raise UserError(f"{a.name} ran on {a.settings.suite} and {b.name} on {b.settings.suite}: no step is in both.")
    if a.suite.metric != b.suite.metric:
        raise UserError(f"{a.name} and {b.name} were scored by different methods. Run both with the same --method.")
    if a.settings.mode != b.settings.mode:
        raise UserError(
            f"{a.name} is {MODES[a.settings.mode]} and {b.name} is {MODES[b.settings.mode]}. "
            "The two modes measure different things, so run both with the same --mode."
        )


def _gather(judged: Judged) -> dict[_Key, _Tries]:
    gathered: dict[_Key, _Tries] = {}
    for repeat, episode in judged.episodes():
        for each in outcomes(judged, episode):
            tries = gathered.setdefault((each.metric, episode.dialogue.id, each.key), _Tries(each, repeat))
            tries.total += each.value
            tries.count += 1
            if (each.value, repeat) < (tries.worst.value, tries.worst_repeat):
                tries.worst, tries.worst_repeat = each, repeat
    return gathered


def _side(judged: Judged, own: dict[_Key, _Tries], other: dict[_Key, _Tries]) -> Side:
    left_out = dict.fromkeys(sorted({metric for metric, _, _ in (*own, *other)}), 0)
    for key in own.keys() - other.keys():
        left_out[key[0]] += own[key].worst.weight
    of = judged.summary()
    return Side(
        judged.run.name, of.model, of.format, of.repeats, of.scripted, of.constrained, of.complete, left_out, of.notes
    )


def _differing_settings(a: StoredRun, b: StoredRun) -> dict[str, tuple[Any, Any]]:
    """Where the data lay is no difference, and a template's text is one only if its name does not already say so."""
    first, second = (msgspec.structs.asdict(run.settings) | run.header.software for run in (a, b))
    differing = {key: (first.get(key), second.get(key)) for key in first | second if key != "data"}
    if a.settings.format == b.settings.format and a.header.template != b.header.template:
        differing["template"] = ("one text", "another")
    return {key: values for key, values in differing.items() if values[0] != values[1]}


def _differences(pairs: dict[_Key, tuple[_Tries, _Tries]], suite: Suite) -> Iterator[Paired]:
    cells: dict[tuple[str, str], dict[str, list[tuple[_Tries, _Tries]]]] = defaultdict(lambda: defaultdict(list))
    for (metric, id_, _), pair in pairs.items():
        dialogue = suite.by_id[id_]
        for group in {dialogue.group or "all", *dialogue.tags, *pair[0].worst.groups, "all"}:
            cells[group, metric][id_].append(pair)
    rank = {metric: at for at, metric in enumerate(suite.leading)}
    for group, metric in sorted(cells, key=lambda at: (at[0] == "all", at[0], rank.get(at[1], len(rank)), at[1])):
        yield _paired(group, metric, list(cells[group, metric].values()))


def _paired(group: str, metric: str, dialogues: Sequence[Sequence[tuple[_Tries, _Tries]]]) -> Paired:
    changes = [
        Change(sum(a.worst.weight for a, _ in pairs), math.fsum(a.worst.weight * (b.mean - a.mean) for a, b in pairs))
        for pairs in dialogues
    ]
    n = sum(change.n for change in changes)
    first, second = (
        math.fsum(pair[0].worst.weight * pair[side].mean for pairs in dialogues for pair in pairs) / n
        for side in (0, 1)
    )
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


def _moved(pairs: dict[_Key, tuple[_Tries, _Tries]], groups: dict[str, str], by: str) -> Iterator[Moved]:
    for (metric, dialogue, _), (a, b) in pairs.items():
        if metric == by and a.mean != b.mean:
            worse = a if a.mean < b.mean else b
            seen, step = worse.worst, reference(dialogue, worse.worst.step, worse.worst_repeat + 1)
            yield Moved(
                step, dialogue, groups[dialogue], seen.api, round(a.mean, 6), round(b.mean, 6), seen.error_class
            )
