"""The reader of tables with a request, an API and arguments in each row: CSV, a workbook, or such rows in JSON."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from operator import eq
from pathlib import Path
from typing import Any, NamedTuple

from ..document import Document, LoadedDialogue, LoadResult, Location, Row, first_duplicate, id_from_path, normalize_id
from ..errors import FileError
from ..files import check_size, read_bytes
from ..literals import LiteralError, read_keywords, read_names, read_output
from ..parsers import parse_plain_scalar
from ..types import DEFAULT_TOOLSET, NO_CALL_REPLY, AssistantMessage, Dialogue, ToolCalls, Turn, UserTurn, called_tools
from ..untrusted import MAX_YAML_CSV_BYTES
from .checks import REPLY_CHECK_KEYS, check_placement, complete_checks, read_reply_checks
from .native import read_call_turn, unique_names

_SETTINGS = ("group", "tags", "tools", "system", "forbid", "allow", "ordered", "state")
"""The columns that hold for a whole dialogue."""
_PLAIN_COLUMNS = ("id", *_SETTINGS, "result", "error", "accept", "optional", "match", *REPLY_CHECK_KEYS)
_HEADINGS = {
    "request": ("request", "user", "query", "prompt", "question", "utterance", "user request", "user message", "input"),
    "api": ("api", "api name", "tool", "tool name", "function", "function name", "call"),
    "arguments": ("arguments", "args", "parameters", "params"),
    "say": ("say", "reply"),
    **{column: (column.replace("_", " "),) for column in _PLAIN_COLUMNS},
}
_COLUMNS = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_ARGUMENT_HEADING = re.compile(rf"\s*(?:{'|'.join(_HEADINGS['arguments'])})\.(.*\S)\s*", re.IGNORECASE)
_NO_CALL = ("none", "no call", "no_call", "-")

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 30
_QUOTING_HINT = 'put a cell that holds the separator in double quotes, and write each " within it twice'


@lru_cache(maxsize=1024)
def _column_name(heading: str) -> str | None:
    """Map a heading such as "Expected Tool" to its column, or to None if it is unknown."""
    if argument := _ARGUMENT_HEADING.fullmatch(heading):
        return f"arguments.{argument[1]}"
    words = " ".join(re.split(r"[\s_-]+", heading.strip(" \t\xa0\ufeff").lower()))
    return _COLUMNS.get(re.sub("^(?:expected|gold) ", "", words))


def _has_columns(headings: Iterable[str]) -> bool:
    return {"request", "api"} <= set(map(_column_name, headings))


def is_table_row(row: Any) -> bool:
    return isinstance(row, dict) and _has_columns(row)


# CSV


class CsvHeader(NamedTuple):
    line: int
    delimiter: str


def find_csv_header(text: str) -> CsvHeader | None:
    """Find the first line that names the request and api columns. Anything above it is a title."""
    for number, line in enumerate(text.split("\n", _MAX_TITLE_LINES)[:_MAX_TITLE_LINES], 1):
        for delimiter in _DELIMITERS:
            if len(line) < 100_000 and _has_columns(next(_csv_reader(line, delimiter, strict=False), [])):
                return CsvHeader(number, delimiter)
    return None


def parse_csv_document(text: str, path: Path, result: LoadResult) -> Document:
    """Parse CSV into one mapping from headings to cells for each row."""
    check_size(len(text), path, MAX_YAML_CSV_BYTES)
    if not (header := find_csv_header(text)):
        first = next((line for line in text.split("\n") if line.strip()), "")
        cause = "no line names the columns request, api and arguments"
        raise FileError(path, f"{cause}; the first is {first[:100]!r}" if first else "the file is empty", 1)
    return _build_document(_csv_records(text, header, path, result), path, result)


def _build_document(numbered_records: Iterable[tuple[int, list[str]]], path: Path, result: LoadResult) -> Document:
    """The first record is the header."""
    records = iter(numbered_records)
    header_line, headings = next(records, (1, []))
    columns = list(map(_column_name, headings))
    if duplicate := first_duplicate(filter(None, columns)):
        both = " and ".join(heading for heading in headings if _column_name(heading) == duplicate)
        raise FileError(path, f"the columns {both} could each be the {duplicate}; rename one", header_line)
    keys = [heading.strip() or f"number {number}" for number, heading in enumerate(headings, 1)]
    required = {key: "" for key, column in zip(keys, columns, strict=True) if column in ("request", "api")}
    rows: list[dict[str, str]] = []
    lines: list[int] = []
    for line, cells in records:
        closes_fence = cells == ["```"]  # the Markdown fence's opening passed for a title
        repeats_header = len(cells) == len(columns) and all(map(eq, map(_column_name, cells), columns))
        if closes_fence or repeats_header or all(map(_is_blank, cells)):
            continue
        if not all(map(_is_blank, cells[len(keys) :])):
            result.report(FileError(path, f"{len(cells)} cells under {len(keys)} headings; {_QUOTING_HINT}", line))
            continue
        rows.append(required | dict(zip(keys, cells, strict=False)))
        lines.append(line)
    return Document(path, rows, lambda location: lines[int(location[0])] if location else header_line, result)


def _csv_reader(text: str, delimiter: str, strict: bool = True) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_YAML_CSV_BYTES))
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _csv_records(text: str, header: CsvHeader, path: Path, result: LoadResult) -> Iterator[tuple[int, list[str]]]:
    """Yield the line and cells of each record from the header on, and report records with bad quoting."""
    text = text.split("\n", header.line - 1)[-1]
    delimiter = re.escape(header.delimiter)
    # Spaces after a cell's closing quote would be an error. Whole cells are matched, so their contents are untouched.
    text = re.sub(rf'(?m)((?:^|(?<={delimiter})) *"(?:[^"]|"")*+") *(?={delimiter}|$)', r"\1", text)
    reader = _csv_reader(text, header.delimiter)
    while True:
        line = header.line + reader.line_num
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            unclosed = "end of data" in str(error)
            cause = "a quote never closes" if unclosed else f"the quotes do not enclose whole cells; {_QUOTING_HINT}"
            result.report(FileError(path, cause, line))


# Workbooks


def parse_workbook(path: Path, result: LoadResult) -> list[Document]:
    """Parse each sheet that has the columns. Its cells are read as the text that a CSV file would hold."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path, MAX_YAML_CSV_BYTES)))
        names = workbook.sheet_names
        sheets = {name: workbook.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names}
    except CalamineError as error:
        raise FileError(path, f"the workbook cannot be read: {error}") from None
    tables = {}
    for name, rows in sheets.items():
        records = [(number, [*map(_cell_text, row)]) for number, row in enumerate(rows, 1)]
        if header := next((number for number, cells in records[:_MAX_TITLE_LINES] if _has_columns(cells)), None):
            tables[name] = records[header - 1 :]
        elif rows:
            result.notes.append(FileError(path, f"the sheet {name} is not read: it has no columns request and api"))
    # The sheet's name goes into messages and default ids, which would otherwise be the same for each sheet.
    paths = {name: path.with_stem(f"{path.stem}-{name.replace('/', '-')}") for name in tables if len(tables) > 1}
    return [_build_document(records, paths.get(name, path), result) for name, records in tables.items()]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return f"{cell:.15g}"  # the digits that a spreadsheet keeps and shows
    return cell.isoformat() if isinstance(cell, datetime) else str(cell)


# Rows to dialogues


@dataclass
class _TableDialogue:
    """A dialogue that is being built from consecutive rows."""

    location: Location
    cells: dict[str, Any]
    """Its first row's cells, and any settings that later rows added."""
    turns: list[Turn] = field(default_factory=list)
    locations: list[Location] = field(default_factory=list)
    complete: bool = True
    last_request: str | None = None

    def add_turn(self, turn: Turn, location: Location) -> None:
        self.turns.append(turn)
        self.locations.append(location)

    def is_continued_by(self, cells: dict[str, Any]) -> bool:
        return bool(cells["id"] == self.cells.get("id")) if "id" in cells else "request" not in cells


def read_table(document: Document, rows: Sequence[Row]) -> None:
    """Read rows as dialogues. A row with the id of the row above, or with no id and no request, continues it."""
    _check_columns(document, rows)
    drafts: list[_TableDialogue] = []
    without_request: list[Location] = []
    for location, row in rows:
        problems_before = document.problem_count
        with document.result.collect_errors():
            cells = _read_cells(document, row, location)
            if not (drafts and drafts[-1].is_continued_by(cells)):
                drafts.append(_TableDialogue(location, cells))
            elif "id" not in cells:
                without_request.append(location)
            _add_row(document, drafts[-1], cells, location)
        if drafts and document.problem_count > problems_before:
            drafts[-1].complete = False
    if without_request:
        cause = f"a row with no request is a further call of the row above ({len(without_request):,} in all)"
        document.note(without_request[0], cause)
    for number, draft in enumerate(drafts, 1):
        _add_dialogue(document, draft, f"{id_from_path(document.path)}-{number}")


def _add_dialogue(document: Document, draft: _TableDialogue, default_id: str) -> None:
    cells, state = draft.cells, {}
    if (ordered := str(cells.get("ordered", False)).lower()) not in ("true", "yes", "false", "no"):
        document.report(draft.location, "ordered must be true or false")
    with document.result.collect_errors():
        state = _read_mapping(document, cells, "state", draft.location)
    dialogue = Dialogue(
        id=cells.get("id", default_id),
        turns=tuple(draft.turns),
        tools=unique_names(read_names(cells.get("tools", ""))) or called_tools(draft.turns),
        toolset=DEFAULT_TOOLSET,
        group=cells.get("group", ""),
        tags=tuple(read_names(cells.get("tags", ""))),
        system=str(cells.get("system", "")),
        forbid=unique_names(read_names(cells.get("forbid", ""))),
        allow=unique_names(read_names(cells.get("allow", ""))),
        ordered=ordered in ("true", "yes"),
        state=state,
    )
    check_placement(document, draft.turns, draft.locations)
    dialogue = complete_checks(document, dialogue, draft.location)
    line = document.line_lookup(draft.location, draft.locations)
    entry = LoadedDialogue(dialogue, document.path, line, complete=draft.complete, lists_tools="tools" in cells)
    document.result.entries.append(entry)


def _check_columns(document: Document, rows: Sequence[Row]) -> None:
    """Note unknown columns, or refuse them if they may hold the arguments."""
    mappings = [row for _, row in rows if isinstance(row, dict)]
    unknown = dict.fromkeys(key for row in mappings for key in row if not _column_name(key) and not _is_blank(row[key]))
    if not unknown:
        return
    if not any((_column_name(key) or "").startswith("arguments") for row in mappings for key in row):
        fix = f"name it arguments if it holds them all, or arguments.{next(iter(unknown))} if it holds one"
        raise document.error((), f"there is no arguments column, and it is unclear what {', '.join(unknown)} is; {fix}")
    document.note((), f"these columns are not read: {', '.join(unknown)}")


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _read_cells(document: Document, row: Any, location: Location) -> dict[str, Any]:
    """Return a row's non-blank cells by column name."""
    if not isinstance(row, dict):
        raise document.error(location, "a row must be an object with a request, an api and its arguments")
    cells = {}
    for heading, cell in row.items():
        if (column := _column_name(heading)) and not _is_blank(cell):
            if column in cells:
                raise document.error(location, f"two keys could each be the {column}; rename one")
            cells[column] = cell.strip() if isinstance(cell, str) else cell
    return cells | {key: str(normalize_id(cells[key])) for key in ("id", "group") if key in cells}


def _add_row(document: Document, draft: _TableDialogue, cells: dict[str, Any], location: Location) -> None:
    for key in _SETTINGS:
        if key in cells and draft.cells.setdefault(key, cells[key]) != cells[key]:
            raise document.error(location, f"{key} is not that of the dialogue's first row; a dialogue has one")
    if any(isinstance(cells.get(key), dict | list) for key in ("request", "api", "say")):
        raise document.error(location, "request, api and say must be text")
    request = str(cells.get("request", ""))
    repeats_request = request == draft.last_request and isinstance(draft.turns[-1], ToolCalls)
    if request and not repeats_request:
        draft.add_turn(UserTurn(request), location)
        draft.last_request = request
    if not draft.turns:
        raise document.error(location, "the request is empty")
    if "api" not in cells:
        raise document.error(location, "the api is empty; write none if the right answer is to make no call")

    previous, no_call = draft.turns[-1], str(cells["api"]).lower() in _NO_CALL
    follows_no_call = isinstance(previous, AssistantMessage) and previous.no_call
    if follows_no_call or (no_call and not isinstance(previous, UserTurn)):
        raise document.error(location, "a request with the api none can have no other row")
    call = _to_native_call(document, cells, location)
    texts = {key: _split_texts(cells.get(key)) for key in ("contains", "not_contains")}
    checks = read_reply_checks(document, cells | texts, location)
    if no_call:
        if any(value for key, value in call.items() if key != "call"):
            raise document.error(location, "a row with the api none takes no arguments and no result")
        draft.add_turn(AssistantMessage(str(cells.get("say", NO_CALL_REPLY)), no_call=True, checks=checks), location)
        return
    draft.add_turn(read_call_turn(document, call, location), location)
    if "say" in cells:
        draft.add_turn(AssistantMessage(str(cells["say"]), checks=checks), location)
    elif checks:  # later turns need some reply in their history
        draft.add_turn(AssistantMessage(", ".join(checks.contains) or "Done.", checks=checks), location)


def _split_texts(cell: Any) -> Any:
    """A JSON list, or texts between semicolons, line breaks, or commas that a space follows, unlike that of 5,000."""
    if not isinstance(cell, str):
        return cell
    if isinstance(parsed := _parse_cell(cell), list):
        return parsed
    return [text.strip() for text in re.split(r"[;\n]|, ", cell) if text.strip()]


def _to_native_call(document: Document, cells: dict[str, Any], location: Location) -> dict[str, Any]:
    """Rewrite a row's cells as a call turn of goldcall's own format."""
    call: dict[str, Any] = {"call": str(cells["api"]), "optional": read_names(cells.get("optional", ""))}
    call |= {key: _read_mapping(document, cells, key, location) for key in ("arguments", "accept", "match")}
    for column, cell in cells.items():
        if (name := column.removeprefix("arguments.")) != column:
            if name in call["arguments"]:
                raise document.error(location, f"the argument {name} is given twice")
            call["arguments"][name] = _parse_argument_cell(cell)
    if "result" in cells:
        call["result"] = _parse_cell(cells["result"])
    if "error" in cells:
        call["error"] = str(cells["error"])
    return call


def _read_mapping(document: Document, cells: dict[str, Any], key: str, location: Location) -> dict[str, Any]:
    try:
        return read_keywords(cells.get(key))
    except LiteralError as error:
        hint = """write {"city": "Paris"} or city='Paris'""" if key == "arguments" else "write a JSON object"
        raise document.error(location, f"the {key} cannot be read: {error}; {hint}") from None


def _parse_cell(cell: Any) -> Any:
    """Interpret a cell as JSON, a number, a boolean or text. `null` stays text: an empty cell leaves a value out."""
    if not isinstance(cell, str):
        return cell
    if cell.startswith(("{", "[")):
        return read_output(cell)
    return cell if (value := parse_plain_scalar(cell)) is None else value


def _parse_argument_cell(cell: Any) -> Any:
    """Keep text such as the version 1.10, which as a float would be 1.1. A numeric parameter still converts it."""
    value = _parse_cell(cell)
    return cell if isinstance(value, float) and isinstance(cell, str) and str(value) != cell else value
