"""Tables with a request, an API and its arguments in each row: CSV, or the same rows in JSON."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from .findings import DEFAULT_TOOLSET, Entry, called, stem_of
from .literals import LiteralError, read_keywords, read_names, read_output
from .own_format import read_call
from .source import Place, Row, Source, as_name
from .types import NO_CALL_REPLY, AssistantMessage, Dialogue, ToolCalls, Turn, UserTurn
from .yaml_source import plain_scalar

_HEADINGS = {
    "request": ("request", "user", "query", "prompt", "question", "utterance", "user request", "user message", "input"),
    "api": ("api", "api name", "tool", "tool name", "function", "function name", "call"),
    "arguments": ("arguments", "args", "parameters", "params"),
    "id": ("id",),
    "group": ("group",),
    "tags": ("tags",),
    "tools": ("tools",),
    "system": ("system",),
    "result": ("result",),
    "error": ("error",),
    "say": ("say", "reply"),
    "accept": ("accept",),
    "optional": ("optional",),
    "match": ("match",),
}
_COLUMNS = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_ONE_ARGUMENT = re.compile(rf"\s*(?:{'|'.join(_HEADINGS['arguments'])})\.(.*\S)\s*", re.IGNORECASE)
_NO_CALL = ("none", "no call", "no_call", "-")


@lru_cache(maxsize=1024)
def column_of(heading: str) -> str | None:
    if one := _ONE_ARGUMENT.fullmatch(heading):
        return f"arguments.{one[1]}"
    words = " ".join(re.split(r"[\s_-]+", heading.strip(" \t\xa0\ufeff").lower()))
    return _COLUMNS.get(re.sub("^(?:expected|gold) ", "", words))


def is_table_row(headings: Any) -> bool:
    return isinstance(headings, dict | list) and {"request", "api"} <= {column_of(str(each)) for each in headings}


@dataclass
class _Draft:
    """A dialogue's rows, as they come."""

    place: Place
    cells: dict[str, Any]
    """Of its first row."""
    turns: list[Turn] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    whole: bool = True
    asked: str | None = None
    """Its latest request."""

    def add(self, turn: Turn, place: Place) -> None:
        self.turns.append(turn)
        self.places.append(place)


def read_table(source: Source, rows: Sequence[Row]) -> None:
    """A row with the id of the row above, or with neither an id nor a request, carries its dialogue on."""
    _check_columns(source, rows)
    drafts: list[_Draft] = []
    unasked: list[Place] = []
    for place, row in rows:
        before = len(source.found.problems)
        with source.found.trying():
            cells = _cells(source, row, place)
            same = drafts and (cells["id"] == drafts[-1].cells.get("id") if "id" in cells else "request" not in cells)
            if not same:
                drafts.append(_Draft(place, cells))
            elif "id" not in cells:
                unasked.append(place)
            _add_row(source, drafts[-1], cells, place)
        if drafts and len(source.found.problems) > before:
            drafts[-1].whole = False
    if unasked:
        source.note(unasked[0], f"a row with no request is a further call of the row above ({len(unasked):,} in all)")
    for number, draft in enumerate(drafts, 1):
        cells, turns = draft.cells, tuple(draft.turns)
        dialogue = Dialogue(
            cells.get("id", f"{stem_of(source.path)}-{number}"),
            turns,
            tuple(dict.fromkeys(read_names(cells.get("tools", "")))) or called(turns),
            DEFAULT_TOOLSET,
            cells.get("group", ""),
            tuple(read_names(cells.get("tags", ""))),
            system=str(cells.get("system", "")),
        )
        lines = source.lines(draft.place, draft.places)
        source.found.entries.append(Entry(dialogue, source.path, lines, whole=draft.whole, offers="tools" in cells))


def _check_columns(source: Source, rows: Sequence[Row]) -> None:
    tables = [row for _, row in rows if isinstance(row, dict)]
    unknown = dict.fromkeys(key for row in tables for key in row if not column_of(key) and not _blank(row[key]))
    if not unknown:
        return
    if not any((column_of(key) or "").startswith("arguments") for row in tables for key in row):
        fix = f"name it arguments if it holds them all, or arguments.{next(iter(unknown))} if it holds one"
        raise source.error((), f"there is no arguments column, and it is unclear what {', '.join(unknown)} is; {fix}")
    source.note((), f"these columns are not read: {', '.join(unknown)}")


def _blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _cells(source: Source, row: Any, place: Place) -> dict[str, Any]:
    """Those that are filled, by column."""
    if not isinstance(row, dict):
        raise source.error(place, "a row must be an object with a request, an api and its arguments")
    cells = {}
    for heading, cell in row.items():
        if (column := column_of(heading)) and not _blank(cell):
            if column in cells:
                raise source.error(place, f"two keys could each be the {column}; rename one")
            cells[column] = cell.strip() if isinstance(cell, str) else cell
    return cells | {key: str(as_name(cells[key])) for key in ("id", "group") if key in cells}


def _add_row(source: Source, draft: _Draft, cells: dict[str, Any], place: Place) -> None:
    for key in ("group", "tags", "tools", "system"):
        if key in cells and draft.cells.setdefault(key, cells[key]) != cells[key]:
            raise source.error(place, f"{key} is not that of the dialogue's first row; a dialogue has one")
    if any(isinstance(cells.get(key), dict | list) for key in ("request", "api", "say")):
        raise source.error(place, "request, api and say must be text")
    last, request = draft.turns[-1] if draft.turns else None, str(cells.get("request", ""))
    repeated = request == draft.asked and isinstance(last, ToolCalls)
    if request and not repeated:
        draft.add(last := UserTurn(request), place)
        draft.asked = request
    elif last is None:
        raise source.error(place, "the request is empty")
    if "api" not in cells:
        raise source.error(place, "the api is empty; write none if the right answer is to make no call")
    held = str(cells["api"]).lower() in _NO_CALL
    if not isinstance(last, UserTurn) and (held or (isinstance(last, AssistantMessage) and last.no_call)):
        raise source.error(place, "a request with the api none can have no other row")
    call = _call(source, cells, place)
    if held and any(call.get(key) for key in call if key != "call"):
        raise source.error(place, "a row with the api none takes no arguments and no result")
    if held:
        draft.add(AssistantMessage(str(cells.get("say", NO_CALL_REPLY)), no_call=True), place)
        return
    draft.add(read_call(source, call, place), place)
    if "say" in cells:
        draft.add(AssistantMessage(str(cells["say"])), place)


def _call(source: Source, cells: dict[str, Any], place: Place) -> dict[str, Any]:
    """The row's call as a turn of our own format."""
    call: dict[str, Any] = {"call": str(cells["api"]), "optional": read_names(cells.get("optional", ""))}
    for key in ("arguments", "accept", "match"):
        try:
            call[key] = read_keywords(cells.get(key))
        except LiteralError as error:
            shape = """write {"city": "Paris"} or city='Paris'""" if key == "arguments" else "write a JSON object"
            raise source.error(place, f"the {key} cannot be read: {error}; {shape}") from None
    for column, cell in cells.items():
        if (name := column.removeprefix("arguments.")) != column:
            if name in call["arguments"]:
                raise source.error(place, f"the argument {name} is given twice")
            call["arguments"][name] = _as_written(cell)
    if "result" in cells:
        call["result"] = _value(cells["result"])
    return call | ({"error": str(cells["error"])} if "error" in cells else {})


def _value(cell: Any) -> Any:
    """`null` stays a word here, since an empty cell already leaves a value out."""
    if not isinstance(cell, str):
        return cell
    if cell.startswith(("{", "[")):
        return read_output(cell)
    return cell if (value := plain_scalar(cell)) is None else value


def _as_written(cell: Any) -> Any:
    """As a number, the version 1.10 would be 1.1. As text, it still becomes one where its parameter takes that."""
    value = _value(cell)
    return cell if isinstance(value, float) and isinstance(cell, str) and str(value) != cell else value
