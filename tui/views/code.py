"""Syntax colour, and the wrapping of calls and JSON between their arguments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.text import Text

# A string that was cut short has no closing quote. Pygments would add its import to the first frame.
_TOKEN = re.compile(
    r"""(?P<tool>^[\w.-]++(?=\())
    |(?P<key>\w++(?==)|"(?:\\.|[^"\\])*+"(?=:)|'(?:\\.|[^'\\])*+'(?=:))
    |(?P<string>"(?:\\.|[^"\\])*+"?|(?<!\w)'(?:\\.|[^'\\])*+'?)
    |(?P<constant>-?\d[\d.eE+-]*+|(?:true|false|null|True|False|None)\b)
    |(?P<gap>,\ |\((?!\)))
    |\w++""",
    re.VERBOSE,
)
_NAME = re.compile(r'\w+=|[{\[]*"\w+": ')
_STYLES = {"tool": "bold blue", "key": "cyan", "string": "yellow", "constant": "magenta"}
_INDENT = "  "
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


def highlight_code(text: Text) -> Text:
    """Colour a call or a JSON value, in place."""
    for token in _TOKEN.finditer(text.plain):
        if style := _STYLES.get(token.lastgroup or ""):
            text.stylize_before(style, *token.span())
    return text


@dataclass(frozen=True)
class WrappedCode:
    """Breaks lines between arguments where it can, and indents all but the first."""

    text: Text

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(1, self.text.cell_len)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = max(options.max_width, 2 * len(_INDENT))
        lines = [Text()]
        for piece in self._split(width - len(_INDENT)):
            if "\n" not in piece.plain and lines[-1].cell_len + piece.cell_len - piece.plain.endswith(" ") <= width:
                lines[-1].append(piece)
                continue
            has_space = piece.plain.endswith(" ")
            piece.rstrip()
            wrapped = list(piece.wrap(console, width - len(_INDENT), overflow="fold", justify="default"))
            if not lines[-1]:
                lines[-1].append(wrapped.pop(0))
            for part in wrapped:
                lines.append(Text(_INDENT).append(part))
            if has_space:
                lines[-1].append(" ")
        for line in lines:
            line.rstrip()
            yield line

    def _split(self, width: int) -> Iterator[Text]:
        """The arguments. One that is too wide for a line is parted from its name, if its value then fits."""
        gaps = [token.end() for token in _TOKEN.finditer(self.text.plain) if token.lastgroup == "gap"]
        for piece in self.text.divide(gaps):
            name = _NAME.match(piece.plain)
            length = cell_len(piece.plain.rstrip())
            yield from piece.divide([name.end()]) if name and length - name.end() <= width < length else [piece]


# The prompt editor's Jinja, YAML and JSON, one line at a time


def highlight_line(line: Text, language: str) -> Text:
    """Later rules paint over earlier ones."""
    for pattern, style in _RULES[language]:
        for match in pattern.finditer(line.plain, 0, _MAX_COLOURED):
            line.stylize(style, *match.span())
    return line
