"""What the checks on a wrong step are given, and what they find."""

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct

from goldcall.agent import call_results, history
from goldcall.apis import Api
from goldcall.dialogues import SEARCH, Attempt, Call, Episode, ToolCalls, Turn, UserTurn, redact_text

from ...scoring.calls import episode_before

MAX_TEXT = 30_000
"""No check reads more of a reply than this many characters."""
_MAX_QUOTED = 40
_WORD = re.compile(r"[^\W_]+")


class Suggestion(Struct, frozen=True):
    """An edit that may remove a cause. With neither an instruction nor settings, it is only advice."""

    text: str
    instruction: str = ""
    """A sentence to add to the system prompt. It never holds a gold value."""
    settings: dict[str, Any] = {}
    """New values for fields of `Settings`."""


def instruct(instruction: str) -> Suggestion:
    return Suggestion(f'Add to the system prompt: "{instruction}"', instruction)


class Strength(IntEnum):
    """How much a clue says, the most first."""

    ROOT = 0
    """It explains the step, whatever else the step shows."""
    SCORER = 1
    """The suite's scorer gave it."""
    EXACT = 2
    """A known kind of mistake that one step is enough to show."""
    PATTERN = 3
    """In one step it could be chance, so it counts only where it recurs."""
    BROAD = 4
    """True of the step, but several mistakes could be behind it."""
    SHAPE = 5
    """A likeness of the values that takes several steps to believe."""
    WEAK = 6
    """Something that steps have in common, for those that nothing explains."""
    CLASS = 7


class Clue(NamedTuple):
    """One thing that is true of a wrong step. Steps share a clue if its text is the same."""

    text: str
    strength: Strength
    suggestion: Suggestion | None = None
    subject: str = ""
    """The parameter, tool or quotation that it is about in this step."""
    case: Hashable = None
    """A pattern recurs only if this differs, as gold's value does. By default it is the dialogue."""
    names_subject: bool = False
    """Its text has the subject, which a cause then need not list."""


@dataclass
class WrongStep:
    episode: Episode
    attempt: Attempt
    apis: Mapping[str, Api]

    @cached_property
    def history(self) -> tuple[Turn, ...]:
        return history(episode_before(self.episode, self.attempt.step))

    @cached_property
    def gold(self) -> Call | None:
        calls, index = self.episode.dialogue.calls, self.attempt.verdict.gold
        return calls[index] if index is not None and index < len(calls) else None

    @cached_property
    def call(self) -> Call | None:
        """Of the turn's calls, the one that the verdict is about."""
        turn, verdict = self.attempt.turn, self.attempt.verdict
        if not isinstance(turn, ToolCalls):
            return None

        def rank(call: Call) -> tuple[bool, ...]:
            has_gold_name = self.gold is not None and call.name == self.gold.name
            if verdict.differences:
                return has_gold_name, all(call.arguments.get(one.argument) == one.given for one in verdict.differences)
            return call.name in verdict.reason, call.name not in self.apis, not has_gold_name

        return max(turn.calls, key=rank, default=None)

    @cached_property
    def user_texts(self) -> list[str]:
        return [turn.text for turn in self.history if isinstance(turn, UserTurn)]

    @cached_property
    def conversation(self) -> str:
        """What the user and the successful calls have said, as `spaced_words`. A search shows only descriptions."""
        values = [
            [call.arguments, result.output]
            for call, result in call_results(self.history)
            if result.error is None and call.name != SEARCH
        ]
        return spaced_words(" ".join([*self.user_texts, *map(str, leaves(values))]))


def leaves(value: Any) -> Iterator[Any]:
    """The texts and numbers in a JSON value."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value is not None:
        yield value


def split_words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def spaced_words(text: str) -> str:
    """A text's words with a space on both sides of each, so that `in` matches only whole words."""
    return f" {' '.join(split_words(text))} "


def quote(value: Any, limit: int = _MAX_QUOTED) -> str:
    text = re.sub(r"\s", " ", redact_text(str(value)))  # before it is cut, since half of a key would not be found
    return f"“{text if len(text) <= limit else text[: limit - 1] + '…'}”"
