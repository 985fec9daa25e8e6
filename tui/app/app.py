"""The app: the layout, the keys, and the workbench's `Front`."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, TypeVar

from textual import on
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Footer, Static

from goldcall.agent import ModelError, Streamed, Working
from goldcall.dialogues import UserError
from goldcall.store import preference, set_preference

from ..bench.draft import Draft
from ..bench.front import Choice, Page
from ..bench.workbench import Workbench
from ..commands import TABLE, execute, explained, key_name
from ..views import verdicts
from .command_line import CommandLine, Completions
from .side import SidePane
from .status import Status
from .transcript import Transcript

T = TypeVar("T")


class MainScreen(Screen[None]):
    HORIZONTAL_BREAKPOINTS = [(0, "-stacked"), (64, "-narrow"), (110, "-wide")]
    BINDINGS = [
        *(
            Binding(each.key, f"app.command('{each.name}')", each.name, each.in_footer, tooltip=each.help)
            for each in TABLE.values()
            if each.key not in ("", "enter")  # Enter belongs to the input, where an empty line is a step
        ),
        Binding("pageup", "app.scroll_pane('transcript', -1)", show=False),
        Binding("pagedown", "app.scroll_pane('transcript', 1)", show=False),
        Binding("shift+up", "app.scroll_pane('verdict-scroll', -1)", show=False),
        Binding("shift+down", "app.scroll_pane('verdict-scroll', 1)", show=False),
    ]

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench = bench

    def compose(self) -> ComposeResult:
        yield Static(id="title")
        with Horizontal(id="panes"):
            yield Transcript(self._bench)
            yield SidePane(self._bench)
        yield Status()
        completions = Completions()
        yield completions
        yield CommandLine(self._bench, completions)
        yield Footer(show_command_palette=False, compact=True)


class GoldcallApp(App[None], inherit_bindings=False):
    CSS_PATH = "app.tcss"
    TITLE = "goldcall"
    BINDINGS = [
        Binding("ctrl+c", "interrupt", show=False),
        Binding("ctrl+q", "command('quit')", show=False),
    ]
    streams = True
    keys = {
        "Up, Down": "Select a block of the transcript; past the last, follow the latest",
        "Space": "Fold or unfold the selected block",
        "PgUp, PgDn": "Scroll the transcript; Shift-Up and Shift-Down scroll the verdict",
        "/ and Tab": "Type a command, and complete it",
        "Ctrl-P": "Search the commands",
    }

    def __init__(self, bench: Workbench, opening: Sequence[str] = ()) -> None:
        """`opening` is commands to do first."""
        super().__init__()
        self.bench, bench.front = bench, self
        self._opening = opening
        self._main = MainScreen(bench)
        self._stale = False
        self._asked_to_quit = False

    def get_default_screen(self) -> Screen[None]:
        return self._main

    def on_mount(self) -> None:
        with suppress(UserError):
            if (theme := preference("theme")) in self.available_themes:
                self.theme = theme
        self.changed()
        self.call_after_refresh(self._begin)

    def _begin(self) -> None:
        for line in self._opening:
            self.do(line)
        if not self._opening:
            self.run_worker(self._warm_up(), group="warm-up")

    async def _warm_up(self) -> None:
        model = self.bench.agent.model
        try:
            await self.bench.warm_up()
        except (UserError, ModelError) as error:
            if model is self.bench.agent.model:  # otherwise it was closed because the user chose another
                self.tell(explained(error), error=True)

    async def on_unmount(self) -> None:
        await self.bench.close()

    def do(self, line: str) -> None:
        self._asked_to_quit &= line.strip() == "/quit"
        self.tell("")
        self.run_worker(execute(self.bench, line), group="commands")

    @on(CommandLine.Submitted, "#line")
    def _submitted(self, event: CommandLine.Submitted) -> None:
        self.do(event.value)

    def action_command(self, name: str) -> None:
        self.do(f"/{name}")

    def action_interrupt(self) -> None:
        self.do("/stop" if self.bench.busy else "/quit")

    def action_scroll_pane(self, pane: str, direction: int) -> None:
        widget = self._main.query_one(f"#{pane}")
        widget.scroll_relative(y=direction * max(1, widget.size.height - 2), animate=False)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        for command in TABLE.values():
            needs_text = command.argument[:1].isalpha()
            action = partial(self.prefill, f"/{command.name} ") if needs_text else partial(self.do, f"/{command.name}")
            yield SystemCommand(command.name, command.help + f" ({key_name(command.key)})" * bool(command.key), action)

    def changed(self) -> None:
        if not self._stale:  # a run with a quick model changes things many times a frame
            self._stale = True
            self.call_later(self._redraw)

    async def _redraw(self) -> None:
        self._stale = False
        if not self._main.is_attached or not self.is_running:
            return
        title = verdicts.title(self.bench)
        title.no_wrap, title.overflow = True, "ellipsis"
        self._main.query_one("#title", Static).update(title)
        self._main.query_one(SidePane).redraw()
        self._main.query_one(CommandLine).redraw()
        if not self.bench.busy and not self.bench.loading:
            self._main.query_one(Status).working(None)
        await self._main.query_one(Transcript).redraw()

    def stepped(self) -> None:
        self.live(Streamed("", "restart"))

    def live(self, event: Streamed | Working) -> None:
        for status in self._main.query(Status):
            status.working(event if isinstance(event, Working) else None)
        if isinstance(event, Streamed):
            for transcript in self._main.query(Transcript):
                transcript.stream(event)

    def progress(self, text: str, done: int = 0, total: int = 0) -> None:
        for status in self._main.query(Status):
            status.progress(Working(text, done, total) if text else None)

    def tell(self, text: str, error: bool = False) -> None:
        for status in self._main.query(Status):
            status.tell(text, error)

    def show(self, pages: Sequence[Page], first: int = 0) -> None:
        from .viewer import Viewer

        self.push_screen(Viewer(pages, first))

    async def pick(self, title: str, choices: Sequence[Choice], query: str = "", free: bool = False) -> str | None:
        from .picker import Picker

        return await self._answer(Picker(title, choices, query, free))

    async def edit(self, title: str, text: str) -> str | None:
        from .editors import TextEditor

        return await self._answer(TextEditor(title, text))

    async def edit_template(self, draft: Draft) -> Literal["use", "try"] | None:
        from .editors import TemplateEditor

        return await self._answer(TemplateEditor(draft))

    async def _answer(self, screen: Screen[T]) -> T | None:
        answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
        self.push_screen(screen, lambda result: None if answer.done() else answer.set_result(result))
        return await answer

    def prefill(self, line: str) -> None:
        self._main.query_one(CommandLine).prefill(line)

    def copy(self, text: str) -> None:
        self.copy_to_clipboard(text)

    def switch_theme(self) -> None:
        self.theme = "textual-light" if self.current_theme.dark else "textual-dark"
        set_preference("theme", self.theme)

    def quit(self) -> None:
        if (self.bench.busy or self.bench.batch) and not self._asked_to_quit:
            self._asked_to_quit = True
            self.tell("The model is at work, and an answer under way would be dropped. Quit again to do so.", True)
        else:
            self.exit()
