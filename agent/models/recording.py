"""`recording`: replays the replies that a real local model gave in a few starter dialogues, at once and offline.

Only the conversation is bundled. Each reply goes through today's parser, sandbox and rules, so the recording outlasts
a change to those or to the built-in prompt. `.ci/record` makes the file.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from goldcall.dialogues import Record, Reply, Request, ToolCalls, Turn, Usage, UserTurn

from ..agents import ModelAgent
from ..formats.base import Format
from ..observation import Observation
from .base import Emit, ModelUnusable, Streamed

RECORDING = "recording"


class RecordedTurn(Record, frozen=True):
    text: str
    by_user: bool = False
    cut_off: bool = False


class Recording(Record, frozen=True):
    model: str
    """The name of the model that was recorded."""
    dialogues: dict[str, list[RecordedTurn]]


@cache
def read_recording() -> Recording:
    return msgspec.json.decode(Path(__file__).with_name("recording.json").read_bytes(), type=Recording)


class RecordedModel:
    """It refuses whatever the real model was not asked, since an old reply would pass for the effect of an edit."""

    name = RECORDING

    def __init__(self, format: Format, sampling: Mapping[str, Any]) -> None:
        """`format` and `sampling` are those of a run with the default settings."""
        self._agent = ModelAgent(self, format, sampling)

    async def load(self, emit: Emit | None = None) -> None:
        pass

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        dialogues, history = read_recording().dialogues, observation.history
        if (turns := dialogues.get(observation.dialogue)) is None:
            raise ModelUnusable(f"The recording has only these starter dialogues: {', '.join(dialogues)}.")
        if observation.wants != "either" or request != self._agent.request(observation):
            raise ModelUnusable("A recording cannot answer another prompt, mode or setting. That takes a live model.")
        if len(history) >= len(turns) or turns[len(history)].by_user or not self._follows(turns, observation):
            raise ModelUnusable("The conversation has left the recording. Going on from here takes a live model.")
        reply = _to_reply(turns[len(history)])
        if emit:
            emit(Streamed(reply.text))
        return request, reply

    async def close(self) -> None:
        pass

    def _follows(self, turns: Sequence[RecordedTurn], observation: Observation) -> bool:
        """Whether the history so far is the recorded one."""
        read = self._agent.format.read
        return all(
            _is_same_turn(turn, UserTurn(old.text) if old.by_user else read(_to_reply(old), observation))
            for turn, old in zip(observation.history, turns, strict=False)
        )


def _to_reply(turn: RecordedTurn) -> Reply:
    return Reply(turn.text, cut_off=turn.cut_off, usage=Usage(cost=0.0))


def _is_same_turn(turn: Turn, recorded: Turn) -> bool:
    if isinstance(turn, ToolCalls) and isinstance(recorded, ToolCalls):
        calls = [(call.name, call.arguments) for call in turn.calls]
        recorded_calls = [(call.name, call.arguments) for call in recorded.calls]
        return calls == recorded_calls and all(result.origin != "edited" for result in turn.results)
    return turn == recorded
