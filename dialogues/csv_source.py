"""CSV, as spreadsheets and people write it, as a `Source`."""

import csv
import io
import re
from collections.abc import Iterator
from operator import eq
from pathlib import Path
from typing import Any, NamedTuple

from .errors import FileError
from .files import check_size
from .findings import Scan
from .limits import MAX_YAML_CSV_BYTES
from .source import Source, repeated
from .tables import column_of, is_table_row

_QUOTING = 'put a cell that holds the separator in double quotes, and write each " within it twice'
_DELIMITERS = ",;\t|"
_LONGEST_TITLE = 30  # lines


class _Header(NamedTuple):
    line: int
    delimiter: str


def find_header(text: str) -> _Header | None:
    """The first line that names a request's column and an API's. What stands above it is a title."""
    for number, line in enumerate(text.split("\n", _LONGEST_TITLE)[:_LONGEST_TITLE], 1):
        for delimiter in _DELIMITERS:
            if len(line) < 100_000 and is_table_row(next(_reader(line, delimiter, strict=False), [])):
                return _Header(number, delimiter)
    return None


def csv_source(text: str, path: Path, found: Scan) -> Source:
    """Each row as a mapping from headings to cells."""
    check_size(text, path, MAX_YAML_CSV_BYTES)
    if not (header := find_header(text)):
        first = next((line for line in text.split("\n") if line.strip()), "")
        needs = "no line names the columns request, api and arguments"
        raise FileError(path, f"{needs}; the first is {first[:100]!r}" if first else "the file is empty", 1)
    rows: list[dict[str, str]] = []
    lines: list[int] = []
    records = _records(text, header, path, found)
    headings = next(records, (0, []))[1]
    columns = [column_of(each) for each in headings]
    if twice := repeated(filter(None, columns)):
        both = " and ".join(heading for heading, column in zip(headings, columns, strict=True) if column == twice)
        raise FileError(path, f"the columns {both} could each be the {twice}; rename one", header.line)
    names = [each.strip() or f"number {at + 1}" for at, each in enumerate(headings)]
    required = {name: "" for name, column in zip(names, columns, strict=True) if column in ("request", "api")}
    for line, cells in records:
        if cells == ["```"]:
            continue  # it closes a Markdown fence, whose opening passed for a title
        is_header = len(cells) == len(columns) and all(map(eq, map(column_of, cells), columns))
        if is_header or not any(cell.strip() for cell in cells):
            continue  # files that were joined repeat the header
        if any(cell.strip() for cell in cells[len(names) :]):
            found.report(FileError(path, f"{len(cells)} cells under {len(names)} headings; {_QUOTING}", line))
            continue
        rows.append(required | dict(zip(names, cells, strict=False)))
        lines.append(line)
    return Source(path, rows, lambda place: lines[int(place[0])] if place else header.line, found)


def _reader(text: str, delimiter: str, strict: bool = True) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_YAML_CSV_BYTES))
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _records(text: str, header: _Header, path: Path, found: Scan) -> Iterator[tuple[int, list[str]]]:
    text = text.split("\n", header.line - 1)[-1]
    mark = re.escape(header.delimiter)
    # Spaces after a cell's closing quote would be an error. Whole cells are matched, so their insides are safe.
    text = re.sub(rf'(?m)((?:^|(?<={mark})) *"(?:[^"]|"")*+") *(?={mark}|$)', r"\1", text)
    reader = _reader(text, header.delimiter)
    while True:
        line = header.line + reader.line_num
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            unclosed = "end of data" in str(error)
            cause = "a quote never closes" if unclosed else f"the quotes do not enclose whole cells; {_QUOTING}"
            found.report(FileError(path, cause, line))
