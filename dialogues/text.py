"""Untrusted text: parsing it as JSON, making it valid Unicode, and making it safe to display."""

import json
from typing import Any

from .limits import MAX_DEPTH, too_deep

_VISIBLE = (
    {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n"}
    | dict.fromkeys([*range(0x7F, 0xA0), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF], 0xFFFD)
    | dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)], 0xFFFD)  # bidirectional overrides
)


def parse_json(text: str | bytes | bytearray, max_depth: int | None = MAX_DEPTH, **options: Any) -> Any:
    """`json.loads` that raises `ValueError` for all bad input, including a value nested deeper than `max_depth`.

    With `max_depth=None`, only Python's recursion limit applies. `options` go to `json.loads`.
    """
    try:
        value = json.loads(text, **options)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if max_depth is not None and too_deep(value, max_depth):
        raise ValueError(f"the JSON is nested too deeply: the limit is {max_depth} levels")
    return value


def sanitize_text(text: str) -> str:
    """Replace each lone surrogate, which JSON can escape but UTF-8 cannot encode, with U+FFFD.

    A pair of surrogates, as left by a stream that split an emoji between two chunks, becomes its character.
    """
    return text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def sanitize_data(value: Any) -> Any:
    """Return a deep copy of JSON data with `sanitize_text` applied to every string. Tuples become lists."""
    return json.loads(sanitize_text(json.dumps(value, ensure_ascii=False)))


def printable(text: str) -> str:
    """Make control characters visible, so that the text is valid in XML and UTF-8 and a terminal will not act on it.

    All untrusted text goes through this on its way to a terminal or an export. Stored text is left as it came.
    """
    return text.replace("\r\n", "\n").translate(_VISIBLE)
