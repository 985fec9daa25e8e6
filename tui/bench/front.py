"""What the workbench and the commands ask of a shell."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from rich.console import RenderableType

from goldcall.agent import Streamed, Working

if TYPE_CHECKING:
    from .draft import Draft


Consent = Literal["yes", "all", "no"]


class Page(NamedTuple):
    title: str
    content: Callable[[], RenderableType]


class Choice(NamedTuple):
    value: str
    detail: str = ""
    mark: str = ""
    """A verdict's status, to show beside it."""
    keywords: str = ""
    """Matched, but not shown."""


class Front(Protocol):
    streams: bool
    """Whether it shows an answer while it arrives."""
    keys: dict[str, str]
    """Its own keys and what they do, for help."""

    def changed(self) -> None:
        """The episode, the selection or the settings are no longer what is on screen."""

    def stepped(self) -> None:
        """The episode has a new last attempt."""

    def assessed(self) -> None:
        """The episode has its findings."""

    def live(self, event: Streamed | Working) -> None: ...

    def progress(self, text: str, done: int = 0, total: int = 0) -> None:
        """How a job of many steps is getting on; empty text when it is over."""

    def tell(self, text: str, error: bool = False) -> None: ...

    def show(self, pages: Sequence[Page], first: int = 0) -> None:
        """Show `pages[first]`. The others are for a shell that has room for them."""

    async def pick(self, title: str, choices: Sequence[Choice], query: str = "", free: bool = False) -> str | None:
        """The value chosen, if any. With `free`, text that matches no choice is a value too."""

    async def consent(self, title: str, text: str) -> Consent | None:
        """Ask leave for a live call. None stops the step."""

    async def edit(self, title: str, text: str) -> str | None: ...

    async def edit_template(self, draft: "Draft") -> Literal["use", "try"] | None: ...

    def prefill(self, line: str) -> None:
        """Start the next command for the user."""

    def copy(self, text: str) -> None: ...

    def switch_theme(self) -> None: ...

    def quit(self) -> None: ...
