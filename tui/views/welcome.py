"""The welcome's heading and rows."""

from rich.text import Text

from ..session.start import PURPOSE, SUMMARY, Start
from .text import one_line

_LABEL_WIDTH = 16
_WORDMARK = """\
█▀▀ █▀█ █   █▀▄ █▀▀ ▄▀█ █   █
█▄█ █▄█ █▄▄ █▄▀ █▄▄ █▀█ █▄▄ █▄▄"""


def welcome_heading(wordmark: bool) -> Text:
    """A screen reader would spell out the wordmark's strokes, so the line shell does without it."""
    name = f"{_WORDMARK}\n\n" if wordmark else "goldcall\n"
    return Text.assemble((name, "bold yellow"), (SUMMARY, "bold"), "\n", PURPOSE)


def start_row(start: Start) -> Text:
    label = one_line(start.label, "bold")
    return Text.assemble(label, " " * max(2, _LABEL_WIDTH - label.cell_len), one_line(start.detail, "dim"))
