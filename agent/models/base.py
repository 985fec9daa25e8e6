"""The Model protocol, with the events that a model emits, the errors that it raises and the signal that stops it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple, Protocol

from goldcall.dialogues import Record, Reply, Request, Usage, UserError

from ..observation import Observation


class Streamed(Record, frozen=True):
    """A piece of a streamed reply. `restart` discards the pieces so far, because the request is being sent again."""

    text: str
    kind: Literal["text", "reasoning", "restart"] = "text"


class Working(Record, frozen=True):
    """What the model is busy with, such as a download or a wait before a retry. `total` is 0 if unknown."""

    what: str
    done: int = 0
    total: int = 0


Emit = Callable[[Streamed | Working], None]
"""Receives events for a live display. It is always called on the event loop."""


class Model(Protocol):
    @property
    def name(self) -> str: ...

    async def load(self, emit: Emit | None = None) -> None:
        """Do the slow set-up, off the event loop. `complete` calls this if nobody has."""

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        """Return the request as it was really sent, and its reply. Streams if `emit` is given.

        `observation` is what the request was built from. It is for models, such as `gold`, that do not read the prompt.
        """

    async def close(self) -> None:
        """Release connections and memory."""


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float

    def of(self, usage: Usage) -> float:
        return (usage.input_tokens * self.input + usage.output_tokens * self.output) / 1e6


def estimate_tokens(request: Request) -> int:
    """Estimate the prompt's tokens from its size. A tokenizer would cost more than the rest of a step."""
    size = sum(len(str(message.get("content") or "").encode(errors="replace")) for message in request.messages)
    return (size + (len(str(request.tools)) if request.tools else 0)) // 4


class ModelError(Exception):
    """This request failed, though another might succeed. It is never scored as a wrong answer."""

    usage: Usage | None = None
    """What was billed despite the failure, as when a content filter withholds the reply."""


class OutOfRetries(ModelError):
    """Every try ended in a transient error, as when a server is down."""


class TooLong(ModelError):
    """The request does not fit the model's context."""


class Stopped(ModelError):
    """The run stopped while this request was waiting to be sent or retried."""


class ModelUnusable(UserError):
    """No request can succeed: the key or the name is wrong, say, or the model cannot be downloaded."""


class StopSignal:
    """Tells everything that might send a request to send no more. Requests in flight are left to finish."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self._stopped = asyncio.Event()

    def stop(self, reason: str) -> None:
        """Only the first reason is kept."""
        self.reason = self.reason or reason
        self._stopped.set()

    async def wait(self) -> None:
        await self._stopped.wait()

    async def sleep(self, seconds: float) -> None:
        """Wait before a retry, or raise `Stopped`. Nothing is in flight meanwhile, so stopping loses no paid reply."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._stopped.wait()
        if self.reason:
            raise Stopped(self.reason)
