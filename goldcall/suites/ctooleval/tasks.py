"""Making a dialogue a task: its kind, its groups, and its probes and gold reply at the run's clock."""

import re

import msgspec
from msgspec.structs import replace

from goldcall.apis import ApiError, Sandbox, Toolset, coerce_arguments, resolve_relative_dates
from goldcall.dialogues import AssistantMessage, Call, Dialogue, Expectation, Probe, UserError, UserTurn, did_you_mean

from .probes import Reading, is_live, recorded_in, take
from .tool_matching import gold_calls

_SLOT = re.compile(r"\{([1-9][0-9]?)\}")


def as_task(dialogue: Dialogue, toolset: Toolset, suite: str) -> Dialogue:
    """A dialogue that names no kind is operational if gold changes anything, and otherwise open-ended."""
    gold, place = gold_calls(dialogue), f"{suite}: {dialogue.id}"
    if "kind" in dialogue.expects:
        task = expected(dialogue)
    elif stray := dialogue.expects.keys() & {*Expectation.__struct_fields__}:
        raise UserError(f"{place}: expects has {min(stray)}, so it needs a kind.")
    elif gold:
        task = Expectation("operational" if any(toolset.apis[call.name].writes for call in gold) else "open-ended")
    else:
        return dialogue
    if task.kind == "operational" and not (gold or task.checks or task.end_state):
        raise UserError(f"{place}: with no gold call, check or end_state, anything would pass.")
    probes, checks = ([_whole(each, gold, toolset, place) for each in part] for part in (task.probes, task.checks))
    if blind := [each.call for each in checks if toolset.is_external(each.call) and not is_live(each, toolset)]:
        raise UserError(f"{place}: {blind[0]} is only described, so it has no state for a check to look at.")
    sandbox = Sandbox(toolset, dialogue.calls)
    readings = [take(probe, sandbox, recorded_in(dialogue, toolset)) for probe in probes]
    tags = [task.kind] * bool(dialogue.group) + ["multi-tool" if len(gold) > 1 else "single-tool"] * bool(gold)
    return replace(
        dialogue,
        turns=tuple(_filled(turn, readings) if isinstance(turn, AssistantMessage) else turn for turn in dialogue.turns),
        group=dialogue.group or task.kind,
        tags=tuple(dict.fromkeys((*dialogue.tags, *tags))),
        expects=msgspec.to_builtins(replace(task, probes=probes, checks=checks)),
    )


def is_task(dialogue: Dialogue) -> bool:
    return "kind" in dialogue.expects


def expected(dialogue: Dialogue) -> Expectation:
    return msgspec.convert(dialogue.expects, Expectation)


def query(dialogue: Dialogue) -> str:
    return "\n".join(turn.text for turn in dialogue.turns if isinstance(turn, UserTurn))


def _whole(probe: Probe, gold: list[Call], toolset: Toolset, place: str) -> Probe:
    """With its call named and its dates worked out. One that can never run is refused before any answer is paid for."""
    if not (probe.call or gold):
        raise UserError(f"{place}: with no gold call, a probe or check must name its own.")
    call = resolve_relative_dates(Call(probe.call, probe.arguments), toolset) if probe.call else gold[-1]
    if call.name not in toolset.apis:
        raise UserError(f"{place}: there is no API {call.name} to probe.{did_you_mean(call.name, toolset.apis)}")
    if toolset.apis[call.name].writes:
        hint = " If it does not, declare it read-only." * bool(toolset.source)
        raise UserError(f"{place}: {call.name} changes the state, so a probe or check must call another API.{hint}")
    try:
        coerce_arguments(toolset.apis[call.name].tool, call.arguments)
    except ApiError as error:
        raise UserError(f"{place}: a probe or check cannot run: {error}") from None
    return replace(probe, call=call.name, arguments=call.arguments)


def _filled(reply: AssistantMessage, readings: list[Reading]) -> AssistantMessage:
    """In gold's reply, `{1}` stands for the first probe's value."""
    values = {str(number): str(each.value) for number, each in enumerate(readings, 1) if each.error is None}
    return replace(reply, text=_SLOT.sub(lambda slot: values.get(slot[1], slot[0]), reply.text))
