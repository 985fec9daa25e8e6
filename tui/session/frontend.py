"""What a session and its commands need from the TUI or the line shell, and the pages and choices they hand over."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from rich.console import RenderableType

from goldcall.agent import Streamed, Working

if TYPE_CHECKING:
    from .drafts import Draft

Consent = Literal["yes", "all", "no"]
DraftAction = Literal["use", "try"]


class Page(NamedTuple):
    title: str
    render: Callable[[], RenderableType]


class Choice(NamedTuple):
    """One row of a picker or of a completion list."""

    value: str
    detail: str = ""
    status: str = ""
    """A verdict's status, shown as a symbol beside the value."""
    keywords: str = ""
    """Searched, but not shown."""
    current: bool = False
    """Whether it is the present choice, which a picker marks and starts on."""
    group: str = ""
    """A word of the query that is some choice's group matches only the choices in that group."""


class Frontend(Protocol):
    has_screens: bool
    """Whether it streams replies, and has overviews and pickers to move about in. If not, it only prints."""
    last_query: str
    """The words that narrowed the last picker."""
    key_help: dict[str, str]
    """The keys that are not commands, with what each does."""

    def session_changed(self) -> None:
        """The episode, the selection or the settings have changed."""

    def step_added(self) -> None:
        """The episode has a new last attempt."""

    def episode_reviewed(self) -> None:
        """The finished episode has its labels."""

    def show_event(self, event: Streamed | Working) -> None:
        """Show a piece of a streamed reply, or what the model is busy with."""

    def show_progress(self, text: str, done: int = 0, total: int = 0) -> None:
        """Show the progress of a job with many steps. Empty text means that it has ended."""

    def show_message(self, text: str, error: bool = False) -> None: ...

    def show_pages(self, pages: Sequence[Page], first: int = 0) -> None:
        """Show `pages[first]`. The TUI offers the others as tabs."""

    def show_overview(self, in_detail: bool = False) -> None:
        """Show the session's last overview. `in_detail` asks a frontend that prints for the selected section alone."""

    def hide_overview(self) -> None:
        """Show the open episode again."""

    async def pick(
        self, title: str, choices: Sequence[Choice], query: str = "", allow_custom: bool = False
    ) -> str | None:
        """Return the value that the user picks, if any. With `allow_custom`, it need not be among the choices."""

    async def ask_consent(self, title: str, text: str) -> Consent | None:
        """Ask whether a live call may be made. None cancels the step."""

    async def edit_text(self, title: str, text: str) -> str | None: ...

    async def edit_template(self, draft: "Draft") -> DraftAction | None: ...

    def prefill(self, line: str) -> None:
        """Put the start of the next command in the input."""

    def copy_text(self, text: str) -> None: ...

    def toggle_theme(self) -> None: ...

    def quit(self) -> None: ...


def filter_choices(query: str, choices: Sequence[Choice]) -> list[Choice]:
    """Return the choices that match every word of the query, best first. `adalm` matches the value `AddAlarm`.

    This runs on up to ten thousand rows at each key press. Textual's matcher takes twelve times as long on those, and
    cannot look for several words in several fields.
    """
    words = query.casefold().split()
    if not words:
        return list(choices)
    groups = {choice.group.casefold() for choice in choices}
    if named := groups.intersection(words):  # an id in one group may contain the name of another
        choices = [choice for choice in choices if choice.group.casefold() in named]
        words = [word for word in words if word not in named]
    ranked = []
    for choice in choices:
        value = choice.value.casefold()
        other_fields = f"{choice.status} {choice.detail} {choice.keywords}".casefold()
        ranks = [_rank_match(word, value, other_fields) for word in words]
        if all(ranks):
            ranked.append((sum(ranks), choice))
    return [choice for _, choice in sorted(ranked, key=lambda pair: -pair[0])]


def _rank_match(word: str, value: str, other_fields: str) -> int:
    if word == value:
        return 5
    if word in value:
        return 4 if value.startswith(word) else 3
    if word in other_fields:
        return 2
    remaining = iter(value)
    is_subsequence = all(letter in remaining for letter in word)
    return 1 if is_subsequence else 0
