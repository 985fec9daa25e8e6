"""Reading goldcall's own format, from YAML or JSON. `dialogues.schema.json` describes it for other tools."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, get_args

from msgspec import UNSET, Meta, Struct, UnsetType, ValidationError, convert
from msgspec.structs import replace

from .errors import did_you_mean, too_new
from .expectations import CLOCK, KINDS, Expected, Probe, read_clock
from .findings import DEFAULT_TOOLSET, Entry, called
from .source import Place, Row, Source, as_name, keys_of
from .types import NO_CALL_REPLY, AssistantMessage, Call, Dialogue, GoldMatch, ToolCalls, ToolResult, Turn, UserTurn

VERSION = 1
SCHEMA = Path(__file__).with_name("dialogues.schema.json")

_Name = Annotated[str, Meta(min_length=1)]
_MATCHES: tuple[GoldMatch, ...] = get_args(GoldMatch)
_TURN_KEYS = ("user", "call", "any_order", "say", "no_call")
_ABOUT_THE_FILE = ("version", "$schema")


class _File(Struct):
    dialogues: list[Any] = []
    origin: str = ""
    method: str = ""
    world: _Name = DEFAULT_TOOLSET
    group: str = ""
    clock: str = ""
    system: str = ""
    tools: list[_Name] | None = None


class _Dialogue(Struct):
    id: _Name
    turns: list[Any]
    origin: str = ""
    method: str = ""
    world: _Name | None = None
    group: str | None = None
    tags: list[_Name] = []
    expects: dict[str, Any] = {}
    clock: str = ""
    system: str | None = None
    tools: list[_Name] | None = None


class _User(Struct):
    user: str


class _Say(Struct):
    say: str
    thought: str = ""


class _NoCall(Struct):
    no_call: bool
    say: _Name = NO_CALL_REPLY
    thought: str = ""


class _AnyOrder(Struct):
    any_order: Annotated[list[Any], Meta(min_length=1)]


class _Call(Struct):
    call: _Name
    arguments: dict[str, Any] = {}
    accept: dict[str, Annotated[list[Any], Meta(min_length=1)]] = {}
    optional: list[_Name] = []
    match: dict[str, str] = {}
    thought: str = ""
    result: Any = UNSET
    error: _Name | UnsetType = UNSET


def read_own(source: Source, rows: Sequence[Row]) -> None:
    """A row is a dialogue, or else a file's head, whose settings hold for its `dialogues` and for the rows after it."""
    _check_version(source, rows)
    head = _File()
    for place, value in rows:
        keys = keys_of(value)
        if isinstance(value, dict):
            value = {key: item for key, item in value.items() if key.strip().lower() not in _ABOUT_THE_FILE}
        with source.found.trying():
            if not keys or {"id", "turns"} & {*keys}:
                _read_dialogue(source, value, place, head)
                continue
            before = len(source.found.problems)
            head = source.shaped(value, _File, place, "the file")
            if not head.dialogues and len(rows) == 1 and len(source.found.problems) == before:
                cause = "dialogues is empty" if "dialogues" in keys else "the file needs the key dialogues"
                source.report((*place, "dialogues"), cause)
            if head.clock and not read_clock(head.clock):
                source.report((*place, "clock"), f"clock must be {CLOCK}")
            for index, each in enumerate(head.dialogues):
                with source.found.trying():
                    _read_dialogue(source, each, (*place, "dialogues", index), head)


def _check_version(source: Source, rows: Sequence[Row]) -> None:
    """Comes before all else, since a newer file's new keys would otherwise be reported as mistakes."""
    stated = [(place, source.fields(row, place)["version"]) for place, row in rows if "version" in keys_of(row)]
    stated = [(place, str(as_name(version))) for place, version in stated if version is not None]
    if not stated:
        needs = f'`version: {VERSION}` at its top, or in JSON Lines `"version": {VERSION}` in its first row'
        source.report(rows[0][0], f"a dialogue file needs {needs}")
    for place, version in stated:
        if not (version.isascii() and version.isdigit() and version.strip("0")):
            source.report((*place, "version"), f"version must be a whole number, such as {VERSION}")
        elif version.lstrip("0") != str(VERSION):
            raise source.error((*place, "version"), too_new(version, VERSION))


def _read_dialogue(source: Source, value: Any, place: Place, head: _File) -> None:
    before = len(source.found.problems)
    written = source.shaped(value, _Dialogue, place, "a dialogue")
    placed: list[tuple[Place, Turn]] = []
    unread = len(source.found.problems)
    for index, turn in enumerate(written.turns):
        count = len(source.found.problems)
        with source.found.trying():
            read = list(_turns(source, turn, (*place, "turns", index)))
            placed += read if len(source.found.problems) == count else []
    if len(source.found.problems) == unread:  # a turn that is missing would make these misfire
        _check_order(source, placed, place, written.id)
    method = written.method or head.method
    if "kind" in written.expects or (written.expects and method.removesuffix("-style") == "ctooleval"):
        with source.found.trying():
            _check_expected(source, written.expects, (*place, "expects"))
    if written.clock and not read_clock(written.clock):
        source.report((*place, "clock"), f"clock must be {CLOCK}")
    turns = tuple(turn for _, turn in placed)
    tools = next(names for names in (written.tools, head.tools, called(turns)) if names is not None)
    dialogue = Dialogue(
        written.id,
        turns,
        _names(tools),
        written.world or head.world,
        head.group if written.group is None else written.group,
        _names(written.tags),
        method,
        written.expects,
        read_clock(written.clock or head.clock),
        head.system if written.system is None else written.system,
    )
    lines = source.lines((*place, "id"), [at for at, _ in placed])
    offers = written.tools is not None or head.tools is not None
    whole, origin = len(source.found.problems) == before, written.origin or head.origin
    source.found.entries.append(Entry(dialogue, source.path, lines, whole=whole, offers=offers, origin=origin))


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in names))


def _check_order(source: Source, placed: list[tuple[Place, Turn]], place: Place, id_: str) -> None:
    turns = [turn for _, turn in placed]
    if not turns or not isinstance(turns[0], UserTurn):
        source.report(placed[0][0] if placed else (*place, "turns"), f"the dialogue {id_} must start with a user turn")
    for index, (at, turn) in enumerate(placed[1:], 1):
        beside = (turns[index - 1], *turns[index + 1 : index + 2])
        if (
            isinstance(turn, AssistantMessage)
            and turn.no_call
            and not all(isinstance(each, UserTurn) for each in beside)
        ):
            source.report(at, "no_call must be the only answer to a user turn; its reply goes beside it, under say")


def _check_expected(source: Source, value: dict[str, Any], place: Place) -> None:
    if value.get("kind", KINDS[0]) not in KINDS:
        hint = did_you_mean(str(value["kind"]), KINDS)
        raise source.error((*place, "kind"), f"kind must be one of {', '.join(KINDS)}.{hint}")
    before = len(source.found.problems)
    for key in ("probes", "checks"):
        for index, probe in enumerate(value[key] if isinstance(value.get(key), list) else ()):
            source.shaped(probe, Probe, (*place, key, index), f"a {key[:-1]}")
    if len(source.found.problems) > before:
        return
    fault = source.shaped(value, Expected, place, "expects").fault()
    if len(source.found.problems) > before:
        return
    if fault:
        raise source.error(place, fault)
    try:  # the method reads `expects` as it is written
        convert(value, Expected)
    except ValidationError as error:
        raise source.error(place, f"expects takes its keys in lower case, and none that is empty: {error}") from None


def _turns(source: Source, value: Any, place: Place) -> Iterator[tuple[Place, Turn]]:
    fields = source.fields(value, place) if isinstance(value, dict) else {}
    kinds = [key for key in _TURN_KEYS if key in fields]
    match [key for key in kinds if fields[key] is not None] or kinds:
        case ["user"]:
            yield place, UserTurn(source.shaped(value, _User, place, "a user turn").user)
        case ["say"]:
            said = source.shaped(value, _Say, place, "a say turn")
            yield place, AssistantMessage(said.say, said.thought)
        case ["no_call"] | ["say", "no_call"]:
            held = source.shaped(value, _NoCall, place, "a no_call turn")
            if not held.no_call and held.say == NO_CALL_REPLY:
                raise source.error(place, "no_call must be true; to ask for a call, write a call turn")
            yield place, AssistantMessage(held.say, held.thought, no_call=held.no_call)
        case ["call"]:
            yield place, read_call(source, value, place)
        case ["any_order"]:
            for index, call in enumerate(source.shaped(value, _AnyOrder, place, "an any_order turn").any_order):
                at = (*place, "any_order", index)
                with source.found.trying():
                    yield at, replace(read_call(source, call, at), unordered=index > 0)
        case _:
            has = f"; this one has {', '.join(fields)}" if fields else ""
            raise source.error(place, f"a turn needs exactly one of the keys {', '.join(_TURN_KEYS)}{has}")


def read_call(source: Source, value: Any, place: Place) -> ToolCalls:
    written = source.shaped(value, _Call, place, "a call turn")
    results: tuple[ToolResult, ...] = ()
    if written.error is not UNSET:
        if written.result is not UNSET and written.result is not None:
            raise source.error((*place, "error"), "a call has a result or an error, not both")
        results = (ToolResult(error=written.error, origin="recorded"),)
    elif written.result is not UNSET:
        results = (ToolResult(written.result, origin="recorded"),)
    # An argument that only `accept` gives has the first of those values in gold's own call.
    optional = _names(written.optional)
    lacking = dict.fromkeys(name for name in written.accept if written.arguments.get(name) is None)
    for name in optional:
        lacking.pop(name, None)
    arguments = written.arguments | {name: written.accept[name][0] for name in lacking}
    accepts = {name: rest for name, values in written.accept.items() if (rest := values[name in lacking :])}
    matching: dict[str, GoldMatch] = {}
    named = {*arguments, *accepts, *optional}
    for name, kind in written.match.items():
        at = (*place, "match", name.strip().lower())
        if known := next((each for each in _MATCHES if each == kind.strip().lower()), None):
            matching[name] = known
        else:
            source.report(at, f"a match is one of {', '.join(_MATCHES)}, not {kind}.{did_you_mean(kind, _MATCHES)}")
        if name not in named:
            hint = did_you_mean(name, arguments)
            source.report(at, f"match names {name}, which is none of the call's arguments.{hint}")
    call = Call(written.call.strip(), arguments, "", accepts, optional, matching)
    return ToolCalls((call,), results, written.thought)
