"""Making a format of a template."""

from .format import Format
from .native import NativeFormat
from .template import Template
from .text import TextFormat


def from_template(name: str, template: Template, examples: int = 1, quote_decimals: bool = False) -> Format:
    """The format that a template words. API-Bank's reader needs `quote_decimals`: it takes a bare 1.5 for 1."""
    if template.syntax == "native":
        return NativeFormat(name, template, examples)
    return TextFormat(name, template, examples, quote_decimals)
