"""What happened: requests, replies, verdicts, attempts and episodes."""

from typing import Any, Literal

from .types import AssistantMessage, Call, Dialogue, ParseError, Record, ToolCalls, ToolResult

Mode = Literal["teacher", "free"]

STEP_LIMIT = 12
"""API-Bank's longest user turn takes 9 steps, so this leaves room to recover from a few errors."""


class Request(Record, frozen=True):
    """A chat request in OpenAI's shape. It never holds a key."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = []
    settings: dict[str, Any] = {}
    """`temperature`, `max_tokens`, `stop` and the like."""


class NativeCall(Record, frozen=True):
    """A tool call as the provider sent it; the arguments are still text."""

    name: str
    arguments: str
    id: str = ""


class Usage(Record, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars; None where the price is unknown."""

    def plus(self, other: "Usage") -> "Usage":
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens, cost)


class Reply(Record, frozen=True):
    """A model's answer, uncut and unread."""

    text: str = ""
    reasoning: str = ""
    calls: tuple[NativeCall, ...] = ()
    cut_off: bool = False
    """The token limit ended it."""
    usage: Usage = Usage()
    echo: dict[str, Any] = {}
    """See `ToolCalls.echo`."""
    notes: tuple[str, ...] = ()
    """What had to be done to get it, such as a parameter left out."""


class Difference(Record, frozen=True):
    """An argument that differs from gold's."""

    argument: str
    kind: Literal["missing", "unexpected", "different"]
    gold: Any = None
    given: Any = None


class Verdict(Record, frozen=True):
    status: Literal["right", "wrong", "unscored"]
    reason: str
    error_class: str | None = None
    differences: tuple[Difference, ...] = ()
    gold: int | None = None
    """The gold call that it was judged against, as an index into `Dialogue.calls`."""
    matched: tuple[int, ...] = ()
    """The gold calls that it ticks off."""
    rouge_l: float | None = None
    closes: bool = False
    """Free-running, the suite's protocol asks no more about this user turn, though the model has not replied."""


class ArgumentEdit(Record, frozen=True):
    """The argument editor's request about a turn's first call."""

    before: Call
    request: Request
    reply: Reply
    used: bool
    """If not, its reply was no call to the same API, and the first arguments stand."""


class Attempt(Record, frozen=True):
    """One answer of one model."""

    dialogue: str
    step: int
    """Teacher-forced, an index into `Dialogue.steps`; free-running, the number of attempts before it on its branch."""
    model: str
    format: str
    request: Request
    reply: Reply
    turn: ToolCalls | AssistantMessage | ParseError
    verdict: Verdict
    seconds: float = 0.0
    edit: ArgumentEdit | None = None
    """`request` and `reply` are then the first exchange, and `turn` has the editor's arguments."""

    @property
    def usage(self) -> Usage:
        return _with_editors(self.reply.usage, self.edit)


def _with_editors(own: Usage, edit: ArgumentEdit | None) -> Usage:
    return own.plus(edit.reply.usage) if edit else own


class AuxiliaryCall(Record, frozen=True):
    """One answer of a model other than the agent's, such as a judge."""

    role: str
    key: str
    """Tells apart equal requests that should each be asked, such as a judge's rounds."""
    model: str
    request: Request
    """As the suite wrote it, before any adaptation to the provider."""
    reply: Reply


class Checkpoint(Record, frozen=True):
    """A reply that is paid for, while its arguments are being edited or its calls run outside the sandbox."""

    key: str
    """A hash of who was asked what, and where in the episode."""
    reply: Reply
    seconds: float = 0.0
    results: tuple[ToolResult, ...] = ()
    """Of the calls that are done."""
    step: int = 0
    edit: ArgumentEdit | None = None

    @property
    def usage(self) -> Usage:
        return _with_editors(self.reply.usage, self.edit)


class SearchPlan(Record, frozen=True):
    """How a free-running episode searches for an answer to each user turn."""

    strategy: Literal["react", "dfs"]
    tries: int
    """`react`: the attempts from a fresh start. `dfs`: the tries from each state."""
    finish: str = ""
    """The suite's own API for answering and giving up, if it has one."""
    depth: int = 50
    """A reply's text counts 1, and each of its calls 2."""
    requests: int = 200
    """For `dfs` alone."""


class Episode(Record, frozen=True):
    dialogue: Dialogue
    mode: Mode
    attempts: tuple[Attempt, ...] = ()
    start: int = 0
    """The first step. Teacher-forced steps are independent, so such an episode can begin anywhere."""
    limit: int = STEP_LIMIT
    """Free-running, the most attempts that one user turn gets."""
    edited: bool = False
    """A person changed a turn or a result, or took the model's place, so it stays out of scores."""
    findings: dict[str, Any] | None = None
    """What its suite found when it ended, such as a judge's grade; None until then."""
    plan: SearchPlan | None = None
    """It takes the place of `limit`."""
    dropped: tuple[tuple[Attempt, ...], ...] = ()
    """The branches that the search has left: item n has, in the order made, those that forked after n attempts."""

    @property
    def next_step(self) -> int:
        return self.start + len(self.attempts)
