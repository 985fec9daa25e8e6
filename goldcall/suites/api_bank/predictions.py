"""Reading prediction files in the original evaluator's format."""

from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.dialogues import AssistantMessage, Dialogue, ToolCalls, did_you_mean, original_ids, sample_id, stem

from ...datafiles import predictions_in
from ...scoring.calls import truncate
from .suite import ApiBank, level_of

_SHAPES = "{file, id, pred}, {sample_id, api_id, pred} or {output, pred}"
_LONGEST_REFERENCE = 10_000  # ROUGE-L takes time for each pair of a reference's token and a reply's


class Prediction(NamedTuple):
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
        return isinstance(self.dialogue.turns[self.dialogue.steps[self.step]], ToolCalls)


def read_predictions(path: Path, suite: ApiBank) -> list[Prediction]:
    replies = {
        last.text.strip(): each
        for each in suite.dialogues
        if level_of(each) == 3 and isinstance(last := each.turns[-1], AssistantMessage)
    }

    def read(fields: dict[str, Any], line: int) -> Prediction:
        if "pred" not in fields or not isinstance(fields["pred"], str | None):
            raise ValueError(f"pred must be there, and be the model's text; a row is {_SHAPES}")
        return Prediction(*_place(fields, suite, replies), fields["pred"] or "", path, line)

    return predictions_in(path, read, _SHAPES)


def _place(row: dict[str, Any], suite: ApiBank, replies: dict[str, Dialogue]) -> tuple[Dialogue, int, int]:
    reference = row.get("output")
    if "file" in row:
        name, id_ = stem(str(row["file"]).strip()), _whole_number(row, "id")
    elif isinstance(reference, str) and reference.strip() in replies:  # its api_id, if any, is the last call's
        name, id_ = replies[reference.strip()].id, len(replies[reference.strip()].calls)
    elif "sample_id" in row:
        name, id_ = sample_id(_whole_number(row, "sample_id")), _whole_number(row, "api_id")
        if name in suite.by_id and id_ >= (count := len(suite.by_id[name].calls)):
            raise ValueError(f"{name} has no step {id_}; its api_id goes from 0 to {count - 1}")
    elif isinstance(reference, str) and replies:  # a level-3 reply brings its reference with it
        if len(reference) > _LONGEST_REFERENCE:
            raise ValueError(f"output is the gold reply, and may have at most {_LONGEST_REFERENCE:,} characters")
        sample = next(iter(replies.values()))
        dialogue = replace(sample, turns=(*sample.turns[:-1], AssistantMessage(reference)))
        return dialogue, len(dialogue.calls), len(dialogue.calls)
    else:
        raise ValueError(f"the row names no step of {' or '.join(suite.groups)}; a row is {_SHAPES}")
    if name not in suite.by_id:
        if name in suite.recorded:
            raise ValueError(f"{name} is in {suite.recorded[name].group}, which --level leaves out")
        hint = did_you_mean(name, suite.by_id) if "file" in row else ""
        raise ValueError(f"API-Bank has no dialogue {truncate(name)}.{hint}")
    ids = original_ids(suite.by_id[name])
    for step, known in enumerate(ids):
        if id_ in known:
            return suite.by_id[name], step, id_
    raise ValueError(f"{name} has no step {id_}; its steps are {sorted(each for known in ids for each in known)}")


def _whole_number(row: dict[str, Any], key: str) -> int:
    text = str(row.get(key)).strip().removesuffix(".0")
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise ValueError(f"{key} must be a whole number from 0" if key in row else f"{key} is missing")
    return int(text)
