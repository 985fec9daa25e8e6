"""Keeping a model's text as text in formats that would act on it."""

import re

_VISIBLE = (
    {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n"}
    | dict.fromkeys([*range(0x7F, 0xA0), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF], 0xFFFD)
    | dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)], 0xFFFD)  # these reorder what is shown
)
_FORMULA = re.compile(r"\t|[\s\ufeff]*[=+\-@＝＋－＠]")
# An underscore inside a word has no meaning, and class names are full of them. The last two would make links.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = {ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;"}


def visible(text: str) -> str:
    """Text that XML allows, UTF-8 can encode, and a terminal will not obey."""
    return text.replace("\r\n", "\n").translate(_VISIBLE)


def spreadsheet_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, quoted or not. A leading apostrophe stops it."""
    text = visible(text)
    return f"'{text}" if _FORMULA.match(text) else text


def markdown_text(text: str) -> str:
    """One line, for a table's cell or to follow other words."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(visible(text).split())).translate(_ENTITIES)
