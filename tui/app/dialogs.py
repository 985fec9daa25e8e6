"""The modal dialogs: a viewer of pages, a fuzzy picker, and the question before a live call."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.geometry import Region, Size
from textual.screen import ModalScreen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import Input, Static

from goldcall.dialogues import UserError, printable

from ..session.frontend import Choice, Consent, Page, filter_choices
from ..views.text import one_line, safe_text, status_symbol


class PageViewer(ModalScreen[None]):
    BINDINGS = [
        Binding("escape,q,enter,f1,f2", "dismiss"),
        Binding("right,tab", "turn_page(1)", priority=True),
        Binding("left,shift+tab", "turn_page(-1)", priority=True),
        Binding("c", "copy"),
    ]

    def __init__(self, pages: Sequence[Page], first: int) -> None:
        super().__init__()
        self._pages, self._index = pages, first
        self._copyable_text = ""
        self._page = Static(id="page")
        self._box = Vertical(VerticalScroll(self._page), classes="dialog")

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self.action_turn_page(0)

    def action_turn_page(self, offset: int) -> None:
        self._index = (self._index + offset) % len(self._pages)
        current = self._pages[self._index]
        try:
            content = current.render()
        except UserError as error:
            content = safe_text(str(error), "dim")
        self._page.update(content)
        self._copyable_text = content.plain if isinstance(content, Text) else ""

        tabs = (safe_text(f" {page.title} ", "bold reverse" if page is current else "") for page in self._pages)
        self._box.border_title = Text(" ").join(tabs)
        hints = ["←→ page", "↑↓ scroll"] if len(self._pages) > 1 else ["↑↓ scroll"]
        if self._copyable_text:
            hints.append("c copies")
        self._box.border_subtitle = " · ".join([*hints, "Esc closes"])
        self.query_one(VerticalScroll).scroll_home(animate=False)

    def action_copy(self) -> None:
        if self._copyable_text:
            self.app.copy_to_clipboard(self._copyable_text)
            self._box.border_subtitle = "Copied · Esc closes"


class PickerRows(ScrollView, can_focus=False):
    """Draws only the rows in view. An OptionList measures them all, which takes most of a second at 10,000."""

    COMPONENT_CLASSES = {"picker-rows--highlighted"}

    def __init__(self) -> None:
        super().__init__()
        self.choices: Sequence[Choice] = ()
        self.highlighted = 0
        self._value_width = 0

    def show(self, choices: Sequence[Choice]) -> None:
        self.choices = choices
        self._value_width = max((cell_len(choice.value[:200]) for choice in choices[:500]), default=0)
        self.virtual_size = Size(0, len(choices))
        self.highlight(0)

    def highlight(self, index: int) -> None:
        self.highlighted = max(0, min(index, len(self.choices) - 1))
        self.scroll_to_region(Region(0, self.highlighted, 1, 1), animate=False, force=True, immediate=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if index >= len(self.choices):
            return Strip.blank(width, self.rich_style)
        choice, is_highlighted = self.choices[index], index == self.highlighted
        value = one_line(choice.value)
        value.pad_right(max(0, min(self._value_width, width // 2) - value.cell_len))
        pointer = "▸" if is_highlighted else " "
        row = Text.assemble(pointer, status_symbol(choice.status), " ", value, "  ", one_line(choice.detail, "dim"))
        row.truncate(width, overflow="ellipsis", pad=True)
        style = self.get_component_rich_style("picker-rows--highlighted") if is_highlighted else self.rich_style
        return Strip(row.render(self.app.console)).apply_style(style)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (index := offset.y + self.scroll_offset.y) < len(self.choices):
            self.screen.dismiss(self.choices[index].value)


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

    def __init__(self, title: str, choices: Sequence[Choice], query: str, allow_custom: bool) -> None:
        super().__init__()
        self._choices, self._allow_custom = choices, allow_custom
        self._input = Input(printable(query), "Type to narrow the list", compact=True, select_on_focus=False)
        self._rows = PickerRows()
        self._box = Vertical(self._input, self._rows, classes="dialog")
        self._box.border_title = Content(printable(title))
        self.last_query: str | None = None

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self._filter_rows()

    def on_input_changed(self) -> None:
        self._filter_rows()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._filter_rows()
        if self._rows.choices:
            self.dismiss(self._rows.choices[self._rows.highlighted].value)

    def action_move(self, offset: int) -> None:
        self._rows.highlight(self._rows.highlighted + offset)

    def _filter_rows(self) -> None:
        query = self._input.value.strip()
        if query == self.last_query:
            return
        self.last_query = query
        matches = filter_choices(query, self._choices)
        if self._allow_custom and query and all(choice.value != query for choice in matches):
            # A full name goes first, so that typing openai/gpt-4o does not pick openai/gpt-4o-mini.
            matches.insert(0 if "/" in query else len(matches), Choice(query, "as typed"))
        self._rows.show(matches)
        self._box.border_subtitle = f"{len(matches):,} of {len(self._choices):,} · Enter chooses · Esc closes"


class ConsentDialog(ModalScreen[Consent | None]):
    """Enter does nothing here: it is the key that steps, and one press too many must not make a live call."""

    BINDINGS = [
        Binding("y,Y", "dismiss('yes')"),
        Binding("a,A", "dismiss('all')"),
        Binding("n,N", "dismiss('no')"),
        Binding("escape", "dismiss"),
    ]

    def __init__(self, title: str, text: str) -> None:
        super().__init__()
        self._box = Vertical(VerticalScroll(Static(Content(printable(text)))), classes="dialog")
        self._box.border_title = Content(title)
        self._box.border_subtitle = "Y yes · A yes to all · N no, and tell the model · Esc stops"

    def compose(self) -> ComposeResult:
        yield self._box
