"""The one engine. Batch, the TUI and the line shell all call `advance`."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from msgspec.structs import replace

from goldcall.apis import Sandbox, World
from goldcall.dialogues import (
    Act,
    Attempt,
    Call,
    Dialogue,
    Edit,
    Episode,
    Garbled,
    Pending,
    Reply,
    Request,
    Result,
    Say,
    Turn,
    Usage,
    Verdict,
)

from .editor import editable, edited, editor_view
from .formats.build import syntax_of
from .formats.format import Format
from .formats.grammar import grammar_for
from .history import calls_in, history, hits, target
from .models.model import Emit, Model, Streamed, TooLong
from .outside import Outside, pending_key
from .own_calls import PLACEHOLDER, own_result
from .tree import GIVE_UP, backtracked, hint, is_last_request
from .view import View

MAX_CALLS = 32
"""In one answer. More is a model caught in a loop, and every later step would have to replay them all."""
_RESUMED = "Kept from a step that was cut short. Its request is stored as written, not as adapted to the model."
_UNREAD = "The search has reached its request limit, so this reply is not read."
_OUTGROWN = "The episode outgrew the model's context, so there was no answer"
_GIVEN_UP = Result("This branch is dropped.", ends="give_up")


class Referee(Protocol):
    """What the loop asks of a suite."""

    def world(self, dialogue: Dialogue) -> World: ...

    def framed(self, view: View, dialogue: Dialogue) -> View:
        """The view with what the suite's protocol adds to a prompt, or keeps from it."""

    def gold_result(self, dialogue: Dialogue, before: Sequence[Turn], call: Call) -> Result | None:
        """Gold's result for a call to a user's API that the sandbox cannot run."""

    def judge(self, episode: Episode, turn: Act | Say | Garbled, reply: Reply, sandbox: Sandbox) -> Verdict:
        """The verdict on an episode's next turn. `sandbox` stands as it did before the turn, and must be left so."""


@dataclass(frozen=True)
class Agent:
    model: Model
    format: Format
    sampling: Mapping[str, Any] = field(default_factory=dict)
    """`temperature`, `max_tokens` and the like."""
    constrain: bool = False
    """Each request carries a grammar, which only a local model obeys."""
    edits: bool = False
    """A second request goes over each call's arguments."""

    def request(self, view: View) -> Request:
        request = self.format.request(view)
        grammar = {"grammar": grammar_for(self.format, view)} if self.constrain else {}
        return replace(request, settings=request.settings | dict(self.sampling) | grammar)


async def advance(
    episode: Episode, agent: Agent, suite: Referee, emit: Emit | None = None, outside: Outside | None = None
) -> Episode:
    """The episode with one more attempt. If a model fails or the task is cancelled, the old episode still stands.

    Under a plan, the attempt is made on the branch that the search turns to.
    """
    episode, outside = backtracked(episode), outside or Outside()
    view = look(episode, suite)
    request = agent.request(view)
    world = suite.world(episode.dialogue)
    waits = world.live or world.own or agent.edits
    key = pending_key(agent.model.name, request, view.dialogue, view.dropped) if waits else ""
    if pending := outside.pending.get(key):
        reply = replace(pending.reply, notes=(*pending.reply.notes, _RESUMED))
    else:
        began = time.perf_counter()
        request, reply = await _answer(episode, agent, request, view, emit)
        pending = Pending(key, reply, round(time.perf_counter() - began, 3), step=episode.next_step)
    turn = _read(episode, agent, reply, view)
    if agent.edits and isinstance(turn, Act) and editable(turn, episode, view, world):
        if not pending.edit:
            outside.hold(pending)
            pending = await _ask_editor(pending, turn, agent, view, world, emit)
        turn, _ = edited(turn, pending.edit, agent.format, view, world)
    if world.own and isinstance(turn, Act):
        outside.hold(pending)  # with no results: the ledger and the cache have those, and know which still stand
        turn = await run_outside(episode, turn, suite, outside)
    elif world.live and isinstance(turn, Act):
        turn = replace(turn, results=pending.results)
        turn = await run_outside(
            episode, turn, suite, outside, lambda done: outside.hold(replace(pending, results=done))
        )
    if world.own and isinstance(turn, Act):  # a user's function may take its time
        turn, verdict = await asyncio.to_thread(play, episode, turn, reply, suite)
    else:
        turn, verdict = play(episode, turn, reply, suite)
    outside.pending.pop(key, None)
    attempt = Attempt(
        episode.dialogue.id,
        episode.next_step,
        agent.model.name,
        agent.format.name,
        request,
        reply,
        turn,
        verdict,
        pending.seconds,
        pending.edit,
    )
    return replace(episode, attempts=(*episode.attempts, attempt))


async def _answer(
    episode: Episode, agent: Agent, request: Request, view: View, emit: Emit | None
) -> tuple[Request, Reply]:
    """A model that talks itself out of context has failed. As an error, its episode would drop out of the scores."""
    try:
        return await agent.model.answer(request, view, emit)
    except TooLong:
        if episode.mode == "teacher" or not episode.attempts:
            raise
        return request, Reply("", usage=Usage(cost=0.0), notes=(_OUTGROWN,))


async def _ask_editor(
    pending: Pending, turn: Act, agent: Agent, view: View, world: World, emit: Emit | None
) -> Pending:
    """The model is handed the step's own view, by which `gold` finds its place."""
    if emit:
        emit(Streamed("", "restart"))
    began = time.perf_counter()
    request, reply = await agent.model.answer(agent.request(editor_view(view, turn.calls[0], world)), view, emit)
    _, edit = edited(turn, Edit(turn.calls[0], request, reply, used=False), agent.format, view, world)
    return replace(pending, edit=edit, seconds=round(pending.seconds + time.perf_counter() - began, 3))


def _read(episode: Episode, agent: Agent, reply: Reply, view: View) -> Act | Say | Garbled:
    if is_last_request(episode):
        return Garbled(reply.text, _UNREAD)
    if _OUTGROWN in reply.notes:
        return Garbled("", f"{_OUTGROWN}.", "empty")
    turn = agent.format.read(reply, view)
    # The text formats have a label for an answer. With native calls, text alone may be just a thought.
    if isinstance(turn, Say) and episode.plan and episode.plan.finish and syntax_of(agent.format) == "native":
        return Garbled(turn.text, f"It holds no call. Only a call to {episode.plan.finish} ends the task.")
    return replace(turn, echo={agent.model.name: reply.echo}) if isinstance(turn, Act) and reply.echo else turn


async def run_outside(
    episode: Episode,
    turn: Act,
    suite: Referee,
    outside: Outside,
    before_each: Callable[[tuple[Result, ...]], None] = lambda _: None,
) -> Act:
    """In a live world, the turn with the results that it lacks. Elsewhere `play` runs the calls."""
    world = suite.world(episode.dialogue)
    if _leaves_sandbox(episode, world) and len(turn.calls) <= MAX_CALLS:
        for call in turn.calls[len(turn.results) :]:
            before_each(turn.results)
            if _is_give_up(episode, call.name):
                result = _GIVEN_UP
            elif world.own or not world.live:
                before = (*history(episode), Act(turn.calls[: len(turn.results)], turn.results))
                gold = suite.gold_result(episode.dialogue, before, call)
                result = await own_result(world, before, call, gold, outside)
            else:
                result = await outside.run(call, world.live)
            turn = replace(turn, results=(*turn.results, result))
    return turn


def _leaves_sandbox(episode: Episode, world: World) -> bool:
    """Teacher-forced, no later step sees a call's result, so a user's APIs are neither called live nor simulated."""
    return episode.mode == "free" if world.own else world.live is not None


def look(episode: Episode, suite: Referee) -> View:
    """What an agent may know before the episode's next attempt."""
    dialogue, turns, due = episode.dialogue, history(episode), target(episode)
    world = suite.world(dialogue)
    shown = dict.fromkeys(
        name
        for turn in turns
        if isinstance(turn, Act)
        for call, result in zip(turn.calls, turn.results, strict=True)
        for name in hits(call, result)
    )
    tools = tuple(world.apis[name].tool for name in dialogue.tools)
    view = View(
        history=turns + hint(episode),
        tools=(*tools, GIVE_UP) if _is_give_up(episode, GIVE_UP.name) else tools,
        found=tuple(world.apis[name].tool for name in shown if name in world.apis and name not in dialogue.tools),
        wants="either" if due is None else dialogue.wants(due),
        guidance=dialogue.system,
        year=world.today.year,
        dialogue=dialogue.id,
        dropped=sum(map(len, episode.dropped)),
    )
    return suite.framed(view, dialogue)


def sandbox_before(episode: Episode, suite: Referee) -> Sandbox:
    """Fresh state with the history's calls replayed."""
    return Sandbox(suite.world(episode.dialogue), calls_in(history(episode)))


def play(
    episode: Episode, turn: Act | Say | Garbled, reply: Reply, suite: Referee
) -> tuple[Act | Say | Garbled, Verdict]:
    """Run the calls of an episode's next turn, and judge it."""
    sandbox = sandbox_before(episode, suite)
    if isinstance(turn, Garbled) and turn.leading and episode.mode == "teacher":  # only the first call counts
        turn = Act(turn.leading, invented=turn.invented)
    if isinstance(turn, Act) and len(turn.calls) > MAX_CALLS:
        turn = Garbled(reply.text, f"The output holds {len(turn.calls):,} calls. Write at most {MAX_CALLS} at a time.")
    if isinstance(turn, Act) and not _leaves_sandbox(episode, sandbox.world):
        running = sandbox.fork()
        turn = replace(turn, results=tuple(_run_inside(episode, call, running, suite) for call in turn.calls))
    return turn, _judge(episode, turn, reply, sandbox, suite)


def _run_inside(episode: Episode, call: Call, sandbox: Sandbox, suite: Referee) -> Result:
    if _is_give_up(episode, call.name):
        return _GIVEN_UP
    result = sandbox.run(call)
    if not sandbox.world.is_outside(call.name):
        return result
    gold = suite.gold_result(episode.dialogue, history(episode), call)
    return gold if gold and gold != PLACEHOLDER else result if result.error is not None else PLACEHOLDER


def _is_give_up(episode: Episode, name: str) -> bool:
    return name == GIVE_UP.name and episode.plan is not None and not episode.plan.finish


def _judge(episode: Episode, turn: Act | Say | Garbled, reply: Reply, sandbox: Sandbox, suite: Referee) -> Verdict:
    """The suite does not see what is the search's own doing."""
    if isinstance(turn, Garbled) and turn.reason == _UNREAD:
        return Verdict("unscored", _UNREAD)
    if isinstance(turn, Act) and _GIVEN_UP in turn.results:
        others = [pair for pair in zip(turn.calls, turn.results, strict=True) if pair[1] != _GIVEN_UP]
        if not others:
            return Verdict("unscored", "The model gave up on this branch.")
        turn = replace(turn, calls=tuple(call for call, _ in others), results=tuple(result for _, result in others))
    return suite.judge(episode, turn, reply, sandbox)


def judge_again(episode: Episode, attempt: Attempt, format: Format, suite: Referee) -> Attempt:
    """A stored attempt, as the episode's next, under today's parser and rules. It costs no request.

    A free-running attempt keeps the turn that was read from it then, since the rest of its episode followed from that.
    """
    if episode.mode == "free":
        verdict = _judge(episode, attempt.turn, attempt.reply, sandbox_before(episode, suite), suite)
        return replace(attempt, verdict=verdict)
    view = look(episode, suite)
    turn, edit = edited(format.read(attempt.reply, view), attempt.edit, format, view, suite.world(episode.dialogue))
    turn, verdict = play(episode, turn, attempt.reply, suite)
    return replace(attempt, turn=turn, verdict=verdict, edit=edit)
