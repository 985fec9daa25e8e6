"""What a comparison needs of a run, and the file that holds it, to be committed and compared with on any machine.

Reading that file opens no suite, so it runs no code, and its scores are never worked out again.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from goldcall.agent import all_attempts
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    Dialogue,
    Episode,
    FileError,
    Mode,
    Record,
    Tool,
    UserTurn,
    dump_redacted,
    load_redacted,
    newer_version_message,
    read_text,
)
from goldcall.store import run_names

from ..options import Trait
from ..runs.stored import StoredRun
from ..settings import ROLES, option_names
from .causes import CauseFinder
from .display import drop_folder, summary_notes
from .items import Amount, Count, Failure, Item, find_failure, has_passed, item_scores, short_hash
from .rules import open_run
from .steps import as_text

BASELINE_VERSION = 1


class ComparedRun(Struct, frozen=True, kw_only=True):
    run: str
    model: str | None
    format: str
    repeats: int
    scripted: bool
    constrained: bool
    complete: bool
    passed: int
    """The dialogues that pass in all their repeats."""
    left_out: dict[str, int] = {}
    """In a comparison: by metric, the number of sample scores that only this run has."""
    notes: list[str]
    judge: str | None = None


class Spent(Struct, frozen=True):
    """What the model under test took for a dialogue, as a mean."""

    steps: Amount
    input_tokens: Amount
    output_tokens: Amount
    seconds: Amount
    cost: Amount | None

    @classmethod
    def mean(cls, amounts: Sequence["Spent"]) -> "Spent":
        """Its cost is unknown if any of theirs is."""
        columns = zip(*map(msgspec.structs.astuple, amounts), strict=True)
        means: list[Any] = [None if None in values else round(sum(values) / len(values), 9) for values in columns]
        return cls(*means)


class Hashes(Record, frozen=True, array_like=True):
    """They tell whether a dialogue has changed, without holding its text."""

    whole: str
    task: str
    """What it asks and expects, without its searches and tool results."""
    undated_task: str
    """The same without the gold values, which can hold dates that follow the run's clock."""


class DialogueResult(Record, frozen=True, kw_only=True):
    passed: Count
    scored: Count
    """The repeats that ran to their end and have a score."""
    failure: Failure | None = None
    group: str = ""
    tags: tuple[str, ...] = ()
    hashes: Hashes
    system: str = ""
    """Its own instructions, as a key of `Baseline.systems`."""
    spent: Spent | None = None
    items: tuple[Item, ...] = ()


class Baseline(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    version: int = BASELINE_VERSION
    run: ComparedRun
    suite: str
    provenance: str
    mode: Mode
    rules: str | None
    revision: int
    """See `SuiteInfo`, for this field and the three that follow."""
    metric: str
    leading: tuple[str, ...]
    overall: bool
    software: dict[str, str]
    settings: dict[str, Any]
    prompt: dict[str, list[str]]
    """The lines of each of the prompt's texts."""
    systems: dict[str, list[str]]
    tools: dict[str, list[str]]
    """By TOOLSET/TOOL, the lines of its definition."""
    dialogues: dict[str, DialogueResult]


# From a stored run


def make_baseline(run: StoredRun, causes: CauseFinder | None = None) -> Baseline:
    """`causes` is shown each episode too, since reading a run re-scores it."""
    summary, info = run.summary(), run.info
    totals = defaultdict[str, _DialogueTotals](_DialogueTotals)
    for episode in run.episodes():
        totals[episode.dialogue.id].add(run, episode)
        if causes:
            causes.add(episode)
    dialogues, settings = run.dataset.dialogues, run.settings.to_stored()
    if agent := run.settings.agent_info:
        settings["agent_code"] = agent.code_hash
    return Baseline(
        run=ComparedRun(
            run=run.name,
            model=summary.model,
            format=summary.format,
            repeats=summary.repeats,
            scripted=summary.scripted,
            constrained=summary.constrained,
            complete=summary.complete,
            passed=sum(bool(total.passes) and all(total.passes) for total in totals.values()),
            notes=summary_notes(summary),
            judge=summary.judge,
        ),
        suite=run.settings.suite,
        provenance=info.provenance,
        mode=run.settings.mode,
        rules=run.rules,
        revision=info.revision,
        metric=info.metric,
        leading=info.leading,
        overall=info.overall,
        software=run.header.software,
        settings=json.loads(json.dumps(settings)),  # as it would be read back from a file
        prompt={name: text.splitlines() for name, text in _prompt_texts(run).items() if text},
        systems={
            short_hash(dialogue.system): dialogue.system.splitlines() for dialogue in dialogues if dialogue.system
        },
        tools={
            f"{toolset}/{tool.name}": _tool_lines(tool)
            for toolset, tools in run.header.inputs.tools.items()
            for tool in reversed(tools)
        },
        dialogues={dialogue.id: totals[dialogue.id].build_result(dialogue) for dialogue in dialogues},
    )


@dataclass(slots=True)
class _DialogueTotals:
    """One dialogue's episodes, which come in any order."""

    passes: list[bool] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    spent: list[Spent] = field(default_factory=list)
    items: dict[tuple[str, str], list[Item]] = field(default_factory=dict)

    def add(self, run: StoredRun, episode: Episode) -> None:
        for item in item_scores(run, episode):
            self.items.setdefault((item.metric, item.key), []).append(replace(item, repeat=episode.repeat))
        if run.is_complete(episode):
            self.spent.append(_measure_spending(episode))
        if (passed := has_passed(run, episode)) is not None:
            self.passes.append(passed)
            if not passed:
                self.failures.append(find_failure(run, episode))

    def build_result(self, dialogue: Dialogue) -> DialogueResult:
        return DialogueResult(
            passed=sum(self.passes),
            scored=len(self.passes),
            failure=min(self.failures, key=lambda failure: failure.repeat, default=None),
            group=dialogue.group,
            tags=dialogue.tags,
            hashes=_hash_dialogue(dialogue),
            system=dialogue.system and short_hash(dialogue.system),
            spent=Spent.mean(self.spent) if self.spent else None,
            items=tuple(map(_merge_repeats, self.items.values())),
        )


def _merge_repeats(repeats: list[Item]) -> Item:
    worst = min(repeats, key=lambda item: (item.value, item.repeat))
    samples = sum(item.samples for item in repeats)
    mean = sum(item.value * item.samples for item in repeats) / samples if samples else float(worst.value)
    return replace(worst, value=mean, weight=samples / len(repeats))


def _measure_spending(episode: Episode) -> Spent:
    attempts = all_attempts(episode)
    costs = [attempt.usage.cost for attempt in attempts]
    return Spent(
        steps=len(attempts),
        input_tokens=sum(attempt.usage.input_tokens for attempt in attempts),
        output_tokens=sum(attempt.usage.output_tokens for attempt in attempts),
        seconds=round(sum(attempt.seconds for attempt in attempts), 3),
        cost=None if None in costs else sum(filter(None, costs)),
    )


def _hash_dialogue(dialogue: Dialogue) -> Hashes:
    gold = dialogue.calls
    calls = [call for call in gold if call.name != SEARCH]
    user_messages = [turn.text for turn in dialogue.turns if isinstance(turn, UserTurn)]
    if dialogue.goal and not user_messages:
        user_messages = [dialogue.goal]
    replies = [turn for turn in dialogue.turns if isinstance(turn, AssistantMessage)]
    group_sizes = [sum(gold[index].name != SEARCH for index in group) for group in dialogue.call_groups]
    task = [user_messages, calls, replies, [size for size in group_sizes if size], dialogue.expects]
    if any(rules := [sorted(dialogue.forbid), sorted(dialogue.allow), dialogue.ordered, dialogue.state]):
        task.append(rules)
    return Hashes(short_hash(dialogue), short_hash(task), short_hash([user_messages, [call.name for call in calls]]))


def _prompt_texts(run: StoredRun) -> dict[str, str]:
    if (origin := run.header.origin) and origin.agent:
        return {"agent's instructions": origin.agent.instructions}
    return {"system prompt": run.header.system, "template": run.header.template}


def _tool_lines(tool: Tool) -> list[str]:
    """Each line says what it is about, such as `time.description: ...`, so that a diff needs no context."""
    fields = {"description": tool.description, "returns": tool.returns, "strict": tool.strict}
    return [
        *_flatten({name: value for name, value in fields.items() if value}),
        *_flatten(tool.parameters, "parameters"),
    ]


def _flatten(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _flatten(inner, f"{path.removesuffix('.properties')}.{key}".removeprefix("."))
    else:
        yield from (f"{path}: {line}" for line in as_text(value).splitlines())


# As a file


def make_portable(baseline: Baseline) -> Baseline:
    """Without what belongs to one machine or may be private: paths, addresses, commands, and the model's words."""
    local = option_names(Trait.PATH | Trait.ADDRESS | Trait.LOADS_CODE)
    settings = {name: value for name, value in baseline.settings.items() if name not in local}
    for name in filter(settings.get, ("suite", "format", "model", *ROLES)):
        settings[name] = drop_folder(settings[name])
    run = baseline.run
    return replace(
        baseline,
        run=replace(
            run,
            run=drop_folder(run.run),
            model=settings.get("model"),
            format=drop_folder(run.format),
            judge=settings.get("judge"),
            notes=[],
        ),
        suite=drop_folder(baseline.suite),
        settings=settings,
        dialogues={
            id_: replace(result, failure=result.failure and replace(result.failure, reason=""))
            for id_, result in baseline.dialogues.items()
        },
    )


def dump_baseline(baseline: Baseline) -> str:
    """JSON with a line for each setting, each line of a prompt, and each of a dialogue's fields."""
    fields = json.loads(dump_redacted(msgspec.to_builtins(make_portable(baseline))))
    return _indent(fields, depth=0) + "\n"


def _indent(value: Any, depth: int) -> str:
    if depth == 3 or not value or not isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, dict):
        (left, right), parts = "{}", [f"{json.dumps(key)}: {_indent(inner, depth + 1)}" for key, inner in value.items()]
    else:
        (left, right), parts = "[]", [json.dumps(inner) for inner in value]
    lines = ",\n".join(" " * (depth + 1) + part for part in parts)
    return f"{left}\n{lines}\n{' ' * depth}{right}"


def open_run_or_baseline(name: str, rules: str | None, data: str | None) -> StoredRun | Baseline:
    is_file = name.lower().endswith(".json") and name not in run_names()
    return read_baseline(Path(name)) if is_file else open_run(name, rules, data)


def read_baseline(path: Path) -> Baseline:
    try:
        fields = load_redacted(read_text(path))
        version = fields.get("version") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > BASELINE_VERSION:
            raise FileError(path, newer_version_message(version, BASELINE_VERSION))
        baseline = msgspec.convert(fields, Baseline)
    except ValueError as error:
        cause = f"this is not a baseline that `goldcall baseline` wrote: {error}"
        raise FileError(path, cause, getattr(error, "lineno", None)) from None
    return replace(baseline, run=replace(baseline.run, run=str(path)))
