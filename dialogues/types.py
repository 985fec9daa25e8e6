"""Tools, calls, turns and dialogues.

The records are stored in journals, so their tags and stored field names are fixed: see store/records.py.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, field

SEARCH = "ToolSearcher"
"""The name under which models call API Search. It is API-Bank's, so that its gold calls need no renaming."""

Match = Literal["name", "exact", "prose", "place", "moment", "when", "formula", "language", "unordered"]
"""How an argument is compared with gold's."""

GoldMatch = Literal[Match, "any"]
"""A gold call may also require only that an argument is present."""

DEFAULT_TOOLSET = "assistant"

SCRIPTED = "scripted"
"""The origin of a result that is a call's `scripted_error`."""

NO_CALL_REPLY = "I have no API call to make for that."
"""The gold reply of a "no call" turn that does not give its own."""


class Record(Struct, frozen=True, omit_defaults=True):
    """An immutable record, stored without its default values."""


class Tool(Record, frozen=True):
    """A tool's definition, as a model sees it."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema of type object."""
    returns: dict[str, Any] = {}
    """The result's fields, each a JSON Schema with a description."""
    strict: bool = False
    """Its definition asks the provider to hold native calls to the schema, as in OpenAI's strict mode."""
    written: dict[str, Any] | None = None
    """Its `description`, `parameters` and `strict`, sent unchanged: a benchmark's, or a user's under `--system`."""


class Call(Record, frozen=True):
    """A call to a tool, made by a model or given as gold."""

    name: str
    arguments: dict[str, Any]
    """In the order and with the types in which they were written."""
    id: str = ""
    """The provider's id of a native call."""
    accepts: dict[str, list[Any]] = {}
    """On a gold call: other values that are accepted for an argument."""
    optional: tuple[str, ...] = ()
    """On a gold call: arguments that may be left out. If gold gives one no value, any value is accepted."""
    matching: dict[str, GoldMatch] = {}
    """On a gold call: how an argument is compared, overriding the tool's own setting."""
    scripted_error: str = ""
    """The dialogue gives this call an error. It gets that wherever it is run or replayed, and has no effect."""
    invalid: str = ""
    """On a gold call from a chat log: how it breaks its tool's schema. No answer is scored against it."""
    rewordings: dict[str, list[str]] | None = None
    """On a gold call, set by the scorer: for each of its free texts, the model's texts that count as the same."""

    @property
    def has_alternatives(self) -> bool:
        """Whether this gold call lists accepted alternatives."""
        return bool(self.accepts or self.optional or self.matching)


class ToolResult(Record, frozen=True):
    output: Any = None
    error: str | None = None
    origin: str = "sandbox"
    """Where it came from: `sandbox`, `recorded` in the dialogue, `live`, the virtual server's `cache`, and so on."""
    shown: str = ""
    """The exact text that the model reads, where a benchmark prescribes it."""
    ends: Literal["answer", "give_up"] | None = None
    """Set by a tool that answers the user or gives up. It counts only on a turn's last call."""

    @property
    def value(self) -> Any:
        """The output, or the error as a model is shown it."""
        return self.output if self.error is None else {"error": self.error}


class UserTurn(Record, frozen=True, tag="user"):
    text: str
    if_asked: str = ""
    """In gold: said, once, if the agent replies while this turn's gold calls are still open."""
    by: Literal["script", "if_asked", "model", "person"] = "script"
    """Where it came from: the dialogue, a simulated user, or a person in the debugger."""
    leaves: bool = False
    """These are the user's last words, which the agent does not get to answer."""


class ToolCalls(Record, frozen=True, tag="act"):
    """An assistant turn that calls tools, with their results once they have run."""

    calls: tuple[Call, ...]
    results: tuple[ToolResult, ...] = ()
    thought: str = ""
    echo: dict[str, Any] = {}
    """By model name, provider-specific message fields that must be sent back to that model in its history."""
    recovered: bool = False
    """Native calls were requested, but these were found in the reply's text."""
    hallucinated: str = field(default="", name="invented")
    """The start of a tool result that the model wrote itself."""
    unordered: bool = False
    """In gold: this turn's call and the previous turn's may come in any order."""


class ReplyChecks(Record, frozen=True):
    """What a reply must say, and must not. With no field set, any reply passes."""

    contains: tuple[str, ...] = ()
    not_contains: tuple[str, ...] = ()
    regex: tuple[str, ...] = ()
    rubric: str = ""
    """A sentence for the judge."""


class AssistantMessage(Record, frozen=True, tag="say"):
    """An assistant turn that replies to the user."""

    text: str
    thought: str = ""
    hallucinated: str = field(default="", name="invented")
    no_call: bool = False
    """In gold: the user's turn needs no tool, so any reply is right and any call is wrong."""
    checks: ReplyChecks | None = None
    """In gold, on the last reply before the user speaks again."""


class ParseError(Record, frozen=True, tag="garbled"):
    """An assistant turn that is neither a readable call nor a message. It is data, and is never raised."""

    text: str
    reason: str
    """What is wrong with it. A free-running model is shown this."""
    cause: Literal["bad_format", "empty", "cut_off"] = "bad_format"
    leading: tuple[Call, ...] = ()
    """The complete calls before the one that could not be read."""
    hallucinated: str = field(default="", name="invented")


AssistantTurn = ToolCalls | AssistantMessage | ParseError
Turn = UserTurn | AssistantTurn


class Dialogue(Record, frozen=True):
    """One sample of a suite: the user's turns, and the gold turns that answer them."""

    id: str
    turns: tuple[Turn, ...]
    tools: tuple[str, ...]
    """The names of the tools that are available at the start."""
    toolset: str = field(name="world")
    """The name of the toolset that it runs in."""
    group: str = ""
    tags: tuple[str, ...] = ()
    """Further groups that it is scored in. Unlike `group`, they may overlap."""
    method: str = ""
    """The benchmark whose way of scoring its file asks for."""
    expects: dict[str, Any] = {}
    """What that method needs to know besides the gold turns."""
    clock: datetime | None = None
    """The time that it runs at, if not its toolset's."""
    system: str = ""
    """Its own instructions, which are added to the system message."""
    cued: bool = True
    """Whether teacher forcing tells the model that a call is due. False where the test is whether to call at all."""
    goal: str = ""
    """What a simulated user wants and knows. Without it, that is what the user's turns say."""
    greeting: str = ""
    """Free-running, the agent's fixed first step, after which the user speaks first. No model is asked for it."""
    forbid: tuple[str, ...] = ()
    """The tools whose call fails it, even if the call fails."""
    allow: tuple[str, ...] = ()
    """The tools that may be called at any time."""
    ordered: bool = False
    """Free-running, its gold calls must come in order."""
    state: dict[str, Any] = {}
    """What it lays over the `STATE` of a user's Python tools."""

    @property
    def calls(self) -> list[Call]:
        """The gold calls, in order."""
        return [call for turn in self.turns if isinstance(turn, ToolCalls) for call in turn.calls]

    @property
    def call_groups(self) -> list[list[int]]:
        """The indexes of `calls`. Calls that may come in any order share a list."""
        groups: list[list[int]] = []
        count = 0
        for before, turn in zip((None, *self.turns), self.turns, strict=False):
            if not isinstance(turn, ToolCalls):
                continue
            for _ in turn.calls:
                if not (isinstance(before, ToolCalls) and turn.unordered):
                    groups.append([])
                groups[-1].append(count)
                count += 1
        return groups

    @property
    def no_calls(self) -> list[int]:
        """The indexes of the "no call" turns."""
        return [index for index, turn in enumerate(self.turns) if isinstance(turn, AssistantMessage) and turn.no_call]

    @property
    def reply_checks(self) -> dict[int, ReplyChecks]:
        """By the index of their turn."""
        turns = enumerate(self.turns)
        return {index: turn.checks for index, turn in turns if isinstance(turn, AssistantMessage) and turn.checks}

    @property
    def has_checks(self) -> bool:
        """Whether it can be failed by more than its gold calls."""
        return bool(self.forbid or self.ordered or self.reply_checks)

    @property
    def has_gold(self) -> bool:
        """Whether any answer to it can be right or wrong."""
        return bool(self.calls or self.no_calls or self.reply_checks)

    @property
    def steps(self) -> list[int]:
        """The indexes of the turns that teacher forcing asks for: calls, and replies that follow one or are scored."""
        return [
            index
            for index, turn in enumerate(self.turns)
            if isinstance(turn, ToolCalls)
            or (
                isinstance(turn, AssistantMessage)
                and (turn.no_call or turn.checks or (index and isinstance(self.turns[index - 1], ToolCalls)))
            )
        ]

    def wants(self, index: int) -> Literal["call", "reply", "either"]:
        """Which kind of turn teacher forcing tells the model to write at `index`."""
        turn = self.turns[index]
        if isinstance(turn, ToolCalls):
            return "call" if self.cued else "either"
        if not isinstance(turn, AssistantMessage):
            return "reply"
        return "either" if turn.no_call or (turn.checks and isinstance(self.turns[index - 1], UserTurn)) else "reply"


def called_tools(turns: Iterable[Turn]) -> tuple[str, ...]:
    """The tools that are available by default. They are sorted, since gold's order would tell which to call first."""
    return tuple(sorted({call.name for turn in turns if isinstance(turn, ToolCalls) for call in turn.calls}))


def is_only_answer(turns: Sequence[Turn], index: int) -> bool:
    """Whether the turn at `index` is all that the assistant does in answer to a user turn."""
    return all(isinstance(turn, UserTurn) for turn in (turns[index - 1], *turns[index + 1 : index + 2]))
