"""/state: the environment's tables at a step, and the rows and fields in which they differ from gold's."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.agent import calls_in, history, is_finished
from goldcall.dialogues import Episode, UserError, did_you_mean
from goldcall.reports.display import format_count
from goldcall.scoring.scorer import GoldScorer, describe_end_state
from goldcall.suite import Suite

from ..session.edits import rewind
from .text import (
    TEXT_LIMIT,
    VALUE_LIMIT,
    changed_lines,
    diff_line,
    divider,
    format_json,
    heading,
    highlight_differences,
    safe_text,
    status_symbol,
)

Tables = Mapping[str, Any]

_ABSENT = object()
_MAX_DIFFERENCES = 40  # for each table
_MAX_PAIRS = 10_000  # of rows that are compared to find the nearest
_PREVIEW_ROWS = 8
_PAGE_ROWS = 50


class _Difference(NamedTuple):
    path: str
    expected: Any
    actual: Any


def state_page(episode: Episode, count: int, suite: Suite, show_gold: bool) -> RenderableType:
    """The differences from gold, and then the tables after `count` attempts: the changed ones with some rows."""
    initial, tables = suite.dataset.read_state(episode.dialogue, []), _read_tables(episode, count, suite)
    if not tables:
        return Text("These tools keep no state that can be shown.")
    parts: list[RenderableType] = []
    if show_gold and episode.dialogue.has_gold:
        parts += _gold_comparison(episode, count, suite)
    parts.append(heading(f"The tables {_describe_position(episode, count)}"))
    unchanged = []
    for name, table in tables.items():
        if table == initial.get(name, []):
            unchanged.append(Text.assemble(safe_text(name, limit=200), (f" ({len(_rows(table)):,})", "dim")))
        else:
            parts += _changed_table(name, table, initial.get(name, []))
    if unchanged:
        parts += [
            divider("unchanged, with their numbers of rows"),
            Columns(unchanged, padding=(0, 3), column_first=True),
        ]
    return Group(*parts, Text("\n/state TABLE [PAGE | WORDS] lists a table's rows.", "dim"))


def table_page(episode: Episode, count: int, suite: Suite, name: str, query: str) -> RenderableType:
    """One table's rows: the page that `query` numbers, or the first of those that hold its words."""
    tables = _read_tables(episode, count, suite)
    if name not in tables:
        raise UserError(f"There is no table called {name[:200]}.{did_you_mean(name, tables)} /state lists them.")
    is_page = query.isdecimal() and len(query) < 5  # a longer number is an id to look for
    page, words = (max(1, int(query)), []) if is_page else (1, query.strip("'\"").casefold().split())
    lines = [line for line in _format_rows(tables[name]) if all(word in line.casefold() for word in words)]
    pages = max(1, -(-len(lines) // _PAGE_ROWS))
    if page > pages:
        raise UserError(f"{name} has {format_count(pages, 'page')}. To look for a number, put it in quotes.")
    title = f"{name} {_describe_position(episode, count)}: {format_count(len(lines), 'row')}"
    title += f" with {query}" if words else ""
    shown = [safe_text(line, limit=5 * VALUE_LIMIT) for line in lines[(page - 1) * _PAGE_ROWS :][:_PAGE_ROWS]]
    if pages > 1:
        hint = "More words narrow it." if words else f"/state {name} N shows page N."
        shown.append(safe_text(f"Page {page} of {pages}. {hint}", "dim"))
    return Group(heading(title), *shown)


def describe_changes(before: Any, after: Any) -> list[Text]:
    """The rows that a table lost and gained."""
    return [diff_line(line, TEXT_LIMIT) for line in changed_lines(_format_rows(before), _format_rows(after))]


def _read_tables(episode: Episode, count: int, suite: Suite) -> Tables:
    if episode.mode == "free":
        _, calls = suite.dataset.state_calls(rewind(episode, count))
    elif count:  # the step's calls ran on the state that gold's earlier calls left
        calls = calls_in([*history(rewind(episode, count - 1)), episode.attempts[count - 1].turn])
    else:
        calls = calls_in(history(rewind(episode, 0)))
    return suite.dataset.read_state(episode.dialogue, calls)


def _describe_position(episode: Episode, count: int) -> str:
    return f"after step {episode.start + count}" if count else "before any step"


def _gold_comparison(episode: Episode, count: int, suite: Suite) -> Iterator[Text]:
    """Free-running, the branch's end against gold's. Teacher-forced steps are independent, so it is one step's."""
    toolset = suite.toolset(episode.dialogue)
    if episode.mode == "free":
        title = "The end state" if is_finished(episode) else "The state so far"
        title, gold = f"{title}, against gold's end state", suite.dataset.state_calls(episode)[0]
        actual = _read_tables(episode, len(episode.attempts), suite)
    else:
        title = f"The state {_describe_position(episode, count)}, against gold's"
        gold, actual = calls_in(history(rewind(episode, count))), _read_tables(episode, count, suite)
    expected = suite.dataset.read_state(episode.dialogue, gold)
    if episode.mode == "free" and isinstance(suite.scorer, GoldScorer):  # it forgives serial numbers and some order
        names = describe_end_state(episode, toolset)
    else:
        names = [name for name in {**expected, **actual} if expected.get(name, []) != actual.get(name, [])]
    yield heading(title)
    if not names:
        yield status_symbol("right") + Text(" It matches gold.")
    for name in names:
        yield status_symbol("wrong") + safe_text(f" {name} differs")
        differences = _find_differences(expected.get(name, []), actual.get(name, []), name)
        shown = list(islice(differences, _MAX_DIFFERENCES))
        for difference in shown:
            yield from _difference_rows(difference)
        if not shown:
            yield Text("  It has the same rows, in another order.")
        elif more := sum(1 for _ in differences):
            yield Text(f"  … and {more:,} more differences", "dim")
    yield Text()


def _difference_rows(difference: _Difference) -> Iterator[Text]:
    path, expected, actual = difference
    if actual is _ABSENT:
        yield safe_text(f"  - {path}, only in gold: {format_json(expected)}", "green", VALUE_LIMIT)
    elif expected is _ABSENT:
        yield safe_text(f"  + {path}, not in gold: {format_json(actual)}", "red", VALUE_LIMIT)
    else:
        gold, model = highlight_differences(format_json(expected)[:VALUE_LIMIT], format_json(actual)[:VALUE_LIMIT])
        yield safe_text(f"  ≠ {path}", limit=VALUE_LIMIT)
        yield Text.assemble(("      gold  ", "dim"), gold)
        yield Text.assemble(("      model ", "dim"), model)


def _find_differences(expected: Any, actual: Any, path: str) -> Iterator[_Difference]:
    if expected == actual:
        return
    if isinstance(expected, dict | list) and isinstance(actual, dict | list) and not (expected and actual):
        expected, actual = expected or type(actual)(), actual or type(expected)()  # a missing table reads as []
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key in expected:
            if key in actual:
                yield from _find_differences(expected[key], actual[key], f"{path}.{key}")
        missing = {f"{path}.{key}": row for key, row in expected.items() if key not in actual}
        yield from _pair_rows(missing, {f"{path}.{key}": row for key, row in actual.items() if key not in expected})
    elif isinstance(expected, list) and isinstance(actual, list):
        missing = {f"{path}[{index}]": row for index, row in _unshared_rows(expected, actual).items()}
        extra = {f"{path}[{index}]": row for index, row in _unshared_rows(actual, expected).items()}
        yield from _pair_rows(missing, extra)
    else:
        yield _Difference(path, expected, actual)


def _pair_rows(missing: dict[str, Any], extra: dict[str, Any]) -> Iterator[_Difference]:
    """Rows by path that only one side has. Each of gold's is compared with the nearest that shares half its fields.

    A new row's key is often generated from its contents, so one wrong field gives it another key.
    """
    can_pair = len(missing) * len(extra) <= _MAX_PAIRS
    for path, row in missing.items():
        shared = {other: _share_equal(row, candidate) for other, candidate in extra.items()} if can_pair else {}
        nearest = max(shared, key=shared.__getitem__, default=None)
        if nearest is not None and shared[nearest] >= 0.5 and extra[nearest] != row:
            yield from _find_differences(row, extra.pop(nearest), nearest)
        else:
            yield _Difference(path, row, _ABSENT)
    yield from (_Difference(path, _ABSENT, row) for path, row in extra.items())


def _unshared_rows(rows: list[Any], others: list[Any]) -> dict[int, Any]:
    """By index, the rows that `others` lacks. A row that is there twice needs two of them."""
    available, unshared = Counter(json.dumps(row, sort_keys=True) for row in others), {}
    for index, row in enumerate(rows):
        available[text := json.dumps(row, sort_keys=True)] -= 1
        if available[text] < 0:
            unshared[index] = row
    return unshared


def _share_equal(row: Any, other: Any) -> float:
    """The share of a row's fields that have the same value in another."""
    if not (isinstance(row, dict) and isinstance(other, dict) and row):
        return 0
    return sum(1 for key, value in row.items() if other.get(key, _ABSENT) == value) / len(row)


def _changed_table(name: str, table: Any, initial: Any) -> Iterator[Text]:
    """The rows that are new or changed come first, marked with a star."""
    rows, before = _rows(table), _rows(initial)
    changed = _unshared_rows(rows, before)
    removed = f", {len(before) - len(rows):,} fewer than at the start" if len(before) > len(rows) else ""
    yield divider(f"{name}: {format_count(len(rows), 'row')}{removed}")
    for index in sorted(range(len(rows)), key=lambda index: index not in changed)[:_PREVIEW_ROWS]:
        mark, style = ("*", "") if index in changed else (" ", "dim")
        yield safe_text(f"{mark} {_format_row(*rows[index])}", style, VALUE_LIMIT)
    if len(rows) > _PREVIEW_ROWS:
        yield Text(f"  … and {len(rows) - _PREVIEW_ROWS:,} more", "dim")


def _rows(table: Any) -> list[tuple[str | None, Any]]:
    """Each row with its key, if the table has keys."""
    if isinstance(table, dict):
        return list(table.items())
    return [(None, row) for row in (table if isinstance(table, list) else [table])]


def _format_row(key: str | None, row: Any) -> str:
    return format_json(row) if key is None else f"{key}: {format_json(row)}"


def _format_rows(table: Any) -> list[str]:
    return [_format_row(key, row) for key, row in _rows(table)]
