"""The ReAct loop. Batch runs, the TUI and the line shell all take their steps through `advance`.

The loop knows four protocols and nothing else. A benchmark supplies an `Environment` and a `Scorer`. A feature such as
backtracking or crash recovery wraps one of the four, and goldcall/step.py puts the wrappers on.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, Protocol, TypeVar

from msgspec.structs import replace

from goldcall.dialogues import (
    MAX_CALLS,
    SCRIPTED,
    ArgumentEdit,
    AssistantTurn,
    Attempt,
    Call,
    Dialogue,
    Episode,
    Mode,
    ParseError,
    Record,
    Reply,
    Request,
    SampleScore,
    ToolCalls,
    ToolResult,
    UserTurn,
    Verdict,
)

from .formats.base import Format
from .history import exchange_numbers, find_answer, is_finished, is_users_turn, with_user_turns
from .models.base import Emit
from .observation import Observation

T = TypeVar("T")

SHARED_KEY = "shared"
_ANSWERED = Verdict("unscored", "A question, which the user answers.")


class Action(Record, frozen=True, kw_only=True):
    """An agent's next turn, with the request and raw reply that it came from."""

    turn: AssistantTurn
    model: str
    format: str
    request: Request
    reply: Reply
    seconds: float = 0.0
    edit: ArgumentEdit | None = None


class Agent(Protocol):
    """Whoever is being tested: a model with a prompt format, or a person who types a call."""

    async def act(self, observation: Observation, emit: Emit | None = None) -> Action:
        """Choose the next turn. `emit` gets the reply as it streams, for the screen."""


class User(Protocol):
    """Whoever the agent talks to. The dialogue gives the opening words."""

    async def speak(self, episode: Episode) -> Sequence[UserTurn] | None:
        """What the user says now that the agent has replied. No turns end the episode, and None leaves it waiting."""


class Environment(Protocol):
    """The tools and their state, as they stand before an episode's next step. It lasts for that one step."""

    @property
    def checkpoint(self) -> Literal["nothing", "reply", "results"]:
        """What must be saved for its calls to run: the paid reply if they can fail; results too if they cost."""

    def observe(self) -> Observation:
        """What the agent may know."""

    async def call(self, call: Call) -> ToolResult:
        """Run the turn's next call. A bad call gives a result with an error, which the agent can read."""

    async def offload(self, work: Callable[[], T]) -> T:
        """Do work that may run the tools' code, on a thread if that code may be slow."""


class AuxiliaryModels(Protocol):
    """The models that assist with one episode, such as its judge and its tool simulator."""

    async def complete(self, role: str, request: Request, key: str = "") -> Reply:
        """The reply of the model in this role, stored and paid for once.

        `key` distinguishes equal requests. Under `SHARED_KEY`, one reply serves all the episodes of a run.
        """

    def take_stored(self, key: str) -> bool:
        """Whether an interrupted step left replies under this key. They are then used up."""


class Scorer(Protocol):
    """Says what was right. Only `review` may call a model, so a stored run can be scored again at no cost."""

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        """The verdict on the episode's next turn, whose calls have their results."""

    def conclude(self, episode: Episode) -> Verdict:
        """The verdict on the last step, once a user with no script has left. Until then it may have been a question."""
        return episode.attempts[-1].verdict

    def scores(self, episode: Episode, format: Format) -> Iterable[SampleScore]:
        """What the episode adds to the metrics. It may be unfinished."""

    def metrics(self, dialogues: Sequence[Dialogue], mode: Mode) -> Sequence[str]:
        """The metrics that a run of these dialogues gets, besides the suite's leading ones. `--metric` takes these."""
        return ()

    def needs_review(self, episode: Episode) -> bool:
        """Whether this finished episode can be scored only after `review`."""
        return False

    def awaits_review(self, episode: Episode) -> bool:
        """Whether this finished episode needs a review and has not had it."""
        return episode.labels is None and self.needs_review(episode)

    async def review(self, episode: Episode, models: AuxiliaryModels) -> dict[str, Any]:
        """What the attempts alone do not give, such as a judge's grades, as JSON. It becomes `Episode.labels`."""
        return {}

    def settle(self, episode: Episode) -> Episode:
        """The reviewed episode with the verdicts that follow from its labels."""
        return episode

    def score_extremes(self, episode: Episode, format: Format) -> Sequence[Iterable[SampleScore]]:
        """Its scores if every uncertain verdict went wrong, and if every one went right. Empty if it has none."""
        return ()

    def review_calls(self, episode: Episode) -> Sequence[Call]:
        """The live calls that `review` would make, so that a person can be asked first. They only read."""
        return ()

    def outcome(self, episode: Episode) -> Verdict | None:
        """The verdict on a finished episode as a whole, if the suite has a measure of its own for that."""
        return None

    def describe_scores(self, episode: Episode, format: Format) -> Sequence[str]:
        """In a suite with no gold calls, a few short lines with the episode's scores, for the debugger to show."""
        return ()

    def counts(self, episode: Episode) -> Iterable[tuple[str, str, str]]:
        """A table, row and column for each count that a finished episode adds to the summary's tables."""
        return ()


async def advance(
    episode: Episode, agent: Agent, environment: Environment, scorer: Scorer, user: User, emit: Emit | None = None
) -> Episode:
    """Take one step: observe, act, execute and score. Returns the episode with one more attempt.

    If a model fails or the task is cancelled, the caller still has the episode as it was.
    """
    action = await agent.act(environment.observe(), emit)
    turn = await execute(runnable_turn(action, episode), environment)
    verdict = await environment.offload(lambda: scorer.verdict(episode, turn, action.reply))
    attempt = new_attempt(episode, action, turn, verdict)
    if answer := find_answer(episode, turn):
        attempt = replace(attempt, answer=answer, verdict=_ANSWERED)
    current = exchange_numbers(episode)[-1]
    said = {number: turns for number, turns in episode.unscripted.items() if number <= current}  # an undo leaves more
    advanced = replace(episode, attempts=(*episode.attempts, attempt), unscripted=said)
    return await ask_user(advanced, user, scorer) if is_users_turn(advanced) else advanced


async def ask_user(episode: Episode, user: User, scorer: Scorer) -> Episode:
    """The episode with the user's answer to its last step."""
    turns = await user.speak(episode)
    return episode if turns is None else conclude_episode(with_user_turns(episode, turns), scorer)


def conclude_episode(episode: Episode, scorer: Scorer) -> Episode:
    """The episode with its last step's final verdict, if a user with no script has left."""
    if episode.user == "script" or not episode.attempts or not is_finished(episode):
        return episode
    *earlier, last = episode.attempts
    verdict = scorer.conclude(episode)
    return episode if verdict == last.verdict else replace(episode, attempts=(*earlier, replace(last, verdict=verdict)))


def new_attempt(episode: Episode, action: Action, turn: AssistantTurn, verdict: Verdict) -> Attempt:
    return Attempt(
        dialogue=episode.dialogue.id,
        step=episode.next_step,
        model=action.model,
        format=action.format,
        request=action.request,
        reply=action.reply,
        turn=turn,
        verdict=verdict,
        seconds=action.seconds,
        edit=action.edit,
    )


async def execute(turn: AssistantTurn, environment: Environment) -> AssistantTurn:
    """Run a turn's calls in order, and return the turn with their results."""
    if not isinstance(turn, ToolCalls):
        return turn
    results = tuple([await environment.call(call) for call in turn.calls])
    calls = (  # later steps replay these, and must not run one that never ran
        replace(call, scripted_error=result.error or "") if result.origin == SCRIPTED else call
        for call, result in zip(turn.calls, results, strict=True)
    )
    return replace(turn, calls=tuple(calls), results=results)


def runnable_turn(action: Action, episode: Episode) -> AssistantTurn:
    """The action's turn, as it is executed and scored."""
    turn = action.turn
    if isinstance(turn, ParseError) and turn.leading and episode.mode == "teacher":
        # Teacher forcing scores only the first call, so a later one that cannot be read does no harm.
        turn = ToolCalls(turn.leading, hallucinated=turn.hallucinated)
    if isinstance(turn, ToolCalls) and len(turn.calls) > MAX_CALLS:
        reason = f"The output holds {len(turn.calls):,} calls. Write at most {MAX_CALLS} at a time."
        return ParseError(action.reply.text, reason)
    return turn


class EnvironmentWrapper:
    """Passes everything on to another environment. A subclass overrides what it changes."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self.checkpoint = environment.checkpoint

    def observe(self) -> Observation:
        return self._environment.observe()

    async def call(self, call: Call) -> ToolResult:
        return await self._environment.call(call)

    async def offload(self, work: Callable[[], T]) -> T:
        return await self._environment.offload(work)
