"""The two kinds of format that a prompt template defines.

In a `TextFormat`, a syntax reads and writes the calls as text. `NativeFormat` uses the provider's own tool calling.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import (
    AssistantMessage,
    Call,
    LiteralError,
    NativeCall,
    ParseError,
    Reply,
    Request,
    Tool,
    ToolCalls,
    ToolResult,
    read_sent_arguments,
    split_reasoning,
)

from ..observation import Observation
from . import bracket
from .base import SYNTAXES, Format, read_reply
from .chat import ChatLayout, Message
from .parse import OTHER_SYNTAX, flag_hallucinated_result, result_marker
from .recover import find_unmarked_syntax, recover_calls
from .template import Template, to_json


def from_template(
    name: str, template: Template, examples: int = 1, quote_decimals: bool = False, system: str | None = None
) -> Format:
    """Make the format for a template's syntax, text or native.

    Args:
        quote_decimals: see `bracket.write_call`.
        system: a user's whole system prompt, in place of the template's.
    """
    if template.syntax == "native":
        return NativeFormat(name, template, examples, system)
    return TextFormat(name, template, examples, quote_decimals, system)


class TextFormat(Format):
    """The template gives the wording, and a syntax reads and writes the calls."""

    def __init__(self, name: str, template: Template, examples: int, quote_decimals: bool, system: str | None) -> None:
        self.name, self.source, self.syntax = name, template.source, template.syntax
        self._template, self.examples = template, template.choose_examples(examples)
        self._layout = ChatLayout(template, self.examples, system)
        self._write = SYNTAXES[self.syntax].write
        if quote_decimals and self.syntax == "bracket":
            self._write = partial(bracket.write, quote_decimals=True)

    def request(self, observation: Observation) -> Request:
        stop = SYNTAXES[self.syntax].stop_sequences
        settings = {"stop": list(stop)} if stop and not observation.omit_stop else {}
        return Request(self._layout.messages(observation, self._write_messages), settings=settings)

    def read(self, reply: Reply, observation: Observation) -> ToolCalls | AssistantMessage | ParseError:
        return flag_hallucinated_result(partial(self._read, observation), reply, observation, self._result_marker)

    def _read(self, observation: Observation, reply: Reply) -> ToolCalls | AssistantMessage | ParseError:
        turn = read_reply(self.syntax, reply)
        if isinstance(turn, AssistantMessage):
            attempted = find_unmarked_syntax(split_reasoning(reply.text)[1], _tools_by_name(observation))
            if attempted not in (None, self.syntax):
                return ParseError(reply.text, OTHER_SYNTAX)
        return turn

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        reply = Reply(self._write(turn))
        if isinstance(turn, AssistantMessage) and isinstance(self._read(observation, reply), ParseError):
            return Reply(self._write(AssistantMessage(_escape_calls(turn.text), _escape_calls(turn.thought))))
        return reply

    @cached_property
    def _result_marker(self) -> re.Pattern[str]:
        """Learn the label that this template puts before a result, by rendering a sample."""
        sample = self._template.result(Call("SomeName", {}), ToolResult("SomeOutput"))
        label, found, _ = sample.partition("SomeOutput")
        label = label.rstrip("\"' \n").rpartition("\n")[2]
        if not found or not any(map(str.isalpha, label.replace("SomeName", ""))):
            return result_marker()
        return result_marker("^" + re.escape(label).replace("SomeName", r"\S+?"))

    def _write_messages(self, turn: ToolCalls | AssistantMessage) -> Iterator[Message]:
        yield {"role": "assistant", "content": self._write(turn)}
        if isinstance(turn, ToolCalls):
            for call, result in zip(turn.calls, turn.results, strict=True):
                yield {"role": "user", "content": self._template.result(call, result)}


_SAFE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class NativeFormat(Format):
    """Uses the provider's own tool calling. With a user's system prompt, tools and results are sent as they are."""

    syntax = "native"

    def __init__(self, name: str, template: Template, examples: int, system: str | None) -> None:
        self.name, self.source = name, template.source
        self._quote_text = system is None
        self._template, self.examples = template, template.choose_examples(examples)
        self._layout = ChatLayout(template, self.examples, system)

    def request(self, observation: Observation) -> Request:
        messages = self._layout.messages(observation, partial(self._write_messages, used=set()))
        return Request(messages, [_tool_definition(tool) for tool in (*observation.tools, *observation.found)])

    def read(self, reply: Reply, observation: Observation) -> ToolCalls | AssistantMessage | ParseError:
        return flag_hallucinated_result(partial(self._read, observation=observation), reply, observation)

    def _read(self, reply: Reply, observation: Observation) -> ToolCalls | AssistantMessage | ParseError:
        names = {_wire_name(tool.name): tool.name for tool in (*observation.tools, *observation.found)}
        text = split_reasoning(reply.text)[1].strip()
        if not reply.calls:
            return _read_text(reply, text, observation)
        raw = "\n".join(f"{call.name}({call.arguments})" for call in reply.calls)
        calls: list[Call] = []
        for number, call in enumerate(reply.calls, 1):
            if reply.cut_off and number == len(reply.calls):  # it may look whole because a router repaired it
                return ParseError(raw, "The token limit cut the call off.", "cut_off", tuple(calls))
            if not call.name:
                return ParseError(raw, "The call has no name.", leading=tuple(calls))
            try:
                calls.append(Call(names.get(call.name, call.name), read_sent_arguments(call.arguments), call.id))
            except LiteralError as error:
                return ParseError(raw, f"The arguments are not a JSON object: {error}", leading=tuple(calls))
        return ToolCalls(tuple(calls), thought=text)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        if isinstance(turn, AssistantMessage):
            return Reply(_escape_calls(turn.text))
        calls = tuple(NativeCall(_wire_name(call.name), to_json(call.arguments)) for call in turn.calls)
        return Reply(turn.thought, calls=calls)

    def _write_messages(self, turn: ToolCalls | AssistantMessage, used: set[str]) -> Iterator[Message]:
        if isinstance(turn, AssistantMessage):
            yield {"role": "assistant", "content": turn.text}
            return
        ids = [_unique_id(call, used) for call in turn.calls]
        calls = [
            {
                "id": id_,
                "type": "function",
                "function": {"name": _wire_name(call.name), "arguments": to_json(call.arguments)},
            }
            for id_, call in zip(ids, turn.calls, strict=True)
        ]
        echo = {"echo": turn.echo} if turn.echo else {}
        yield {"role": "assistant", "content": turn.thought or None, "tool_calls": calls} | echo
        for id_, call, result in zip(ids, turn.calls, turn.results, strict=True):
            content = self._template.result(call, result, self._quote_text)
            yield {"role": "tool", "tool_call_id": id_, "content": content or ("null" if self._quote_text else "")}


def _read_text(reply: Reply, text: str, observation: Observation) -> ToolCalls | AssistantMessage | ParseError:
    """Read a native reply that came without calls. The server may have left them in the text."""
    if not text:
        if reply.cut_off:
            return ParseError(reply.text, "The token limit came before any answer.", "cut_off")
        return ParseError(reply.text, "The answer is empty.", "empty")
    tools = _tools_by_name(observation)
    tools |= {_wire_name(name): tool for name, tool in tools.items()}
    turn = recover_calls(reply, tools)
    if isinstance(turn, ToolCalls):
        calls = (replace(call, name=tools[call.name].name) if call.name in tools else call for call in turn.calls)
        return replace(turn, calls=tuple(calls))
    return turn or AssistantMessage(text)


def _tools_by_name(observation: Observation) -> dict[str, Tool]:
    return {tool.name: tool for tool in (*observation.tools, *observation.found)}


def _escape_calls(text: str) -> str:
    """Alter a message so that no call that it quotes, in any syntax, is taken for one that it makes."""
    for name, syntax in SYNTAXES.items():
        if name != "react":  # its writer would add a label, and the others already escape its labels
            text = syntax.write(AssistantMessage(text))
    return text


def _wire_name(name: str) -> str:
    """Map a tool's name to one that every provider accepts. The hash keeps `a.b` and `a_b` apart."""
    if _SAFE_NAME.fullmatch(name):
        return name
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:8]
    return f"_{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:54]}_{digest}"


def _unique_id(call: Call, used: set[str]) -> str:
    """Keep the provider's id, or make one of nine letters and digits, the only shape that Mistral accepts."""
    id_, number = call.id, len(used)
    while not id_ or id_ in used:
        id_, number = f"call{number:05d}", number + 1
    used.add(id_)
    return id_


def _tool_definition(tool: Tool) -> dict[str, Any]:
    if tool.written is not None:
        return {"type": "function", "function": {"name": _wire_name(tool.name)} | tool.written}
    function = {"name": _wire_name(tool.name), "description": tool.description}
    parameters = _add_array_items(tool.parameters)
    fields = {"parameters": _require_all(parameters), "strict": True} if tool.strict else {"parameters": parameters}
    return {"type": "function", "function": function | fields}


def _require_all(schema: Any) -> Any:
    """Strict mode wants every object closed and every field required. An optional field may be null instead."""
    if not isinstance(schema, dict):
        return schema
    strict = {key: part for key, part in schema.items() if key != "nullable"}
    if "items" in schema:
        strict["items"] = _require_all(schema["items"])
    if "anyOf" in schema:
        strict["anyOf"] = list(map(_require_all, schema["anyOf"]))
    if "properties" in schema:
        required, fields = schema.get("required", ()), schema["properties"]
        fields = {name: _require_all(part if name in required else _allow_null(part)) for name, part in fields.items()}
        strict |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return strict


def _allow_null(schema: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(schema.get("type"), str) or "const" in schema:
        return {"anyOf": [schema, {"type": "null"}]}
    enum = {"enum": [*schema["enum"], None]} if None not in schema.get("enum", [None]) else {}
    return schema | {"type": [schema["type"], "null"]} | enum


def _add_array_items(schema: Any) -> Any:
    """OpenAI and Gemini refuse a whole request over one array without `items`."""
    if isinstance(schema, list):
        return [_add_array_items(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    fixed = {key: _add_array_items(part) for key, part in schema.items()}
    kind = schema.get("type")
    if "array" in (kind if isinstance(kind, list) else [kind]) and "items" not in schema:
        fixed["items"] = {"type": "string"}
    return fixed
