"""The record of a model's work on a dialogue: requests, replies, verdicts, attempts, episodes and scores.

All but `Episode` are stored in journals, so their stored field names are fixed: see store/records.py.
"""

from typing import Any, Literal

from .types import AssistantTurn, Call, Dialogue, Record, ToolResult, UserTurn

Mode = Literal["teacher", "free"]
"""Teacher-forced, each step sees the gold history. Free-running, the model sees its own earlier turns."""

Speaker = Literal["script", "model", "person"]
"""Who plays the user, after the dialogue's opening words."""

CheckKind = Literal["reply", "forbid", "order", "recording"]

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
    """A model's raw completion, before it is parsed."""

    text: str = ""
    reasoning: str = ""
    calls: tuple[NativeCall, ...] = ()
    cut_off: bool = False
    """The token limit ended it."""
    usage: Usage = Usage()
    echo: dict[str, Any] = {}
    """See `ToolCalls.echo`."""
    notes: tuple[str, ...] = ()
    """What had to be done to get it, such as leaving out a parameter that the provider refused."""
    rejected: str = ""
    """The error of a server that could not parse the model's call. `text` is then what it quoted of that call."""


class Difference(Record, frozen=True):
    """An argument that differs from gold's."""

    argument: str
    kind: Literal["missing", "unexpected", "different"]
    gold: Any = None
    given: Any = None


class Verdict(Record, frozen=True):
    """Whether one step was right, and why."""

    status: Literal["right", "wrong", "unscored"]
    reason: str
    error_class: str | None = None
    differences: tuple[Difference, ...] = ()
    gold: int | None = None
    """The gold call that the step was compared with, as an index into `Dialogue.calls`."""
    matched: tuple[int, ...] = ()
    """The gold calls that the step made."""
    rouge_l: float | None = None
    closes: bool = False
    """Free-running: the suite's protocol moves on to the next user turn, although the model has not replied."""
    certain: bool = True
    """False where a guess about free text decided it. A judge can settle such a verdict."""
    follows: int | None = None
    """The earlier step whose error caused this one, which then does not count as another error."""
    unrequested: tuple[str, ...] = ()
    """The tool of each write that the step made and gold does not."""
    cause: str = ""
    """What the scorer knows to be behind a wrong step. Reports list the steps that have the same text as one cause."""
    failed_checks: tuple[CheckKind, ...] = ()
    """The kind of each of the dialogue's checks that the step failed."""
    undecided: str = ""
    """Why a part of the step could not be scored. Its dialogue may then fail, but cannot pass."""

    @property
    def counted_error(self) -> str | None:
        """The class that it adds to the counts of errors, in which one mistake counts once."""
        return self.error_class if self.follows is None else None


class SampleScore(Record, frozen=True):
    """One value of one metric: a call that was right (1) or wrong (0), say, or a reply's ROUGE-L."""

    metric: str
    value: float
    """From 0 to 1."""
    rules: str | None = None
    """The set of rules, in a suite that has two."""
    ceiling: float | None = None
    """The most that these rules would have given any answer."""
    groups: tuple[str, ...] = ()
    """Groups that it counts in besides its dialogue's, such as its call's domain."""
    call: int | None = None
    """The gold call that it is about, as an index into `Dialogue.calls`. With `part`, it pairs scores across runs."""
    part: str = ""
    rounds: tuple[float | None, ...] = ()
    """The value in each of a judge's rounds; None for a round that gave none."""


class ArgumentEdit(Record, frozen=True):
    """The argument editor's request and reply about a turn's first call."""

    before: Call
    request: Request
    reply: Reply
    used: bool
    """False if the reply was not a call to the same tool, so that the first arguments were kept."""


class Attempt(Record, frozen=True):
    """One step of one model: what it was sent, what it wrote, what that did, and the verdict."""

    dialogue: str
    step: int
    """Teacher-forced, an index into `Dialogue.steps`; free-running, the number of attempts before it on its branch."""
    model: str
    format: str
    request: Request
    reply: Reply
    turn: AssistantTurn
    verdict: Verdict
    seconds: float = 0.0
    edit: ArgumentEdit | None = None
    """If set, `request` and `reply` are those before the edit, and `turn` has the edited arguments."""
    answer: str = ""
    """The `if_asked` text with which the user answered this message. The exchange then goes on."""

    @property
    def usage(self) -> Usage:
        return _total_usage(self.reply, self.edit)


class AuxiliaryCall(Record, frozen=True):
    """A request to a model other than the agent, such as a judge, with its reply."""

    role: str
    key: str
    """Distinguishes equal requests that must each be sent, such as a judge's rounds."""
    model: str
    request: Request
    """As the suite wrote it, before it was adapted to the provider."""
    reply: Reply


class Checkpoint(Record, frozen=True):
    """A paid reply, saved in mid-step so that it is not requested again if the rest of the step fails."""

    key: str
    """A hash of the model, the request and the place in the episode."""
    reply: Reply
    seconds: float = 0.0
    results: tuple[ToolResult, ...] = ()
    """The results of the calls that have finished."""
    step: int = 0
    edit: ArgumentEdit | None = None
    turns: tuple[AssistantTurn, ...] = ()
    """From a user's own agent: this step's turn with its results, and the later ones of the same user turn."""

    @property
    def usage(self) -> Usage:
        return _total_usage(self.reply, self.edit)


def _total_usage(reply: Reply, edit: ArgumentEdit | None) -> Usage:
    return reply.usage.plus(edit.reply.usage) if edit else reply.usage


class AgentInfo(Record, frozen=True):
    """What a journal keeps of a user's own agent, so that its runs open and compare without its code."""

    instructions: str = ""
    tools: tuple[dict[str, Any], ...] = ()
    """The definitions of its own tools, where it shows them."""
    takes_tools: bool = False
    """It is a function that is given the suite's tools."""
    code_hash: str = ""


class SearchPlan(Record, frozen=True):
    """How a free-running episode retries after the model gives up: see agent/backtracking.py."""

    strategy: Literal["react", "dfs"]
    tries: int
    """`react`: the number of fresh starts. `dfs`: the number of tries from each state."""
    finish: str = ""
    """The suite's own tool for answering and giving up, if it has one."""
    depth: int = 50
    """The longest branch. A reply's text counts 1, and each of its calls 2."""
    requests: int = 200
    """The most requests for one user turn, under `dfs`."""


class Episode(Record, frozen=True):
    """A dialogue with the attempts made on it so far. A step makes a new episode, so undo and branches are free."""

    dialogue: Dialogue
    mode: Mode
    attempts: tuple[Attempt, ...] = ()
    start: int = 0
    """The first step. Teacher-forced steps are independent, so such an episode can begin anywhere."""
    limit: int = STEP_LIMIT
    """Free-running, the most attempts that one user turn gets."""
    edited: bool = False
    """A person changed a turn or a result, or took the model's place, so the episode stays out of scores."""
    labels: dict[str, Any] | None = None
    """The result of the scorer's review of the finished episode, such as a judge's grades; None until then."""
    plan: SearchPlan | None = None
    """If set, it limits the episode in place of `limit`."""
    dropped: tuple[tuple[Attempt, ...], ...] = ()
    """The branches that the search has left: item n has, in the order made, those that forked after n attempts."""
    repeat: int = 0
    """Which of a batch's `--repeats` this is, from 0."""
    unscripted: dict[int, tuple[UserTurn, ...]] = {}
    """By exchange, what the user said where that is not what the dialogue has. Nothing means that the user left."""
    rolled_back: bool = False
    """Its live calls have been undone, so that a review can no longer observe their effects."""
    user: Speaker = "script"
    """With any other than the script, the exchanges after the first need not be the dialogue's."""

    @property
    def next_step(self) -> int:
        return self.start + len(self.attempts)

    @property
    def key(self) -> tuple[int, str]:
        """What identifies it within a batch."""
        return self.repeat, self.dialogue.id
