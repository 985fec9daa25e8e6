"""`@tool`. It only marks a function, which stays as callable and testable as it was."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, TypeVar, Unpack, overload

from goldcall.dialogues import Match

F = TypeVar("F", bound=Callable[..., Any])

MARK = "__goldcall_tool__"
TIMEOUT = 10.0
LIVE_TIMEOUT = 60.0


@dataclass(frozen=True)
class Options:
    name: str | None
    live: bool
    inverse: Callable[..., Any] | str | None
    read_only: bool
    timeout: float
    match: Mapping[str, Match]
    phrases: tuple[str, ...]


class _Keywords(TypedDict, total=False):
    name: str | None
    live: bool
    inverse: Callable[..., Any] | str | None
    read_only: bool
    timeout: float | None
    match: Mapping[str, Match] | None
    phrases: Sequence[str]


@overload
def tool(function: F, /, **options: Unpack[_Keywords]) -> F: ...


@overload
def tool(**options: Unpack[_Keywords]) -> Callable[[F], F]: ...


def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    live: bool = False,
    inverse: Callable[..., Any] | str | None = None,
    read_only: bool = False,
    timeout: float | None = None,
    match: Mapping[str, Match] | None = None,
    phrases: Sequence[str] = (),
) -> Any:
    """Make a typed, documented function an API. A first parameter called `state` gets a copy of the file's `STATE`.

    Write `@tool`, `@tool(...)`, or `search = tool(client.search, ...)` for a function that is defined elsewhere.

    Args:
        name: what models call it; by default the function's name.
        live: it reaches outside the sandbox, so it runs only with leave, and never twice for one step.
        inverse: the function, or the name of the tool, that takes a live call back.
        read_only: it changes nothing.
        timeout: the seconds after which a call gives an error; by default 10, or 60 for a live tool.
        match: by parameter, how its value is compared with gold's, such as `{"message": "prose"}`.
        phrases: what people say when they want it. Search reads these; models never see them.
    """
    if timeout is not None and not 0 < timeout <= 86_400:
        raise ValueError("timeout must be a number of seconds above 0 and up to a day")
    if inverse and (read_only or not live):
        raise ValueError("inverse is for a tool that has live=True and is not read_only")
    seconds = timeout or (LIVE_TIMEOUT if live else TIMEOUT)
    said = (phrases,) if isinstance(phrases, str) else tuple(phrases)
    if not all(isinstance(text, str) for text in (name or "", *said)):
        raise TypeError("name and phrases must be text")

    def mark(function: Any) -> Any:
        if not callable(function) or not hasattr(function, "__name__") or isinstance(function, type):
            raise TypeError("@tool goes on a function, and takes its options by name, as in @tool(name=...)")
        if inspect.ismethod(function) or inspect.isbuiltin(function) or hasattr(function, MARK):
            function = _wrapped(function)  # it can take no mark, or is another tool already
        setattr(function, MARK, Options(name, live, inverse, read_only, seconds, dict(match or {}), said))
        return function

    return mark if function is None else mark(function)


def _wrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*arguments: Any, **named: Any) -> Any:
        return function(*arguments, **named)

    return wrapper
