"""The response cache: a `tool_response_cache/` folder in StableToolBench's layout, which processes may share.

Each API has one JSON file, which maps inputs to responses.
"""

import ast
import asyncio
import json
import logging
import os
import re
import sys
import uuid
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from goldcall.dialogues import (
    MAX_DEPTH,
    MAX_FILE_BYTES,
    FileError,
    dump_redacted,
    file_errors,
    has_placeholder,
    newer_version_message,
    parse_json,
    read_bytes,
    read_json,
    restore_data,
    too_deep,
    write_atomically,
)

from ..lru import LruCache
from .webapi import category_folder, safe_name, standardize_name

if TYPE_CHECKING:
    from filelock import BaseFileLock

_VERSION = 1
_VERSION_FILE = ".goldcall.json"  # in a folder that goldcall has written to; StableToolBench ignores it

# A leading dot covers `..` and our own files. On Windows, \ and : lead elsewhere, and no name can contain <>"|?*.
_UNSAFE_NAME = re.compile(r"^\.|^$|[/\\:<>\"|?*\x00-\x1f\ud800-\udfff]")
_MAX_NAME_BYTES = 240  # file systems stop at 255, and a suffix must fit too

_MEMORY_BYTES = 16 << 20  # for the files that are kept loaded
_MAX_FILE_DEPTH = 200  # more than any response that goldcall saves, and less than Python can write out again
_FILE_OVERHEAD = 1500  # bytes of memory for a cached file's path, stamp and objects
_SMALL_FILE = 1 << 16  # bytes; reading a smaller file is quicker than handing it to a thread
_LOCK_FILES = 4096  # of each kind; names share them, so that their number does not grow with the cache
_LOCK_POLL = 0.05  # seconds

_FileStamp = tuple[int, int, int]
"""A file's inode, time and size. One of them changes whenever the file does."""

_log = logging.getLogger(__name__)


class UnsafeNameError(Exception):
    """A name in a request cannot be a file name, or leads out of its folder."""


class InvalidInputError(Exception):
    """A call's input is not JSON, or is nested too deeply."""


class ApiLocation(NamedTuple):
    """An API's standardised names, as StableToolBench's folders use them."""

    category: str
    tool: str
    """Without the `_for_<category>` suffix of its cache folder."""
    api: str

    @property
    def file(self) -> str:
        """The path of its responses, relative to the cache folder."""
        return f"{self.category}/{self.tool}_for_{self.category}/{self.api}.json"


def locate_api(category: str, tool: str, api: str) -> ApiLocation:
    """Standardise a request's names, which may be raw or standardised, with or without their `_for_` suffixes."""
    folder = category_folder(category)
    suffix = f"_for_{folder}"
    bare_tool = tool.removesuffix(suffix) if tool.endswith(suffix) else standardize_name(tool)
    location = ApiLocation(folder, bare_tool, safe_name(api).partition(f"_for_{tool}")[0])
    for kind, name in (("category", folder), ("tool name", bare_tool + suffix), ("API name", f"_{location.api}")):
        if _UNSAFE_NAME.search(name) or len(name.encode()) > _MAX_NAME_BYTES:
            raise UnsafeNameError(f"This {kind} cannot be the name of a file in the cache.")
    return location


def resolve_inside(root: Path, relative: str | Path) -> Path:
    """Resolve a path that must stay below `root`, even through symbolic links. `root` must be resolved already."""
    path = os.path.realpath(f"{root}{os.sep}{relative}")
    if not path.startswith(f"{root}".rstrip(os.sep) + os.sep):
        raise UnsafeNameError("These names lead through a link to a place outside the server's folders.")
    return Path(path)


class ToolInput(NamedTuple):
    """A call's input, and the keys under which its response is cached."""

    value: Any
    key: str
    """StableToolBench's key: Python's `str` of the value, so the order of the fields matters."""
    canonical_key: str
    """The same for any order of fields. `1`, `1.0`, `true` and `"1"` still differ."""


def parse_tool_input(tool_input: Any) -> ToolInput:
    """Accept JSON text, where an empty string means `{}`, or a value that is already parsed."""
    try:
        value = parse_json(tool_input or "{}", max_depth=None) if isinstance(tool_input, str) else tool_input
        if too_deep(value, MAX_DEPTH + 1):  # one more level, for the object that holds the arguments
            raise InvalidInputError
        return ToolInput(value, str(value), json.dumps(value, sort_keys=True))
    except (ValueError, TypeError):
        raise InvalidInputError from None


def canonicalize_key(key: str) -> str | None:
    """Return `ToolInput.canonical_key` for an object's stored key: a Python literal or, from some forks, JSON."""
    if key.lstrip().startswith("{"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return json.dumps(parse(key), sort_keys=True)
    return None


class CacheFile:
    """One API's responses by key. They stay as JSON text, which is compact and which a caller cannot mutate."""

    def __init__(self, entries: dict[str, Any], stamp: _FileStamp | None = None) -> None:
        self.stamp = stamp
        self.responses = {key: json.dumps(response) for key, response in entries.items()}
        # Keys count twice, for the index that the first inexact look-up builds.
        text_size = sum(2 * sys.getsizeof(key) + sys.getsizeof(text) for key, text in self.responses.items())
        self.size = _FILE_OVERHEAD + 2 * sys.getsizeof(self.responses) + text_size

    def find(self, tool_input: ToolInput) -> str | None:
        """Return the response under the exact key, or else the first one under the same fields in any order."""
        return self.responses.get(tool_input.key) or self._by_canonical_key.get(tool_input.canonical_key)

    @cached_property
    def _by_canonical_key(self) -> dict[str | None, str]:
        return {canonicalize_key(key): text for key, text in reversed(self.responses.items())}


class ResponseCache:
    """One cache folder. Its methods take a file's path relative to that folder."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise FileError(folder, "a cache must be a folder")
        self.folder = Path(os.path.realpath(folder))
        self._loaded: LruCache[CacheFile] = LruCache(_MEMORY_BYTES)
        self._has_version = _check_version(self.folder / _VERSION_FILE)

    async def read(self, file: str) -> CacheFile:
        """A missing or damaged file counts as empty. An unreadable one raises `FileError` rather than cause misses."""
        path = resolve_inside(self.folder, file)
        try:
            status = path.stat()  # before reading, so that a change during the read is noticed later
        except OSError:
            return CacheFile({})
        stamp = status.st_ino, status.st_mtime_ns, status.st_size
        if (loaded := self._loaded.get(path)) and loaded.stamp == stamp:
            return loaded
        is_small = status.st_size < _SMALL_FILE
        return self._load(path, stamp) if is_small else await asyncio.to_thread(self._load, path, stamp)

    def _load(self, path: Path, stamp: _FileStamp) -> CacheFile:
        if (entries := _read_entries(path)) is None:
            _log.warning("%s: this is not a JSON object of replies. Its calls count as misses.", path)
        file = CacheFile(entries or {}, stamp)
        self._loaded.put(path, file, file.size)
        return file

    @asynccontextmanager
    async def claim(self, file: str, tool_input: ToolInput) -> AsyncIterator[None]:
        """Hold the sole right, among all processes, to fetch one response.

        Raises `FileError` if the response could not be saved, so that nobody pays for it.
        """
        with file_errors(self.folder, "new replies cannot be saved here"):
            parent = resolve_inside(self.folder, file).parent
            parent.mkdir(parents=True, exist_ok=True)
            if not os.access(parent, os.W_OK):
                raise FileError(parent, "new replies cannot be saved here: the folder is read-only")
            if not self._has_version and not _check_version(self.folder / _VERSION_FILE):
                write_atomically(self.folder / _VERSION_FILE, json.dumps({"version": _VERSION}).encode())
            self._has_version = True
            lock = self._file_lock("ask", file + tool_input.canonical_key)
            await _acquire(lock)
        try:
            yield
        finally:
            lock.release()

    async def save(self, file: str, tool_input: ToolInput, response: Any) -> None:
        """Add a response. The write continues if the caller is cancelled, since the response has been paid for."""
        loop = asyncio.get_running_loop()
        await asyncio.shield(loop.run_in_executor(None, self._write, file, tool_input.key, response))

    def _write(self, file: str, key: str, response: Any) -> None:
        path = resolve_inside(self.folder, file)
        with self._file_lock("write", file):
            entries = _read_entries(path) if path.exists() else {}
            if entries is None:  # set the damaged file aside: someone may be able to rescue its responses
                path.replace(path.with_name(f"{path.stem}.{uuid.uuid4().hex[:6]}.damaged"))
            data = dump_redacted({**(entries or {}), key: response}, indent=4).encode()
            if len(data) > MAX_FILE_BYTES:  # none of it could be read again
                raise FileError(path, f"the file is full, at {MAX_FILE_BYTES >> 20} MiB")
            write_atomically(path, data)

    def _file_lock(self, kind: str, name: str) -> "BaseFileLock":
        from filelock import FileLock

        path = resolve_inside(self.folder, f".locks/{kind}-{zlib.crc32(name.encode()) % _LOCK_FILES:03x}")
        path.parent.mkdir(exist_ok=True)
        return FileLock(path, thread_local=False)


async def _acquire(lock: "BaseFileLock") -> None:
    """Poll on the event loop, since a thread that waited for the lock could not be cancelled."""
    from filelock import Timeout

    while True:
        with suppress(Timeout):
            lock.acquire(blocking=False)
            return
        await asyncio.sleep(_LOCK_POLL)


def _read_entries(path: Path) -> dict[str, Any] | None:
    """Return a cache file's entries, or None if it is damaged."""
    data = read_bytes(path)
    try:
        entries = parse_json(data, max_depth=_MAX_FILE_DEPTH)
    except ValueError:
        return None
    if not isinstance(entries, dict):
        return None
    return restore_data(entries) if has_placeholder(data) else entries


def _check_version(path: Path) -> bool:
    """Return whether the version file exists. Raises `FileError` if it is invalid or from a newer goldcall."""
    if not os.path.exists(path):  # noqa: PTH110 (pathlib raises if we may not read the folder)
        return False
    match read_json(path):
        case {"version": int(version)} if version > _VERSION:
            raise FileError(path.parent, newer_version_message(version, _VERSION))
        case {"version": int()}:
            return True
    raise FileError(path, "this gives no version; delete it to use the cache as it is")
