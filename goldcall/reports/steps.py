"""A run's steps as flat rows, and the references such as `AddAlarm-level-1-1#2` that name them.

Steps and repeats count from 1 in rows and references, and from 0 in episodes and journals.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from msgspec import Struct

from goldcall.agent import history, write_call
from goldcall.dialogues import (
    AssistantMessage,
    Attempt,
    Dialogue,
    Episode,
    Mode,
    Reply,
    ToolCalls,
    UserError,
    UserTurn,
    did_you_mean,
)
from goldcall.store import ErrorEntry, JournalIndex, ReviewEntry, StepSummary

from ..runs.state import RunState
from ..runs.stored import StoredRun
from ..scoring.calls import episode_before
from ..suites import benchmarks
from .rules import step_weight

_REFERENCE = re.compile(r"(.*?)(?:#([0-9]{1,9}))?(?:@([0-9]{1,9}))?", re.DOTALL)


class Step(Struct, frozen=True, kw_only=True):
    """One row of `goldcall export`. The field names are the released columns."""

    dialogue: str
    step: int
    repeat: int
    group: str
    kind: Literal["call", "reply"] | None
    """What gold does at this step. Free-running, if no gold call is due, what the model did."""
    api: str | None
    """The gold call's tool. For a call that was scored against no gold call, the tool that was called."""
    status: Literal["right", "wrong", "unscored", "unanswered"]
    error_class: str | None = None
    reason: str
    rouge_l: float | None = None
    weight: int = 1
    """How many times the rules count this step."""
    user: str = ""
    """The user's last message."""
    gold: str
    reply: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None
    editor: str = ""
    """The argument editor's raw reply."""
    follows: int | None = None
    """The earlier step whose error caused this one."""
    certain: bool = True
    """False where a guess about free text decided the verdict."""

    @property
    def counted_error(self) -> str | None:
        """See `Verdict.counted_error`."""
        return self.error_class if self.follows is None else None

    @property
    def ref(self) -> str:
        return step_reference(self.dialogue, self.step, self.repeat)


def step_reference(dialogue: str, step: int | None, repeat: int = 1) -> str:
    """DIALOGUE#STEP@REPEAT, as `goldcall show --step` takes it. Without a step, it names the whole dialogue."""
    reference = dialogue if step is None else f"{dialogue}#{step}"
    return f"{reference}@{repeat}" if repeat > 1 else reference


def is_scored_by_episode(run: StoredRun) -> bool:
    """Whether a step may match any gold call, so that the steps' verdicts alone do not give an episode's result."""
    benchmark = benchmarks().get(run.info.name)
    return run.settings.mode == "free" and not (benchmark and benchmark.one_reply)


def step_from_attempt(run: StoredRun, episode: Episode, attempt: Attempt) -> Step:
    dialogue, verdict, usage = episode.dialogue, attempt.verdict, attempt.usage
    if is_scored_by_episode(run) or attempt.step >= len(dialogue.steps):  # as in an imported conversation
        api, gold = _gold_scored_against(dialogue, attempt)
    else:
        api, gold = _gold_due(dialogue, attempt.step)
    before = history(episode_before(episode, attempt.step))
    return Step(
        dialogue=dialogue.id,
        step=attempt.step + 1,
        repeat=episode.repeat + 1,
        group=dialogue.group,
        kind="call" if api or (episode.mode == "free" and isinstance(attempt.turn, ToolCalls)) else "reply",
        api=api,
        status=verdict.status,
        error_class=verdict.error_class,
        reason=verdict.reason,
        follows=None if verdict.follows is None else verdict.follows + 1,
        certain=verdict.certain,
        rouge_l=verdict.rouge_l,
        weight=step_weight(run, dialogue, attempt.step),
        user=next((turn.text for turn in reversed(before) if isinstance(turn, UserTurn)), ""),
        gold=gold,
        reply=raw_text(attempt.reply),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost=usage.cost,
        seconds=attempt.seconds,
        editor=raw_text(attempt.edit.reply) if attempt.edit else "",
    )


def unanswered_steps(run: StoredRun) -> Iterator[Step]:
    for error in run.missing_steps():
        dialogue = run.dataset.by_id[error.dialogue]
        yield unanswered_step(dialogue, run.settings.mode, error, step_weight(run, dialogue, error.step))


def unanswered_step(dialogue: Dialogue, mode: Mode, error: ErrorEntry, weight: int = 1) -> Step:
    kind: Literal["call", "reply"] | None = None
    api, gold = None, ""
    # A failed review, such as a judge's, is logged at the step after the last, where no gold turn is due.
    if mode == "teacher" and error.step < len(dialogue.steps):
        api, gold = _gold_due(dialogue, error.step)
        kind = "call" if api else "reply"
    return Step(
        dialogue=dialogue.id,
        step=error.step + 1,
        repeat=error.repeat + 1,
        group=dialogue.group,
        kind=kind,
        api=api,
        status="unanswered",
        reason=error.error,
        weight=weight,
        gold=gold,
    )


def raw_text(reply: Reply) -> str:
    """The reply's text as it arrived, and a line for each native tool call."""
    return "\n".join(filter(None, [reply.text, *(f"{call.name}({call.arguments})" for call in reply.calls)]))


def message_text(message: dict[str, Any]) -> str:
    """A request's message: its content, and then any other fields, such as its tool calls."""
    other_fields = {key: value for key, value in message.items() if key not in ("role", "content")}
    return "\n".join(as_text(part) for part in (message.get("content"), other_fields) if part)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def join_tool_names(gold: ToolCalls) -> str:
    """A gold turn of several calls has one verdict, so it is listed under all their names."""
    return " + ".join(sorted({call.name for call in gold.calls}))


def _gold_due(dialogue: Dialogue, step: int) -> tuple[str | None, str]:
    """The tool name and the text of the gold turn at a teacher-forced step."""
    turn = dialogue.turns[dialogue.steps[step]]
    assert isinstance(turn, ToolCalls | AssistantMessage)
    if isinstance(turn, AssistantMessage):
        return None, "No call." if turn.no_call else turn.text
    return join_tool_names(turn), "\n".join(map(write_call, turn.calls))


def _gold_scored_against(dialogue: Dialogue, attempt: Attempt) -> tuple[str | None, str]:
    """The tool name and the text of the gold call that a free-running attempt was scored against."""
    if attempt.verdict.gold is not None:
        call = dialogue.calls[attempt.verdict.gold]
        return call.name, write_call(call)
    # Fall back on the tool that was called, if there is exactly one and it exists.
    called = {call.name for call in attempt.turn.calls} if isinstance(attempt.turn, ToolCalls) else set()
    return (called.pop() if len(called) == 1 and attempt.verdict.error_class != "invented_api" else None), ""


def logged_episodes(run: StoredRun, index: JournalIndex, steps: Iterable[StepSummary]) -> Iterator[Episode]:
    """The episodes that these steps of a batch make up, with their requests and the verdicts that were logged."""
    by_repeat: dict[int, list[StepSummary]] = defaultdict(list)
    for step in steps:
        by_repeat[step.repeat].append(step)
    for repeat, own_steps in by_repeat.items():  # so that only one repeat's requests are in memory
        ids = dict.fromkeys(step.dialogue for step in own_steps)
        reviews = [entry for id_ in ids for entry in index.read_reviews(repeat, id_) if isinstance(entry, ReviewEntry)]
        # With no scorer and no scores, the state keeps the logged verdicts and holds on to the episodes.
        state = RunState(run.settings, run.info, [run.dataset.by_id[id_] for id_ in ids])
        yield from state.load(run.path, [*index.read_steps(own_steps), *reviews]).incomplete()


# Looking up a reference


def find_steps(run: StoredRun, reference: str) -> tuple[Episode, list[Step], Step | None]:
    """The episode that a reference names, all of its steps, and the one step if it names one."""
    name, number, repeat = _parse_reference(run, reference)
    stored = (episode for episode in run.episodes() if episode.key == (repeat - 1, name))
    episode = next(stored, Episode(run.dataset.by_id[name], run.settings.mode, repeat=repeat - 1))
    steps = [step_from_attempt(run, episode, attempt) for attempt in episode.attempts]
    if not run.is_complete(episode):
        steps += [step for step in unanswered_steps(run) if (step.repeat, step.dialogue) == (repeat, name)]
    steps.sort(key=lambda step: step.step)
    if number is not None and not 1 <= number <= len(steps):
        raise UserError(f"{name} has no step {number} in {run.name}; its steps are 1 to {len(steps)}.")
    return episode, steps, None if number is None else steps[number - 1]


def _parse_reference(run: StoredRun, reference: str) -> tuple[str, int | None, int]:
    """The dialogue's id, the step if one is named, and the repeat."""
    unscored = set(run.info.unscored)
    known = [dialogue.id for dialogue in run.dataset.dialogues if dialogue.id not in unscored]
    parts = _REFERENCE.fullmatch(reference.strip())
    assert parts
    name, number, repeat = (reference, None, None) if reference in known else parts.groups()  # an id may hold # or @
    if name not in known and (name := name.removesuffix(".jsonl")) not in known:
        raise UserError(f"{run.name} has no dialogue {name}.{did_you_mean(name, known)} A step is written DIALOGUE#N.")
    if not 1 <= int(repeat or 1) <= run.settings.repeats:
        raise UserError(f"{run.name} has no repeat {repeat}; it ran with --repeats {run.settings.repeats}.")
    return name, None if number is None else int(number), int(repeat or 1)
