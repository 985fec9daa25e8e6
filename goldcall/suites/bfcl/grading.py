"""Scoring stored predictions."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

from goldcall.dialogues import FileError, Reply, SampleScore, Verdict

from ...scoring.stats import Scoreboard
from ...scoring.summary import Steps, Summary
from .predictions import Prediction
from .suite import Bfcl, judge_turn


def judge_alone(prediction: Prediction) -> Verdict:
    return judge_turn(prediction.entry, prediction.turn, Reply(prediction.text))


def summarise(predictions: Sequence[Prediction], suite: Bfcl, syntax: str, asked: bool = False) -> Summary:
    """A category without rows was not run, and has no score. In one that has any, each missing entry is wrong.

    If the suite's categories were `asked` for by name, those without rows are listed, with no value.
    """
    given, run = _by_id(predictions), {each.entry.category for each in predictions}
    dialogues = [each for each in suite.dialogues if each.group in run]
    board, errors = Scoreboard(), Counter[str]()
    for dialogue in dialogues:
        error_class = judge_alone(given[dialogue.id]).error_class if dialogue.id in given else "missing"
        board.add(dialogue.group, dialogue.id, [SampleScore("accuracy", error_class is None)], dialogue.tags)
        errors.update(filter(None, [error_class]))
    scored, lacking = dataclasses.replace(suite, dialogues=dialogues), errors["missing"]
    shapes = {syntax if each.shape == "paper" else each.shape for each in predictions}
    missing = [f"{lacking} of {len(dialogues)} entries have no prediction, and count as wrong."] if lacking else []
    return Summary(
        run=None,
        suite=suite.name,
        model=None,
        format="native" if "native" in shapes else syntax if syntax in shapes else "calls",
        mode="teacher",
        complete=True,
        steps=Steps(len(dialogues), 0, lacking),
        scores=suite.reported(board.scores((suite if asked else scored).groups, always=[("accuracy", None)])),
        errors=dict(errors.most_common()),
        notes=missing + scored.notes({None}),
    )


def _by_id(predictions: Sequence[Prediction]) -> dict[str, Prediction]:
    first: dict[str, Prediction] = {}
    for each in predictions:
        if (earlier := first.setdefault(each.entry.id, each)) is not each:
            cause = f"{each.entry.id} is at {earlier.path}, line {earlier.line} too"
            raise FileError(each.path, f"{cause}; --each judges every row alone", each.line)
    return first
