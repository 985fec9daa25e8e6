"""Running a turn's calls, in the sandbox or outside it, and getting the suite's verdict."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import (
    MAX_CALLS,
    AssistantMessage,
    Call,
    Checkpoint,
    Dialogue,
    Episode,
    ParseError,
    Reply,
    ToolCalls,
    ToolResult,
    Turn,
    Verdict,
)

from .history import calls_in, history
from .outside import Outside
from .own_calls import PLACEHOLDER, own_result
from .tree import UNREAD, is_give_up
from .view import Observation

_GIVEN_UP = ToolResult("This branch is dropped.", ends="give_up")


class Referee(Protocol):
    """What the loop asks of a suite."""

    def toolset(self, dialogue: Dialogue) -> Toolset: ...

    def framed(self, observation: Observation, dialogue: Dialogue) -> Observation:
        """The view with what the suite's protocol adds to a prompt, or keeps from it."""

    def gold_result(self, dialogue: Dialogue, before: Sequence[Turn], call: Call) -> ToolResult | None:
        """Gold's result for a call to a user's API that the sandbox cannot run."""

    def judge(
        self, episode: Episode, turn: ToolCalls | AssistantMessage | ParseError, reply: Reply, sandbox: Sandbox
    ) -> Verdict:
        """The verdict on an episode's next turn. `sandbox` stands as it did before the turn, and must be left so."""


async def carry_out(
    episode: Episode,
    turn: ToolCalls | AssistantMessage | ParseError,
    pending: Checkpoint,
    suite: Referee,
    outside: Outside,
) -> tuple[ToolCalls | AssistantMessage | ParseError, Verdict]:
    """`play`, in a world whose calls may wait or fail too. The reply is held first, since it has been paid for."""
    toolset = suite.toolset(episode.dialogue)
    if isinstance(turn, ToolCalls) and may_wait(toolset):
        outside.hold(pending)
        turn = await run_outside(episode, replace(turn, results=pending.results), suite, outside, pending)
        if toolset.source:  # a user's function may take its time
            return await asyncio.to_thread(play, episode, turn, pending.reply, suite)
    return play(episode, turn, pending.reply, suite)


def may_wait(toolset: Toolset) -> bool:
    return bool(toolset.source or toolset.live)


async def run_outside(
    episode: Episode, turn: ToolCalls, suite: Referee, outside: Outside, pending: Checkpoint | None = None
) -> ToolCalls:
    """Where calls leave the sandbox, the turn with the results that it lacks. Elsewhere `play` runs them."""
    toolset = suite.toolset(episode.dialogue)
    if not _leaves_sandbox(episode, toolset) or len(turn.calls) > MAX_CALLS:
        return turn
    for call in turn.calls[len(turn.results) :]:
        # The results of a user's APIs are not held: the ledger and the cache have those, and know which still stand.
        if pending and turn.results != pending.results and not toolset.source:
            outside.hold(replace(pending, results=turn.results))
        turn = replace(turn, results=(*turn.results, await _run_outside(episode, turn, call, suite, outside)))
    return turn


async def _run_outside(episode: Episode, turn: ToolCalls, call: Call, suite: Referee, outside: Outside) -> ToolResult:
    toolset = suite.toolset(episode.dialogue)
    if is_give_up(episode, call.name):
        return _GIVEN_UP
    if toolset.live and not toolset.source:
        return await outside.run(call, toolset.live)
    before = (*history(episode), ToolCalls(turn.calls[: len(turn.results)], turn.results))
    return await own_result(toolset, before, call, suite.gold_result(episode.dialogue, before, call), outside)


def _leaves_sandbox(episode: Episode, toolset: Toolset) -> bool:
    """Teacher-forced, no later step sees a call's result, so a user's APIs are neither called live nor simulated."""
    return episode.mode == "free" if toolset.source else toolset.live is not None


def sandbox_before(episode: Episode, suite: Referee) -> Sandbox:
    """Fresh state with the history's calls replayed."""
    return Sandbox(suite.toolset(episode.dialogue), calls_in(history(episode)))


def play(
    episode: Episode, turn: ToolCalls | AssistantMessage | ParseError, reply: Reply, suite: Referee
) -> tuple[ToolCalls | AssistantMessage | ParseError, Verdict]:
    """Run the calls of an episode's next turn, and judge it."""
    sandbox = sandbox_before(episode, suite)
    if isinstance(turn, ParseError) and turn.leading and episode.mode == "teacher":  # only the first call counts
        turn = ToolCalls(turn.leading, invented=turn.invented)
    if isinstance(turn, ToolCalls) and len(turn.calls) > MAX_CALLS:
        turn = ParseError(
            reply.text, f"The output holds {len(turn.calls):,} calls. Write at most {MAX_CALLS} at a time."
        )
    if isinstance(turn, ToolCalls) and not _leaves_sandbox(episode, sandbox.toolset):
        running = sandbox.fork()
        turn = replace(turn, results=tuple(_run_inside(episode, call, running, suite) for call in turn.calls))
    return turn, judge(episode, turn, reply, sandbox, suite)


def _run_inside(episode: Episode, call: Call, sandbox: Sandbox, suite: Referee) -> ToolResult:
    if is_give_up(episode, call.name):
        return _GIVEN_UP
    result = sandbox.run(call)
    if not sandbox.toolset.is_external(call.name):
        return result
    gold = suite.gold_result(episode.dialogue, history(episode), call)
    return gold if gold and gold != PLACEHOLDER else result if result.error is not None else PLACEHOLDER


def judge(
    episode: Episode, turn: ToolCalls | AssistantMessage | ParseError, reply: Reply, sandbox: Sandbox, suite: Referee
) -> Verdict:
    """The suite does not see what is the search's own doing."""
    if isinstance(turn, ParseError) and turn.reason == UNREAD:
        return Verdict("unscored", UNREAD)
    if isinstance(turn, ToolCalls) and _GIVEN_UP in turn.results:
        others = [pair for pair in zip(turn.calls, turn.results, strict=True) if pair[1] != _GIVEN_UP]
        if not others:
            return Verdict("unscored", "The model gave up on this branch.")
        turn = replace(turn, calls=tuple(call for call, _ in others), results=tuple(result for _, result in others))
    return suite.judge(episode, turn, reply, sandbox)
