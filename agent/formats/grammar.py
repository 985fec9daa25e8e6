"""GBNF grammars for llama.cpp. Any text that one admits parses as calls that fit their schemas, or as a message.

A grammar is part of the stored request, so the names and the order of its rules affect cache keys.
"""

import json
import string
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from goldcall.apis import ApiError, SchemaError, coerce_value, resolve_ref
from goldcall.dialogues import Call, Reply, Tool, ToolCalls

from ..observation import Observation
from .base import Format
from .bracket import write_keyword

_MAX_CALLS = 8
_UNWRITABLE = r"\x00-\x1f\ud800-\udfff\U00110000-\U001fffff"
"""For a negated class: control characters, and the numbers that UTF-8's bytes can spell but no character has."""

_MAX_THOUGHT = 160
"""In characters. With no limit, a small model never gets to its call."""

_CALL_OPENERS = {"bracket": r"\[", "json": "{", "react": ""}
_DECORATION = " #*_`"
_SPACES = r"\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_LABELS = ("Action", "AI", "Final a", "Final_a", "Thought")

Schema = Mapping[str, Any]

# Bounded, so that every number is one that the parser reads and a tool accepts.
_INTEGER = '"-"? ("0" | [1-9] [0-9]{0,17})'
_FRACTION = '("." [0-9]{1,17})? ([eE] [-+]? [0-9]{1,2})?'
_CODE_POINT = '"u" ([0-9a-cA-CefEF] [0-9a-fA-F] | [dD] [0-7]) [0-9a-fA-F]{2}'  # no half of a surrogate pair
_UNTYPED_DEPTH = 2
_MAX_REFERENCES = 20  # inside one another


class _Rules:
    """A grammar being built. Equal bodies share one rule, which keeps the stored requests small."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def add(self, kind: str, body: str) -> str:
        """Return the name of the rule with this body, adding the rule if it is new."""
        return self._names.setdefault(body, f"{kind}-{len(self._names)}")

    def choice(self, kind: str, bodies: Iterable[str]) -> str:
        return self.add(kind, " | ".join(dict.fromkeys(bodies)))

    def text(self, root: str) -> str:
        return "\n".join([f"root ::= {root}", *(f"{name} ::= {body}" for body, name in self._names.items())])


def has_grammar(format: Format) -> bool:
    return format.constrainable and format.syntax in _CALL_OPENERS


def grammar_for(format: Format, observation: Observation) -> str:
    """Build the grammar of the next turn in a text format. If no available tool can be called, it admits a message."""
    rules = _Rules()
    tools = [tool for tool in observation.available if observation.wants != "reply" and _is_callable(tool, format)]
    turns = [_calls_rule(rules, format, tools)] if tools else []
    if observation.wants != "call" or not tools:
        turns.append(_message_rule(rules, format))
    thought = f"{_thought_rule(rules)}? " if format.syntax == "react" else ""
    # SentencePiece models put a space before their first word.
    return rules.text(f'" "? {thought}({" | ".join(turns)})')


def _is_callable(tool: Tool, format: Format) -> bool:
    """False if the syntax cannot spell the tool's name, or if the tool requires an undeclared parameter."""
    call = Call(tool.name, {})
    turn = format.read(_write_call(call, format), Observation())
    declared = tool.parameters.get("properties", {})
    return (
        isinstance(turn, ToolCalls)
        and turn.calls == (call,)
        and set(tool.parameters.get("required", ())) <= set(declared)
    )


def _write_call(call: Call, format: Format) -> Reply:
    return format.write(ToolCalls((call,)), Observation())


def _calls_rule(rules: _Rules, format: Format, tools: list[Tool]) -> str:
    syntax = format.syntax
    quote_decimals = "'1.5'" in _write_call(Call("A", {"a": 1.5}), format).text
    call = rules.choice("call", [_call_rule(rules, syntax, tool, quote_decimals) for tool in tools])
    lead = _optional_prefix(format.call_prefix)
    # A model that starts a new line to hallucinate a result needs a way out, or it would be forced into another call.
    end = '("\\n" "Observation:"?)?' if syntax == "react" else '"\\n"?'
    return rules.add("calls", f'{lead}{call} ("\\n" {call}){{0,{_MAX_CALLS - 1}}} {end}')


def _call_rule(rules: _Rules, syntax: str, tool: Tool, quote_decimals: bool) -> str:
    values = _ValueRules(rules, tool.parameters, python=syntax == "bracket", quote_decimals=quote_decimals)
    if syntax == "bracket":
        arguments = values.fields(tool.parameters, lambda name: f"{write_keyword(name)}=")
        return f'{_quote(f"[{tool.name}(")} {arguments} ")]"'
    if syntax == "react":
        opening = f"Action: {tool.name}\nAction Input: "
        return f"{_quote(opening)} {values.object(tool.parameters)}"
    opening = f'{{"name": {json.dumps(tool.name, ensure_ascii=False)}, "arguments": '
    return f'{_quote(opening)} {values.object(tool.parameters)} "}}"'


def _message_rule(rules: _Rules, format: Format) -> str:
    lead = '"Final Answer: " ' if format.syntax == "react" else _optional_prefix(format.reply_prefix)
    return lead + _free_text_rule(rules, format.syntax)


def _optional_prefix(text: str) -> str:
    return f"{_quote(text)}? " if text else ""


def _quote(text: str) -> str:
    return '"' + "".join(map(_escape, text)) + '"'


def _escape(character: str) -> str:
    if character in '"\\':
        return f"\\{character}"
    return character if character.isprintable() else f"\\U{ord(character):08x}"


def _thought_rule(rules: _Rules) -> str:
    return rules.add("thought", f'"Thought: " [^{_UNWRITABLE}<]{{1,{_MAX_THOUGHT}}} "\\n"')


def _free_text_rule(rules: _Rules, syntax: str) -> str:
    """Text in which the parser finds no call, reasoning or label.

    The first line is not blank. A line that starts like a label may hold no colon.
    """
    banned = f"{_UNWRITABLE}<{_CALL_OPENERS[syntax]}"
    rest = rules.add("rest", f'([^{banned}] | "<" [ 0-9=])*')
    first = f"{banned}{_DECORATION}{_SPACES}"
    no_colon = f"[^{first}:：] [^{banned}:：]*"
    words = rules.choice("words", [no_colon, _not_starting_with(rules, _LABELS, first, banned, rest)])
    return rules.add("reply", f'[{_DECORATION}]{{0,8}} {words} ("\\n" [{_DECORATION}]* {words}?)*')


def _not_starting_with(rules: _Rules, starts: Collection[str], banned_first: str, banned: str, rest: str) -> str:
    """Text that does not begin with any of `starts`."""
    initials = {start[0]: _case_variants(start[0]) for start in starts}
    ways = [f"[^{banned_first}{''.join(initials.values())}] {rest}"]
    for initial, cases in initials.items():
        tails = [start[1:] for start in starts if start[0] == initial]
        if all(tails):
            ways.append(f"[{cases}] {_not_starting_with(rules, tails, banned, banned, rest)}")
    return rules.choice("unlabelled", ways)


def _case_variants(letter: str) -> str:
    """The characters that match this letter in the parser's labels. Python's patterns fold the two Turkish i's too."""
    if not letter.islower():
        return letter
    return letter + letter.upper() + ("İı" if letter == "i" else "")


class _ValueRules:
    """Rules for the values that a JSON Schema describes, written as JSON or as Python literals.

    `null` is never admitted: a tool treats it as an omitted argument, and the model can simply omit one.
    """

    def __init__(self, rules: _Rules, root: Schema, *, python: bool, quote_decimals: bool) -> None:
        self._rules, self._root = rules, root
        self._python, self._quote_decimals = python, quote_decimals
        self._following: list[str] = []
        self._followed: dict[str, str] = {}

    def fields(self, schema: Schema, key: Callable[[str], str]) -> str:
        """An object's entries in the order declared, which is the order that the prompt shows."""
        required = _required(schema)
        declared = dict(schema.get("properties", {}))
        declared |= {name: {} for name in required if name not in declared}
        # Built from the end: `opening` is the entries from here on, and `later` the same after an earlier entry.
        opening = later = ""
        for name, part in reversed(declared.items()):
            entry = f"{_quote(key(name))} {self.value(part)}"
            if name in required:
                opening = self._rules.add("fields", f"{entry} {later}".strip())
                later = f'", " {opening}'
            else:
                opening = self._rules.choice("fields", filter(None, [f"{entry} {later}".strip(), opening]))
                later = self._rules.add("later", f'(", " {entry})? {later}'.strip())
        return f"{opening}?" if opening and not required else opening

    def object(self, schema: Schema) -> str:
        fields = self.fields(schema, lambda name: f"{self._literal(name)}: ")
        return self._rules.add("object", f'"{{" {fields} "}}"')

    def value(self, schema: Any) -> str:
        if not isinstance(schema, Mapping):
            return self._anything(_UNTYPED_DEPTH)
        if choices := _enum_members(schema):
            return self._rules.choice("enum", (_quote(self._literal(choice)) for choice in choices))
        kind = schema.get("type")
        if isinstance(kind, str):
            return self._of_type(kind, schema)
        if isinstance(reference := schema.get("$ref"), str):
            return self._referred(reference)
        if branches := _branches(schema):
            return self._rules.choice("either", map(self.value, branches))
        return self.object(schema) if schema.get("properties") else self._anything(_UNTYPED_DEPTH)

    def _of_type(self, kind: str, schema: Schema) -> str:
        match kind:
            case "string":
                return self._string()
            case "integer":
                return self._rules.add("integer", _INTEGER)
            case "number":
                number = self._number()
                return self._rules.add("decimal", f'{number} | "\'" {number} "\'"') if self._quote_decimals else number
            case "boolean":
                return self._boolean()
            case "array":
                return self._list(self.value(schema.get("items")))
            case "object" if schema.get("properties") or _required(schema):
                return self.object(schema)
            case "object":
                return self._open_object(self.value(schema.get("additionalProperties")))
        return self._anything(_UNTYPED_DEPTH)

    def _referred(self, reference: str) -> str:
        """A recursive reference is followed once, since values may be nested only so deep."""
        if reference in self._following or len(self._following) >= _MAX_REFERENCES or not reference.startswith("#/"):
            return self._anything(_UNTYPED_DEPTH)
        if reference not in self._followed:
            try:
                target = resolve_ref(reference, self._root)
            except SchemaError:
                target = None
            self._following.append(reference)
            self._followed[reference] = self.value(target)
            self._following.pop()
        return self._followed[reference]

    def _anything(self, depth: int) -> str:
        kinds = [self._string(), self._number(), self._boolean()]
        if depth:
            inner = self._anything(depth - 1)
            kinds += [self._list(inner), self._open_object(inner)]
        return self._rules.choice("any", kinds)

    def _list(self, item: str) -> str:
        return self._rules.add("list", f'"[" ({item} (", " {item})*)? "]"')

    def _open_object(self, value: str) -> str:
        """An object with any keys. The parser refuses a repeated key, so initials must be in alphabetical order."""
        quote = "'" if self._python else '"'
        letter = rf"""[^{_UNWRITABLE}"'\\"""
        rest = self._rules.add("entry", f"{letter}]* {_quote(f'{quote}: ')} {value}")
        initials = [f"{letter}a-zA-Z]", *(f"[{initial}{initial.upper()}]" for initial in string.ascii_lowercase)]
        entries = ""
        for initial in reversed(initials):
            entry = f"{_quote(quote)} {initial} {rest}"
            entries = self._rules.add("keys", f'{entry} (", " {entries})? | {entries}' if entries else entry)
        return self._rules.add("object", f'"{{" {entries}? "}}"')

    def _string(self) -> str:
        escape = self._rules.add("escape", rf'"\\" (["\\/bfnrt] | {_CODE_POINT})')
        double = rf'"\"" ([^{_UNWRITABLE}"\\] | {escape})* "\""'
        # The parser takes a quote before a letter for an apostrophe.
        single = rf""""'" ([^{_UNWRITABLE}'\\] | {escape} | "\\'" | "'" [a-zA-Z])* "'" """.strip()
        return self._rules.choice("string", [single, double] if self._python else [double])

    def _number(self) -> str:
        return self._rules.add("number", f"{_INTEGER} {_FRACTION}")

    def _boolean(self) -> str:
        return self._rules.choice("boolean", (_quote(self._literal(flag)) for flag in (True, False)))

    def _literal(self, value: Any) -> str:
        return repr(value) if self._python else json.dumps(value, ensure_ascii=False)


def _required(schema: Schema) -> Collection[str]:
    required = schema.get("required")
    return required if isinstance(required, list | tuple) else ()


def _enum_members(schema: Schema) -> list[Any]:
    """Public data has enums whose members are not of the declared type, and no tool would accept those."""
    members = [schema["const"]] if "const" in schema else schema.get("enum") or ()
    return [member for member in members if member is not None and _fits(member, schema)]


def _fits(value: Any, schema: Schema) -> bool:
    try:
        coerce_value(value, schema, "")
    except ApiError:
        return False
    return True


def _branches(schema: Schema) -> list[Any]:
    if isinstance(kinds := schema.get("type"), list):
        return [{**schema, "type": kind} for kind in kinds if kind != "null"]
    only = schema.get("allOf", ())
    branches = schema.get("anyOf") or schema.get("oneOf") or (only if len(only) == 1 else ())
    return [branch for branch in branches if not (isinstance(branch, Mapping) and branch.get("type") == "null")]
