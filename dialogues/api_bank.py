"""Reading API-Bank's files in their original layout."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from .errors import FileError
from .files import read_json, read_rows
from .findings import Entry, called, stem_of
from .source import Row, Source, keys_of
from .types import SEARCH, AssistantMessage, Call, Dialogue, ToolCalls, ToolResult, Turn, UserTurn

API_BANK = "in API-Bank's format"
"""The `origin` of an entry that was read from such a file."""

_FOLDERS = {1: "lv1-lv2-samples/level-1-given-desc", 2: "lv1-lv2-samples/level-2-toolsearcher"}
_PROMPTS = {
    1: ("level-1-api.json", "level-1-response.json"),
    2: ("level-2-api.json", "level-2-response.json"),
    3: ("level-3-batch-inf.json", "level-3-batch-inf-response.json"),
}


@dataclass(frozen=True)
class ApiBankData:
    """A folder of API-Bank's data. Calls and results are as recorded, defects included."""

    root: Path

    def dialogues(self, level: int) -> list[Dialogue]:
        """A level's dialogues. The id is the file's stem, or `level-3-N` for sample N."""
        if level == 3:
            path = self.root / "test-data" / "level-3.json"
            return [_sample(number, row, path, line) for number, (line, row) in enumerate(read_rows(path))]
        folder = self.root / _FOLDERS[level]
        paths = sorted(folder.glob("[!.]*.jsonl"), key=lambda path: path.name)  # Windows would sort without case
        if not paths:
            raise FileError(folder, "no dialogue files here")
        return [_conversation(path, level) for path in paths]

    def table(self, name: str) -> Any:
        return read_json(self.root / "init_database" / f"{name}.json")

    def prompts(self, level: int) -> dict[tuple[str, int], str]:
        """The paper's ready-made prompts, by dialogue id and step id."""
        prompts = {}
        for path, line, row in self._prompt_rows(level):
            try:
                if level == 3:  # a reply's row carries the id of the call before it
                    place = (sample_id(row["sample_id"]), row["api_id"] + (path.name == _PROMPTS[3][1]))
                else:
                    place = (stem(row["file"]), row["id"])
                prompts[place] = row["instruction"] + row["input"]
            except KeyError as error:
                raise FileError(path, f"the prompt has no {error}", line) from None
            except (TypeError, AttributeError):
                raise FileError(path, "a field of the prompt has the wrong type", line) from None
        return prompts

    @cached_property
    def descriptions(self) -> Mapping[str, dict[str, Any]]:
        """The descriptions that models were shown at levels 1 and 2, by API name."""
        lines = {
            text: (path, line)
            for level in (1, 2)
            for path, line, row in self._prompt_rows(level)
            for text in str(row.get("instruction")).split("\n")
            if text.startswith("{")
        }
        found = {}
        for text, (path, line) in lines.items():
            try:
                description = json.loads(text)
                found[description["name"]] = description
            except (ValueError, KeyError, TypeError):
                raise FileError(path, "the prompt holds an API description that cannot be read", line) from None
        return found

    def _prompt_rows(self, level: int) -> Iterator[tuple[Path, int, dict[str, Any]]]:
        for name in _PROMPTS[level]:
            path = self.root / "test-data" / name
            yield from ((path, line, row) for line, row in read_rows(path))


def sample_id(number: int) -> str:
    """The dialogue id of a level-3 sample."""
    return f"level-3-{number}"


def stem(file: str) -> str:
    """The dialogue id of a level-1 or level-2 file."""
    return file.removesuffix(".jsonl")


def original_ids(dialogue: Dialogue) -> list[tuple[int, ...]]:
    """The original's step ids for each of `dialogue.steps`.

    At levels 1 and 2, call k is step 2k and whatever follows it is step 2k+1, so a call straight after a call has two
    ids. Its own comes first.
    """
    if dialogue.group == "level-3":
        return [(number,) for number in range(len(dialogue.steps))]
    ids: list[tuple[int, ...]] = []
    calls = 0
    for index in dialogue.steps:
        follows_call = (2 * calls - 1,) if index and isinstance(dialogue.turns[index - 1], ToolCalls) else ()
        is_call = isinstance(dialogue.turns[index], ToolCalls)
        ids.append((2 * calls, *follows_call) if is_call else follows_call)
        calls += is_call
    return ids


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
                placed.append((place, _turn(fields, path, source.line(place))))
                continue
            sample = _sample(number, fields, path, source.line(place))
            places = [place, *((*place, "apis", at) for at in range(len(sample.calls))), place]
            sample = replace(sample, id=f"{stem_of(path)}-{number}", toolset="api-bank/planner")
            found.entries.append(Entry(sample, path, source.lines(place, places), origin=API_BANK))
    if turns := tuple(turn for _, turn in placed):
        whole = len(found.problems) == before
        if whole and not isinstance(turns[0], UserTurn):
            source.note(placed[0][0], "the dialogue does not start with the user")
        searches = SEARCH in called(turns) or path.resolve().parent.name == Path(_FOLDERS[2]).name
        dialogue = replace(_of_turns(path, turns, 2 if searches else 1), toolset="api-bank/assistant")
        lines = source.lines(rows[0][0], [at for at, _ in placed])
        found.entries.append(Entry(dialogue, path, lines, whole=whole, origin=API_BANK))


def _conversation(path: Path, level: int) -> Dialogue:
    return _of_turns(path, tuple(_turn(row, path, line) for line, row in read_rows(path)), level)


def _of_turns(path: Path, turns: tuple[Turn, ...], level: int) -> Dialogue:
    return Dialogue(stem_of(path), turns, called(turns) if level == 1 else (SEARCH,), "assistant", f"level-{level}")


def _turn(row: dict[str, Any], path: Path, line: int) -> Turn:
    match row | {"role": str(row.get("role")).strip().lower()}:
        case {"role": "user", "text": str(text)}:
            return UserTurn(text)
        case {"role": "ai", "text": str(text)}:
            return AssistantMessage(text)
        case {"role": "api", "api_name": name, "result": record}:
            return _act(name, record, path, line)
    raise FileError(path, "a turn needs the role User or AI with text, or API with api_name and result", line)


def _sample(number: int, row: dict[str, Any], path: Path, line: int) -> Dialogue:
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
