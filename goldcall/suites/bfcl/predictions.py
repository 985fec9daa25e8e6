"""Scoring BFCL's result files, and rows of calls that are already parsed."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from goldcall.agent import READERS, FixedAgent, read_reply
from goldcall.dialogues import (
    AssistantMessage,
    AssistantTurn,
    Attempt,
    Call,
    Dialogue,
    Episode,
    FileError,
    ParseError,
    Reply,
    ToolCalls,
    UserError,
    did_you_mean,
    parse_json,
    too_deep,
)

from ...predictions import (
    MISSING,
    Predictions,
    normalize_keys,
    read_prediction_rows,
    summarize_predictions,
    verdict_row,
)
from ...scoring.calls import truncate, wrong_verdict
from ...scoring.summary import Steps, Summary
from ...selection import open_dataset
from ...settings import Settings
from ...step import score_step
from ...suite import Suite
from .dataset import CATEGORIES, BfclEntry, select_categories
from .formats import PromptModeFormat, as_whole_reply, parse_prompt_mode_reply
from .suite import BfclDataset

_ROW_SHAPES = '{"id", "result"} as BFCL writes it, or {"id", "calls": [{"name", "arguments"}]}'
_RESULT_FILE = re.compile(r"BFCL_v\d+_(\w+)_result\.jsonl?", re.IGNORECASE)
_FAILED_REQUEST = "Error during inference"

_Shape = Literal["text", "native", "calls"]
"""A row holds the model's text, a provider's calls as BFCL stores them, or parsed calls."""


class EntryPrediction(NamedTuple):
    """One row of a result file."""

    entry: BfclEntry
    turn: AssistantTurn
    text: str
    shape: _Shape
    path: Path
    line: int


def read_predictions(paths: Sequence[Path], settings: Settings, rules: str | None, syntax: str | None) -> Predictions:
    """`syntax` says how a result that is text writes its calls. With `native`, text is never a call."""
    if rules:
        raise UserError("bfcl has one set of rules, its own, so it has no use for --rules.")
    syntax = syntax or "paper"
    files, skipped = _find_result_files(paths, settings.groups)
    dataset = open_dataset(settings)
    assert isinstance(dataset, BfclDataset)
    predictions = [row for path in files for row in _read_result_file(path, dataset.entries, syntax)]

    def score_rows() -> Iterator[dict[str, Any]]:
        suite = dataset.build_suite(settings)
        for row in predictions:
            yield verdict_row(_score_turn(suite.by_id[row.entry.id], row.turn, row.text, suite).verdict)

    warnings = list(_syntax_warnings(predictions, syntax))
    if skipped:
        warnings.insert(0, f"Files of other categories are not scored: {', '.join(path.name for path in skipped)}.")
    return Predictions(
        summary=lambda: _summarize(predictions, dataset, settings, syntax), rows=score_rows, warnings=warnings
    )


def _score_turn(dialogue: Dialogue, turn: AssistantTurn, text: str, suite: Suite) -> Attempt:
    return score_step(Episode(dialogue, "teacher"), FixedAgent(as_whole_reply(turn), Reply(text)), suite)


def _summarize(
    predictions: Sequence[EntryPrediction], dataset: BfclDataset, settings: Settings, syntax: str
) -> Summary:
    """A category without rows was not run, and has no score. In one that has any, each missing entry is wrong."""
    rows, categories = _rows_by_id(predictions), {row.entry.category for row in predictions}
    dialogues = [dialogue for dialogue in dataset.dialogues if dialogue.group in categories]
    suite = dataclasses.replace(dataset, dialogues=dialogues).build_suite(settings)

    def build_episode(dialogue: Dialogue) -> Episode:
        if row := rows.get(dialogue.id):
            attempt = _score_turn(dialogue, row.turn, row.text, suite)
        else:  # an empty reply would be right where no call is expected
            attempt = _score_turn(dialogue, AssistantMessage(""), "", suite)
            attempt = replace(attempt, verdict=wrong_verdict(MISSING, "The files have no row for this entry."))
        return Episode(dialogue, "teacher", (attempt,))

    missing = len(dialogues) - len(rows)
    notes = [f"{missing} of {len(dialogues)} entries have no prediction, and count as wrong."] if missing else []
    summary = summarize_predictions(
        suite,
        map(build_episode, dialogues),
        PromptModeFormat(dataset.entries),
        steps=Steps(total=len(dialogues), errored=0, missing=missing),
        groups=dataset.groups if settings.groups else suite.info.groups,  # a category that was named is always listed
        notes=[*notes, *suite.info.notes],
        always=[("accuracy", None)],
    )
    shapes = {row.shape for row in predictions}
    return replace(summary, format="native" if "native" in shapes else syntax if "text" in shapes else "calls")


def _rows_by_id(predictions: Sequence[EntryPrediction]) -> dict[str, EntryPrediction]:
    """Two rows for one entry are refused."""
    rows: dict[str, EntryPrediction] = {}
    for row in predictions:
        if (earlier := rows.setdefault(row.entry.id, row)) is not row:
            cause = f"{row.entry.id} is at {earlier.path}, line {earlier.line} too"
            raise FileError(row.path, f"{cause}; --each scores every row by itself", row.line)
    return rows


def _syntax_warnings(predictions: Sequence[EntryPrediction], syntax: str) -> Iterator[str]:
    """Signs that the rows are not being read as their writer meant."""
    texts = [row for row in predictions if row.shape == "text"]
    if failed := sum(row.text.startswith(_FAILED_REQUEST) for row in texts):
        yield f"Results that record a failed request: {failed}. As in BFCL, each counts as a reply without a call."
    if syntax != "paper":
        return
    without_calls = [row.text for row in texts if not isinstance(row.turn, ToolCalls)]
    with_calls = len(texts) - len(without_calls)
    if with_calls and any(row.shape == "native" for row in predictions):
        yield f"Beside native calls, text results were read as calls: {with_calls}. --format native reads none."
    for other in ("json", "react"):
        found = sum(isinstance(READERS[other](text), ToolCalls) for text in without_calls)
        if found > with_calls:
            yield f"Results whose calls BFCL's prompt mode cannot read: {found}. --format {other} reads them."


# Reading the files


def _find_result_files(paths: Iterable[Path], groups: Collection[str]) -> tuple[list[Path], list[Path]]:
    """The files to read, and those skipped as being of other categories. A folder stands for all its result files."""
    files, skipped = [], []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        categories = {
            file: match[1].lower() for file in sorted(path.rglob("*")) if (match := _RESULT_FILE.fullmatch(file.name))
        }
        selected = [file for file, category in categories.items() if category in select_categories(groups)]
        if not selected:
            wanted = " or ".join(groups) or "a single-turn Python category"
            raise FileError(path, f"there is no BFCL_v4_CATEGORY_result.json for {wanted} here")
        files += selected
        skipped += [file for file in categories if file not in selected]
    return files, skipped


def _read_result_file(path: Path, entries: Mapping[str, BfclEntry], syntax: str) -> list[EntryPrediction]:
    def parse(row: dict[str, Any], line: int) -> EntryPrediction:
        entry = _find_entry(row, entries)
        turn, text, shape = _parse_result(row, entry, syntax)
        return EntryPrediction(entry=entry, turn=turn, text=text, shape=shape, path=path, line=line)

    return read_prediction_rows(path, parse, _ROW_SHAPES)


def _find_entry(row: dict[str, Any], entries: Mapping[str, BfclEntry]) -> BfclEntry:
    if "id" not in row:
        if "accuracy" in row:
            raise ValueError("this is one of BFCL's score files; give its result file")
        raise ValueError(f"id is missing; a row is {_ROW_SHAPES}")
    id_ = str(row["id"]).strip().lower()
    if id_ in entries:
        return entries[id_]
    category = id_.rpartition("_")[0]
    if category in CATEGORIES and all(entry.category != category for entry in entries.values()):
        raise ValueError(f"{id_} is in {category}, which --group leaves out")
    if category == "simple":
        raise ValueError(f"{id_} is an id of an earlier BFCL; version 4 has simple_python_N, and other answers")
    hint = did_you_mean(id_, entries) if category in CATEGORIES else ""
    raise ValueError(f"BFCL's single-turn Python categories have no entry {truncate(id_)}.{hint}")


def _parse_result(row: dict[str, Any], entry: BfclEntry, syntax: str) -> tuple[AssistantTurn, str, _Shape]:
    """The row's turn, its raw text if it has any, and its shape."""
    if ("result" in row) == ("calls" in row):
        raise ValueError(f"a row needs either result or calls: it is {_ROW_SHAPES}")
    if "calls" in row:
        calls = _require_objects(row["calls"], "calls must be a list")
        return _turn_from_calls([_parse_named_call(call) for call in calls]), "", "calls"
    if isinstance(result := row["result"], str | None):
        return _parse_text(result or "", syntax), result or "", "text"
    if result and isinstance(result, list) and all(isinstance(item, str) for item in result):
        return AssistantMessage("\n".join(result)), "", "native"  # a reply without a call, from Claude, Gemini or Nova
    calls = _require_objects(result, "result must be the model's text or a list of calls")
    return _parse_native_calls(calls, entry), "", "native"


def _require_objects(value: Any, requirement: str) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError(f"{requirement}, each an object; a row is {_ROW_SHAPES}")
    return value


def _parse_named_call(call: dict[str, Any]) -> Call:
    fields = normalize_keys(call)
    if not isinstance(fields.get("name"), str) or "arguments" not in fields:
        raise ValueError("each of calls needs a name, as text, and arguments")
    if (arguments := _parse_arguments(fields["arguments"])) is None:
        raise ValueError(f"the arguments of {truncate(fields['name'])} must be a JSON object")
    return Call(fields["name"], arguments)


def _parse_text(text: str, syntax: str) -> AssistantTurn:
    if syntax == "native":
        return AssistantMessage(text)
    return parse_prompt_mode_reply(text) if syntax == "paper" else read_reply(syntax, Reply(text))


def _parse_native_calls(result: list[dict[str, Any]], entry: BfclEntry) -> AssistantTurn:
    """Each call is `{name: arguments}`. The model wrote the arguments, so bad ones are its error, not the file's."""
    if any(len(call) != 1 for call in result):
        raise ValueError('each call in result is {NAME: ARGUMENTS}; {"name", "arguments"} belongs under calls')
    names = {function.name.replace(".", "_"): function.name for function in entry.functions}
    names |= {function.name: function.name for function in entry.functions}
    calls = []
    for name, written in (pair for call in result for pair in call.items()):
        if (arguments := _parse_arguments(written)) is None:
            return ParseError(str(written), f"The arguments of {truncate(name)} are not a JSON object.")
        calls.append(Call(names.get(name, name), arguments))
    return _turn_from_calls(calls)


def _parse_arguments(written: Any) -> dict[str, Any] | None:
    """A JSON object, given as such or as text; None for anything else."""
    try:
        value = parse_json(written) if isinstance(written, str) else written
    except ValueError:
        return None
    return value if isinstance(value, dict) and not too_deep(value) else None


def _turn_from_calls(calls: list[Call]) -> ToolCalls | AssistantMessage:
    return ToolCalls(tuple(calls)) if calls else AssistantMessage("")
