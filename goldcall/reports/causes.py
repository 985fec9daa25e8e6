"""A run's wrong steps, grouped by what they share."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from goldcall.dialogues import Attempt, Episode
from goldcall.store import JournalIndex

from ..runs.stored import StoredRun
from ..suite import Suite
from .steps import step_reference


class StepId(NamedTuple):
    """Steps and repeats count from 0, as in `Attempt.step`, `Episode.repeat` and `StepSummary`."""

    dialogue: str
    step: int
    repeat: int = 0

    @property
    def ref(self) -> str:
        return step_reference(self.dialogue, self.step + 1, self.repeat + 1)


class Suggestion(Struct, frozen=True):
    text: str
    instruction: str = ""
    settings: dict[str, Any] = {}


class Cause(Struct, frozen=True):
    text: str
    steps: tuple[StepId, ...]
    suggestion: Suggestion | None = None

    @property
    def count(self) -> int:
        return len(self.steps)


def find_causes(run: StoredRun, index: JournalIndex | None = None) -> list[Cause]:
    """Largest first, by the verdicts that were logged."""
    by_class = defaultdict(list)
    for step in (index or JournalIndex(run.path)).steps:
        if step.error_class:
            by_class[step.error_class].append(StepId(step.dialogue, step.step, step.repeat))
    return sorted((Cause(text, tuple(steps)) for text, steps in by_class.items()), key=lambda cause: -cause.count)


def explain_step(suite: Suite, episode: Episode, attempt: Attempt) -> Cause | None:
    """The cause that one step shows by itself, if it shows one."""
    return None


def cause_of(causes: Sequence[Cause], step: StepId) -> Cause | None:
    return next((cause for cause in causes if step in cause.steps), None)
