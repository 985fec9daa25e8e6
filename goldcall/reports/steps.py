"""A run's steps as flat rows, for listing and export. Steps and repeats count from 1 here, as people see them."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from goldcall.agent import history, write_call
from goldcall.dialogues import AssistantMessage, Attempt, Dialogue, Episode, Mode, Reply, ToolCalls, UserTurn
from goldcall.store import ErrorEntry


class Step(Struct, frozen=True, kw_only=True):
    dialogue: str
    step: int
    repeat: int
    group: str
    kind: Literal["call", "reply"] | None
    """What gold does here. Free-running, where gold has nothing due, what the model did."""
    api: str | None
    """Gold's API; for a call that gold has none for, the API called."""
    status: Literal["right", "wrong", "unscored", "unanswered"]
    error_class: str | None = None
    reason: str
    rouge_l: float | None = None
    weight: int = 1
    user: str = ""
    """What the user said last."""
    gold: str
    reply: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None
    editor: str = ""
    """The argument editor's raw reply."""

    @property
    def ref(self) -> str:
        """What `goldcall show --step` takes."""
        return reference(self.dialogue, self.step, self.repeat)


def reference(dialogue: str, step: int | None, repeat: int = 1) -> str:
    return dialogue + f"#{step}" * (step is not None) + f"@{repeat}" * (repeat > 1)


def answered(episode: Episode, attempt: Attempt, repeat: int, weight: int, at_once: bool = False) -> Step:
    """`at_once`: one answer gives all of the dialogue's calls, so in either mode its gold is the one turn."""
    dialogue, verdict, usage = episode.dialogue, attempt.verdict, attempt.usage
    if episode.mode == "teacher" or at_once:
        api, gold = _due(dialogue, attempt.step)
        before = Episode(dialogue, "teacher", start=attempt.step)
    else:
        api, gold = _judged_against(dialogue, attempt)
        before = replace(episode, attempts=episode.attempts[: attempt.step])
    return Step(
        dialogue=dialogue.id,
        step=attempt.step + 1,
        repeat=repeat + 1,
        group=dialogue.group,
        kind="call" if api or (episode.mode == "free" and isinstance(attempt.turn, ToolCalls)) else "reply",
        api=api,
        status=verdict.status,
        error_class=verdict.error_class,
        reason=verdict.reason,
        rouge_l=verdict.rouge_l,
        weight=weight,
        user=next((turn.text for turn in reversed(history(before)) if isinstance(turn, UserTurn)), ""),
        gold=gold,
        reply=raw_text(attempt.reply),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost=usage.cost,
        seconds=attempt.seconds,
        editor=raw_text(attempt.edit.reply) if attempt.edit else "",
    )


def unanswered(dialogue: Dialogue, mode: Mode, failed: ErrorEntry, weight: int) -> Step:
    due = mode == "teacher" and failed.step < len(dialogue.steps)  # an assessment fails at the step after the last
    api, gold = _due(dialogue, failed.step) if due else (None, "")
    return Step(
        dialogue=dialogue.id,
        step=failed.step + 1,
        repeat=failed.repeat + 1,
        group=dialogue.group,
        kind=None if not due else "call" if api else "reply",
        api=api,
        status="unanswered",
        reason=failed.error,
        weight=weight,
        gold=gold,
    )


def raw_text(reply: Reply) -> str:
    """The text as it came, and a line for each native call."""
    return "\n".join(filter(None, [reply.text, *(f"{call.name}({call.arguments})" for call in reply.calls)]))


def _due(dialogue: Dialogue, step: int) -> tuple[str | None, str]:
    turn = dialogue.turns[dialogue.steps[step]]
    assert isinstance(turn, ToolCalls | AssistantMessage)
    if isinstance(turn, AssistantMessage):
        return None, "No call." if turn.no_call else turn.text
    return apis_of(turn), "\n".join(map(write_call, turn.calls))


def apis_of(gold: ToolCalls) -> str:
    """A turn of several calls stands or falls as one, so it goes by all their names."""
    return " + ".join(sorted({call.name for call in gold.calls}))


def _judged_against(dialogue: Dialogue, attempt: Attempt) -> tuple[str | None, str]:
    if attempt.verdict.gold is not None:
        call = dialogue.calls[attempt.verdict.gold]
        return call.name, write_call(call)
    # An invented name belongs to no API, and of several calls nothing says which was meant.
    called = {call.name for call in attempt.turn.calls} if isinstance(attempt.turn, ToolCalls) else set()
    return (called.pop() if len(called) == 1 and attempt.verdict.error_class != "invented_api" else None), ""
