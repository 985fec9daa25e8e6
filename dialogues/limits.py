"""How much input goldcall takes. docs/limits.md states these figures, and a test holds it to them."""

from typing import Any

MAX_FILE_BYTES = 256 * 2**20
"""Of a file that is read whole. Journals are read line by line, and have no limit."""
MAX_DIALOGUE_BYTES = 128 * 2**20
"""Of one file of dialogues, which takes up to 27 times its size in memory."""
MAX_YAML_CSV_BYTES = 32 * 2**20
"""Of a YAML file or a CSV file, which takes up to 40 times its size."""
MAX_REPLY = 1_000_000
"""Characters in a model's reply. A longer one is a wrong step."""
MAX_DEPTH = 50
"""Of lists and objects inside one another, in a file or in a call."""
MAX_CALLS = 32
"""In one answer. More is a model caught in a loop, and every later step would have to replay them all."""
MAX_STEPS = 2000
"""Turns of a dialogue, and the most that a limit on steps may be. Each step carries all those before it."""

_NESTING = (dict, list, tuple)


def too_deep(value: Any, depth: int = MAX_DEPTH) -> bool:
    """Whether more than `depth` lists, tuples and dicts lie inside one another. True of one that holds itself."""
    level = [value] if isinstance(value, _NESTING) else []
    for _ in range(depth):
        if not level:
            break
        inside = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        level = list({id(item): item for item in inside if isinstance(item, _NESTING)}.values())  # YAML shares values
    return bool(level)
