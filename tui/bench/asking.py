"""Asking the workbench's model for a step, and its judge for findings."""

import asyncio
from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from goldcall.agent import Outside, Place, Working, advance, finished
from goldcall.consulting import Consulting
from goldcall.dialogues import Attempt, AuxiliaryCall, Call, Episode, ToolResult, UserError
from goldcall.suites import ROLLED_BACK

from .session import Line
from .workbench import Workbench


async def ask(bench: Workbench, episode: Episode, live: bool = True) -> Episode:
    await asyncio.to_thread(bench.suite.prepare)  # a stored run may have lost its suite
    if not bench.ready:
        await bench.warm_up()
    if episode.mode == "free" and bench.agent.format.name == "paper":
        raise UserError("The paper format has no prompt for a free-running step. Choose another with /format.")
    emit = bench.front.live if live and bench.front.streams else None
    after = await advance(episode, bench.agent, bench.suite, emit, outside(bench, episode.dialogue.id))
    bench.spent.append(after.attempts[-1])
    return after


async def step(bench: Workbench) -> Attempt:
    """Ask the model once. The caller holds `working`."""
    line = bench.line
    if _unassessed(bench, line.episode):  # the judge gave no answer last time
        await _assess(bench, line)
        return line.episode.attempts[-1]
    if finished(line.episode):
        over = "This dialogue is over. /next opens the next one."
        raise UserError("Type what to say next." if bench.chatting else over)
    after = await ask(bench, line.episode)
    try:
        bench.put(after, line)
    finally:  # an answer that cannot be stored is still shown, and is stored with the next
        bench.front.stepped()
    if _unassessed(bench, line.episode):
        await _assess(bench, line)
    return line.episode.attempts[-1]


def outside(bench: Workbench, dialogue: str) -> Outside:
    async def caller(call: Call, place: Place) -> ToolResult:
        assert bench.live_calls
        if bench.batch and bench.batch.settings.mode == "free":
            raise UserError("A batch is making live calls, and this one would change what it meets. /stop ends it.")
        return await bench.live_calls.call(call, place)

    held = partial(bench.session.held, dialogue)
    return Outside(_consulting(bench, dialogue), bench.session.pending, held, caller=caller)


def _consulting(bench: Workbench, dialogue: str, stored: Iterable[AuxiliaryCall] = ()) -> Consulting:
    def keep(consultation: AuxiliaryCall) -> None:
        bench.consulted.append(consultation)
        bench.session.consulted(dialogue, consultation)

    return Consulting(bench.assistants.models.__getitem__, dialogue, stored, keep)


async def judgements(bench: Workbench) -> list[AuxiliaryCall]:
    """What the judge has said here, and of the open line in the open run."""
    stored = await asyncio.to_thread(bench.browser.consultations, bench.line) if bench.browser else []
    return [each for each in (*stored, *bench.consulted) if each.model == bench.settings.judge]


def _unassessed(bench: Workbench, episode: Episode) -> bool:
    due = episode.attempts and episode.findings is None and not episode.edited and finished(episode)
    return bool(due) and bench.suite.assesses(episode)


async def _assess(bench: Workbench, line: Line) -> None:
    for call in bench.suite.live_probes(line.episode):
        if bench.live_calls and not await bench.live_calls.allows(call):
            raise UserError("The episode cannot be scored without that call. /step asks you again.")
    ROLLED_BACK.set(bool(bench.live_calls and bench.live_calls.is_undone(line.episode)))
    bench.front.live(Working("Scoring the episode"))
    ask = _consulting(bench, line.episode.dialogue.id, await judgements(bench))
    bench.put(replace(line.episode, findings=await bench.suite.assess(line.episode, ask)), line)
    bench.front.assessed()
