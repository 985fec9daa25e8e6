"""Cache files in memory: read on demand, and dropped again when they outgrow a budget."""

import json
import logging
import os
import sys
import threading
from collections import OrderedDict
from functools import cached_property
from pathlib import Path
from typing import Any

from goldcall.dialogues import read_bytes, too_deep

from .keys import Input, unordered

_PAGE_OVERHEAD = 1500  # bytes, for the path, the stamp and the page's own objects
_DEEPEST = 200  # more than any reply that goldcall saves, and less than Python can write out again

Stamp = tuple[int, int, int]

_log = logging.getLogger(__name__)


class Page:
    """One API's replies by key. They stay JSON text, which is compact and cannot be changed by a caller."""

    def __init__(self, entries: dict[str, Any], stamp: Stamp | None = None) -> None:
        self.stamp = stamp
        self.replies = {key: json.dumps(reply) for key, reply in entries.items()}
        # Keys count twice, for the index that the first inexact look-up builds.
        texts = sum(2 * sys.getsizeof(key) + sys.getsizeof(text) for key, text in self.replies.items())
        self.size = _PAGE_OVERHEAD + 2 * sys.getsizeof(self.replies) + texts

    def find(self, given: Input) -> str | None:
        """The reply under the exact key, or else the first under the same fields in any order."""
        return self.replies.get(given.key) or self._unordered.get(given.unordered)

    @cached_property
    def _unordered(self) -> dict[str | None, str]:
        return {unordered(key): text for key, text in reversed(self.replies.items())}


class Pages:
    """The files used last. One that has changed on disk, as by another process, is read again."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._kept: OrderedDict[Path, Page] = OrderedDict()
        self._lock = threading.Lock()
        self.size = 0

    def ready(self, path: Path) -> Page | None:
        """The page, if that takes no reading. An absent file is an empty page."""
        try:
            stamp = _stamp(path.stat())
        except OSError:
            return Page({})
        with self._lock:
            page = self._kept.get(path)
            if page is None or page.stamp != stamp:
                return None
            self._kept.move_to_end(path)
            return page

    def read(self, path: Path) -> Page:
        """A damaged file is an empty page. One that cannot be read raises `FileError`: its replies are no misses."""
        try:
            stamp = _stamp(path.stat())  # first, so that a file which changes meanwhile is read again
        except OSError:
            return Page({})
        if (entries := parse_entries(read_bytes(path))) is None:
            _log.warning("%s: this is not a JSON object of replies. Its calls count as misses.", path)
        page = Page(entries or {}, stamp)
        with self._lock:
            self._drop(path)
            self._kept[path] = page
            self.size += page.size
            while self.size > self._budget and len(self._kept) > 1:
                self._drop(next(iter(self._kept)))
        return page

    def forget(self, path: Path) -> None:
        with self._lock:
            self._drop(path)

    def _drop(self, path: Path) -> None:
        if page := self._kept.pop(path, None):
            self.size -= page.size


def parse_entries(data: bytes) -> dict[str, Any] | None:
    """None if the file is damaged."""
    try:
        entries = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return entries if isinstance(entries, dict) and not too_deep(entries, _DEEPEST) else None


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_mtime_ns, status.st_size
