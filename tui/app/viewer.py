"""Pages to read, one at a time."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from goldcall.dialogues import UserError

from ..bench.front import Page
from ..views.text import plain


class Viewer(ModalScreen[None]):
    BINDINGS = [
        Binding("escape,q,enter,f1,f2", "dismiss"),
        Binding("right,tab", "turn(1)", priority=True),
        Binding("left,shift+tab", "turn(-1)", priority=True),
        Binding("c", "copy"),
    ]

    def __init__(self, pages: Sequence[Page], first: int) -> None:
        super().__init__()
        self._pages, self._at = pages, first
        self._page = Static(id="page")
        self._box = Vertical(VerticalScroll(self._page), classes="dialog")

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self.action_turn(0)

    def action_turn(self, offset: int) -> None:
        self._at = (self._at + offset) % len(self._pages)
        tabs = (plain(f" {page.title} ", "bold reverse" * (at == self._at)) for at, page in enumerate(self._pages))
        self._box.border_title = Text(" ").join(tabs)
        try:
            content = self._pages[self._at].content()
        except UserError as error:
            content = plain(str(error), "dim")
        self._page.update(content)
        self._text = content.plain if isinstance(content, Text) else ""
        hints = ["←→ page"] * (len(self._pages) > 1) + ["↑↓ scroll"] + ["c copies"] * bool(self._text) + ["Esc closes"]
        self._box.border_subtitle = " · ".join(hints)
        self.query_one(VerticalScroll).scroll_home(animate=False)

    def action_copy(self) -> None:
        if self._text:
            self.app.copy_to_clipboard(self._text)
            self._box.border_subtitle = "Copied · Esc closes"
