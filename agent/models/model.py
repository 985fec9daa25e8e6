"""What the loop asks of a model."""

from collections.abc import Callable
from typing import Literal, Protocol

from goldcall.dialogues import Record, Reply, Request, Usage, UserError

from ..view import Observation


class Streamed(Record, frozen=True):
    """A piece of the answer. `restart` voids the pieces so far, because the request is being sent again."""

    text: str
    kind: Literal["text", "reasoning", "restart"] = "text"


class Working(Record, frozen=True):
    """What the model is busy with, such as a download or a wait before a retry. `total` is 0 if unknown."""

    what: str
    done: int = 0
    total: int = 0


Emit = Callable[[Streamed | Working], None]
"""Feeds a live display, and nothing else. It is always called on the event loop."""


class ModelError(Exception):
    """This request got no answer, though another might. It is never scored as a wrong answer."""

    usage: Usage | None = None
    """What was paid for all the same, as for an answer that a content filter withheld."""


class OutOfRetries(ModelError):
    """Every try met a fault that might have passed, as when a server is down."""


class TooLong(ModelError):
    """The request does not fit the model's context."""


class ModelUnusable(UserError):
    """No request will get an answer: a wrong key or name, say, or a model that cannot be downloaded."""


class Model(Protocol):
    @property
    def name(self) -> str: ...

    async def load(self, emit: Emit | None = None) -> None:
        """Do the slow set-up, off the event loop. `answer` does it too, if nobody has."""

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        """The request as it was really sent, and its reply. Streams if there is an `emit`.

        `view` is what the request was written from, for models that go by structure rather than text.
        """

    async def close(self) -> None:
        """Release connections and memory."""
