"""The input line, which always has the focus, and its list of completions."""

from typing import TYPE_CHECKING

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.widgets import Input, OptionList

from goldcall.agent import is_finished
from goldcall.dialogues import printable

from ..session.session import Session
from .panes import TranscriptPane

if TYPE_CHECKING:
    from prompt_toolkit.completion import Completion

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
