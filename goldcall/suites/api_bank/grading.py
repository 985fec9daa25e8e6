"""Scoring stored predictions under either set of rules."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence

from goldcall.agent import play, read_reply
from goldcall.dialogues import (
    AssistantMessage,
    Attempt,
    Dialogue,
    Episode,
    FileError,
    Reply,
    Request,
    ToolCalls,
    Verdict,
    original_ids,
)

from ...batch.retrieval import search_report
from ...scoring.gold import teacher_forced_scores
from ...scoring.stats import Scoreboard
from ...scoring.summary import Steps, Summary
from .original import reply_score
from .predictions import Prediction
from .suite import ApiBank, level_of


def judge_alone(prediction: Prediction, suite: ApiBank, rules: str, syntax: str = "bracket") -> Verdict:
    if rules == "corrected":
        return _attempt(prediction.dialogue, prediction.step, prediction.text, suite, syntax).verdict
    index, level = prediction.dialogue.steps[prediction.step], level_of(prediction.dialogue)
    if isinstance(gold := prediction.dialogue.turns[index], AssistantMessage):
        return Verdict("unscored", "", rouge_l=reply_score(level, gold.text, prediction.text))
    recorded = suite.recorded[prediction.dialogue.id].turns[index]
    assert isinstance(recorded, ToolCalls)
    return suite.original[level].judge(recorded, prediction.text)


def _attempt(dialogue: Dialogue, step: int, text: str, suite: ApiBank, syntax: str) -> Attempt:
    reply = Reply(text)
    turn, verdict = play(Episode(dialogue, "teacher", start=step), read_reply(syntax, reply), reply, suite)
    return Attempt(dialogue.id, step, "", syntax, Request([]), reply, turn, verdict)


def summarise(
    predictions: Sequence[Prediction], suite: ApiBank, rules: Sequence[str], syntax: str, asked: Sequence[str] = ()
) -> Summary:
    """Scores for each level that has rows or was `asked` for. The original keeps calls and replies in separate files,
    so a kind of step with no row at all goes unreported; of a kind that has any, each missing step is wrong."""
    given = _by_step(predictions, suite)
    kinds = {(each.dialogue.group, each.is_call) for each in predictions}
    absent = set(asked) - {group for group, _ in kinds}
    kinds |= {(group, is_call) for group in absent for _, is_call in kinds}
    board, errors = Scoreboard(), Counter[str]()
    total = lacking = 0
    for dialogue in suite.dialogues:
        steps = dict(_steps_of_kinds(dialogue, kinds))
        texts = {id_: given.get((dialogue.id, id_)) for ids in steps.values() for id_ in ids}
        total += len(texts)
        if "original" in rules:
            lacking += sum(text is None for text in texts.values())
            board.add(
                dialogue.group, dialogue.id, suite.original_marks(dialogue, {k: v or "" for k, v in texts.items()})
            )
        if "corrected" in rules:
            # A call with two ids counts once: by its own row, or failing that by the repeat's.
            rows = {
                step: next((texts[id_] for id_ in ids if texts[id_] is not None), None) for step, ids in steps.items()
            }
            lacking += sum(text is None for text in rows.values()) if "original" not in rules else 0
            attempts = tuple(_attempt(dialogue, step, text or "", suite, syntax) for step, text in rows.items())
            errors.update(
                "missing" if rows[each.step] is None else each.verdict.error_class
                for each in attempts
                if each.verdict.error_class
            )
            marks = teacher_forced_scores(Episode(dialogue, "teacher", attempts))
            board.add(dialogue.group, dialogue.id, (mark._replace(rules="corrected") for mark in marks))
    groups = sorted({group for group, _ in kinds})
    scored = dataclasses.replace(suite, dialogues=[each for each in suite.dialogues if each.group in groups])
    missing = [f"{lacking} of {total} steps have no prediction, and count as wrong."] if lacking else []
    return Summary(
        run=None,
        suite=suite.name,
        model=None,
        format=syntax,
        mode="teacher",
        complete=True,
        steps=Steps(total, 0, lacking),
        scores=board.scores(groups),
        errors=dict(errors.most_common()),
        search=search_report(scored, errors) if "corrected" in rules and any(call for _, call in kinds) else None,
        notes=missing + scored.notes(rules),
    )


def _steps_of_kinds(dialogue: Dialogue, kinds: set[tuple[str, bool]]) -> Iterator[tuple[int, tuple[int, ...]]]:
    for step, (index, ids) in enumerate(zip(dialogue.steps, original_ids(dialogue), strict=True)):
        if (dialogue.group, isinstance(dialogue.turns[index], ToolCalls)) in kinds:
            yield step, ids


def _by_step(predictions: Sequence[Prediction], suite: ApiBank) -> dict[tuple[str, int], str]:
    first: dict[tuple[str, int], Prediction] = {}
    for each in predictions:
        if each.dialogue is not suite.by_id[each.dialogue.id]:
            raise FileError(each.path, "output is none of level 3's gold replies", each.line)
        if (earlier := first.setdefault((each.dialogue.id, each.id), each)) is not each:
            cause = f"step {each.id} of {each.dialogue.id} is at {earlier.path.name}, line {earlier.line} too"
            raise FileError(each.path, f"{cause}; --each judges every row alone", each.line)
    return {key: each.text for key, each in first.items()}
