"""Keeping a model's text as text in formats that would act on it."""

import re

from goldcall.dialogues import printable

_FORMULA = re.compile(r"\t|[\s\ufeff]*[=+\-@＝＋－＠]")
# An underscore inside a word has no meaning, and class names are full of them. The last two would make links.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = {ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;"}


def spreadsheet_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, quoted or not. A leading apostrophe stops it."""
    text = printable(text)
    return f"'{text}" if _FORMULA.match(text) else text


def markdown_text(text: str) -> str:
    """One line, for a table's cell or to follow other words."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split())).translate(_ENTITIES)
