"""The message layout that text and native formats share: a system message, few-shot examples, the history and a cue.

The examples are chat turns of their own, because small models copy an example that stands in the system prompt.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    Call,
    ParseError,
    Tool,
    ToolCalls,
    ToolResult,
    UserTurn,
    sanitize_data,
    sanitize_text,
)

from ..observation import Observation
from .base import ToolsKey, merge_assistant_turns
from .examples import Example, example_turns
from .template import Template, to_json

Message = dict[str, Any]
_WriteTurn = Callable[[ToolCalls | AssistantMessage], Iterable[Message]]

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MAX_TURN = 50_000
"""Characters in a turn's text, thought and calls. Results do not count."""
_TRUNCATE_TO = 2000


class ChatLayout:
    """Builds the messages of a request.

    Each conversation, examples included, opens with its own tool list. Given one list for all, SmolLM2 made up tool
    names on most steps, as the example seemed to do. This also gives every request the same prefix, for prompt caches.

    With a user's own `system` prompt, nothing is added to that, and there is no cue.
    """

    def __init__(self, template: Template, examples: Sequence[Example], system: str | None) -> None:
        self._template, self._examples, self._system = template, examples, system
        self._cached_opening = lru_cache(256)(self._render_opening)
        self._cached_examples = lru_cache(16)(self._write_own_examples)

    def messages(self, observation: Observation, write: _WriteTurn) -> list[Message]:
        """`write` gives the messages of one assistant turn, its results included."""
        messages: list[Message] = [{"role": "system", "content": self._system_message(observation)}]

        year = observation.year
        teacher_forced = observation.wants != "either" and self._system is None
        native = self._template.syntax == "native"
        with_cues = teacher_forced and not native
        search = ToolsKey([tool for tool in observation.tools if tool.name == SEARCH])
        # Native examples cannot be cached, because their calls take new ids from `write` in each request.
        write_examples = self._write_own_examples if native else self._cached_examples
        messages += write_examples(search, year, write, with_cues)
        messages += self._write_examples(observation.examples, year, write, with_cues)

        messages += self._write_conversation(observation, write, with_cues=False)
        if teacher_forced:
            messages.append(self._cue(observation.wants, (*observation.tools, *observation.found)))
        messages = [message for message in messages if not _is_empty(message)]
        as_in_production = native and self._system is not None
        return list(map(_sanitize_message, messages if as_in_production else _merge_same_role(messages)))

    def _system_message(self, observation: Observation) -> str:
        if self._system is not None:
            return self._system
        now = observation.now
        clock = f"It is now {_WEEKDAYS[now.weekday()]}, {now.isoformat(' ', 'minutes')}." if now else ""
        return "\n\n".join(filter(None, [self._opening(observation).system, observation.guidance, clock]))

    def _write_own_examples(
        self, search: ToolsKey, year: int | None, write: _WriteTurn, with_cues: bool
    ) -> list[Message]:
        """If API Search is available, each example finds its tool first."""
        examples = [
            Observation(turns, (search.tools[0],), tools) if search.tools else Observation(turns, tools)
            for turns, tools in example_turns(bool(search.tools), self._examples)
        ]
        return list(self._write_examples(examples, year, write, with_cues))

    def _write_examples(
        self, examples: Iterable[Observation], year: int | None, write: _WriteTurn, with_cues: bool
    ) -> Iterator[Message]:
        for example in examples:
            yield from self._write_conversation(replace(example, year=year), write, with_cues)

    def _write_conversation(self, observation: Observation, write: _WriteTurn, with_cues: bool) -> Iterator[Message]:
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
                        known = (*observation.tools, *observation.found) if index > 1 else observation.tools
                        yield self._cue("call" if isinstance(turn, ToolCalls) else "reply", known)
                    yield from write(truncate_turn(turn))

    def _cue(self, wants: str, tools: Sequence[Tool]) -> Message:
        return {"role": "user", "content": self._template.cue(wants, tools)}

    def _opening(self, observation: Observation) -> "_Opening":
        examples = len(self._examples) + len(observation.examples)
        return self._cached_opening(ToolsKey(observation.tools), observation.year, examples, observation.can_ask)

    def _render_opening(self, key: ToolsKey, year: int | None, examples: int, can_ask: bool) -> "_Opening":
        return _Opening(self._template.system(key.tools, year, examples, can_ask), self._template.apis(key.tools))


class _Opening(NamedTuple):
    system: str
    tool_list: str


def _sanitize_message(message: Message) -> Message:
    """A model can write a lone surrogate as an escape, and no later request could then be encoded."""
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
