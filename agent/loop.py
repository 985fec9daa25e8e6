"""The one engine. Batch, the TUI and the line shell all call `advance`."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from msgspec.structs import replace

from goldcall.apis import Sandbox, World
from goldcall.dialogues import Act, Attempt, Dialogue, Episode, Garbled, Reply, Request, Say, Verdict

from .formats.format import Format
from .formats.grammar import grammar_for
from .history import calls_in, history, hits, target
from .models.model import Emit, Model
from .view import View

MAX_CALLS = 32
"""In one answer. More is a model caught in a loop, and every later step would have to replay them all."""


class Referee(Protocol):
    """What the loop asks of a suite."""

    def world(self, dialogue: Dialogue) -> World: ...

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

    def request(self, view: View) -> Request:
        request = self.format.request(view)
        grammar = {"grammar": grammar_for(self.format, view)} if self.constrain else {}
        return replace(request, settings=request.settings | dict(self.sampling) | grammar)


async def advance(episode: Episode, agent: Agent, suite: Referee, emit: Emit | None = None) -> Episode:
    """The episode with one more attempt. If the model fails or the task is cancelled, the old episode still stands."""
    view = look(episode, suite)
    began = time.perf_counter()
    request, reply = await agent.model.answer(agent.request(view), view, emit)
    seconds = round(time.perf_counter() - began, 3)
    turn = agent.format.read(reply, view)
    if isinstance(turn, Act) and reply.echo:
        turn = replace(turn, echo={agent.model.name: reply.echo})
    turn, verdict = play(episode, turn, reply, suite)
    attempt = Attempt(
        episode.dialogue.id,
        episode.next_step,
        agent.model.name,
        agent.format.name,
        request,
        reply,
        turn,
        verdict,
        seconds,
    )
    return replace(episode, attempts=(*episode.attempts, attempt))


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
    return View(
        history=turns,
        tools=tuple(world.apis[name].tool for name in dialogue.tools),
        found=tuple(world.apis[name].tool for name in shown if name in world.apis and name not in dialogue.tools),
        wants="either" if due is None else "call" if isinstance(dialogue.turns[due], Act) else "reply",
        year=world.today.year,
        dialogue=dialogue.id,
    )


def sandbox_before(episode: Episode, suite: Referee) -> Sandbox:
    """Fresh state with the history's calls replayed."""
    return Sandbox(suite.world(episode.dialogue), calls_in(history(episode)))


def play(
    episode: Episode, turn: Act | Say | Garbled, reply: Reply, suite: Referee
) -> tuple[Act | Say | Garbled, Verdict]:
    """Run the calls of an episode's next turn, and judge it."""
    sandbox = sandbox_before(episode, suite)
    if isinstance(turn, Act) and len(turn.calls) > MAX_CALLS:
        turn = Garbled(reply.text, f"The output holds {len(turn.calls):,} calls. Write at most {MAX_CALLS} at a time.")
    if isinstance(turn, Act):
        running = sandbox.fork()
        turn = replace(turn, results=tuple(running.run(call) for call in turn.calls))
    return turn, suite.judge(episode, turn, reply, sandbox)


def judge_again(episode: Episode, attempt: Attempt, format: Format, suite: Referee) -> Attempt:
    """A stored attempt, as the episode's next, under today's parser and rules. It costs no request.

    A free-running attempt keeps the turn that was read from it then, since the rest of its episode followed from that.
    """
    if episode.mode == "free":
        verdict = suite.judge(episode, attempt.turn, attempt.reply, sandbox_before(episode, suite))
        return replace(attempt, verdict=verdict)
    turn, verdict = play(episode, format.read(attempt.reply, look(episode, suite)), attempt.reply, suite)
    return replace(attempt, turn=turn, verdict=verdict)
