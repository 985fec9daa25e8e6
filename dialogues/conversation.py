"""One logged conversation as a dialogue. What the assistant did is taken as gold."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec.structs import replace as changed

from .findings import DEFAULT_TOOLSET, Entry, called
from .literals import LiteralError, read_arguments, read_output
from .source import Place, Row, Source, as_name, items_of, keys_of
from .types import AssistantMessage, Call, Dialogue, ToolCalls, ToolResult, Turn, UserTurn

_TEXTS = ("text", "input_text", "output_text", "refusal")
_THINKING = ("thinking", "redacted_thinking", "reasoning")
_CALLS = ("tool_use", "function_call")
_RESULTS = ("tool_result", "function_call_output")
_MOST_WAITING = 256  # calls with no result yet; an older one can no longer get one


@dataclass
class Conversation:
    source: Source
    place: Place
    messages: Sequence[Row]
    id: str = ""
    tools: list[Any] = field(default_factory=list)
    answered: bool = False
    """The row is a request with its response."""
    _turns: list[Turn] = field(default_factory=list)
    _places: list[Place] = field(default_factory=list)
    _system: list[str] = field(default_factory=list)
    _waiting: deque[tuple[str, int]] = field(default_factory=lambda: deque(maxlen=_MOST_WAITING))
    """The id and the turn of each call that has no result yet."""
    _more: dict[int, list[str]] = field(default_factory=dict)
    """By turn, the further texts that the assistant said straight after it."""
    _asked: int = 0
    """The user's latest turn."""
    _open: bool = False
    """No result or user's turn has come since the last call, so another call is made alongside it."""

    def read(self, default_id: str) -> Entry:
        found, before = self.source.found, len(self.source.found.problems)
        for place, message in self.messages:
            with found.trying():
                self._message(message, place)
        if not self._turns and len(found.problems) == before:
            self.source.report(self.place, "the conversation has no message from the user")
        turns = tuple(self._marked(index) for index in range(len(self._turns)))
        defined = [name for tool in self.tools if (name := _name_of(tool))]
        offered, system = tuple(dict.fromkeys(defined)) or called(turns), "\n\n".join(self._system)
        dialogue = Dialogue(self.id or default_id, turns, offered, DEFAULT_TOOLSET, system=system)
        entry = Entry(dialogue, self.source.path, self.source.lines(self.place, self._places), tuple(self.tools))
        return replace(entry, whole=len(found.problems) == before, offers=bool(defined))

    def _marked(self, index: int) -> Turn:
        """Where text was the whole answer to the user, the gold is to make no call."""
        turn, beside = self._turns[index], (self._turns[index - 1], *self._turns[index + 1 : index + 2])
        alone = all(isinstance(each, UserTurn) for each in beside)
        return AssistantMessage(self._said(index, turn), no_call=alone) if isinstance(turn, AssistantMessage) else turn

    def _said(self, index: int, turn: AssistantMessage) -> str:
        return "\n\n".join([turn.text, *self._more.pop(index, ())])

    def _message(self, value: Any, place: Place) -> None:
        if not isinstance(value, dict):
            raise self.source.error(place, "a message must be an object with a role and content")
        message = self.source.fields(value, place)
        role = str(message.get("role") or "").strip().lower()
        if not role and message.get("type") in (*_CALLS, *_RESULTS, *_THINKING):
            self._block(message, place, "assistant")
        elif role in ("tool", "function"):
            self._result(message.get("tool_call_id"), message.get("name"), message, place)
        elif role in ("system", "developer", "user", "assistant"):
            self._spoken(message, place, role)
        else:
            has = f"not {role}" if role else f"and this one has only {', '.join(message) or 'braces'}"
            raise self.source.error(place, f"a message needs the role system, user, assistant or tool, {has}")

    def _spoken(self, message: dict[str, Any], place: Place, role: str) -> None:
        content = message.get("content") or message.get("refusal")
        calls = message.get("tool_calls") or ([message["function_call"]] if message.get("function_call") else [])
        if "content" not in message and not content and not calls:
            raise self.source.error(place, f"the message has no content; its keys are {', '.join(message)}")
        if not isinstance(calls, list) or (calls and role != "assistant"):
            raise self.source.error((*place, "tool_calls"), "tool_calls must be a list, in an assistant's message")
        if message.get("weight") == 0:
            self.source.note(place, "a message of weight 0 is taken as gold like the others")
        blocks = items_of(content, (*place, "content")) if isinstance(content, list) else [(place, content)]
        for at, block in blocks:
            with self.source.found.trying():
                self._block(block, at, role)
        for at, call in items_of(calls, (*place, "tool_calls")):
            with self.source.found.trying():
                self._call(call, at)

    def _block(self, block: Any, place: Place, role: str) -> None:
        fields = self.source.fields(block, place) if isinstance(block, dict) else {}
        kind = fields.get("type")
        if kind in _CALLS:
            self._call(fields, place)
        elif kind in _RESULTS:
            self._result(fields.get("tool_use_id") or fields.get("call_id"), None, fields, place)
        elif kind in _THINKING:
            self.source.note(place, "the assistant's reasoning is no part of gold, and is left out")
        elif text := self._text(block, place):
            self._speech(text, place, role)

    def _text(self, block: Any, place: Place) -> str:
        if block is None or isinstance(block, str):
            return block if block and block.strip() else ""
        if type(block) in (int, float):
            return str(block)
        fields = self.source.fields(block, place) if isinstance(block, dict) else {}
        if fields.get("type") in _TEXTS and isinstance(text := fields.get("text", fields.get("refusal")), str):
            return self._text(text, place)
        kind = fields.get("type", "unknown")
        raise self.source.error(place, f"content of the type {kind} cannot be replayed; only text and tool calls can")

    def _speech(self, text: str, place: Place, role: str) -> None:
        last = self._turns[-1] if self._turns else None
        if role in ("system", "developer"):
            self._system.append(text)
            if last:
                self.source.note(place, "a system message in mid-conversation is moved to the start")
        elif role == "user":
            self._open, self._asked = False, len(self._turns)
            self._add(UserTurn(text), place)
        elif last is None:
            self.source.note(place, "the assistant speaks before the user, and that is left out")
        elif isinstance(last, AssistantMessage):
            self._more.setdefault(len(self._turns) - 1, []).append(text)
        else:
            self._add(AssistantMessage(text), place)

    def _call(self, value: Any, place: Place) -> None:
        outer = self.source.fields(value, place) if isinstance(value, dict) else {}
        call = self.source.fields(outer["function"], place) if isinstance(outer.get("function"), dict) else outer
        id_, name = str(as_name(outer.get("call_id") or outer.get("id") or "")), call.get("name")
        self._waiting.append((id_, -1))  # a call that cannot be read must not make its result a second problem
        if not isinstance(name, str) or not name.strip():
            raise self.source.error(place, "a tool call needs a name")
        if not self._turns:
            raise self.source.error(place, "a tool call comes before any message from the user")
        given = next((call[key] for key in ("arguments", "input", "args", "parameters") if key in call), None)
        try:
            arguments = read_arguments(given)
        except LiteralError as error:
            raise self.source.error(place, f"the arguments of {name} cannot be read: {error}") from None
        thought = ""
        if isinstance(said := self._turns[-1], AssistantMessage):
            thought = self._said(len(self._turns) - 1, said)
            del self._turns[-1], self._places[-1]
        self._waiting[-1] = (id_, len(self._turns))
        self._add(ToolCalls((Call(name.strip(), arguments),), thought=thought, unordered=self._open), place)
        self._open = True

    def _result(self, id_: Any, name: Any, message: dict[str, Any], place: Place) -> None:
        """It answers the latest waiting calls that have its id, or else its name, in their order."""
        self._open, id_ = False, str(as_name(id_ or ""))
        fits = [each for each in self._waiting if each[0] == id_ or not (id_ and each[0])]
        fits = [each for each in fits if id_ or not name or self._name_at(each[1]) in (name, None)]
        if not fits:
            raise self.source.error(place, f"a tool result answers no earlier call{f' with the id {id_}' * bool(id_)}")
        waiting = next((each for each in fits if each[1] > self._asked), fits[0])
        self._waiting.remove(waiting)
        content = message.get("content", message.get("output"))
        if isinstance(content, list) and content and all(_is_block(each) for each in content):
            content = "\n".join(self._text(block, at) for at, block in items_of(content, (*place, "content")))
        if message.get("is_error") is True:
            result = ToolResult(error=str(content or "The call failed."), origin="recorded")
        else:
            result = ToolResult(read_output(content), origin="recorded")
        if waiting[1] >= 0:
            self._turns[waiting[1]] = changed(self._turns[waiting[1]], results=(result,))

    def _name_at(self, index: int) -> str | None:
        return turn.calls[0].name if index >= 0 and isinstance(turn := self._turns[index], ToolCalls) else None

    def _add(self, turn: Turn, place: Place) -> None:
        self._turns.append(turn)
        self._places.append(place)


def _is_block(value: Any) -> bool:
    """A part of a message, rather than a row of a tool's own data."""
    kind = value.get("type") if isinstance(value, dict) else None
    return kind in ("image", "image_url", "input_image", "document") or (kind in _TEXTS and "text" in value)


def _name_of(tool: Any) -> str:
    fields = dict(zip(keys_of(tool), tool.values(), strict=True)) if keys_of(tool) else {}
    name = fields.get("name")
    return name if isinstance(name, str) else _name_of(fields["function"]) if "function" in fields else ""
