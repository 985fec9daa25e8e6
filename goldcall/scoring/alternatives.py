"""Keeping what a dialogue's gold allows, when an episode of it is saved as new gold."""

from collections.abc import Iterable

from msgspec.structs import replace

from goldcall.agent import exchanges
from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import AssistantMessage, Call, Dialogue, GoldMatch, ToolCalls, Turn

from .calls import accepted_values, is_right
from .values import maximum_matching


def copy_accepted_alternatives(turns: Iterable[Turn], source: Dialogue, toolset: Toolset) -> list[Turn]:
    """`turns` has one call in each Act. Those that are right by `source` allow all that its gold allows."""
    kept = list(turns)
    acts = [(at, turn) for at, turn in enumerate(kept) if isinstance(turn, ToolCalls)]
    gold, sandbox, fits = source.calls, Sandbox(toolset), []
    for _, act in acts:
        fits.append([at for at, each in enumerate(gold) if is_right(each, act.calls[0], sandbox)])
        sandbox.run(act.calls[0])
    owners = maximum_matching(fits)
    group_of = {index: number for number, group in enumerate(source.call_groups) for index in group}
    groups = {acts[number][0]: group_of[index] for number, index in owners.items()}
    for number, index in owners.items():
        at, act = acts[number]
        tied = groups.get(at - 1) == groups[at]
        kept[at] = replace(act, calls=(_widened(act.calls[0], gold[index]),), unordered=tied)
    return _with_no_calls(replace(source, turns=tuple(kept)), source)


def _widened(call: Call, gold: Call) -> Call:
    if not gold.loose:
        return call
    others = {
        name: [value for value in accepted_values(gold, name) if value != call.arguments.get(name)]
        for name in (*gold.accepts, *gold.optional, *gold.matching)
    }
    free: dict[str, GoldMatch] = {name: "any" for name in gold.optional if not accepted_values(gold, name)}
    matching = gold.matching | {name: kind for name, kind in free.items() if call.arguments.get(name) is not None}
    # A right call may leave out an argument that spells out its default, though gold does not mark it.
    optional = tuple(dict.fromkeys([*gold.optional, *(name for name in others if call.arguments.get(name) is None)]))
    accepts = {name: values for name, values in others.items() if values}
    return replace(call, accepts=accepts, optional=optional, matching=matching)


def _with_no_calls(saved: Dialogue, source: Dialogue) -> list[Turn]:
    script, turns = exchanges(source), list[Turn]()
    for place, (users, answer) in enumerate(exchanges(saved)):
        match script[place : place + 1], answer:
            case [(asked, [AssistantMessage(no_call=True)])], [AssistantMessage() as said] if asked == users:
                answer = [replace(said, no_call=True)]
        turns += [*users, *answer]
    return turns
