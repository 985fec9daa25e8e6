"""The grammar of a whole turn, in each text syntax."""

import json
import re

from goldcall.dialogues import NAME_PATTERN, Call, Reply, Tool, ToolCalls

from ...view import Observation
from ..build import syntax_of
from ..format import Format
from ..paper import PaperFormat
from . import prose
from .rules import Rules, exactly
from .values import Values

MOST_CALLS = 8


def has_grammar(format: Format) -> bool:
    return syntax_of(format) in prose.CALL_MARKS


def grammar_for(format: Format, observation: Observation) -> str:
    """What may come next in a text format. Where no API on offer can be called, that is a reply."""
    rules = Rules()
    tools = [
        tool
        for tool in (*observation.tools, *observation.found)
        if observation.wants != "reply" and _callable(tool, format)
    ]
    turns = [_calls(rules, format, tools)] if tools else []
    if observation.wants != "call" or not tools:
        turns.append(_reply(rules, format))
    thought = f"{prose.thought(rules)}? " if syntax_of(format) == "react" else ""
    # SentencePiece models put a space before their first word.
    return rules.text(f'" "? {thought}({" | ".join(turns)})')


def _callable(tool: Tool, format: Format) -> bool:
    """Not if the syntax cannot spell its name, or if it requires a parameter that it does not take."""
    call = Call(tool.name, {})
    turn = format.read(_written(call, format), Observation())
    takes = tool.parameters.get("properties", {})
    return (
        isinstance(turn, ToolCalls) and turn.calls == (call,) and set(tool.parameters.get("required", ())) <= set(takes)
    )


def _written(call: Call, format: Format) -> Reply:
    return format.write(ToolCalls((call,)), Observation())


def _calls(rules: Rules, format: Format, tools: list[Tool]) -> str:
    syntax = syntax_of(format)
    quote_decimals = "'1.5'" in _written(Call("A", {"a": 1.5}), format).text
    call = rules.choice("call", [_call(rules, syntax, tool, quote_decimals) for tool in tools])
    lead = '"API-Request: "? ' if isinstance(format, PaperFormat) else ""
    # A model that starts a new line to invent a result needs a way out, or it would be forced into another call.
    end = '("\\n" "Observation:"?)?' if syntax == "react" else '"\\n"?'
    return rules.add("calls", f'{lead}{call} ("\\n" {call}){{0,{MOST_CALLS - 1}}} {end}')


def _call(rules: Rules, syntax: str, tool: Tool, quote_decimals: bool) -> str:
    values = Values(rules, tool.parameters, python=syntax == "bracket", quote_decimals=quote_decimals)
    if syntax == "bracket":
        return f'{exactly(f"[{tool.name}(")} {values.fields(tool.parameters, _keyword)} ")]"'
    if syntax == "react":
        opening = f"Action: {tool.name}\nAction Input: "
        return f"{exactly(opening)} {values.object(tool.parameters)}"
    opening = f'{{"name": {json.dumps(tool.name, ensure_ascii=False)}, "arguments": '
    return f'{exactly(opening)} {values.object(tool.parameters)} "}}"'


def _keyword(name: str) -> str:
    return f"{name if re.fullmatch(NAME_PATTERN, name) else json.dumps(name, ensure_ascii=False)}="


def _reply(rules: Rules, format: Format) -> str:
    syntax = syntax_of(format)
    lead = '"Final Answer: " ' if syntax == "react" else '"AI: "? ' if isinstance(format, PaperFormat) else ""
    return lead + prose.reply(rules, syntax)
