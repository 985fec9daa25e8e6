"""The layout that text and native formats share: a system message, the examples, the history and a cue."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import SEARCH, AssistantMessage, ParseError, Tool, ToolCalls, UserTurn, sanitize_text

from ..view import Observation
from .examples import worked_examples
from .format import with_thoughts
from .shortening import KEPT, shortened
from .template import Template

Message = dict[str, Any]
_Write = Callable[[ToolCalls | AssistantMessage], Iterable[Message]]
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Chat:
    """Each conversation, an example too, opens with its own APIs. Given one list for all, SmolLM2 made up API names
    on most steps, as the example seemed to do. It also leaves every request the same beginning, for prompt caches."""

    def __init__(self, template: Template, examples: int) -> None:
        self.template, self.examples = template, examples
        self._openings = lru_cache(256)(self._opening_for)
        self._worked = lru_cache(16)(self._worked_for)

    def messages(self, observation: Observation, write: _Write) -> list[Message]:
        """The messages for a view; `write` gives those of one of the assistant's turns, results included."""
        clock = (
            f"It is now {_WEEKDAYS[now.weekday()]}, {now.isoformat(' ', 'minutes')}."
            if (now := observation.now)
            else ""
        )
        system = "\n\n".join(filter(None, [self._opening(observation)[0], observation.guidance, clock]))
        messages: list[Message] = [{"role": "system", "content": system}]
        cued = observation.wants != "either"
        search = _Offer([each for each in observation.tools if each.name == SEARCH])
        native = self.template.syntax == "native"
        worked = self._worked_for if native else self._worked  # native calls take new ids from `write` in each request
        messages += map(dict, worked(search, observation.year, write, cued and not native))
        messages += self._shown(observation.samples, observation.year, write, cued and not native)
        messages += self._conversation(observation, write, cued=False)
        if cued:
            messages.append(self._cue(observation.wants, (*observation.tools, *observation.found)))
        return [sendable(message) for message in _alternating(messages)]

    def _worked_for(self, search: "_Offer", year: int | None, write: _Write, cued: bool) -> list[Message]:
        return list(self._shown(worked_examples(self.examples, next(iter(search.tools), None)), year, write, cued))

    def _shown(self, examples: Iterable[Observation], year: int | None, write: _Write, cued: bool) -> Iterator[Message]:
        for example in examples:
            yield from self._conversation(replace(example, year=year), write, cued)

    def _conversation(self, observation: Observation, write: _Write, cued: bool) -> Iterator[Message]:
        """With `cued`, each of the assistant's turns follows its cue, which shows what a cue asks for."""
        yield {"role": "user", "content": self._opening(observation)[1]}
        for at, turn in enumerate(with_thoughts(observation.history)):
            match turn:
                case UserTurn():
                    yield {"role": "user", "content": turn.text}
                case ParseError():
                    yield {"role": "assistant", "content": turn.text[:KEPT]}
                    yield {"role": "user", "content": self.template.unreadable(turn.reason)}
                case _:
                    if cued:
                        known = (*observation.tools, *observation.found) if at > 1 else observation.tools
                        yield self._cue("call" if isinstance(turn, ToolCalls) else "reply", known)
                    yield from write(shortened(turn))

    def _cue(self, wants: str, tools: Sequence[Tool]) -> Message:
        return {"role": "user", "content": self.template.cue(wants, tools)}

    def _opening(self, observation: Observation) -> tuple[str, str]:
        """The system message, and the list of APIs."""
        return self._openings(_Offer(observation.tools), observation.year, self.examples + len(observation.samples))

    def _opening_for(self, offer: "_Offer", year: int | None, examples: int) -> tuple[str, str]:
        return self.template.system(offer.tools, year, examples), self.template.apis(offer.tools)


class _Offer:
    """Tools as a cache's key. Their schemas cannot be hashed, and are slow to compare, so this goes by identity."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools, self._ids = tools, tuple(map(id, tools))

    def __hash__(self) -> int:
        return hash(self._ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Offer) and self._ids == other._ids


def sendable(value: Any) -> Any:
    """Half a surrogate pair, which a model can write as an escape, could not be encoded in any later request."""
    if isinstance(value, str):
        return sanitize_text(value)
    if isinstance(value, dict):
        return {sendable(key): sendable(item) for key, item in value.items()}
    return [sendable(item) for item in value] if isinstance(value, list) else value


def _alternating(messages: list[Message]) -> list[Message]:
    """Chat templates refuse two text turns in a row from one role, and Anthropic refuses empty text."""
    merged: list[Message] = []
    for message in messages:
        plain = message.keys() == {"role", "content"}
        if plain and not message["content"].strip():
            continue
        if plain and merged and merged[-1]["role"] == message["role"] and merged[-1].keys() == message.keys():
            merged[-1] = {"role": message["role"], "content": f"{merged[-1]['content']}\n\n{message['content']}"}
        else:
            merged.append(message)
    return merged
