"""Lists that a journal stores once: a request's messages and tools, and what a session's branch is made of.

Each item is a `part` line that names the item before it, and an entry names only a list's last item. A request that
adds two messages to an earlier one therefore takes two lines, however long the dialogue is.
"""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from itertools import takewhile
from operator import is_
from typing import Any

from tinydb.utils import LRUCache

from .records import Part

# These bound what is remembered, so that memory does not grow with the run.
_WRITER_MEMORY = 30_000  # parts; one that has gone unused for longer is stored again if it comes back
_READER_MEMORY = 4096
_HASHED_MEMORY = 80  # lists; enough for those of the requests in flight


class PartWriter:
    """Knows which parts a journal has. An id is a hash of the list up to there, so it means the same in any process."""

    def __init__(self) -> None:
        self._stored = LRUCache[str, bool](_WRITER_MEMORY)
        self._holders = LRUCache[str, str](_WRITER_MEMORY)
        """By the hash of a value, the part that holds it."""
        self._hashed = LRUCache[str, tuple[tuple[Any, ...], list[str]]](_HASHED_MEMORY)
        """By the identity of their first item, recent lists with their ids."""

    def split(self, items: Sequence[Any]) -> tuple[str, list[Part]]:
        """The id of a list, and the parts of it that the journal lacks. They count as stored from here on."""
        ids = self._hash_beginnings(items)
        known = next((count for count in range(len(items), 0, -1) if self._stored.get(ids[count])), 0)
        parts = []
        for index in range(known, len(items)):
            id_, holder = ids[index + 1], self._holders.get(_hash(items[index]))
            if holder and holder != id_:
                parts.append(Part(id_, after=ids[index], same=holder))
            else:
                parts.append(Part(id_, after=ids[index], value=items[index]))
            self.remember(parts[-1])
        return ids[-1], parts

    def _hash_beginnings(self, items: Sequence[Any]) -> list[str]:
        """The id of each beginning of a list. One that begins with the very same objects is not hashed again."""
        key = str(id(items[0])) if items else ""
        earlier, ids = self._hashed.get(key) or ((), [""])
        shared = sum(takewhile(bool, map(is_, earlier, items)))
        ids = ids[: shared + 1]
        for item in items[shared:]:
            ids.append(_hash(item, ids[-1]))
        self._hashed.set(key, (tuple(items), ids))
        return ids

    def remember(self, part: Part) -> None:
        self._stored.set(part.id, True)
        if not part.same:
            self._holders.set(_hash(part.value), part.id)


class PartReader:
    """Puts lists together again. Those with the same beginning share its items, so do not change one."""

    def __init__(self, read_part: Callable[[str], Part]) -> None:
        """`read_part` raises `KeyError` for a part that the journal lacks."""
        self._read_part = read_part
        self._beginnings = LRUCache[str, tuple[list[Any], int]](_READER_MEMORY)
        """By a part's id, a list that has it, and the length up to there."""

    def join(self, id_: str) -> list[Any]:
        """The list that ends with this part. Raises `KeyError` if any of it is missing."""
        values: dict[str, Any] = {}
        beginning = None
        while id_ and not (beginning := self._beginnings.get(id_)):
            if id_ in values:  # only a damaged journal has a cycle
                raise KeyError(id_)
            part = self._read_part(id_)
            values[id_] = self._read_value(part)
            id_ = part.after
        items = beginning[0][: beginning[1]] if beginning else []
        for key, value in reversed(values.items()):
            items.append(value)
            self._beginnings.set(key, (items, len(items)))
        return items

    def _read_value(self, part: Part) -> Any:
        """A part that was stored again may since have come to name another."""
        seen = set()
        while part.same:
            if part.id in seen:
                raise KeyError(part.id)
            seen.add(part.id)
            part = self._read_part(part.same)
        return part.value


def _hash(item: Any, before: str = "") -> str:
    # Unlike `==`, `repr` tells 1 from True and one order of keys from another. It is quicker than `json.dumps`.
    return blake2b(f"{before}{item!r}".encode(), digest_size=8).hexdigest()
