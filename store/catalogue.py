"""The TinyDB catalogue of runs. It is small and rewritten whole; attempts belong in the journals."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from filelock import FileLock
from tinydb import Query, TinyDB
from tinydb.storages import Storage

from goldcall.dialogues import FileError, newer_version_message, read_bytes, write_atomically

from .entries import Header
from .home import home, run_names, runs_folder
from .reading import read_header

T = TypeVar("T")

VERSION = 1
_Tables = dict[str, dict[Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,18}\Z")], dict[str, Any]]]


class _Settings(msgspec.Struct):
    """Those that a list of runs shows."""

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
    material: str = ""


class _Run(msgspec.Struct):
    """What readers of a row rely on."""

    run: str
    kind: Literal["batch", "session"]
    created: str
    settings: _Settings
    summary: _Summary | None
    size: int
    """The journal's, when the row was made. A summary holds for no other."""


class _AtomicStorage(Storage):
    """TinyDB's own storage writes in place, so a kill in mid-write would lose the catalogue."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> dict[str, dict[str, Any]] | None:
        if not self._path.exists():
            return None
        try:
            tables = json.loads(read_bytes(self._path))
            if (version := tables.pop("format")["1"]["version"]) != VERSION:
                raise FileError(self._path, newer_version_message(version, VERSION))
            checked: dict[str, dict[str, Any]] = msgspec.convert(tables, _Tables)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # The runs come back from their journals; the rest is kept for whoever wants to salvage it.
            self._path.replace(self._path.with_suffix(f".damaged-{datetime.now():%Y%m%d-%H%M%S-%f}.json"))
            return None
        return checked

    def write(self, data: dict[str, dict[str, Any]]) -> None:
        write_atomically(self._path, json.dumps({"format": {"1": {"version": VERSION}}} | data).encode())


@contextmanager
def opened() -> Iterator[TinyDB]:
    """The catalogue, locked against other processes."""
    path = home() / "catalogue.json"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            yield TinyDB(path, storage=_AtomicStorage)
    except OSError as error:
        raise FileError(path, str(error.strerror)) from None


def damaged_catalogues() -> list[FileError]:
    """Those that were set aside, until the user deletes them."""
    cause = "the catalogue was damaged and is set aside here, with its bookmarks and formats. Salvage or delete it"
    return [FileError(path, cause) for path in sorted(home().glob("catalogue.damaged-*.json"))]


def sound(row: dict[str, Any], kind: type[T]) -> T | None:
    """None for a row that an edit has spoilt. It costs no other row."""
    with suppress(ValueError):
        return msgspec.convert(dict(row), kind)
    return None


def record_run(name: str, header: Header, summary: dict[str, Any] | None = None) -> None:
    with opened() as catalogue:
        catalogue.table("runs").upsert(_row(name, header) | {"summary": summary}, Query().run == name)


def list_runs(unreadable: Callable[[FileError], object] = lambda _: None) -> list[dict[str, Any]]:
    """The runs, oldest first. The journals are the truth: the catalogue is brought into line with them."""
    with opened() as catalogue:
        runs, sizes = catalogue.table("runs"), {name: _size(name) for name in run_names()}
        fresh, stale = dict[str, dict[str, Any]](), []
        for row in runs:
            if (run := sound(row, _Run)) and run.size == sizes.get(run.run) and run.run not in fresh:
                fresh[run.run] = dict(row)
            else:
                stale.append(row.doc_id)
        found = list(_rows(sorted(sizes.keys() - fresh.keys()), unreadable))
        if stale:
            runs.remove(doc_ids=stale)
        if found:
            runs.insert_multiple(found)
    rows = sorted([*fresh.values(), *found], key=lambda row: (row["created"], row["run"]))
    return [{key: value for key, value in row.items() if key != "size"} for row in rows]


def _rows(names: list[str], unreadable: Callable[[FileError], object]) -> Iterator[dict[str, Any]]:
    for name in names:
        try:
            row = _row(name, read_header(_path(name))) | {"summary": None}
        except FileError as error:
            unreadable(error)
            continue
        if sound(row, _Run):
            yield row
        else:
            unreadable(FileError(_path(name), "this is not the journal of a run", 1))


def _row(name: str, header: Header) -> dict[str, Any]:
    made = {"kind": header.kind, "created": header.created, "settings": header.settings}
    return {"run": name, **made, "size": _size(name)}


def _size(name: str) -> int:
    try:
        return _path(name).stat().st_size
    except OSError:  # a run that got no answer has just removed its journal
        return -1


def _path(name: str) -> Path:
    return runs_folder() / f"{name}.jsonl"
