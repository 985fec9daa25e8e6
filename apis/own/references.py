"""Following a `$ref` within its file. Nothing is ever fetched."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from goldcall.dialogues import MAX_DEPTH, MAX_FILE_BYTES


class SchemaError(Exception):
    """What is wrong with a schema. Its reader adds the file and the API."""


class Room:
    """How much one file may come to, in characters, once its references are written out."""

    def __init__(self) -> None:
        self._left = MAX_FILE_BYTES

    def take(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise SchemaError("the APIs grow too large once their references are written out; keep fewer of them")


def followed(value: Any, root: Any) -> Any:
    """What a `$ref` leads to, with the keys beside it; anything else as it is."""
    for _ in range(MAX_DEPTH):
        if not (isinstance(value, dict) and isinstance(reference := value.get("$ref"), str)):
            return value
        beside = {key: each for key, each in value.items() if key != "$ref"}
        target = _target(reference, root)
        value = target | beside if isinstance(target, dict) else beside
    raise SchemaError(f"the reference {reference} leads only to other references")


def part_of(value: Any, steps: Iterable[str]) -> Any:
    """What keys and list indexes lead to. Raises `LookupError` if there is nothing."""
    for step in steps:
        if isinstance(value, list) and step.isdecimal() and len(step) < 10:
            value = value[int(step)]
        elif isinstance(value, dict):
            value = value[step]
        else:
            raise LookupError(step)
    return value


def _target(reference: str, root: Any) -> Any:
    start, *steps = unquote(reference).split("/")
    if not start.startswith("#"):
        raise SchemaError(f"the reference {reference} leads out of the file; bundle it into one file")
    if start != "#":
        raise SchemaError(f"the reference {reference} must be a path that starts with #/")
    try:
        return part_of(root, (step.replace("~1", "/").replace("~0", "~") for step in steps))
    except LookupError:
        raise SchemaError(f"the reference {reference} leads nowhere") from None
