"""Finding near-duplicates among dialogues, by what the user says and by what is called."""

import json
import math
from collections import defaultdict

from goldcall.apis import words
from goldcall.dialogues import SEARCH, Dialogue, UserTurn

_ALIKE = 0.7
"""Shared words over all words."""
_QUOTED = 8
"""A text of so many words is also matched by one that holds them all."""


class Likeness:
    """An inverted index. All numbers count as one word, so that changing an amount makes no new request."""

    def __init__(self) -> None:
        self._texts: list[tuple[str, set[str]]] = []
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        self._quotable: defaultdict[str, list[int]] = defaultdict(list)
        """Each long text under one of its terms, since a text that holds them all holds that one."""
        self._calls: dict[str, str] = {}

    def add(self, label: str, dialogue: Dialogue) -> None:
        for text in _texts(dialogue):
            terms = _terms(text)
            if len(terms) >= _QUOTED:
                self._quotable[self._rarest_first(terms)[0]].append(len(self._texts))
            for term in terms:
                self._postings[term].append(len(self._texts))
            self._texts.append((label, terms))
        if calls := _calls(dialogue):
            self._calls.setdefault(calls, label)

    def like(self, dialogue: Dialogue) -> str | None:
        """How it resembles one that was added, as a sentence."""
        if label := self._calls.get(_calls(dialogue)):
            return f"It makes the same calls as {label}."
        for terms in map(_terms, _texts(dialogue)):
            for number in sorted(self._candidates(terms)):
                label, others = self._texts[number]
                shared = len(terms & others)
                if shared >= _ALIKE * (len(terms) + len(others) - shared) or shared == len(others) >= _QUOTED:
                    return f"The user says much the same as in {label}."
        return None

    def _candidates(self, terms: set[str]) -> set[int]:
        """A text that is alike lacks few of the terms, so it has one of the rarest, and common ones need no look."""
        may_lack = len(terms) - math.ceil(_ALIKE * len(terms))
        alike = (self._postings.get(term, ()) for term in self._rarest_first(terms)[: may_lack + 1])
        return set().union(*alike, *(self._quotable.get(term, ()) for term in terms))

    def _rarest_first(self, terms: set[str]) -> list[str]:
        return sorted(terms, key=lambda term: len(self._postings.get(term, ())))


def _texts(dialogue: Dialogue) -> list[str]:
    """The opening, and all that the user says. A later turn alone is often just a password or a thank-you."""
    said = [turn.text for turn in dialogue.turns if isinstance(turn, UserTurn)]
    return list(dict.fromkeys([*said[:1], " ".join(said)]))


def _terms(text: str) -> set[str]:
    return {"0" if word.isdigit() else word for word in words(text)} or {text.strip().casefold()}


def _calls(dialogue: Dialogue) -> str:
    """Empty where no call has arguments: such calls are the same whatever was asked."""
    calls = [(call.name, call.arguments) for call in dialogue.calls if call.name != SEARCH]
    if not any(arguments for _, arguments in calls):
        return ""
    return json.dumps(calls, sort_keys=True, ensure_ascii=False, default=str).casefold()
