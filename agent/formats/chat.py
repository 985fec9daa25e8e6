"""The layout that text and native formats share: a system message, the examples, the history and a cue."""

from collections.abc import Callable, Iterable
from typing import Any

from goldcall.dialogues import SEARCH, Act, Garbled, Say, Tool, User

from ..view import View
from .examples import worked_examples
from .format import with_thoughts
from .template import Template

Message = dict[str, Any]
_MAX_ECHO = 2000


class Chat:
    def __init__(self, template: Template, examples: int) -> None:
        self.template, self.examples = template, examples
        self._systems: dict[tuple[object, ...], tuple[tuple[Tool, ...], str]] = {}

    def messages(self, view: View, write: Callable[[Act | Say], Iterable[Message]]) -> list[Message]:
        """The messages for a view; `write` gives those of one of the assistant's turns, results included."""
        messages: list[Message] = [{"role": "system", "content": self._system(view)}]
        examples = worked_examples(self.examples, any(tool.name == SEARCH for tool in view.tools))
        for turn in with_thoughts((*examples, *view.history)):
            match turn:
                case User():
                    messages.append({"role": "user", "content": turn.text})
                case Garbled():
                    messages.append({"role": "assistant", "content": turn.text[:_MAX_ECHO]})
                    messages.append({"role": "user", "content": self.template.unreadable(turn.reason)})
                case _:
                    messages += write(turn)
        if view.wants != "either":
            messages.append({"role": "user", "content": self.template.cue(view.wants)})
        return [_sendable(message) for message in _alternating(messages)]

    def _system(self, view: View) -> str:
        key = (view.year, *map(id, view.tools))
        if key not in self._systems:  # the entry keeps its tools alive, so that their ids stay theirs
            self._systems[key] = (view.tools, self.template.system(view.tools, view.year, self.examples))
        return self._systems[key][1]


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
