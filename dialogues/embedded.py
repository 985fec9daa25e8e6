"""Arguments, results and names that a log or a table holds as text."""

import json
import re
from typing import Any

from .literals import LiteralError, Scanner, read_literal
from .printable import encodable_data


def read_arguments(given: Any) -> dict[str, Any]:
    """An object, or text that spells one. Raises `LiteralError`."""
    if isinstance(given, str):
        given = _mended(read_literal(given), given) if given.strip() else None
    if given is not None and not isinstance(given, dict):
        raise LiteralError("they must be an object of names and values")
    return given or {}


def read_keywords(given: Any) -> dict[str, Any]:
    """`read_arguments`, or text such as `city='Paris', days=2`."""
    if not isinstance(given, str) or not re.match(r"[\w.-]+\s*=", given):
        return dict(read_arguments(given))
    scanner = Scanner(f"{given})")
    keywords = scanner.keywords()
    if scanner.peek():
        raise scanner.expected("nothing after the arguments")
    return dict(_mended(keywords, given))


def read_output(content: Any) -> Any:
    """A result travels as text. Where that spells an object or a list, the tool returned one."""
    if isinstance(content, str) and content.lstrip().startswith(("{", "[")):
        try:
            json.loads(content)
            return _mended(read_literal(content), content)  # this one bounds the depth
        except (ValueError, RecursionError):
            pass
    return content


def read_names(given: Any) -> list[str]:
    """A list, or names with commas or semicolons between them."""
    if isinstance(given, str) and given.startswith("["):
        try:
            given = _mended(read_literal(given), given)
        except LiteralError:
            given = given.strip("[]")
    names = map(str, given) if isinstance(given, list) else re.split("[,;]", str(given))
    return [name.strip() for name in names if name.strip()]


def _mended(value: Any, text: str) -> Any:
    """An escape in the text may spell half of a surrogate pair."""
    return encodable_data(value) if "\\" in text else value
