"""Finding a suite's dialogue files, and telling their formats apart."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from .chat_logs import is_log, is_message, read_logs
from .csv_source import csv_source, find_header
from .errors import FileError
from .files import read_text, skip_space
from .findings import Entry, Overrun, Scan
from .json_source import json_source
from .limits import MAX_DIALOGUE_BYTES, MAX_STEPS
from .own_format import VERSION, read_own
from .readers.api_bank import is_api_bank, read_api_bank
from .source import Source, keys_of
from .tables import is_table_row, read_table
from .types import Dialogue
from .yaml_source import yaml_source

_YAML, _JSON, _CSV = (".yaml", ".yml"), (".json", ".jsonl", ".ndjson"), (".csv", ".tsv")
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_UNKNOWN = (
    f"a dialogue file needs `version: {VERSION}` and a list of `dialogues`, or the `messages` of a chat log, "
    "or API-Bank's turns, or the columns request, api and arguments"
)


def dialogue_files(path: Path, apart: Iterable[Path | str] = ()) -> list[Path]:
    """A file itself, or the dialogue files that lie directly in a folder, less those in `apart`."""
    if not path.is_dir():
        return [path]
    return [each for each in _listed(path, apart) if each.suffix.lower() in (*_YAML, *_JSON, *_CSV) and each.is_file()]


def _listed(folder: Path, apart: Iterable[Path | str]) -> list[Path]:
    others = {Path(each).resolve() for each in apart}
    try:
        paths = sorted(folder.iterdir(), key=lambda each: each.name)
    except OSError as error:
        raise FileError(folder, error.strerror or str(error)) from None
    return [
        each
        for each in paths
        if not (name := each.name.lower()).startswith((".", "~$", "apis."))  # ~$ is Excel's lock
        and not name.endswith(".schema.json")
        and each.resolve() not in others
    ]


def read_dialogues(path: Path) -> list[Dialogue]:
    """The dialogues of a file in any format. Raises `FileError`, with the line and cause of the first problem."""
    return [entry.dialogue for entry in scan(path).sound()]


def scan(path: Path, apart: Iterable[Path | str] = ()) -> Scan:
    """Read a file or a folder, going on past each problem."""
    found, apart, is_folder = Scan(), list(apart), os.path.isdir(path)  # noqa: PTH112 (it takes a name of any length)
    try:
        for file in dialogue_files(path, apart) if is_folder else [path]:
            with found.trying():
                _read(file, found, among_others=is_folder)
        for each in _listed(path, apart) if is_folder else ():
            if each.suffix.lower() in _WORKBOOKS:
                found.notes.append(FileError(each, "a workbook is not read; save it as CSV UTF-8"))
    except FileError as error:
        found.problems.append(error)
    if not found.entries and not found.problems:
        where = " (folders inside it are not read)" * is_folder
        found.problems.append(FileError(path, f"no dialogues here{where}; docs/dialogues.md describes the formats"))
    _check_ids(found)
    _drop_overlong(found)
    if any(entry.dialogue.no_calls for entry in found.entries):
        found.entries = _with_a_real_choice(found.entries)
    return found


def _read(path: Path, found: Scan, among_others: bool) -> None:
    before = len(found.problems)
    source = _source(path, found)
    rows = list(source.rows())
    values = [value for _, value in rows]
    if any({"turns", "dialogues"} & {*keys_of(value)} for value in values):
        found.formats[path] = "goldcall's own format"
        read_own(source, rows)
    elif any(map(is_api_bank, values)):
        found.formats[path] = "API-Bank's format"
        read_api_bank(source, rows)
    elif any(isinstance(value, dict) and is_table_row(value) for value in values):
        found.formats[path] = "a table"
        read_table(source, rows)
    elif any(is_log(value) or is_message(value) for value in values):
        found.formats[path] = "a chat log"
        read_logs(source)
    elif any("version" in keys_of(value) for value in values):
        read_own(source, rows)
    elif len(found.problems) == before and among_others and values in ([], [None]):
        found.notes.append(FileError(path, "the file is empty"))  # as one of API-Bank's is
    elif len(found.problems) == before:
        keys = ", ".join(keys_of(values[0])[:8]) if values else ""
        cause = _UNKNOWN + f"; this one has {keys}" * bool(keys) if rows else "the file holds no rows"
        raise source.error(rows[0][0] if rows else (), cause)


def _source(path: Path, found: Scan) -> Source:
    """The suffix decides only where the text leaves it open."""
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        raise FileError(path, "a workbook cannot be read; save it as CSV UTF-8")
    text = read_text(path, MAX_DIALOGUE_BYTES)
    bracketed = text.startswith(("{", "["), skip_space(text, 0))
    if suffix in _YAML:
        return (json_source if bracketed and _is_json(text, path) else yaml_source)(text, path, found)
    if not bracketed and (suffix in _CSV or find_header(text)):
        return csv_source(text, path, found)
    if suffix in _CSV and find_header(text):  # under a title in brackets
        return csv_source(text, path, found)
    return json_source(text, path, found) if bracketed or suffix in _JSON else yaml_source(text, path, found)


def _is_json(text: str, path: Path) -> bool:
    try:
        return not json_source(text, path, Scan()).found.problems
    except Overrun:
        return False


def _check_ids(found: Scan) -> None:
    first: dict[str, Entry] = {}
    for entry in found.entries:
        earlier = first.setdefault(entry.dialogue.id, entry)
        if earlier is not entry:
            where = f"{earlier.file.name}, " * (earlier.file != entry.file) + f"line {earlier.line(None)}"
            cause = f"an earlier dialogue ({where}) already has the id {entry.dialogue.id}"
            found.problems.append(FileError(entry.file, cause, entry.line(None)))


def _drop_overlong(found: Scan) -> None:
    entries, found.entries = found.entries, []
    for entry in entries:
        if (turns := len(entry.dialogue.turns)) > MAX_STEPS:
            found.problems.append(entry.error(f"it has {turns:,} turns, and the limit is {MAX_STEPS:,}; split it"))
        else:
            found.entries.append(entry)


def _with_a_real_choice(entries: list[Entry]) -> list[Entry]:
    """To make no call is only a test if there is something to call, and the prompt never says when a call is due."""
    used: dict[str, set[str]] = {}
    for entry in entries:
        used.setdefault(entry.dialogue.toolset, set()).update(entry.dialogue.tools)
    settled = []
    for entry in entries:
        dialogue = replace(entry.dialogue, cued=False)
        if not entry.offers and not dialogue.tools:
            dialogue = replace(dialogue, tools=tuple(sorted(used[dialogue.toolset])))
        settled.append(dataclasses.replace(entry, dialogue=dialogue))
    return settled
