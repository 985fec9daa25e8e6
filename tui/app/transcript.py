"""The transcript's panel: its entries, the selection, and the reply that is being streamed."""

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from goldcall.agent import Streamed

from ..session.session import Session
from ..views.scores import describe_branch, usage_text
from ..views.text import common_length, safe_text
from ..views.transcript import Entry, Fold, draw_entry, draw_pending_step, transcript_entries

_STREAM_TAIL = 3000  # characters


class EntryView(Static):
    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.selected_call: int | None = None
        """None unless the entry is selected."""
        self._fold: Fold = "shortened" if entry.is_long else "whole"
        super().__init__(draw_entry(entry, self._fold), classes=f"-{entry.kind}")

    def toggle_fold(self) -> None:
        self._fold = "folded" if self._fold == "whole" else "whole"
        self._draw()

    def select(self, call: int | None) -> None:
        if call != self.selected_call:
            self.selected_call = call
            self.set_class(call is not None, "-selected")
            self._draw()

    def _draw(self) -> None:
        self.update(draw_entry(self.entry, self._fold, self.selected_call))

    def on_click(self) -> None:
        self.query_ancestor(TranscriptPanel).select_or_fold(self)


class TranscriptPanel(VerticalScroll):
    ALLOW_MAXIMIZE = True
    BINDINGS = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("space", "toggle_fold"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(id="transcript", classes="panel")
        self._session = session
        self._views: list[EntryView] = []
        self._selected: tuple[EntryView, int] | None = None
        """An entry and one of its calls. None follows the latest."""
        self._stream = Static(id="stream")
        self._pending = Static(id="pending")
        self._stream_pieces: list[str] = []
        self._stream_changed = False

    def compose(self) -> ComposeResult:
        yield self._stream
        yield self._pending

    def on_mount(self) -> None:
        self.set_interval(1 / 20, self._draw_stream)  # drawing each token would fall behind a fast model

    def on_resize(self) -> None:
        self._highlight(self._selected)

    def add_streamed(self, piece: Streamed) -> None:
        if piece.kind == "restart":
            self._stream_pieces = []
        self._stream_pieces.append(piece.text)
        self._stream_changed = True

    def _draw_stream(self) -> None:
        if not self._stream_changed:
            return
        tail = "".join(self._stream_pieces)[-_STREAM_TAIL:]
        self._stream_pieces, self._stream_changed = [tail], False
        self._stream.update(Text.assemble(("◐ at work\n", "bold yellow"), safe_text(tail), ("▌", "dim")))
        if self._selected is None and self.max_scroll_y - self.scroll_y < 3:  # unless the user has scrolled away
            self.scroll_end(animate=False)

    async def redraw(self) -> None:
        """Replace the entries that changed. The others keep their widgets, and so stay folded or unfolded."""
        session = self._session
        self._draw_border()
        entries = transcript_entries(session.episode, session.show_gold)
        unchanged = common_length(entries, [view.entry for view in self._views])
        removed, added = self._views[unchanged:], [EntryView(entry) for entry in entries[unchanged:]]
        self._views[unchanged:] = added
        self._stream.display = session.busy
        self._pending.display = session.pending is not None and not session.busy
        if session.pending:
            self._pending.update(draw_pending_step(session.pending.attempt))
        if removed or added or not session.busy:
            self._stream_pieces, self._stream_changed = [], True
        with self.app.batch_update():
            await self.remove_children(removed)
            await self.mount_all(added, before=self._stream)
        if removed or added or not self._selection_matches_session():
            self._highlight(self._entry_at_cursor())
        elif session.pending:
            self._highlight(self._selected)

    def _draw_border(self) -> None:
        session = self._session
        branch = "from a trial" if session.branch.trial else describe_branch(session)
        self.border_title = f"Transcript · {branch}" if branch else "Transcript"
        if any(attempt.usage.output_tokens for attempt in session.requested_attempts) or session.auxiliary_calls:
            self.border_subtitle = f"Session: {usage_text(session.requested_attempts, session.auxiliary_calls)}"

    def action_move(self, offset: int) -> None:
        """Go to the next entry or, in a step with parallel calls, to its next call."""
        stops = [(view, call) for view in self._views for call in range(view.entry.calls)]
        index = (stops.index(self._selected) if self._selected in stops else len(stops)) + offset
        self._select(stops[max(0, index)] if stops and index < len(stops) else None)

    def action_toggle_fold(self) -> None:
        if self._views:
            (self._selected[0] if self._selected else self._views[-1]).toggle_fold()

    def select_or_fold(self, view: EntryView) -> None:
        if view.selected_call is not None:
            view.toggle_fold()
        elif view in self._views:
            self._select((view, 0))

    def _entry_at_cursor(self) -> tuple[EntryView, int] | None:
        if (cursor := self._session.cursor) is None:
            return None
        return next(((view, 0) for view in self._views if view.entry.blocks[0].attempt == cursor), None)

    def _selection_matches_session(self) -> bool:
        session = self._session
        if self._selected is None:
            return session.cursor is None
        return session.selected_block is not None or self._selected[0].entry.blocks[0].attempt == session.cursor

    def _select(self, selected: tuple[EntryView, int] | None) -> None:
        session = self._session
        self._highlight(selected)
        session.cursor = session.selected_block = None
        if selected:
            view, call = selected
            # Selecting a user turn selects the step that answers it.
            attempts = (later.entry.blocks[0].attempt for later in self._views[self._views.index(view) :])
            session.cursor = next((attempt for attempt in attempts if attempt is not None), None)
            turn = view.entry.blocks[0].turn
            session.selected_block = ("result", call) if turn is None else ("user", turn)
        session.frontend.session_changed()

    def _highlight(self, selected: tuple[EntryView, int] | None) -> None:
        self._selected = selected
        for view in self._views:
            view.select(selected[1] if selected and view is selected[0] else None)
        if selected:
            self.call_after_refresh(selected[0].scroll_visible, animate=False)
        else:
            self.call_after_refresh(self.scroll_end, animate=False, immediate=True)
