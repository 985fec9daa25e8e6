"""A recording of live tools: their definitions and their results, in a file that stands in for them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from goldcall.dialogues import (
    Call,
    FileError,
    Match,
    Record,
    Tool,
    ToolCalls,
    ToolResult,
    Turn,
    dump_redacted,
    file_errors,
    read_json,
    validate_json,
    write_atomically,
)

from ..arguments import coerce_arguments
from ..sandbox import CustomSource, Toolset
from ..tool import Api, ApiError
from .definitions import custom_toolset, stub_api

REPLAYED = "replayed"
"""The origin of a result that a recording gave."""
NOT_RECORDED = "not recorded"
"""The origin of the error for a call that a recording lacks."""

_MARKER = "goldcall_recording"


class _RecordedTool(Record, frozen=True):
    tool: Tool
    writes: bool
    match: dict[str, Match] = {}
    written: dict[str, Any] | None = None


class _RecordedCall(Record, frozen=True):
    dialogue: str
    call: Call
    after: tuple[Call, ...] = ()
    """The dialogue's earlier writes, on which the result depends. Earlier reads may differ."""
    result: Any = None
    error: str | None = None

    @property
    def key(self) -> str:
        return json.dumps(msgspec.to_builtins([self.dialogue, self.after, self.call]), sort_keys=True)


class _Recording(Record, frozen=True):
    version: Literal[1] = msgspec.field(name=_MARKER)
    tools: list[_RecordedTool]
    calls: list[_RecordedCall]


def is_recording(data: Any) -> bool:
    return isinstance(data, dict) and _MARKER in data


def load_recording(path: Path) -> Toolset:
    recording = _read_recording(path)
    results = {call.key: ToolResult(call.result, call.error, REPLAYED) for call in recording.calls}
    apis = {}
    for entry in recording.tools:
        if "properties" not in entry.tool.parameters:
            raise FileError(path, f"the recording is damaged: {entry.tool.name} has no properties")
        apis[entry.tool.name] = stub_api(entry.tool, entry.match, entry.writes, written=entry.written, recorded=results)
    return custom_toolset(apis, CustomSource(path.name))


def replay_call(toolset: Toolset, dialogue: str, before: Sequence[Turn], call: Call) -> ToolResult:
    """The result that this call had in this dialogue, after the same writes."""
    *_, sought = _live_calls(toolset, dialogue, [*before, ToolCalls((call,), (ToolResult(origin=REPLAYED),))])
    missing = ToolResult(error=f"The recording has no result for this call to {call.name}.", origin=NOT_RECORDED)
    return (toolset.apis[call.name].recorded or {}).get(sought.key, missing)


def check_recordable(path: Path) -> None:
    """Refuse to replace a file that is not a recording."""
    if path.exists():
        _read_recording(path)


def write_recording(path: Path, toolset: Toolset, histories: Iterable[tuple[str, Sequence[Turn]]]) -> None:
    """Add the live calls of each dialogue's history to the file. A call that it has already gets the new result."""
    calls = {call.key: call for call in _read_recording(path).calls} if path.exists() else {}
    calls |= {call.key: call for dialogue, turns in histories for call in _live_calls(toolset, dialogue, turns)}
    tools = [
        _RecordedTool(msgspec.structs.replace(api.tool, written=None), api.writes, dict(api.matching), api.written)
        for api in toolset.apis.values()
        if api.remote
    ]
    recording = _Recording(1, tools, [calls[key] for key in sorted(calls)])
    text = dump_redacted(msgspec.to_builtins(recording), ensure_ascii=False, indent=1) + "\n"
    with file_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text.encode())


def _read_recording(path: Path) -> _Recording:
    return validate_json(read_json(path), _Recording, "a recording that this goldcall can read", path)


def _live_calls(toolset: Toolset, dialogue: str, turns: Sequence[Turn]) -> Iterator[_RecordedCall]:
    """The calls that the server answered. A refused write is taken to have changed nothing."""
    writes: list[Call] = []
    for turn in turns:
        for call, result in zip(turn.calls, turn.results, strict=True) if isinstance(turn, ToolCalls) else ():
            if result.origin in ("live", REPLAYED) and (api := toolset.apis.get(call.name)):
                typed = _with_declared_types(api, call)
                yield _RecordedCall(dialogue, typed, tuple(writes), result.output, result.error)
                if api.writes and result.error is None:
                    writes.append(typed)


def _with_declared_types(api: Api, call: Call) -> Call:
    """The same call, whichever format wrote it."""
    arguments: Mapping[str, Any] = call.arguments
    with suppress(ApiError):  # an invalid call whose result a person edited
        arguments = coerce_arguments(api.tool, arguments)
    return Call(call.name, dict(arguments))
