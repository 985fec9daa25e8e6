"""The reader of files in API-Bank's format: the turns of levels 1 and 2, or the samples of level 3."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..document import Document, LoadedDialogue, Location, Row, id_from_path, normalized_fields
from ..errors import FileError
from ..types import SEARCH, AssistantMessage, Call, Dialogue, ToolCalls, ToolResult, Turn, UserTurn, called_tools

API_BANK = "in API-Bank's format"
"""The `LoadedDialogue.origin` of a dialogue from such a file."""

LEVEL_2_FOLDER = "level-2-toolsearcher"


def is_api_bank(row: Any) -> bool:
    """Whether a row is a turn of levels 1 and 2, or a sample of level 3."""
    keys = normalized_fields(row).keys()
    return {"requirement", "apis"} <= keys or ("role" in keys and bool(keys & {"text", "api_name"}))


def read_api_bank(document: Document, rows: Sequence[Row]) -> None:
    """Read a file given as `--suite PATH`. Its dialogues use API-Bank's tools and state."""
    if any("requirement" in normalized_fields(row) for _, row in rows):
        _read_samples(document, rows)
    else:
        _read_turns(document, rows)


def _read_samples(document: Document, rows: Sequence[Row]) -> None:
    for number, (location, row) in enumerate(rows):
        with document.result.collect_errors():
            fields = document.fields(row, location)
            sample = read_api_bank_sample(number, fields, document.path, document.line(location))
            sample = replace(sample, id=f"{id_from_path(document.path)}-{number}", toolset="api-bank/planner")
            calls = [(*location, "apis", index) for index in range(len(sample.calls))]
            line = document.line_lookup(location, [location, *calls, location])
            document.result.entries.append(LoadedDialogue(sample, document.path, line, origin=API_BANK))


def _read_turns(document: Document, rows: Sequence[Row]) -> None:
    turns: list[Turn] = []
    locations: list[Location] = []
    for location, row in rows:
        with document.result.collect_errors():
            fields = document.fields(row, location)
            turns.append(read_api_bank_turn(fields, document.path, document.line(location)))
            locations.append(location)
    if not turns:
        return
    complete = len(turns) == len(rows)
    if complete and not isinstance(turns[0], UserTurn):
        document.note(locations[0], "the dialogue does not start with the user")
    uses_search = SEARCH in called_tools(turns) or document.path.resolve().parent.name == LEVEL_2_FOLDER
    dialogue = build_api_bank_dialogue(document.path, tuple(turns), level=2 if uses_search else 1)
    entry = LoadedDialogue(
        dialogue=replace(dialogue, toolset="api-bank/assistant"),
        file=document.path,
        line=document.line_lookup(rows[0][0], locations),
        complete=complete,
        origin=API_BANK,
    )
    document.result.entries.append(entry)


def build_api_bank_dialogue(path: Path, turns: tuple[Turn, ...], level: int) -> Dialogue:
    """Build a dialogue of level 1, where the tools are given, or of level 2, where the model must search for them."""
    tools = called_tools(turns) if level == 1 else (SEARCH,)
    return Dialogue(id=id_from_path(path), turns=turns, tools=tools, toolset="assistant", group=f"level-{level}")


def read_api_bank_turn(row: dict[str, Any], path: Path, line: int) -> Turn:
    """Read one row of a level-1 or level-2 file."""
    match row | {"role": str(row.get("role")).strip().lower()}:
        case {"role": "user", "text": str(text)}:
            return UserTurn(text)
        case {"role": "ai", "text": str(text)}:
            return AssistantMessage(text)
        case {"role": "api", "api_name": name, "result": record}:
            return _read_call(name, record, path, line)
    raise FileError(path, "a turn needs the role User or AI with text, or API with api_name and result", line)


def read_api_bank_sample(number: int, row: dict[str, Any], path: Path, line: int) -> Dialogue:
    """Read one row of the level-3 file."""
    match row:
        case {"requirement": str(request), "response": str(response), "apis": list(apis)} if all(
            isinstance(api, dict) for api in apis
        ):
            calls = [_read_call(api.get("api_name"), api.get("output"), path, line) for api in apis]
            turns: tuple[Turn, ...] = (UserTurn(request.strip()), *calls, AssistantMessage(response))
            return Dialogue(id=sample_id(number), turns=turns, tools=(SEARCH,), toolset="planner", group="level-3")
    raise FileError(path, "a sample needs requirement, response and a list of apis", line)


def sample_id(number: int) -> str:
    """The dialogue id of a level-3 sample."""
    return f"level-3-{number}"


def _read_call(name: Any, record: Any, path: Path, line: int) -> ToolCalls:
    match name, record:
        case str(), {"input": dict() | None as arguments, "output": output}:
            result = ToolResult(output, error=record.get("exception"), origin="recorded")
            return ToolCalls((Call(name, arguments or {}),), (result,))
    raise FileError(path, "a call needs an api_name and a result with input and output", line)
