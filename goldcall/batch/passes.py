"""pass@k and pass^k: whether a call, or a whole dialogue, is right in any or in all of a run's k repeats."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..scoring.marks import SampleScore


@dataclass(slots=True)
class _Tries:
    marks: list[SampleScore]
    right: list[int]
    count: int = 0


class Passes:
    """A dialogue counts once all its repeats are whole, so k is the same for every mark."""

    def __init__(self, repeats: int, rules: str | None, headline: str = "accuracy") -> None:
        self._k, self._rules = repeats, rules
        self._prefixes = {headline: "", "dialogue_accuracy": "dialogue_"}
        self._tries: dict[str, _Tries] = {}

    def add(self, dialogue: str, marks: Iterable[SampleScore]) -> list[SampleScore]:
        """Take a whole episode's marks, which come in the order of the gold calls. The last repeat gives new ones."""
        if self._k == 1:
            return []
        own = [mark for mark in marks if mark.metric in self._prefixes and mark.rules == self._rules]
        tries = self._tries.setdefault(dialogue, _Tries(own, [0] * len(own)))
        if len(own) != len(tries.marks):  # a repeat that a judge left unscored: the dialogue never has k of them
            return []
        tries.right = [count + (mark.value == 1) for count, mark in zip(tries.right, own, strict=True)]
        tries.count += 1
        if tries.count < self._k:
            return []
        del self._tries[dialogue]
        return [
            SampleScore(f"{self._prefixes[mark.metric]}pass{sign}{self._k}", passed, self._rules, groups=mark.groups)
            for mark, right in zip(tries.marks, tries.right, strict=True)
            for sign, passed in (("@", right > 0), ("^", right == self._k))
        ]
