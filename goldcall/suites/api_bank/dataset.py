"""API-Bank's data: reading the authors' files, their step ids, and the repairs that its gold calls need."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.apis import Toolset
from goldcall.dialogues import (
    LEVEL_2_FOLDER,
    Call,
    Dialogue,
    FileError,
    ToolCalls,
    Turn,
    UserTurn,
    build_api_bank_dialogue,
    parse_json,
    read_api_bank_sample,
    read_api_bank_turn,
    read_json,
    read_rows,
    sample_id,
)

_DIALOGUE_FOLDERS = {1: "lv1-lv2-samples/level-1-given-desc", 2: f"lv1-lv2-samples/{LEVEL_2_FOLDER}"}
_LEVEL_3_REPLY_PROMPTS = "level-3-batch-inf-response.json"
_PROMPT_FILES = {
    1: ("level-1-api.json", "level-1-response.json"),
    2: ("level-2-api.json", "level-2-response.json"),
    3: ("level-3-batch-inf.json", _LEVEL_3_REPLY_PROMPTS),
}


@dataclass(frozen=True)
class ApiBankFiles:
    """A folder of API-Bank's data. Calls and results are returned as recorded, defects included."""

    root: Path

    def dialogues(self, level: int) -> list[Dialogue]:
        """A level's dialogues. Each id is its file's stem, or `level-3-N` for sample N."""
        if level == 3:
            path = self.root / "test-data" / "level-3.json"
            return [read_api_bank_sample(number, row, path, line) for number, (line, row) in enumerate(read_rows(path))]
        folder = self.root / _DIALOGUE_FOLDERS[level]
        paths = sorted(folder.glob("[!.]*.jsonl"), key=lambda path: path.name)  # on Windows, paths sort without case
        if not paths:
            raise FileError(folder, "no dialogue files here")
        return [_read_conversation(path, level) for path in paths]

    def table(self, name: str) -> Any:
        """The initial state of one of the APIs' tables."""
        return read_json(self.root / "init_database" / f"{name}.json")

    def prompts(self, level: int) -> dict[tuple[str, int], str]:
        """The paper's ready-made prompts, by dialogue id and step id."""
        prompts = {}
        for path, line, row in self._prompt_rows(level):
            try:
                if level != 3:
                    key = (dialogue_id(row["file"]), row["id"])
                else:
                    offset = 1 if path.name == _LEVEL_3_REPLY_PROMPTS else 0  # a reply has the preceding call's id
                    key = (sample_id(row["sample_id"]), row["api_id"] + offset)
                prompts[key] = row["instruction"] + row["input"]
            except KeyError as error:
                raise FileError(path, f"the prompt has no {error}", line) from None
            except (TypeError, AttributeError):
                raise FileError(path, "a field of the prompt has the wrong type", line) from None
        return prompts

    @cached_property
    def descriptions(self) -> Mapping[str, dict[str, Any]]:
        """The API descriptions in the prompts of levels 1 and 2, by API name."""
        instructions = (str(row.get("instruction")) for level in (1, 2) for *_, row in self._prompt_rows(level))
        texts = dict.fromkeys(line for text in instructions for line in text.split("\n") if line.startswith("{"))
        return {description["name"]: description for description in map(parse_json, texts)}

    def _prompt_rows(self, level: int) -> Iterator[tuple[Path, int, dict[str, Any]]]:
        for name in _PROMPT_FILES[level]:
            path = self.root / "test-data" / name
            yield from ((path, line, row) for line, row in read_rows(path))


def _read_conversation(path: Path, level: int) -> Dialogue:
    turns = tuple(read_api_bank_turn(row, path, line) for line, row in read_rows(path))
    return build_api_bank_dialogue(path, turns, level)


def dialogue_id(file_name: str) -> str:
    """The id of the dialogue in a level-1 or level-2 file."""
    return file_name.removesuffix(".jsonl")


def level_of(dialogue: Dialogue) -> int:
    return int(dialogue.group.removeprefix("level-"))


def is_call_step(dialogue: Dialogue, step: int) -> bool:
    return isinstance(dialogue.turns[dialogue.steps[step]], ToolCalls)


def original_ids(dialogue: Dialogue) -> list[tuple[int, ...]]:
    """The ids that the original evaluator gives to each of `dialogue.steps`.

    At levels 1 and 2, call k has the id 2k and whatever follows it has the id 2k+1. So a call that comes straight
    after a call has two ids, of which the even one is listed first.
    """
    if dialogue.group == "level-3":
        return [(number,) for number in range(len(dialogue.steps))]
    ids: list[tuple[int, ...]] = []
    calls = 0
    for index in dialogue.steps:
        after_call = (2 * calls - 1,) if index and isinstance(dialogue.turns[index - 1], ToolCalls) else ()
        if isinstance(dialogue.turns[index], ToolCalls):
            ids.append((2 * calls, *after_call))
            calls += 1
        else:
            ids.append(after_call)
    return ids


# Repairs to the gold calls. Only the corrected rules use them; the original rules see the calls as recorded.

Aliases = Mapping[tuple[str, str], str]
"""Maps an API, and the name that its gold calls give a parameter, to the name that the API declares."""


def find_aliases(dialogues: Iterable[Dialogue], toolsets: Mapping[str, Toolset]) -> Aliases:
    """If a gold call has one undeclared argument and lacks one required one, the first is an alias of the second.

    For example, TimedSwitch declares `name`, and its gold calls write `device_id`.
    """
    aliases = {}
    for dialogue in dialogues:
        for call in dialogue.calls:
            schema = toolsets[dialogue.toolset].apis[call.name].tool.parameters
            undeclared = [name for name in call.arguments if name not in schema["properties"]]
            missing = [name for name in schema["required"] if name not in call.arguments]
            if len(undeclared) == len(missing) == 1:
                aliases[call.name, undeclared[0]] = missing[0]
    return aliases


def resolve_aliases(call: Call, aliases: Aliases) -> Call:
    """Give a call's arguments their declared names, unless it uses both names of one parameter."""
    arguments = {aliases.get((call.name, name), name): value for name, value in call.arguments.items()}
    return replace(call, arguments=arguments) if len(arguments) == len(call.arguments) else call


def repair_gold_calls(dialogue: Dialogue, aliases: Aliases) -> Dialogue:
    """Resolve aliases, drop null arguments, and also accept the whole of a quotation that gold cuts short."""
    user_text = "\n".join(turn.text for turn in dialogue.turns if isinstance(turn, UserTurn))
    turns: list[Turn] = [
        replace(turn, calls=tuple(_repair_call(call, aliases, user_text) for call in turn.calls))
        if isinstance(turn, ToolCalls)
        else turn
        for turn in dialogue.turns
    ]
    return replace(dialogue, turns=tuple(turns))


def repair_dialogue(dialogue: Dialogue, toolsets: Mapping[str, Toolset]) -> Dialogue:
    """Repair one dialogue from a user's file in API-Bank's format."""
    return repair_gold_calls(dialogue, find_aliases([dialogue], toolsets))


def _repair_call(call: Call, aliases: Aliases, user_text: str) -> Call:
    call = resolve_aliases(call, aliases)
    arguments = {name: value for name, value in call.arguments.items() if value is not None}
    accepts = {name: [text] for name, value in arguments.items() if (text := _whole_quotation(value, user_text))}
    return replace(call, arguments=arguments, accepts=accepts)


def _whole_quotation(value: object, user_text: str) -> str | None:
    """The user's whole quotation, if the gold value is that quotation cut off at an apostrophe."""
    if not isinstance(value, str) or f"\"{value}'" not in user_text:
        return None
    quoted = re.search(f'"({re.escape(value)}\'[^"]*)"', user_text)
    return quoted[1] if quoted else None
