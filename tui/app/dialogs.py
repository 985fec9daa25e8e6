"""The modal dialogs: a viewer of pages, a fuzzy picker, and the question before a live call."""

import math
from collections.abc import Sequence
from typing import TypeVar

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static

from goldcall.dialogues import UserError, printable

from ..session.frontend import Choice, Consent, Page, filter_choices
from ..views.text import one_line, safe_text, status_symbol
from .widgets import Hint, KeyHints, RowList

T = TypeVar("T")

_PICKER_FRAME = 6  # the lines that are not rows
_MIN_PICKER_ROWS = 4
_CURRENT = " (current)"
READING_SECONDS = 0.8
"""How long the keyboard must have been still, with the question on screen, for a letter to answer it."""


class Dialog(ModalScreen[T | None]):
    """A box over the screen. A click outside it closes it."""

    VERTICAL_BREAKPOINTS = [(0, "-short"), (30, "-tall")]

    def __init__(self, title: str, *widgets: Widget) -> None:
        super().__init__()
        self._box = Vertical(*widgets, classes="dialog")
        self._box.border_title = Content(printable(title))

    def compose(self) -> ComposeResult:
        yield self._box

    def on_click(self, event: events.Click) -> None:
        if self.is_active and self.get_widget_at(*event.screen_offset)[0] is self:
            self.dismiss(None)


class PageViewer(Dialog[None]):
    BINDINGS = [
        Binding("escape,q,enter,f1,f2,question_mark", "dismiss"),
        Binding("right,tab", "turn_page(1)", priority=True),
        Binding("left,shift+tab", "turn_page(-1)", priority=True),
        Binding("c", "copy"),
    ]

    def __init__(self, pages: Sequence[Page], first: int) -> None:
        self._pages, self._index = pages, first
        self._copyable_text = ""
        self._page = Static(id="page")
        self._tabs, self._hints = Static(id="tabs"), KeyHints()
        self._tabs.display = len(pages) > 1
        super().__init__("", self._tabs, VerticalScroll(self._page), self._hints)

    def on_mount(self) -> None:
        self.action_turn_page(0)

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("page")) is not None:
            self._open_page(index)

    def action_turn_page(self, offset: int) -> None:
        self._open_page((self._index + offset) % len(self._pages))

    def _open_page(self, index: int) -> None:
        self._index = index
        current = self._pages[self._index]
        try:
            content = current.render()
        except UserError as error:
            content = safe_text(str(error), "dim")
        self._page.update(content)
        self._copyable_text = content.plain if isinstance(content, Text) else ""

        self._box.border_title, self._box.border_subtitle = Content(printable(current.title)), ""
        self._tabs.update(Text(" ").join(map(self._draw_tab, range(len(self._pages)))))
        hints = [Hint("right", "Next page")] if len(self._pages) > 1 else []
        hints.append(Hint("pagedown", "Scroll"))
        if self._copyable_text:
            hints.append(Hint("c", "Copy"))
        self._hints.show(hints, [Hint("escape", "Close")])
        self.query_one(VerticalScroll).scroll_home(animate=False)

    def _draw_tab(self, index: int) -> Text:
        tab = safe_text(f" {self._pages[index].title} ", "bold reverse" if index == self._index else "dim")
        tab.stylize(Style.from_meta({"page": index}))
        return tab

    def action_copy(self) -> None:
        if self._copyable_text:
            self.app.copy_to_clipboard(self._copyable_text)
            self._box.border_subtitle = "Copied"


class Picker(Dialog[str]):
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
        self._choices, self._allow_custom = choices, allow_custom
        self._input = Input(printable(query), "Type to narrow the list", compact=True, select_on_focus=False)
        self._matches: Sequence[Choice] = ()
        self._value_width = 0
        self._rows = RowList(self._draw_choice)
        self._rows.can_focus = False
        self.last_query: str | None = None
        super().__init__(title, self._input, self._rows, KeyHints(Hint("enter", "Choose"), Hint("escape", "Close")))

    def on_mount(self) -> None:
        self._filter_rows()

    def on_resize(self) -> None:
        self._box.styles.height = min(max(len(self._choices), _MIN_PICKER_ROWS) + _PICKER_FRAME, self.size.height)

    def on_input_changed(self) -> None:
        self._filter_rows()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._filter_rows()
        if self._matches:
            self.dismiss(self._matches[self._rows.highlighted].value)

    def on_row_list_chosen(self, event: RowList.Chosen) -> None:
        event.stop()
        if self.is_active:  # a double click chooses once
            self.dismiss(self._matches[event.index].value)

    def action_move(self, offset: int) -> None:
        self._rows.action_move(offset)

    def _draw_choice(self, index: int) -> Text:
        choice = self._matches[index]
        value = one_line(choice.value).append(_CURRENT if choice.current else "", "green")
        value.pad_right(max(0, min(self._value_width, self._rows.size.width * 3 // 5) - value.cell_len))
        return Text.assemble(status_symbol(choice.status), " ", value, "  ", one_line(choice.detail, "dim"))

    def _filter_rows(self) -> None:
        query = self._input.value.strip()
        if query == self.last_query:
            return
        self.last_query = query
        matches = filter_choices(query, self._choices)
        if self._allow_custom and query and all(choice.value != query for choice in matches):
            # A full name goes first, so that typing openai/gpt-4o does not pick openai/gpt-4o-mini.
            matches.insert(0 if "/" in query else len(matches), Choice(query, "as typed"))
        self._matches = matches
        widths = (cell_len(choice.value[:200] + (_CURRENT if choice.current else "")) for choice in matches[:500])
        self._value_width = max(widths, default=0)
        current = (index for index, choice in enumerate(matches) if choice.current)
        self._rows.show(len(matches), 0 if query else next(current, 0))
        self._box.border_subtitle = f"{len(matches):,} of {len(self._choices):,}"


class ConsentDialog(Dialog[Consent]):
    """It opens unasked, perhaps in the middle of a word, so a letter answers it only after a pause.

    Enter does nothing here: it is the key that steps, and one press too many must not make a live call.
    """

    BINDINGS = [
        Binding("y,Y", "dismiss('yes')"),
        Binding("a,A", "dismiss('all')"),
        Binding("n,N", "dismiss('no')"),
        Binding("escape", "dismiss"),
    ]

    def __init__(self, title: str, text: str) -> None:
        hints = Hint("y", "Yes"), Hint("a", "Yes to all"), Hint("n", "No, and tell the model"), Hint("escape", "Stop")
        super().__init__(title, VerticalScroll(Static(Content(printable(text)))), KeyHints(*hints))
        self._last_activity = math.inf

    def on_mount(self, event: events.Mount) -> None:
        self._last_activity = event.time

    def on_key(self, event: events.Key) -> None:
        if not event.is_printable:
            return
        if event.time < self._last_activity + READING_SECONDS:
            event.stop()
            self._box.border_subtitle = "Typing is ignored. Pause, then answer"
        self._last_activity = max(self._last_activity, event.time)
