"""The paired comparison of two runs, A and B, on the items that both scored."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from goldcall.dialogues import SEARCH, AssistantMessage, Dialogue, Mode, UserError, UserTurn

from ..options import Trait
from ..runs.header import are_identical
from ..runs.stored import StoredRun
from ..scoring.stats import Change, paired_interval, sign_flip_p
from ..settings import option_names
from .analysis import ItemScore, item_scores
from .display import MODE_LABELS
from .steps import step_reference

_TEXTS_DIFFER = ("one text", "another")
"""Listed as the two values of a setting that is too long to quote."""


class ComparedRun(Struct, frozen=True):
    run: str
    model: str | None
    format: str
    repeats: int
    scripted: bool
    constrained: bool
    complete: bool
    left_out: dict[str, int]
    """By metric, the number of sample scores that only this run has."""
    notes: list[str]
    judge: str | None = None


class PairedDifference(Struct, frozen=True, kw_only=True):
    """One metric's difference over one group, with its 95% interval and p-value."""

    group: str
    metric: str
    n: int
    dialogues: int
    a: float
    b: float
    difference: float
    """`b - a`."""
    low: float
    high: float
    p: float

    @property
    def significance(self) -> Literal["differs", "borderline", "unclear"]:
        """The interval and the test are different methods, so near the threshold they can disagree."""
        signs = (self.p < 0.05, not self.low <= 0 <= self.high)
        return "differs" if all(signs) else "borderline" if any(signs) else "unclear"


class ChangedItem(Struct, frozen=True):
    """A gold call, or a whole dialogue, on which one run scores higher than the other."""

    step: str
    """Where it goes wrong in the worse run, as a reference that `goldcall show --step` takes."""
    dialogue: str
    group: str
    api: str | None
    a: float
    b: float
    """`a` and `b` are means over the repeats."""
    error_class: str | None


class Comparison(Struct, frozen=True, kw_only=True):
    """What `goldcall compare --json` prints."""

    suite: str
    mode: Mode
    rules: str | None
    a: ComparedRun
    b: ComparedRun
    settings: dict[str, tuple[Any, Any]]
    """The settings that differ."""
    differences: list[PairedDifference]
    fixed: list[ChangedItem] = field(name="mended")
    regressed: list[ChangedItem] = field(name="broken")
    metric: str = "accuracy"
    """The headline metric."""
    item_metric: str = field(name="moved_by", default="accuracy")
    """The metric on which items are fixed or regressed."""
    provenance: str = field(name="material", default="")

    @property
    def by_group(self) -> bool:
        """Whether the suite has no overall score, and so no `headline`."""
        return all(row.group != "all" for row in self.differences)

    @property
    def headline(self) -> PairedDifference:
        return next(row for row in self._headline_rows() if row.group == "all")

    @property
    def paired(self) -> tuple[int, int]:
        """How many sample scores of the headline metric were paired, and in how many dialogues."""
        rows = self._headline_rows() if self.by_group else [self.headline]
        return sum(row.n for row in rows), sum(row.dialogues for row in rows)

    def describe_groups(self) -> str:
        """Say which groups differ significantly on the headline metric."""
        rows = self._headline_rows()
        clauses = [
            f"{'above' if row.difference > 0 else 'below'} A on {row.group}"
            for row in rows
            if row.significance == "differs"
        ]
        if not clauses:
            return "No group differs significantly at the 5% level."
        text = f"At the 5% level, B is {', '.join(clauses)}."
        if len(rows) > 1:
            text += f" Each of the {len(rows)} groups is tested alone, so one in twenty may differ by chance."
        return text

    def _headline_rows(self) -> list[PairedDifference]:
        return [row for row in self.differences if row.metric == self.metric]

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


@dataclass(slots=True)
class _ItemTotals:
    """One item's scores over a run's repeats."""

    worst: ItemScore
    worst_repeat: int
    total: float = 0.0
    samples: int = 0
    repeats: int = 0

    def add(self, item: ItemScore, repeat: int) -> None:
        self.total += item.value * item.weight
        self.samples += item.weight
        self.repeats += 1
        if (item.value, repeat) < (self.worst.value, self.worst_repeat):
            self.worst, self.worst_repeat = item, repeat

    @property
    def mean(self) -> float:
        return self.total / self.samples if self.samples else self.worst.value

    @property
    def weight(self) -> float:
        """Its sample scores per repeat. For a metric that is scored per call made, that depends on the model."""
        return self.samples / self.repeats


_ItemKey = tuple[str, str, Hashable]  # a metric, a dialogue's id, and `ItemScore.key`
_Pair = tuple[_ItemTotals, _ItemTotals]


def compare_runs(a: StoredRun, b: StoredRun) -> Comparison:
    edited = _edited_dialogues(a, b)
    _check_comparable(a, b, edited)
    items_a, items_b = _collect_items(a), _collect_items(b)
    pairs = {key: (totals, items_b[key]) for key, totals in items_a.items() if key in items_b and key[1] not in edited}
    pairs = {key: pair for key, pair in pairs.items() if any(totals.samples for totals in pair)}
    headline, paired_metrics = a.info.metric, {metric for metric, _, _ in pairs}
    if headline not in paired_metrics:
        what = "call" if headline == "accuracy" else headline
        raise UserError(f"{a.name} and {b.name} have no scored {what} in common.")
    # If the headline scores single calls, items are compared on accuracy, which also shows a change of arguments.
    by_call = any(metric == headline and totals.worst.step for (metric, _, _), (totals, _) in pairs.items())
    item_metric = "accuracy" if by_call and "accuracy" in paired_metrics else headline
    changed = list(_changed_items(pairs, a, item_metric))
    changed.sort(key=lambda item: (item.group, item.dialogue, len(item.step), item.step))
    metrics = {metric for metric, _, _ in (*items_a, *items_b)}
    return Comparison(
        suite=a.settings.suite,
        mode=a.settings.mode,
        rules=a.rules,
        a=_describe_run(a, items_a, pairs.keys(), metrics),
        b=_describe_run(b, items_b, pairs.keys(), metrics),
        settings=_differing_settings(a, b),
        differences=list(_paired_differences(pairs, a)),
        fixed=[item for item in changed if item.b > item.a],
        regressed=[item for item in changed if item.b < item.a],
        metric=headline,
        item_metric=item_metric,
        provenance=a.info.provenance,
    )


def _collect_items(run: StoredRun) -> dict[_ItemKey, _ItemTotals]:
    items: dict[_ItemKey, _ItemTotals] = {}
    for episode in run.episodes():
        for item in item_scores(run, episode):
            key = (item.metric, episode.dialogue.id, item.key)
            items.setdefault(key, _ItemTotals(item, episode.repeat)).add(item, episode.repeat)
    return items


def _changed_items(pairs: dict[_ItemKey, _Pair], run: StoredRun, item_metric: str) -> Iterator[ChangedItem]:
    for (metric, dialogue, _), (a, b) in pairs.items():
        if metric == item_metric and a.mean != b.mean:
            worse = a if a.mean < b.mean else b
            yield ChangedItem(
                step=step_reference(dialogue, worse.worst.step, worse.worst_repeat + 1),
                dialogue=dialogue,
                group=run.dataset.by_id[dialogue].group,
                api=worse.worst.api,
                a=round(a.mean, 6),
                b=round(b.mean, 6),
                error_class=worse.worst.error_class,
            )


def _paired_differences(pairs: dict[_ItemKey, _Pair], run: StoredRun) -> Iterator[PairedDifference]:
    """A row for each group and metric. `all` comes last, and within a group the leading metrics come first."""
    cells: dict[tuple[str, str], dict[str, list[_Pair]]] = defaultdict(lambda: defaultdict(list))
    for (metric, dialogue_id, _), pair in pairs.items():
        dialogue = run.dataset.by_id[dialogue_id]
        pooled = {*dialogue.tags, *pair[0].worst.groups, "all"} if run.info.overall else ()
        for group in {dialogue.group or "all", *pooled}:
            cells[group, metric][dialogue_id].append(pair)
    rank = {metric: index for index, metric in enumerate(run.info.leading)}
    for group, metric in sorted(cells, key=lambda key: (key[0] == "all", key[0], rank.get(key[1], len(rank)), key[1])):
        yield _paired_difference(group, metric, list(cells[group, metric].values()))


def _paired_difference(group: str, metric: str, dialogues: Sequence[Sequence[_Pair]]) -> PairedDifference:
    """Each run's score is the mean of its own sample scores, as in its summary."""
    pairs = [pair for dialogue in dialogues for pair in dialogue]
    size_a, size_b = math.fsum(a.weight for a, _ in pairs), math.fsum(b.weight for _, b in pairs)
    mean_a = math.fsum(a.weight * a.mean for a, _ in pairs) / size_a
    mean_b = math.fsum(b.weight * b.mean for _, b in pairs) / size_b
    n = (size_a + size_b) / 2

    def item_change(a: _ItemTotals, b: _ItemTotals) -> Change:
        """The difference of two ratios, linearised. With equal weights, it is the weight times `b.mean - a.mean`."""
        weight = (a.weight + b.weight) / 2
        influence = b.weight * (b.mean - mean_b) / size_b - a.weight * (a.mean - mean_a) / size_a
        return Change(n=weight, total=n * influence + weight * (mean_b - mean_a))

    changes = []
    for dialogue in dialogues:
        items = [item_change(a, b) for a, b in dialogue]
        changes.append(Change(n=math.fsum(item.n for item in items), total=math.fsum(item.total for item in items)))
    low, high = paired_interval(changes, padded=metric != "rouge_l")
    return PairedDifference(
        group=group,
        metric=metric,
        n=round(n),
        dialogues=len(changes),
        a=round(mean_a, 6),
        b=round(mean_b, 6),
        difference=round(mean_b - mean_a, 6) + 0.0,  # adding 0.0 turns -0.0 into 0.0
        low=round(low, 6) + 0.0,
        high=round(high, 6) + 0.0,
        p=float(f"{sign_flip_p([change.total for change in changes]):.6g}"),
    )


def _describe_run(
    run: StoredRun, items: dict[_ItemKey, _ItemTotals], paired: Set[_ItemKey], metrics: Set[str]
) -> ComparedRun:
    left_out = dict.fromkeys(sorted(metrics), 0)
    for key in items.keys() - paired:
        left_out[key[0]] += items[key].worst.weight
    summary = run.summary()
    return ComparedRun(
        run=run.name,
        model=summary.model,
        format=summary.format,
        repeats=summary.repeats,
        scripted=summary.scripted,
        constrained=summary.constrained,
        complete=summary.complete,
        left_out=left_out,
        notes=summary.notes,
        judge=summary.judge,
    )


# How the two runs were set up


def _check_comparable(a: StoredRun, b: StoredRun, edited: Set[str]) -> None:
    if a.settings.suite != b.settings.suite and not (a.dataset.by_id.keys() & b.dataset.by_id.keys()) - edited:
        raise UserError(f"{a.name} ran on {a.settings.suite} and {b.name} on {b.settings.suite}: no step is in both.")
    if a.info.metric != b.info.metric:
        raise UserError(
            f"{a.name} is scored by {a.info.metric} and {b.name} by {b.info.metric}. "
            "Give both the same --method, or both a --judge."
        )
    if a.settings.mode != b.settings.mode:
        raise UserError(
            f"{a.name} is {MODE_LABELS[a.settings.mode]} and {b.name} is {MODE_LABELS[b.settings.mode]}. "
            "The two modes measure different things, so run both with the same --mode."
        )


def _edited_dialogues(a: StoredRun, b: StoredRun) -> set[str]:
    """The ids of the dialogues that ask or expect something different in the two runs. They are not paired."""
    clocks_differ = a.settings.clock != b.settings.clock
    return {
        id_
        for id_ in a.dataset.by_id.keys() & b.dataset.by_id.keys()
        if _task_of(a.dataset.by_id[id_], clocks_differ) != _task_of(b.dataset.by_id[id_], clocks_differ)
    }


def _task_of(dialogue: Dialogue, clocks_differ: bool) -> list[Any]:
    """What a dialogue asks and expects, without its searches and tool results.

    Gold values can hold dates, so they are left out if the runs' clocks differ.
    """
    gold = dialogue.calls
    calls = [call for call in gold if call.name != SEARCH]
    user_messages = [turn.text for turn in dialogue.turns if isinstance(turn, UserTurn)]
    if clocks_differ:
        return [user_messages, [call.name for call in calls]]
    replies = [turn for turn in dialogue.turns if isinstance(turn, AssistantMessage)]
    group_sizes = [sum(gold[index].name != SEARCH for index in group) for group in dialogue.call_groups]
    return [user_messages, calls, replies, [size for size in group_sizes if size], dialogue.expects]


def _differing_settings(a: StoredRun, b: StoredRun) -> dict[str, tuple[Any, Any]]:
    """The settings, software versions and prompt texts that differ. The data folder's path does not count."""
    flat_a, flat_b = a.settings.to_flat(), b.settings.to_flat()
    first, second = flat_a | a.header.software, flat_b | b.header.software
    values = {key: (first.get(key), second.get(key)) for key in first | second if key != "data"}
    if _tool_definitions_differ(a, b):
        values["descriptions"] = _TEXTS_DIFFER
    # The dialogues and the template are listed only where no setting already explains their difference.
    if all(flat_a[key] == flat_b[key] for key in option_names(Trait.SHAPES_DIALOGUES)) and _dialogues_differ(a, b):
        values["dialogues"] = _TEXTS_DIFFER
    if a.settings.format == b.settings.format and a.header.template != b.header.template:
        values["template"] = _TEXTS_DIFFER
    return {key: pair for key, pair in values.items() if pair[0] != pair[1]}


def _tool_definitions_differ(a: StoredRun, b: StoredRun) -> bool:
    first, second = (
        {(toolset, tool.name): tool for toolset, tools in run.header.inputs.tools.items() for tool in reversed(tools)}
        for run in (a, b)
    )
    return any(not are_identical(first[key], second[key]) for key in first.keys() & second.keys())


def _dialogues_differ(a: StoredRun, b: StoredRun) -> bool:
    first, second = a.dataset.by_id, b.dataset.by_id
    return any(not are_identical(first[id_], second[id_]) for id_ in first.keys() & second.keys())
