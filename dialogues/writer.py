"""Writing a dialogue in goldcall's own format, so that `read_dialogues` reads the same dialogue back."""

from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from .errors import FileError
from .parsers import parse_plain_scalar
from .readers.native import FORMAT_VERSION
from .redaction import dump_redacted, redact_data
from .types import (
    DEFAULT_TOOLSET,
    NO_CALL_REPLY,
    AssistantMessage,
    Call,
    Dialogue,
    ToolCalls,
    ToolResult,
    Turn,
    UserTurn,
)
from .untrusted import MAX_DEPTH, MAX_STEPS, sanitize_data, too_deep


def dialogue_row(dialogue: Dialogue, origin: str = "") -> dict[str, Any]:
    """Return a self-contained row of JSON Lines. Sandbox results are left out, since the calls can be run again."""
    row: dict[str, Any] = sanitize_data(_non_empty(version=FORMAT_VERSION, origin=origin) | _dump_dialogue(dialogue))
    return row


def write_dialogue(path: Path, dialogue: Dialogue, origin: str) -> None:
    """Write a new file as JSON Lines, JSON or YAML, according to its suffix. An existing file is never replaced."""
    data = sanitize_data({"version": FORMAT_VERSION, "origin": origin, "dialogues": [_dump_dialogue(dialogue)]})
    if too_deep(data):
        raise FileError(path, f"a value would lie more than {MAX_DEPTH} levels deep, so the file could not be read")
    if len(data["dialogues"][0]["turns"]) > MAX_STEPS:
        raise FileError(path, f"the dialogue has more than {MAX_STEPS:,} turns, so the file could not be read")
    match path.suffix.lower():
        case ".jsonl":
            text = dump_redacted(dialogue_row(dialogue, origin), ensure_ascii=False) + "\n"
        case ".json":
            text = dump_redacted(data, ensure_ascii=False, indent=2) + "\n"
        case _:
            text = dump_yaml(redact_data(data))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except FileExistsError:
        raise FileError(path, "this exists already; choose another name") from None
    except OSError as error:
        raise FileError(path, str(error.strerror)) from None


def _non_empty(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _dump_dialogue(dialogue: Dialogue) -> dict[str, Any]:
    settings = _non_empty(
        world=None if dialogue.toolset == DEFAULT_TOOLSET else dialogue.toolset,
        group=dialogue.group,
        clock=dialogue.clock.isoformat(" ", "minutes") if dialogue.clock else None,
        tags=dialogue.tags,
        system=dialogue.system,
        goal=dialogue.goal,
        forbid=dialogue.forbid,
        allow=dialogue.allow,
        ordered=dialogue.ordered,
        state=dialogue.state,
    )
    return {"id": dialogue.id, **settings, "tools": dialogue.tools, "turns": _dump_turns(dialogue.turns)}


def _dump_turns(turns: Iterable[Turn]) -> list[dict[str, Any]]:
    """Unordered calls become one `any_order` group. Parse errors are left out."""
    groups: list[list[dict[str, Any]]] = []
    for turn in turns:
        if isinstance(turn, UserTurn):
            groups.append([{"user": turn.text, **_non_empty(if_asked=turn.if_asked)}])
        elif isinstance(turn, AssistantMessage):
            groups.append([_dump_reply(turn)])
        elif isinstance(turn, ToolCalls):
            for index, (call, result) in enumerate(zip_longest(turn.calls, turn.results)):
                if not (turn.unordered and groups and "call" in groups[-1][-1]):
                    groups.append([])
                groups[-1].append(_dump_call(call, result, thought=turn.thought if index == 0 else ""))
    return [group[0] if len(group) == 1 else {"any_order": group} for group in groups]


def _dump_reply(turn: AssistantMessage) -> dict[str, Any]:
    checks = to_builtins(turn.checks) or {}
    if len(checks.get("regex", ())) == 1:
        checks["regex"] = checks["regex"][0]
    if turn.no_call:
        return {"no_call": True, **_non_empty(say=None if turn.text == NO_CALL_REPLY else turn.text), **checks}
    return {"say": turn.text, **checks}


def _dump_call(call: Call, result: ToolResult | None, thought: str) -> dict[str, Any]:
    row = {"call": call.name, "arguments": call.arguments}
    row |= _non_empty(accept=call.accepts, optional=call.optional, match=call.matching, thought=thought)
    if result is None or result.origin == "sandbox":
        return row
    return row | ({"result": result.output} if result.error is None else {"error": result.error or "The call failed."})


def dump_yaml(data: Any, for_editing: bool = False) -> str:
    """`for_editing` keeps the lines of a text as they are, for an editor that wraps them."""
    import yaml

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return bool(for_editing or super().ignore_aliases(data))

    def represent_text(dumper: Dumper, text: str) -> yaml.ScalarNode:
        if for_editing and "\n" in text and text.replace("\n", "").isprintable():
            return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|")
        # PyYAML quotes by YAML 1.1, which misses some text that we would read as a number, such as 1e5.
        is_plain = parse_plain_scalar(text) == text and text.isprintable()
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if is_plain else '"')

    Dumper.add_representer(str, represent_text)
    return yaml.dump(data, Dumper=Dumper, allow_unicode=True, sort_keys=False, width=2**30 if for_editing else 110)
