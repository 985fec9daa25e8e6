"""A fuzzy picker."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Region, Size
from textual.screen import ModalScreen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Input

from goldcall.dialogues import printable

from ..bench.front import Choice
from ..fuzzy import matching
from ..views.text import mark, one_line


class Rows(ScrollView, can_focus=False):
    """Draws only the rows in view. An OptionList measures them all, which takes most of a second at 10,000."""

    COMPONENT_CLASSES = {"rows--chosen"}

    def __init__(self) -> None:
        super().__init__()
        self.choices: Sequence[Choice] = ()
        self.at = 0
        self._width = 0

    def show(self, choices: Sequence[Choice]) -> None:
        self.choices = choices
        self._width = max((cell_len(choice.value[:200]) for choice in choices[:500]), default=0)
        self.virtual_size = Size(0, len(choices))
        self.go(0)

    def go(self, at: int) -> None:
        self.at = max(0, min(at, len(self.choices) - 1))
        self.scroll_to_region(Region(0, self.at, 1, 1), animate=False, force=True, immediate=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        at, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if at >= len(self.choices):
            return Strip.blank(width, self.rich_style)
        choice = self.choices[at]
        value = one_line(choice.value)
        value.pad_right(max(0, min(self._width, width // 2) - value.cell_len))
        row = Text.assemble(
            "▸" if at == self.at else " ", mark(choice.mark), " ", value, "  ", one_line(choice.detail, "dim")
        )
        row.truncate(width, overflow="ellipsis", pad=True)
        style = self.get_component_rich_style("rows--chosen") if at == self.at else self.rich_style
        return Strip(row.render(self.app.console)).apply_style(style)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and (at := offset.y + self.scroll_offset.y) < len(self.choices):
            self.screen.dismiss(self.choices[at].value)


class Picker(ModalScreen[str | None]):
    BINDINGS = [
        Binding("escape", "dismiss"),
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("pageup", "move(-15)"),
        Binding("pagedown", "move(15)"),
        Binding("ctrl+home", "move(-100000000)"),
        Binding("ctrl+end", "move(100000000)"),
    ]

    def __init__(self, title: str, choices: Sequence[Choice], query: str, free: bool) -> None:
        super().__init__()
        self._choices, self._free = choices, free
        self._input = Input(
            printable(query), placeholder="Type to narrow the list", compact=True, select_on_focus=False
        )
        self._rows = Rows()
        self._box = Vertical(self._input, self._rows, classes="dialog")
        self._box.border_title = Content(printable(title))
        self._query: str | None = None

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        query = self._input.value.strip()
        if query == self._query:
            return
        self._query, found = query, matching(query, self._choices)
        if self._free and query and all(choice.value != query for choice in found):
            # A near name must not pass for the one typed: gpt-4o is not gpt-4o-mini.
            found.insert(0 if "/" in query else len(found), Choice(query, "as typed"))
        self._rows.show(found)
        self._box.border_subtitle = f"{len(found):,} of {len(self._choices):,} · Enter chooses · Esc closes"

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.on_input_changed()
        if self._rows.choices:
            self.dismiss(self._rows.choices[self._rows.at].value)

    def action_move(self, offset: int) -> None:
        self._rows.go(self._rows.at + offset)
