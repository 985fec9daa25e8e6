"""A file as plain data that knows the line of each value, and fitting that data to a shape."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct, ValidationError, convert

from .errors import FileError, did_you_mean
from .findings import Scan
from .limits import MAX_DEPTH

Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value. The first is that of one of the file's top-level values."""
Row = tuple[Place, Any]
TOO_DEEP = f"this is nested too deeply: the limit is {MAX_DEPTH} levels"

_S = TypeVar("_S", bound=Struct)
_MISFIT = re.compile(r"Expected `(\w+)[^`]*`(.*?)(?: - at `\$\.(\w+)(?:\[(\d+)\])?(.*)`)?")
_IN_WORDS = {"str": "text", "array": "a list", "object": "a mapping of keys to values", "bool": "true or false"}
_NAMES = ("id", "group")


@dataclass(frozen=True)
class Source:
    path: Path
    values: Sequence[Any]
    line: Callable[[Place], int]
    """For a place that the file lacks, the line of the nearest value around it."""
    found: Scan

    def error(self, place: Place, cause: str) -> FileError:
        return FileError(self.path, cause, self.line(place))

    def report(self, place: Place, cause: str) -> None:
        self.found.report(self.error(place, cause))

    def note(self, place: Place, cause: str) -> None:
        self.found.notes.append(self.error(place, cause))

    def lines(self, place: Place, turns: Sequence[Place]) -> Callable[[int | None], int]:
        """`Entry.line`, for a dialogue and its turns."""
        return lambda turn: self.line(place if turn is None else turns[turn])

    def rows(self) -> Iterator[Row]:
        """The top-level values, with a list's items in its place: JSON Lines and an array are the same."""
        for index, value in enumerate(self.values):
            if isinstance(value, list):
                yield from items_of(value, (index,))
            else:
                yield (index,), value

    def fields(self, value: dict[str, Any], place: Place) -> dict[str, Any]:
        """A mapping whose keys are a format's own words, so that their case and outer spaces do not count."""
        fields = {folded(key): item for key, item in value.items()}
        if len(fields) < len(value):
            raise self.error(place, f"the key {repeated(map(folded, value))} is repeated")
        return fields

    def shaped(self, value: Any, shape: type[_S], place: Place, what: str) -> _S:
        """The mapping at `place` as a `shape`, less the keys that it reports. `what` names it in errors."""
        known, required = shape.__struct_fields__, _required(shape)
        if not isinstance(value, dict):
            raise self.error(place, f"{what} must be a mapping; it takes {', '.join(known)}")
        given = {}
        for key, item in self.fields(value, place).items():
            if item is None and key not in required and (key != "result" or key not in known):
                continue  # a table's export writes null for what a row lacks
            if key in known:
                given[key] = as_name(item) if key in _NAMES else item
            else:
                cause = f"unknown key {key}; {what} takes {', '.join(known)}.{did_you_mean(key, known)}"
                self.report((*place, key), cause)
        if lacking := [key for key in required if key not in given]:
            raise self.error(place, f"{what} needs the key {lacking[0]}")
        while True:
            try:
                return convert(given, shape)
            except ValidationError as error:
                key, misfit = self._misfit(str(error), place)
            if key in required or key not in given:
                raise misfit
            self.found.report(misfit)
            del given[key]

    def _misfit(self, message: str, place: Place) -> tuple[str, FileError]:
        """msgspec's complaint about a field, in the file's terms and at the field's own line."""
        found = _MISFIT.fullmatch(message)
        if not found or not found[3]:
            return "", self.error(place, message)
        wanted, detail, key, index, deeper = found.groups()
        place = (*place, key, int(index)) if index else (*place, key)
        name = f"each item of {key}" if index or deeper else key
        if "length" in detail or "null" in detail:
            return key, self.error(place, f"{name} is empty")
        hint = "; put it in quotes" if wanted == "str" else ""
        return key, self.error(place, f"{name} must be {_IN_WORDS.get(wanted, wanted)}{hint}")


def folded(key: str) -> str:
    return key.strip().lower()


def repeated(names: Iterable[str]) -> str | None:
    """The first that is there twice."""
    return next((name for name, count in Counter(names).items() if count > 1), None)


def items_of(values: list[Any], place: Place) -> list[Row]:
    return [((*place, index), value) for index, value in enumerate(values)]


def keys_of(value: Any) -> list[str]:
    return [folded(key) for key in value] if isinstance(value, dict) else []


def as_name(value: Any) -> Any:
    """An id is text, though it may be written as a whole number. `1.10` is not taken, as it would become `1.1`."""
    if isinstance(value, str):
        return value.strip()
    whole = type(value) is int or (isinstance(value, float) and value.is_integer())
    return str(int(value)) if whole else value


@cache
def _required(shape: type[Struct]) -> tuple[str, ...]:
    return shape.__struct_fields__[: len(shape.__struct_fields__) - len(shape.__struct_defaults__)]
