"""The layout that text and native formats share: a system message, the examples, the history and a cue."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import SEARCH, Act, Garbled, Say, Tool, User

from ..view import View
from .examples import worked_examples
from .format import with_thoughts
from .template import Template

Message = dict[str, Any]
_Write = Callable[[Act | Say], Iterable[Message]]
_MAX_ECHO = 2000
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Chat:
    """Each conversation, an example too, opens with its own APIs. Given one list for all, SmolLM2 made up API names
    on most steps, as the example seemed to do. It also leaves every request the same beginning, for prompt caches."""

    def __init__(self, template: Template, examples: int) -> None:
        self.template, self.examples = template, examples
        self._openings: dict[tuple[object, ...], tuple[tuple[Tool, ...], str, str]] = {}
        self._worked: dict[tuple[object, ...], tuple[Tool | None, list[Message]]] = {}

    def messages(self, view: View, write: _Write) -> list[Message]:
        """The messages for a view; `write` gives those of one of the assistant's turns, results included."""
        clock = f"It is now {_WEEKDAYS[now.weekday()]}, {now.isoformat(' ', 'minutes')}." if (now := view.now) else ""
        system = "\n\n".join(filter(None, [self._opening(view)[0], view.guidance, clock]))
        messages: list[Message] = [{"role": "system", "content": system}]
        cued = view.wants != "either"
        search = next((each for each in view.tools if each.name == SEARCH), None)
        key, native = (view.year, cued, id(search)), self.template.syntax == "native"
        if native or key not in self._worked:  # native calls take their ids from `write`, anew in each request
            shown = self._shown(worked_examples(self.examples, search), view, write, cued and not native)
            self._worked[key] = (search, list(shown))  # it keeps `search` alive, as `_opening` does its tools
        messages += [*map(dict, self._worked[key][1]), *self._shown(view.samples, view, write, cued and not native)]
        messages += self._conversation(view, write, cued=False)
        if cued:
            messages.append(self._cue(view.wants, (*view.tools, *view.found)))
        return [_sendable(message) for message in _alternating(messages)]

    def _shown(self, examples: Sequence[View], view: View, write: _Write, cued: bool) -> Iterator[Message]:
        for example in examples:
            yield from self._conversation(replace(example, year=view.year), write, cued)

    def _conversation(self, view: View, write: _Write, cued: bool) -> Iterator[Message]:
        """With `cued`, each of the assistant's turns follows its cue, which shows what a cue asks for."""
        yield {"role": "user", "content": self._opening(view)[1]}
        for at, turn in enumerate(with_thoughts(view.history)):
            match turn:
                case User():
                    yield {"role": "user", "content": turn.text}
                case Garbled():
                    yield {"role": "assistant", "content": turn.text[:_MAX_ECHO]}
                    yield {"role": "user", "content": self.template.unreadable(turn.reason)}
                case _:
                    if cued:
                        known = (*view.tools, *view.found) if at > 1 else view.tools
                        yield self._cue("call" if isinstance(turn, Act) else "reply", known)
                    yield from write(turn)

    def _cue(self, wants: str, tools: Sequence[Tool]) -> Message:
        return {"role": "user", "content": self.template.cue(wants, tools)}

    def _opening(self, view: View) -> tuple[str, str]:
        """The system message, and the list of APIs."""
        examples = self.examples + len(view.samples)
        key = (view.year, examples, *map(id, view.tools))
        if key not in self._openings:  # the entry keeps its tools alive, so that their ids stay theirs
            system = self.template.system(view.tools, view.year, examples)
            self._openings[key] = (view.tools, system, self.template.apis(view.tools))
        return self._openings[key][1:]


def _sendable(value: Any) -> Any:
    """Half a surrogate pair, which a model can write as an escape, could not be encoded in any later request."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {key: _sendable(item) for key, item in value.items()}
    return [_sendable(item) for item in value] if isinstance(value, list) else value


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
