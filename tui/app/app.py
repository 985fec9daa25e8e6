"""The app, which is the workbench's `Front`."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, TypeVar

from textual import on
from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from goldcall.agent import ModelError, Streamed, Working
from goldcall.dialogues import UserError
from goldcall.store import preference, set_preference

from ..bench.draft import Draft
from ..bench.front import Choice, Consent, Page
from ..bench.workbench import Workbench
from ..commands import TABLE, execute, explained, key_name
from .command_line import CommandLine
from .main_screen import MainScreen

T = TypeVar("T")


class GoldcallApp(App[None], inherit_bindings=False):
    CSS_PATH = "app.tcss"
    TITLE = "goldcall"
    BINDINGS = [
        Binding("ctrl+c", "interrupt", show=False),
        Binding(TABLE["quit"].key, "command('quit')", "quit", priority=True),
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
        self._asked_to_quit = False

    def get_default_screen(self) -> Screen[None]:
        return self._main

    def on_mount(self) -> None:
        with suppress(UserError):
            if (theme := preference("theme")) in self.available_themes:
                self.theme = theme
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

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        for command in TABLE.values():
            needs_text = command.argument[:1].isalpha()
            action = partial(self.prefill, f"/{command.name} ") if needs_text else partial(self.do, f"/{command.name}")
            yield SystemCommand(command.name, command.help + f" ({key_name(command.key)})" * bool(command.key), action)

    def changed(self) -> None:
        self._main.changed()

    def stepped(self) -> None:
        self.live(Streamed("", "restart"))

    def assessed(self) -> None:
        self.live(Streamed("", "restart"))

    def live(self, event: Streamed | Working) -> None:
        self._main.status.working(event if isinstance(event, Working) else None)
        if isinstance(event, Streamed):
            self._main.transcript.stream(event)

    def progress(self, text: str, done: int = 0, total: int = 0) -> None:
        self._main.status.progress(Working(text, done, total) if text else None)

    def tell(self, text: str, error: bool = False) -> None:
        self._main.status.tell(text, error)

    def show(self, pages: Sequence[Page], first: int = 0) -> None:
        from .viewer import Viewer

        self.push_screen(Viewer(pages, first))

    async def pick(self, title: str, choices: Sequence[Choice], query: str = "", free: bool = False) -> str | None:
        from .picker import Picker

        return await self._answer(Picker(title, choices, query, free))

    async def consent(self, title: str, text: str) -> Consent | None:
        from .consent import Asking

        screen = Asking(title, text)
        try:
            return await self._answer(screen)
        finally:
            if self.is_running and screen.is_active:  # the step was stopped, so there is nothing left to allow
                screen.dismiss(None)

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
        self._main.line.prefill(line)

    def copy(self, text: str) -> None:
        self.copy_to_clipboard(text)

    def switch_theme(self) -> None:
        self.theme = "textual-light" if self.current_theme.dark else "textual-dark"
        set_preference("theme", self.theme)

    def quit(self) -> None:
        if self.bench.batch and not self.bench.busy and not self._asked_to_quit:
            self._asked_to_quit = True
            self.bench.batch.stop()
            self.tell("Waiting for the batch's answers in flight. Quit again to drop them.")
            self.set_interval(0.05, self._quit_when_idle)
        elif (self.bench.busy or self.bench.batch) and not self._asked_to_quit:
            self._asked_to_quit = True
            self.tell("The model is at work, and an answer under way would be dropped. Quit again to do so.", True)
        else:
            self.exit()

    def _quit_when_idle(self) -> None:
        if not self.bench.batch and not self.bench.busy:
            self.exit()
