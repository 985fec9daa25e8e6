"""The input, which always has the focus, and its completions."""

from typing import TYPE_CHECKING

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.widgets import Input, OptionList

from goldcall.agent import finished
from goldcall.dialogues import printable

from ..bench.workbench import Workbench
from .transcript import Transcript

if TYPE_CHECKING:
    from prompt_toolkit.completion import Completion

_MOST = 100


class Completions(OptionList, can_focus=False):
    def __init__(self) -> None:
        super().__init__(id="completions", compact=True)
        self.offered: list[Completion] = []
        self.display = False

    def offer(self, completions: "list[Completion]") -> None:
        self.offered = completions[:_MOST]
        width = max((len(each.display_text) for each in self.offered), default=0)
        self.set_options(
            Text.assemble(each.display_text.ljust(min(width, 30)), "  ", (each.display_meta_text, "dim"))
            for each in self.offered
        )
        self.highlighted = None
        self.display = bool(self.offered)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.screen.query_one(CommandLine).action_complete()


class CommandLine(Input):
    BINDINGS = [
        Binding("enter", "submit", "step", key_display="enter", tooltip="Ask the model once, or do what is typed"),
        Binding("tab", "complete", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("escape", "abandon", show=False),
    ]

    def __init__(self, bench: Workbench, completions: Completions, transcript: Transcript) -> None:
        super().__init__(id="line", compact=True, select_on_focus=False)
        self._bench, self._completions, self._transcript = bench, completions, transcript

    def redraw(self) -> None:
        """The placeholder says what to press next."""
        bench = self._bench
        if bench.busy:
            self.placeholder = "The model is at work. Esc stops it."
        elif not finished(bench.episode):
            self.placeholder = "Enter steps · ↑↓ select · / for commands · or type to chat"
        elif not bench.chatting:
            self.placeholder = "The dialogue is over. Ctrl-N opens the next · ↑↓ select · Ctrl-T retries"
        else:
            self.placeholder = "Type to chat · /save keeps this as a dialogue · / for commands"

    def prefill(self, line: str) -> None:
        self.value = printable(line)
        self.cursor_position = len(self.value)

    def validate_value(self, value: str) -> str:
        return printable(value)  # pasted text can hold escape codes too

    def on_input_changed(self) -> None:
        self._completions.offer(self._complete())

    def _complete(self) -> "list[Completion]":
        if not self.value.startswith("/"):
            return []
        from prompt_toolkit.completion import CompleteEvent  # late, for the first frame's sake
        from prompt_toolkit.document import Document

        from ..completer import CommandCompleter

        document = Document(self.value, self.cursor_position)
        return list(CommandCompleter(self._bench).get_completions(document, CompleteEvent()))

    def on_key(self, event: events.Key) -> None:
        if event.key == "space" and not self.value:
            event.prevent_default()
            self._transcript.fold()

    async def action_submit(self) -> None:
        if self._completions.display and self._completions.highlighted is not None:
            self.action_complete()
            return
        await super().action_submit()
        self.value = ""

    def action_complete(self) -> None:
        if offered := self._complete():  # afresh: the list on screen may lag behind quick typing
            chosen = offered[min(self._completions.highlighted or 0, len(offered) - 1)]
            at = self.cursor_position
            self.replace(chosen.text + " " * (" " not in self.value), at + chosen.start_position, at)
            self._completions.highlighted = None

    def action_move(self, offset: int) -> None:
        if not self._completions.display:
            self._transcript.move(offset)
        elif offset > 0:
            self._completions.action_cursor_down()
        else:
            self._completions.action_cursor_up()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Esc clears what is typed. With nothing typed, or the model at work, it is the screen's key and stops."""
        return action != "abandon" or (bool(self.value) and not self._bench.busy)

    def action_abandon(self) -> None:
        self.value = ""
