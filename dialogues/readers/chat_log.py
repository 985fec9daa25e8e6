"""The reader of OpenAI and Anthropic chat logs. What the assistant did in a log becomes the dialogue's gold."""

import json
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..document import Document, Location, Row, id_from_path, locate_items, normalize_id, normalize_key, normalized_keys
from ..literals import LiteralError, read_arguments, read_output
from ..load_result import LoadedDialogue
from ..reply_text import split_reasoning
from ..types import AssistantMessage, Call, Dialogue, ToolCalls, ToolResult, Turn, UserTurn
from .messages import (
    CallPart,
    MessageError,
    MessagePart,
    ReasoningPart,
    ResultPart,
    TextPart,
    UnknownPart,
    parse_message,
)
from .native import DEFAULT_TOOLSET, called_tools, is_only_answer

_REQUEST_KEYS = ("request", "body", "params")
_ROLES = ("system", "developer", "user", "assistant", "tool")
_REASONING_LEFT_OUT = "the assistant's reasoning is no part of gold, and is left out"
_MAX_PENDING_CALLS = 256  # an older call can no longer be given a result


def is_chat_log(value: Any) -> bool:
    """Whether a row is a list of messages, a request, or a wrapper around a request."""
    if isinstance(value, list):
        return any(map(is_message, value))
    if not isinstance(value, dict):
        return False
    keys = set(normalized_keys(value))
    is_responses_request = "input" in keys and bool(keys & {"model", "output", "instructions", "tools"})
    wrapped = (inner for key, inner in value.items() if normalize_key(key) in _REQUEST_KEYS)
    return (
        "messages" in keys
        or is_responses_request
        or any("input" in normalized_keys(inner) or is_chat_log(inner) for inner in wrapped)
    )


def is_message(value: Any) -> bool:
    return "role" in normalized_keys(value)


@dataclass(frozen=True)
class _Conversation:
    """One logged conversation, before its messages are parsed."""

    location: Location
    messages: Sequence[Row]
    id: str = ""
    tools: Sequence[Any] = ()
    has_response: bool = False
    """It is a request that was logged together with its response."""


def read_chat_log(document: Document) -> None:
    """Read each row, or each list of messages, as a dialogue. A file of bare messages is a single dialogue."""
    rows: list[Row] = []
    for index, value in enumerate(document.values):
        holds_rows = isinstance(value, list) and not any(map(is_message, value))
        rows += locate_items(value, (index,)) if holds_rows else [((index,), value)]
    conversations = []
    if any(is_message(row) and not is_chat_log(row) for _, row in rows):
        conversations.append(_Conversation(rows[0][0], rows))
    else:
        for location, row in rows:
            with document.result.collect_errors():
                conversations.append(_find_conversation(document, location, row))
    stem = id_from_path(document.path)
    entries = [
        _DialogueBuilder(document).build(conversation, stem if len(conversations) == 1 else f"{stem}-{number}")
        for number, conversation in enumerate(conversations, 1)
    ]
    document.result.entries += _drop_prefixes(document, conversations, entries)


def _find_conversation(document: Document, location: Location, row: Any) -> _Conversation:
    """Collect a request's messages, followed by those of the response that is logged with it."""
    if isinstance(row, list):
        return _Conversation(location, locate_items(row, location))
    if not is_chat_log(row):
        raise document.error(location, "a row of a chat log needs a list of `messages`")
    outer = document.fields(row, location)
    wrapper = next((key for key in _REQUEST_KEYS if isinstance(outer.get(key), dict)), None)
    inner = (*location, wrapper) if wrapper else location
    request = document.fields(outer[wrapper], inner) if wrapper else outer
    key = "messages" if "messages" in request else "input"
    if key == "input" and isinstance(request.get(key), str):
        messages: list[Row] = [((*inner, key), {"role": "user", "content": request[key]})]
    elif isinstance(request.get(key), list):
        messages = locate_items(request[key], (*inner, key))
    else:
        raise document.error((*inner, key), f"{key} must be a list")
    if request.get("previous_response_id"):
        raise document.error(inner, "its earlier turns are only named, by previous_response_id; log the whole input")
    system = [
        ((*inner, key), {"role": "system", "content": request[key]})
        for key in ("system", "instructions")
        if key in request
    ]
    response = _find_response(document, outer, location)
    tools = request.get("tools") or request.get("functions") or []
    if not isinstance(tools, list):
        raise document.error((*inner, "tools"), "tools must be a list of tool definitions")
    id_ = next((normalize_id(outer[key]) for key in ("id", "custom_id") if outer.get(key) not in (None, "")), "")
    return _Conversation(location, [*system, *messages, *response], str(id_), tools, has_response=bool(response))


def _find_response(document: Document, row: dict[str, Any], location: Location) -> list[Row]:
    for key in ("response", "body"):  # the Batch API's output has one inside the other
        if isinstance(row.get(key), dict) and not is_chat_log(row[key]):
            location = (*location, key)
            row = document.fields(row[key], location)
    match row:
        case {"choices": [{"message": message}, *others]}:
            if others:
                document.note((*location, "choices"), "only the first of the choices is read")
            return [((*location, "choices", 0, "message"), message)]
        case {"output": list(items)}:
            return locate_items(items, (*location, "output"))
        case {"role": _}:
            return [(location, row)]
    if unread := next((key for key in ("response", "output", "choices") if row.get(key) or location[-1] == key), None):
        document.note((*location, unread), f"{unread} holds no assistant's message that can be read, and is left out")
    return []


def _drop_prefixes(
    document: Document, conversations: list[_Conversation], entries: list[LoadedDialogue]
) -> list[LoadedDialogue]:
    """Drop each logged request that a later one continues.

    A request log has a row for every step, each with the whole history, so early steps would be scored many times.
    """
    trie: dict[tuple[int, str], int] = {}
    prefixes: set[int] = set()

    def child_node(parent: int, part: str) -> int:
        return trie.setdefault((parent, part), len(trie))

    kept: list[LoadedDialogue] = []
    dropped: list[Location] = []
    for conversation, entry in zip(reversed(conversations), reversed(entries), strict=True):
        if conversation.has_response:
            turns = (repr(turn.calls) if isinstance(turn, ToolCalls) else turn.text for turn in entry.dialogue.turns)
            parts = (entry.dialogue.system, json.dumps(entry.definitions), *turns)
            *ancestors, node = accumulate(parts, child_node, initial=-1)
            if entry.complete and node in prefixes:
                dropped.append(conversation.location)
                continue
            prefixes.update(ancestors[3:])  # those that hold at least one turn
        kept.append(entry)
    if dropped:
        cause = f"a row that a later one continues is read as part of it ({len(dropped):,} in all)"
        document.note(dropped[-1], cause)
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
    continuations: dict[int, list[str]] = field(default_factory=dict)
    """For an assistant message's index, the further texts that came straight after it."""
    last_user_turn: int = 0
    in_parallel_calls: bool = False
    """No result or user message has come since the last call, so the next call is parallel to it."""

    def build(self, conversation: _Conversation, default_id: str) -> LoadedDialogue:
        document, problems_before = self.document, self.document.problem_count
        for location, message in conversation.messages:
            with document.result.collect_errors():
                self._add_message(message, location)
        if not self.turns and document.problem_count == problems_before:
            document.report(conversation.location, "the conversation has no message from the user")
        turns = tuple(map(self._finish_turn, range(len(self.turns))))
        defined = tuple(dict.fromkeys(filter(None, map(_tool_name, conversation.tools))))
        dialogue = Dialogue(
            id=conversation.id or default_id,
            turns=turns,
            tools=defined or called_tools(turns),
            toolset=DEFAULT_TOOLSET,
            system="\n\n".join(self.system),
        )
        return LoadedDialogue(
            dialogue=dialogue,
            file=document.path,
            line=document.line_lookup(conversation.location, self.locations),
            definitions=tuple(conversation.tools),
            complete=document.problem_count == problems_before,
            lists_tools=bool(defined),
            is_log=True,
        )

    def _finish_turn(self, index: int) -> Turn:
        """Where text was the whole answer to the user, gold is to make no call."""
        turn = self.turns[index]
        if not isinstance(turn, AssistantMessage):
            return turn
        return AssistantMessage(self._take_text(index, turn), no_call=is_only_answer(self.turns, index))

    def _take_text(self, index: int, turn: AssistantMessage) -> str:
        return "\n\n".join([turn.text, *self.continuations.pop(index, ())])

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
        for part in parts:
            with document.result.collect_errors():
                if isinstance(part, CallPart):
                    self._add_call(part)
                elif isinstance(part, ResultPart):
                    self._add_result(part)
                elif isinstance(part, ReasoningPart):
                    document.note(part.location, _REASONING_LEFT_OUT)
                elif text := self._require_text(part):
                    self._add_text(text, part.location, role)

    def _require_text(self, part: MessagePart) -> str:
        if isinstance(part, TextPart):
            return part.text if part.text.strip() else ""
        if isinstance(part, UnknownPart) and type(part.value) in (int, float):  # an unquoted number in YAML
            return str(part.value)
        kind = part.type if isinstance(part, UnknownPart) else "unknown"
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
        if isinstance(self.turns[-1], AssistantMessage):
            self.continuations.setdefault(len(self.turns) - 1, []).append(text)
        else:
            self._add_turn(AssistantMessage(text), location)

    def _add_call(self, part: CallPart) -> None:
        self.pending.append(_PendingCall(part.id, -1))  # so that a bad call's result is not a second problem
        if not part.name or not part.name.strip():
            raise self.document.error(part.location, "a tool call needs a name")
        if not self.turns:
            raise self.document.error(part.location, "a tool call comes before any message from the user")
        try:
            call = Call(part.name.strip(), read_arguments(part.arguments))
        except LiteralError as error:
            raise self.document.error(part.location, f"the arguments of {part.name} cannot be read: {error}") from None
        thought = ""
        if isinstance(previous := self.turns[-1], AssistantMessage):
            thought = self._take_text(len(self.turns) - 1, previous)
            del self.turns[-1], self.locations[-1]
        self.pending[-1] = _PendingCall(part.id, len(self.turns))
        self._add_turn(ToolCalls((call,), thought=thought, unordered=self.in_parallel_calls), part.location)
        self.in_parallel_calls = True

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


def _tool_name(definition: Any) -> str:
    if not isinstance(definition, dict):
        return ""
    fields = {normalize_key(key): value for key, value in definition.items()}
    name = fields.get("name")
    return name if isinstance(name, str) else _tool_name(fields.get("function"))
