"""A stored run under one set of rules."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from goldcall.agent import is_finished
from goldcall.dialogues import Attempt, Dialogue, Episode, SampleScore, original_ids

from ..runs.stored import StoredRun
from ..scoring.gold import teacher_forced_scores
from ..scoring.stats import Scoreboard
from ..scoring.summary import Summary
from ..suites.api_bank.grading import judge_alone
from ..suites.api_bank.original_answers import REWRITTEN, OriginalAnswers


class Judged:
    """Under the suite's headline rules. Unless those were asked for by name, the summary has the other set too."""

    def __init__(self, run: StoredRun, alone: bool = False) -> None:
        self.run, self.rules, self._alone = run, run.suite.rules, alone
        self.at_once = run.suite.name == "bfcl"
        """One answer gives all of a dialogue's calls, and has one verdict."""
        self.by_episode = run.settings.mode == "free" and not self.at_once
        """Its steps' verdicts do not say how a dialogue came out."""

    def episodes(self) -> Iterator[tuple[int, Episode]]:
        return self.run.episodes()

    def marks(self, episode: Episode) -> list[SampleScore]:
        return [mark for mark in self.run.suite.all_marks(episode, self.run.format) if mark.rules == self.rules]

    def step_marks(self, episode: Episode, attempt: Attempt) -> list[SampleScore]:
        """Those of one teacher-forced step, as if it were the episode's only one."""
        alone = replace(episode, attempts=(attempt,))
        return (
            self.marks(alone) if self.run.rescored or self.rules == "original" else list(teacher_forced_scores(alone))
        )

    def is_whole(self, episode: Episode) -> bool:
        """Whether it has all its answers, and its findings if it needs any."""
        return is_finished(episode) and (episode.findings is not None or not self.run.suite.needs_review(episode))

    def weight(self, dialogue: Dialogue, step: int) -> int:
        """How many times these rules count a step."""
        return 1

    def summary(self) -> Summary:
        summary = self.run.summary()
        if not self._alone:
            return summary
        others = set(self.run.suite.notes({"original"})) - set(self.run.suite.notes({self.rules}))
        return replace(
            summary,
            scores=[score for score in summary.scores if score.rules == self.rules],
            notes=[note for note in summary.notes if note not in others],
        )


class JudgedAsOriginal(Judged):
    def __init__(self, run: StoredRun) -> None:
        super().__init__(run)
        self.rules, self._answers = "original", OriginalAnswers(run, "The original rules")

    def episodes(self) -> Iterator[tuple[int, Episode]]:
        for repeat, episode in self.run.episodes():
            attempts = tuple(self._judged(episode.dialogue, attempt) for attempt in episode.attempts)
            yield repeat, replace(episode, attempts=attempts)

    def marks(self, episode: Episode) -> list[SampleScore]:
        rows = (row for attempt in episode.attempts for row in self._answers.predictions(episode.dialogue, attempt))
        return list(self._answers.suite.original_marks(episode.dialogue, {row.id: row.text for row in rows}))

    def weight(self, dialogue: Dialogue, step: int) -> int:
        return len(original_ids(dialogue)[step])

    def summary(self) -> Summary:
        summary, suite = self.run.summary(), self._answers.suite
        board, errors = Scoreboard(), Counter[str]()
        for _, episode in self.episodes():
            board.add(episode.dialogue.group, episode.dialogue.id, self.marks(episode))
            for attempt in episode.attempts:
                if attempt.verdict.error_class:
                    errors[attempt.verdict.error_class] += self.weight(episode.dialogue, attempt.step)
        notes = [note for note in summary.notes if note != self.run.note]  # these rules are always applied afresh
        notes += [*suite.notes({"original"}), *[REWRITTEN] * self._answers.rewritten]
        return replace(
            summary,
            scores=board.scores(suite.groups, always=[("accuracy", "original")]),
            errors=dict(sorted(errors.items(), key=lambda item: (-item[1], item[0]))),
            search=None,
            notes=list(dict.fromkeys(notes)),
        )

    def _judged(self, dialogue: Dialogue, attempt: Attempt) -> Attempt:
        verdict = judge_alone(self._answers.predictions(dialogue, attempt)[0], self._answers.suite, "original")
        reason = verdict.reason or f"ROUGE-L {verdict.rouge_l:.2f} against gold's reply, by the original's measure."
        return replace(attempt, verdict=replace(verdict, reason=reason, gold=attempt.verdict.gold))


def open_judged(name: str, rules: str | None = None, data: str | None = None) -> Judged:
    run = StoredRun(name, data)
    return JudgedAsOriginal(run) if rules == "original" else Judged(run, alone=rules is not None)
