"""Turning a run's attempts, in whatever order they come, into its summary."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from goldcall.agent import Format, finished, judge_again
from goldcall.dialogues import Act, Attempt, Dialogue, Episode, Usage
from goldcall.store import Answered, Entry

from ..reports.retrieval import search_report
from ..reports.summary import Steps, Summary
from ..scoring.scoreboard import Scoreboard
from ..settings import Settings
from ..suites import Suite


class Tally:
    """A dialogue's attempts are held only until it is whole, so memory follows the work in flight."""

    def __init__(self, suite: Suite, settings: Settings, format: Format) -> None:
        self.suite, self.settings, self.format = suite, settings, format
        self.dialogues = [dialogue for dialogue in suite.dialogues if dialogue.calls]
        self.answered = 0
        self._requests = sum(len(dialogue.steps) for dialogue in self.dialogues)
        self.usage = Usage(cost=0.0)
        self._board = Scoreboard()
        self._errors: Counter[str] = Counter()
        self._notes: Counter[str] = Counter()
        self._open: dict[str, dict[int, Attempt]] = {}
        self._whole: set[str] = set()

    @property
    def progress(self) -> tuple[int, int]:
        """Done and total: requests if teacher-forced, else dialogues, whose length nobody knows beforehand."""
        if self.settings.mode == "free":
            return len(self._whole), len(self.dialogues)
        return self.answered, self._requests

    @property
    def accuracy(self) -> float | None:
        """Over the dialogues that are whole so far."""
        return self._board.mean("accuracy", self.suite.rules)

    def add(self, attempt: Attempt) -> None:
        dialogue = self.suite.by_id[attempt.dialogue]
        attempts = self._open.setdefault(dialogue.id, {})
        attempts[attempt.step] = attempt
        self._count(attempt)
        if finished(self._episode(dialogue)):
            self._mark(dialogue)
            self._whole.add(dialogue.id)
            del self._open[dialogue.id]

    def add_stored(self, entries: Iterable[Entry]) -> None:
        """Stored verdicts are not trusted: each raw reply is judged afresh."""
        for attempt in (entry.attempt for entry in entries if isinstance(entry, Answered)):
            dialogue = self.suite.by_id[attempt.dialogue]
            teacher = self.settings.mode == "teacher"
            episode = Episode(dialogue, "teacher", start=attempt.step) if teacher else self._episode(dialogue)
            self.add(judge_again(episode, attempt, self.format, self.suite))

    def to_do(self) -> Iterator[Episode]:
        """An episode for each teacher-forced step that has no answer, or the unfinished free-running episodes."""
        for dialogue in self.dialogues:
            if dialogue.id in self._whole:
                continue
            if self.settings.mode == "free":
                yield self._episode(dialogue)
                continue
            have = set(self._open.get(dialogue.id, ()))
            yield from (Episode(dialogue, "teacher", start=at) for at in range(len(dialogue.steps)) if at not in have)

    def close(self, run: str) -> Summary:
        """The summary, with the answered steps of unfinished dialogues counted in."""
        for dialogue_id in self._open:
            self._mark(self.suite.by_id[dialogue_id])
        scores = self._board.scores(self.suite.groups, always=[("accuracy", self.suite.rules)])
        scripted = self.settings.model == "gold"
        notes = ["gold is a scripted model that writes the gold turns: its scores check the harness."] * scripted
        notes += self.suite.notes({score.rules for score in scores})
        notes += [f"{note} ({count} of {self.answered} answers)" for note, count in sorted(self._notes.items())]
        return Summary(
            run=run,
            suite=self.settings.suite,
            model=self.settings.model,
            scripted=scripted,
            format=self.format.name,
            mode=self.settings.mode,
            complete=len(self._whole) == len(self.dialogues),
            steps=self._steps(),
            scores=scores,
            errors=dict(sorted(self._errors.items(), key=lambda item: (-item[1], item[0]))),
            search=search_report(self.suite, self._errors),
            usage=self.usage,
            notes=notes,
        )

    def _episode(self, dialogue: Dialogue) -> Episode:
        attempts = tuple(attempt for _, attempt in sorted(self._open.get(dialogue.id, {}).items()))
        return Episode(dialogue, self.settings.mode, attempts, limit=self.settings.max_steps)

    def _mark(self, dialogue: Dialogue) -> None:
        self._board.add(dialogue.group, dialogue.id, self.suite.marks(self._episode(dialogue), self.format))

    def _count(self, attempt: Attempt) -> None:
        self.answered += 1
        used, total = attempt.reply.usage, self.usage
        self.usage = replace(
            total,
            input_tokens=total.input_tokens + used.input_tokens,
            output_tokens=total.output_tokens + used.output_tokens,
            cost=None if total.cost is None or used.cost is None else total.cost + used.cost,
        )
        if attempt.verdict.error_class:
            self._errors[attempt.verdict.error_class] += 1
        self._notes.update(set(attempt.reply.notes))
        if attempt.reply.cut_off:
            self._notes["Cut off by the token limit; raise --max-tokens"] += 1
        if isinstance(attempt.turn, Act) and attempt.turn.recovered:
            self._notes["A native call was recovered from the text"] += 1

    def _steps(self) -> Steps:
        left = list(self.to_do())
        if self.settings.mode == "free":
            return Steps(self.answered + len(left), len(left))
        total = sum(sum(self.suite.weights(dialogue)) for dialogue in self.dialogues)
        return Steps(total, sum(self.suite.weights(each.dialogue)[each.start] for each in left))
