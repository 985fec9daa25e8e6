"""A run's wrong steps, grouped by what they share. No model is asked.

Each wrong step gives clues: statements that are true of it. `calls`, `values`, `dates`, `replies` and `copies` find
them, and `grouping` gives each step the clue that it shares with the most others.
"""

from collections.abc import Sequence

from goldcall.dialogues import Attempt, Episode
from goldcall.store import JournalIndex

from ...runs.stored import StoredRun
from ...scoring.checks import FAILED_CHECK
from ...settings import review_basis
from ...suite import Dataset, Suite
from ..analysis import ERROR_CLASSES
from ..steps import logged_episodes
from .calls import call_clues
from .clues import Clue, Strength, Suggestion, WrongStep
from .copies import copy_clues
from .grouping import OTHER, Cause, StepId, describe_cause, group_steps
from .replies import reply_clues

__all__ = ["Cause", "CauseFinder", "StepId", "Suggestion", "cause_of", "explain_step", "find_causes"]


class CauseFinder:
    """Takes a run's episodes in any order, and keeps only the clues of their wrong steps."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._clues: dict[StepId, list[Clue]] = {}

    def add(self, episode: Episode) -> None:
        for attempt in episode.attempts:
            if attempt.verdict.counted_error:
                step = StepId(episode.dialogue.id, attempt.step, episode.repeat)
                self._clues[step] = _find_clues(self._dataset, episode, attempt)

    def causes(self) -> list[Cause]:
        """Largest first, each with its steps in the suite's order."""
        positions = {dialogue.id: index for index, dialogue in enumerate(self._dataset.dialogues)}
        steps = sorted(self._clues, key=lambda step: (positions[step.dialogue], step.repeat, step.step))
        return group_steps({step: self._clues[step] for step in steps})


def find_causes(run: StoredRun, index: JournalIndex | None = None) -> list[Cause]:
    """A batch's causes by the verdicts that it logged. Nothing is re-scored, and few right steps are read.

    A session has none, since it may mix models and prompts. `Report.causes` goes by today's verdicts.
    """
    if run.header.kind != "batch":
        return []
    index, basis = index or JournalIndex(run.path), review_basis(run.settings)
    wrong = [step for step in index.steps if index.settle(step, basis).status == "wrong"]
    failed = {(step.repeat, step.dialogue) for step in wrong}
    if run.settings.mode == "free" or run.settings.judge:  # a history or a review needs the whole episode
        wrong = [step for step in index.steps if (step.repeat, step.dialogue) in failed]
    finder = CauseFinder(run.dataset)
    for episode in logged_episodes(run, index, wrong):
        finder.add(episode)
    return finder.causes()


def explain_step(suite: Suite, episode: Episode, attempt: Attempt) -> Cause | None:
    """The cause that one of an episode's steps shows by itself, if it shows one."""
    if not attempt.verdict.counted_error:
        return None
    clues = _find_clues(suite.dataset, episode, attempt)
    evident = [clue for clue in clues if clue.strength <= Strength.BROAD and clue.strength != Strength.PATTERN]
    if not evident:
        return None
    step = StepId(episode.dialogue.id, attempt.step, episode.repeat)
    return describe_cause({step: min(evident, key=lambda clue: clue.strength)})


def cause_of(causes: Sequence[Cause], step: StepId) -> Cause | None:
    return next((cause for cause in causes if step in cause.steps), None)


def _find_clues(dataset: Dataset, episode: Episode, attempt: Attempt) -> list[Clue]:
    step, verdict = WrongStep(episode, attempt, dataset.toolsets[episode.dialogue.toolset].apis), attempt.verdict
    if verdict.error_class == FAILED_CHECK:
        return [Clue(verdict.cause, Strength.ROOT)]
    clues = [*copy_clues(step), *(call_clues(step, step.call) if step.call else reply_clues(step))]
    if verdict.cause:  # only a definite mistake of the model's can outweigh it
        clues = [Clue(verdict.cause, Strength.SCORER), *(clue for clue in clues if clue.strength < Strength.BROAD)]
    meaning = ERROR_CLASSES.get(verdict.error_class or "", verdict.error_class)
    return [*clues, Clue(f"{OTHER}{meaning}", Strength.CLASS)]
