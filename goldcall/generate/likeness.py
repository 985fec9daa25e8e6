"""Finding near-duplicates among dialogues, by what the user says and by what is called."""

import json
from collections import Counter, defaultdict

from goldcall.apis import words
from goldcall.dialogues import SEARCH, Dialogue, User

_ALIKE = 0.7
"""Shared words over all words."""
_QUOTED = 8
"""A text of so many words is also matched by one that holds them all."""


class Likeness:
    """An inverted index. All numbers count as one word, so that changing an amount makes no new request."""

    def __init__(self) -> None:
        self._texts: list[tuple[str, int]] = []
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        self._calls: dict[str, str] = {}

    def add(self, label: str, dialogue: Dialogue) -> None:
        for text in _texts(dialogue):
            terms = _terms(text)
            for term in terms:
                self._postings[term].append(len(self._texts))
            self._texts.append((label, len(terms)))
        if calls := _calls(dialogue):
            self._calls.setdefault(calls, label)

    def like(self, dialogue: Dialogue) -> str | None:
        """How it resembles one that was added, as a sentence."""
        if label := self._calls.get(_calls(dialogue)):
            return f"It makes the same calls as {label}."
        for text in _texts(dialogue):
            terms = _terms(text)
            counts = Counter(number for term in sorted(terms) for number in self._postings.get(term, ()))
            for number, shared in counts.items():
                label, size = self._texts[number]
                if shared >= _ALIKE * (len(terms) + size - shared) or shared == size >= _QUOTED:
                    return f"The user says much the same as in {label}."
        return None


def _texts(dialogue: Dialogue) -> list[str]:
    """The opening, and all that the user says. A later turn alone is often just a password or a thank-you."""
    said = [turn.text for turn in dialogue.turns if isinstance(turn, User)]
    return list(dict.fromkeys([*said[:1], " ".join(said)]))


def _terms(text: str) -> set[str]:
    return {"0" if word.isdigit() else word for word in words(text)} or {text.strip().casefold()}


def _calls(dialogue: Dialogue) -> str:
    """Empty where no call has arguments: such calls are the same whatever was asked."""
    calls = [(call.name, call.arguments) for call in dialogue.calls if call.name != SEARCH]
    if not any(arguments for _, arguments in calls):
        return ""
    return json.dumps(calls, sort_keys=True, ensure_ascii=False, default=str).casefold()
