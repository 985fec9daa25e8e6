"""The first screen when no model was named. Nothing is downloaded, loaded or paid for until a row is chosen."""

import asyncio

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import Screen
from textual.widgets import Input, Static

from goldcall.dialogues import UserError
from goldcall.selection import open_suite
from goldcall.suite import Suite

from ..session.session import Session
from ..views.text import safe_text
from ..welcome import (
    EMPTY_SUITE,
    FOOTNOTE,
    QUESTIONS,
    Start,
    answer_question,
    describe_start,
    first_dialogue,
    list_starts,
    remember_choice,
    start_row,
    welcome_heading,
)
from .widgets import Hint, KeyHints, RowList


class WelcomeScreen(Screen[str]):
    """Its result is what to tell the user next."""

    DEFAULT_CSS = """
    WelcomeScreen {
        align: center middle;
        & > Vertical { width: 80; max-width: 100%; height: auto; }
        Static { padding: 0 1; }
        #heading { margin-bottom: 1; }
        RowList { height: auto; max-height: 45vh; }
        #answer { height: 3; }
        KeyHints { dock: bottom; }
        #note { height: 3; }
    }
    """
    BINDINGS = [Binding("escape", "back"), Binding("q", "app.command('quit')")]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._starts, self._default = list_starts(session.settings, session.suite)
        self._shown = self._starts
        """The rows in the list: `_starts`, or a server's models."""
        self._question: Start | None = None
        self._rows = RowList(lambda index: Text(" ") + start_row(self._shown[index]), classes="panel")
        self._answer = Input(id="answer", classes="panel")
        self._note = Static(id="note")
        self._hints = KeyHints()
        self._opening: asyncio.Task[Suite] | None = None

    def compose(self) -> ComposeResult:
        yield Vertical(Static(welcome_heading(wordmark=True), id="heading"), self._rows, self._answer, self._note)
        yield self._hints

    def on_mount(self) -> None:
        self._show_rows("Start with", self._starts, self._default, FOOTNOTE)
        if self._session.suite.name == EMPTY_SUITE:
            self.call_after_refresh(self._begin_opening)

    def _begin_opening(self) -> None:
        if self._opening is None:
            self._opening = asyncio.create_task(asyncio.to_thread(open_suite, self._session.settings))

    async def _finish_opening(self) -> None:
        session = self._session
        if session.suite.name == EMPTY_SUITE:
            self._begin_opening()
            assert self._opening
            await session.replace_suite(await asyncio.shield(self._opening), None)
            session.open_dialogue(session.suite.dialogues[0])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "back" or self._question is not None

    def action_back(self) -> None:
        assert self._question
        self.workers.cancel_group(self, "server")
        highlighted, self._question = self._starts.index(self._question), None
        self._show_rows("Start with", self._starts, highlighted, FOOTNOTE)

    @on(RowList.Chosen)
    async def _choose_row(self, event: RowList.Chosen) -> None:
        start = self._shown[event.index]
        if not start.asks:
            await self._start(start)  # not in a worker, so that a second Enter waits for the next screen
            return
        self._question, self._answer.border_title = start, QUESTIONS[start.asks]
        self._rows.display, self._answer.display = False, True
        self._answer.clear()
        self._note.update("")
        self.set_focus(self._answer)  # at once, so that the next key is typed there
        self._show_hints(Hint("enter", "Go on"))

    @on(Input.Submitted)
    def _submit_answer(self, event: Input.Submitted) -> None:
        event.stop()
        if self._question and (answer := event.value.strip()):
            self._find_models(self._question, answer)

    @work(group="server", exclusive=True)
    async def _find_models(self, question: Start, answer: str) -> None:
        self._note.update(Text("Asking the server for its models…" if question.asks == "address" else "", "dim"))
        try:
            found = await answer_question(question, answer, self._session.settings)
        except UserError as error:
            self._show_error(error)
            return
        if len(found) == 1:
            await self._start(found[0])
        else:
            self._show_rows("The server's models", found, 0, "")

    async def _start(self, start: Start) -> None:
        session = self._session
        try:
            await self._finish_opening()
            await session.configure(model=start.model, api_base=start.api_base)
        except UserError as error:
            self._show_error(error)
            return
        remember_choice(start)
        session.open_dialogue(first_dialogue(start, session.settings, session.suite))
        if self.is_active:
            self.dismiss(describe_start(start))

    def _show_rows(self, title: str, starts: list[Start], highlighted: int, note: str) -> None:
        self._shown, self._rows.border_title = starts, title
        self._rows.display, self._answer.display = True, False
        self._rows.show(len(starts), highlighted)
        self._note.update(Text(note, "dim"))
        self.set_focus(self._rows)
        self._show_hints(Hint("enter", "Start"), Hint("down", "Next"))

    def _show_hints(self, *hints: Hint) -> None:
        back = [Hint("escape", "Back")] if self._question else []
        self._hints.show([*hints, *back], [Hint("ctrl+q", "Quit")])

    def _show_error(self, error: UserError) -> None:
        self._note.update(safe_text(f"✗ {error}", "red", limit=400))
