"""A list of one-line rows that is as quick with ten thousand as with ten."""

from collections.abc import Callable
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip


class RowList(ScrollView, can_focus=True):
    """Draws only the rows in view. An OptionList measures them all, which takes most of a second at 10,000."""

    ALLOW_MAXIMIZE = True
    COMPONENT_CLASSES = {"row-list--highlighted"}
    BINDINGS = [
        Binding("enter", "choose", "Open"),
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "move_page(-1)", show=False),
        Binding("pagedown", "move_page(1)", show=False),
        Binding("home", "highlight(0)", show=False),
        Binding("end", "highlight(-1)", show=False),
    ]

    @dataclass
    class Chosen(Message):
        """Enter was pressed on a row, or it was clicked."""

        index: int

    def __init__(self, draw_row: Callable[[int], Text], id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._draw_row = draw_row
        self.highlighted = 0

    def show(self, count: int, highlighted: int = 0) -> None:
        self.virtual_size = Size(0, count)
        self.action_highlight(highlighted)

    def on_resize(self) -> None:
        self.action_move(0)

    def action_highlight(self, index: int) -> None:
        """A negative index counts from the end."""
        self.highlighted = index % max(1, self.virtual_size.height)
        self.scroll_to_region(Region(0, self.highlighted - 1, 1, 3), animate=False, force=True, immediate=True)
        self.refresh()

    def action_move(self, offset: int) -> None:
        self.action_highlight(max(0, min(self.highlighted + offset, self.virtual_size.height - 1)))

    def action_move_page(self, direction: int) -> None:
        self.action_move(direction * self.size.height)

    def action_choose(self) -> None:
        if self.virtual_size.height:
            self.post_message(self.Chosen(self.highlighted))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (index := offset.y + self.scroll_offset.y) < self.virtual_size.height:
            self.action_highlight(index)
            self.action_choose()

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if index >= self.virtual_size.height:
            return Strip.blank(width, self.rich_style)
        is_highlighted = index == self.highlighted
        row = Text.assemble("▸" if is_highlighted else " ", self._draw_row(index))
        row.truncate(width, overflow="ellipsis", pad=True)
        style = self.get_component_rich_style("row-list--highlighted") if is_highlighted else self.rich_style
        return Strip(row.render(self.app.console)).apply_style(style)
