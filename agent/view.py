"""All that an agent knows when it takes a step. It holds no gold beyond the history."""

from datetime import datetime
from typing import Literal

from goldcall.dialogues import Record, Tool, Turn


class Observation(Record, frozen=True):
    history: tuple[Turn, ...] = ()
    tools: tuple[Tool, ...] = ()
    """The APIs on offer from the start."""
    found: tuple[Tool, ...] = ()
    """The APIs that searches in the history have shown."""
    wants: Literal["call", "reply", "either"] = "either"
    """Teacher forcing says which kind of turn is due, as API-Bank's protocol does."""
    year: int | None = None
    dialogue: str = ""
    """The dialogue's id, by which `gold` and ready-made prompts find their place. No template sees it."""
    samples: tuple["Observation", ...] = ()
    """The suite's own worked examples, each a conversation with its own APIs, shown after the format's."""
    guidance: str = ""
    """What the suite adds to the system message."""
    dropped: int = 0
    """The tries that a search has left behind. A fresh start repeats a request, and must not get a cached reply."""
    now: datetime | None = None
    """The clock, where the model is told it."""
    watched: bool = False
    """No stop sequence is sent, so that an invented result shows. The reader cuts the output there instead."""
