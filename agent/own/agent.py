"""Stepping through the work of a user's own agent.

It runs once for each user turn. Its trajectory is then saved as a checkpoint, and each step takes one turn from that,
with the results that it had. So no step, undo or resume runs a tool again.
"""

import asyncio
import copy
import inspect
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.apis import Outcome, Toolset, await_outcome, run_on_thread
from goldcall.dialogues import (
    AssistantMessage,
    AssistantTurn,
    Call,
    Checkpoint,
    Episode,
    NativeCall,
    Reply,
    Request,
    ToolCalls,
    ToolResult,
    Turn,
    Usage,
    UserTurn,
    redact_text,
)

from ..agents import ModelAgent
from ..formats.jinja import to_json
from ..history import history, is_finished, search_hits
from ..loop import Action, Environment, EnvironmentWrapper, Scorer, User, advance, execute
from ..models.base import Emit, ModelError, Price, Working
from ..observation import Observation
from ..recovery import Checkpoints, stable_key
from .load import LoadedAgent
from .tools import ToolFunctions
from .trajectory import Trajectory, fit_to_limit, read_trajectory, write_messages

_MID_TURN = (
    "An agent of your own runs a whole user turn at once, so it cannot go on from a step that it did not take. "
    "Take the remaining steps by hand, or go back to the turn's first step."
)
_OUT_OF_STEPS = "The agent was stopped at --max-steps calls in one user turn."


@dataclass(frozen=True, kw_only=True)
class OwnAgent(ModelAgent):
    """`model` and `format` only name it. Its steps are taken by `advance_own_agent`."""

    load: Callable[[], LoadedAgent]
    """Called only when a turn has to be run, so that a stored run opens without the agent."""
    timeout: float
    price: Price | None = None

    def request(self, observation: Observation) -> Request:
        return Request(write_messages(observation.history, observation.guidance))


async def advance_own_agent(
    episode: Episode,
    agent: OwnAgent,
    environment: Environment,
    toolset: Toolset,
    scorer: Scorer,
    user: User,
    checkpoints: Checkpoints,
    emit: Emit | None,
) -> Episode:
    """Like `advance`. Raises `ModelError` if the agent raises, hangs or returns something that cannot be read."""
    key, opens_turn = _checkpoint_key(agent, episode), isinstance(history(episode)[-1], UserTurn)
    if (saved := checkpoints.by_key.get(key)) is None:
        if not opens_turn:
            raise ModelError(_MID_TURN)
        if emit:
            emit(Working(f"Running {agent.model.name}"))
        saved = await _run_turn(agent, episode, environment, toolset, key)
        checkpoints.save(saved)
    step = _SavedStep(agent, saved, environment)
    after = await advance(episode, step, step, scorer, user)
    if saved.turns[1:] and not is_finished(after) and not isinstance(history(after)[-1], UserTurn):
        paid = Reply(usage=Usage(cost=None if saved.reply.usage.cost is None else 0.0))
        checkpoints.save(Checkpoint(_checkpoint_key(agent, after), paid, step=after.next_step, turns=saved.turns[1:]))
    if opens_turn:  # a retry of this step runs the agent again, whereas one of a later step can only repeat it
        checkpoints.by_key.pop(key, None)
    return after


def _checkpoint_key(agent: OwnAgent, episode: Episode) -> str:
    return stable_key(agent.model.name, episode.dialogue.id, history(episode))


def reply_with_turn(reply: Reply, turn: AssistantTurn) -> Reply:
    """The reply, holding a turn as a model with native calls would have sent it."""
    if not isinstance(turn, ToolCalls):
        return replace(reply, text=turn.text)
    calls = tuple(NativeCall(call.name, to_json(call.arguments), call.id) for call in turn.calls)
    return replace(reply, text=turn.thought, calls=calls)


class _SavedStep(EnvironmentWrapper):
    """Both the agent and the environment of a step that has been taken already."""

    def __init__(self, agent: OwnAgent, saved: Checkpoint, environment: Environment) -> None:
        super().__init__(environment)
        self._agent, self._saved, self._turn = agent, saved, saved.turns[0]
        self._results = iter(self._turn.results if isinstance(self._turn, ToolCalls) else ())

    async def act(self, observation: Observation, emit: Emit | None = None) -> Action:
        agent, turn = self._agent, self._turn
        return Action(
            turn=turn,
            model=agent.model.name,
            format=agent.format.name,
            request=agent.request(observation),
            reply=reply_with_turn(self._saved.reply, turn),
            seconds=self._saved.seconds,
        )

    async def call(self, call: Call) -> ToolResult:
        return next(self._results)


async def _run_turn(
    agent: OwnAgent, episode: Episode, environment: Environment, toolset: Toolset, key: str
) -> Checkpoint:
    """The whole turn's time and tokens go to its first step."""
    loaded, observation = await asyncio.to_thread(agent.load), environment.observe()
    recorder = _CallRecorder(environment, toolset, episode.limit)
    recorder.tools.add(observation.available)
    messages, began = copy.deepcopy(agent.request(observation).messages), time.perf_counter()
    work = partial(loaded.call, messages, recorder.tools, episode.limit)
    outcome = await recorder.watch(_call_agent(work, loaded.shares_loop), agent.timeout)
    seconds = round(time.perf_counter() - began, 3)
    if outcome is None:
        turns, usage = Trajectory([*recorder.turns, AssistantMessage("")], Usage())
    else:
        turns, usage = _read_outcome(outcome, observation.history, recorder.turns, episode.limit)
    if agent.price and usage.input_tokens + usage.output_tokens:
        usage = replace(usage, cost=agent.price.of(usage))
    reply = Reply(usage=usage, notes=() if outcome else (_OUT_OF_STEPS,))
    return Checkpoint(key, reply, seconds, step=episode.next_step, turns=tuple(turns))


async def _call_agent(work: Callable[[], Any], shares_loop: bool) -> Outcome:
    """Call it on a thread. If it gives something to await, that is done on the agents' loop or on ours."""
    outcome = await run_on_thread(work)
    if inspect.isawaitable(outcome.value):
        awaiting = await_outcome(outcome.value)
        outcome = await (awaiting if shares_loop else _run_on_agent_loop(awaiting))
    if isinstance(outcome.value, Iterator):  # a generator does its work only as it is read
        outcome = await run_on_thread(partial(list, outcome.value))
    return outcome


@cache
def _agent_loop() -> asyncio.AbstractEventLoop:
    """It lasts as long as the process, since an agent's HTTP clients are tied to the loop that first used them."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="goldcall-agent-loop", daemon=True).start()
    return loop


def _run_on_agent_loop(work: Coroutine[Any, Any, Any]) -> asyncio.Future[Any]:
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, _agent_loop()))


async def _replace_blocked_loop() -> None:
    """After a timeout: a coroutine that never yields would make every later turn time out too."""
    answered, _ = await asyncio.wait([_run_on_agent_loop(asyncio.sleep(0))], timeout=1)
    if not answered:
        _agent_loop.cache_clear()


def _read_outcome(outcome: Outcome, before: Sequence[Turn], recorded: Sequence[ToolCalls], limit: int) -> Trajectory:
    if outcome.error is not None:
        raise ModelError(redact_text(_describe_exception(outcome.error)))
    try:
        turns, usage = read_trajectory(outcome.value, before, recorded)
        return Trajectory(fit_to_limit(turns, limit), usage)
    except Exception as error:  # reading an object runs the user's code
        raise ModelError(redact_text(f"The agent's turn cannot be scored. {error}")) from None


def _describe_exception(error: BaseException) -> str:
    """With the last place in the user's own code that it came through."""
    frames = traceback.extract_tb(error.__traceback__)
    libraries = (str(Path(__file__).parents[1]), inspect.getfile(Outcome), str(Path(asyncio.__file__).parents[1]))
    theirs = [
        frame for frame in frames if "-packages" not in frame.filename and not frame.filename.startswith(libraries)
    ]
    place = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
    return f"The agent raised {type(error).__name__}{place}: {str(error)[:500]}".removesuffix(": ")


class _TurnEnded(BaseException):
    """Raised by our tools to unwind an agent that is no longer waited for. Its `except Exception` lets this pass."""


class _CallRecorder:
    """Runs the calls that an agent makes through our tools, from whatever thread, one at a time on our event loop."""

    def __init__(self, environment: Environment, toolset: Toolset, limit: int) -> None:
        self._environment, self._toolset, self._limit = environment, toolset, limit
        self._loop, self._lock = asyncio.get_running_loop(), asyncio.Lock()
        self._ended: asyncio.Future[BaseException | None] = self._loop.create_future()
        """Holds the environment's error, if that is what ended the turn."""
        self.tools = ToolFunctions(self._call_from_thread)
        self.turns: list[ToolCalls] = []

    async def watch(self, work: Awaitable[Outcome], timeout: float) -> Outcome | None:
        """Run the agent. Returns None if it ran out of steps."""
        running = asyncio.ensure_future(work)
        either: list[asyncio.Future[Any]] = [running, self._ended]
        try:
            await asyncio.wait(either, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            if self._ended.done():
                if error := self._ended.result():
                    raise error
                return None
            if running.done():
                return running.result()
        finally:
            running.cancel()
            self._end(None)
        await _replace_blocked_loop()
        raise ModelError(f"The agent gave no answer in {timeout:g} s. --timeout allows it longer.")

    def _call_from_thread(self, call: Call) -> ToolResult:
        result = None if self._ended.done() else asyncio.run_coroutine_threadsafe(self._call(call), self._loop).result()
        if result is None:
            raise _TurnEnded
        return result

    async def _call(self, call: Call) -> ToolResult | None:
        async with self._lock:
            if len(self.turns) >= self._limit:
                self._end(None)
            if self._ended.done():
                return None
            try:
                turn = await execute(ToolCalls((call,)), self._environment)
            except Exception as error:  # such as a simulator's, which is no result for the agent to work around
                self._end(error)
                return None
            assert isinstance(turn, ToolCalls)
            self.turns.append(turn)
            apis = self._toolset.apis
            self.tools.add(apis[name].tool for name in search_hits(call, turn.results[0]) if name in apis)
            return turn.results[0]

    def _end(self, error: BaseException | None) -> None:
        if not self._ended.done():
            self._ended.set_result(error)
