"""The layout and its keys."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Footer, Static

from ..bench.workbench import Workbench
from ..commands import TABLE
from ..views import verdicts
from .command_line import CommandLine, Completions
from .side import SidePane
from .status import Status
from .transcript import Transcript


class MainScreen(Screen[None]):
    HORIZONTAL_BREAKPOINTS = [(0, "-stacked"), (64, "-narrow"), (110, "-wide")]
    BINDINGS = [
        *(
            Binding(each.key, f"app.command('{each.name}')", each.name, each.in_footer, tooltip=each.help)
            for each in TABLE.values()
            if each.key and each.name not in ("step", "quit")  # Enter is the input's key, and quitting the app's
        ),
        Binding("pageup", "scroll_pane('transcript', -1)", show=False),
        Binding("pagedown", "scroll_pane('transcript', 1)", show=False),
        Binding("shift+up", "scroll_pane('verdict-scroll', -1)", show=False),
        Binding("shift+down", "scroll_pane('verdict-scroll', 1)", show=False),
    ]

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench = bench
        self._title, self._side, self._completions = Static(id="title"), SidePane(bench), Completions()
        self.transcript, self.status = Transcript(bench), Status()
        self.line = CommandLine(bench, self._completions, self.transcript)
        self._stale = True

    def compose(self) -> ComposeResult:
        yield self._title
        yield Horizontal(self.transcript, self._side, id="panes")
        yield self.status
        yield self._completions
        yield self.line
        yield Footer(show_command_palette=False, compact=True)

    async def on_mount(self) -> None:
        await self._redraw()

    def changed(self) -> None:
        if not self._stale:  # a run with a quick model changes things many times a frame
            self._stale = True
            self.call_later(self._redraw)

    async def _redraw(self) -> None:
        self._stale = False
        if not self.app.is_running:
            return
        self._title.update(verdicts.title(self._bench))
        self._side.redraw()
        self.line.redraw()
        if not self._bench.busy and not self._bench.loading:
            self.status.working(None)
        await self.transcript.redraw()

    def action_scroll_pane(self, pane: str, direction: int) -> None:
        widget = self.query_one(f"#{pane}")
        widget.scroll_relative(y=direction * max(1, widget.size.height - 2), animate=False)
