"""A `tool_response_cache/` folder, which several processes may share."""

import asyncio
import json
import os
import uuid
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from goldcall.dialogues import MAX_FILE_BYTES, FileError, newer_version_message, read_bytes, read_json, write_atomically

from .keys import Input
from .pages import Page, Pages, parse_entries
from .places import inside

if TYPE_CHECKING:
    from filelock import BaseFileLock

VERSION = 1
_MARK = ".goldcall.json"
"""Holds the version of a folder that goldcall has written to. StableToolBench's own has none, and ignores it."""

_LOCKS = 4096  # of each kind; names share them, so that their number does not grow with the cache
_POLL = 0.05  # seconds
_QUICK_FILE = 1 << 16  # bytes; a smaller file is read sooner than a thread could be handed it


class Cache:
    """Files are named by their path below the folder."""

    def __init__(self, folder: Path, pages: Pages) -> None:
        self.folder = Path(os.path.realpath(folder))
        self._pages = pages
        self._marked = _is_marked(self.folder / _MARK)

    async def page(self, file: str) -> Page:
        path = inside(self.folder, file)
        if page := self._pages.ready(path):
            return page
        return self._pages.read(path) if _is_small(path) else await asyncio.to_thread(self._pages.read, path)

    @asynccontextmanager
    async def claim(self, file: str, given: Input) -> AsyncIterator[None]:
        """The sole right, among all processes, to fetch one reply. It fails if the reply could not be saved."""
        from filelock import Timeout

        try:
            parent = inside(self.folder, file).parent
            parent.mkdir(parents=True, exist_ok=True)
            if not os.access(parent, os.W_OK):
                raise FileError(parent, "new replies cannot be saved here: the folder is read-only")
            if not self._marked and not _is_marked(self.folder / _MARK):
                write_atomically(self.folder / _MARK, json.dumps({"version": VERSION}).encode())
            self._marked = True
            lock = self._lock("ask", file + given.unordered)
            while True:
                try:
                    lock.acquire(blocking=False)
                    break
                except Timeout:
                    await asyncio.sleep(_POLL)
        except OSError as error:
            raise FileError(self.folder, f"new replies cannot be saved here: {error.strerror or error}") from None
        try:
            yield
        finally:
            lock.release()

    async def add(self, file: str, given: Input, reply: Any) -> None:
        """Save a reply. The write goes on if the caller is cancelled, since the reply has been paid for."""
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self._add, file, given.key, reply))

    def _add(self, file: str, key: str, reply: Any) -> None:
        path = inside(self.folder, file)
        with self._lock("write", file):
            entries = parse_entries(read_bytes(path)) if path.exists() else {}
            if entries is None:  # it may still hold replies that someone can rescue
                path.replace(path.with_name(f"{path.stem}.{uuid.uuid4().hex[:6]}.damaged"))
            data = json.dumps({**(entries or {}), key: reply}, indent=4).encode()
            if len(data) > MAX_FILE_BYTES:  # none of it could be read again
                raise FileError(path, f"the file is full, at {MAX_FILE_BYTES >> 20} MiB")
            write_atomically(path, data)
        self._pages.forget(path)

    def _lock(self, kind: str, name: str) -> "BaseFileLock":
        from filelock import FileLock

        path = inside(self.folder, f".locks/{kind}-{zlib.crc32(name.encode()) % _LOCKS:03x}")
        path.parent.mkdir(exist_ok=True)
        return FileLock(path, thread_local=False)


def _is_marked(path: Path) -> bool:
    """Raises `FileError` if the mark is not this version's."""
    if not os.path.exists(path):  # noqa: PTH110 (pathlib's raises if the folder is closed to us)
        return False
    match read_json(path):
        case {"version": int(version)} if version > VERSION:
            raise FileError(path.parent, newer_version_message(version, VERSION))
        case {"version": int()}:
            return True
    raise FileError(path, "this gives no version; delete it to use the cache as it is")


def _is_small(path: Path) -> bool:
    try:
        return path.stat().st_size < _QUICK_FILE
    except OSError:
        return True
