"""The stepping screen: its panels, its keys, and the footer that follows the focus."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widget import Widget

from goldcall.agent import is_finished

from ..commands.table import COMMANDS, PANEL_KEYS
from ..session.session import Session
from .input import CommandInput, CompletionList, Prompt
from .panels import DialoguePanel, GoldPanel, Header, TreePanel, VerdictPanel
from .transcript import TranscriptPanel
from .widgets import Hint, KeyHints, RowList, StatusLines

_LABELS = {"prompt": "Request", "template": "Edit prompt", "failure": "Next failure", "overview": "Run overview"}


class SteppingScreen(Screen[None]):
    AUTO_FOCUS = "#input"
    ALLOW_IN_MAXIMIZED_VIEW = "#header, #bottom"
    HORIZONTAL_BREAKPOINTS = [(0, "-stacked"), (64, "-narrow"), (120, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (30, "-tall")]
    BINDINGS = [
        *(
            Binding(command.key, f"app.command('{name}')")
            for name, command in COMMANDS.items()
            if command.key and name not in ("quit", "stop")  # the app binds quitting, and Esc has other uses too
        ),
        *(Binding(key, f"app.command('{action.command}')") for key, action in PANEL_KEYS.items()),
        Binding("escape", "escape"),
        Binding("question_mark", "app.command('help')"),
        Binding("slash", "type('/')"),
        Binding("i", "type('')"),
        Binding("z", "toggle_maximized"),
        Binding("tab", "move_focus(1)"),
        Binding("shift+tab", "move_focus(-1)"),
        Binding("pageup", "scroll_panel('transcript', -1)"),
        Binding("pagedown", "scroll_panel('transcript', 1)"),
        Binding("shift+up", "scroll_panel('verdict', -1)"),
        Binding("shift+down", "scroll_panel('verdict', 1)"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._dialogues = DialoguePanel(session)
        self._header = Header(session, self._dialogues)
        self._side_panels = (GoldPanel(session, "gold"), TreePanel(session, "tree"), VerdictPanel(session, "verdict"))
        self._completions = CompletionList()
        self._footer = KeyHints()
        self.transcript = TranscriptPanel(session)
        self.status = StatusLines()
        self.input = CommandInput(session, self._completions, self.transcript)
        self._redraw_pending = True

    def compose(self) -> ComposeResult:
        # Textual sets these only after the first frame, which would then have another layout than the second.
        width, height = self.app.size
        for breakpoints, length in ((self.HORIZONTAL_BREAKPOINTS, width), (self.VERTICAL_BREAKPOINTS, height)):
            self.add_class(max(point for point in breakpoints or () if point[0] <= length)[1])
        yield self._header
        yield Horizontal(self._dialogues, self.transcript, Vertical(*self._side_panels, id="side"), id="panels")
        yield Vertical(self.status, self._completions, Prompt(self.input), self._footer, id="bottom")

    async def on_mount(self) -> None:
        self.watch(self, "focused", self._follow_focus, init=False)
        self.watch(self, "maximized", self._follow_focus, init=False)
        await self._redraw()

    def schedule_redraw(self) -> None:
        if not self._redraw_pending:  # with a fast model, the session changes many times a frame
            self._redraw_pending = True
            self.call_later(self._redraw)

    async def _redraw(self) -> None:
        self._redraw_pending = False
        if not self.app.is_running:
            return
        self._dialogues.redraw()
        self._header.redraw()
        for panel in self._side_panels:
            panel.redraw()
        self._follow_focus()
        await self.transcript.redraw()

    # The footer

    def _follow_focus(self) -> None:
        in_panel = self.focused not in (self.input, None)
        self.input.update_placeholder(in_panel)
        if in_panel:
            size = Hint("z", "Restore" if self.maximized else "Maximise")
            self._footer.show(self._panel_hints(), [size, Hint("tab", "Next panel"), Hint("question_mark", "Help")])
        else:
            hints = [*self._leading_hints(), *_command_hints("open", "prompt", "model", "template")]
            self._footer.show(hints, [Hint("tab", "Panels"), *_command_hints("help", "quit")])

    def _leading_hints(self) -> list[Hint]:
        """The keys that go on from here."""
        session = self._session
        if session.busy or session.batch:
            return _command_hints("stop")
        if session.pending:
            return [Hint("enter", "Run the step"), *_command_hints("retry")]
        if session.browser and session.browser.is_batch:
            return _command_hints("failure", "retry", "overview")
        if is_finished(session.episode) and not session.chatting:
            return _command_hints("next", "retry")
        return _command_hints("step", "run")

    def _panel_hints(self) -> list[Hint]:
        if isinstance(self.focused, RowList):
            return [Hint("enter", "Open"), *_letter_hints("o", "n", "p")]
        hints = [*self._leading_hints()[:1], *_letter_hints("e", "g")]
        hints += _letter_hints("d") if self._session.pending else _command_hints("retry")
        if self.focused is self.transcript:
            return [*hints, Hint("space", "Fold"), *_letter_hints("b", "v", "s")]
        return [*hints, *_letter_hints("c", "v", "s")]

    # Keys

    async def action_escape(self) -> None:
        """Stop what is running. With nothing running, a panel first hands the focus back to the input."""
        if self.focused is self.input or self._session.busy or self._session.batch:
            await self.app.run_action("command('stop')")
        else:
            self.set_focus(self.input)

    async def on_row_list_chosen(self, event: RowList.Chosen) -> None:
        await self.app.run_action(("app", "command", (f"open {self._session.suite.dialogues[event.index].id}",)))

    def action_type(self, text: str) -> None:
        if text:
            self.input.prefill(text)
        self.set_focus(self.input)

    def action_move_focus(self, offset: int) -> None:
        self.minimize()
        panels: list[Widget] = [self.input, self.transcript, *self._side_panels, self._dialogues]
        shown = [panel for panel in panels if panel.display]
        index = shown.index(self.focused) if self.focused in shown else 0
        self.set_focus(shown[(index + offset) % len(shown)], scroll_visible=False)

    def action_toggle_maximized(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            self.maximize(self.focused, container=False)

    def action_scroll_panel(self, panel: str, direction: int) -> None:
        widget = self.query_one(f"#{panel}")
        widget.scroll_relative(y=direction * max(1, widget.size.height - 2), animate=False)


def _command_hints(*names: str) -> list[Hint]:
    commands = (COMMANDS[name] for name in names)
    return [Hint(command.key, _LABELS.get(command.name, command.name.capitalize())) for command in commands]


def _letter_hints(*keys: str) -> list[Hint]:
    return [Hint(key, PANEL_KEYS[key].label) for key in keys]
