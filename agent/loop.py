"""The one engine. Batch, the TUI and the line shell all call `advance`."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from goldcall.apis import Toolset
from goldcall.dialogues import (
    ArgumentEdit,
    AssistantMessage,
    Attempt,
    Checkpoint,
    Episode,
    ParseError,
    Reply,
    Request,
    ToolCalls,
    Usage,
)

from .editor import editable, edited, editor_view
from .formats.base import Format, is_overlong
from .formats.grammar import grammar_for
from .formats.parse import OVERLONG
from .history import history, hits, target
from .models.base import Emit, Model, Streamed, TooLong
from .outside import Outside, pending_key
from .playing import Referee, carry_out, judge, may_wait, play, sandbox_before
from .tree import GIVE_UP, UNREAD, backtracked, hint, is_give_up, is_last_request
from .view import Observation

_RESUMED = "Kept from a step that was cut short. Its request is stored as written, not as adapted to the model."
_OUTGROWN = "The episode outgrew the model's context, so there was no answer"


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

    def request(self, observation: Observation) -> Request:
        request = self.format.request(observation)
        grammar = {"grammar": grammar_for(self.format, observation)} if self.constrain else {}
        return replace(request, settings=request.settings | dict(self.sampling) | grammar)


async def advance(
    episode: Episode, agent: Agent, suite: Referee, emit: Emit | None = None, outside: Outside | None = None
) -> Episode:
    """The episode with one more attempt. If a model fails or the task is cancelled, the old episode still stands.

    Under a plan, the attempt is made on the branch that the search turns to.
    """
    episode, outside = backtracked(episode), outside or Outside()
    observation, toolset = observe(episode, suite), suite.toolset(episode.dialogue)
    request, paid = await _ask(episode, agent, observation, toolset, emit, outside)
    turn = _read(episode, agent.format, paid.reply, observation)
    if isinstance(turn, ToolCalls) and paid.reply.echo:
        turn = replace(turn, echo={agent.model.name: paid.reply.echo})
    if isinstance(turn, ToolCalls) and agent.edits and editable(turn, episode, observation, toolset):
        paid = paid if paid.edit else await _ask_editor(paid, turn, agent, observation, toolset, emit, outside)
        turn, _ = edited(turn, paid.edit, agent.format, observation, toolset)
    turn, verdict = await carry_out(episode, turn, paid, suite, outside)
    outside.pending.pop(paid.key, None)
    names = (episode.dialogue.id, episode.next_step, agent.model.name, agent.format.name)
    attempt = Attempt(*names, request, paid.reply, turn, verdict, paid.seconds, paid.edit)
    return replace(episode, attempts=(*episode.attempts, attempt))


def observe(episode: Episode, suite: Referee) -> Observation:
    """What an agent may know before the episode's next attempt."""
    dialogue, turns, due = episode.dialogue, history(episode), target(episode)
    toolset = suite.toolset(dialogue)
    shown = dict.fromkeys(
        name
        for turn in turns
        if isinstance(turn, ToolCalls)
        for call, result in zip(turn.calls, turn.results, strict=True)
        for name in hits(call, result)
    )
    tools = tuple(toolset.apis[name].tool for name in dialogue.tools)
    observation = Observation(
        history=turns + hint(episode),
        tools=(*tools, GIVE_UP) if is_give_up(episode, GIVE_UP.name) else tools,
        found=tuple(toolset.apis[name].tool for name in shown if name in toolset.apis and name not in dialogue.tools),
        wants="either" if due is None else dialogue.wants(due),
        guidance=dialogue.system,
        year=toolset.today.year,
        dialogue=dialogue.id,
        dropped=sum(map(len, episode.dropped)),
    )
    return suite.framed(observation, dialogue)


async def _ask(
    episode: Episode, agent: Agent, observation: Observation, toolset: Toolset, emit: Emit | None, outside: Outside
) -> tuple[Request, Checkpoint]:
    """The model's reply, or the one that it gave when this step was cut short."""
    request = agent.request(observation)
    key = (
        pending_key(agent.model.name, request, observation.dialogue, observation.dropped)
        if may_wait(toolset) or agent.edits
        else ""
    )
    if held := outside.pending.get(key):
        notes = dict.fromkeys([*held.reply.notes, _RESUMED])
        return request, replace(held, reply=replace(held.reply, notes=tuple(notes)))
    began = time.perf_counter()
    try:
        request, reply = await agent.model.complete(request, observation, emit)
    except TooLong:
        if episode.mode == "teacher" or not episode.attempts:
            raise
        # A model that talks itself out of context has failed. As an error, its episode would drop out of the scores.
        reply = Reply("", usage=Usage(cost=0.0), notes=(_OUTGROWN,))
    return request, Checkpoint(key, reply, round(time.perf_counter() - began, 3), step=episode.next_step)


def _read(
    episode: Episode, format: Format, reply: Reply, observation: Observation
) -> ToolCalls | AssistantMessage | ParseError:
    if is_last_request(episode):
        return ParseError(reply.text, UNREAD)
    if _OUTGROWN in reply.notes:
        return ParseError("", f"{_OUTGROWN}.", "empty")
    if is_overlong(reply):
        return ParseError(reply.text, OVERLONG)
    turn = format.read(reply, observation)
    # The text formats have a label for an answer. With native calls, text alone may be just a thought.
    if isinstance(turn, AssistantMessage) and episode.plan and episode.plan.finish and format.syntax == "native":
        return ParseError(turn.text, f"It holds no call. Only a call to {episode.plan.finish} ends the task.")
    return turn


async def _ask_editor(
    paid: Checkpoint,
    turn: ToolCalls,
    agent: Agent,
    observation: Observation,
    toolset: Toolset,
    emit: Emit | None,
    outside: Outside,
) -> Checkpoint:
    """The model is handed the step's own view, by which `gold` finds its place."""
    outside.hold(paid)
    if emit:
        emit(Streamed("", "restart"))
    began = time.perf_counter()
    request, reply = await agent.model.complete(
        agent.request(editor_view(observation, turn.calls[0], toolset)), observation, emit
    )
    _, edit = edited(turn, ArgumentEdit(turn.calls[0], request, reply, used=False), agent.format, observation, toolset)
    return replace(paid, edit=edit, seconds=round(paid.seconds + time.perf_counter() - began, 3))


def judge_again(episode: Episode, attempt: Attempt, format: Format, suite: Referee) -> Attempt:
    """A stored attempt, as the episode's next, under today's parser and rules. It costs no request.

    A free-running attempt keeps the turn that was read from it then, since the rest of its episode followed from that.
    """
    if episode.mode == "free":
        verdict = judge(episode, attempt.turn, attempt.reply, sandbox_before(episode, suite), suite)
        return replace(attempt, verdict=verdict)
    observation, toolset = observe(episode, suite), suite.toolset(episode.dialogue)
    turn, edit = edited(_read(episode, format, attempt.reply, observation), attempt.edit, format, observation, toolset)
    turn, verdict = play(episode, turn, attempt.reply, suite)
    return replace(attempt, turn=turn, verdict=verdict, edit=edit)
