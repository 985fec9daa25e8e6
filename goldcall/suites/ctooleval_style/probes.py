"""Fetching a reference: a call that the model never sees, and one value out of its result."""

from collections.abc import Iterable
from typing import Any

from goldcall.apis import Sandbox
from goldcall.dialogues import Call, Probe, Record, Result

from ...scoring.tool_matching import Made


class Reading(Record, frozen=True):
    value: Any = None
    error: str | None = None
    seen: bool = False
    """It is from the result that the model got for the very same call."""


def take(probe: Probe, sandbox: Sandbox, made: Iterable[Made] = ()) -> Reading:
    """If the model made this call, its last result stands, so that a change since then cannot fail it."""
    same = (each for each in made if (each.call.name, each.call.arguments) == (probe.call, probe.arguments))
    seen = [each.result for each in same if each.result.error is None]
    return _picked(probe, seen[-1] if seen else sandbox.run(Call(probe.call, probe.arguments)), bool(seen))


def _picked(probe: Probe, result: Result, seen: bool) -> Reading:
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
