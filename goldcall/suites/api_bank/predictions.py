"""Scoring prediction files in the format of API-Bank's original evaluator, under either set of rules."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.agent import AuxiliaryModels, Format, read_reply
from goldcall.dialogues import (
    AssistantMessage,
    Attempt,
    Dialogue,
    Episode,
    FileError,
    Reply,
    SampleScore,
    UserError,
    Verdict,
    did_you_mean,
    sample_id,
)

from ...predictions import (
    MISSING,
    JudgeTask,
    Predictions,
    are_misread,
    parse_whole_number,
    read_prediction_rows,
    refuse_repeated_rows,
    score_turn,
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
from ...suite import Suite
from .dataset import dialogue_id, is_call_step, level_of, original_ids
from .suite import ApiBankDataset, ApiBankScorer, dataset_of

_ROW_SHAPES = "{file, id, pred}, {sample_id, api_id, pred} or {output, pred}"
_MAX_REFERENCE_LENGTH = 10_000  # the time that ROUGE-L takes grows with the product of the two lengths
_NOT_JUDGED = Verdict("unscored", "The judge has not answered.", certain=False)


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

    @property
    def is_call(self) -> bool:
        return is_call_step(self.dialogue, self.step)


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
    rows = [row for path in paths for row in read_prediction_file(path, dataset_of(suite))]
    scoring = _Scoring(rows, suite, settings, rules, syntax)
    turns = [(row.text, read_reply(syntax, Reply(row.text))) for row in rows if row.is_call]
    return Predictions(
        summary=scoring.summarize,
        rows=lambda: map(scoring.score_row, rows),
        warnings=list(unread_call_warnings(turns, calls_due=bool(turns))),
        misread=are_misread(turns),
        judge_tasks=scoring.judge_tasks() if settings.judge and rules != "original" else None,
    )


def score_text(dialogue: Dialogue, step: int, text: str, suite: Suite, syntax: str = "bracket") -> Attempt:
    """Score raw text as one teacher-forced step, under the corrected rules."""
    return score_turn(dialogue, step, read_reply(syntax, Reply(text)), text, suite)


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
    if (index := parse_whole_number(row.get(key))) is None:
        raise ValueError(f"{key} must be a whole number from 0" if key in row else f"{key} is missing")
    return index


# Scoring the rows


@dataclass(frozen=True, kw_only=True)
class _PredictionScorer(ApiBankScorer):
    """Takes the original rules' texts from the files, where a step with two ids may have a different row for each."""

    original_texts: Mapping[str, Mapping[int, str]]
    """By dialogue id and step id. It is empty if the original rules do not apply."""

    def scores(self, episode: Episode, format: Format) -> Iterator[SampleScore]:
        yield from GoldScorer.task_scores(self, episode, format)
        if episode.dialogue.id in self.original_texts:
            yield from self.dataset.original_scores(episode.dialogue, self.original_texts[episode.dialogue.id])


class _Scoring:
    def __init__(
        self, rows: Sequence[StepPrediction], suite: Suite, settings: Settings, rules: str | None, syntax: str
    ) -> None:
        self._rows, self._suite, self._settings, self._syntax = rows, suite, settings, syntax
        self._rules = [rules] if rules else ["corrected", "original"] if syntax == "bracket" else ["corrected"]
        self._labels: dict[str, dict[str, Any]] = {}
        """The judge's answers so far, by dialogue id."""

    def judge_tasks(self) -> dict[str, JudgeTask]:
        """One task for each dialogue that has rows with uncertain verdicts."""
        uncertain = defaultdict[str, list[Attempt]](list)
        for row in self._rows:
            if not (attempt := self._score(row.dialogue, row.step, row.text)).verdict.certain:
                uncertain[row.dialogue.id].append(attempt)

        async def review(id_: str, models: AuxiliaryModels) -> None:
            episode = Episode(self._suite.by_id[id_], "teacher", tuple(uncertain[id_]))
            self._labels[id_] = await self._suite.scorer.review(episode, models)

        return {id_: partial(review, id_) for id_ in uncertain}

    def score_row(self, row: StepPrediction) -> dict[str, Any]:
        if "corrected" in self._rules:
            episode = self._judged_episode(row.dialogue, [self._score(row.dialogue, row.step, row.text)])
            verdict = _NOT_JUDGED if self._suite.scorer.awaits_review(episode) else episode.attempts[0].verdict
        else:
            verdict = dataset_of(self._suite).original_verdict(row.dialogue, row.step, row.text)
        return verdict_row(verdict) if row.is_call else {"rouge_l": verdict.rouge_l}

    def summarize(self) -> Summary:
        """A kind of step that has no row at all is not scored. In a kind that has any, each missing step is wrong."""
        texts, kinds, rules = self._texts_by_step(), self._kinds_to_score(), self._rules
        groups = sorted({group for group, _ in kinds})
        dialogues = [dialogue for dialogue in self._suite.dialogues if dialogue.group in groups]

        episodes, original_texts = [], {}
        total = missing = unjudged = 0
        for dialogue in dialogues:
            given = texts[dialogue.id]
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
            attempts = self._score_steps(dialogue, steps, given) if "corrected" in rules else ()
            episode = self._judged_episode(dialogue, attempts)
            if self._suite.scorer.awaits_review(episode):
                unjudged += count_uncertain(episode)
                episode = replace(episode, attempts=tuple(one for one in episode.attempts if one.verdict.certain))
            episodes.append(episode)

        dataset = dataclasses.replace(dataset_of(self._suite), dialogues=dialogues)
        scorer = _PredictionScorer(dataset.toolset, "corrected", dataset=dataset, original_texts=original_texts)
        suite = dataclasses.replace(dataset.build_suite(self._settings), scorer=scorer)
        notes = [f"{missing} of {total} steps have no prediction, and count as wrong."] if missing else []
        summary = summarize_predictions(
            suite,
            episodes,
            dataset.paper_format(),
            steps=Steps(total=total, errored=unjudged, missing=missing),
            groups=groups,
            notes=[*notes, *suite.info.notes_for(*rules)],
        )
        has_searches = "corrected" in rules and any(is_call for _, is_call in kinds)
        search = search_summary(dataset.gold_searches, summary.errors) if has_searches else None
        return replace(summary, format=self._syntax, search=search, complete=not unjudged, judge=self._settings.judge)

    def _texts_by_step(self) -> dict[str, dict[int, str]]:
        """By dialogue id and step id."""
        texts = defaultdict[str, dict[int, str]](dict)
        for row in self._rows:
            if row.dialogue is not self._suite.by_id[row.dialogue.id]:
                raise FileError(row.path, "output is none of level 3's gold replies", row.line)
            texts[row.dialogue.id][row.id] = row.text
        refuse_repeated_rows((f"step {row.id} of {row.dialogue.id}", row.path, row.line) for row in self._rows)
        return texts

    def _kinds_to_score(self) -> set[tuple[str, bool]]:
        """A kind is a level's calls or its replies, for each of which the original has one file.

        A level that was requested and has no rows is scored on the kinds of step that the other levels have.
        """
        kinds = {(row.dialogue.group, row.is_call) for row in self._rows}
        without_rows = set(self._suite.info.groups if self._settings.groups else ()) - {group for group, _ in kinds}
        return kinds | {(group, is_call) for group in without_rows for _, is_call in kinds}

    def _score_steps(
        self, dialogue: Dialogue, steps: Mapping[int, Sequence[int]], texts: Mapping[int, str]
    ) -> Iterator[Attempt]:
        """Under the corrected rules, a step with two ids counts once: by the row of the first id that has one."""
        for step, ids in steps.items():
            text = next((texts[id_] for id_ in ids if id_ in texts), None)
            attempt = self._score(dialogue, step, text or "")
            if text is None and attempt.verdict.error_class:
                attempt = replace(attempt, verdict=replace(attempt.verdict, error_class=MISSING))
            yield attempt

    def _score(self, dialogue: Dialogue, step: int, text: str) -> Attempt:
        return score_text(dialogue, step, text, self._suite, self._syntax)

    def _judged_episode(self, dialogue: Dialogue, attempts: Iterable[Attempt]) -> Episode:
        episode = Episode(dialogue, "teacher", tuple(attempts), labels=self._labels.get(dialogue.id))
        return self._suite.scorer.settle(episode) if episode.labels is not None else episode
