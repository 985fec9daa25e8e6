"""Loading dialogues from a file or a folder: detecting each file's format, and checking the set as a whole."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .document import Document, LoadedDialogue, LoadResult, TooManyProblems, list_keys, normalized_fields
from .errors import FileError, file_errors
from .files import read_text, skip_space
from .parsers import parse_json_document, parse_yaml_document
from .readers.api_bank import is_api_bank, read_api_bank
from .readers.chat_log import is_chat_log, is_message, read_chat_log
from .readers.native import FORMAT_VERSION, is_native, read_native
from .readers.table import find_csv_header, is_table_row, parse_csv_document, parse_workbook, read_table
from .readers.traces import is_trace, read_traces
from .types import Dialogue
from .untrusted import MAX_DIALOGUE_BYTES, MAX_STEPS

_YAML_SUFFIXES = (".yaml", ".yml")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_CSV_SUFFIXES = (".csv", ".tsv")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SUFFIXES = (*_YAML_SUFFIXES, *_JSON_SUFFIXES, *_CSV_SUFFIXES, *_WORKBOOK_SUFFIXES)
_READERS = (
    ("goldcall's own format", is_native, read_native),
    ("traces", is_trace, read_traces),
    ("API-Bank's format", is_api_bank, read_api_bank),
    ("a table", is_table_row, read_table),
    ("a chat log", lambda row: is_chat_log(row) or is_message(row), read_chat_log),
)
"""Each format's name, its test of a row, and its reader. The first that any row passes reads the whole file."""

_NUMBERS = "a Numbers file is not read; export it to Excel or CSV"
_UNKNOWN_FORMAT = (
    f"a dialogue file needs `version: {FORMAT_VERSION}` and a list of `dialogues`, or the `messages` of a chat log, "
    "or API-Bank's turns, or the columns request, api and arguments"
)
_PROMPT_ROWS = "rows of input and output are finished prompts, not dialogues; only `goldcall train` reads them"


@dataclass(frozen=True)
class Recording:
    """A conversation that took place, for `goldcall import`. Its dialogue's turns are what happened, and not gold."""

    dialogue: Dialogue
    definitions: tuple[Any, ...] = ()
    """The tool definitions that were recorded with it."""
    has_ended: bool = False
    """It is known to be whole, even if it ends with a call and no reply."""
    labels: dict[str, Any] | None = None
    """A review that the file holds, such as a judge's verdicts, in the form of `Episode.labels`."""
    gold: Dialogue | None = None
    """The version of the suite's dialogue that it was made on, if the file holds that."""


def read_dialogues(path: Path) -> list[Dialogue]:
    """Return the dialogues of a file or a folder. Raises `FileError` with the line and cause of the first problem."""
    return [entry.dialogue for entry in load_dialogues(path).entries_or_raise()]


def load_dialogues(path: Path, exclude: Iterable[Path | str] = ()) -> LoadResult:
    """Read a file or a folder, collecting every problem instead of stopping at the first."""
    result = LoadResult()
    is_folder = os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises if the name is too long)
    try:
        for file in dialogue_files(path, exclude):
            with result.collect_errors():
                _load_file(file, result, in_folder=is_folder)
        if is_folder:
            result.notes += [FileError(file, _NUMBERS) for file in sorted(path.glob("[!.]*.numbers"))]
    except FileError as error:
        result.problems.append(error)
    if not result.entries and not result.problems:
        hint = " (folders inside it are not read)" if is_folder else ""
        result.problems.append(FileError(path, f"no dialogues here{hint}; docs/dialogues.md describes the formats"))
    _check_unique_ids(result)
    _drop_overlong(result)
    if any(_tests_whether_to_call(entry.dialogue) for entry in result.entries):
        result.entries = _prepare_for_no_call_turns(result.entries)
    return result


def load_recordings(path: Path) -> tuple[list[Recording], list[FileError]]:
    """The conversations in a file or a folder of traces and chat logs, and the warnings. Raises the first problem."""
    result = LoadResult(as_recorded=True)
    for file in dialogue_files(path):
        _load_file(file, result, in_folder=file != path)
    _drop_overlong(result)
    if result.problems:
        raise result.problems[0]
    if written := next((entry for entry in result.entries if not entry.is_log), None):
        raise FileError(written.file, "this holds gold dialogues, not recorded conversations; give it as --suite")
    return [Recording(entry.dialogue, entry.definitions) for entry in result.entries], result.notes


def dialogue_files(path: Path, exclude: Iterable[Path | str] = ()) -> list[Path]:
    """List the dialogue files directly inside a folder, by name, or just `path` if it is no folder.

    Hidden files, Excel's lock files, tool definitions and schemas are left out.
    """
    if not os.path.isdir(path):  # noqa: PTH112
        return [path]
    excluded = {Path(file).resolve() for file in exclude}
    with file_errors(path):
        return [
            file
            for file in sorted(path.iterdir(), key=lambda file: file.name)
            if file.suffix.lower() in _SUFFIXES
            and not file.name.lower().startswith((".", "~$", "apis."))
            and not file.name.lower().endswith(".schema.json")
            and file.is_file()
            and file.resolve() not in excluded
        ]


def _load_file(path: Path, result: LoadResult, in_folder: bool) -> None:
    """Parse a file, and pass it to the reader that its keys call for."""
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        _load_workbook(path, result, in_folder)
        return
    problems_before = len(result.problems)
    document = _parse_file(path, result)
    rows = list(document.rows())
    values = [value for _, value in rows]
    for name, is_row, read in _READERS:
        if any(map(is_row, values)):
            result.formats[path] = name
            read(document, rows)
            return
    if any("version" in normalized_fields(value) for value in values):
        read_native(document, rows)  # it says what is missing
    elif len(result.problems) > problems_before:
        return  # the syntax errors already explain it
    elif in_folder and values in ([], [None]):
        result.notes.append(FileError(path, "the file is empty"))  # one of API-Bank's files is
    elif not rows:
        raise document.error((), "the file holds no rows")
    else:
        keys = list_keys(values[0])
        cause = _PROMPT_ROWS if is_prompt_row(values[0]) else _UNKNOWN_FORMAT
        raise document.error(rows[0][0], f"{cause}; this one has {keys}" if keys else cause)


def is_prompt_row(row: Any) -> bool:
    """Whether a row is a finished prompt with its completion, as in API-Bank's training files."""
    has_texts = isinstance(row, dict) and all(isinstance(row.get(key), str) for key in ("input", "output"))
    return has_texts and not (is_table_row(row) or is_chat_log(row))


def _load_workbook(path: Path, result: LoadResult, in_folder: bool) -> None:
    """In a folder, a workbook may be somebody's notes, or the source of a CSV file beside it."""
    if in_folder and any(path.with_suffix(suffix).exists() for suffix in _CSV_SUFFIXES):
        result.notes.append(FileError(path, "this workbook is not read, since a CSV file has the same name"))
        return
    if not (sheets := parse_workbook(path, result)) and not in_folder:
        raise FileError(path, "no sheet names the columns request, api and arguments")
    for sheet in sheets:
        result.formats[path] = "a table"
        read_table(sheet, list(sheet.rows()))


def _parse_file(path: Path, result: LoadResult) -> Document:
    """Parse a file as JSON, CSV or YAML. The suffix decides only where the text leaves it open."""
    suffix = path.suffix.lower()
    if suffix == ".numbers":
        raise FileError(path, _NUMBERS)
    text = read_text(path, MAX_DIALOGUE_BYTES)
    if text.startswith(("{", "["), skip_space(text, 0)):
        if suffix in _YAML_SUFFIXES and not _is_valid_json(text, path):
            return parse_yaml_document(text, path, result)
        if suffix in _CSV_SUFFIXES and find_csv_header(text):  # the brackets are in a title above the header
            return parse_csv_document(text, path, result)
        return parse_json_document(text, path, result)
    if suffix in _CSV_SUFFIXES or (suffix not in _YAML_SUFFIXES and find_csv_header(text)):
        return parse_csv_document(text, path, result)
    if suffix in _JSON_SUFFIXES:
        return parse_json_document(text, path, result)
    return parse_yaml_document(text, path, result)


def _is_valid_json(text: str, path: Path) -> bool:
    try:
        return not parse_json_document(text, path, LoadResult()).result.problems
    except TooManyProblems:
        return False


def _check_unique_ids(result: LoadResult) -> None:
    first_by_id: dict[str, LoadedDialogue] = {}
    for entry in result.entries:
        first = first_by_id.setdefault(entry.dialogue.id, entry)
        if first is not entry:
            file = "" if first.file == entry.file else f"{first.file.name}, "
            cause = f"an earlier dialogue ({file}line {first.line(None)}) already has the id {entry.dialogue.id}"
            result.problems.append(FileError(entry.file, cause, entry.line(None)))


def _drop_overlong(result: LoadResult) -> None:
    entries, result.entries = result.entries, []
    for entry in entries:
        if (turns := len(entry.dialogue.turns)) > MAX_STEPS:
            result.problems.append(entry.error(f"it has {turns:,} turns, and the limit is {MAX_STEPS:,}; split it"))
        else:
            result.entries.append(entry)


def _tests_whether_to_call(dialogue: Dialogue) -> bool:
    return any(dialogue.wants(index) == "either" for index in (*dialogue.no_calls, *dialogue.reply_checks))


def _prepare_for_no_call_turns(entries: list[LoadedDialogue]) -> list[LoadedDialogue]:
    """Make "no call" turns a real test: no prompt may say when a call is due, and there must be tools to call.

    A dialogue with no tools of its own gets all those that the other dialogues of its toolset have.
    """
    tools_by_toolset: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        if not entry.definitions:  # those tools exist only in that dialogue
            tools_by_toolset[entry.dialogue.toolset].update(entry.dialogue.tools)
    prepared = []
    for entry in entries:
        tools = entry.dialogue.tools
        if not entry.lists_tools and not tools:
            tools = tuple(sorted(tools_by_toolset[entry.dialogue.toolset]))
        prepared.append(entry.with_fields(cued=False, tools=tools))
    return prepared
