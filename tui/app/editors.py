"""The modal editors: one for a turn's text, and one for a prompt, with a live preview."""

from functools import lru_cache

from rich.text import Text
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.timer import Timer
from textual.widgets import Footer, Static, TextArea

from goldcall.agent import data_block_lines, estimate_tokens
from goldcall.dialogues import UserError, printable

from ..session.drafts import Draft, RequestDraft
from ..session.frontend import DraftAction
from ..views.code import highlight_line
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


class SourceArea(TextArea):
    """Textual's own highlighting needs tree-sitter, and has no grammar for Jinja."""

    def __init__(self, text: str, language: str) -> None:
        self._syntax = language
        self._find_yaml = lru_cache(1)(data_block_lines)
        super().__init__(text, show_line_numbers=True, id="source", classes="panel")

    def get_line(self, line_index: int) -> Text:
        is_yaml = self._syntax == "jinja" and any(line_index in lines for lines in self._find_yaml(self.text))
        return highlight_line(super().get_line(line_index), "yaml" if is_yaml else self._syntax)


class TemplateEditor(ModalScreen[DraftAction | None]):
    CSS_PATH = "editors.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-stacked"), (110, "-wide")]
    BINDINGS = [
        Binding("ctrl+s", "accept('use')", "Use"),
        Binding("ctrl+s", "send", "Send"),
        Binding("ctrl+t", "accept('try')", "Use and try"),
        Binding("ctrl+n", "next_block", "Next block"),
        Binding("ctrl+o", "external_editor", "$EDITOR"),
        Binding("ctrl+r", "revert", "Revert"),
        Binding("escape", "close", "Close", priority=True),
    ]

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self._draft = draft
        self._area = SourceArea(printable(draft.text), draft.language)
        self._preview = Static(id="preview")
        self._scroll = VerticalScroll(self._preview, id="preview-scroll", classes="panel")
        self._status = Static(id="template-status")
        self._preview_timer: Timer | None = None
        self._original = draft.build_request(draft.original)
        self._original_lines = self._shown_lines = set(request_text(self._original).plain.split("\n"))

    def compose(self) -> ComposeResult:
        name = printable(self._draft.name)
        self._area.border_title = Content(f"{name}, with your last edit" if self._draft.resumed else name)
        self._area.border_subtitle = self._draft.hint
        self._scroll.border_title = "The selected step's request"
        yield Horizontal(self._area, self._scroll, id="halves")
        yield self._status
        yield Footer(show_command_palette=False, compact=True)

    def on_mount(self) -> None:
        self.call_after_refresh(self._go_to_line, self._draft.first_line)
        self.call_after_refresh(self._update_preview)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "next_block":
            return self._draft.language == "jinja"
        is_request = isinstance(self._draft, RequestDraft)
        return {"send": is_request, "accept": not is_request}.get(action, True)

    def action_send(self) -> None:
        self.action_accept("use")

    def action_next_block(self) -> None:
        starts = [number + 1 for number, line in enumerate(self._area.document.lines) if line.startswith("{% block")]
        if starts:
            self._go_to_line(next((start for start in starts if start > self._area.cursor_location[0]), starts[0]))

    def _go_to_line(self, line: int) -> None:
        """Show it near the top, since what follows is what the user came for."""
        self._area.move_cursor((line, 0))
        top = self._area.wrapped_document.location_to_offset(self._area.cursor_location).y
        self._area.scroll_to(y=max(0, top - 1), animate=False)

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
        """Return whether the text is valid. If it is not, the last good preview stays, with the error below it."""
        try:
            request = self._draft.build_request(self._draft.text)
        except UserError as error:
            self._show_error(error)
            return False
        self._show_request(request_text(request))
        tokens = estimate_tokens(request)
        growth = tokens - estimate_tokens(self._original)
        change = f" ({growth:+,})" if growth else ""
        self._status.update(Text.assemble(("✓ ", "green"), f"about {tokens:,} tokens{change}"))
        return True

    def _show_request(self, request: Text) -> None:
        """Mark the lines that the draft changes, and scroll to the first that the latest edit changed."""
        lines = request.split("\n", allow_blank=True)
        for line in lines:
            if line.plain not in self._original_lines:
                line.stylize("bold green")
            else:
                highlight_line(line, "txt")
        self._preview.update(Text("\n").join(lines))
        first = next((index for index, line in enumerate(lines) if line.plain not in self._shown_lines), None)
        self._shown_lines = {line.plain for line in lines}
        if first is not None:
            width = max(1, self._scroll.scrollable_content_region.width)
            top = sum(len(line.wrap(self.app.console, width)) for line in lines[:first])
            self._scroll.call_after_refresh(self._scroll.scroll_to, y=max(0, top - 1), animate=False)

    def _show_error(self, error: UserError | str) -> None:
        self._status.update(safe_text(f"✗ {error}", "red", limit=400))

    def _replace_text(self, text: str) -> None:
        """Replace it as one edit, so that Ctrl-Z brings the old text back."""
        self._area.replace(printable(text), (0, 0), self._area.document.end)
