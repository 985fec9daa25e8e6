"""The reader of goldcall's own format, in YAML or JSON. `dialogues.schema.json` describes it for other tools."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, get_args

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import replace

from ..document import (
    Document,
    LoadedDialogue,
    Location,
    Row,
    locate_items,
    normalize_id,
    normalize_key,
    normalized_fields,
)
from ..errors import did_you_mean, newer_version_message
from ..state import lay_over
from ..types import (
    DEFAULT_TOOLSET,
    NO_CALL_REPLY,
    AssistantMessage,
    Call,
    Dialogue,
    GoldMatch,
    ToolCalls,
    ToolResult,
    Turn,
    UserTurn,
    called_tools,
    is_only_answer,
)
from .checks import check_expects, check_placement, complete_checks, read_reply_checks

FORMAT_VERSION = 1
SCHEMA = Path(__file__).parents[1] / "dialogues.schema.json"
CLOCK_FORMAT = "a day and time such as 2025-06-10 09:30"
"""What `read_clock` accepts, for error messages."""

_CLOCK = re.compile(r"([12][0-9]{3})-([0-9]{1,2})-([0-9]{1,2})(?:[ T]([0-9]{1,2}):([0-9]{2})(?::00)?)?")
_MATCH_KINDS: tuple[GoldMatch, ...] = get_args(GoldMatch)
_TURN_KEYS = ("user", "call", "any_order", "say", "no_call")
_METADATA_KEYS = ("version", "$schema")

_Name = Annotated[str, Meta(min_length=1)]


class _SharedSpec(Struct, kw_only=True):
    """The keys that a file may set for all of its dialogues."""

    origin: str = ""
    method: str = ""
    world: _Name | None = None
    group: str | None = None
    clock: str = ""
    system: str | None = None
    tools: list[_Name] | None = None
    forbid: list[_Name] | None = None
    allow: list[_Name] | None = None
    ordered: bool | None = None
    state: dict[str, Any] | None = None


class _FileSpec(_SharedSpec):
    dialogues: list[Any] = []


class _DialogueSpec(_SharedSpec):
    id: _Name
    turns: list[Any]
    goal: str = ""
    tags: list[_Name] = []
    expects: dict[str, Any] = {}


class _UserSpec(Struct):
    user: str
    if_asked: str = ""


class _ReplySpec(Struct, kw_only=True):
    thought: str = ""
    contains: Any = None
    not_contains: Any = None
    regex: Any = None
    rubric: Any = None


class _SaySpec(_ReplySpec):
    say: str


class _NoCallSpec(_ReplySpec):
    no_call: bool
    say: _Name = NO_CALL_REPLY


class _AnyOrderSpec(Struct):
    any_order: Annotated[list[Any], Meta(min_length=1)]


class _CallSpec(Struct):
    call: _Name
    arguments: dict[str, Any] = {}
    accept: dict[str, Annotated[list[Any], Meta(min_length=1)]] = {}
    optional: list[_Name] = []
    match: dict[str, str] = {}
    thought: str = ""
    result: Any = UNSET
    error: _Name | UnsetType = UNSET


def is_native(row: Any) -> bool:
    return bool(normalized_fields(row).keys() & {"turns", "dialogues"})


def read_native(document: Document, rows: Sequence[Row]) -> None:
    """Read each row as a dialogue, or as a header with defaults for its `dialogues` and for the rows after it."""
    _check_version(document, rows)
    header = _FileSpec()
    for location, value in rows:
        keys = normalized_fields(value)
        if isinstance(value, dict):
            value = {key: item for key, item in value.items() if normalize_key(key) not in _METADATA_KEYS}
        with document.result.collect_errors():
            if not keys or "id" in keys or "turns" in keys:
                _read_dialogue(document, value, location, header)
                continue
            problems_before = document.problem_count
            header = document.validate(value, _FileSpec, location, "the file")
            if not header.dialogues and len(rows) == 1 and document.problem_count == problems_before:
                cause = "dialogues is empty" if "dialogues" in keys else "the file needs the key dialogues"
                document.report((*location, "dialogues"), cause)
            _check_clock(document, header.clock, location)
            for inner, dialogue in locate_items(header.dialogues, (*location, "dialogues")):
                with document.result.collect_errors():
                    _read_dialogue(document, dialogue, inner, header)


def _check_version(document: Document, rows: Sequence[Row]) -> None:
    """This runs first, or the new keys of a newer format would be reported as mistakes."""
    versions = [
        ((*location, "version"), str(normalize_id(version)))
        for location, row in rows
        if "version" in normalized_fields(row) and (version := document.fields(row, location)["version"]) is not None
    ]
    if not versions:
        needs = f'`version: {FORMAT_VERSION}` at its top, or in JSON Lines `"version": {FORMAT_VERSION}`'
        document.report(rows[0][0], f"a dialogue file needs {needs} in its first row")
    for location, text in versions:
        if not (text.isascii() and text.isdigit() and text.strip("0")):
            document.report(location, f"version must be a whole number, such as {FORMAT_VERSION}")
        elif text.lstrip("0") != str(FORMAT_VERSION):
            raise document.error(location, newer_version_message(text, FORMAT_VERSION))


def _read_dialogue(document: Document, value: Any, location: Location, header: _FileSpec) -> None:
    problems_before = document.problem_count
    spec = document.validate(value, _DialogueSpec, location, "a dialogue")
    turns, turn_locations = _read_turns(document, spec, location)
    method = spec.method or header.method
    if "kind" in spec.expects or (spec.expects and method.removesuffix("-style") == "ctooleval"):
        with document.result.collect_errors():
            check_expects(document, spec.expects, (*location, "expects"))
    _check_clock(document, spec.clock, location)
    tools = header.tools if spec.tools is None else spec.tools
    dialogue = Dialogue(
        id=spec.id,
        turns=turns,
        tools=unique_names(called_tools(turns) if tools is None else tools),
        toolset=spec.world or header.world or DEFAULT_TOOLSET,
        group=(header.group or "") if spec.group is None else spec.group,
        tags=unique_names(spec.tags),
        method=method,
        expects=spec.expects,
        goal=spec.goal.strip(),
        clock=read_clock(spec.clock or header.clock),
        system=(header.system or "") if spec.system is None else spec.system,
        forbid=_merge_tool_lists(header.forbid, spec.forbid, lifted=spec.allow),
        allow=_merge_tool_lists(header.allow, spec.allow, lifted=spec.forbid),
        ordered=bool(header.ordered) if spec.ordered is None else spec.ordered,
        state=(header.state or {}) if spec.state is None else lay_over(header.state, spec.state),
    )
    entry = LoadedDialogue(
        dialogue=complete_checks(document, dialogue, location),
        file=document.path,
        line=document.line_lookup((*location, "id"), turn_locations),
        complete=document.problem_count == problems_before,
        lists_tools=tools is not None,
        origin=spec.origin or header.origin,
    )
    document.result.entries.append(entry)


def _merge_tool_lists(of_file: list[str] | None, own: list[str] | None, lifted: list[str] | None) -> tuple[str, ...]:
    """A dialogue's list adds to the file's, so that no check is dropped by accident. An empty one clears it."""
    inherited = [] if own == [] else [name for name in of_file or () if name not in (lifted or ())]
    return unique_names([*inherited, *(own or ())])


def _read_turns(document: Document, spec: _DialogueSpec, location: Location) -> tuple[tuple[Turn, ...], list[Location]]:
    """Return the turns that have no problem, and their locations."""
    problems_before = document.problem_count
    located: list[tuple[Location, Turn]] = []
    for inner, value in locate_items(spec.turns, (*location, "turns")):
        problems_before_turn = document.problem_count
        with document.result.collect_errors():
            read = list(_read_turn(document, value, inner))
            if document.problem_count == problems_before_turn:
                located += read
    turns, locations = tuple(turn for _, turn in located), [inner for inner, _ in located]
    if document.problem_count > problems_before:  # with a turn missing, checks of the order would mislead
        return turns, locations
    if not turns or not isinstance(turns[0], UserTurn):
        first = locations[0] if turns else (*location, "turns")
        document.report(first, f"the dialogue {spec.id} must start with a user turn")
    for index, turn in enumerate(turns[1:], 1):
        if isinstance(turn, AssistantMessage) and turn.no_call and not is_only_answer(turns, index):
            cause = "no_call must be the only answer to a user turn; its reply goes beside it, under say"
            document.report(locations[index], cause)
    check_placement(document, turns, locations)
    return turns, locations


def _read_turn(document: Document, value: Any, location: Location) -> Iterator[tuple[Location, Turn]]:
    """Yield one turn, or one for each call of an `any_order` group."""
    fields = document.fields(value, location)
    keys = [key for key in _TURN_KEYS if key in fields]
    match [key for key in keys if fields[key] is not None] or keys:
        case ["user"]:
            said = document.validate(value, _UserSpec, location, "a user turn")
            yield location, UserTurn(said.user, said.if_asked.strip())
        case ["say"]:
            message = document.validate(value, _SaySpec, location, "a say turn")
            checks = read_reply_checks(document, fields, location)
            yield location, AssistantMessage(message.say, message.thought, checks=checks)
        case ["no_call"] | ["say", "no_call"]:
            spec = document.validate(value, _NoCallSpec, location, "a no_call turn")
            if not spec.no_call and spec.say == NO_CALL_REPLY:
                raise document.error(location, "no_call must be true; to ask for a call, write a call turn")
            checks = read_reply_checks(document, fields, location)
            yield location, AssistantMessage(spec.say, spec.thought, no_call=spec.no_call, checks=checks)
        case ["call"]:
            yield location, read_call_turn(document, value, location)
        case ["any_order"]:
            group = document.validate(value, _AnyOrderSpec, location, "an any_order turn")
            for index, call in enumerate(group.any_order):
                inner = (*location, "any_order", index)
                with document.result.collect_errors():
                    yield inner, replace(read_call_turn(document, call, inner), unordered=index > 0)
        case _:
            has = f"; this one has {', '.join(fields)}" if fields else ""
            raise document.error(location, f"a turn needs exactly one of the keys {', '.join(_TURN_KEYS)}{has}")


def read_call_turn(document: Document, value: Any, location: Location) -> ToolCalls:
    spec = document.validate(value, _CallSpec, location, "a call turn")
    results: tuple[ToolResult, ...] = ()
    if spec.error is not UNSET:
        if spec.result is not UNSET and spec.result is not None:
            raise document.error((*location, "error"), "a call has a result or an error, not both")
        results = (ToolResult(error=spec.error, origin="recorded"),)
    elif spec.result is not UNSET:
        results = (ToolResult(spec.result, origin="recorded"),)

    optional = unique_names(spec.optional)
    arguments, accepts = dict(spec.arguments), {}
    for name, values in spec.accept.items():
        if arguments.get(name) is None and name not in optional:  # the gold call takes the first accepted value
            arguments[name], *values = values
        if values:
            accepts[name] = values

    matching: dict[str, GoldMatch] = {}
    for name, kind in spec.match.items():
        inner = (*location, "match", normalize_key(name))
        if known := next((known for known in _MATCH_KINDS if known == normalize_key(kind)), None):
            matching[name] = known
        else:
            hint = did_you_mean(kind, _MATCH_KINDS)
            document.report(inner, f"a match is one of {', '.join(_MATCH_KINDS)}, not {kind}.{hint}")
        if name not in arguments and name not in accepts and name not in optional:
            hint = did_you_mean(name, arguments)
            document.report(inner, f"match names {name}, which is none of the call's arguments.{hint}")
    call = Call(spec.call.strip(), arguments, accepts=accepts, optional=optional, matching=matching)
    return ToolCalls((call,), results, spec.thought)


def _check_clock(document: Document, clock: str, location: Location) -> None:
    if clock and not read_clock(clock):
        document.report((*location, "clock"), f"clock must be {CLOCK_FORMAT}")


def read_clock(text: str) -> datetime | None:
    """Parse a date and time, or return None. A date alone means noon."""
    if not (match := _CLOCK.fullmatch(text.strip())):
        return None
    year, month, day = map(int, match.groups()[:3])
    try:
        return datetime(year, month, day, int(match[4] or 12), int(match[5] or 0))
    except ValueError:
        return None


def unique_names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in names))
