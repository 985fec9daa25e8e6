"""What an agent knows when it takes a step. Formats and models get nothing else, so gold cannot leak into a prompt."""

from datetime import datetime
from typing import Literal

from goldcall.dialogues import Record, Tool, Turn


class Observation(Record, frozen=True):
    history: tuple[Turn, ...] = ()
    tools: tuple[Tool, ...] = ()
    """The tools that are available from the start."""
    found: tuple[Tool, ...] = ()
    """The tools that searches in the history have found."""
    wants: Literal["call", "reply", "either"] = "either"
    """Which kind of turn is due. Teacher forcing says so, as API-Bank's protocol does."""
    can_ask: bool = False
    """Whether to invite questions to the user. It holds for a whole dialogue, so it gives no turn away."""
    scripted_user: bool = True
    """Whether the user keeps to the dialogue's turns. Only the gold model reads it."""
    year: int | None = None
    dialogue: str = ""
    """The dialogue's id, for the gold model, ready-made prompts and the cache. No template sees it."""
    examples: tuple["Observation", ...] = ()
    """The suite's own few-shot examples, each a conversation with its own tools, shown after the format's."""
    guidance: str = ""
    """What the suite adds to the system message."""
    dropped: int = 0
    """How many tries backtracking has dropped. A fresh start repeats a request, and must not get the cached reply."""
    now: datetime | None = None
    """The time, where the model is told it."""
    omit_stop: bool = False
    """Send no stop sequence, so that a hallucinated tool result shows. The parser cuts the reply there instead."""
    seed: int | None = None
    """The sampling seed that the suite's protocol sends with each request."""

    @property
    def available(self) -> tuple[Tool, ...]:
        """The tools that may be called now."""
        return (*self.tools, *self.found)
