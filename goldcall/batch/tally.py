"""Turning a run's attempts into its summary."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from goldcall.agent import FUNCTION_PREFIX
from goldcall.dialogues import Attempt, AuxiliaryCall, Episode, ToolCalls, Usage
from goldcall.store import AuxiliaryEntry, ErrorEntry, ReviewEntry, ScoreEntry

from ..runs import KeptSuite, marks_of, scored
from ..scoring.gold import STOP_SEQUENCE_NOTE
from ..scoring.stats import Scoreboard, add_group_means, nest_counts
from ..settings import Settings, marking
from ..strategies import plan_notes
from .assembly import Assembly, stored_marks
from .passes import Passes
from .retrieval import gold_searches, with_misses
from .summary import Search, Steps, Summary, edit_outcome

CACHED = "Taken from the cache, at no cost."
"""The note on a reply that no request was made for."""
SAME_REPEATS = "At temperature 0 the repeats will mostly agree. Raise --temperature to sample."


class Tally:
    """What makes an episode whole gives back its marks, for the journal."""

    def __init__(self, assembly: Assembly) -> None:
        suite, settings = assembly.suite, assembly.settings
        self.assembly, self.suite, self.settings, self.format = assembly, suite, settings, assembly.format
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
        self._marked_otherwise = 0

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

    def add(self, attempt: Attempt, repeat: int = 0) -> ScoreEntry | None:
        return self._count(repeat, attempt, self.assembly.add(attempt, repeat))

    def consulted(self, entry: AuxiliaryEntry) -> None:
        self.assembly.consulted.setdefault((entry.repeat, entry.dialogue), []).append(entry.consultation)
        self._count(entry.repeat, entry.consultation, None)

    def failed(self, entry: ErrorEntry) -> None:
        self._count(entry.repeat, entry, None)

    def assessed(self, entry: ReviewEntry) -> ScoreEntry | None:
        return self._count(entry.repeat, None, self.assembly.assessed(entry))

    def add_stored(self, journal: Path) -> None:
        for _ in self.replay(journal):
            pass

    def replay(self, journal: Path) -> Iterator[ScoreEntry | None]:
        """`add_stored`, an answer at a time, for a caller that must stay responsive."""
        stored = {
            (each.repeat, each.dialogue): _gist(each) for each in stored_marks(journal, self.settings) if each.whole
        }
        for each in self.assembly.replay(journal):
            if (marks := self._count(*each)) and (was := stored.get((marks.repeat, marks.dialogue))) is not None:
                self._marked_otherwise += was != _gist(marks)
            yield marks

    def unfinished(self) -> Iterator[ScoreEntry]:
        """The marks of the episodes that have only some of their answers."""
        return (self._scored(repeat, episode, whole=False) for repeat, episode in self.assembly.partial())

    def close(self, run: str) -> Summary:
        """The summary, with the answered steps of unfinished dialogues counted in. Add nothing afterwards."""
        if not self._closed:
            self._closed = True
            for pending in self.assembly.pending.values():
                self._pay(pending.usage)
            for entry in self.unfinished():
                dialogue = self.assembly.dialogues[entry.dialogue]
                self._board.add(dialogue.group, dialogue.id, marks_of(entry), dialogue.tags)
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
            scores=self.suite.reported(add_group_means(scores, self.suite.averaged)),
            tables=nest_counts(self._cells),
            errors=dict(sorted(self._errors.items(), key=lambda item: (-item[1], item[0]))),
            search=self._search(),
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

    def _count(
        self, repeat: int, paid: Attempt | AuxiliaryCall | ErrorEntry | None, whole: Episode | None
    ) -> ScoreEntry | None:
        if paid and (usage := paid.reply.usage if isinstance(paid, AuxiliaryCall) else paid.usage):
            self._pay(usage)
        if isinstance(paid, Attempt):
            self._count_attempt(paid)
        if not whole:
            return None
        entry, dialogue = self._scored(repeat, whole, whole=True), whole.dialogue
        marks = marks_of(entry)
        self._board.add(dialogue.group, dialogue.id, [*marks, *self._passes.add(dialogue.id, marks)], dialogue.tags)
        self._cells.update(entry.counts)
        return entry

    def _scored(self, repeat: int, episode: Episode, whole: bool) -> ScoreEntry:
        return scored(episode, self.suite, self.format, repeat, marking(self.settings), whole)

    def _search(self) -> Search | None:
        found = self.suite.scoring.search if isinstance(self.suite, KeptSuite) else gold_searches(self.suite)
        return found and with_misses(found, self._errors)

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
            self._notes[STOP_SEQUENCE_NOTE] += 1
        if reply.cut_off:
            self._notes["Cut off by the token limit; raise --max-tokens"] += 1
        if isinstance(attempt.turn, ToolCalls) and attempt.turn.recovered:
            self._notes["A native call was recovered from the text"] += 1

    def _counted(self) -> list[str]:
        notes = [f"{note} ({count} of {self.answered} answers)" for note, count in sorted(self._notes.items())]
        if count := self.assembly.duplicates:
            notes.append(f"Answers in the journal whose step had one already: {count}. Each step's first is scored.")
        if count := self.assembly.rejudged:
            notes.append(f"Answers whose verdict is not the one stored with them: {count}. The rules or APIs differ.")
        elif count := self._marked_otherwise:  # an end state has no verdict
            notes.append(f"Dialogues whose marks are not the stored ones: {count}. The rules, APIs or tables differ.")
        return notes

    def _steps(self) -> Steps:
        if self.settings.mode == "free":
            done, total = self.progress
            return Steps(self.answered + total - done, total - done)
        weights = {dialogue.id: self.suite.weights(dialogue) for dialogue in self._dialogues}
        left = sum(weights[episode.dialogue.id][episode.start] for _, episode in self.assembly.to_do())
        return Steps(self.settings.repeats * sum(map(sum, weights.values())), left)


def _gist(entry: ScoreEntry) -> int:
    return hash(tuple((mark.metric, round(mark.value, 4)) for mark in entry.marks))


def _caveats(settings: Settings) -> list[str]:
    notes = []
    if settings.model == "gold":
        notes.append("gold is a scripted model that writes the gold turns: its scores check the harness.")
    elif settings.constrain:
        notes.append("The output was held to the APIs' schemas (--constrain), which rules out errors of format.")
    if settings.repeats > 1 and settings.temperature == 0 and not settings.model.startswith(FUNCTION_PREFIX):
        notes.append(SAME_REPEATS)
    return notes
