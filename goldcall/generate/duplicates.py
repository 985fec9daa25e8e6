"""Near-duplicate detection among dialogues, and decontamination against the evaluation suites."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from goldcall.apis import tokenize_text
from goldcall.dialogues import SEARCH, Dialogue, UserError, UserTurn

from ..selection import open_dataset
from ..settings import Settings
from ..suite import Dataset
from ..suites import benchmarks

_MIN_JACCARD = 0.7
_MIN_QUOTED_TERMS = 8
"""A text with this many terms is also matched by any text that contains them all."""


class NearDuplicateIndex:
    """An inverted index of dialogues, by what the user says and by the calls that are made."""

    def __init__(self) -> None:
        self._texts: list[tuple[str, set[str]]] = []
        """The label and terms of each text. The two indexes below hold positions in this list."""
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        self._long_texts: defaultdict[str, list[int]] = defaultdict(list)
        """Each is listed under only one of its terms, since a text that contains them all contains that one."""
        self._labels_by_calls: dict[str, str] = {}

    def add(self, label: str, dialogue: Dialogue) -> None:
        for terms in map(_terms, _user_texts(dialogue)):
            position = len(self._texts)
            if len(terms) >= _MIN_QUOTED_TERMS:
                self._long_texts[self._rarest_first(terms)[0]].append(position)
            for term in terms:
                self._postings[term].append(position)
            self._texts.append((label, terms))
        if calls := _calls_key(dialogue):
            self._labels_by_calls.setdefault(calls, label)

    def find(self, dialogue: Dialogue) -> str | None:
        """Return a sentence that names a near-duplicate of the dialogue, or None if the index has none."""
        if label := self._labels_by_calls.get(_calls_key(dialogue)):
            return f"It makes the same calls as {label}."
        for terms in map(_terms, _user_texts(dialogue)):
            for position in sorted(self._candidates(terms)):
                label, other = self._texts[position]
                shared = len(terms & other)
                similar = shared >= _MIN_JACCARD * (len(terms) + len(other) - shared)
                if similar or shared == len(other) >= _MIN_QUOTED_TERMS:
                    return f"The user says much the same as in {label}."
        return None

    def _candidates(self, terms: set[str]) -> set[int]:
        """Apply a prefix filter: a similar text lacks few of the terms, so it must have one of the rarest."""
        may_lack = len(terms) - math.ceil(_MIN_JACCARD * len(terms))
        similar = (self._postings.get(term, ()) for term in self._rarest_first(terms)[: may_lack + 1])
        return set().union(*similar, *(self._long_texts.get(term, ()) for term in terms))

    def _rarest_first(self, terms: set[str]) -> list[str]:
        return sorted(terms, key=lambda term: len(self._postings.get(term, ())))


def _user_texts(dialogue: Dialogue) -> list[str]:
    """Return the first user message, and all of them joined. A later one alone is often a password or a thank-you."""
    messages = [turn.text for turn in dialogue.turns if isinstance(turn, UserTurn)]
    return list(dict.fromkeys([*messages[:1], " ".join(messages)]))


def _terms(text: str) -> set[str]:
    """All numbers count as one term, so that changing an amount does not make a request new."""
    return {"0" if word.isdigit() else word for word in tokenize_text(text)} or {text.strip().casefold()}


def _calls_key(dialogue: Dialogue) -> str:
    """The key is empty if no call has arguments, since such calls are the same whatever the user asked."""
    calls = [(call.name, call.arguments) for call in dialogue.calls if call.name != SEARCH]
    if not any(arguments for _, arguments in calls):
        return ""
    return json.dumps(calls, sort_keys=True, ensure_ascii=False, default=str).casefold()


class EvaluationIndex:
    """The dialogues and tool names of the evaluation suites, which training data must not overlap.

    It covers every built-in suite whose files are on this machine, and those in `avoid`, each written as SUITE or
    SUITE=DATA. `data` is a folder that may hold the files of any one public benchmark.
    """

    def __init__(self, avoid: Iterable[str] = (), data: str | None = None) -> None:
        self.dialogues = NearDuplicateIndex()
        self.suites: list[str] = []
        self._suites_by_tool = {normalize_name(SEARCH): "API Search"}
        for spec in avoid:
            name, _, folder = spec.partition("=")
            settings = Settings(suite=name, data=folder or None) if name in benchmarks() else Settings(suite=spec)
            self.add(open_dataset(settings))
        for name, benchmark in benchmarks().items():
            for location in (data, None) if data and benchmark.public else (None,):
                with suppress(UserError):
                    if name not in self.suites:
                        self.add(open_dataset(Settings(suite=name, data=location)))

    @property
    def missing_suites(self) -> list[str]:
        return [name for name in benchmarks() if name not in self.suites]

    def add(self, dataset: Dataset) -> None:
        if dataset.name not in self.suites:
            self.suites.append(dataset.name)
        for dialogue in dataset.dialogues:
            self.dialogues.add(f"{dialogue.id} of {dataset.name}", dialogue)
        for toolset in dataset.toolsets.values():
            for name in toolset.apis:
                self._suites_by_tool.setdefault(normalize_name(name), dataset.name)

    def suite_with_tool(self, name: str) -> str | None:
        """Return the suite that has a tool of this name, ignoring case and punctuation."""
        return self._suites_by_tool.get(normalize_name(name))


def normalize_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()
