"""A task: a dialogue whose `expects` says how to check that it was completed.

A real-time task has probes, and an operational one may have checks. Both are calls that the scorer makes and the model
never sees, with the path to one value in the result.
"""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from goldcall.agent import call_results, redact_secrets
from goldcall.apis import ApiError, Sandbox, Toolset, coerce_arguments, resolve_relative_dates
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    Call,
    Dialogue,
    Expectation,
    Probe,
    Record,
    ToolResult,
    UserError,
    UserTurn,
    did_you_mean,
)

from ...scoring.calls import ExecutedCall
from ...scoring.external import PLACEHOLDER

_PROBE_SLOT = re.compile(r"\{([1-9][0-9]?)\}")


class ProbeResult(Record, frozen=True):
    """The value that a probe or check found. It is stored in the episode's labels."""

    value: Any = None
    error: str | None = None
    seen: bool = False
    """Whether it comes from the result that the model got for the very same call."""
    lost: bool = False
    """Whether a live probe got no answer."""


def is_task(dialogue: Dialogue) -> bool:
    return "kind" in dialogue.expects


def expectation_of(dialogue: Dialogue) -> Expectation:
    return msgspec.convert(dialogue.expects, Expectation)


def query_of(dialogue: Dialogue) -> str:
    return "\n".join(turn.text for turn in dialogue.turns if isinstance(turn, UserTurn))


def gold_tool_calls(dialogue: Dialogue) -> list[Call]:
    """The gold calls without the searches, which only find a tool."""
    return [call for call in dialogue.calls if call.name != SEARCH]


def make_task(dialogue: Dialogue, toolset: Toolset, suite_name: str) -> Dialogue:
    """Give a dialogue its kind and its groups, and work out its probes and gold reply at the run's clock.

    One that names no kind is operational if gold changes anything, and otherwise open-ended.
    """
    gold, where = gold_tool_calls(dialogue), f"{suite_name}: {dialogue.id}"
    if is_task(dialogue):
        task = expectation_of(dialogue)
    elif dialogue.expects and dialogue.method.startswith("ctooleval"):  # the reader has checked the keys that it knows
        raise UserError(f"{where}: expects has the unknown key {min(dialogue.expects)}, and needs a kind.")
    elif gold:
        task = Expectation("operational" if any(toolset.apis[call.name].writes for call in gold) else "open-ended")
    else:
        return dialogue
    if task.kind == "operational" and not (gold or task.checks or task.end_state):
        raise UserError(f"{where}: with no gold call, check or end_state, anything would pass.")
    probes = [_resolve_probe(probe, gold, toolset, where) for probe in task.probes]
    checks = [_resolve_probe(check, gold, toolset, where) for check in task.checks]
    for check in checks:
        if toolset.is_external(check.call) and not is_live_probe(check, toolset):
            raise UserError(f"{where}: {check.call} is only described, so it has no state for a check to look at.")
    sandbox = Sandbox(toolset, dialogue.calls)
    results = [run_probe(probe, sandbox, recorded_external_calls(dialogue, toolset)) for probe in probes]
    tags = list(dialogue.tags)
    if dialogue.group:
        tags.append(task.kind)
    if gold:
        tags.append("multi-tool" if len(gold) > 1 else "single-tool")
    return replace(
        dialogue,
        turns=tuple(
            _fill_probe_slots(turn, results) if isinstance(turn, AssistantMessage) else turn for turn in dialogue.turns
        ),
        group=dialogue.group or task.kind,
        tags=tuple(dict.fromkeys(tags)),
        expects=msgspec.to_builtins(replace(task, probes=probes, checks=checks)),
    )


def _resolve_probe(probe: Probe, gold: list[Call], toolset: Toolset, where: str) -> Probe:
    """Name the probe's call and resolve its dates. One that can never run is refused before any reply is paid for."""
    if not (probe.call or gold):
        raise UserError(f"{where}: with no gold call, a probe or check must name its own.")
    call = resolve_relative_dates(Call(probe.call, probe.arguments), toolset) if probe.call else gold[-1]
    if call.name not in toolset.apis:
        raise UserError(f"{where}: there is no API {call.name} to probe.{did_you_mean(call.name, toolset.apis)}")
    if toolset.apis[call.name].writes:
        hint = " If it does not, declare it read-only." if toolset.source else ""
        raise UserError(f"{where}: {call.name} changes the state, so a probe or check must call another API.{hint}")
    try:
        coerce_arguments(toolset.apis[call.name].tool, call.arguments)
    except ApiError as error:
        raise UserError(f"{where}: a probe or check cannot run: {error}") from None
    return replace(probe, call=call.name, arguments=call.arguments)


def _fill_probe_slots(reply: AssistantMessage, results: list[ProbeResult]) -> AssistantMessage:
    """In a gold reply, `{1}` stands for the first probe's value."""
    values = {str(number): str(result.value) for number, result in enumerate(results, 1) if result.error is None}
    return replace(reply, text=_PROBE_SLOT.sub(lambda slot: values.get(slot[1], slot[0]), reply.text))


def is_live_probe(probe: Probe, toolset: Toolset) -> bool:
    return toolset.apis[probe.call].remote is not None


def run_probe(probe: Probe, sandbox: Sandbox, executed: Iterable[ExecutedCall] = ()) -> ProbeResult:
    """If the model made this same call, its last result is used, so that a later change cannot fail the model."""
    same = (made for made in executed if (made.call.name, made.call.arguments) == (probe.call, probe.arguments))
    if seen := [made.result for made in same if made.result.error is None]:
        return _extract_value(probe, seen[-1], seen=True)
    if sandbox.toolset.is_external(probe.call):
        return ProbeResult(error=f"Nothing gives a result for this call to {probe.call}.")
    return _extract_value(probe, sandbox.run(Call(probe.call, probe.arguments)))


async def run_live_probe(probe: Probe, toolset: Toolset, rolled_back: bool) -> ProbeResult:
    """Call the live tool directly. A probe's tool never writes, so it needs no write-ahead log."""
    api = toolset.apis[probe.call]
    assert api.remote
    if rolled_back:
        return ProbeResult(error="The episode was rolled back before its probes were made.", lost=True)
    if api.remote.ready:
        await api.remote.ready()
    result = await api.remote.send(coerce_arguments(api.tool, probe.arguments))
    result = replace(result, error=result.error and redact_secrets(result.error))
    return replace(_extract_value(probe, result), lost=result.origin == "lost")


def recorded_external_calls(dialogue: Dialogue, toolset: Toolset) -> list[ExecutedCall]:
    """The gold calls to tools that the sandbox cannot run, with their recorded results."""
    return [
        ExecutedCall(call, result, ())
        for call, result in call_results(dialogue.turns)
        if toolset.is_external(call.name) and result != PLACEHOLDER
    ]


def _extract_value(probe: Probe, result: ToolResult, seen: bool = False) -> ProbeResult:
    if result.error is not None:
        return ProbeResult(error=f"{probe.call} failed: {result.error}")
    value = result.output
    for key in filter(None, str(probe.path).split(".")):
        children = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
        if not isinstance(children, dict) or key not in children:
            return ProbeResult(error=f"The result of {probe.call} has no {probe.path}.")
        value = children[key]
    if probe.equals is None and (isinstance(value, bool) or not isinstance(value, str | int | float) or value == ""):
        return ProbeResult(error=f"In the result of {probe.call}, {probe.path} is neither text nor a number.")
    return ProbeResult(value, seen=seen)
