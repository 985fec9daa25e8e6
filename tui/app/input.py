"""The input line, with its completions and its history."""

from functools import cached_property
from typing import TYPE_CHECKING

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Input, OptionList, Static

from goldcall.agent import is_finished
from goldcall.dialogues import printable

from ..session.edits import awaits_person
from ..session.session import Session
from .transcript import TranscriptPanel

if TYPE_CHECKING:
    from prompt_toolkit.completion import Completion

    from ..commands.input import CommandHistory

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


class Prompt(Horizontal):
    def __init__(self, line: Input) -> None:
        super().__init__(Static(">", id="prompt-mark"), line, classes="panel")
        self._line = line

    def on_click(self) -> None:
        self._line.focus()


class CommandInput(Input):
    BINDINGS = [
        Binding("tab", "complete"),
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("ctrl+up,alt+up", "recall(-1)"),
        Binding("ctrl+down,alt+down", "recall(1)"),
        Binding("escape", "clear_input"),
    ]

    def __init__(self, session: Session, completions: CompletionList, transcript: TranscriptPanel) -> None:
        super().__init__(id="input", compact=True, select_on_focus=False)
        self._session, self._completions, self._transcript = session, completions, transcript
        self._recalled: list[str] = []
        """The earlier lines that begin with what was typed, and last what was typed."""
        self._recalled_index = 0

    @cached_property
    def _history(self) -> "CommandHistory":
        from ..commands.input import CommandHistory

        return CommandHistory()

    @property
    def _is_recalling(self) -> bool:
        return self._recalled_index < len(self._recalled) - 1 and self.value == self._recalled[self._recalled_index]

    def update_placeholder(self, in_panel: bool) -> None:
        """Say what to press next."""
        if self._session.busy:
            self.placeholder = "The model is at work. Esc stops it."
        elif in_panel:
            self.placeholder = "Letters act on the lit panel · Esc or / comes back here"
        elif awaits_person(self._session.episode):
            self.placeholder = "Type what the user says · /leave ends the dialogue · / for commands"
        elif self._session.episode.user != "script" and not is_finished(self._session.episode):
            self.placeholder = "Enter steps · ↑↓ select · / for commands · or type as the user"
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
        self._completions.show([] if self._is_recalling else self._find_completions())

    def _find_completions(self) -> "list[Completion]":
        if not self.value.startswith("/"):
            return []
        from prompt_toolkit.completion import CompleteEvent  # imported late, to draw the first frame sooner
        from prompt_toolkit.document import Document

        from ..commands.input import CommandCompleter

        document = Document(self.value, self.cursor_position)
        return list(CommandCompleter(self._session).get_completions(document, CompleteEvent()))

    def on_key(self, event: events.Key) -> None:
        if event.key == "space" and not self.value:
            event.prevent_default()
            self._transcript.action_toggle_fold()

    async def action_submit(self) -> None:
        if self._completions.display and self._completions.highlighted is not None:
            self.action_complete()
            return
        if self.value:
            self._history.add(self.value)
        await super().action_submit()
        self._recalled = []
        self.value = ""

    def action_complete(self) -> None:
        if completions := self._find_completions():  # the list on screen may lag behind fast typing
            completion = completions[min(self._completions.highlighted or 0, len(completions) - 1)]
            is_command_name = " " not in self.value
            text = f"{completion.text} " if is_command_name else completion.text
            self.replace(text, self.cursor_position + completion.start_position, self.cursor_position)
            self._completions.highlighted = None

    def action_move(self, offset: int) -> None:
        """On an empty line, select a block. Otherwise Up recalls earlier lines, and Down goes into the completions."""
        in_completions = self._completions.display and (offset > 0 or self._completions.highlighted is not None)
        if not self.value:
            self._transcript.action_move(offset)
        elif not in_completions:
            self.action_recall(offset)
        elif offset > 0:
            self._completions.action_cursor_down()
        else:
            self._completions.action_cursor_up()

    def action_recall(self, offset: int) -> None:
        if not self._is_recalling:
            lines = dict.fromkeys(map(printable, reversed(self._history.lines())))
            matches = [line for line in lines if line.startswith(self.value) and line != self.value]
            self._recalled, self._recalled_index = [*reversed(matches), self.value], len(matches)
        self._recalled_index = max(0, min(self._recalled_index + offset, len(self._recalled) - 1))
        self.prefill(self._recalled[self._recalled_index])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Tab and Esc go on to the screen when there is no command to complete, or nothing to clear."""
        if action == "complete":
            return self.value.startswith("/")
        return action != "clear_input" or (bool(self.value) and not self._session.busy)

    def action_clear_input(self) -> None:
        self.value = ""
