"""Rules that mend faults in API-Bank's gold calls. The original rules see the calls as recorded."""

import re
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from goldcall.apis import Toolset
from goldcall.dialogues import Call, Dialogue, ToolCalls, Turn, UserTurn

Aliases = Mapping[tuple[str, str], str]
"""By API and the name that gold gives a parameter: the name that the API declares."""


def find_aliases(dialogues: Iterable[Dialogue], toolsets: Mapping[str, Toolset]) -> Aliases:
    """Where a gold call has one undeclared argument and lacks one required one, they are the same (`device_id`)."""
    aliases = {}
    for dialogue in dialogues:
        for call in dialogue.calls:
            schema = toolsets[dialogue.toolset].apis[call.name].tool.parameters
            undeclared = [name for name in call.arguments if name not in schema["properties"]]
            lacking = [name for name in schema["required"] if name not in call.arguments]
            if len(undeclared) == len(lacking) == 1:
                aliases[call.name, undeclared[0]] = lacking[0]
    return aliases


def renamed(call: Call, aliases: Aliases) -> Call:
    arguments = {aliases.get((call.name, name), name): value for name, value in call.arguments.items()}
    return replace(call, arguments=arguments) if len(arguments) == len(call.arguments) else call


def mended(dialogue: Dialogue, aliases: Aliases) -> Dialogue:
    said = "\n".join(turn.text for turn in dialogue.turns if isinstance(turn, UserTurn))
    turns: list[Turn] = [
        replace(turn, calls=tuple(_mended(call, aliases, said) for call in turn.calls))
        if isinstance(turn, ToolCalls)
        else turn
        for turn in dialogue.turns
    ]
    return replace(dialogue, turns=tuple(turns))


def _mended(call: Call, aliases: Aliases, said: str) -> Call:
    call = renamed(call, aliases)
    arguments = {name: value for name, value in call.arguments.items() if value is not None}
    uncut = {name: [text] for name, value in arguments.items() if (text := _uncut(value, said))}
    return replace(call, arguments=arguments, accepts=uncut)


def _uncut(value: object, said: str) -> str | None:
    """The user's whole quotation, where gold's value is that quotation cut off at an apostrophe."""
    if not isinstance(value, str) or f"\"{value}'" not in said:
        return None
    quoted = re.search(f'"({re.escape(value)}\'[^"]*)"', said)
    return quoted[1] if quoted else None
