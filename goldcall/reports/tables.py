"""A table of text cells, and its rendering for a terminal, the TUI, Markdown and HTML.

Cells may hold a model's text, so every rendering escapes them.
"""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from goldcall.dialogues import printable

if TYPE_CHECKING:
    import rich.table
    from markupsafe import Markup

_COLUMN_GAP = "  "
# An underscore inside a word has no meaning, and error classes are full of them. The last two would make links.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = {ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;"}


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    right: Collection[str] = ()
    """The headings of the right-aligned columns."""

    @property
    def column_widths(self) -> list[int]:
        """The width of each column of `to_text`, in terminal cells."""
        from rich.cells import cell_len

        return [max(map(cell_len, column)) for column in zip(*self._single_line_cells(), strict=True)]

    @property
    def width(self) -> int:
        """The width of `to_text`, in terminal cells."""
        return sum(self.column_widths) + len(_COLUMN_GAP) * (len(self.headings) - 1)

    def to_text(self) -> str:
        """Plain text with no final newline. Columns line up, wide characters included, and are never cut."""
        from rich.cells import cell_len

        widths, lines = self.column_widths, []
        for row in self._single_line_cells():
            cells = []
            for heading, cell, width in zip(self.headings, row, widths, strict=True):
                padding = " " * (width - cell_len(cell))
                cells.append(padding + cell if heading in self.right else cell + padding)
            lines.append(_COLUMN_GAP.join(cells).rstrip())
        return "\n".join(lines)

    def to_rich(self) -> "rich.table.Table":
        """A Rich table, whose cells wrap to fit a pane."""
        import rich.table
        from rich.text import Text

        table = rich.table.Table(box=None, padding=(0, 1, 0, 0), pad_edge=False)
        for heading in self.headings:
            right = heading in self.right
            table.add_column(Text(printable(heading)), justify="right" if right else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        return table

    def to_markdown(self) -> str:
        heading_line, *lines = (f"| {' | '.join(map(escape_markdown, row))} |\n" for row in (self.headings, *self.rows))
        rule = "|".join("--:" if heading in self.right else "---" for heading in self.headings)
        return "".join([heading_line, f"|{rule}|\n", *lines])

    def to_html(self) -> "Markup":
        """A `<table>` element. Right-aligned cells have the class `figure`."""
        from markupsafe import Markup, escape

        lines = []
        for index, row in enumerate((self.headings, *self.rows)):
            tag, cells = "td" if index else "th", []
            for heading, cell in zip(self.headings, row, strict=True):
                attribute = ' class="figure"' if heading in self.right else ""
                cells.append(f"<{tag}{attribute}>{escape(printable(cell))}</{tag}>")
            lines.append(f"<tr>{''.join(cells)}</tr>")
        return Markup("\n".join(["<table>", *lines, "</table>"]))

    def _single_line_cells(self) -> list[list[str]]:
        return [[printable(cell).replace("\n", " ") for cell in row] for row in (self.headings, *self.rows)]


def escape_markdown(text: str) -> str:
    """Make text literal and put it on one line, for a table cell or to follow other words."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(printable(text).split())).translate(_ENTITIES)
