"""Reading goldcall's own dialogue files, which are YAML. `bundled/starter` holds examples."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from msgspec import UNSET, Meta, Struct, UnsetType, ValidationError, convert

from .errors import FileError, did_you_mean
from .expectations import CLOCK, KINDS, Expected, Probe, read_clock
from .files import read_text
from .types import Act, Call, Dialogue, Result, Say, Turn, User

VERSION = 1

_Place = tuple[str | int, ...]
"""The keys and indexes that lead from the top of a file to a value."""
_Name = Annotated[str, Meta(min_length=1)]
_S = TypeVar("_S", bound=Struct)

_MAX_DEPTH = 50
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# Only numbers that JSON can spell: 0123, +15550100 and 0x1F are ids and codes far more often than amounts.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_MISFIT = re.compile(r"Expected `(\w+)[^`]*`(.*?)(?: - at `\$\.(\w+)(?:\[(\d+)\])?.*)?")
_IN_WORDS = {"str": "text", "array": "a list", "object": "a mapping of keys to values"}


class _File(Struct):
    version: int
    dialogues: list[Any]
    origin: str = ""
    method: str = ""
    world: _Name = "assistant"
    group: str = ""
    clock: str = ""
    tools: list[_Name] | None = None


class _Dialogue(Struct):
    id: _Name
    turns: list[Any]
    world: _Name | None = None
    group: str | None = None
    tags: list[_Name] = []
    expects: dict[str, Any] = {}
    clock: str = ""
    tools: list[_Name] | None = None


class _User(Struct):
    user: str


class _Say(Struct):
    say: str
    thought: str = ""


class _Call(Struct):
    call: _Name
    arguments: dict[str, Any] | None = None
    thought: str = ""
    result: Any = UNSET
    error: _Name | UnsetType = UNSET


class _Source:
    """A YAML file as plain data, with the line of each value.

    It is built from the parser's events because PyYAML's own loaders follow YAML 1.1, where `on` and `no` are
    booleans and `07:30:00` is a number, and they let a repeated key replace the first in silence.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[_Place, int] = {}
        self._events = _events(path)
        documents = (event for event in self._events if _kind(event) == "DocumentStartEvent")
        self.data = self._value(next(self._events), ()) if next(documents, None) else None
        if second := next(documents, None):
            raise FileError(path, "a second YAML document starts here; keep to one", _line(second))

    def error(self, place: _Place, cause: str) -> FileError:
        return FileError(self._path, cause, self._lines.get(place, 1))

    def shaped(self, value: Any, shape: type[_S], place: _Place, what: str) -> _S:
        """The mapping at `place` as a `shape`. `what` names it in errors."""
        known = shape.__struct_fields__
        if not isinstance(value, dict):
            raise self.error(place, f"{what} must be a mapping; it takes {', '.join(known)}")
        for key in value:
            if key not in known:
                cause = f"unknown key {key}; {what} takes {', '.join(known)}.{did_you_mean(key, known)}"
                raise self.error((*place, key), cause)
        for key in known[: len(known) - len(shape.__struct_defaults__)]:
            if key not in value:
                raise self.error(place, f"{what} needs the key {key}")
        try:
            return convert(value, shape)
        except ValidationError as error:
            raise self._misfit(str(error), place) from None

    def _misfit(self, message: str, place: _Place) -> FileError:
        """msgspec's complaint about a field, in the file's terms and at the field's own line."""
        found = _MISFIT.fullmatch(message)
        if not found or not found[3]:
            return self.error(place, message)
        wanted, detail, key, index = found.groups()
        place, name = ((*place, key, int(index)), f"each item of {key}") if index else ((*place, key), key)
        if "length" in detail or "null" in detail:
            return self.error(place, f"{name} is empty")
        hint = "; put it in quotes" if wanted == "str" else ""
        return self.error(place, f"{name} must be {_IN_WORDS.get(wanted, wanted)}{hint}")

    def _value(self, event: Any, place: _Place) -> Any:
        self._lines.setdefault(place, _line(event))
        if len(place) > _MAX_DEPTH:
            raise self.error(place, "this is nested too deeply")
        kind = self._allowed(event)
        if kind == "ScalarEvent":
            return event.value if event.style else plain_scalar(event.value)
        if kind == "SequenceStartEvent":
            return [self._value(item, (*place, index)) for index, item in enumerate(self._until("SequenceEndEvent"))]
        return self._mapping(place)

    def _mapping(self, place: _Place) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in self._until("MappingEndEvent"):
            if self._allowed(key) != "ScalarEvent":
                raise FileError(self._path, "a key must be text", _line(key))
            if key.value in mapping:
                raise FileError(self._path, f"the key {key.value} is repeated", _line(key))
            self._lines[*place, key.value] = _line(key)
            mapping[key.value] = self._value(next(self._events), (*place, key.value))
        return mapping

    def _allowed(self, event: Any) -> str:
        """The kind of an event that starts a value, provided that it is plain data."""
        kind = _kind(event)
        if kind == "AliasEvent":
            cause = "aliases are not supported; write the value out, or quote text that starts with *"
            raise FileError(self._path, cause, _line(event))
        if event.tag:
            raise FileError(self._path, "tags are not supported; quote text that starts with !", _line(event))
        return kind

    def _until(self, end: str) -> Iterator[Any]:
        while _kind(event := next(self._events)) != end:
            yield event


def read_dialogues(path: Path) -> list[Dialogue]:
    """The dialogues of one file. Raises `FileError`, with the line and cause, for a file that breaks the format."""
    source = _Source(path)
    _check_version(source)
    file = source.shaped(source.data, _File, (), "the file")
    by_id: dict[str, Dialogue] = {}
    for index, value in enumerate(file.dialogues):
        dialogue = _dialogue(source, value, ("dialogues", index), file)
        if dialogue.id in by_id:
            raise source.error(("dialogues", index, "id"), f"an earlier dialogue already has the id {dialogue.id}")
        by_id[dialogue.id] = dialogue
    return list(by_id.values())


def _check_version(source: _Source) -> None:
    """Comes before all else, since a newer file's new keys would otherwise be reported as mistakes."""
    if not isinstance(source.data, dict) or "version" not in source.data:
        raise source.error((), f"a dialogue file needs `version: {VERSION}` and a list of `dialogues`")
    version = source.data["version"]
    if type(version) is not int or version < 1:
        raise source.error(("version",), f"version must be a whole number, such as {VERSION}")
    if version > VERSION:
        cause = f"the file is version {version}, and this goldcall reads up to version {VERSION}; upgrade goldcall"
        raise source.error(("version",), cause)


def _dialogue(source: _Source, value: Any, place: _Place, file: _File) -> Dialogue:
    written = source.shaped(value, _Dialogue, place, "a dialogue")
    turns = tuple(_turn(source, turn, (*place, "turns", index)) for index, turn in enumerate(written.turns))
    if not turns or not isinstance(turns[0], User):
        first = (*place, "turns", 0) if turns else (*place, "turns")
        raise source.error(first, f"the dialogue {written.id} must start with a user turn")
    # Sorted, since gold's order would tell the model which to call first.
    called = sorted(call.name for turn in turns if isinstance(turn, Act) for call in turn.calls)
    tools = next(names for names in (written.tools, file.tools, called) if names is not None)
    group = file.group if written.group is None else written.group
    offered, world = tuple(dict.fromkeys(tools)), written.world or file.world
    if "kind" in written.expects or (written.expects and file.method.removesuffix("-style") == "ctooleval"):
        _check_expected(source, written.expects, (*place, "expects"))
    clock = read_clock(written.clock or file.clock)
    if (written.clock or file.clock) and not clock:
        raise source.error((*place, "clock") if written.clock else ("clock",), f"clock must be {CLOCK}")
    return Dialogue(written.id, turns, offered, world, group, tuple(written.tags), file.method, written.expects, clock)


def _check_expected(source: _Source, value: dict[str, Any], place: _Place) -> None:
    if value.get("kind", KINDS[0]) not in KINDS:
        hint = did_you_mean(str(value["kind"]), KINDS)
        raise source.error((*place, "kind"), f"kind must be one of {', '.join(KINDS)}.{hint}")
    for key in ("probes", "checks"):
        for index, probe in enumerate(value[key] if isinstance(value.get(key), list) else ()):
            source.shaped(probe, Probe, (*place, key, index), f"a {key[:-1]}")
    if fault := source.shaped(value, Expected, place, "expects").fault():
        raise source.error(place, fault)


def _turn(source: _Source, value: Any, place: _Place) -> Turn:
    keys = value if isinstance(value, dict) else {}
    match [key for key in ("user", "call", "say") if key in keys]:
        case ["user"]:
            return User(source.shaped(value, _User, place, "a user turn").user)
        case ["say"]:
            said = source.shaped(value, _Say, place, "a say turn")
            return Say(said.say, said.thought)
        case ["call"]:
            return _act(source, source.shaped(value, _Call, place, "a call turn"), place)
    has = f"; this one has {', '.join(keys)}" if keys else ""
    raise source.error(place, f"a turn needs exactly one of the keys user, call and say{has}")


def _act(source: _Source, written: _Call, place: _Place) -> Act:
    results: tuple[Result, ...] = ()
    if written.error is not UNSET:
        if written.result is not UNSET:
            raise source.error((*place, "error"), "a call has a result or an error, not both")
        results = (Result(error=written.error, origin="recorded"),)
    elif written.result is not UNSET:
        results = (Result(written.result, origin="recorded"),)
    return Act((Call(written.call, written.arguments or {}),), results, written.thought)


def _events(path: Path) -> Iterator[Any]:
    import yaml  # here, so that importing the package stays quick

    text = read_text(path)
    # The two parsers count such a character's position differently, one in bytes.
    if stray := yaml.reader.Reader.NON_PRINTABLE.search(text):
        cause = f"YAML does not allow the character U+{ord(stray[0]):04X}"
        raise FileError(path, cause, text.count("\n", 0, stray.start()) + 1)
    try:
        yield from yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket is only noticed lines after it opened.
        began = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        line = error.problem_mark.line + 1 if error.problem_mark else None
        hint = _hint(str(error.problem), [*text.split("\n"), ""][line - 1] if line else "")
        raise FileError(path, f"invalid YAML: {error.problem}{began}{hint}", line) from None


def _hint(problem: str, line: str) -> str:
    if line.lstrip(" ").startswith("\t"):
        return "; indent with spaces, not tabs"
    if line.lstrip().startswith("```"):
        return "; remove the Markdown code fence"
    return "; put text that holds a colon in quotes" if "mapping values" in problem else ""


def plain_scalar(text: str) -> Any:
    """What an unquoted value means."""
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if not number or math.isinf(float(text)):
        return text
    return float(text) if number.lastindex else int(text)


def _kind(event: Any) -> str:
    return type(event).__name__


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
