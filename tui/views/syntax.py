"""Syntax colour for the prompt editor: Jinja, YAML and JSON, one line at a time."""

import re

from rich.text import Text

_STRING = r'"(?:[^"\\]|\\.)*"'
_JSON = (
    (re.compile(rf"(?<=[\[{{,:] ){_STRING}|(?<=[\[{{,:]){_STRING}"), "green"),
    (re.compile(r"(?<=: )(?:-?\d+(?:\.\d+)?|true|false|null)(?=[,}\]]|$)"), "yellow"),
    (re.compile(r'"[^"\\]*"(?=\s*:)'), "cyan"),
)
_RULES = {
    "txt": _JSON,
    "yaml": (
        *_JSON,
        (re.compile(r"^\s*(?:- )?[\w.$-]+:(?= |$)"), "cyan"),
        (re.compile(r"^\s*#.*"), "not bold default dim"),
    ),
    "jinja": (
        *_JSON,
        (re.compile(r"\{\{.*?(?:\}\}|$)"), "blue"),
        (re.compile(r"\{%.*?(?:%\}|$)"), "magenta"),
        (re.compile(r"(?<=\{% block )\w+"), "bold"),
        (re.compile(r"\{#.*?(?:#\}|$)"), "not bold default dim"),
    ),
}
_MAX_COLOURED = 2000  # characters of a line


def highlight_line(line: Text, language: str) -> Text:
    """Later rules paint over earlier ones."""
    for pattern, style in _RULES[language]:
        for match in pattern.finditer(line.plain, 0, _MAX_COLOURED):
            line.stylize(style, *match.span())
    return line
