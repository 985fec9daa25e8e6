"""Making a format of a template, and telling which syntax a format has."""

from .format import Format
from .native import NativeFormat
from .paper import PaperFormat
from .template import Template
from .text import TextFormat


def from_template(name: str, template: Template, examples: int = 1, quote_decimals: bool = False) -> Format:
    """The format that a template words. API-Bank's reader needs `quote_decimals`: it takes a bare 1.5 for 1."""
    if template.syntax == "native":
        return NativeFormat(name, template, examples)
    return TextFormat(name, template, examples, quote_decimals)


def syntax_of(format: Format) -> str:
    if isinstance(format, TextFormat):
        return format.syntax
    return "bracket" if isinstance(format, PaperFormat) else "native"
