"""A suite's gold turns as chat examples, written by the formats that evaluation uses."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from goldcall.agent import Format, merge_assistant_turns, observe, target
from goldcall.dialogues import (
    AssistantMessage,
    Attempt,
    Dialogue,
    Episode,
    Mode,
    Record,
    Reply,
    Request,
    ToolCalls,
    UserError,
    Verdict,
)

from ..suites import Suite


class Example(Record, frozen=True):
    """A request as a run would send it, and the right answer. Only the answer is learnt."""

    dialogue: str
    request: Request
    reply: Reply

    @property
    def messages(self) -> list[dict[str, Any]]:
        """In OpenAI's shape, with the answer last."""
        history = [{key: value for key, value in each.items() if key != "echo"} for each in self.request.messages]
        if not self.reply.calls:
            return [*history, {"role": "assistant", "content": self.reply.text}]
        earlier = sum(len(each.get("tool_calls", ())) for each in history)
        calls = [
            {"id": f"call{number:05d}", "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for number, c in enumerate(self.reply.calls, earlier)
        ]
        return [*history, {"role": "assistant", "content": self.reply.text or None, "tool_calls": calls}]


def examples_of(suite: Suite, format: Format, mode: Mode) -> list[Example]:
    """One for each request that a run in this mode makes of a model that is always right. No API is called."""
    examples = []
    for dialogue in suite.dialogues:
        for episode, turn in _teacher_forced(dialogue) if mode == "teacher" else _free_running(dialogue):
            observation = observe(episode, suite)
            reply = format.write(turn, observation)
            if reply.calls or reply.text.strip():
                examples.append(Example(dialogue.id, format.request(observation), reply))
    if not examples:
        raise UserError(f"{suite.name} has no gold calls or replies to learn from.")
    return examples


def _teacher_forced(dialogue: Dialogue) -> Iterator[tuple[Episode, ToolCalls | AssistantMessage]]:
    for step in range(len(dialogue.steps)):
        episode = Episode(dialogue, "teacher", start=step)
        turn = dialogue.turns[target(episode) or 0]
        assert isinstance(turn, ToolCalls | AssistantMessage)
        yield episode, turn


def _free_running(dialogue: Dialogue) -> Iterator[tuple[Episode, ToolCalls | AssistantMessage]]:
    """Unlike teacher forcing, this also asks for the questions that come before a call."""
    turns = list(merge_assistant_turns(dialogue.turns))
    episode = Episode(dialogue, "free", limit=len(turns))
    for turn, following in zip(turns, [*turns[1:], None], strict=True):
        if isinstance(turn, ToolCalls | AssistantMessage):
            yield episode, turn
            verdict = Verdict("right", "", closes=not isinstance(following, ToolCalls | AssistantMessage))
            attempt = Attempt(dialogue.id, episode.next_step, "gold", "", Request([]), Reply(), turn, verdict)
            episode = replace(episode, attempts=(*episode.attempts, attempt))


def split(examples: Sequence[Example], share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Those to train on, and those held out. A dialogue goes whole to one side, as its steps contain each other."""
    ids = {each.dialogue for each in examples}
    count = min(max(round(len(ids) * share), share > 0), len(ids) - 1)
    drawn = sorted(ids, key=lambda id_: hashlib.sha256(f"{seed} {id_}".encode(errors="replace")).digest())
    held = set(drawn[:count])
    return [each for each in examples if each.dialogue not in held], [e for e in examples if e.dialogue in held]
