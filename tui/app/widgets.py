"""Widgets that several screens share: a list of rows, a line of keys, and the status lines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from goldcall.agent import Working

from ..views.text import join_lines, progress_bar, safe_text

_BAR_WIDTH = 16
_KEY_NAMES = {"escape": "esc", "question_mark": "?", "slash": "/", "right": "→", "pagedown": "pgdn"}


class RowList(ScrollView, can_focus=True):
    """One-line rows, drawn only while in view. An OptionList measures all, which takes most of a second at 10,000."""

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

    class Moved(Message):
        """Another row is highlighted."""

    @dataclass
    class Chosen(Message):
        """Enter was pressed on a row, or it was clicked."""

        index: int

    def __init__(
        self, draw_row: Callable[[int], Text], id: str | None = None, classes: str = "", clicks: int = 1
    ) -> None:
        """A row is chosen by that many `clicks`. Fewer only highlight it."""
        super().__init__(id=id, classes=classes)
        self._draw_row, self._clicks = draw_row, clicks
        self.highlighted = 0

    def show(self, count: int, highlighted: int = 0) -> None:
        self.virtual_size = Size(0, count)
        self.action_highlight(highlighted)

    def on_resize(self) -> None:
        self.action_move(0)

    def action_highlight(self, index: int) -> None:
        """A negative index counts from the end."""
        before, self.highlighted = self.highlighted, index % max(1, self.virtual_size.height)
        if self.highlighted != before:
            self.post_message(self.Moved())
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
            if event.chain >= self._clicks:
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


class Hint(NamedTuple):
    key: str
    label: str


class KeyHints(Widget):
    """Where they do not all fit, it keeps the first and the last few. Textual's Footer would cut Help off."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES = {"key-hints--key"}

    def __init__(self, *hints: Hint) -> None:
        super().__init__()
        self._hints: Sequence[Hint] = hints
        self._last: Sequence[Hint] = ()

    def show(self, hints: Sequence[Hint], last: Sequence[Hint] = ()) -> None:
        if (hints, last) != (self._hints, self._last):
            self._hints, self._last = hints, last
            self.refresh()

    def render(self) -> Text:
        parts, last = [*map(self._draw_hint, self._hints)], [*map(self._draw_hint, self._last)]
        while parts and sum(part.cell_len + 2 for part in (*parts, *last)) - 2 > self.size.width:
            parts.pop()
        return Text("  ", no_wrap=True).join([*parts, *last])

    def _draw_hint(self, hint: Hint) -> Text:
        key = _KEY_NAMES.get(hint.key, hint.key.replace("ctrl+", "^"))
        text = Text.assemble((key, self.get_component_rich_style("key-hints--key")), f" {hint.label}")
        text.stylize(Style.from_meta({"key": hint.key}))
        return text

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)


class StatusLines(Static):
    """The lines above the input: a job's progress, what the model is busy with, and the last message."""

    def __init__(self) -> None:
        super().__init__(id="status")
        self._progress: Working | None = None
        self._activity: Working | None = None
        self._message: Text | None = None
        self._changed = False
        self.display = False

    def on_mount(self) -> None:
        self.set_interval(1 / 10, self._draw)

    def set_progress(self, progress: Working | None) -> None:
        self._progress, self._changed = progress, True

    def set_activity(self, activity: Working | None) -> None:
        if activity != self._activity:
            self._activity, self._changed = activity, True

    def set_message(self, text: str, error: bool) -> None:
        message = safe_text(f"✗ {text}", "red", limit=600) if error else safe_text(text, limit=600)
        self._message, self._changed = message if text else None, True
        self._draw()

    def _draw(self) -> None:
        if self._changed and self.is_mounted:
            self._changed = False
            rows = [_progress_bar(event) for event in (self._progress, self._activity) if event]
            if self._message:
                rows.append(self._message)
            self.display = bool(rows)
            self.update(join_lines(rows))


def _progress_bar(event: Working) -> Text:
    if not event.total:
        return safe_text(f"{event.what}…", "dim", limit=300)
    share = min(1.0, event.done / event.total)
    return Text.assemble(progress_bar(share, _BAR_WIDTH, "cyan"), f" {share:.0%} ", safe_text(event.what, limit=300))
