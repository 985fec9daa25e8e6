"""Each metric's difference between two runs, over the things that both marked."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import starmap
from typing import Any, Literal

import msgspec
from msgspec import Struct

from goldcall.dialogues import SEARCH, AssistantMessage, Dialogue, Mode, UserError, UserTurn

from ..batch.stored import StoredRun
from ..options import Trait
from ..runs import same
from ..scoring.stats import Change, paired_interval, sign_flip_p
from ..settings import option_names
from ..suites import Suite
from .display import MODE_LABELS
from .judged import Judged
from .outcomes import Outcome, outcomes
from .steps import reference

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
    judge: str | None = None


class Moved(Struct, frozen=True):
    """A gold call, or a whole dialogue, on which one run does better than the other."""

    step: str
    """Where to see it go wrong in the worse run, as `goldcall show --step` takes it."""
    dialogue: str
    group: str
    api: str | None
    a: float
    b: float
    """The mean mark over the repeats."""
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
    moved_by: str = "accuracy"
    """The metric by which things are mended or broken."""
    material: str = ""

    @property
    def headline(self) -> Paired:
        return next(each for each in self.differences if (each.group, each.metric) == ("all", self.metric))

    @property
    def by_group(self) -> bool:
        """The suite has no overall score, and so no `headline`."""
        return all(each.group != "all" for each in self.differences)

    @property
    def paired(self) -> tuple[int, int]:
        """The headline metric's marks, and the dialogues that they are in."""
        rows = self._headlines() if self.by_group else [self.headline]
        return sum(each.n for each in rows), sum(each.dialogues for each in rows)

    def findings_by_group(self) -> str:
        rows = self._headlines()
        found = [
            f"{'above' if each.difference > 0 else 'below'} A on {each.group}"
            for each in rows
            if each.finding == "differs"
        ]
        if not found:
            return "No group differs significantly at the 5% level."
        alone = f" Each of the {len(rows)} groups is tested alone, so one in twenty may differ by chance."
        return f"At the 5% level, B is {', '.join(found)}." + alone * (len(rows) > 1)

    def _headlines(self) -> list[Paired]:
        return [each for each in self.differences if each.metric == self.metric]

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


def compare(a: Judged, b: Judged) -> Comparison:
    changed = _changed(a.run, b.run)
    _check(a.run, b.run, changed)
    first, second = gather(a), gather(b)
    pairs = {key: (tries, second[key]) for key, tries in first.items() if key in second and key[1] not in changed}
    suite, paired = a.run.suite, {metric for metric, _, _ in pairs}
    if suite.metric not in paired:
        what = "call" if suite.metric == "accuracy" else suite.metric
        raise UserError(f"{a.run.name} and {b.run.name} have no scored {what} in common.")
    groups = {dialogue.id: dialogue.group for dialogue in suite.dialogues}
    # Where the headline marks single calls, their accuracy shows a change to the arguments too.
    by_call = any(metric == suite.metric and tries.worst.step for (metric, _, _), (tries, _) in pairs.items())
    by = "accuracy" if by_call and "accuracy" in paired else suite.metric
    moved = list(_moved(pairs, groups, by))
    moved.sort(key=lambda each: (each.group, each.dialogue, len(each.step), each.step))
    metrics = {metric for metric, _, _ in (*first, *second)}
    return Comparison(
        metric=suite.metric,
        moved_by=by,
        material=suite.material,
        suite=a.run.settings.suite,
        mode=a.run.settings.mode,
        rules=a.rules,
        a=_side(a, first, pairs.keys(), metrics),
        b=_side(b, second, pairs.keys(), metrics),
        settings=_differing_settings(a.run, b.run),
        differences=list(differences(pairs, suite)),
        mended=[each for each in moved if each.b > each.a],
        broken=[each for each in moved if each.b < each.a],
    )


def _changed(a: StoredRun, b: StoredRun) -> set[str]:
    """The dialogues that ask or expect something else in one run than in the other."""
    dated = a.settings.clock != b.settings.clock
    both = a.suite.by_id.keys() & b.suite.by_id.keys()
    return {each for each in both if _gist(a.suite.by_id[each], dated) != _gist(b.suite.by_id[each], dated)}


def _gist(dialogue: Dialogue, dated: bool) -> list[Any]:
    """Results and searches may differ, and so may gold's values if they are `dated` by another clock."""
    gold = dialogue.calls
    calls = [call for call in gold if call.name != SEARCH]
    asked = [turn.text for turn in dialogue.turns if isinstance(turn, UserTurn)]
    if dated:
        return [asked, [call.name for call in calls]]
    said = [turn for turn in dialogue.turns if isinstance(turn, AssistantMessage)]
    groups = [sum(gold[at].name != SEARCH for at in group) for group in dialogue.call_groups]
    return [asked, calls, said, [size for size in groups if size], dialogue.expects]


def _check(a: StoredRun, b: StoredRun, changed: Set[str]) -> None:
    if a.settings.suite != b.settings.suite and not (a.suite.by_id.keys() & b.suite.by_id.keys()) - changed:
        raise UserError(f"{a.name} ran on {a.settings.suite} and {b.name} on {b.settings.suite}: no step is in both.")
    if a.suite.metric != b.suite.metric:
        raise UserError(
            f"{a.name} is scored by {a.suite.metric} and {b.name} by {b.suite.metric}. "
            "Give both the same --method, or both a --judge."
        )
    if a.settings.mode != b.settings.mode:
        raise UserError(
            f"{a.name} is {MODE_LABELS[a.settings.mode]} and {b.name} is {MODE_LABELS[b.settings.mode]}. "
            "The two modes measure different things, so run both with the same --mode."
        )


def _side(judged: Judged, own: dict[Key, Tries], paired: Set[Key], metrics: Set[str]) -> Side:
    left_out = dict.fromkeys(sorted(metrics), 0)
    for key in own.keys() - paired:
        left_out[key[0]] += own[key].worst.weight
    of = judged.summary()
    labels = (of.model, of.format, of.repeats, of.scripted, of.constrained, of.complete)
    return Side(judged.run.name, *labels, left_out, of.notes, of.judge)


def _differing_settings(a: StoredRun, b: StoredRun) -> dict[str, tuple[Any, Any]]:
    """Where the data lay is no difference, and a template's text is one only if its name does not already say so."""
    first, second = (run.settings.to_flat() | run.header.software for run in (a, b))
    differing = {key: (first.get(key), second.get(key)) for key in first | second if key != "data"}
    differing |= dict.fromkeys(_reworded(a, b), ("one text", "another"))
    if a.settings.format == b.settings.format and a.header.template != b.header.template:
        differing["template"] = ("one text", "another")
    return {key: values for key, values in differing.items() if values[0] != values[1]}


def _reworded(a: StoredRun, b: StoredRun) -> Iterator[str]:
    """What the two runs have in common by name, and showed the model otherwise."""
    tools = [
        {(toolset, tool.name): tool for toolset, each in run.header.asked.tools.items() for tool in reversed(each)}
        for run in (a, b)
    ]
    if any(not same(tools[0][key], tools[1][key]) for key in tools[0].keys() & tools[1].keys()):
        yield "descriptions"
    flat_a, flat_b = a.settings.to_flat(), b.settings.to_flat()
    shaped = any(flat_a[key] != flat_b[key] for key in option_names(Trait.SHAPES_DIALOGUES))
    first, second = a.suite.by_id, b.suite.by_id
    if not shaped and any(not same(first[id_], second[id_]) for id_ in first.keys() & second.keys()):
        yield "dialogues"


def _moved(pairs: dict[Key, tuple[Tries, Tries]], groups: dict[str, str], by: str) -> Iterator[Moved]:
    for (metric, dialogue, _), (a, b) in pairs.items():
        if metric == by and a.mean != b.mean:
            worse = a if a.mean < b.mean else b
            seen, step = worse.worst, reference(dialogue, worse.worst.step, worse.worst_repeat + 1)
            yield Moved(
                step, dialogue, groups[dialogue], seen.api, round(a.mean, 6), round(b.mean, 6), seen.error_class
            )
