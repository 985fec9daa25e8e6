"""The formats that a template defines, and the layout of their messages.

A request holds a system message, few-shot examples, the history and, teacher-forced, a cue. The examples are chat turns
of their own, because small models copy an example that stands in the system prompt.
"""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    AssistantTurn,
    Call,
    LiteralError,
    NativeCall,
    ParseError,
    Reply,
    Request,
    Tool,
    ToolCalls,
    ToolResult,
    UserTurn,
    as_arguments,
    sanitize_data,
    sanitize_text,
    split_reasoning,
)

from ..observation import Observation
from ..tool_schemas import tool_definition, wire_name
from . import bracket
from .base import Format, ToolsKey, claim_call_id, merge_assistant_turns
from .examples import example_conversation
from .jinja import to_json
from .parse import OTHER_SYNTAX, flag_hallucinated_result, result_marker
from .syntaxes import SYNTAXES, escape_calls, find_unmarked_syntax, read_reply, recover_calls
from .template import Template

Message = dict[str, Any]

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MAX_TURN = 50_000
"""Characters in a turn's text, thought and calls. Results do not count."""
_TRUNCATE_TO = 2000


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


class _Opening(NamedTuple):
    system: str
    tool_list: str


class _TemplateFormat(Format):
    """Lays out the messages of a request.

    Each conversation, examples included, opens with its own tool list. Given one list for all, SmolLM2 made up tool
    names on most steps, as the example seemed to do. This also gives every request the same prefix, for prompt caches.

    With a user's own `system` prompt, nothing is added to that, and there is no cue.
    """

    def __init__(self, name: str, template: Template, examples: int, system: str | None) -> None:
        self.name, self.source, self.syntax = name, template.source, template.syntax
        self.examples = template.choose_examples(examples)
        self._template, self._system = template, system
        self._cached_opening = lru_cache(256)(self._render_opening)
        self._cached_examples = lru_cache(16)(self._write_examples)

    def read(self, reply: Reply, observation: Observation) -> AssistantTurn:
        return flag_hallucinated_result(partial(self._read, observation), reply, observation, self._result_marker)

    @abstractmethod
    def _read(self, observation: Observation, reply: Reply) -> AssistantTurn:
        """Parse a reply, with no regard to hallucinated results."""

    @abstractmethod
    def _write_messages(self, turn: ToolCalls | AssistantMessage) -> Iterator[Message]:
        """The messages of one assistant turn, its results included."""

    @cached_property
    def _result_marker(self) -> re.Pattern[str]:
        """Learn the label that a text format's template puts before a result, by rendering a sample."""
        sample = self._template.result(Call("SomeName", {}), ToolResult("SomeOutput"))
        label, found, _ = sample.partition("SomeOutput")
        label = label.rstrip("\"' \n").rpartition("\n")[2]
        if self.syntax == "native" or not found or not any(map(str.isalpha, label.replace("SomeName", ""))):
            return result_marker()
        return result_marker("^" + re.escape(label).replace("SomeName", r"\S+?"))

    def _build_messages(self, observation: Observation) -> list[Message]:
        teacher_forced = observation.wants != "either" and self._system is None
        with_cues = teacher_forced and self.syntax != "native"
        search = ToolsKey([tool for tool in observation.tools if tool.name == SEARCH][:1])

        messages: list[Message] = [{"role": "system", "content": self._system_message(observation)}]
        messages += self._cached_examples(search, observation.year, with_cues)
        for example in observation.examples:
            messages += self._write_conversation(replace(example, year=observation.year), with_cues)
        messages += self._write_conversation(observation, with_cues=False)
        if teacher_forced:
            messages.append(self._cue(observation.wants, observation.available))
        return [_sanitize_message(message) for message in messages if not _is_empty(message)]

    def _system_message(self, observation: Observation) -> str:
        if self._system is not None:
            return self._system
        now = observation.now
        clock = f"It is now {_WEEKDAYS[now.weekday()]}, {now.isoformat(' ', 'minutes')}." if now else ""
        return "\n\n".join(filter(None, [self._opening(observation).system, observation.guidance, clock]))

    def _write_examples(self, search: ToolsKey, year: int | None, with_cues: bool) -> list[Message]:
        examples = (replace(example_conversation(example, search.tools), year=year) for example in self.examples)
        return [message for example in examples for message in self._write_conversation(example, with_cues)]

    def _write_conversation(self, observation: Observation, with_cues: bool) -> Iterator[Message]:
        """`with_cues` puts a cue before each assistant turn, which shows the model how to respond to one."""
        yield {"role": "user", "content": self._opening(observation).tool_list}
        for index, turn in enumerate(merge_assistant_turns(observation.history)):
            match turn:
                case UserTurn():
                    yield {"role": "user", "content": turn.text}
                case ParseError():
                    yield {"role": "assistant", "content": turn.text[:_TRUNCATE_TO]}
                    yield {"role": "user", "content": self._template.unreadable(turn.reason)}
                case _:
                    if with_cues:
                        known = observation.available if index > 1 else observation.tools
                        yield self._cue("call" if isinstance(turn, ToolCalls) else "reply", known)
                    yield from self._write_messages(truncate_turn(turn))

    def _cue(self, wants: str, tools: Sequence[Tool]) -> Message:
        return {"role": "user", "content": self._template.cue(wants, tools)}

    def _opening(self, observation: Observation) -> _Opening:
        examples = len(self.examples) + len(observation.examples)
        return self._cached_opening(ToolsKey(observation.tools), observation.year, examples, observation.can_ask)

    def _render_opening(self, key: ToolsKey, year: int | None, examples: int, can_ask: bool) -> _Opening:
        return _Opening(self._template.system(key.tools, year, examples, can_ask), self._template.apis(key.tools))


class TextFormat(_TemplateFormat):
    """The template gives the wording, and a syntax reads and writes the calls."""

    def __init__(self, name: str, template: Template, examples: int, quote_decimals: bool, system: str | None) -> None:
        super().__init__(name, template, examples, system)
        self._write = SYNTAXES[self.syntax].write
        if quote_decimals and self.syntax == "bracket":
            self._write = partial(bracket.write, quote_decimals=True)

    def request(self, observation: Observation) -> Request:
        stop = SYNTAXES[self.syntax].stop_sequences
        settings = {"stop": list(stop)} if stop and not observation.omit_stop else {}
        return Request(_merge_same_role(self._build_messages(observation)), settings=settings)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        reply = Reply(self._write(turn))
        if isinstance(turn, AssistantMessage) and isinstance(self._read(observation, reply), ParseError):
            return Reply(self._write(AssistantMessage(escape_calls(turn.text), escape_calls(turn.thought))))
        return reply

    def _read(self, observation: Observation, reply: Reply) -> AssistantTurn:
        turn = read_reply(self.syntax, reply)
        if isinstance(turn, AssistantMessage):
            attempted = find_unmarked_syntax(split_reasoning(reply.text)[1], _tools_by_name(observation))
            if attempted not in (None, self.syntax):
                return ParseError(reply.text, OTHER_SYNTAX)
        return turn

    def _write_messages(self, turn: ToolCalls | AssistantMessage) -> Iterator[Message]:
        yield {"role": "assistant", "content": self._write(turn)}
        if isinstance(turn, ToolCalls):
            for call, result in zip(turn.calls, turn.results, strict=True):
                yield {"role": "user", "content": self._template.result(call, result)}


class NativeFormat(_TemplateFormat):
    """Uses the provider's own tool calling. With a user's system prompt, tools and results are sent as they are."""

    def request(self, observation: Observation) -> Request:
        messages = self._build_messages(observation)
        _assign_call_ids(messages)
        tools = list(map(tool_definition, observation.available))
        return Request(_merge_same_role(messages) if self._system is None else messages, tools)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        if isinstance(turn, AssistantMessage):
            return Reply(escape_calls(turn.text))
        calls = tuple(NativeCall(wire_name(call.name), to_json(call.arguments)) for call in turn.calls)
        return Reply(turn.thought, calls=calls)

    def _read(self, observation: Observation, reply: Reply) -> AssistantTurn:
        tools = _tools_by_name(observation)
        tools |= {wire_name(name): tool for name, tool in tools.items()}
        text = split_reasoning(reply.text)[1]
        if reply.calls:
            return _restore_names(_read_native_calls(reply, text), tools)
        if text:  # the server may have left calls in it
            return _restore_names(turn, tools) if (turn := recover_calls(reply, tools)) else AssistantMessage(text)
        if reply.cut_off:
            return ParseError(reply.text, "The token limit came before any answer.", "cut_off")
        return ParseError(reply.text, "The answer is empty.", "empty")

    def _write_messages(self, turn: ToolCalls | AssistantMessage) -> Iterator[Message]:
        if isinstance(turn, AssistantMessage):
            yield {"role": "assistant", "content": turn.text}
            return
        calls = []
        for call in turn.calls:
            function = {"name": wire_name(call.name), "arguments": to_json(call.arguments)}
            calls.append({"id": call.id, "type": "function", "function": function})
        echo = {"echo": turn.echo} if turn.echo else {}
        yield {"role": "assistant", "content": turn.thought or None, "tool_calls": calls} | echo
        quote_text = self._system is None
        for call, result in zip(turn.calls, turn.results, strict=True):
            content = self._template.result(call, result, quote_text)
            yield {"role": "tool", "tool_call_id": call.id, "content": content or ("null" if quote_text else "")}


def _read_native_calls(reply: Reply, thought: str) -> ToolCalls | ParseError:
    raw = "\n".join(f"{call.name}({call.arguments})" for call in reply.calls)
    calls: list[Call] = []
    for number, call in enumerate(reply.calls, 1):
        if reply.cut_off and number == len(reply.calls):  # it may look whole because a router repaired it
            return ParseError(raw, "The token limit cut the call off.", "cut_off", tuple(calls))
        if not call.name:
            return ParseError(raw, "The call has no name.", leading=tuple(calls))
        try:
            calls.append(Call(call.name, as_arguments(call.arguments), call.id))
        except LiteralError as error:
            return ParseError(raw, f"The arguments are not a JSON object: {error}", leading=tuple(calls))
    return ToolCalls(tuple(calls), thought=thought)


def _restore_names(turn: ToolCalls | ParseError, tools: dict[str, Tool]) -> ToolCalls | ParseError:
    """Undo `wire_name` in the turn's calls."""

    def restore(calls: tuple[Call, ...]) -> tuple[Call, ...]:
        return tuple(replace(call, name=tools[call.name].name) if call.name in tools else call for call in calls)

    if isinstance(turn, ToolCalls):
        return replace(turn, calls=restore(turn.calls))
    return replace(turn, leading=restore(turn.leading))


def _tools_by_name(observation: Observation) -> dict[str, Tool]:
    return {tool.name: tool for tool in observation.available}


def _assign_call_ids(messages: list[Message]) -> None:
    used: set[str] = set()
    for index, message in enumerate(messages):
        for offset, call in enumerate(message.get("tool_calls", ()), 1):
            call["id"] = messages[index + offset]["tool_call_id"] = claim_call_id(call["id"], used)


def _sanitize_message(message: Message) -> Message:
    """Return a valid copy. A model can write a lone surrogate as an escape, which no request could be encoded with."""
    # Field by field, because `sanitize_data` is much slower than `sanitize_text` on long text.
    return {
        key: sanitize_text(value) if isinstance(value, str) else value and sanitize_data(value)
        for key, value in message.items()
    }


def _is_empty(message: Message) -> bool:
    """Anthropic refuses empty text."""
    return message.keys() == {"role", "content"} and not message["content"].strip()


def _merge_same_role(messages: list[Message]) -> list[Message]:
    """Chat templates refuse two text turns in a row from one role."""
    merged: list[Message] = []
    for message in messages:
        plain = message.keys() == {"role", "content"}
        if plain and merged and merged[-1]["role"] == message["role"] and merged[-1].keys() == message.keys():
            merged[-1] = {"role": message["role"], "content": f"{merged[-1]['content']}\n\n{message['content']}"}
        else:
            merged.append(message)
    return merged


def truncate_turn(turn: ToolCalls | AssistantMessage) -> ToolCalls | AssistantMessage:
    """Shorten a runaway turn. Sent whole, it would overflow the context and fail every later step."""
    if isinstance(turn, AssistantMessage):
        if len(turn.text) + len(turn.thought) <= _MAX_TURN:
            return turn
        return replace(turn, text=_truncate(turn.text), thought=_truncate(turn.thought))
    size = sum(len(call.id) + len(call.name) + len(to_json(call.arguments)) for call in turn.calls)
    if size + len(turn.thought) <= _MAX_TURN:
        return turn
    calls, results = tuple(map(_truncate_call, turn.calls)), tuple(map(_truncate_result, turn.results))
    return replace(turn, calls=calls, results=results, thought=_truncate(turn.thought))


def _truncate_call(call: Call) -> Call:
    text = to_json(call.arguments)
    arguments = call.arguments if len(text) <= _TRUNCATE_TO else {"shortened": _truncate(text)}
    return Call(call.name[:_TRUNCATE_TO], arguments, call.id if len(call.id) <= _TRUNCATE_TO else "")


def _truncate_result(result: ToolResult) -> ToolResult:
    """A result may quote the runaway call."""
    output = result.output if len(text := to_json(result.output)) <= _MAX_TURN else _truncate(text)
    return replace(result, output=output, error=result.error and _truncate(result.error), shown=_truncate(result.shown))


def _truncate(text: str) -> str:
    return text if len(text) <= _TRUNCATE_TO else f"{text[:_TRUNCATE_TO]}…"
