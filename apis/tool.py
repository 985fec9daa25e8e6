"""`Api`, a tool definition with its code, and the results that calls to one produce."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from goldcall.dialogues import MAX_DEPTH, MAX_REPLY, Match, Tool, ToolResult, sanitize_text, too_deep

_MAX_EXCERPT = 2000  # characters kept of an error, or of an output that is too large

Send = Callable[[Mapping[str, Any]], Awaitable[ToolResult]]
"""Makes a live call with these arguments. The result's origin is `live`, or `lost` if the outcome is unknown."""


class ApiError(Exception):
    """Raised by an API to refuse a call. The model reads the message, so it should say what to change."""


@dataclass(frozen=True)
class Inverse:
    """The call that rolls back a live call."""

    name: str
    arguments: Callable[[Mapping[str, Any], Any], dict[str, Any]]
    """Builds its arguments from the original call's arguments and output. Raises `ApiError` if one is missing."""
    send: Send


@dataclass(frozen=True)
class Remote:
    """How to reach a live tool. Calls that write must go through the write-ahead log, so that none is sent twice."""

    send: Send
    inverse: Inverse | None = None
    ready: Callable[[], Awaitable[None]] | None = None
    """Connects, and raises `UserError` if no call could be sent."""


@dataclass(frozen=True)
class Api:
    """A tool definition, the code behind it, and what search and scoring need to know about it."""

    tool: Tool
    run: Callable[..., Any]
    """Takes the sandbox's `State`, then the arguments by name."""
    matching: Mapping[str, Match] = field(default_factory=dict)
    """How each parameter's value is compared with the gold call's."""
    writes: bool = False
    """It changes the state, so its calls are replayed before later steps."""
    by_result: bool = False
    """Any arguments that produce the gold result are right, as for a search engine."""
    phrases: tuple[str, ...] = ()
    """Ways in which people ask for it. Search indexes them; models never see them."""
    bundled: bool = False
    """It is from one of goldcall's packs, for which the search thesaurus was written."""
    search_table: str | None = None
    """A table whose keys, such as symptoms, search also indexes for this tool."""
    custom: bool = False
    """It is a user's tool, whose arguments are compared more strictly: see `goldcall/scoring/parameters.py`."""
    external: bool = False
    """It is a custom tool that is live or has no code, so `run` is a stub that only checks the arguments."""
    remote: Remote | None = None
    recorded: Mapping[str, ToolResult] | None = None
    """For a live tool that a recording stands in for: the results, by their keys."""
    may_write: bool = False
    """It is a custom tool that does not say whether it changes anything."""
    normalizers: Mapping[str, Callable[[str], str]] = field(default_factory=dict)
    """By parameter, a function that removes what means nothing to this tool, before two texts are compared."""
    provides: str | None = None
    """It signs the user in, and other tools take its result under this name. A search shows it beside them."""
    written: dict[str, Any] | None = None
    """For a custom tool that was given as a definition: what `Tool.written` holds under `--system`."""
    domain: str = ""
    """The built-in domain or Python file that defines it. MultiAPI's method groups tools by this."""


def quote_argument(text: str) -> str:
    """Quote an argument for an error message, truncating a long one."""
    return repr(text if len(text) <= 80 else text[:80] + "...")


def success_result(output: Any, origin: str = "sandbox") -> ToolResult:
    """Copy JSON data from third-party code into a result that can be stored and reads back the same.

    An output over a limit becomes a note rather than an error, since the call has already had its effect.
    """
    if too_deep(output):
        return ToolResult(f"(The result is left out: it is nested more than {MAX_DEPTH} deep.)", origin=origin)
    if len(text := _dump_json(output)) > MAX_REPLY:
        note = f"(The result is longer than {MAX_REPLY:,} characters. It begins: {text[:_MAX_EXCERPT]})"
        return ToolResult(note, origin=origin)
    return ToolResult(json.loads(text, parse_constant=str), origin=origin)


def error_result(error: str, origin: str = "sandbox") -> ToolResult:
    """Build a failed result. The message is truncated and sanitised, since it may quote anything a model wrote."""
    excerpt = error if len(error) <= _MAX_EXCERPT else f"{error[:_MAX_EXCERPT]}..."
    return ToolResult(error=sanitize_text(excerpt), origin=origin)


def to_strict_json(data: Any) -> Any:
    """Copy JSON data, with its text sanitised and with NaN and the infinities turned into strings."""
    return json.loads(_dump_json(data), parse_constant=str)


def _dump_json(data: Any) -> str:
    return sanitize_text(json.dumps(data, ensure_ascii=False))
