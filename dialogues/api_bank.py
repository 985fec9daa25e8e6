"""Reading API-Bank's files in their original layout."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from .errors import FileError
from .files import read_json, read_rows
from .readers.api_bank import (
    LEVEL_2_FOLDER,
    build_api_bank_dialogue,
    read_api_bank_sample,
    read_api_bank_turn,
    sample_id,
)
from .types import Dialogue, ToolCalls

_FOLDERS = {1: "lv1-lv2-samples/level-1-given-desc", 2: f"lv1-lv2-samples/{LEVEL_2_FOLDER}"}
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
            return [read_api_bank_sample(number, row, path, line) for number, (line, row) in enumerate(read_rows(path))]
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


def _conversation(path: Path, level: int) -> Dialogue:
    return build_api_bank_dialogue(
        path, tuple(read_api_bank_turn(row, path, line) for line, row in read_rows(path)), level
    )
