"""The header, and the panels beside the transcript: the dialogues, the gold calls, the search tree and the verdict."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.geometry import Region
from textual.widget import Widget
from textual.widgets import Static

from goldcall.agent import all_attempts
from goldcall.dialogues import Episode, UserError
from goldcall.scoring.calls import matched_gold_calls

from ..commands.table import show_error
from ..session.session import Session
from ..views.scores import dialogue_statuses, draw_header, episode_score_rows, episode_status, latest_episodes
from ..views.text import one_line, shorten_middle, status_symbol
from ..views.transcript import tree_rows, tree_title
from ..views.verdict import check_rows, gold_call_rows, pending_details, verdict_details
from .widgets import RowList

if TYPE_CHECKING:
    from ..session.browser import RunBrowser


class Header(Widget):
    def __init__(self, session: Session, dialogues: "DialoguePanel") -> None:
        super().__init__(id="header", classes="header")
        self._session, self._dialogues = session, dialogues
        self._browser: RunBrowser | None = None

    def redraw(self) -> None:
        if (browser := self._session.browser) is not self._browser:
            self._browser = browser
            if browser and browser.is_batch:
                self.run_worker(self._score_run(browser), group="scoring", exclusive=True)
        self.refresh()

    async def _score_run(self, browser: "RunBrowser") -> None:
        try:
            await browser.load_summary()
        except (UserError, OSError) as error:
            show_error(self._session, error)
        self._session.frontend.session_changed()

    def render(self) -> RenderableType:
        return draw_header(self._session, self._dialogues.position, self.size.width)


class DialoguePanel(RowList):
    """Each dialogue's status is that of its latest branch in this session, or else the open run's."""

    def __init__(self, session: Session) -> None:
        super().__init__(self._draw_dialogue, id="dialogues", classes="panel")
        self.border_title = "Dialogues"
        self.position: int | None = None
        """The open dialogue's index, unless it is a chat."""
        self._session = session
        self._source: tuple[object, object] = (None, None)
        self._positions: dict[str, int] = {}
        self._stored: dict[str, str] = {}
        self._episodes: dict[str, Episode] = {}

    def redraw(self) -> None:
        session = self._session
        if self._source[0] is not session.suite or self._source[1] is not session.browser:
            self._source = (session.suite, session.browser)
            self._positions = {dialogue.id: index for index, dialogue in enumerate(session.suite.dialogues)}
            self._stored = dialogue_statuses(session.browser.steps if session.browser else ())
            self.show(len(self._positions), self.position or 0)
        self._episodes = latest_episodes(session)
        position = self._positions.get(session.episode.dialogue.id)
        if position is not None and position != self.position:
            self.action_highlight(position)
        self.position = position
        self.refresh()

    def _draw_dialogue(self, index: int) -> Text:
        if self._source[0] is not self._session.suite:  # a redraw is on its way
            return Text()
        name = self._session.suite.dialogues[index].id
        episode = self._episodes.get(name)
        status = episode_status(self._session, episode) if episode else self._stored.get(name, "waiting")
        label = one_line(shorten_middle(name, self.size.width - 5), "bold" if index == self.position else "")
        return Text.assemble(status_symbol(status), " ", label)


class _RowsPanel(VerticalScroll):
    """Rows of any height, of which one is kept in view."""

    ALLOW_MAXIMIZE = True

    def __init__(self, session: Session, id: str) -> None:
        super().__init__(id=id, classes="panel")
        self._session = session
        self._content = Static()
        self._rows: Sequence[RenderableType] = ()
        self._current = 0

    def compose(self) -> ComposeResult:
        yield self._content

    def _show(self, rows: Sequence[RenderableType], current: int = 0) -> None:
        self._rows, self._current = rows, current
        self._content.update(Group(*rows))
        self.call_after_refresh(self._scroll_to_current)

    def on_resize(self) -> None:
        self._scroll_to_current()

    def _scroll_to_current(self) -> None:
        if self.max_scroll_y:
            heights = self._measure_rows(self._current + 1)
            region = Region(0, sum(heights[:-1]), 1, min(sum(heights[-1:]), self.size.height))
            self.scroll_to_region(region, animate=False, immediate=True)

    def _measure_rows(self, count: int | None = None) -> list[int]:
        console = self.app.console
        options = console.options.update(width=self._content.size.width, height=None)
        return [len(console.render_lines(row, options, pad=False)) for row in self._rows[:count]]

    def _row_at(self, event: events.Click) -> int | None:
        if (offset := event.get_content_offset(self._content)) is None:
            return None
        return [index for index, height in enumerate(self._measure_rows()) for _ in range(height)][offset.y]


class GoldPanel(_RowsPanel):
    """The gold calls, with the episode's score. A suite that has no gold calls shows its own scores."""

    def redraw(self) -> None:
        session, episode = self._session, self._session.episode
        self.set_class(not episode.attempts, "-roomy")
        score, *outcome = episode_score_rows(session)
        if session.suite.info.finish:
            self.border_title, self.border_subtitle = "Score", ""
            self._show([score, *outcome])
            return
        self.border_title, self.border_subtitle = "Gold calls", score
        if not session.show_gold:
            self._show([Text("Hidden; Ctrl-G shows them", "dim"), *outcome])
        elif not episode.dialogue.calls:
            self._show([Text("None in this dialogue", "dim"), *check_rows(episode), *outcome])
        else:
            current = session.selected_attempt.verdict.gold if episode.attempts else None
            rows = [*gold_call_rows(episode, current, session.breakpoints), *check_rows(episode), *outcome]
            if outcome and session.cursor is None:
                self._show(rows, len(rows) - 1)
            else:
                self._show(rows, max(matched_gold_calls(episode), default=0) if current is None else current)

    def on_click(self, event: events.Click) -> None:
        """Select the step that made the gold call, or that was compared with it."""
        session, row = self._session, self._row_at(event)
        for index, attempt in reversed(list(enumerate(session.episode.attempts))):
            if row is not None and row in (*attempt.verdict.matched, attempt.verdict.gold):
                session.switch_to(session.branch, index)
                return


class TreePanel(_RowsPanel):
    def redraw(self) -> None:
        episode = self._session.episode
        self.display = bool(episode.plan and episode.attempts)
        if self.display:
            selected = self._session.selected_attempt
            self.border_title = tree_title(episode)
            current = next(index for index, attempt in enumerate(all_attempts(episode)) if attempt is selected)
            self._show(tree_rows(episode, selected), current)

    def on_click(self, event: events.Click) -> None:
        """Select a try of the present branch."""
        session = self._session
        if (row := self._row_at(event)) is not None:
            clicked = all_attempts(session.episode)[row]
            for index, attempt in enumerate(session.episode.attempts):
                if attempt is clicked:
                    session.switch_to(session.branch, index)


class VerdictPanel(_RowsPanel):
    def redraw(self) -> None:
        session, self.border_title = self._session, "Verdict"
        details: RenderableType
        if pending := session.selected_pending:
            self.border_title, details = "◆ Breakpoint", pending_details(session, pending)
        elif not session.episode.dialogue.turns:
            details = Text("Type what you want done. /apis lists the available tools.", "dim")
        elif not session.episode.attempts:
            details = Text("No step yet. Enter asks the model for one, and Ctrl-R runs the whole dialogue.", "dim")
        else:
            self.border_title = f"Verdict · step {session.selected_attempt.step + 1}"
            details = verdict_details(session, session.selected)
        self._show([details])
