"""The screen of an overview: a run's causes, a trial's outcomes, or two runs compared."""

from collections.abc import Callable

from rich.console import RenderableType
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Input, Static

from goldcall.dialogues import UserError, printable
from goldcall.reports.display import format_count

from ..commands.table import COMMANDS, run_command
from ..session.overview import Overview, RunOverview, TrialOverview
from ..session.session import Session
from ..views.overview import describe_emptiness, edit_details, headline, preview, section_row
from ..views.text import one_line, safe_text, shorten_middle
from .widgets import Hint, KeyHints, RowList, StatusLines

_WIDE = 110
_SUGGESTION_HEIGHT = 4  # with its border, where it goes under the causes


class RunScreen(Screen[None]):
    """It shows the session's last overview, which keeps the selection, so leaving the screen loses nothing."""

    CSS_PATH = "run_screen.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (_WIDE, "-wide")]
    AUTO_FOCUS = "#sections"
    BINDINGS = [
        Binding("t", "command('t', '/fix')"),
        Binding("p", "command('p', '/prove')"),
        Binding("u", "command('u', '/revert')"),
        Binding("c", "command('c', '/compare')"),
        Binding("e,f4", "debug('/template')"),
        Binding("slash", "filter"),
        Binding("escape", "back"),
        Binding("left,h", "focus_list('#sections')"),
        Binding("right,l", "focus_list('#steps')"),
        Binding("f2", "debug('/prompt')"),
        Binding("ctrl+t", "debug('/retry')"),
        Binding("question_mark", "app.command('help')"),
        Binding("r", "app.command('runs')"),
        *(
            Binding(COMMANDS[name].key, f"app.command('{name}')")
            for name in ("help", "back", "failure", "steps", "open", "model", "format")
        ),
    ]

    def __init__(self, session: Session, start_command: Callable[[str], None]) -> None:
        super().__init__()
        self._session, self._start = session, start_command
        self._overview: Overview = session.overviews[-1]
        self._headline = Static(classes="header")
        self._sections = RowList(lambda index: section_row(self._overview, index), "sections", "panel", clicks=2)
        self._steps = RowList(self._draw_step, "steps", "panel", clicks=2)
        self._steps.border_title = "Steps"
        self._edit, self._preview = Static(), Static()
        self._edit_panel = VerticalScroll(self._edit, id="edit", classes="panel", can_focus=True)
        self._preview_panel = VerticalScroll(self._preview, id="answers", classes="panel")
        self._filter = Input(
            placeholder="Words of a step's id, cause or verdict; or a command", id="filter", compact=True
        )
        self._top = Container(self._sections, self._edit_panel, id="run-sections")
        self._footer = KeyHints()
        self.status = StatusLines()

    def compose(self) -> ComposeResult:
        yield self._headline
        yield self._top
        yield Horizontal(self._steps, self._preview_panel, id="run-steps")
        yield self.status
        yield self._filter
        yield self._footer

    def on_mount(self) -> None:
        self.redraw()

    def on_screen_resume(self) -> None:
        self._draw_footer()

    # Drawing

    def redraw(self) -> None:
        if not self._session.overviews:  # the run has been closed
            self._session.frontend.hide_overview()
            return
        overview = self._overview = self._session.overviews[-1]
        is_run = isinstance(overview, RunOverview)
        self.set_class(is_run, "-causes")
        self._headline.update(headline(overview))
        with self._filter.prevent(Input.Changed):
            self._filter.value = overview.query
        self._filter.display = bool(overview.query) or self._filter.has_focus
        self._sections.border_title = "Causes" if is_run else "Outcomes"
        steps = sum(len(section.rows) for section in overview.shown)
        self._sections.border_subtitle = format_count(steps, "wrong step" if is_run else "step")
        self._fit_sections()
        with self._sections.prevent(RowList.Moved):
            self._sections.show(len(overview.shown), overview.selected)
        self._draw_section()

    def on_resize(self) -> None:
        self._fit_sections()

    def _fit_sections(self) -> None:
        """The sections get the rows that they need, up to a quarter of the screen, and the answers get the rest."""
        most, count = max(4, self.size.height // 4 - 1), len(self._overview.sections)
        if not isinstance(self._overview, RunOverview):
            rows = max(4, most - 2)
        elif self.size.width < _WIDE:
            rows = max(1, min(count, most)) + _SUGGESTION_HEIGHT
        else:
            rows = max(4, min(count, most))
        self._top.styles.height = rows + 2

    def _draw_section(self) -> None:
        overview = self._overview
        title, details = edit_details(overview)
        self._edit_panel.border_title = title
        self._edit.update(details)
        self._edit_panel.scroll_home(animate=False)
        with self._steps.prevent(RowList.Moved):
            self._steps.show(len(overview.section.rows) if overview.section else 0, overview.row)
        self._draw_preview()
        self._draw_footer()

    def _draw_footer(self) -> None:
        if self._filter.has_focus:
            self._footer.show([Hint("enter", "Keep the filter"), Hint("escape", "Clear it")])
        elif self._session.busy or self._session.batch:
            self._footer.show([Hint("escape", "Stop")])
        else:
            self._footer.show(self._hints(), [Hint("escape", "Back"), Hint("question_mark", "Help")])

    def _hints(self) -> list[Hint]:
        """The keys that do something here."""
        overview, browser = self._overview, self._session.browser
        hints = [Hint("enter", "Debug")] if overview.step else []
        if isinstance(overview, TrialOverview):
            if browser and browser.is_batch:
                hints += [Hint("p", "Keep and prove"), Hint("u", "Undo edit")]
            return [*hints, Hint("e", "Edit prompt"), Hint("slash", "Filter")]
        if isinstance(overview, RunOverview):
            can_try = overview.section and overview.section.can_be_tried
            hints.append(Hint("t", "Try the fix") if can_try else Hint("e", "Edit prompt"))
        return [*hints, Hint("c", "Compare"), Hint("slash", "Filter"), Hint("r", "Runs")]

    def on_descendant_focus(self) -> None:
        self._draw_footer()

    def _draw_step(self, index: int) -> Text:
        assert self._overview.section
        label = self._overview.section.rows[index].label
        return one_line(shorten_middle(label, self._steps.scrollable_content_region.width - 1))

    def _draw_preview(self) -> None:
        overview, step = self._overview, self._overview.step
        content: RenderableType
        try:
            content = preview(step.read(), self._session.show_gold) if step else safe_text(describe_emptiness(overview))
        except UserError as error:
            content = safe_text(str(error), "red")
        self._preview.update(content)
        self._preview_panel.border_title = Content(printable(step.label)) if step else "Preview"
        self._preview_panel.scroll_home(animate=False)
        self._steps.border_subtitle = f"{overview.row + 1:,} of {self._steps.virtual_size.height:,}" if step else ""

    # Input

    @on(RowList.Moved)
    def _follow_selection(self) -> None:
        overview = self._overview
        if overview.selected != self._sections.highlighted:
            overview.selected, overview.row = self._sections.highlighted, 0
            self._draw_section()
        else:
            overview.row = self._steps.highlighted
            self._draw_preview()

    @on(RowList.Chosen)
    def _debug_chosen(self, event: RowList.Chosen) -> None:
        event.stop()
        self._start("/debug")

    @on(Input.Changed)
    def _apply_filter(self, event: Input.Changed) -> None:
        event.stop()
        self._overview.filter(event.value)
        self.redraw()

    @on(Input.Submitted)
    def _leave_filter(self, event: Input.Submitted) -> None:
        """A slash starts a command everywhere else, so a command that is typed here is run."""
        event.stop()
        line = event.value.strip().removeprefix("/")
        self._sections.focus()
        if line.partition(" ")[0] in COMMANDS and not self._overview.shown:
            self._overview.filter("")
            self._session.frontend.hide_overview()
            self._start(f"/{line}")
        self._filter.display = bool(self._overview.query)

    def action_command(self, key: str, line: str) -> None:
        if any(hint.key == key for hint in self._hints()):
            self._start(line)

    async def action_debug(self, command: str) -> None:
        """Open the selected step, and give a command there."""
        if self._overview.step and not self._session.busy:
            await run_command(self._session, "/debug")
            self._start(command)

    def action_focus_list(self, selector: str) -> None:
        self.query_one(selector).focus()

    def action_filter(self) -> None:
        self._filter.display = True
        self._filter.focus()

    def action_back(self) -> None:
        session = self._session
        if self._filter.display:
            self._overview.filter("")
            self._sections.focus()
            self.redraw()
            self._filter.display = False
        elif session.busy or session.batch:
            self._start("/stop")
        elif len(session.overviews) > 1:
            session.overviews.pop()
            session.frontend.show_message("")
            self.redraw()
        else:
            session.frontend.hide_overview()
