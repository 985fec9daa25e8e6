"""The TinyDB catalogue of runs. It is small and rewritten whole; attempts belong in the journals."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock
from tinydb import Query, TinyDB
from tinydb.storages import Storage

from goldcall.dialogues import FileError

from .home import home, runs_folder
from .journal import Header, read_header

VERSION = 1


class _AtomicStorage(Storage):
    """TinyDB's own storage writes in place, so a kill in mid-write would lose the catalogue."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> dict[str, dict[str, Any]] | None:
        try:
            tables: dict[str, dict[str, Any]] = json.loads(self._path.read_bytes())
            version = int(tables.pop("format")["1"]["version"])
        except FileNotFoundError:
            return None
        except (ValueError, LookupError, TypeError, AttributeError):
            # The runs come back from their journals; the rest is kept for whoever wants to salvage it.
            self._path.replace(self._path.with_suffix(f".damaged-{datetime.now():%Y%m%d-%H%M%S}.json"))
            return None
        if version > VERSION:
            raise FileError(self._path, f"a newer goldcall wrote this catalogue (format {version}); upgrade to open it")
        return tables

    def write(self, data: dict[str, dict[str, Any]]) -> None:
        draft = self._path.with_suffix(".draft")
        with draft.open("w", encoding="utf-8") as file:
            json.dump({"format": {"1": {"version": VERSION}}} | data, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path)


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


def record_run(name: str, header: Header, summary: dict[str, Any] | None = None) -> None:
    with opened() as catalogue:
        catalogue.table("runs").upsert(_row(name, header) | {"summary": summary}, Query().run == name)


def list_runs() -> list[dict[str, Any]]:
    """The runs, oldest first. The journals are the truth: the catalogue is brought into line with them."""
    journals = {path.stem: path for path in runs_folder().glob("*.jsonl")}
    with opened() as catalogue:
        runs = catalogue.table("runs")
        known = {row["run"] for row in runs}
        if gone := known - journals.keys():
            runs.remove(Query().run.one_of(list(gone)))
        found = []
        for name in journals.keys() - known:
            with suppress(FileError):  # opening that run says what is wrong with it
                found.append(_row(name, read_header(journals[name])) | {"summary": None})
        if found:
            runs.insert_multiple(found)
        return sorted(map(dict, runs), key=lambda row: (row["created"], row["run"]))


def _row(name: str, header: Header) -> dict[str, Any]:
    return {"run": name, "kind": header.kind, "created": header.created, "settings": header.settings}
