"""Reading API-Bank's files in their original layout."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..errors import FileError
from ..findings import Entry, called, stem_of
from ..source import Row, Source, keys_of
from ..types import SEARCH, AssistantMessage, Call, Dialogue, ToolCalls, ToolResult, Turn, UserTurn

API_BANK = "in API-Bank's format"
"""The `origin` of an entry that was read from such a file."""

LEVEL_2_FOLDER = "level-2-toolsearcher"


def sample_id(number: int) -> str:
    """The dialogue id of a level-3 sample."""
    return f"level-3-{number}"


def is_api_bank(row: Any) -> bool:
    """Whether a row is a turn of levels 1 and 2, or a sample of level 3."""
    keys = {*keys_of(row)}
    return {"requirement", "apis"} <= keys or ("role" in keys and bool({"text", "api_name"} & keys))


def read_api_bank(source: Source, rows: Sequence[Row]) -> None:
    """A file on its own, as `--suite PATH` takes it. It runs over API-Bank's APIs and data."""
    path, found, before = source.path, source.found, len(source.found.problems)
    samples = any("requirement" in keys_of(row) for _, row in rows)
    placed = []
    for number, (place, row) in enumerate(rows):
        with found.trying():
            fields = source.fields(row, place) if isinstance(row, dict) else {}
            if not samples:
                placed.append((place, read_api_bank_turn(fields, path, source.line(place))))
                continue
            sample = read_api_bank_sample(number, fields, path, source.line(place))
            places = [place, *((*place, "apis", at) for at in range(len(sample.calls))), place]
            sample = replace(sample, id=f"{stem_of(path)}-{number}", toolset="api-bank/planner")
            found.entries.append(Entry(sample, path, source.lines(place, places), origin=API_BANK))
    if turns := tuple(turn for _, turn in placed):
        whole = len(found.problems) == before
        if whole and not isinstance(turns[0], UserTurn):
            source.note(placed[0][0], "the dialogue does not start with the user")
        searches = SEARCH in called(turns) or path.resolve().parent.name == LEVEL_2_FOLDER
        dialogue = replace(build_api_bank_dialogue(path, turns, 2 if searches else 1), toolset="api-bank/assistant")
        lines = source.lines(rows[0][0], [at for at, _ in placed])
        found.entries.append(Entry(dialogue, path, lines, whole=whole, origin=API_BANK))


def build_api_bank_dialogue(path: Path, turns: tuple[Turn, ...], level: int) -> Dialogue:
    return Dialogue(stem_of(path), turns, called(turns) if level == 1 else (SEARCH,), "assistant", f"level-{level}")


def read_api_bank_turn(row: dict[str, Any], path: Path, line: int) -> Turn:
    match row | {"role": str(row.get("role")).strip().lower()}:
        case {"role": "user", "text": str(text)}:
            return UserTurn(text)
        case {"role": "ai", "text": str(text)}:
            return AssistantMessage(text)
        case {"role": "api", "api_name": name, "result": record}:
            return _act(name, record, path, line)
    raise FileError(path, "a turn needs the role User or AI with text, or API with api_name and result", line)


def read_api_bank_sample(number: int, row: dict[str, Any], path: Path, line: int) -> Dialogue:
    match row:
        case {"requirement": str(request), "response": str(response), "apis": list(calls)} if all(
            isinstance(call, dict) for call in calls
        ):
            acts = [_act(call.get("api_name"), call.get("output"), path, line) for call in calls]
            turns: tuple[Turn, ...] = (UserTurn(request.strip()), *acts, AssistantMessage(response))
            return Dialogue(sample_id(number), turns, (SEARCH,), "planner", "level-3")
    raise FileError(path, "a sample needs requirement, response and a list of apis", line)


def _act(name: Any, record: Any, path: Path, line: int) -> ToolCalls:
    match name, record:
        case str(), {"input": dict() | None as arguments, "output": output}:
            return ToolCalls((Call(name, arguments or {}),), (ToolResult(output, record.get("exception"), "recorded"),))
    raise FileError(path, "a call needs an api_name and a result with input and output", line)
