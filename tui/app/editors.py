"""The modal editors: one for a turn's text, and one for a prompt template with a live preview."""

from rich.text import Text
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.timer import Timer
from textual.widgets import Footer, Static, TextArea

from goldcall.dialogues import UserError, printable

from ..session.drafts import TemplateDraft
from ..session.frontend import DraftAction
from ..views.pages import request_text
from ..views.text import safe_text


class TextEditor(ModalScreen[str | None]):
    BINDINGS = [Binding("escape", "dismiss", priority=True), Binding("ctrl+s", "accept")]

    def __init__(self, title: str, text: str) -> None:
        super().__init__()
        self._area = TextArea(printable(text), compact=True)
        self._box = Vertical(self._area, classes="dialog")
        self._box.border_title = Content(title)
        self._box.border_subtitle = "Ctrl-S goes on with this · Esc cancels"

    def compose(self) -> ComposeResult:
        yield self._box

    def action_accept(self) -> None:
        self.dismiss(self._area.text.strip())


class TemplateEditor(ModalScreen[DraftAction | None]):
    HORIZONTAL_BREAKPOINTS = [(0, "-stacked"), (110, "-wide")]
    BINDINGS = [
        Binding("ctrl+s", "accept('use')", "use"),
        Binding("ctrl+t", "accept('try')", "use and try on failures"),
        Binding("ctrl+o", "external_editor", "$EDITOR"),
        Binding("ctrl+r", "revert", "revert"),
        Binding("escape", "close", "close", priority=True),
    ]

    def __init__(self, draft: TemplateDraft) -> None:
        super().__init__()
        self._draft = draft
        self._area = TextArea(printable(draft.text), show_line_numbers=True, id="source")
        self._preview = Static(id="preview")
        self._status = Static(id="template-status")
        self._preview_timer: Timer | None = None
        self._original_tokens = 0

    def compose(self) -> ComposeResult:
        name = printable(self._draft.name)
        self._area.border_title = Content(f"{name}, with your last edit" if self._draft.resumed else name)
        scroll = VerticalScroll(self._preview, id="preview-scroll")
        scroll.border_title = "The selected step's request (Tab goes here)"
        yield Horizontal(self._area, scroll, id="halves")
        yield self._status
        yield Footer(show_command_palette=False, compact=True)

    def on_mount(self) -> None:
        self._original_tokens = self._draft.preview(self._draft.original).tokens
        self._update_preview()

    def on_text_area_changed(self) -> None:
        self._save_draft()
        if self._preview_timer:
            self._preview_timer.stop()
        self._preview_timer = self.set_timer(0.1, self._update_preview)

    def action_accept(self, action: DraftAction) -> None:
        self._save_draft()
        if self._update_preview():
            self.dismiss(action)

    def action_close(self) -> None:
        self._save_draft()
        self.dismiss(None)

    def action_revert(self) -> None:
        self._replace_text(self._draft.original)

    def action_external_editor(self) -> None:
        try:
            self._draft.write(self._area.text)
            self._run_external_editor()
        except SuspendNotSupported:
            self._show_error(f"This terminal cannot hand over to an editor. The draft is {self._draft.path}")
        except UserError as error:
            self._show_error(error)
        else:
            self._replace_text(self._draft.text)

    def _run_external_editor(self) -> None:
        failure = None
        with self.app.suspend():  # an exception that passed through this would leave the app suspended
            try:
                self._draft.open_in_editor()
            except UserError as error:
                failure = error
        if failure:
            raise failure

    def _save_draft(self) -> None:
        try:
            if self._area.text != printable(self._draft.text):
                self._draft.write(self._area.text)
        except UserError as error:
            self._show_error(error)

    def _update_preview(self) -> bool:
        """Return whether the template is valid. If it is not, the last good preview stays, with the error below it."""
        try:
            preview = self._draft.preview()
        except UserError as error:
            self._show_error(error)
            return False
        self._preview.update(request_text(preview.request))
        growth = preview.tokens - self._original_tokens
        change = f" ({growth:+,})" if growth else ""
        self._status.update(Text.assemble(("✓ ", "green"), f"about {preview.tokens:,} tokens{change}"))
        return True

    def _show_error(self, error: UserError | str) -> None:
        self._status.update(safe_text(f"✗ {error}", "red", limit=400))

    def _replace_text(self, text: str) -> None:
        """Replace it as one edit, so that Ctrl-Z brings the old text back."""
        self._area.replace(printable(text), (0, 0), self._area.document.end)
