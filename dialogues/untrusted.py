"""Untrusted input: the limits on its size, parsing it as JSON, and making it valid Unicode and safe to display."""

import json
from typing import Any

MAX_FILE_BYTES = 256 * 2**20
"""The size of a file that is read whole. Journals are read line by line, and have no limit."""
MAX_DIALOGUE_BYTES = 128 * 2**20
"""The size of a dialogue file. Loading one takes up to 27 times its size in memory."""
MAX_YAML_CSV_BYTES = 32 * 2**20
"""The size of a YAML or CSV file. Loading one takes up to 40 times its size in memory."""
MAX_REPLY = 1_000_000
"""Characters in a model's reply. A longer reply counts as a wrong step."""
MAX_DEPTH = 50
"""Levels of nested lists and objects, in a file or in a tool call."""
MAX_CALLS = 32
"""Tool calls in one reply. More means a model stuck in a loop, and every later step would have to replay them."""
MAX_STEPS = 2000
"""Turns in a dialogue, and the highest step limit that can be set. Each request carries all earlier turns."""

_CONTAINERS = (dict, list, tuple)


def too_deep(value: Any, depth: int = MAX_DEPTH) -> bool:
    """Whether lists, tuples and dicts are nested more than `depth` levels. True of a value that contains itself."""
    level = [value] if isinstance(value, _CONTAINERS) else []
    for _ in range(depth):
        if not level:
            break
        children = (child for parent in level for child in (parent.values() if isinstance(parent, dict) else parent))
        # YAML aliases share values, so each container is visited once per level.
        level = list({id(child): child for child in children if isinstance(child, _CONTAINERS)}.values())
    return bool(level)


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
