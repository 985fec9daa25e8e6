"""What is asked: tools, calls, turns and dialogues."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, field

SEARCH = "ToolSearcher"
"""The name under which models call API Search. It is API-Bank's, so that the gold calls need no renaming."""

Match = Literal["name", "exact", "prose", "moment", "when", "formula", "language"]
"""How an argument is compared with gold's. docs/scoring.md defines each kind."""

GoldMatch = Literal[Match, "any"]
"""A gold call may also ask only that an argument be there."""

NO_CALL_REPLY = "I have no API call to make for that."
"""Stands for the reply of a "no call" turn that gives none."""


class Record(Struct, frozen=True, omit_defaults=True):
    """Immutable, and stored without its default values."""


class Tool(Record, frozen=True):
    """An API as a model is told of it."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema of type object."""
    returns: dict[str, Any] = {}
    """The result's fields, each a JSON Schema with a description."""


class Call(Record, frozen=True):
    name: str
    arguments: dict[str, Any]
    """In the order written, and of the type written."""
    id: str = ""
    """The provider's id of a native call."""
    accepts: dict[str, list[Any]] = {}
    """On a gold call: further values that an argument may have."""
    optional: tuple[str, ...] = ()
    """On a gold call: arguments that may be left out. One that gold gives no value may have any."""
    matching: dict[str, GoldMatch] = {}
    """On a gold call: how an argument is compared, in place of its API's own way."""

    @property
    def loose(self) -> bool:
        """It is a gold call that says itself what else would do."""
        return bool(self.accepts or self.optional or self.matching)


class ToolResult(Record, frozen=True):
    output: Any = None
    error: str | None = None
    origin: str = "sandbox"
    """`sandbox`; `recorded` if it came with the dialogue; or where the virtual server got it, such as `cache`."""
    shown: str = ""
    """The text that the model reads, where a benchmark fixes that."""
    ends: Literal["answer", "give_up"] | None = None
    """The call ends the branch, if it is the last of its turn."""


class UserTurn(Record, frozen=True, tag="user"):
    text: str


class ToolCalls(Record, frozen=True, tag="act"):
    calls: tuple[Call, ...]
    results: tuple[ToolResult, ...] = ()
    thought: str = ""
    echo: dict[str, Any] = {}
    """By model name, the provider's own message fields, which that model wants back in its history."""
    recovered: bool = False
    """Native calls were asked for, and these were found in the text."""
    invented: str = ""
    """The beginning of a result that the model wrote itself, and no API gave."""
    unordered: bool = False
    """In gold: this turn and the one before it are of one group, whose calls may come in any order."""


class AssistantMessage(Record, frozen=True, tag="say"):
    text: str
    thought: str = ""
    invented: str = ""
    no_call: bool = False
    """In gold: the whole answer to the user's turn, where any reply is right and any call wrong."""


class ParseError(Record, frozen=True, tag="garbled"):
    """An output that is neither a readable call nor a reply."""

    text: str
    reason: str
    cause: Literal["bad_format", "empty", "cut_off"] = "bad_format"
    leading: tuple[Call, ...] = ()
    """The whole calls before the one that could not be read."""
    invented: str = ""


Turn = UserTurn | ToolCalls | AssistantMessage | ParseError


class Dialogue(Record, frozen=True):
    id: str
    turns: tuple[Turn, ...]
    tools: tuple[str, ...]
    """The names of the APIs on offer at the start."""
    toolset: str = field(name="world")
    """Which of its suite's sets of APIs and data it runs in."""
    group: str = ""
    tags: tuple[str, ...] = ()
    """Further groups that it is scored in. Unlike `group`, they may overlap."""
    method: str = ""
    """The suite whose way of scoring its file asks for."""
    expects: dict[str, Any] = {}
    """What that method needs to know besides the gold turns."""
    clock: datetime | None = None
    """The moment that it runs at, where that is not its world's."""
    system: str = ""
    """Its own instructions, which join the system message."""
    cued: bool = True
    """Teacher forcing says when a call is due. It must not in a suite that tests whether to call at all."""

    @property
    def calls(self) -> list[Call]:
        """The gold calls, in order."""
        return [call for turn in self.turns if isinstance(turn, ToolCalls) for call in turn.calls]

    @property
    def call_groups(self) -> list[list[int]]:
        """The indexes of `calls`, with those that may come in any order in one list."""
        groups: list[list[int]] = []
        count = 0
        for before, turn in zip((None, *self.turns), self.turns, strict=False):
            for _ in turn.calls if isinstance(turn, ToolCalls) else ():
                if not (isinstance(before, ToolCalls) and isinstance(turn, ToolCalls) and turn.unordered):
                    groups.append([])
                groups[-1].append(count)
                count += 1
        return groups

    @property
    def no_calls(self) -> list[int]:
        """The "no call" turns, by index."""
        return [index for index, turn in enumerate(self.turns) if isinstance(turn, AssistantMessage) and turn.no_call]

    @property
    def has_gold(self) -> bool:
        """Whether any answer to it is right or wrong."""
        return bool(self.calls or self.no_calls)

    @property
    def steps(self) -> list[int]:
        """The turns that teacher forcing asks for, by index: each call, reply straight after one, and "no call"."""
        return [
            index
            for index, turn in enumerate(self.turns)
            if isinstance(turn, ToolCalls)
            or (
                isinstance(turn, AssistantMessage)
                and (turn.no_call or (index and isinstance(self.turns[index - 1], ToolCalls)))
            )
        ]

    def wants(self, index: int) -> Literal["call", "reply", "either"]:
        """What teacher forcing tells the model of the turn at `index`."""
        turn = self.turns[index]
        if isinstance(turn, ToolCalls):
            return "call" if self.cued else "either"
        return "either" if isinstance(turn, AssistantMessage) and turn.no_call else "reply"
