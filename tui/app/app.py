"""The Textual app, which is the session's `Frontend`."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from textual import events, on
from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from goldcall.agent import ModelError, Streamed, Working
from goldcall.dialogues import UserError
from goldcall.store import preference, set_preference

from ..commands.table import COMMANDS, PANEL_KEYS, format_key, run_command, show_error
from ..session.frontend import Choice, Consent, DraftAction, Page
from ..session.session import Session
from .input import CommandInput
from .stepping import SteppingScreen
from .theme import DARK, LIGHT
from .typeahead import TypeAhead
from .widgets import StatusLines

if TYPE_CHECKING:
    from ..session.drafts import Draft
    from .run_screen import RunScreen

T = TypeVar("T")

_URGENT_KEYS = ("ctrl+c", COMMANDS["quit"].key)
_STEPPING_LINES = ("", "/step", "/run", "/until", "/continue")


class GoldcallApp(App[None], inherit_bindings=False):
    """The dialogs are imported when first opened, to draw the first frame sooner."""

    CSS_PATH = "app.tcss"
    TITLE = "goldcall"
    BINDINGS = [
        Binding("ctrl+c", "interrupt", show=False),
        Binding(COMMANDS["quit"].key, "command('quit')", "quit", priority=True),
    ]
    has_screens = True
    last_query = ""
    key_help = {
        "Up, Down": "Select a block of the transcript; past the last, follow the latest",
        "Space": "Fold or unfold the selected block",
        "/ and Tab": "Type a command, and complete it",
        "/ and Up; Ctrl-Up": "Earlier lines that begin with what is typed; all earlier lines",
        "Tab, Shift-Tab; Esc": "Light the next or previous panel; go back to the input",
        "PgUp, PgDn": "Scroll the transcript or the lit panel; Shift-Up and Shift-Down, the verdict",
        "Ctrl-P": "Search the commands",
        "In a lit panel": ", ".join(f"{key} {action.label.lower()}" for key, action in PANEL_KEYS.items())
        + ", z maximise, i type, ? help",
    }

    def __init__(self, session: Session, startup_commands: Sequence[str] = (), welcome: bool = False) -> None:
        """With `welcome`, the user chooses the model first."""
        super().__init__()
        self._welcome = welcome
        self.session = session
        session.frontend = self
        self._startup_commands = startup_commands
        self._main = SteppingScreen(session)
        self._typeahead = TypeAhead(self, super().on_event)
        self._deferred_line: str | None = None
        self._quit_requested = False
        self._run_screen: RunScreen | None = None
        self._last_message = ("", False)
        self._install_themes()

    def _install_themes(self) -> None:
        self.register_theme(DARK.to_theme())
        self.register_theme(LIGHT.to_theme())
        # Assigning these would have the stylesheet parsed once more before the first frame.
        self.set_reactive(App.ansi_theme_dark, DARK.to_terminal_theme())
        self.set_reactive(App.ansi_theme_light, LIGHT.to_terminal_theme())
        is_light = False
        with suppress(UserError):
            is_light = str(preference("theme")).endswith("-light")
        self.theme = LIGHT.name if is_light else DARK.name

    def get_default_screen(self) -> Screen[None]:
        return self._main

    def on_mount(self) -> None:
        if self._welcome:
            from .welcome import WelcomeScreen

            self.use_command_palette = False  # its commands would use, and download, the default model
            self.push_screen(WelcomeScreen(self.session), self._after_welcome)
            self._typeahead.start()
        else:
            self.call_after_refresh(self._after_first_frame)

    def _after_welcome(self, notice: str | None) -> None:
        self.use_command_palette = True
        self.show_message(notice or "")
        self._after_first_frame()

    def _after_first_frame(self) -> None:
        for line in self._startup_commands:
            self.start_command(line)
        if not self._startup_commands:
            self.run_worker(self._load_model(), group="load")
        self._typeahead.start()

    async def on_event(self, event: events.Event) -> None:
        is_urgent = isinstance(event, events.Key) and event.key in _URGENT_KEYS
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded and not is_urgent:
            self._typeahead.add_key(event)
        else:
            await super().on_event(event)

    async def _load_model(self) -> None:
        model = self.session.model
        try:
            await self.session.load_model()
        except (UserError, ModelError) as error:
            if model is self.session.model:  # otherwise it was closed because the user chose another
                show_error(self.session, error)

    async def on_unmount(self) -> None:
        await self.session.close()

    def start_command(self, line: str) -> None:
        if line.strip() != "/quit":
            self._quit_requested = False
        if self.session.busy and not self.session.model_loaded and line.strip() in _STEPPING_LINES:
            self._deferred_line = line
            self.show_message(f"{line.strip() or '/step'} follows, once the model has loaded and answered.")
            return
        self.show_message("")
        self._typeahead.wait_for(self.run_worker(self._run_command(line), group="commands"))

    async def _run_command(self, line: str) -> None:
        if self.session.busy:
            await run_command(self.session, line)
            return
        self._deferred_line = None  # it was to follow a job that was stopped
        await run_command(self.session, line)
        if self._deferred_line is not None:
            self.start_command(self._deferred_line)

    @on(CommandInput.Submitted, "#input")
    def _run_typed_line(self, event: CommandInput.Submitted) -> None:
        self.start_command(event.value)

    def action_command(self, name: str) -> None:
        self.start_command(f"/{name}")

    def action_interrupt(self) -> None:
        self.start_command("/stop" if self.session.busy else "/quit")

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        """Fill the command palette."""
        for name, command in COMMANDS.items():
            needs_argument = command.usage[:1].isalpha()
            action = partial(self.prefill, f"/{name} ") if needs_argument else partial(self.action_command, name)
            description = f"{command.help} ({format_key(command.key)})" if command.key else command.help
            yield SystemCommand(name, description, action)

    async def _open_dialog(self, screen: Screen[T]) -> T | None:
        result: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
        self.push_screen(screen, lambda value: None if result.done() else result.set_result(value))
        return await result

    # Frontend

    def session_changed(self) -> None:
        if self.session.busy:
            self._typeahead.release_current_command()
        elif not self.session.loads_running:
            for status in self._status_lines:
                status.set_activity(None)
        self._main.schedule_redraw()
        if self._run_screen:
            self._run_screen.call_later(self._run_screen.redraw)

    def step_added(self) -> None:
        self.show_event(Streamed("", "restart"))

    def episode_reviewed(self) -> None:
        self.show_event(Streamed("", "restart"))

    def show_event(self, event: Streamed | Working) -> None:
        self._typeahead.release_current_command()
        for status in self._status_lines:
            status.set_activity(event if isinstance(event, Working) else None)
        if isinstance(event, Streamed):
            self._main.transcript.add_streamed(event)

    def show_progress(self, text: str, done: int = 0, total: int = 0) -> None:
        self._typeahead.release_current_command()
        for status in self._status_lines:
            status.set_progress(Working(text, done, total) if text else None)

    def show_message(self, text: str, error: bool = False) -> None:
        if error:
            self._typeahead.note_failure()
        self._last_message = (text, error)
        for status in self._status_lines:
            status.set_message(text, error)

    @property
    def _status_lines(self) -> list[StatusLines]:
        return [screen.status for screen in (self._main, self._run_screen) if screen]

    def show_overview(self, in_detail: bool = False) -> None:
        from .run_screen import RunScreen

        if self._run_screen:
            self._run_screen.call_later(self._run_screen.redraw)
        else:
            self._run_screen = RunScreen(self.session, self.start_command)
            self._run_screen.status.set_message(*self._last_message)
            self.push_screen(self._run_screen)

    def hide_overview(self) -> None:
        screen, self._run_screen = self._run_screen, None
        while screen in self.screen_stack:
            self.pop_screen()

    def show_pages(self, pages: Sequence[Page], first: int = 0) -> None:
        from .dialogs import PageViewer

        self.push_screen(PageViewer(pages, first))

    async def pick(
        self, title: str, choices: Sequence[Choice], query: str = "", allow_custom: bool = False
    ) -> str | None:
        from .dialogs import Picker

        picker = Picker(title, choices, query, allow_custom)
        picked = await self._open_dialog(picker)
        self.last_query = picker.last_query or ""
        return picked

    async def ask_consent(self, title: str, text: str) -> Consent | None:
        from .dialogs import ConsentDialog

        dialog = ConsentDialog(title, text)
        try:
            return await self._open_dialog(dialog)
        finally:
            if self.is_running and dialog.is_active:  # the step was stopped, so there is nothing left to allow
                dialog.dismiss(None)

    async def edit_text(self, title: str, text: str) -> str | None:
        from .editors import TextEditor

        return await self._open_dialog(TextEditor(title, text))

    async def edit_template(self, draft: "Draft") -> DraftAction | None:
        from .editors import TemplateEditor

        return await self._open_dialog(TemplateEditor(draft))

    def prefill(self, line: str) -> None:
        self._main.action_type(line)

    def copy_text(self, text: str) -> None:
        self.copy_to_clipboard(text)

    def toggle_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name
        set_preference("theme", self.theme)

    def quit(self) -> None:
        """Exit, unless that would drop a reply that is being paid for. A second request exits anyway."""
        session = self.session
        if self._quit_requested or not (session.busy or session.batch):
            self.exit()
            return
        self._quit_requested = True
        if session.batch and not session.busy:
            session.batch.client.stop()
            self.show_message("Waiting for the batch's requests in flight. Quit again to drop them.")
            self.set_interval(0.05, self._exit_if_idle)
        else:
            self.show_message("The model is at work, and its answer would be dropped. Quit again to do so.", error=True)

    def _exit_if_idle(self) -> None:
        if not self.session.batch and not self.session.busy:
            self.exit()
