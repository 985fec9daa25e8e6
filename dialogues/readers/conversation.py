"""Turning a logged conversation's messages into a dialogue. What the assistant did becomes the gold."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..document import Document, LoadedDialogue, Location, Row, id_from_path, normalized_fields
from ..literals import LiteralError, read_arguments, read_output
from ..reply_text import split_reasoning
from ..types import (
    DEFAULT_TOOLSET,
    AssistantMessage,
    Call,
    Dialogue,
    ParseError,
    Tool,
    ToolCalls,
    ToolResult,
    Turn,
    UserTurn,
    called_tools,
    is_only_answer,
)
from ..untrusted import parse_json, sanitize_data
from .frameworks import to_chat_messages
from .messages import (
    CallPart,
    MessageError,
    MessagePart,
    ReasoningPart,
    ResultPart,
    TextPart,
    UnknownPart,
    find_unread_calls,
    parse_message,
)
from .text_calls import find_definitions, names_call, split_calls, split_results

NOT_RECORDED = "(not recorded)"
"""Stands for a message that a trace or a log lacks."""
_ROLES = ("system", "developer", "user", "assistant", "tool")
_REASONING_LEFT_OUT = "the assistant's reasoning is no part of gold, and is left out"
_NEVER_RAN = "The call is written as text, and the recording has no result for it."
_MAX_PENDING_CALLS = 256  # an older call can no longer be given a result


@dataclass(frozen=True)
class Conversation:
    """One logged conversation, before its messages are parsed."""

    location: Location
    messages: Sequence[Row]
    id: str = ""
    tools: Sequence[Any] = ()
    is_request: bool = False
    """It is one request of a request log, which a later one may continue."""
    lacks_response: bool = False
    """It is a request that was logged alone."""


def add_conversations(document: Document, conversations: Sequence[Conversation]) -> None:
    """Add a dialogue for each conversation to the document's result."""
    stem = id_from_path(document.path)
    entries = [
        _DialogueBuilder(document).build(conversation, stem if len(conversations) == 1 else f"{stem}-{number}")
        for number, conversation in enumerate(conversations, 1)
    ]
    document.result.entries += _drop_prefixes(document, conversations, entries)


def decode_json(value: Any) -> Any:
    """Tables and spans hold a list or an object as JSON text, at times encoded twice. Other values stay as they are."""
    with suppress(ValueError):
        for _ in range(2):
            if isinstance(value, str):
                value = sanitize_data(parse_json(value, parse_constant=str))
    return value


def _drop_prefixes(
    document: Document, conversations: Sequence[Conversation], entries: list[LoadedDialogue]
) -> list[LoadedDialogue]:
    """Drop each logged request that a later one continues.

    A request log has a row for every step, each with the whole history, so early steps would be scored many times.

    Where no response is logged, a call shows in the next request. So if a conversation's earlier requests are there,
    and no further one is, the answer to its last was a reply.
    """
    trie: dict[tuple[int, str], int] = {}

    def child_node(parent: int, part: str) -> int:
        return trie.setdefault((parent, part), len(trie))

    kept: list[LoadedDialogue] = []
    dropped: list[Location] = []
    continued_by: dict[int, int] = {}  # from a node of the trie to an index into `kept`
    ended: set[int] = set()
    for conversation, entry in zip(reversed(conversations), reversed(entries), strict=True):
        if conversation.is_request:
            turns = (repr(turn.calls) if isinstance(turn, ToolCalls) else turn.text for turn in entry.dialogue.turns)
            parts = (entry.dialogue.system, json.dumps(entry.definitions), *turns)
            *ancestors, node = accumulate(parts, child_node, initial=-1)
            if entry.complete and node in continued_by:
                ended.add(continued_by[node])
                dropped.append(conversation.location)
                continue
            continued_by |= dict.fromkeys(ancestors[3:], len(kept))  # those that hold at least one turn
        kept.append(entry)
    if dropped:
        cause = f"a row that a later one continues is read as part of it ({len(dropped):,} in all)"
        document.note(dropped[-1], cause)
    if document.result.as_recorded and all(conversation.lacks_response for conversation in conversations):
        for index in ended:
            kept[index] = kept[index].with_fields(turns=(*kept[index].dialogue.turns, AssistantMessage(NOT_RECORDED)))
    return kept[::-1]


class _PendingCall(NamedTuple):
    """A call that has no result yet."""

    id: str
    turn: int
    """Its index in the turns, or -1 if it could not be read."""


@dataclass
class _DialogueBuilder:
    """Turns one conversation's messages into turns, and pairs each tool result with its call."""

    document: Document
    turns: list[Turn] = field(default_factory=list)
    locations: list[Location] = field(default_factory=list)
    system: list[str] = field(default_factory=list)
    pending: deque[_PendingCall] = field(default_factory=lambda: deque(maxlen=_MAX_PENDING_CALLS))
    last_user_turn: int = 0
    in_parallel_calls: bool = False
    """No result or user message has come since the last call, so the next call is parallel to it."""
    definitions: Sequence[Any] = ()
    tools: dict[str, Tool] = field(default_factory=dict)
    text_calls: set[int] = field(default_factory=set)
    """The indexes of the calls that were written as text."""
    unread_calls: set[int] = field(default_factory=set)
    """The indexes of the user turns whose answer seems to hold a call that was not read."""

    def build(self, conversation: Conversation, default_id: str) -> LoadedDialogue:
        document, problems_before = self.document, self.document.problem_count
        self._define_tools(conversation.tools)
        for location, value in conversation.messages:
            for message in to_chat_messages(value):
                with document.result.collect_errors():
                    self._add_message(message, location)
        if not self.turns and document.problem_count == problems_before:
            document.report(conversation.location, "the conversation has no message from the user")
        turns = tuple(self._finish_turns())
        dialogue = Dialogue(
            id=conversation.id or default_id,
            turns=turns,
            tools=tuple(self.tools) or called_tools(turns),
            toolset=DEFAULT_TOOLSET,
            system="\n\n".join(self.system),
        )
        return LoadedDialogue(
            dialogue=dialogue,
            file=document.path,
            line=document.line_lookup(conversation.location, self.locations),
            definitions=tuple(self.definitions),
            complete=document.problem_count == problems_before,
            lists_tools=bool(self.tools),
            is_log=True,
        )

    def _define_tools(self, definitions: Sequence[Any]) -> None:
        self.definitions = definitions
        self.tools = {tool.name: tool for tool in map(_read_tool, definitions) if tool.name}

    def _finish_turns(self) -> Iterator[Turn]:
        """Where text was the whole answer to the user, gold is to make no call."""
        has_run = False  # one result may answer all of a group of parallel calls
        for index, turn in enumerate(self.turns):
            if isinstance(turn, AssistantMessage):
                turn = replace(turn, no_call=is_only_answer(self.turns, index) and index - 1 not in self.unread_calls)
            elif isinstance(turn, ToolCalls):
                has_run = bool(turn.results) or (has_run and turn.unordered)
                if not has_run and index in self.text_calls and self.document.result.as_recorded:
                    turn = ParseError(_write_call(turn.calls[0].name, turn.calls[0].arguments), _NEVER_RAN)
            yield turn

    def _add_message(self, value: Any, location: Location) -> None:
        document = self.document
        try:
            role, parts, fields = parse_message(value, location)
        except MessageError as error:
            raise document.error(error.location, str(error)) from None
        if role not in _ROLES:
            has = f"not {role}" if role else f"and this one has only {', '.join(fields) or 'braces'}"
            raise document.error(location, f"a message needs the role system, user, assistant or tool, {has}")
        if not parts and "content" not in fields:
            raise document.error(location, f"the message has no content; its keys are {', '.join(fields)}")
        if role != "tool" and fields.get("weight") == 0:
            document.note(location, "a message of weight 0 is taken as gold like the others")
        is_text = role == "assistant" and not any(isinstance(part, CallPart) for part in parts)
        if is_text:
            parts = [found for part in parts for found in self._find_calls(part)]
            if key := find_unread_calls(fields):
                self._note_unread_call(location, f"{key} seems to hold a call")
        elif role in ("user", "tool") and self.pending and self.pending[-1].turn in self.text_calls:
            parts = [found for part in parts for found in _find_results(part)]
        for part in parts:
            with document.result.collect_errors():
                if isinstance(part, CallPart):
                    self._add_call(part)
                    if is_text:
                        self.text_calls.add(len(self.turns) - 1)
                elif isinstance(part, ResultPart):
                    self._add_result(part)
                elif isinstance(part, ReasoningPart):
                    document.note(part.location, _REASONING_LEFT_OUT)
                elif text := self._require_text(part):
                    self._add_text(text, part.location, role)

    def _find_calls(self, part: MessagePart) -> list[MessagePart]:
        """The calls that a part writes as text, with the text around them; or else the part itself."""
        if not isinstance(part, TextPart):
            return [part]
        if not self.definitions:
            self._define_tools(find_definitions("\n".join(self.system)))
        text = split_reasoning(part.text)[1]
        try:
            if found := split_calls(text, part.location, self.tools):
                return found
            if names_call(text, self.tools):
                self._note_unread_call(part.location, "the text seems to hold a call")
        except LiteralError as error:
            self._note_unread_call(part.location, f"the text holds a call that cannot be read ({error})")
        return [part]

    def _note_unread_call(self, location: Location, cause: str) -> None:
        self.unread_calls.add(self.last_user_turn)
        self.document.note(location, f'{cause}, which is left out; the turn is not taken for "no call"')

    def _require_text(self, part: MessagePart) -> str:
        if isinstance(part, TextPart):
            return part.text if part.text.strip() else ""
        if isinstance(part, UnknownPart) and type(part.value) in (int, float):  # an unquoted number in YAML
            return str(part.value)
        kind = part.type if isinstance(part, UnknownPart) else "unknown"
        may_be_call = "call" in str(kind) or "tool_use" in str(kind)  # one that was left out would pass unseen
        if self.document.result.as_recorded and not may_be_call:
            return f"({kind} content)"
        cause = f"content of the type {kind} cannot be replayed; only text and tool calls can"
        raise self.document.error(part.location, cause)

    def _add_text(self, text: str, location: Location, role: str) -> None:
        if role in ("system", "developer"):
            self.system.append(text)
            if self.turns:
                self.document.note(location, "a system message in mid-conversation is moved to the start")
        elif role == "user":
            self.in_parallel_calls, self.last_user_turn = False, len(self.turns)
            self._add_turn(UserTurn(text), location)
        elif not self.turns:
            self.document.note(location, "the assistant speaks before the user, and that is left out")
        else:
            self._add_assistant_text(text, location)

    def _add_assistant_text(self, text: str, location: Location) -> None:
        reasoning, rest = split_reasoning(text)
        if reasoning:
            self.document.note(location, _REASONING_LEFT_OUT)
        if not rest:
            return
        if rest != text.strip():  # a message without reasoning keeps its white space, which is part of later prompts
            text = rest
        if isinstance(previous := self.turns[-1], AssistantMessage):
            self.turns[-1] = AssistantMessage(f"{previous.text}\n\n{text}")
        else:
            self._add_turn(AssistantMessage(text), location)

    def _add_call(self, part: CallPart) -> None:
        self.pending.append(_PendingCall(part.id, -1))  # so that a bad call's result is not a second problem
        if not part.name or not part.name.strip():
            raise self.document.error(part.location, "a tool call needs a name")
        if not self.turns:
            raise self.document.error(part.location, "a tool call comes before any message from the user")
        try:
            call = Call(part.name.strip(), self._read_arguments(part.name.strip(), part.arguments))
        except LiteralError as error:
            if not self.document.result.as_recorded:
                cause = f"the arguments of {part.name} cannot be read: {error}"
                raise self.document.error(part.location, cause) from None
            reason = f"The arguments are not a JSON object: {error}"
            self._add_turn(ParseError(_write_call(part.name, part.arguments), reason), part.location)
            return
        thought = ""
        if isinstance(previous := self.turns[-1], AssistantMessage):
            thought = previous.text
            del self.turns[-1], self.locations[-1]
        self.pending[-1] = _PendingCall(part.id, len(self.turns))
        self._add_turn(ToolCalls((call,), thought=thought, unordered=self.in_parallel_calls), part.location)
        self.in_parallel_calls = True

    def _read_arguments(self, name: str, given: Any) -> dict[str, Any]:
        """A table's export pads each call with nulls for the parameters of other tools."""
        arguments = read_arguments(decode_json(given) if isinstance(given, str) and given.startswith('"') else given)
        if name not in self.tools or isinstance(given, str):
            return arguments
        declared = self.tools[name].parameters["properties"]
        return {key: value for key, value in arguments.items() if value is not None or declared.get(key) is not None}

    def _add_result(self, part: ResultPart) -> None:
        """Give the result to the first pending call that it fits, preferring one made since the user last spoke."""
        self.in_parallel_calls = False
        candidates = [call for call in self.pending if self._fits(part, call)]
        if not candidates:
            with_id = f" with the id {part.call_id}" if part.call_id else ""
            raise self.document.error(part.location, f"a tool result answers no earlier call{with_id}")
        call = next((call for call in candidates if call.turn > self.last_user_turn), candidates[0])
        self.pending.remove(call)
        content = "\n".join(map(self._require_text, part.blocks)) if part.blocks else part.content
        if part.is_error:
            result = ToolResult(error=str(content or "The call failed."), origin="recorded")
        else:
            result = ToolResult(read_output(content), origin="recorded")
        if call.turn >= 0:
            self.turns[call.turn] = replace(self.turns[call.turn], results=(result,))

    def _fits(self, result: ResultPart, call: _PendingCall) -> bool:
        """Match by id if the result has one, or else by name. A missing id or name matches anything."""
        if result.call_id:
            return call.id in (result.call_id, "")
        turn = self.turns[call.turn] if call.turn >= 0 else None
        return not result.name or not isinstance(turn, ToolCalls) or turn.calls[0].name == result.name

    def _add_turn(self, turn: Turn, location: Location) -> None:
        self.turns.append(turn)
        self.locations.append(location)


def _find_results(part: MessagePart) -> list[MessagePart]:
    """After a call in text, its result is text too, and often the user's."""
    text = part.text if isinstance(part, TextPart) else part.content if isinstance(part, ResultPart) else None
    results = split_results(text) if isinstance(text, str) else []
    return [ResultPart(part.location, "", None, result, (), is_error=False) for result in results] or [part]


def _write_call(name: str, arguments: Any) -> str:
    return f"{name}({arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)})"


def _read_tool(definition: Any) -> Tool:
    """Only its name and its parameters' schemas, which reading a call needs. apis/sources reads it in full."""
    fields = normalized_fields(definition)
    if not isinstance(name := fields.get("name"), str):
        return _read_tool(fields["function"]) if fields.get("function") else Tool("", "", {})
    schema = decode_json(fields.get("parameters") or fields.get("input_schema"))
    properties = schema.get("properties", schema) if isinstance(schema, dict) else None
    return Tool(name, "", {"properties": properties if isinstance(properties, dict) else {}})
