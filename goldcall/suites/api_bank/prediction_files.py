"""The prediction files of API-Bank's own evaluator."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from goldcall.dialogues import AssistantMessage, Attempt, UserError

from ...runs.stored import StoredRun
from .grading import judge_alone
from .original_answers import REWRITTEN, OriginalAnswers
from .predictions import Prediction
from .suite import level_of


class PredictionFiles:
    """One repeat of a run. The files have no room for labels, so what their reader must know is in `warnings`."""

    def __init__(self, run: StoredRun, repeat: int | None = None) -> None:
        """`repeat` counts from 1."""
        self._run, self._answers = run, OriginalAnswers(run, "Prediction files")
        if repeat and repeat > run.settings.repeats:
            raise UserError(f"{run.name} has no repeat {repeat}; it ran with --repeats {run.settings.repeats}.")
        self._repeat, self._rows, self._altered = repeat, list[Prediction](), 0
        for at, episode in run.episodes():
            for attempt in episode.attempts if at + 1 == (repeat or 1) else ():
                rows = self._answers.predictions(episode.dialogue, attempt)
                self._altered += self._answers.rewritten and run.rescored and not self._judged_alike(rows[0], attempt)
                self._rows += rows
        if not self._rows:
            raise UserError(f"Repeat {repeat or 1} of {run.name} has no answers yet.")

    def files(self) -> dict[str, list[str]]:
        """Each file's lines by its name, in the data's order: level 3's evaluator carries state from row to row."""
        order = {dialogue.id: at for at, dialogue in enumerate(self._run.suite.dialogues)}
        files = defaultdict(list)
        for row in sorted(self._rows, key=lambda row: (order[row.dialogue.id], row.id)):
            name = f"{row.dialogue.group}-{'api' if row.is_call else 'response'}.jsonl"
            files[name].append(json.dumps(_place(row) | {"pred": row.text}) + "\n")
        return dict(files)

    def warnings(self) -> Iterator[str]:
        settings, suite = self._run.settings, self._run.suite
        due = sum(sum(suite.weights(dialogue)) for dialogue in suite.dialogues)
        if settings.model == "gold":
            yield "These answers are from gold, a scripted model."
        if settings.constrain:
            yield "These answers were held to the APIs' schemas (--constrain)."
        if len(self._rows) < due:
            yield f"The run is incomplete: {due - len(self._rows)} of {due} rows are missing, and will count as wrong."
        if settings.only or settings.limit:
            yield "The run took only some dialogues. `goldcall score` counts the rest of their levels as wrong."
        if settings.repeats > 1 and not self._repeat:
            yield f"This is the first of {settings.repeats} repeats; --repeat picks another."
        if self._answers.rewritten:
            yield REWRITTEN
        if self._altered:
            yield f"Once rewritten in brackets, {self._altered} answers are judged otherwise than in the run."

    def _judged_alike(self, row: Prediction, attempt: Attempt) -> bool:
        again = judge_alone(row, self._answers.suite, "corrected")
        return (again.status, again.rouge_l) == (attempt.verdict.status, attempt.verdict.rouge_l)


def _place(row: Prediction) -> dict[str, Any]:
    dialogue = row.dialogue
    if level_of(dialogue) != 3:
        return {"file": f"{dialogue.id}.jsonl", "id": row.id}
    sample, gold = int(dialogue.id.rpartition("-")[2]), dialogue.turns[dialogue.steps[row.step]]
    if isinstance(gold, AssistantMessage):  # as in the data, a reply carries the id of the call before it
        return {"sample_id": sample, "api_id": row.id - 1, "output": gold.text}
    return {"sample_id": sample, "api_id": row.id}
