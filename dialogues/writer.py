"""Writing a dialogue in goldcall's own format, so that `read_dialogues` reads the same back."""

import json
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from .errors import FileError
from .findings import DEFAULT_TOOLSET
from .limits import MAX_DEPTH, MAX_STEPS, too_deep
from .own_format import VERSION
from .text import sanitize_data
from .types import NO_CALL_REPLY, AssistantMessage, Call, Dialogue, ToolCalls, ToolResult, Turn, UserTurn
from .yaml_source import plain_scalar


def dialogue_row(dialogue: Dialogue, origin: str = "") -> dict[str, Any]:
    """A row of JSON Lines that stands alone. Only recorded results are written, as the rest can be rerun."""
    row: dict[str, Any] = sanitize_data({"version": VERSION, **_filled(origin=origin), **_written(dialogue)})
    return row


def write_dialogue(path: Path, dialogue: Dialogue, origin: str) -> None:
    """Write a new file, as JSON Lines, JSON or YAML by its suffix. One that exists is left alone."""
    file = sanitize_data({"version": VERSION, "origin": origin, "dialogues": [_written(dialogue)]})
    if too_deep(file):
        raise FileError(path, f"a value would lie more than {MAX_DEPTH} levels deep, so the file could not be read")
    if len(file["dialogues"][0]["turns"]) > MAX_STEPS:
        raise FileError(path, f"the dialogue has more than {MAX_STEPS:,} turns, so the file could not be read")
    match path.suffix.lower():
        case ".jsonl":
            text = json.dumps(dialogue_row(dialogue, origin), ensure_ascii=False) + "\n"
        case ".json":
            text = json.dumps(file, ensure_ascii=False, indent=2) + "\n"
        case _:
            text = _as_yaml(file)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except FileExistsError:
        raise FileError(path, "this exists already; choose another name") from None
    except OSError as error:
        raise FileError(path, str(error.strerror)) from None


def _filled(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def _written(dialogue: Dialogue) -> dict[str, Any]:
    settings = _filled(
        world=dialogue.toolset != DEFAULT_TOOLSET and dialogue.toolset,
        group=dialogue.group,
        clock=dialogue.clock and dialogue.clock.isoformat(" ", "minutes"),
        tags=dialogue.tags,
        system=dialogue.system,
    )
    return {"id": dialogue.id, **settings, "tools": dialogue.tools, "turns": list(_turns(dialogue.turns))}


def _turns(turns: Iterable[Turn]) -> Iterator[dict[str, Any]]:
    groups: list[list[dict[str, Any]]] = []
    for turn in turns:
        if isinstance(turn, UserTurn):
            groups.append([{"user": turn.text}])
        elif isinstance(turn, AssistantMessage) and turn.no_call:
            groups.append([{"no_call": True, **_filled(say=turn.text != NO_CALL_REPLY and turn.text)}])
        elif isinstance(turn, AssistantMessage):
            groups.append([{"say": turn.text}])
        elif isinstance(turn, ToolCalls):
            for number, (call, result) in enumerate(zip_longest(turn.calls, turn.results)):
                if not (turn.unordered and groups and "call" in groups[-1][-1]):
                    groups.append([])
                groups[-1].append(_call(call, result, "" if number else turn.thought))
    return (group[0] if len(group) == 1 else {"any_order": group} for group in groups)


def _call(call: Call, result: ToolResult | None, thought: str) -> dict[str, Any]:
    row = {"call": call.name, "arguments": call.arguments}
    row |= _filled(accept=call.accepts, optional=call.optional, match=call.matching, thought=thought)
    if result is None or result.origin == "sandbox":
        return row
    return row | ({"result": result.output} if result.error is None else {"error": result.error or "The call failed."})


def _as_yaml(data: Any) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        pass

    def text(dumper: Dumper, value: str) -> yaml.ScalarNode:
        # PyYAML quotes by YAML 1.1, which leaves out some of what we would read as a number, such as 1e5.
        plain = plain_scalar(value) == value and value.isprintable()
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, None if plain else '"')

    Dumper.add_representer(str, text)
    return yaml.dump(data, Dumper=Dumper, allow_unicode=True, sort_keys=False, width=110)
