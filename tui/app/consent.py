"""Asking before a live call."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from goldcall.dialogues import printable

from ..bench.front import Consent


class Asking(ModalScreen[Consent | None]):
    """Enter does nothing here: it is the key that steps, and one press too many must not make a call."""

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
