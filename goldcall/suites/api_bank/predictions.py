"""Scoring prediction files in the format of API-Bank's original evaluator, under either set of rules."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.agent import AuxiliaryModels, FixedAgent, Format, read_reply
from goldcall.dialogues import (
    AssistantMessage,
    Attempt,
    Dialogue,
    Episode,
    FileError,
    Reply,
    SampleScore,
    ToolCalls,
    UserError,
    Verdict,
    did_you_mean,
    sample_id,
)

from ...predictions import (
    MISSING,
    Predictions,
    are_misread,
    read_prediction_rows,
    summarize_predictions,
    unread_call_warnings,
    verdict_row,
)
from ...scoring.calls import truncate
from ...scoring.guesses import count_uncertain
from ...scoring.scorer import GoldScorer
from ...scoring.summary import Steps, Summary, search_summary
from ...selection import open_suite
from ...settings import Settings
from ...step import score_step
from ...suite import Suite
from .dataset import dialogue_id, level_of, original_ids
from .suite import ApiBankDataset, ApiBankScorer

_ROW_SHAPES = "{file, id, pred}, {sample_id, api_id, pred} or {output, pred}"
_MAX_REFERENCE_LENGTH = 10_000  # the time that ROUGE-L takes grows with the product of the two lengths


class StepPrediction(NamedTuple):
    """One row of a prediction file."""

    dialogue: Dialogue
    step: int
    """An index into the dialogue's steps."""
    id: int
    """The original's id for the step."""
    text: str
    path: Path
    line: int


def read_predictions(paths: Sequence[Path], settings: Settings, rules: str | None, syntax: str | None) -> Predictions:
    """Without `rules`, the summary has both sets if the syntax allows that, and rows follow the corrected ones."""
    syntax = syntax or "bracket"
    if settings.search == "off":
        raise UserError("Prediction files number their steps with the searches in, so --search cannot be off.")
    if syntax not in ("bracket", "react", "json"):
        raise UserError(f"API-Bank's predictions are in the format bracket, react or json, not {syntax}.")
    if rules == "original" and syntax != "bracket":
        raise UserError("The original rules read only bracket calls.")
    suite = open_suite(settings)
    dataset = dataset_of(suite)
    predictions = [prediction for path in paths for prediction in read_prediction_file(path, dataset)]
    judging = _Judging(suite, predictions, syntax) if settings.judge and rules != "original" else None

    def score_rows() -> Iterator[dict[str, Any]]:
        for row in predictions:
            if rules == "original":
                verdict = dataset.original_verdict(row.dialogue, row.step, row.text)
            else:
                attempt = score_text(row.dialogue, row.step, row.text, suite, syntax)
                verdict = judging.verdict(row.dialogue, attempt) if judging else attempt.verdict
            yield verdict_row(verdict) if is_call_step(row.dialogue, row.step) else {"rouge_l": verdict.rouge_l}

    default_rules = ["corrected", "original"] if syntax == "bracket" else ["corrected"]
    call_texts = [row.text for row in predictions if is_call_step(row.dialogue, row.step)]
    turns = [(text, read_reply(syntax, Reply(text))) for text in call_texts]
    return Predictions(
        summary=lambda: _summarize(predictions, suite, settings, [rules] if rules else default_rules, syntax, judging),
        rows=score_rows,
        warnings=list(unread_call_warnings(turns, calls_due=bool(turns))),
        misread=are_misread(turns),
        judge_tasks=judging.tasks if judging else None,
    )


class _Judging:
    """The judge's work on the rows whose verdicts are uncertain, with one task for each dialogue that has any."""

    def __init__(self, suite: Suite, predictions: Sequence[StepPrediction], syntax: str) -> None:
        self._scorer, self._labels = suite.scorer, dict[str, dict[str, Any]]()
        uncertain: dict[str, list[Attempt]] = {}
        for row in predictions:
            if not (attempt := score_text(row.dialogue, row.step, row.text, suite, syntax)).verdict.certain:
                uncertain.setdefault(row.dialogue.id, []).append(attempt)
        self.tasks = {
            id_: partial(self._review, Episode(suite.by_id[id_], "teacher", tuple(attempts)))
            for id_, attempts in uncertain.items()
        }

    async def _review(self, episode: Episode, models: AuxiliaryModels) -> None:
        self._labels[episode.dialogue.id] = await self._scorer.review(episode, models)

    def settle(self, episode: Episode) -> Episode:
        return self._scorer.settle(replace(episode, labels=self._labels.get(episode.dialogue.id)))

    def verdict(self, dialogue: Dialogue, attempt: Attempt) -> Verdict:
        episode = self.settle(Episode(dialogue, "teacher", (attempt,)))
        if self._scorer.awaits_review(episode):
            return Verdict("unscored", "The judge has not answered.", certain=False)
        return episode.attempts[0].verdict


def dataset_of(suite: Suite) -> ApiBankDataset:
    assert isinstance(suite.dataset, ApiBankDataset)
    return suite.dataset


def is_call_step(dialogue: Dialogue, step: int) -> bool:
    return isinstance(dialogue.turns[dialogue.steps[step]], ToolCalls)


def score_text(dialogue: Dialogue, step: int, text: str, suite: Suite, syntax: str = "bracket") -> Attempt:
    """Score raw text as one teacher-forced step, under the corrected rules."""
    reply = Reply(text)
    return score_step(Episode(dialogue, "teacher", start=step), FixedAgent(read_reply(syntax, reply), reply), suite)


# Reading a file


def read_prediction_file(path: Path, dataset: ApiBankDataset) -> list[StepPrediction]:
    samples_by_reply = {
        last.text.strip(): dialogue
        for dialogue in dataset.dialogues
        if level_of(dialogue) == 3 and isinstance(last := dialogue.turns[-1], AssistantMessage)
    }

    def parse(row: dict[str, Any], line: int) -> StepPrediction:
        if "pred" not in row or not isinstance(row["pred"], str | None):
            raise ValueError(f"pred must be there, and be the model's text; a row is {_ROW_SHAPES}")
        dialogue, step, id_ = _find_step(row, dataset, samples_by_reply)
        return StepPrediction(dialogue=dialogue, step=step, id=id_, text=row["pred"] or "", path=path, line=line)

    return read_prediction_rows(path, parse, _ROW_SHAPES)


def _find_step(
    row: dict[str, Any], dataset: ApiBankDataset, samples_by_reply: Mapping[str, Dialogue]
) -> tuple[Dialogue, int, int]:
    """The dialogue, the step and the original's step id that a row names."""
    reference = row.get("output")
    if "file" in row:
        name, id_ = dialogue_id(str(row["file"]).strip()), _parse_index(row, "id")
    elif isinstance(reference, str) and (sample := samples_by_reply.get(reference.strip())):
        name, id_ = sample.id, len(sample.calls)  # a level-3 reply, whose api_id, if it has one, is the last call's
    elif "sample_id" in row:
        name, id_ = sample_id(_parse_index(row, "sample_id")), _parse_index(row, "api_id")
        if name in dataset.by_id and id_ >= (count := len(dataset.by_id[name].calls)):
            raise ValueError(f"{name} has no step {id_}; its api_id goes from 0 to {count - 1}")
    elif isinstance(reference, str) and samples_by_reply:
        # A level-3 reply with a reference of its own. It is scored in a copy of any sample, and only by `--each`.
        if len(reference) > _MAX_REFERENCE_LENGTH:
            raise ValueError(f"output is the gold reply, and may have at most {_MAX_REFERENCE_LENGTH:,} characters")
        sample = next(iter(samples_by_reply.values()))
        dialogue = replace(sample, turns=(*sample.turns[:-1], AssistantMessage(reference)))
        return dialogue, len(dialogue.calls), len(dialogue.calls)
    else:
        raise ValueError(f"the row names no step of {' or '.join(dataset.groups)}; a row is {_ROW_SHAPES}")
    if name not in dataset.by_id:
        if name in dataset.recorded:
            raise ValueError(f"{name} is in {dataset.recorded[name].group}, which --level leaves out")
        hint = did_you_mean(name, dataset.by_id) if "file" in row else ""
        raise ValueError(f"API-Bank has no dialogue {truncate(name)}.{hint}")
    steps = {known: step for step, ids in enumerate(original_ids(dataset.by_id[name])) for known in ids}
    if id_ not in steps:
        raise ValueError(f"{name} has no step {id_}; its steps are {sorted(steps)}")
    return dataset.by_id[name], steps[id_], id_


def _parse_index(row: dict[str, Any], key: str) -> int:
    text = str(row.get(key)).strip().removesuffix(".0")
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise ValueError(f"{key} must be a whole number from 0" if key in row else f"{key} is missing")
    return int(text)


# The summary

_StepKind = tuple[str, bool]
"""A level's group, and whether the step is a call. The original has one prediction file for each kind."""


@dataclass(frozen=True, kw_only=True)
class _PredictionScorer(ApiBankScorer):
    """Takes the original rules' texts from the files, where a step with two ids may have a different row for each."""

    original_texts: Mapping[str, Mapping[int, str]]
    """By dialogue id and step id. It is empty if the original rules do not apply."""

    def scores(self, episode: Episode, format: Format) -> Iterator[SampleScore]:
        yield from GoldScorer.task_scores(self, episode, format)
        if episode.dialogue.id in self.original_texts:
            yield from self.dataset.original_scores(episode.dialogue, self.original_texts[episode.dialogue.id])


def _summarize(
    predictions: Sequence[StepPrediction],
    suite: Suite,
    settings: Settings,
    rules: Collection[str],
    syntax: str,
    judging: _Judging | None,
) -> Summary:
    """A kind of step that has no row at all is not scored. In a kind that has any, each missing step is wrong."""
    texts = _texts_by_step(predictions, suite)
    kinds = _kinds_to_score(predictions, requested_groups=suite.info.groups if settings.groups else ())
    groups = sorted({group for group, _ in kinds})
    dialogues = [dialogue for dialogue in suite.dialogues if dialogue.group in groups]
    dataset = dataclasses.replace(dataset_of(suite), dialogues=dialogues)
    suite = dataset.build_suite(settings)

    episodes, original_texts = [], {}
    total = missing = unjudged = 0
    for dialogue in dialogues:
        given = texts.get(dialogue.id, {})
        steps = {
            step: ids
            for step, ids in enumerate(original_ids(dialogue))
            if (dialogue.group, is_call_step(dialogue, step)) in kinds
        }
        all_ids = [id_ for ids in steps.values() for id_ in ids]
        total += len(all_ids)
        if "original" in rules:
            original_texts[dialogue.id] = {id_: given.get(id_, "") for id_ in all_ids}
            missing += sum(id_ not in given for id_ in all_ids)
        else:
            missing += sum(given.keys().isdisjoint(ids) for ids in steps.values())
        attempts = _score_steps(dialogue, steps, given, suite, syntax) if "corrected" in rules else ()
        episode = Episode(dialogue, "teacher", tuple(attempts))
        if judging and suite.scorer.awaits_review(episode := judging.settle(episode)):
            unjudged += count_uncertain(episode)
            episode = replace(episode, attempts=tuple(one for one in episode.attempts if one.verdict.certain))
        episodes.append(episode)

    scorer = _PredictionScorer(dataset.toolset, "corrected", dataset=dataset, original_texts=original_texts)
    notes = [f"{missing} of {total} steps have no prediction, and count as wrong."] if missing else []
    summary = summarize_predictions(
        dataclasses.replace(suite, scorer=scorer),
        episodes,
        dataset.paper_format(),
        steps=Steps(total=total, errored=unjudged, missing=missing),
        groups=groups,
        notes=[*notes, *suite.info.notes_for(*rules)],
    )
    has_searches = "corrected" in rules and any(is_call for _, is_call in kinds)
    search = search_summary(dataset.gold_searches, summary.errors) if has_searches else None
    return replace(summary, format=syntax, search=search, complete=not unjudged, judge=settings.judge)


def _texts_by_step(predictions: Sequence[StepPrediction], suite: Suite) -> dict[str, dict[int, str]]:
    """By dialogue id and step id. Two rows for one step are refused."""
    first: dict[tuple[str, int], StepPrediction] = {}
    texts: dict[str, dict[int, str]] = {}
    for row in predictions:
        if row.dialogue is not suite.by_id[row.dialogue.id]:
            raise FileError(row.path, "output is none of level 3's gold replies", row.line)
        if (earlier := first.setdefault((row.dialogue.id, row.id), row)) is not row:
            cause = f"step {row.id} of {row.dialogue.id} is at {earlier.path.name}, line {earlier.line} too"
            raise FileError(row.path, f"{cause}; --each scores every row by itself", row.line)
        texts.setdefault(row.dialogue.id, {})[row.id] = row.text
    return texts


def _kinds_to_score(predictions: Sequence[StepPrediction], requested_groups: Sequence[str]) -> set[_StepKind]:
    """A level that was requested and has no rows is scored on the kinds of step that the other levels have."""
    kinds = {(row.dialogue.group, is_call_step(row.dialogue, row.step)) for row in predictions}
    without_rows = set(requested_groups) - {group for group, _ in kinds}
    return kinds | {(group, is_call) for group in without_rows for _, is_call in kinds}


def _score_steps(
    dialogue: Dialogue, steps: Mapping[int, Sequence[int]], texts: Mapping[int, str], suite: Suite, syntax: str
) -> Iterator[Attempt]:
    """Under the corrected rules, a step with two ids counts once: by the row of the first id that has one."""
    for step, ids in steps.items():
        text = next((texts[id_] for id_ in ids if id_ in texts), None)
        attempt = score_text(dialogue, step, text or "", suite, syntax)
        if text is None and attempt.verdict.error_class:
            attempt = replace(attempt, verdict=replace(attempt.verdict, error_class=MISSING))
        yield attempt
