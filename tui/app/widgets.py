"""The widgets of the main screen: the transcript, the side pane, the status lines and the input line."""

from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Input, OptionList, Static

from goldcall.agent import Streamed, Working, all_attempts, is_finished
from goldcall.dialogues import Attempt, printable
from goldcall.scoring.free_running import matched_gold_calls

from ..session.session import Session
from ..views.scores import gold_call_rows, score_text, usage_text, verdict_details
from ..views.text import join_lines, one_line, safe_text, verdict_label
from ..views.transcript import Block, common_prefix, transcript_blocks, tree_rows, tree_title

if TYPE_CHECKING:
    from prompt_toolkit.completion import Completion

_FOLD_LENGTH = 400  # characters; a longer result or thought starts folded
_STREAM_TAIL = 3000  # characters
_BAR_WIDTH = 16


class BlockView(Static):
    def __init__(self, block: Block) -> None:
        super().__init__(classes=f"-{block.kind}")
        self.block = block
        self.folded = block.kind in ("result", "thought") and len(block.body) > _FOLD_LENGTH
        self._draw()

    def toggle_fold(self) -> None:
        self.folded = not self.folded
        self._draw()

    def _draw(self) -> None:
        block, body = self.block, self.block.body
        if self.folded:
            body = body[:_FOLD_LENGTH]
            body.plain = body.plain.replace("\n", " ")
        label = Text.assemble(("▸ " if self.folded else "", "dim"), (block.kind, "bold"), " ")
        badge = Text.assemble(block.badge, " " if self.folded else "\n") if block.badge else ""
        self.update(Text.assemble(label, badge, body))
        self.set_class(self.folded, "-folded")

    def on_click(self) -> None:
        self.query_ancestor(TranscriptPane).select_or_fold(self)


class TranscriptPane(VerticalScroll, can_focus=False):
    """The episode as foldable blocks, followed by the reply that is being streamed."""

    def __init__(self, session: Session) -> None:
        super().__init__(id="transcript")
        self._session = session
        self._views: list[BlockView] = []
        self._selected: int | None = None
        """The index of the selected block. None follows the latest."""
        self._stream = Static(id="stream")
        self._stream_pieces: list[str] = []
        self._stream_changed = False

    def compose(self) -> ComposeResult:
        yield self._stream

    def on_mount(self) -> None:
        self.set_interval(1 / 20, self._draw_stream)  # drawing each token would fall behind a fast model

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
        self._stream.update(safe_text(tail).append("▌", "dim"))
        if self._selected is None and self.max_scroll_y - self.scroll_y < 3:  # unless the user has scrolled away
            self.scroll_end(animate=False)

    async def redraw(self) -> None:
        """Replace the blocks that changed. The others keep their widgets, and so stay folded or unfolded."""
        session = self._session
        blocks = transcript_blocks(session.episode, session.show_gold)
        unchanged = common_prefix(blocks, [view.block for view in self._views])
        removed, added = self._views[unchanged:], [BlockView(block) for block in blocks[unchanged:]]
        self._views[unchanged:] = added
        self._stream.display = session.busy
        if removed or added or not session.busy:
            self._stream_pieces, self._stream_changed = [], True
        with self.app.batch_update():
            await self.remove_children(removed)
            await self.mount_all(added, before=self._stream)
        if removed or added or not self._selection_matches_session():
            self._highlight(self._block_at_cursor())

    def move_selection(self, offset: int) -> None:
        index = (len(self._views) if self._selected is None else self._selected) + offset
        self._select(max(0, index) if self._views and index < len(self._views) else None)

    def toggle_fold(self) -> None:
        if self._views:
            self._views[-1 if self._selected is None else self._selected].toggle_fold()

    def select_or_fold(self, view: BlockView) -> None:
        if view.has_class("-selected"):
            view.toggle_fold()
        elif view in self._views:
            self._select(self._views.index(view))

    def _block_at_cursor(self) -> int | None:
        """The block that carries the verdict of the session's selected step."""
        if (cursor := self._session.cursor) is None:
            return None
        blocks = enumerate(view.block for view in self._views)
        return next((index for index, block in blocks if block.badge and block.attempt == cursor), None)

    def _selection_matches_session(self) -> bool:
        session = self._session
        if self._selected is None:
            return session.cursor is None
        return session.selected_block is not None or self._views[self._selected].block.attempt == session.cursor

    def _select(self, index: int | None) -> None:
        session = self._session
        self._highlight(index)
        session.cursor = session.selected_block = None
        if index is not None:
            # Selecting a user turn selects the step that answers it.
            attempts = (view.block.attempt for view in self._views[index:])
            session.cursor = next((attempt for attempt in attempts if attempt is not None), None)
            block = self._views[index].block
            session.selected_block = ("result", block.call) if block.turn is None else ("user", block.turn)
        session.frontend.session_changed()

    def _highlight(self, selected: int | None) -> None:
        self._selected = selected
        for index, view in enumerate(self._views):
            view.set_class(index == selected, "-selected")
        if selected is None:
            self.call_after_refresh(self.scroll_end, animate=False, immediate=True)
        else:
            self.call_after_refresh(self._views[selected].scroll_visible, animate=False)


class SidePane(Vertical):
    """The running score, the gold calls, the search tree and the selected step's verdict."""

    def __init__(self, session: Session) -> None:
        super().__init__(id="side")
        self._session = session

    def compose(self) -> ComposeResult:
        yield Static(id="score")
        yield Static(id="gold")
        yield Static(id="tree")
        with VerticalScroll(id="verdict-scroll", can_focus=False):
            yield Static(id="verdict")

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        session = self._session
        usage = usage_text(session.requested_attempts, session.auxiliary_calls)
        self.query_one("#score", Static).update(Group(score_text(session), usage))

        gold = self.query_one("#gold", Static)
        gold.display = not session.suite.info.finish
        gold.border_title = "Gold calls"
        gold.update(self._gold_calls())

        tree = self.query_one("#tree", Static)
        tree.display = bool(session.episode.plan and session.episode.attempts)
        if tree.display:
            tree.border_title = tree_title(session.episode)
            tree.update(self._search_tree())

        self.query_one("#verdict-scroll").border_title = "Verdict"
        self.query_one("#verdict", Static).update(self._verdicts())

    def _gold_calls(self) -> RenderableType:
        """The gold calls or, if they do not fit, those around the current one."""
        session, episode = self._session, self._session.episode
        if not session.show_gold:
            return Text("Hidden; Ctrl-G shows them", "dim")
        if not episode.dialogue.calls:
            return Text("None in this dialogue", "dim")
        current = session.selected_attempt.verdict.gold if episode.attempts else None
        rows, height = gold_call_rows(episode, current), max(3, self.size.height // 3)
        if len(rows) <= height:
            return Group(*rows)
        focus = max(matched_gold_calls(episode), default=0) if current is None else current
        shown = _window(focus - 1, height - 1, len(rows))
        return Group(*rows[shown], Text(f"  {shown.start + 1}-{shown.stop} of {len(rows)}", "dim"))

    def _search_tree(self) -> RenderableType:
        """The tree or, if it does not fit, the rows around the selected try."""
        session, selected = self._session, self._session.selected_attempt
        rows = tree_rows(session.episode, selected)
        height = max(3, self.size.height // (2 if session.suite.info.finish else 4))
        if len(rows) <= height:
            return Group(*rows)
        focus = next(index for index, attempt in enumerate(all_attempts(session.episode)) if attempt is selected)
        return Group(*rows[_window(focus - height // 2, height - 1, len(rows))], Text("/tree shows all", "dim"))

    def _verdicts(self) -> RenderableType:
        session, attempts = self._session, self._session.episode.attempts
        if not session.episode.dialogue.turns:
            return Text("Type what you want done. /apis lists the available tools.", "dim")
        if not attempts:
            return Text("No step yet. Enter asks the model for one, and Ctrl-R runs the whole dialogue.", "dim")
        details = verdict_details(session, session.selected)
        if len(attempts) == 1:
            return details
        return Group(details, Text(), Text("All steps", "bold"), *map(self._step_row, attempts))

    def _step_row(self, attempt: Attempt) -> Text:
        verdict = attempt.verdict
        row = Text.assemble(f"{attempt.step + 1} ", verdict_label(verdict), " ", no_wrap=True, overflow="ellipsis")
        only_rouge = verdict.status == "unscored" and verdict.rouge_l is not None
        return row.append(one_line(verdict.reason, "dim")) if self._session.show_gold and not only_rouge else row


def _window(start: int, size: int, total: int) -> slice:
    """`size` of `total` rows, beginning as near to `start` as fits."""
    start = max(0, min(start, total - size))
    return slice(start, start + size)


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
    filled = round(share * _BAR_WIDTH)
    bar = Text.assemble(("█" * filled, "cyan"), ("░" * (_BAR_WIDTH - filled), "dim"))
    return Text.assemble(bar, f" {share:.0%} ", safe_text(event.what, limit=300))


_MAX_COMPLETIONS = 100


class CompletionList(OptionList, can_focus=False):
    def __init__(self) -> None:
        super().__init__(id="completions", compact=True)
        self.display = False

    def show(self, completions: "list[Completion]") -> None:
        shown = completions[:_MAX_COMPLETIONS]
        width = min(30, max((len(completion.display_text) for completion in shown), default=0))
        self.set_options(
            Text.assemble(completion.display_text.ljust(width), "  ", (completion.display_meta_text, "dim"))
            for completion in shown
        )
        self.highlighted = None
        self.display = bool(shown)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.screen.query_one(CommandInput).action_complete()


class CommandInput(Input):
    """The input line, which always has the focus."""

    BINDINGS = [
        Binding("enter", "submit", "step", key_display="enter", tooltip="Ask the model once, or do what is typed"),
        Binding("tab", "complete", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("escape", "clear_input", show=False),
    ]

    def __init__(self, session: Session, completions: CompletionList, transcript: TranscriptPane) -> None:
        super().__init__(id="input", compact=True, select_on_focus=False)
        self._session, self._completions, self._transcript = session, completions, transcript

    def update_placeholder(self) -> None:
        """Say what to press next."""
        if self._session.busy:
            self.placeholder = "The model is at work. Esc stops it."
        elif not is_finished(self._session.episode):
            self.placeholder = "Enter steps · ↑↓ select · / for commands · or type to chat"
        elif not self._session.chatting:
            self.placeholder = "The dialogue is over. Ctrl-N opens the next · ↑↓ select · Ctrl-T retries"
        else:
            self.placeholder = "Type to chat · /save keeps this as a dialogue · / for commands"

    def prefill(self, line: str) -> None:
        self.value = printable(line)
        self.cursor_position = len(self.value)

    def validate_value(self, value: str) -> str:
        return printable(value)  # pasted text can hold escape codes too

    def on_input_changed(self) -> None:
        self._completions.show(self._find_completions())

    def _find_completions(self) -> "list[Completion]":
        if not self.value.startswith("/"):
            return []
        from prompt_toolkit.completion import CompleteEvent  # imported late, to draw the first frame sooner
        from prompt_toolkit.document import Document

        from ..commands.completer import CommandCompleter

        document = Document(self.value, self.cursor_position)
        return list(CommandCompleter(self._session).get_completions(document, CompleteEvent()))

    def on_key(self, event: events.Key) -> None:
        if event.key == "space" and not self.value:
            event.prevent_default()
            self._transcript.toggle_fold()

    async def action_submit(self) -> None:
        if self._completions.display and self._completions.highlighted is not None:
            self.action_complete()
            return
        await super().action_submit()
        self.value = ""

    def action_complete(self) -> None:
        if completions := self._find_completions():  # the list on screen may lag behind fast typing
            completion = completions[min(self._completions.highlighted or 0, len(completions) - 1)]
            is_command_name = " " not in self.value
            text = f"{completion.text} " if is_command_name else completion.text
            self.replace(text, self.cursor_position + completion.start_position, self.cursor_position)
            self._completions.highlighted = None

    def action_move(self, offset: int) -> None:
        if not self._completions.display:
            self._transcript.move_selection(offset)
        elif offset > 0:
            self._completions.action_cursor_down()
        else:
            self._completions.action_cursor_up()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Esc clears the input. If that is empty or the model is at work, the key goes to the screen as /stop."""
        return action != "clear_input" or (bool(self.value) and not self._session.busy)

    def action_clear_input(self) -> None:
        self.value = ""
