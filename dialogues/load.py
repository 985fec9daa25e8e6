"""Loading dialogues from a file or a folder: detecting each file's format, and checking the set as a whole."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from .document import Document, locate_items, normalized_keys, parse_json_document, parse_yaml_document
from .errors import FileError
from .files import read_text, skip_space
from .load_result import LoadedDialogue, LoadResult, Recording, TooManyProblems
from .readers.api_bank import is_api_bank, read_api_bank
from .readers.chat_log import is_chat_log, is_message, read_chat_log
from .readers.conversation import Conversation, add_conversations
from .readers.native import FORMAT_VERSION, read_native
from .readers.table import find_csv_header, has_table_columns, parse_csv_document, parse_workbook, read_table
from .readers.traces import is_trace, read_traces
from .types import Dialogue
from .untrusted import MAX_DIALOGUE_BYTES, MAX_STEPS

_YAML_SUFFIXES = (".yaml", ".yml")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_CSV_SUFFIXES = (".csv", ".tsv")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_NUMBERS = "a Numbers file is not read; export it to Excel or CSV"
_UNKNOWN_FORMAT = (
    f"a dialogue file needs `version: {FORMAT_VERSION}` and a list of `dialogues`, or the `messages` of a chat log, "
    "or API-Bank's turns, or the columns request, api and arguments"
)
_PROMPT_ROWS = "rows of input and output are finished prompts, not dialogues; only `goldcall train` reads them"


def read_dialogues(path: Path) -> list[Dialogue]:
    """Return the dialogues of a file or a folder. Raises `FileError` with the line and cause of the first problem."""
    return [entry.dialogue for entry in load_dialogues(path).entries_or_raise()]


def load_dialogues(path: Path, exclude: Iterable[Path | str] = ()) -> LoadResult:
    """Read a file or a folder, collecting every problem instead of stopping at the first."""
    result = LoadResult()
    is_folder = os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises if the name is too long)
    try:
        listing = _list_folder(path, exclude) if is_folder else []
        for file in filter(_is_dialogue_file, listing) if is_folder else [path]:
            with result.collect_errors():
                _load_file(file, result, in_folder=is_folder)
        for file in listing:
            if file.suffix.lower() == ".numbers":
                result.notes.append(FileError(file, _NUMBERS))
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
    return _to_recordings(result), result.notes


def parse_recording(messages: Sequence[Any], id_: str, path: Path, line: int = 1) -> Recording:
    """For a benchmark's importer: a conversation from its messages, which lie at that line of that file."""
    document = Document(path, [messages], lambda _: line, LoadResult(as_recorded=True))
    add_conversations(document, [Conversation((0,), locate_items(list(messages), (0,)), id_)])
    return _to_recordings(document.result)[0]


def _to_recordings(result: LoadResult) -> list[Recording]:
    _drop_overlong(result)
    if result.problems:
        raise result.problems[0]
    if written := next((entry for entry in result.entries if not entry.is_log), None):
        raise FileError(written.file, "this holds gold dialogues, not recorded conversations; give it as --suite")
    return [Recording(entry.dialogue, entry.definitions) for entry in result.entries]


def dialogue_files(path: Path, exclude: Iterable[Path | str] = ()) -> list[Path]:
    """List the dialogue files directly inside a folder, or just `path` if it is a file."""
    return list(filter(_is_dialogue_file, _list_folder(path, exclude))) if path.is_dir() else [path]


def _is_dialogue_file(path: Path) -> bool:
    return (
        path.suffix.lower() in (*_YAML_SUFFIXES, *_JSON_SUFFIXES, *_CSV_SUFFIXES, *_WORKBOOK_SUFFIXES)
        and path.is_file()
    )


def _list_folder(folder: Path, exclude: Iterable[Path | str]) -> list[Path]:
    """List a folder by name, without hidden files, Excel's lock files, tool definitions and schemas."""
    excluded = {Path(path).resolve() for path in exclude}
    try:
        paths = sorted(folder.iterdir(), key=lambda path: path.name)
    except OSError as error:
        raise FileError(folder, error.strerror or str(error)) from None
    return [
        path
        for path in paths
        if not path.name.lower().startswith((".", "~$", "apis."))
        and not path.name.lower().endswith(".schema.json")
        and path.resolve() not in excluded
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
    if any({"turns", "dialogues"}.intersection(normalized_keys(value)) for value in values):
        result.formats[path] = "goldcall's own format"
        read_native(document, rows)
    elif any(map(is_trace, values)):
        result.formats[path] = "traces"
        read_traces(document, rows)
    elif any(map(is_api_bank, values)):
        result.formats[path] = "API-Bank's format"
        read_api_bank(document, rows)
    elif any(isinstance(value, dict) and has_table_columns(value) for value in values):
        result.formats[path] = "a table"
        read_table(document, rows)
    elif any(is_chat_log(value) or is_message(value) for value in values):
        result.formats[path] = "a chat log"
        read_chat_log(document)
    elif any("version" in normalized_keys(value) for value in values):
        read_native(document, rows)  # it says what is missing
    elif len(result.problems) > problems_before:
        return  # the syntax errors already explain it
    elif in_folder and values in ([], [None]):
        result.notes.append(FileError(path, "the file is empty"))  # one of API-Bank's files is
    elif not rows:
        raise document.error((), "the file holds no rows")
    else:
        keys = ", ".join(normalized_keys(values[0])[:8])
        cause = _PROMPT_ROWS if is_prompt_row(values[0]) else _UNKNOWN_FORMAT
        raise document.error(rows[0][0], f"{cause}; this one has {keys}" if keys else cause)


def is_prompt_row(row: Any) -> bool:
    """Whether a row is a finished prompt with its completion, as in API-Bank's training files."""
    has_texts = isinstance(row, dict) and all(isinstance(row.get(key), str) for key in ("input", "output"))
    return has_texts and not (has_table_columns(row) or is_chat_log(row))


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
        dialogue = replace(entry.dialogue, cued=False)
        if not entry.lists_tools and not dialogue.tools:
            dialogue = replace(dialogue, tools=tuple(sorted(tools_by_toolset[dialogue.toolset])))
        prepared.append(dataclasses.replace(entry, dialogue=dialogue))
    return prepared
