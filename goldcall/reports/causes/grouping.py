"""Choosing one clue for each wrong step, so that few causes explain many steps."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from ..steps import step_reference
from .clues import Clue, Strength, Suggestion, instruct

OTHER = "Other: "
_ROUNDS = (
    {Strength.ROOT},
    {Strength.SCORER, Strength.EXACT, Strength.PATTERN, Strength.BROAD, Strength.SHAPE},
    {Strength.WEAK},
    {Strength.CLASS},
)
"""Within a round, the clue that the most steps share goes first. Later rounds get the steps that are left."""
_MIN_CASES = {Strength.PATTERN: 2, Strength.SHAPE: 4, Strength.WEAK: 3}
_MIN_SHARE = 0.25
"""Of the steps that are wrong in the same parameters, the share below which a pattern is put down to chance."""
_BEYOND_CHANCE = 8  # cases
_MIN_EXPLAINED = 0.9
_MAX_LISTED = 3


class StepId(NamedTuple):
    """Steps and repeats count from 0, as in `Attempt.step` and `Episode.repeat`."""

    dialogue: str
    step: int
    repeat: int = 0

    @property
    def ref(self) -> str:
        return step_reference(self.dialogue, self.step + 1, self.repeat + 1)


class Cause(Struct, frozen=True):
    text: str
    """It may quote the model, so never render it as markup."""
    steps: tuple[StepId, ...]
    suggestion: Suggestion | None = None

    @property
    def count(self) -> int:
        return len(self.steps)

    @property
    def is_known(self) -> bool:
        """False for the steps that share only their error class."""
        return not self.text.startswith(OTHER)

    def to_json(self) -> dict[str, Any]:
        steps, suggestion = [step.ref for step in self.steps], self.suggestion and self.suggestion.text
        return {"cause": self.text, "count": self.count, "steps": steps, "suggestion": suggestion}


_Group = dict[StepId, Clue]
"""The steps that share a clue and have no cause yet."""


def group_steps(clues: Mapping[StepId, Iterable[Clue]]) -> list[Cause]:
    """The causes, largest first. Each keeps the order of its steps. Every step needs a clue of strength `CLASS`."""
    grouping = _Grouping(clues)
    causes = [cause for strengths in _ROUNDS for cause in grouping.take_causes(strengths)]
    return sorted(causes, key=lambda cause: -cause.count)


class _Grouping:
    def __init__(self, clues: Mapping[StepId, Iterable[Clue]]) -> None:
        self._clues = clues
        self._groups: dict[str, _Group] = defaultdict(dict)
        self._by_subject: dict[str, set[StepId]] = defaultdict(set)
        for step, step_clues in clues.items():
            for clue in step_clues:
                self._groups[clue.text].setdefault(step, clue)
                self._by_subject[clue.subject].add(step)

    def take_causes(self, strengths: set[Strength]) -> Iterator[Cause]:
        groups = [group for group in self._groups.values() if _recurs(group) and _strength(group) in strengths]
        while groups := sorted(filter(None, groups), key=lambda group: (-len(group), _strength(group))):
            largest = next(filter(self._is_evidence, groups), None)
            if largest is None:
                return
            chosen = self._narrow(largest, groups) if _strength(largest) == Strength.BROAD else largest
            yield describe_cause(chosen)
            self._remove(list(chosen))

    def _is_evidence(self, group: _Group) -> bool:
        if not _recurs(group):
            return False
        if _strength(group) not in (Strength.PATTERN, Strength.SHAPE) or _count_cases(group) >= _BEYOND_CHANCE:
            return True
        # Among many wrong dates, a few are bound to be off by the same amount.
        rivals = set[StepId]().union(*(self._by_subject[subject] for subject in _subjects(group) if subject))
        return len(group) >= _MIN_SHARE * len(rivals)

    def _narrow(self, broad: _Group, groups: list[_Group]) -> _Group:
        """If a few sharper clues, each about subjects of its own, explain a broad one's steps, the largest of those."""
        parts: list[_Group] = []
        left, subjects = set(broad), set[str]()
        for group in groups:
            if _strength(group) >= Strength.BROAD or len(group) < _MIN_SHARE * len(broad):
                continue
            shared = left & group.keys()
            own = {broad[step].subject for step in shared} - {""}
            if len(shared) >= _MIN_SHARE * len(broad) and not own & subjects and self._is_evidence(group):
                parts.append(group)
                left -= shared
                subjects |= own
        return parts[0] if 1 - len(left) / len(broad) >= _MIN_EXPLAINED else broad

    def _remove(self, steps: list[StepId]) -> None:
        for step in steps:
            for clue in self._clues[step]:
                self._groups[clue.text].pop(step, None)
                self._by_subject[clue.subject].discard(step)


def _strength(group: _Group) -> Strength:
    return next(iter(group.values())).strength


def _subjects(group: _Group) -> Counter[str]:
    return Counter(clue.subject for clue in group.values())


def _count_cases(group: _Group) -> int:
    return len({step.dialogue if clue.case is None else clue.case for step, clue in group.items()})


def _recurs(group: _Group) -> bool:
    """Whether it has as many different cases as its strength needs. The repeats of one step are one case."""
    return bool(group) and _count_cases(group) >= _MIN_CASES.get(_strength(group), 1)


def describe_cause(group: _Group) -> Cause:
    first = next(iter(group.values()))
    text, subjects = first.text, [subject for subject, _ in _subjects(group).most_common() if subject]
    if subjects and not first.names_subject:
        more = f" and {len(subjects) - _MAX_LISTED} more" if len(subjects) > _MAX_LISTED else ""
        text += f" ({', '.join(subjects[:_MAX_LISTED])}{more})"
    return Cause(text, tuple(group), _merge_suggestions([clue.suggestion for clue in group.values()]))


def _merge_suggestions(found: list[Suggestion | None]) -> Suggestion | None:
    """Steps of one cause may need different instructions, as dates and timestamps do."""
    suggestions = [suggestion for suggestion in found if suggestion]
    instructions = Counter(suggestion.instruction for suggestion in suggestions if suggestion.instruction)
    if instructions:
        return instruct(" ".join(instruction for instruction, _ in instructions.most_common(_MAX_LISTED)))
    return suggestions[0] if suggestions else None
