"""Turning a run's attempts into its summary."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from goldcall.agent import Format
from goldcall.dialogues import Act, Attempt, Consultation, Episode, Usage
from goldcall.store import Assessed, Consulted

from ..agents import FUNCTION
from ..reports.retrieval import search_report
from ..reports.summary import Steps, Summary
from ..reports.wording import edit_outcome
from ..scoring.fabrication import STOPPED
from ..scoring.judged import with_means
from ..scoring.scoreboard import Scoreboard
from ..scoring.tables import nested
from ..settings import Settings
from ..strategies import plan_notes
from ..suites import Suite
from .assembly import Assembly
from .passes import Passes

CACHED = "Taken from the cache, at no cost."
"""The note on a reply that no request was made for."""
SAME_REPEATS = "At temperature 0 the repeats will mostly agree. Raise --temperature to sample."


class Tally:
    def __init__(self, suite: Suite, settings: Settings, format: Format) -> None:
        self.suite, self.settings, self.format = suite, settings, format
        self.assembly = Assembly(suite, settings, format)
        self.answered = 0
        self.spent = 0.0
        """The dollars that are known to be spent. `usage.cost` is None as soon as one answer has no price."""
        self._dialogues = list(self.assembly.dialogues.values())
        self._requests = settings.repeats * sum(len(dialogue.steps) for dialogue in self._dialogues)
        self._input_tokens = self._output_tokens = self._unpriced = 0
        self._board = Scoreboard()
        self._passes = Passes(settings.repeats, suite.rules, suite.metric)
        self._errors: Counter[str] = Counter()
        self._notes: Counter[str] = Counter()
        self._cells: Counter[tuple[str, str, str]] = Counter()
        self._closed = False

    @property
    def progress(self) -> tuple[int, int]:
        """Done and total: requests if teacher-forced, else dialogues, whose length nobody knows beforehand."""
        if self.settings.mode == "free":
            return self.assembly.whole, self.settings.repeats * len(self._dialogues)
        return self.answered, self._requests

    @property
    def accuracy(self) -> float | None:
        """Over the dialogues that are whole so far; None in a suite that has no overall score."""
        return self._board.mean(self.suite.metric, self.suite.rules) if self.suite.overall else None

    @property
    def usage(self) -> Usage:
        # Rounded, so that the order in which the answers came leaves no trace.
        return Usage(self._input_tokens, self._output_tokens, None if self._unpriced else round(self.spent, 9))

    def add(self, attempt: Attempt, repeat: int = 0) -> None:
        self._count(attempt, self.assembly.add(attempt, repeat))

    def consulted(self, entry: Consulted) -> None:
        self.assembly.consulted.setdefault((entry.repeat, entry.dialogue), []).append(entry.consultation)
        self._count(entry.consultation, None)

    def assessed(self, entry: Assessed) -> None:
        self._count(None, self.assembly.assessed(entry))

    def add_stored(self, journal: Path) -> None:
        for _ in self.replay(journal):
            pass

    def replay(self, journal: Path) -> Iterator[None]:
        """`add_stored`, an answer at a time, for a caller that must stay responsive."""
        for _, attempt, whole in self.assembly.replay(journal):
            self._count(attempt, whole)
            yield

    def close(self, run: str) -> Summary:
        """The summary, with the answered steps of unfinished dialogues counted in. Add nothing afterwards."""
        if not self._closed:
            self._closed = True
            for pending in self.assembly.pending.values():
                self._pay(pending.usage)
            for _, episode in self.assembly.partial():
                dialogue = episode.dialogue
                self._board.add(dialogue.group, dialogue.id, self.suite.all_marks(episode, self.format), dialogue.tags)
        leading = self.suite.leading or (self.suite.metric,)
        scores = self._board.scores(self.suite.groups, always=[(metric, self.suite.rules) for metric in leading])
        return Summary(
            run=run,
            suite=self.settings.suite,
            material=self.suite.material,
            leading=self.suite.leading,
            model=self.settings.model,
            scripted=self.settings.model == "gold",
            constrained=self.settings.constrain,
            format=self.format.name,
            mode=self.settings.mode,
            repeats=self.settings.repeats,
            complete=self.assembly.whole == self.settings.repeats * len(self._dialogues),
            steps=self._steps(),
            metric=self.suite.metric,
            judge=self.settings.judge,
            scores=self.suite.reported(with_means(scores, self.suite.averaged)),
            tables=nested(self._cells),
            errors=dict(sorted(self._errors.items(), key=lambda item: (-item[1], item[0]))),
            search=search_report(self.suite, self._errors),
            usage=self.usage,
            cached=self._notes[CACHED],
            notes=[
                *_caveats(self.settings),
                *plan_notes(self.settings, self.suite),
                *self.suite.notes({score.rules for score in scores}),
                *self._counted(),
            ],
        )

    def _pay(self, usage: Usage) -> None:
        self._input_tokens += usage.input_tokens
        self._output_tokens += usage.output_tokens
        self._unpriced += usage.cost is None
        self.spent += usage.cost or 0.0

    def _count(self, answer: Attempt | Consultation | None, whole: Episode | None) -> None:
        if answer:
            self._pay(answer.usage if isinstance(answer, Attempt) else answer.reply.usage)
        if isinstance(answer, Attempt):
            self._count_attempt(answer)
        if whole:
            marks, dialogue = self.suite.all_marks(whole, self.format), whole.dialogue
            self._board.add(dialogue.group, dialogue.id, [*marks, *self._passes.add(dialogue.id, marks)], dialogue.tags)
            self._cells.update(self.suite.counts(whole))

    def _count_attempt(self, attempt: Attempt) -> None:
        self.answered += 1
        reply = attempt.reply
        if attempt.verdict.error_class:
            self._errors[attempt.verdict.error_class] += 1
        if reply.notes:
            self._notes.update(set(reply.notes))
        if attempt.edit:
            self._notes[edit_outcome(attempt)] += 1
        if "stop" in attempt.request.settings and attempt.model != "gold":
            self._notes[STOPPED] += 1
        if reply.cut_off:
            self._notes["Cut off by the token limit; raise --max-tokens"] += 1
        if isinstance(attempt.turn, Act) and attempt.turn.recovered:
            self._notes["A native call was recovered from the text"] += 1

    def _counted(self) -> list[str]:
        notes = [f"{note} ({count} of {self.answered} answers)" for note, count in sorted(self._notes.items())]
        if count := self.assembly.duplicates:
            notes.append(f"Answers in the journal whose step had one already: {count}. Each step's first is scored.")
        return notes

    def _steps(self) -> Steps:
        if self.settings.mode == "free":
            done, total = self.progress
            return Steps(self.answered + total - done, total - done)
        weights = {dialogue.id: self.suite.weights(dialogue) for dialogue in self._dialogues}
        left = sum(weights[episode.dialogue.id][episode.start] for _, episode in self.assembly.to_do())
        return Steps(self.settings.repeats * sum(map(sum, weights.values())), left)


def _caveats(settings: Settings) -> list[str]:
    notes = []
    if settings.model == "gold":
        notes.append("gold is a scripted model that writes the gold turns: its scores check the harness.")
    elif settings.constrain:
        notes.append("The output was held to the APIs' schemas (--constrain), which rules out errors of format.")
    if settings.repeats > 1 and settings.temperature == 0 and not settings.model.startswith(FUNCTION):
        notes.append(SAME_REPEATS)
    return notes
