"""What the application and the child process tell each other, one JSON line each."""

from typing import Any

from goldcall.dialogues import Record, Reply

from ..base import Streamed, Working


class Job(Record, frozen=True):
    """A request, which replaces any earlier one; without a body it only stops that. Job 0 is the loading."""

    number: int
    body: dict[str, Any] | None = None


class Report(Record, frozen=True):
    """News of a job: an event, or else how it ended."""

    number: int
    streamed: Streamed | None = None
    working: Working | None = None
    reply: Reply | None = None
    error: str = ""
    unusable: bool = False
    too_long: bool = False
