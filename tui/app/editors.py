"""Editing a turn's text, and a format's template."""

from typing import Literal

from rich.text import Text
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.timer import Timer
from textual.widgets import Footer, Static, TextArea

from goldcall.dialogues import UserError, printable

from ..bench.draft import Draft
from ..editor import edit_file
from ..views.details import request_text
from ..views.text import plain


class TextEditor(ModalScreen[str | None]):
    BINDINGS = [Binding("escape", "dismiss", priority=True), Binding("ctrl+s", "accept")]

    def __init__(self, title: str, text: str) -> None:
        super().__init__()
        self._area = TextArea(printable(text), compact=True)
        self._box = Vertical(self._area, classes="dialog")
        self._box.border_title, self._box.border_subtitle = Content(title), "Ctrl-S goes on with this · Esc cancels"

    def compose(self) -> ComposeResult:
        yield self._box

    def action_accept(self) -> None:
        self.dismiss(self._area.text.strip())


class TemplateEditor(ModalScreen[Literal["use", "try"] | None]):
    HORIZONTAL_BREAKPOINTS = [(0, "-stacked"), (110, "-wide")]
    BINDINGS = [
        Binding("ctrl+s", "accept('use')", "use"),
        Binding("ctrl+t", "accept('try')", "use and try on failures"),
        Binding("ctrl+o", "outside", "$EDITOR"),
        Binding("ctrl+r", "revert", "revert"),
        Binding("escape", "leave", "close", priority=True),
    ]

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self._draft = draft
        self._area = TextArea(printable(draft.text), show_line_numbers=True, id="source")
        self._preview, self._verdict = Static(id="preview"), Static(id="template-status")
        self._timer: Timer | None = None
        self._before = 0

    def compose(self) -> ComposeResult:
        self._area.border_title = Content(printable(self._draft.name) + ", with your last edit" * self._draft.resumed)
        scroll = VerticalScroll(self._preview, id="preview-scroll")
        scroll.border_title = "The selected step's request (Tab goes here)"
        yield Horizontal(self._area, scroll, id="halves")
        yield self._verdict
        yield Footer(show_command_palette=False, compact=True)

    def on_mount(self) -> None:
        self._before = self._draft.preview(self._draft.original).tokens
        self._check()

    def on_text_area_changed(self) -> None:
        self._keep()
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(0.1, self._check)

    def _keep(self) -> None:
        try:
            if self._area.text != printable(self._draft.text):
                self._draft.write(self._area.text)
        except UserError as error:
            self._say(error)

    def _check(self) -> bool:
        """Show the preview; if the template is faulty, keep the last good one and say where."""
        try:
            preview = self._draft.preview()
        except UserError as error:
            self._say(error)
            return False
        self._preview.update(request_text(preview.request))
        change = f" ({preview.tokens - self._before:+,})" if preview.tokens != self._before else ""
        self._verdict.update(Text.assemble(("✓ ", "green"), f"about {preview.tokens:,} tokens{change}"))
        return True

    def _say(self, problem: object) -> None:
        self._verdict.update(plain(f"✗ {problem}", "red", 400))

    def action_accept(self, action: Literal["use", "try"]) -> None:
        self._keep()
        if self._check():
            self.dismiss(action)

    def action_leave(self) -> None:
        self._keep()
        self.dismiss(None)

    def action_revert(self) -> None:
        self._replace(self._draft.original)

    def action_outside(self) -> None:
        try:
            self._draft.write(self._area.text)
            failure = self._run_editor()
            self._draft.reload()
        except SuspendNotSupported:
            self._say(f"This terminal cannot hand over to an editor. The draft is {self._draft.path}")
        except UserError as error:
            self._say(error)
        else:
            self._say(failure) if failure else self._replace(self._draft.text)

    def _run_editor(self) -> UserError | None:
        with self.app.suspend():  # an exception that passed through this would leave the app suspended
            try:
                edit_file(self._draft.path)
            except UserError as error:
                return error
        return None

    def _replace(self, text: str) -> None:
        """As an edit, so that Ctrl-Z brings the old text back."""
        self._area.replace(printable(text), (0, 0), self._area.document.end)
