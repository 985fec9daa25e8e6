"""How RapidAPI's free-text names become the names of functions, folders and files."""

import re

_GAPS = re.compile(r"[^A-Za-z0-9^\u4e00-\u9fa5]+")
_RESERVED = frozenset({"from", "class", "return", "false", "true", "id", "and"})
_LONGEST_FUNCTION = 64


def standard(name: str) -> str:
    """Lower case, with `_` between words and no digit in front. It can be empty."""
    joined = _GAPS.sub("_", name).lower().strip("_")
    return f"get_{joined}" if joined[:1].isdigit() else joined


def safe(name: str) -> str:
    """`standard`, kept clear of the words that the original reserves."""
    plain = standard(name)
    return f"is_{plain}" if plain in _RESERVED else plain


def category_folder(category: str) -> str:
    return re.sub("[ ,/]", "_", category).replace("__", "_")


def function_name(tool: str, api: str) -> str:
    """What a model calls an API. A long name loses its beginning, so two APIs can share one."""
    return f"{safe(api)}_for_{standard(tool)}"[-_LONGEST_FUNCTION:]
