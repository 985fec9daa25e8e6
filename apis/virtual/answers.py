"""What the virtual server answers, and where that came from."""

from collections.abc import Mapping
from typing import Any, Literal

from goldcall.dialogues import Record, ToolResult

from ..results import refusal, success

Origin = Literal["cache", "real", "simulator", "miss", "down", "failed", "server"]
"""`miss`: not cached, and nobody to ask. `down`: switched off, with no simulator. `failed`: the real server sent
nothing, or the simulator no JSON. `server`: answered without a look-up, as for input that is not JSON."""

_LOOKED_UP = ("cache", "real", "simulator", "miss", "down", "failed")


class Answer(Record, frozen=True):
    reply: Any
    """`{"error": text, "response": any JSON}`. A cached reply is whatever its file holds."""
    origin: Origin

    @property
    def result(self) -> ToolResult:
        """The reply as the engine stores it: its `response` is the output, and an empty `error` is None."""
        if not isinstance(self.reply, dict) or not self.reply.keys() & {"error", "response"}:
            return success(self.reply, self.origin)
        error = refusal(str(self.reply["error"])).error if self.reply.get("error") else None
        return ToolResult(success(self.reply.get("response")).output, error, self.origin)


def failure(error: str, origin: Origin) -> Answer:
    return Answer({"error": error, "response": ""}, origin)


def hit_rate(counts: Mapping[Any, int]) -> float | None:
    """The share of look-ups that the cache answered, from counts by origin. None if there was no look-up."""
    total = sum(counts.get(origin, 0) for origin in _LOOKED_UP)
    return counts.get("cache", 0) / total if total else None
