"""Fetching a reference: a call that the model never sees, and one value out of its result."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from goldcall.agent import redact_secrets
from goldcall.apis import Sandbox, Toolset, coerce_arguments
from goldcall.dialogues import Call, Dialogue, Probe, Record, ToolCalls, ToolResult

from ...scoring.calls import ExecutedCall
from ...scoring.scorer import PLACEHOLDER


class Reading(Record, frozen=True):
    value: Any = None
    error: str | None = None
    seen: bool = False
    """It is from the result that the model got for the very same call."""
    lost: bool = False
    """A live probe got no answer."""


def take(probe: Probe, sandbox: Sandbox, made: Iterable[ExecutedCall] = ()) -> Reading:
    """If the model made this call, its last result stands, so that a change since then cannot fail it."""
    same = (each for each in made if (each.call.name, each.call.arguments) == (probe.call, probe.arguments))
    seen = [each.result for each in same if each.result.error is None]
    if not seen and sandbox.toolset.is_external(probe.call):
        return Reading(error=f"Nothing gives a result for this call to {probe.call}.")
    return _picked(probe, seen[-1] if seen else sandbox.run(Call(probe.call, probe.arguments)), bool(seen))


def is_live(probe: Probe, toolset: Toolset) -> bool:
    return toolset.apis[probe.call].remote is not None


async def take_live(probe: Probe, toolset: Toolset, rolled_back: bool) -> Reading:
    """From the real thing. No probe's API writes, and the reading is stored with the findings."""
    api = toolset.apis[probe.call]
    assert api.remote
    if rolled_back:
        return Reading(error="The episode was rolled back before its probes were made.", lost=True)
    if api.remote.ready:
        await api.remote.ready()
    result = await api.remote.send(coerce_arguments(api.tool, probe.arguments))
    reading = _picked(probe, replace(result, error=result.error and redact_secrets(result.error)), False)
    return replace(reading, lost=result.origin == "lost")


def recorded_in(dialogue: Dialogue, toolset: Toolset) -> list[ExecutedCall]:
    """Gold's results for the APIs that the sandbox cannot run."""
    acts = (turn for turn in dialogue.turns if isinstance(turn, ToolCalls))
    pairs = (pair for act in acts for pair in zip(act.calls, act.results, strict=True))
    return [
        ExecutedCall(call, result, ())
        for call, result in pairs
        if toolset.is_external(call.name) and result != PLACEHOLDER
    ]


def _picked(probe: Probe, result: ToolResult, seen: bool) -> Reading:
    if result.error is not None:
        return Reading(error=f"{probe.call} failed: {result.error}")
    value = result.output
    for key in filter(None, str(probe.path).split(".")):
        parts = {str(at): each for at, each in enumerate(value)} if isinstance(value, list) else value
        if not isinstance(parts, dict) or key not in parts:
            return Reading(error=f"The result of {probe.call} has no {probe.path}.")
        value = parts[key]
    if probe.equals is None and (isinstance(value, bool) or not isinstance(value, str | int | float) or value == ""):
        return Reading(error=f"In the result of {probe.call}, {probe.path} is neither text nor a number.")
    return Reading(value, seen=seen)
