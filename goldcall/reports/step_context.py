"""The conversation and the request of each step on the HTML page. Steps share most messages, so each is stored once."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from goldcall.agent import write_call
from goldcall.dialogues import Episode, Request, ToolCalls, Turn, UserTurn, redact_text
from goldcall.store import JournalIndex, StepSummary

from ..runs.state import EpisodeKey
from ..runs.stored import StoredRun
from .steps import Step, history_before, logged_episodes


class Message(NamedTuple):
    label: str
    text: str


class StepContext(NamedTuple):
    """Messages by their numbers."""

    conversation: list[int]
    request: list[int]
    new: dict[int, Message]
    """The messages that no earlier step had."""


class ContextReader:
    """It holds one episode at a time, so ask for an episode's steps together."""

    def __init__(self, run: StoredRun) -> None:
        self._run, self._index = run, JournalIndex(run.path)
        self._steps: dict[EpisodeKey, list[StepSummary]] = defaultdict(list)
        for step in self._index.steps:
            self._steps[step.repeat, step.dialogue].append(step)
        self._episode: Episode | None = None
        self._numbers: dict[int, int] = {}

    def read(self, step: Step) -> StepContext:
        key, context = (step.repeat - 1, step.dialogue), StepContext([], [], {})
        if self._episode is None or self._episode.key != key:
            self._episode = next(logged_episodes(self._run, self._index, self._steps[key]), None)
        attempts = self._episode.attempts if self._episode else ()
        attempt = next((attempt for attempt in attempts if attempt.step + 1 == step.step), None)
        if self._episode and attempt:
            for turn in history_before(self._episode, attempt.step):
                context.conversation.extend(self._number(message, context) for message in _turn_messages(turn))
            context.request.extend(self._number(message, context) for message in _request_messages(attempt.request))
        return context

    def _number(self, message: Message, context: StepContext) -> int:
        if (key := hash(message)) not in self._numbers:
            self._numbers[key] = len(self._numbers)
            # Redacted before the page shortens or escapes it.
            context.new[self._numbers[key]] = Message(message.label, redact_text(message.text))
        return self._numbers[key]


def _turn_messages(turn: Turn) -> Iterator[Message]:
    if not isinstance(turn, ToolCalls):
        yield Message("User" if isinstance(turn, UserTurn) else "Assistant", turn.text)
        return
    for call, result in zip(turn.calls, turn.results, strict=False):
        yield Message("Call", write_call(call))
        yield Message("Result", _as_text(result.output)) if result.error is None else Message("Error", result.error)


def _request_messages(request: Request) -> Iterator[Message]:
    for message in request.messages:
        parts = [message.get("content"), {key: message[key] for key in message if key not in ("role", "content")}]
        yield Message(str(message.get("role")), "\n".join(_as_text(part) for part in parts if part))
    yield from (Message("tool", _as_text(tool)) for tool in request.tools)
    if request.settings:
        yield Message("settings", _as_text(request.settings))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
