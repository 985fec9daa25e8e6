"""Checking a JSON value against the record that it should be."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from .errors import FileError

T = TypeVar("T")


def shaped(value: Any, kind: type[T], what: str, path: Path, line: int | None = None) -> T:
    """`value` as a `kind`. Further fields are ignored. `what` names it in the error, as in `a query`."""
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise FileError(path, f"this is not {what}: {error}", line) from None
