"""Carrying a dialogue's accepted alternatives over to an episode that is saved as a new gold dialogue."""

from collections.abc import Iterable

from msgspec.structs import replace

from goldcall.agent import exchanges
from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import AssistantMessage, Call, Dialogue, GoldMatch, ToolCalls, Turn

from .calls import accepted_values, is_right
from .values import maximum_matching


def copy_accepted_alternatives(turns: Iterable[Turn], source: Dialogue, toolset: Toolset) -> list[Turn]:
    """Make each call that matches a gold call of `source` accept all that the gold call accepts.

    Each `ToolCalls` in `turns` holds one call. "Any order" and "no call" flags are copied too.
    """
    saved = list(turns)
    call_turns = [(position, turn) for position, turn in enumerate(saved) if isinstance(turn, ToolCalls)]
    gold, sandbox, candidates = source.calls, Sandbox(toolset), []
    for _, turn in call_turns:
        candidates.append([index for index, call in enumerate(gold) if is_right(call, turn.calls[0], sandbox)])
        sandbox.run(turn.calls[0])
    pairs = maximum_matching(candidates)
    group_of_gold = {index: number for number, group in enumerate(source.call_groups) for index in group}
    group_of_turn = {call_turns[row][0]: group_of_gold[index] for row, index in pairs.items()}
    for row, index in pairs.items():
        position, turn = call_turns[row]
        unordered = group_of_turn.get(position - 1) == group_of_turn[position]
        saved[position] = replace(turn, calls=(_add_alternatives(turn.calls[0], gold[index]),), unordered=unordered)
    return _copy_no_call_flags(replace(source, turns=tuple(saved)), source)


def _add_alternatives(call: Call, gold: Call) -> Call:
    if not gold.has_alternatives:
        return call
    alternatives = {
        name: [value for value in accepted_values(gold, name) if value != call.arguments.get(name)]
        for name in (*gold.accepts, *gold.optional, *gold.matching)
    }
    any_value: dict[str, GoldMatch] = {
        name: "any"
        for name in gold.optional
        if not accepted_values(gold, name) and call.arguments.get(name) is not None
    }
    # A right call may omit an argument that spells out a default, even if gold does not list it as optional.
    omitted = [name for name in alternatives if call.arguments.get(name) is None]
    return replace(
        call,
        accepts={name: values for name, values in alternatives.items() if values},
        optional=tuple(dict.fromkeys([*gold.optional, *omitted])),
        matching=gold.matching | any_value,
    )


def _copy_no_call_flags(saved: Dialogue, source: Dialogue) -> list[Turn]:
    source_exchanges, turns = exchanges(source), list[Turn]()
    for position, (user_turns, response) in enumerate(exchanges(saved)):
        match source_exchanges[position : position + 1], response:
            case [(asked, [AssistantMessage(no_call=True)])], [AssistantMessage() as message] if asked == user_turns:
                response = [replace(message, no_call=True)]
        turns += [*user_turns, *response]
    return turns
