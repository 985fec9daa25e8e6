"""The original's way of finding a call in model text. It knows no escapes, and every value is text."""

import re

from goldcall.dialogues import Call

_OPENING = re.compile(r"\[(\w++)\(")
_KEY = re.compile(r"(?<!\w)(\w++)\s*+=\s*+")
_QUOTED_OR_WORD = re.compile(r"""['"](.[^'"]*+)['"]|(\w++)""")


def read_original(text: str) -> Call | None:
    """The first call. It runs to the last `)]` of its line, so it swallows any others there."""
    for line in text.split("\n"):
        opening = _OPENING.search(line)
        if opening and (end := line.rfind(")]", opening.end())) >= 0:
            return Call(opening[1], _arguments(line[opening.end() : end]))
    return None


def _arguments(text: str) -> dict[str, str]:
    arguments = {}
    list_end = text.rfind("]") + 1
    at = 0
    while key := _KEY.search(text, at):
        at = key.end()
        if value := _QUOTED_OR_WORD.match(text, at):
            arguments[key[1]], at = value[1] or value[2], value.end()
        elif text.startswith("[", at) and list_end > at:
            arguments[key[1]], at = text[at:list_end], list_end
    return arguments
