"""Calls in the syntaxes that open models are trained on, which stay in the text if a server has no parser for them.

Each begins with a marker. Text with a marker is a call or a parse error, unless it only mentions or quotes the marker.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

from .json_calls import as_arguments, read_tagged_json
from .lazy_patterns import lazy_regex
from .literals import NAME_PATTERN, LiteralError, Scanner, add_unique, read_literal
from .reply_text import REASONING_TAG, Found, ReplyScanner, split_reasoning
from .types import Call, ParseError, Tool, ToolCalls

UNREADABLE_CALL = "The call in the text cannot be read"
"""How the reason of a parse error begins, if a marker opens a call that is malformed."""

_Schema = Mapping[str, Any]


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    """Patterns are compiled when first used. All at once, they would slow down the start of every command."""
    return re.compile(pattern, re.MULTILINE)


def _take(scanner: Scanner, pattern: str) -> re.Match[str] | None:
    scanner.peek()
    return scanner.match(_compile(pattern))


# The ways to write a call's arguments


def _read_json_arguments(scanner: Scanner, parameters: _Schema) -> dict[str, Any]:
    """A call without arguments may go straight on to its closing token."""
    _take(scanner, r"```\w*+")
    if _take(scanner, r"<\|(?:call|tool_call_end)\|>|<[｜|]tool▁call▁end[｜|]>"):
        return {}
    arguments = as_arguments(scanner.value())
    _take(scanner, r"```(?!\w)")
    return arguments


def _read_elements(key: str, value_end: str, call_end: str, scanner: Scanner, parameters: _Schema) -> dict[str, Any]:
    """Read arguments that are each an XML element. Nothing in a value is escaped, and only the schema has its type."""
    if scanner.peek() == "{":
        return as_arguments(scanner.value())
    arguments: dict[str, Any] = {}
    closer = re.compile(rf"{value_end}(?=\s*+(?:{key}|{call_end}))")
    while opening := _take(scanner, key):
        name, close = opening["key"], closer.search(scanner.text, scanner.position)
        if not close or re.search(key, text := scanner.text[scanner.position : close.start()]):
            raise LiteralError(f"the argument {name!r} is not closed, or the call ends without its closing tag")
        scanner.position = close.end()
        text = re.sub(r"\A\r?\n|\r?\n\Z", "", text)  # these belong to the layout
        if is_string := opening.groupdict().get("string"):  # DeepSeek says which values are strings
            value = text if is_string == "true" else _convert_value(text, {})
        elif text == "null" and name not in parameters.get("required", ()):
            value = None
        else:
            value = _convert_value(text, parameters.get("properties", {}).get(name))
        add_unique(arguments, name, value)
    if not _take(scanner, call_end):
        raise scanner.expected("an argument or the call's closing tag")
    return arguments


_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object", type(None): "null"}


def _convert_value(text: str, schema: Any) -> Any:
    """Give an untyped value its parameter's type. One that does not fit stays text, for the scorer to fault."""
    types = _declared_types(schema)
    try:
        value = read_literal(text)
    except LiteralError:
        return text
    kind = _JSON_TYPES.get(type(value))
    fits = "string" not in types or kind in types or (kind == "integer" and "number" in types)
    return value if kind and fits else text


def _declared_types(schema: Any) -> list[Any]:
    if not isinstance(schema, dict):
        return []
    declared = schema.get("type", [])
    types = list(declared) if isinstance(declared, list) else [declared]
    types += [_JSON_TYPES.get(type(value), "string") for value in schema.get("enum") or ()]
    options = schema.get("anyOf") or schema.get("oneOf") or ()
    return types + [kind for option in options for kind in _declared_types(option)]


def _read_gemma_value(scanner: Scanner) -> Any:
    """Like JSON, but keys are bare, and a string stands between two special tokens with nothing escaped."""
    if string := _take(scanner, r'(?s)(<\|"\|>|<escape>)(.*?)\1'):
        return string[2]
    if scanner.take("["):
        return [_read_gemma_value(scanner) for _ in scanner.items("]")]
    if not scanner.take("{"):
        return scanner.value()
    entries: dict[str, Any] = {}
    for _ in scanner.items("}"):
        key = scanner.name() or _read_gemma_value(scanner)
        if not isinstance(key, str) or not scanner.take(":"):
            raise scanner.expected("an argument written as name:value")
        add_unique(entries, key, _read_gemma_value(scanner))
    return entries


def _read_gemma_arguments(scanner: Scanner, parameters: _Schema) -> dict[str, Any]:
    return as_arguments(_read_gemma_value(scanner))


# The table


class _Syntax(NamedTuple):
    marker: str
    """The pattern that shows that a call begins. Empty if only an opening tag before the call shows it."""
    head: str
    """The pattern from there to the arguments, with the group `name`."""
    read_arguments: Callable[[Scanner, _Schema], dict[str, Any]]


_NAME = rf"(?P<name>{NAME_PATTERN}(?:[/:](?!\d){NAME_PATTERN})*+)"
_PREFIX = r"(?:[｜|]DSML[｜|]|\w{1,20}+:)?"
_BAR = "[｜|]"

_SYNTAXES = {
    "Qwen3-Coder, Seed-OSS, Llama 3.1, Functionary": _Syntax(
        "<function=",
        rf"""["']?{_NAME}["']?>?""",
        partial(_read_elements, r"<parameter=(?P<key>[^<>\n]++)>", "</parameter>", "</function>|</tool_call>"),
    ),
    "DeepSeek V3.2 and later, MiniMax M2, Step, Claude": _Syntax(
        f"<{_PREFIX}invoke name=",
        rf"""["']?{_NAME}["']?\s*+>""",
        partial(
            _read_elements,
            rf"""<{_PREFIX}parameter name=["']?(?P<key>[^<>"'\n]++)["']?(?: string="(?P<string>true|false)")?\s*+>""",
            f"</{_PREFIX}parameter>",
            f"</{_PREFIX}invoke>",
        ),
    ),
    "DeepSeek V3, R1 and V3.1": _Syntax(
        f"<{_BAR}tool▁call▁begin{_BAR}>",
        rf"\s*+(?:function<{_BAR}tool▁sep{_BAR}>(?=\w))?{_NAME}\s*+(?:<{_BAR}tool▁sep{_BAR}>)?",
        _read_json_arguments,
    ),
    "Kimi K2": _Syntax(
        r"<\|tool_call_begin\|>",
        rf"\s*+(?:functions\.)?{_NAME}(?::\d++)?\s*+<\|tool_call_argument_begin\|>",
        _read_json_arguments,
    ),
    "Mistral, from tokenizer version 11": _Syntax(
        r"\[TOOL_CALLS\]", rf"\s*+{_NAME}(?:\[CALL_ID\]\w*+)?(?:\[ARGS\]|(?=\s*+\{{))", _read_json_arguments
    ),
    "harmony (gpt-oss)": _Syntax(
        r"<\|channel\|>\w++ to=|(?:commentary |analysis )?to=(?=functions\.)",
        rf"(?:functions\.)?{_NAME}(?:\s|<\|(?:channel|constrain|message)\|>|commentary|analysis|json|code)*+",
        _read_json_arguments,
    ),
    "Gemma 4, FunctionGemma": _Syntax(
        rf"(?:<\|tool_call>|<start_function_call>)(?:call:)?|^call:(?={NAME_PATTERN}\{{)",
        rf"{_NAME}(?=\s*+\{{)",
        _read_gemma_arguments,
    ),
    "Qwen-Agent": _Syntax("✿FUNCTION✿: ?", rf"{_NAME}\s*+✿ARGS✿:", _read_json_arguments),
    "GLM 4.5 and later": _Syntax(
        "",
        rf"{_NAME}(?=\s*+(?:<arg_key>|</tool_call>|\{{))",
        partial(
            _read_elements, r"<arg_key>(?P<key>[^<>\n]++)</arg_key>\s*+<arg_value>", "</arg_value>", "</tool_call>"
        ),
    ),
}

_OPENING_TAGS = {
    "Hermes, Qwen, GLM, Granite, Jamba, Hunyuan, MiniMax, Seed-OSS, OLMo": f"<{_PREFIX}(?:tool|function)_calls?>",
    "Llama": r"<\|python_(?:tag|start)\|>",
    "Mistral": r"\[TOOL_CALLS\]",
    "DeepSeek": f"<{_BAR}tool▁calls▁begin{_BAR}>",
    "Kimi K2": r"<\|tool_calls?_section_begin\|>",
    "Gemma 3": "```tool_(?:code|call)",
    "Granite, Phi-4, LFM2": r"<\|tool_call(?:s|_start)?\|>",
    "Nemotron, Glaive, LongCat and others": "<(?:TOOLCALL|functioncall|longcat_tool_call|tool_use)>",
    "InternLM": r"<\|action_start\|>\s?<\|plugin\|>",
    "Command": r"<\|START_ACTION\|>",
}
"""Each stands before calls in one of the syntaxes above, as JSON objects, or in Python."""
_OPENING_TAG = "|".join(_OPENING_TAGS.values())
_INNER_MARKERS = (
    rf"<parameter=|<{_PREFIX}param(?:eter)? name=|<arg_key>|\[ARGS\]|<{_BAR}tool▁sep{_BAR}>"
    r"|<\|tool_call_argument_begin\|>|functions\.[\w.\-]{1,128}+:\d++(?=\s*+\{)"
)
"""Met by themselves, these show a call that has lost its beginning."""

_MARKERS = "|".join([_OPENING_TAG, *filter(None, (syntax.marker for syntax in _SYNTAXES.values())), _INNER_MARKERS])
_RESULTS = (
    rf"<\|?tool_response>|\[TOOL_RESULTS\]|<{_BAR}tool▁outputs?▁begin{_BAR}>|<\|start\|>functions\.|<\|observation\|>"
    r"|<start_function_response>|<function_results>|✿RESULT✿|^Observation:"
)

# Llama calls its built-in tools as `name.call(...)`, and Gemma writes `print(default_api.name(...))`.
_PYTHON_CALL = rf"(?P<print>print\((?={NAME_PATTERN}\())?(?:default_api\.)?{_NAME}\("


def _read_python_call(scanner: Scanner) -> Call:
    if not (head := _take(scanner, _PYTHON_CALL)):
        raise scanner.expected("a call")
    call = Call(head["name"].removesuffix(".call"), scanner.keywords())
    if head["print"] and not scanner.take(")"):
        raise scanner.expected("a closing parenthesis")
    return call


def _read_calls(scanner: Scanner, tools: Mapping[str, Tool]) -> tuple[Call, ...]:
    """Read from a marker to the end of one call, or of the calls that share an opening tag."""
    in_tag = False
    while True:
        for syntax in _SYNTAXES.values():
            if (syntax.marker or in_tag) and (head := _take(scanner, f"(?:{syntax.marker}){syntax.head}")):
                name = head["name"]
                return (Call(name, syntax.read_arguments(scanner, tools[name].parameters if name in tools else {})),)
        if not _take(scanner, _OPENING_TAG):
            break
        in_tag = True
        _take(scanner, r"```\w*+")
    if not in_tag:
        raise scanner.expected("a call that starts with the name of a tool")
    if _take(scanner, rf"\[(?=\s*+{_PYTHON_CALL})"):
        return tuple(_read_python_call(scanner) for _ in scanner.items("]"))
    calls = []
    while _take(scanner, rf"[,;]?\s*+(?={_PYTHON_CALL})"):
        calls.append(_read_python_call(scanner))
    return tuple(calls) or read_tagged_json(scanner)


# Telling a call from a mention

_QUOTE = (
    r"```(?!tool_)(?s:.*?)```|(?<![`A-Za-z0-9])`[^`\n]++`"
    rf"""|(?:(?<!\S)["'“‘]|^>[ ])(?:{_MARKERS}).*+"""  # a call holds quotes itself, so this runs to the line's end
)
_CALL_FOLLOWS = lazy_regex(
    r"""(?:["'\w][\w.\-:/"'>]{0,200}+(?:[ ]json)?)?\s*+(?:[{\[](?!\.\.\.|…)|<(?!/)|```)|\s*+[\w.\-]{1,200}+[({\[]"""
)
_IN_SENTENCE = lazy_regex(r"""(?<=[\w,] )|(?<=[(`"'“‘])""")
_SENTENCE_FOLLOWS = (
    r"""(?:\w*+>)?(?:[ ][a-z]\w*+,?[ ]\w|[ ]?(?:[,.:;)*`\-”’\u3000-\u9fff]|["']\s))[^\n<{]{0,200}+(?![<{])"""
)
_WORD = lazy_regex(r"\w")


def opens_call(text: str, start: int, end: int) -> bool:
    """Whether the marker between two positions opens a call, rather than being a word of a sentence."""
    if _CALL_FOLLOWS.match(text, end):
        return True
    return not _IN_SENTENCE.match(text, start) and not _compile(_SENTENCE_FOLLOWS).match(text, end)


class _Finder:
    def __init__(self, text: str, tools: Mapping[str, Tool]) -> None:
        self._text, self._tools = text, tools

    def __call__(self, at: int) -> Found:
        text = self._text
        if quote := _compile(_QUOTE).match(text, at):
            end = at + len(quote[0]) - len(quote[0].lstrip("`\"'“‘> ")) if self._is_meant(quote) else quote.end()
            return Found(end, free_text=text[at:end])
        marker = _compile(_MARKERS).match(text, at)
        assert marker
        if not opens_call(text, at, marker.end()):
            return Found(marker.end(), free_text=marker[0])
        scanner = Scanner(text, at)
        calls = _read_calls(scanner, self._tools)
        if marker[0].startswith("```"):
            _take(scanner, "```")
        return Found(scanner.position, calls)

    def _is_meant(self, quote: re.Match[str]) -> bool:
        """Models fence real calls too: as the whole reply, or as its last block and to a tool that they have."""
        text = self._text
        if not _compile(_MARKERS).search(quote[0]) or _WORD.search(text, quote.end()):
            return False
        if quote[0].startswith("```") and any(name in self._tools for name in re.findall(NAME_PATTERN, quote[0])):
            return True
        return not _WORD.search(split_reasoning(text[: quote.start()])[1])


_SCANNER = ReplyScanner(f"{_QUOTE}|{_MARKERS}", _RESULTS)


def has_call_marker(text: str) -> bool:
    return bool(_compile(_MARKERS).search(text))


def read_model_calls(text: str, tools: Mapping[str, Tool] | None = None) -> ToolCalls | ParseError | None:
    """Read the calls that a text writes in a model's own syntax, or return None if it attempts none.

    `tools`, by the names that the model knows, give XML values their types. A call to any other tool is still a call.
    """
    if not has_call_marker(text):
        return None
    scan = _SCANNER.scan(text, lambda rest: _Finder(rest, tools or {}))
    if scan.error:
        return ParseError(text, f"{UNREADABLE_CALL}: {scan.error}.", leading=tuple(scan.calls))
    if not scan.calls:
        return None
    return ToolCalls(tuple(scan.calls), thought=re.sub(r"(?:```\w*+|`)\s*+\Z", "", "".join(scan.free_text)).strip())


_LOOKALIKES = str.maketrans("<>[]=:`◁", "‹›⟦⟧＝：'‹")


def escape_markers(text: str) -> str:
    """Alter free text so that nothing in it is taken for reasoning, or for the marker of a call."""
    return _compile(f"{REASONING_TAG}|{_MARKERS}").sub(lambda marker: marker[0].translate(_LOOKALIKES), text)
