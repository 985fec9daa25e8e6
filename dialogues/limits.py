"""Limits on the size of input. docs/limits.md states these figures, and a test checks that it agrees."""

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
