"""The paired comparison of two runs, A and B, on the items that both scored.

What only one of them scored is left out and counted, so their figures here can differ from those of their summaries.
"""

import difflib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import islice
from operator import attrgetter
from typing import Any, Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from goldcall.agent import BUILT_IN, drop_inherited
from goldcall.dialogues import Mode, UserError

from ..options import Trait
from ..runs.stored import StoredRun
from ..scoring.stats import Change, paired_interval, sign_flip_p
from ..settings import Settings, option_names
from .baseline import Baseline, ComparedRun, DialogueResult, Spent, make_baseline, make_portable
from .causes import CauseFinder
from .display import MODE_LABELS, drop_folder
from .items import Failure, Item
from .steps import step_reference

TEXTS_DIFFER = ("one text", "another")
"""In the released `settings`, the two values of a text. `diffs` says how they differ."""


class PairedDifference(Struct, frozen=True, kw_only=True):
    """One metric's difference over one group, with its 95% interval and a p-value that no other row corrects."""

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
    cause: str | None = None
    """Of its step in the worse run."""


class ChangedDialogue(Struct, frozen=True, kw_only=True):
    """A dialogue that passes in a greater share of one run's repeats than of the other's."""

    dialogue: str
    a: tuple[int, int]
    b: tuple[int, int]
    """`a` and `b` are the repeats that passed, and those that were scored."""
    step: str
    """Where it goes wrong in the worse run. The next two fields say why."""
    cause: str
    reason: str
    edited: bool
    """It asks or expects something else in B."""

    @property
    def is_regression(self) -> bool:
        """It always passed in A, or it never does in as many tries in B. Otherwise it was already flaky."""
        (passed_a, tries_a), (passed_b, tries_b) = self.a, self.b
        return passed_a == tries_a or (passed_b == 0 and tries_b >= tries_a)


class TextDiff(Struct, frozen=True):
    name: str
    lines: tuple[str, ...]
    """Each begins with "-" if only A has it, "+" if only B has, or a space. "…" stands for lines that are left out."""


class UsageChange(Struct, frozen=True):
    dialogues: int
    """Those that both runs finished, over which `a` and `b` are means."""
    a: Spent
    b: Spent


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
    diffs: list[TextDiff]
    """Of the prompt's texts and of the tools' definitions."""
    usage: UsageChange | None
    fixed_dialogues: list[ChangedDialogue]
    regressed_dialogues: list[ChangedDialogue]
    missing_dialogues: list[str]
    """Those that passed in A, and have no score in B."""
    notes: list[str]

    def find(self, metric: str) -> PairedDifference | None:
        """A metric's difference over all groups. None in a suite that has no overall score."""
        return next((row for row in self.differences if (row.group, row.metric) == ("all", metric)), None)

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


_ItemKey = tuple[str, str, str]  # a metric, a dialogue's id, and `Item.key`
_Pair = tuple[Item, Item]
_Causes = dict[str, str]  # by a step's reference


def compare_runs(run_a: StoredRun | Baseline, run_b: StoredRun | Baseline) -> Comparison:
    (a, causes_a), (b, causes_b) = _read_run(run_a), _read_run(run_b)
    has_file = isinstance(run_a, Baseline) or isinstance(run_b, Baseline)
    edited = _edited_dialogues(a, b)
    _check_comparable(a, b, edited)
    items_a, items_b = _collect_items(a), _collect_items(b)
    pairs = {key: (item, items_b[key]) for key, item in items_a.items() if key in items_b and key[1] not in edited}
    pairs = {key: pair for key, pair in pairs.items() if any(item.weight for item in pair)}
    headline, paired_metrics = a.metric, {metric for metric, _, _ in pairs}
    if headline not in paired_metrics:
        what = "call" if headline == "accuracy" else headline
        why = f" Dialogues that ask or expect something else in B: {len(edited)}." if edited else ""
        raise UserError(f"{a.run.run} and {b.run.run} have no scored {what} in common.{why}")
    # If the headline scores single calls, items are compared on accuracy, which also shows a change of arguments.
    by_call = any(metric == headline and item.step for (metric, _, _), (item, _) in pairs.items())
    item_metric = "accuracy" if by_call and "accuracy" in paired_metrics else headline
    changed = list(_changed_items(pairs, a, item_metric, causes_a, causes_b))
    changed.sort(key=lambda item: (item.group, item.dialogue, len(item.step), item.step))
    metrics = {metric for metric, _, _ in (*items_a, *items_b)}
    setups = (make_portable(a), make_portable(b)) if has_file else (a, b)
    return Comparison(
        suite=a.suite,
        mode=a.mode,
        rules=a.rules,
        a=_count_left_out(a.run, items_a, pairs.keys(), metrics),
        b=_count_left_out(b.run, items_b, pairs.keys(), metrics),
        settings=_differing_settings(*setups),
        differences=list(_paired_differences(pairs, a)),
        fixed=[item for item in changed if item.b > item.a],
        regressed=[item for item in changed if item.b < item.a],
        metric=headline,
        item_metric=item_metric,
        provenance=a.provenance,
        diffs=[diff for diff in dict.fromkeys([*_prompt_diffs(a, b), *_tool_diffs(a, b)]) if diff.lines],
        usage=_usage_change(a, b),
        fixed_dialogues=list(_changed_dialogues(a, b, a, causes_a, edited)),
        regressed_dialogues=list(_changed_dialogues(a, b, b, causes_b, edited)),
        missing_dialogues=[
            id_
            for id_, result in a.dialogues.items()
            if result.passed and not (id_ in b.dialogues and b.dialogues[id_].scored)
        ],
        notes=list(_comparison_notes(a, b, edited)),
    )


def _collect_items(run: Baseline) -> dict[_ItemKey, Item]:
    return {(item.metric, id_, item.key): item for id_, result in run.dialogues.items() for item in result.items}


def _read_run(run: StoredRun | Baseline) -> tuple[Baseline, _Causes]:
    if isinstance(run, Baseline):  # a file holds no replies to find causes in
        return run, {}
    finder = CauseFinder(run.dataset)
    return make_baseline(run, finder), {step.ref: cause.text for cause in finder.causes() for step in cause.steps}


def _changed_items(
    pairs: dict[_ItemKey, _Pair], run: Baseline, item_metric: str, causes_a: _Causes, causes_b: _Causes
) -> Iterator[ChangedItem]:
    for (metric, dialogue, _), (a, b) in pairs.items():
        if metric == item_metric and a.value != b.value:
            worse, causes = (a, causes_a) if a.value < b.value else (b, causes_b)
            step = step_reference(dialogue, worse.step, worse.repeat + 1)
            yield ChangedItem(
                step=step,
                dialogue=dialogue,
                group=run.dialogues[dialogue].group,
                api=worse.api,
                a=round(a.value, 6),
                b=round(b.value, 6),
                error_class=worse.error_class,
                cause=causes.get(step),
            )


def _shared_dialogues(a: Baseline, b: Baseline) -> Iterator[tuple[str, DialogueResult, DialogueResult]]:
    return ((id_, result, b.dialogues[id_]) for id_, result in a.dialogues.items() if id_ in b.dialogues)


def _changed_dialogues(
    a: Baseline, b: Baseline, worse: Baseline, causes: _Causes, edited: Set[str]
) -> Iterator[ChangedDialogue]:
    """Those that pass less often in `worse`, which is one of the two."""
    for id_, in_a, in_b in _shared_dialogues(a, b):
        gain = in_b.passed * in_a.scored - in_a.passed * in_b.scored
        if gain > 0 if worse is a else gain < 0:
            failure = worse.dialogues[id_].failure or Failure(None)
            step = failure.reference(id_)
            yield ChangedDialogue(
                dialogue=id_,
                a=(in_a.passed, in_a.scored),
                b=(in_b.passed, in_b.scored),
                step=step,
                cause=causes.get(step) or failure.reason or failure.error_class or "",
                reason=failure.reason,
                edited=id_ in edited,
            )


def _usage_change(a: Baseline, b: Baseline) -> UsageChange | None:
    pairs = [(in_a.spent, in_b.spent) for _, in_a, in_b in _shared_dialogues(a, b) if in_a.spent and in_b.spent]
    return UsageChange(len(pairs), *map(Spent.mean, zip(*pairs, strict=True))) if pairs else None


def _comparison_notes(a: Baseline, b: Baseline, edited: Set[str]) -> Iterator[str]:
    if edited:
        yield f"Dialogues that ask or expect something else in B, and are not in the difference: {len(edited)}."
    if a.revision != b.revision:
        yield "A and B were scored by different releases' rules. Run the older one again, or write its baseline again."


def _paired_differences(pairs: dict[_ItemKey, _Pair], run: Baseline) -> Iterator[PairedDifference]:
    """A row for each group and metric. `all` comes last, and within a group the leading metrics come first."""
    cells: dict[tuple[str, str], dict[str, list[_Pair]]] = defaultdict(lambda: defaultdict(list))
    for (metric, dialogue_id, _), pair in pairs.items():
        dialogue = run.dialogues[dialogue_id]
        pooled = {*dialogue.tags, *pair[0].groups, "all"} if run.overall else ()
        for group in {dialogue.group or "all", *pooled}:
            cells[group, metric][dialogue_id].append(pair)
    if all(metric != "search_accuracy" for _, metric in cells):  # as in a summary, there is nothing to tell apart
        cells = {key: cell for key, cell in cells.items() if key[1] != "call_accuracy"}
    rank = {metric: index for index, metric in enumerate(run.leading)}
    for group, metric in sorted(cells, key=lambda key: (key[0] == "all", key[0], rank.get(key[1], len(rank)), key[1])):
        yield _paired_difference(group, metric, list(cells[group, metric].values()))


def _paired_difference(group: str, metric: str, dialogues: Sequence[Sequence[_Pair]]) -> PairedDifference:
    """Each run's score is the mean of its own sample scores, as in its summary."""
    pairs = [pair for dialogue in dialogues for pair in dialogue]
    size_a, size_b = math.fsum(a.weight for a, _ in pairs) or 1, math.fsum(b.weight for _, b in pairs) or 1
    mean_a = math.fsum(a.weight * a.value for a, _ in pairs) / size_a
    mean_b = math.fsum(b.weight * b.value for _, b in pairs) / size_b
    n = (size_a + size_b) / 2

    def item_change(a: Item, b: Item) -> Change:
        """The difference of two ratios, linearised. With equal weights, it is the weight times `b.value - a.value`."""
        weight = (a.weight + b.weight) / 2
        influence = b.weight * (b.value - mean_b) / size_b - a.weight * (a.value - mean_a) / size_a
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


def _count_left_out(
    run: ComparedRun, items: dict[_ItemKey, Item], paired: Set[_ItemKey], metrics: Set[str]
) -> ComparedRun:
    left_out = dict.fromkeys(sorted(metrics), 0)
    for key in items.keys() - paired:
        left_out[key[0]] += items[key].samples
    return replace(run, left_out=left_out)


# How the two runs were set up


def _check_comparable(a: Baseline, b: Baseline, edited: Set[str]) -> None:
    name_a, name_b = a.run.run, b.run.run
    # A baseline file names its suite without the folder.
    is_same_suite = b.suite in (a.suite, drop_folder(a.suite)) or a.suite == drop_folder(b.suite)
    if not is_same_suite and not (a.dialogues.keys() & b.dialogues.keys()) - edited:
        raise UserError(f"{name_a} ran on {a.suite} and {name_b} on {b.suite}: no step is in both.")
    if a.metric != b.metric:
        raise UserError(
            f"{name_a} is scored by {a.metric} and {name_b} by {b.metric}. "
            "Give both the same --method, or both a --judge."
        )
    if a.mode != b.mode:
        raise UserError(
            f"{name_a} is {MODE_LABELS[a.mode]} and {name_b} is {MODE_LABELS[b.mode]}. "
            "The two modes measure different things, so run both with the same --mode."
        )
    if (a.rules == "original") != (b.rules == "original"):
        raise UserError(f"Only one of {name_a} and {name_b} is scored by the original rules. Give the same --rules.")


def _edited_dialogues(a: Baseline, b: Baseline) -> set[str]:
    """The ids of the dialogues that ask or expect something different in the two runs. They are not paired."""
    task = attrgetter("hashes.task" if a.settings.get("clock") == b.settings.get("clock") else "hashes.undated_task")
    return {id_ for id_, in_a, in_b in _shared_dialogues(a, b) if task(in_a) != task(in_b)}


def _differing_settings(a: Baseline, b: Baseline) -> dict[str, tuple[Any, Any]]:
    """The settings, software versions and prompt texts that differ. The data folder's path does not count."""
    defaults = msgspec.json.decode(msgspec.json.encode(Settings().to_flat()))
    first, second = defaults | a.settings | a.software, defaults | b.settings | b.software
    values = {key: (first.get(key), second.get(key)) for key in first | second if key != "data"}
    if any(diff.lines for diff in _tool_diffs(a, b)):
        values["descriptions"] = TEXTS_DIFFER
    # The dialogues and the template are listed only where no setting already explains their difference.
    shaped_alike = all(first[key] == second[key] for key in option_names(Trait.SHAPES_DIALOGUES))
    if shaped_alike and any(in_a.hashes != in_b.hashes for _, in_a, in_b in _shared_dialogues(a, b)):
        values["dialogues"] = TEXTS_DIFFER
    if a.run.format == b.run.format and a.prompt.get("template") != b.prompt.get("template"):
        values["template"] = TEXTS_DIFFER
    return {key: pair for key, pair in values.items() if pair[0] != pair[1]}


def _prompt_diffs(a: Baseline, b: Baseline) -> Iterator[TextDiff]:
    formats = {a.run.format, b.run.format}
    for name in a.prompt | b.prompt:
        lines_a, lines_b = a.prompt.get(name, []), b.prompt.get(name, [])
        if name == "template":
            if len(formats) == 2 and formats <= {*BUILT_IN, "paper"}:
                continue  # goldcall's own formats have little in common, and their names say more than their diff
            text_a, text_b = "\n".join(lines_a), "\n".join(lines_b)
            lines_a, lines_b = drop_inherited(text_a, text_b).splitlines(), drop_inherited(text_b, text_a).splitlines()
        yield _diff_lines(name, lines_a, lines_b, context=1)
    for key_a, key_b in dict.fromkeys((in_a.system, in_b.system) for _, in_a, in_b in _shared_dialogues(a, b)):
        yield _diff_lines("dialogues' system text", a.systems.get(key_a, []), b.systems.get(key_b, []), context=1)


def _tool_diffs(a: Baseline, b: Baseline) -> Iterator[TextDiff]:
    """A run stores only the tools that it needs, so one counts as added or removed only if the runs needed the same."""
    same_needs = a.dialogues.keys() == b.dialogues.keys() and all(
        a.settings.get(name) == b.settings.get(name) for name in option_names(Trait.SHAPES_DIALOGUES)
    )
    for key in a.tools | b.tools:
        if same_needs or (key in a.tools and key in b.tools):
            name = f"tool {key.rpartition('/')[2]}"
            yield _diff_lines(name, a.tools.get(key, []), b.tools.get(key, []), context=0)


def _diff_lines(name: str, a: list[str], b: list[str], context: int) -> TextDiff:
    lines = islice(difflib.unified_diff(a, b, n=context, lineterm=""), 3, None)  # past the headers and the first range
    marked = ("…" if line.startswith("@@") else line for line in lines)
    return TextDiff(name, tuple(line for line in marked if context or line != "…"))
