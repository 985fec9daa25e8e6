"""A stored run as API-Bank's original evaluator would see it: scored by its rules, or exported as its files."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from goldcall.agent import READERS, Template, write_call
from goldcall.dialogues import (
    AssistantMessage,
    Attempt,
    Dialogue,
    Episode,
    SampleScore,
    ToolCalls,
    UserError,
    Verdict,
    split_reasoning,
)

from ...predictions import ExportedFiles, RunReader, read_repeat, repeat_warnings
from .dataset import is_call_step, level_of, original_ids
from .predictions import score_text
from .suite import dataset_of, raw_text, texts_by_id

_REWRITTEN_NOTE = (
    "The calls were read by goldcall's parser and rewritten in brackets for the original rules, "
    "so these scores are not comparable with the paper's."
)
_ERROR_CLASSES = {
    "NO_API_CALL": "no bracketed call in the text",
    "API_NAME_MISMATCH": "an API other than the gold one",
    "UNKNOWN_API": "an API that level 3 lacks",
    "INVALID_INPUT_PARAMETER": "an argument that the API lacks",
    "MISS_INPUT_ARGUMENT": "a required argument is missing",
    "CALL_REJECTED": "level 3 rejects the arguments",
    "HAS_EXCEPTION": "the API refused the call",
    "OUTPUT_MISMATCH": "a result other than the gold one",
    "INPUT_MISMATCH": "arguments other than the gold ones",
    "INCORRECT": "fails level 3's match rule",
    "KEY_ERROR": "the match rule lacks a field",
    "CRASH": "the original would abort",
}


class OriginalRuleSet:
    """`--rules original`. Unlike an export, it needs API-Bank's files."""

    def __init__(self, run: RunReader) -> None:
        _require_original_steps(run, "The original rules")
        self._run, self._rewrite = run, _needs_rewriting(run)
        self.notes: Sequence[str] = [_REWRITTEN_NOTE] if self._rewrite else []
        self.error_classes: Mapping[str, str] = _ERROR_CLASSES

    def verdict(self, episode: Episode, attempt: Attempt) -> Verdict:
        text = _prediction_text(episode.dialogue, attempt, self._rewrite)
        return dataset_of(self._run.require_suite()).original_verdict(episode.dialogue, attempt.step, text)

    def scores(self, episode: Episode) -> Iterator[SampleScore]:
        texts = texts_by_id(episode, lambda attempt: _prediction_text(episode.dialogue, attempt, self._rewrite))
        return dataset_of(self._run.require_suite()).original_scores(episode.dialogue, texts)


def export_predictions(run: RunReader, repeat: int | None) -> ExportedFiles:
    """One file for each level's calls and one for its replies. `repeat` counts from 1, and is the first by default."""
    _require_original_steps(run, "Prediction files")
    rewrite, changed_verdicts, files = _needs_rewriting(run), 0, defaultdict[str, list[str]](list)
    for episode in read_repeat(run, repeat):  # in order, as level 3's evaluator carries state from row to row
        dialogue = episode.dialogue
        for attempt in sorted(episode.attempts, key=lambda attempt: attempt.step):
            step, text = attempt.step, _prediction_text(dialogue, attempt, rewrite)
            if rewrite and run.rescored:
                old, new = attempt.verdict, score_text(dialogue, step, text, run.require_suite()).verdict
                changed_verdicts += (old.status, old.rouge_l) != (new.status, new.rouge_l)
            lines = files[f"{dialogue.group}-{'api' if is_call_step(dialogue, step) else 'response'}.jsonl"]
            for id_ in sorted(original_ids(dialogue)[step]):
                lines.append(json.dumps(_identify_step(dialogue, step, id_) | {"pred": text}) + "\n")
    if not files:
        raise UserError(f"Repeat {repeat or 1} of {run.name} has no answers yet.")
    warnings = list(_export_warnings(run, repeat, row_count=sum(map(len, files.values()))))
    if rewrite:
        warnings.append(_REWRITTEN_NOTE)
    if changed_verdicts:
        warnings.append(f"Once rewritten in brackets, {changed_verdicts} answers are scored differently from the run.")
    return ExportedFiles(files=dict(files), warnings=warnings, joinable=True)


def _identify_step(dialogue: Dialogue, step: int, id_: int) -> dict[str, Any]:
    """The fields by which a prediction row names its step."""
    if level_of(dialogue) != 3:
        return {"file": f"{dialogue.id}.jsonl", "id": id_}
    sample, gold = int(dialogue.id.rpartition("-")[2]), dialogue.turns[dialogue.steps[step]]
    if isinstance(gold, AssistantMessage):  # as in the data, a reply has the id of the call before it
        return {"sample_id": sample, "api_id": id_ - 1, "output": gold.text}
    return {"sample_id": sample, "api_id": id_}


def _export_warnings(run: RunReader, repeat: int | None, row_count: int) -> Iterator[str]:
    settings = run.settings
    total = sum(sum(run.info.step_weights(dialogue)) for dialogue in run.dataset.dialogues)
    if settings.model == "gold":
        yield "These answers are from gold, a scripted model."
    if settings.constrain:
        yield "These answers were held to the APIs' schemas (--constrain)."
    if row_count < total:
        yield f"The run is incomplete: {total - row_count} of {total} rows are missing, and will count as wrong."
    if settings.only or settings.limit:
        yield "The run took only some dialogues. `goldcall score` counts the rest of their levels as wrong."
    yield from repeat_warnings(run, repeat)


def _require_original_steps(run: RunReader, requested: str) -> None:
    """Refuse a run whose steps are not the original's. `requested` is what the user asked for, for the message."""
    if run.settings.mode != "teacher":
        raise UserError(f"{requested} are for teacher-forced steps, and {run.name} is free-running.")
    if run.settings.search == "off":
        raise UserError(f"{requested} hold the search steps too, and {run.name} ran with --search off.")


def _needs_rewriting(run: RunReader) -> bool:
    """Whether the run's replies are in a syntax other than the brackets that the original parses."""
    return run.settings.format != "paper" and Template(run.header.template, run.settings.format).syntax != "bracket"


def _prediction_text(dialogue: Dialogue, attempt: Attempt, rewrite: bool) -> str:
    """The text that the original is given for a step: the raw reply, or its parsed turn rewritten in brackets."""
    if not rewrite:
        return raw_text(attempt)
    turn = attempt.turn
    if is_call_step(dialogue, attempt.step):
        # A reply that had no call in its own format must not become one because it quotes brackets.
        return write_call(turn.calls[0], quote_decimals=True) if isinstance(turn, ToolCalls) else ""
    text = turn.text if isinstance(turn, AssistantMessage) else split_reasoning(attempt.reply.text)[1]
    # When the text is parsed again, a `Thought:` left in it would be taken for a label, and its line dropped.
    parsed_again = READERS["bracket"](text)
    if isinstance(parsed_again, AssistantMessage) and parsed_again.text != text.strip():
        return text.replace(":", " ").replace("：", " ")
    return text
