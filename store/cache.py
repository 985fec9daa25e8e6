"""The SQLite cache from which `--cache` reuses replies across runs."""

import hashlib
import json
import sqlite3
from contextlib import ExitStack
from typing import Any

import msgspec
from filelock import FileLock

from goldcall.dialogues import FileError, Reply, Request, dump_redacted, load_redacted, missing_secret

from .home import home

VERSION = 1
_SETUP = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, answer TEXT NOT NULL);
"""


def cache_key(*parts: Any) -> bytes:
    """A hash of the parts. Keys are not sorted, since the order of a schema's properties is part of a prompt."""
    return hashlib.sha256(json.dumps(msgspec.to_builtins(parts)).encode()).digest()


class ReplyCache:
    """Several processes may use it at once. Once it is open, an error only causes a cache miss."""

    def __init__(self) -> None:
        # Each format has a file of its own, so versions of goldcall cannot misread each other's.
        self.path = home() / "cache" / f"replies-{VERSION}.sqlite"
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # Two processes that switch a new file to WAL at once are refused without the timeout's wait.
            with FileLock(self.path.with_suffix(".lock")), ExitStack() as stack:
                self._db = sqlite3.connect(self.path, timeout=10, isolation_level=None)
                stack.callback(self._db.close)
                self._db.executescript(_SETUP)
                stack.pop_all()
        except (OSError, sqlite3.Error, UnicodeError) as error:
            raise FileError(self.path, f"cannot open the cache: {error}. Delete it, or leave --cache out") from None

    def get(self, key: bytes) -> tuple[Request, Reply] | None:
        """The request as it was sent, and its reply."""
        try:
            row = self._db.execute("SELECT answer FROM replies WHERE key = ?", (key,)).fetchone()
            found = msgspec.convert(load_redacted(row[0]), tuple[Request, Reply]) if row else None
        except (sqlite3.Error, ValueError, TypeError):
            return None
        return None if found and missing_secret(found[1]) else found  # it is not what the model wrote

    def put(self, key: bytes, sent: Request, reply: Reply) -> bool:
        """Returns whether it could be stored."""
        answer = dump_redacted(msgspec.to_builtins((sent, reply)), separators=(",", ":"))
        try:
            self._db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", (key, answer))
        except (sqlite3.Error, UnicodeError):  # SQLite's message may quote a damaged name
            return False
        return True

    def close(self) -> None:
        self._db.close()
