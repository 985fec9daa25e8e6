"""The TinyDB catalogue: an index of the runs, with bookmarks, saved formats, preferences and trusted code.

TinyDB rewrites its whole file at each change, so anything that grows with a run belongs in the run's journal.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from filelock import FileLock
from msgspec.structs import asdict
from tinydb import Query, TinyDB
from tinydb.storages import Storage

from goldcall.dialogues import (
    FileError,
    Record,
    UserError,
    dump_redacted,
    file_errors,
    load_redacted,
    newer_version_message,
    read_bytes,
    write_atomically,
)

from .home import home, run_names, runs_folder, write_ahead_log_path
from .journal import locked_journal, read_header
from .records import Header

T = TypeVar("T")

VERSION = 1
_TABLES_BY_RUN = ("runs", "bookmarks", "positions")
_Tables = dict[str, dict[Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,18}\Z")], dict[str, Any]]]


class _Settings(msgspec.Struct):
    """The settings that a list of runs shows."""

    suite: str
    model: str
    format: str
    mode: str


class _Score(msgspec.Struct):
    group: str
    metric: str
    value: float | None


class _Summary(msgspec.Struct):
    complete: bool
    scores: list[_Score]
    metric: str = ""
    provenance: str = msgspec.field(default="", name="material")


class _Run(msgspec.Struct):
    """The fields that a row of the runs table must have."""

    run: str
    kind: Literal["batch", "session"]
    created: str
    settings: _Settings
    summary: _Summary | None
    size: int
    """The journal's size when the row was made. If it has changed, the summary is out of date."""


class _AtomicStorage(Storage):
    """TinyDB's own storage writes in place, so a kill in mid-write would lose the catalogue."""

    def __init__(self, path: Path, read_only: bool) -> None:
        self._path, self._read_only = path, read_only

    def read(self) -> dict[str, dict[str, Any]] | None:
        if not self._path.exists():
            return None
        try:
            tables = load_redacted(read_bytes(self._path))
            if (version := tables.pop("format")["1"]["version"]) != VERSION:
                raise FileError(self._path, newer_version_message(version, VERSION))
            checked: dict[str, dict[str, Any]] = msgspec.convert(tables, _Tables)
        except (ValueError, LookupError, TypeError, AttributeError):
            # The runs come back from their journals; the rest is kept for whoever wants to salvage it.
            if not self._read_only:
                self._path.replace(self._path.with_suffix(f".damaged-{datetime.now():%Y%m%d-%H%M%S-%f}.json"))
            return None
        return checked

    def write(self, data: dict[str, dict[str, Any]]) -> None:
        if not self._read_only:
            write_atomically(self._path, dump_redacted({"format": {"1": {"version": VERSION}}} | data).encode())


@contextmanager
def _open_catalogue(writing: bool = True) -> Iterator[TinyDB]:
    """The catalogue, locked against other processes. A reader does without the lock on a full or read-only disk."""
    path = home() / "catalogue.json"
    with file_errors(path), ExitStack() as stack:
        read_only = False
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        except OSError:
            if writing or not path.parent.is_dir():
                raise
            read_only = True
        yield TinyDB(path, storage=_AtomicStorage, read_only=read_only)


def _upsert(table: str, row: dict[str, Any], *keys: str) -> None:
    """Store a row, in place of one that has the same values for `keys`, or for all of its keys if none is given."""
    with _open_catalogue() as catalogue:
        catalogue.table(table).upsert(row, Query().fragment({key: row[key] for key in keys or row}))


def _read_table(table: str, kind: type[T]) -> list[T]:
    with _open_catalogue(writing=False) as catalogue:
        return [record for row in catalogue.table(table) if (record := _convert_row(row, kind))]


def _convert_row(row: dict[str, Any], kind: type[T]) -> T | None:
    """None for a damaged row, so that the other rows can still be read."""
    with suppress(ValueError):
        return msgspec.convert(dict(row), kind)
    return None


def damaged_catalogues() -> list[FileError]:
    """A warning for each damaged catalogue that was set aside and not yet deleted."""
    cause = "the catalogue was damaged and is set aside here, with its bookmarks and formats. Salvage or delete it"
    return [FileError(path, cause) for path in sorted(home().glob("catalogue.damaged-*.json"))]


# Runs


def record_run(name: str, header: Header, summary: dict[str, Any] | None = None) -> None:
    _upsert("runs", _run_row(name, header, summary), "run")


def list_runs(unreadable: Callable[[FileError], object] = lambda _: None) -> list[dict[str, Any]]:
    """The runs, oldest first. The journals are the source of truth, and the catalogue is updated to match them."""
    with _open_catalogue(writing=False) as catalogue:
        runs, sizes = catalogue.table("runs"), {name: _size(name) for name in run_names()}
        fresh, stale = dict[str, dict[str, Any]](), []
        for row in runs:
            if (run := _convert_row(row, _Run)) and run.size == sizes.get(run.run) and run.run not in fresh:
                fresh[run.run] = dict(row)
            else:
                stale.append(row.doc_id)
        found = list(_run_rows(sorted(sizes.keys() - fresh.keys()), unreadable))
        with suppress(OSError):  # on a full disk, the journals are read again next time
            if stale:
                runs.remove(doc_ids=stale)
            if found:
                runs.insert_multiple(found)
    rows = sorted([*fresh.values(), *found], key=lambda row: (row["created"], row["run"]))
    return [{key: value for key, value in row.items() if key != "size"} for row in rows]


def delete_run(name: str) -> None:
    """Delete a run's journal, its log of live calls and its bookmarks. A run that is being written is refused."""
    with locked_journal(name) as path, _open_catalogue() as catalogue:
        path.unlink()
        write_ahead_log_path(path).unlink(missing_ok=True)
        for table in _TABLES_BY_RUN:
            catalogue.table(table).remove(Query().run == name)
        catalogue.table("positions").update({"browsed": None}, Query().browsed == name)


def rename_run(name: str, new_name: str) -> None:
    """Rename a run, with its log of live calls and its bookmarks. A run that is being written is refused."""
    taken = {other.casefold() for other in run_names() if other != name}  # some disks ignore case
    if new_name == name or new_name.casefold() in taken:
        raise UserError(f"There is a run called {new_name} already.")
    with locked_journal(name) as path, locked_journal(new_name) as new_path, _open_catalogue() as catalogue:
        path.rename(new_path)
        write_ahead_log_path(new_path).unlink(missing_ok=True)  # left by a journal that was deleted by hand
        with suppress(FileNotFoundError):
            write_ahead_log_path(path).rename(write_ahead_log_path(new_path))
        for table in _TABLES_BY_RUN:
            catalogue.table(table).remove(Query().run == new_name)
            catalogue.table(table).update({"run": new_name}, Query().run == name)
        runs, row = catalogue.table("runs"), Query().run == new_name
        for found in runs.search(row & Query().summary.run.exists()):
            runs.update({"summary": found["summary"] | {"run": new_name}}, row)
        catalogue.table("positions").update({"browsed": new_name}, Query().browsed == name)


def _run_rows(names: list[str], unreadable: Callable[[FileError], object]) -> Iterator[dict[str, Any]]:
    for name in names:
        try:
            row = _run_row(name, read_header(_path(name)))
        except FileError as error:
            unreadable(error)
            continue
        if _convert_row(row, _Run):
            yield row
        else:
            unreadable(FileError(_path(name), "this is not the journal of a run", 1))


def _run_row(name: str, header: Header, summary: dict[str, Any] | None = None) -> dict[str, Any]:
    return {
        "run": name,
        "kind": header.kind,
        "created": header.created,
        "settings": header.settings,
        "size": _size(name),
        "summary": summary,
    }


def _size(name: str) -> int:
    try:
        return _path(name).stat().st_size
    except OSError:  # a run that got no reply has just removed its journal
        return -1


def _path(name: str) -> Path:
    return runs_folder() / f"{name}.jsonl"


# What the user keeps


class Bookmark(Record, frozen=True):
    """A dialogue to come back to. A note is a bookmark with text."""

    suite: str
    dialogue: str
    run: str | None = None
    """The run that holds the attempts that were on screen."""
    branch: int | None = None
    """In a batch, the repeat."""
    step: int | None = None
    note: str = ""


class Position(Record, frozen=True):
    """Where the user left a session, so that opening it goes back there."""

    run: str
    dialogue: str
    settings: dict[str, Any]
    """Those that may have changed since the session's journal began."""
    browsed: str | None = None
    """The stored run that was open."""
    in_browsed: bool = False
    """Whether the branch on screen was that run's, and not the session's own."""
    branch: int | None = None
    step: int | None = None


class _Format(Record, frozen=True):
    name: str
    template: str


class _Preference(Record, frozen=True):
    name: str
    value: str


def saved_formats() -> dict[str, str]:
    """Each saved format's template, by name."""
    return {saved.name: saved.template for saved in _read_table("formats", _Format)}


def save_format(name: str, template: str) -> None:
    _upsert("formats", {"name": name, "template": template}, "name")


def bookmarks(suite: str) -> list[Bookmark]:
    return [bookmark for bookmark in _read_table("bookmarks", Bookmark) if bookmark.suite == suite]


def add_bookmark(bookmark: Bookmark) -> None:
    _upsert("bookmarks", asdict(bookmark))


def remove_bookmark(bookmark: Bookmark) -> None:
    with _open_catalogue() as catalogue:
        catalogue.table("bookmarks").remove(Query().fragment(asdict(bookmark)))


def saved_position(run: str) -> Position | None:
    return next((position for position in _read_table("positions", Position) if position.run == run), None)


def save_position(position: Position) -> None:
    _upsert("positions", asdict(position), "run")


def preference(name: str) -> str | None:
    return next((row.value for row in _read_table("preferences", _Preference) if row.name == name), None)


def set_preference(name: str, value: str) -> None:
    _upsert("preferences", {"name": name, "value": value}, "name")


def trust(code: dict[str, Any]) -> None:
    """Record that the user chose to load this code, so that a stored run that names it may load it again."""
    with _open_catalogue() as catalogue:
        if code not in (table := catalogue.table("trusted")).all():
            table.insert(code)


def is_trusted(code: dict[str, Any]) -> bool:
    with _open_catalogue(writing=False) as catalogue:
        return code in catalogue.table("trusted").all()
