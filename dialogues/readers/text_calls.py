"""Calls and results that a log has as text: in a model's own syntax, ReAct, Glaive's form, JSON or Python."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..document import Location
from ..json_calls import as_arguments, calls_in_json
from ..lazy_patterns import lazy_regex
from ..literals import LiteralError, Scanner
from ..model_calls import read_model_calls
from ..types import Call, ParseError, Tool
from .messages import CallPart, MessagePart, ResultPart, TextPart

_ACTION = lazy_regex(r"^[ \t]*Action:[ \t]*+([^\n]{1,200}?)\s*+Action Input:", re.MULTILINE)
_OBSERVATION = lazy_regex(r"\s*+Observation:(.*?)(?=^(?:Thought|Action|Final Answer):|\Z)", re.MULTILINE | re.DOTALL)
_LABEL = lazy_regex(r"\A\s*+Thought:|\A.*?^Final Answer:", re.MULTILINE | re.DOTALL)
_FENCE = lazy_regex(r"\A```\w*+|```\Z")
_PYTHON_HEAD = lazy_regex(r"(\w[\w .\-/]{0,200}+)\(")
_PYTHON_LIST = lazy_regex(rf"(?:API-Request:\s*+)?\[(?={_PYTHON_HEAD.pattern}\s*+(?:\)|[\w.\-]++\s*+=))")
_CALL_TO = (
    r"""(?i:name|tool|function|action|api|call)["']?(?:[:=] ?|>)["']?NAME(?![\w-])"""
    r"""|(?<!\w)NAME(?:\(\s*+(?:\w++=|["'{])|\[|\W{0,16}(?:json\s*+)?\{)|<NAME>"""
)
_TAGGED_RESULT = lazy_regex(r"\s*+<(tool_response|tool_result|function_response)>(.*?)</\1>\s*+", re.DOTALL)
_LABELLED_RESULT = lazy_regex(r"\s*+(?:Observation|FUNCTION RESPONSE):(.*)", re.DOTALL)
_SPEAKER = lazy_regex(r"^[ \t]*(USER|ASSISTANT|FUNCTION RESPONSE): ?", re.MULTILINE)
_GLAIVE_ROLES = {"USER": "user", "ASSISTANT": "assistant", "FUNCTION RESPONSE": "tool"}
_DEFINITION_START = lazy_regex(r"""\{\s*+["'](?:name|type)["']\s*+:""")
_MAX_DEFINITION_TRIES = 2000


def split_calls(text: str, location: Location, tools: Mapping[str, Tool]) -> list[MessagePart]:
    """The parts of an assistant's text that makes calls, or none. Raises `LiteralError` for a malformed call."""
    if isinstance(turn := read_model_calls(text, tools), ParseError):
        raise LiteralError(turn.reason.partition(": ")[2].rstrip("."))
    if turn:
        return [TextPart(location, turn.thought), *_to_parts(turn.calls, location)]
    if _ACTION.search(text):
        return list(_split_react(text, location))
    calls = _read_bare_calls(_FENCE.sub("", text.strip()).strip(), tools)
    if unknown := [call.name for call in calls if tools and call.name not in tools]:
        raise LiteralError(f"there is no tool {unknown[0]}")  # without a marker, it may be a structured answer
    return list(_to_parts(calls, location))


def names_call(text: str, tools: Collection[str]) -> bool:
    """Whether a text names a tool as only a call would, in whatever syntax."""
    return any(re.search(_CALL_TO.replace("NAME", re.escape(name)), text) for name in tools if name in text)


def split_results(text: str) -> list[str]:
    """The results in a message that holds nothing else, as a chat template or a ReAct loop writes them."""
    if labelled := _LABELLED_RESULT.match(text):
        return [labelled[1].strip()]
    results, position = [], 0
    while tagged := _TAGGED_RESULT.match(text, position):
        results.append(tagged[2].strip())
        position = tagged.end()
    return results if position == len(text) else []


def split_transcript(chat: str) -> list[dict[str, str]]:
    """The messages of Glaive's `chat`, which is one text with a label before each."""
    _, *pieces = _SPEAKER.split(chat.replace("<|endoftext|>", ""))
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    return [{"role": _GLAIVE_ROLES[speaker], "content": text.strip()} for speaker, text in pairs]


def find_definitions(system: str) -> list[Any]:
    """The tool definitions that a system prompt lists as JSON, as Hermes', Glaive's and ToolACE's do."""
    definitions, position = [], 0
    for _ in range(_MAX_DEFINITION_TRIES):
        if not (start := _DEFINITION_START.search(system, position)):
            break
        scanner, position = Scanner(system, start.start()), start.end()
        with suppress(LiteralError):
            match value := scanner.value():
                case {"function": {"name": str(), "description": _}} | {"name": str(), "description": _}:
                    definitions.append(value)
                    position = scanner.position
    return definitions


def _to_parts(calls: Iterable[Call], location: Location) -> Iterator[CallPart]:
    return (CallPart(location, "", call.name, call.arguments, {}) for call in calls)


def _split_react(text: str, location: Location) -> Iterator[MessagePart]:
    """One message may hold the whole loop, with its observations and its final answer."""
    position = 0
    while action := _ACTION.search(text, position):
        yield TextPart(location, _LABEL.sub("", text[position : action.start()]).strip())
        scanner = Scanner(text, action.end())
        yield from _to_parts([Call(action[1], as_arguments(scanner.value()))], location)
        position = scanner.position
        if observation := _OBSERVATION.match(text, position):
            position = observation.end()
            if result := observation[1].strip():
                yield ResultPart(location, "", None, result, (), is_error=False)
    yield TextPart(location, _LABEL.sub("", text[position:]).strip())


def _read_bare_calls(text: str, tools: Collection[str]) -> tuple[Call, ...]:
    """Calls with no marker, which must be the whole text."""
    if opening := _PYTHON_LIST.match(text):
        scanner = Scanner(text, opening.end())
        return tuple(_read_python_call(scanner) for _ in scanner.items("]"))
    scanner = Scanner(text)
    if (head := _PYTHON_HEAD.match(text)) and head[1] in tools:
        call = _read_python_call(scanner)
        return () if scanner.peek() else (call,)
    try:
        value = scanner.value() if text.startswith(("{", "[")) else None
    except LiteralError:
        return ()
    return () if scanner.peek() else calls_in_json(value)


def _read_python_call(scanner: Scanner) -> Call:
    scanner.peek()
    if not (head := scanner.match(_PYTHON_HEAD)):
        raise scanner.expected("a call")
    return Call(head[1].strip(), scanner.keywords())
