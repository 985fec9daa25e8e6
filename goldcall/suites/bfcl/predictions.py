"""Scoring BFCL's result files, and rows of calls that are already parsed."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from goldcall.agent import read_reply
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
    has_call_marker,
    parse_json,
    read_model_calls,
    too_deep,
)

from ...predictions import (
    MISSING,
    Predictions,
    are_misread,
    normalize_keys,
    read_prediction_rows,
    refuse_repeated_rows,
    score_turn,
    summarize_predictions,
    unread_call_warnings,
    verdict_row,
)
from ...scoring.calls import truncate, wrong_verdict
from ...scoring.summary import Steps, Summary
from ...selection import open_dataset
from ...settings import Settings
from ...suite import Suite
from .dataset import CATEGORIES, NO_CALL, BfclEntry, select_categories
from .formats import PromptModeFormat, as_whole_reply, parse_prompt_mode_reply, rename_calls
from .suite import BfclDataset

_ROW_SHAPES = '{"id", "result"} as BFCL writes it, or {"id", "calls": [{"name", "arguments"}]}'
_RESULT_FILE = re.compile(r"BFCL_v(\d+)_(\w+)_result\.jsonl?", re.IGNORECASE)
_RENAMED = {"simple": "simple_python"}
"""Version 3's categories that have another name in version 4, in file names and in ids."""
_FAILED_REQUEST = "Error during inference"

_Shape = Literal["text", "native", "calls"]
"""A row holds the model's text, its native calls (a provider's, or text in its own syntax), or parsed calls."""


@dataclasses.dataclass
class EntryPrediction:
    """One row of a result file."""

    entry: BfclEntry
    turn: AssistantTurn
    text: str
    shape: _Shape
    path: Path
    line: int
    is_version_3: bool


_Row = EntryPrediction | FileError
"""The error stands for a row whose id this version of BFCL lacks."""


def read_predictions(paths: Sequence[Path], settings: Settings, rules: str | None, syntax: str | None) -> Predictions:
    """`syntax` says how a result that is text writes its calls, and is detected if None. With `native`, none does."""
    if rules:
        raise UserError("bfcl has one set of rules, its own, so it has no use for --rules.")
    files, skipped = _find_result_files(paths, settings.groups)
    dataset = open_dataset(settings)
    assert isinstance(dataset, BfclDataset)
    rows = [row for path in files for row in _read_result_file(path, dataset.entries, syntax or "paper")]
    predictions = [row for row in rows if isinstance(row, EntryPrediction)]
    unknown = [row for row in rows if isinstance(row, FileError)]
    if not predictions:
        raise unknown[0]

    notes = []
    if unknown:
        notes.append(f"Rows skipped because version 4 has no such id: {len(unknown)}. The first is {unknown[0]}")
    if any(row.is_version_3 for row in predictions):
        notes.append("These are results of an earlier BFCL, scored by version 4's questions and answers.")
    if syntax is None and _reread_own_syntax(predictions, dataset):
        notes.append("The results write calls in the model's own syntax, and are read so. --format paper does not.")
    syntax = syntax or "paper"

    def score_rows() -> Iterator[dict[str, Any]]:
        suite = dataset.build_suite(settings)
        for row in rows:
            if isinstance(row, FileError):  # it still gets a line, so that lines and rows stay in step
                yield {"correct": None, "error_class": None, "reason": f"Skipped: {row}"}
            else:
                yield verdict_row(_score_row(suite.by_id[row.entry.id], row, suite).verdict)

    warnings = [*notes, *_syntax_warnings(predictions, syntax)]
    if skipped:
        warnings.insert(0, f"Files of other categories are not scored: {', '.join(path.name for path in skipped)}.")
    return Predictions(
        summary=lambda: _summarize(predictions, dataset, settings, syntax, notes),
        rows=score_rows,
        warnings=warnings,
        misread=are_misread([(row.text, row.turn) for row in predictions if row.entry.category not in NO_CALL]),
    )


def _reread_own_syntax(rows: Sequence[EntryPrediction], dataset: BfclDataset) -> bool:
    """Read the rows as those of a local model in BFCL's FC mode, which stores raw text, if most calls are written so.

    If only a few are, they are the slips of a model in another mode, and BFCL reads no call in them.
    """
    unread = [row for row in rows if row.shape == "text" and not isinstance(row.turn, ToolCalls)]
    turns = [_parse_own_syntax(row, dataset) for row in unread]
    if sum(isinstance(turn, ToolCalls) for turn in turns) <= sum(isinstance(row.turn, ToolCalls) for row in rows):
        return False
    for row, turn in zip(unread, turns, strict=True):
        row.turn, row.shape = turn or row.turn, "native"
    return True


def _parse_own_syntax(row: EntryPrediction, dataset: BfclDataset) -> AssistantTurn | None:
    apis, names = dataset.toolsets[row.entry.id].apis, _function_names(row.entry)
    turn: AssistantTurn | None
    if has_call_marker(row.text):
        turn = read_model_calls(row.text, {written: apis[name].tool for written, name in names.items()})
    else:  # Llama and xLAM write bare JSON
        turn = read_reply("json", Reply(row.text))
    return rename_calls(turn, names) if isinstance(turn, ToolCalls) else turn


def _score_row(dialogue: Dialogue, row: EntryPrediction | None, suite: Suite) -> Attempt:
    if row:
        return score_turn(dialogue, 0, as_whole_reply(row.turn), row.text, suite)
    attempt = score_turn(dialogue, 0, AssistantMessage(""), "", suite)  # which is right where no call is expected
    return replace(attempt, verdict=wrong_verdict(MISSING, "The files have no row for this entry."))


def _summarize(
    predictions: Sequence[EntryPrediction], dataset: BfclDataset, settings: Settings, syntax: str, notes: Sequence[str]
) -> Summary:
    """A category without rows was not run, and has no score. In one that has any, each missing entry is wrong."""
    refuse_repeated_rows((row.entry.id, row.path, row.line) for row in predictions)
    rows, categories = {row.entry.id: row for row in predictions}, {row.entry.category for row in predictions}
    dialogues = [dialogue for dialogue in dataset.dialogues if dialogue.group in categories]
    suite = dataclasses.replace(dataset, dialogues=dialogues).build_suite(settings)
    if missing := len(dialogues) - len(rows):
        notes = [f"{missing} of {len(dialogues)} entries have no prediction, and count as wrong.", *notes]
    summary = summarize_predictions(
        suite,
        (Episode(dialogue, "teacher", (_score_row(dialogue, rows.get(dialogue.id), suite),)) for dialogue in dialogues),
        PromptModeFormat(dataset.entries),
        steps=Steps(total=len(dialogues), errored=0, missing=missing),
        groups=dataset.groups if settings.groups else suite.info.groups,  # a category that was named is always listed
        notes=[*notes, *suite.info.notes],
        always=[("accuracy", None)],
    )
    shapes = {row.shape for row in predictions}
    return replace(summary, format="native" if "native" in shapes else syntax if "text" in shapes else "calls")


def _syntax_warnings(predictions: Sequence[EntryPrediction], syntax: str) -> Iterator[str]:
    """Signs that the rows are not being read as their writer meant."""
    texts = [row for row in predictions if row.shape == "text"]
    if failed := sum(row.text.startswith(_FAILED_REQUEST) for row in texts):
        yield f"Results that record a failed request: {failed}. As in BFCL, each counts as a reply without a call."
    with_calls = sum(isinstance(row.turn, ToolCalls) for row in texts)
    if syntax == "paper" and with_calls and any(row.shape == "native" for row in predictions):
        yield f"Beside native calls, text results were read as calls: {with_calls}. --format native reads none."
    calls_due = any(row.entry.category not in NO_CALL for row in predictions)
    yield from unread_call_warnings([(row.text, row.turn) for row in predictions], calls_due)


# Reading the files


def _find_result_files(paths: Iterable[Path], groups: Collection[str]) -> tuple[list[Path], list[Path]]:
    """The files to read, and those skipped as being of other categories. A folder stands for all its result files."""
    files, skipped = [], []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        matches = {file: _RESULT_FILE.fullmatch(file.name) for file in sorted(path.rglob("*"))}
        written = {file: match[2].lower() for file, match in matches.items() if match}
        categories = {file: _RENAMED.get(category, category) for file, category in written.items()}
        selected = [file for file, category in categories.items() if category in select_categories(groups)]
        if not selected:
            wanted = " or ".join(groups) or "a single-turn Python category"
            raise FileError(path, f"there is no BFCL_v4_CATEGORY_result.json for {wanted} here")
        files += selected
        skipped += [file for file in categories if file not in selected]
    return files, skipped


def _read_result_file(path: Path, entries: Mapping[str, BfclEntry], syntax: str) -> list[_Row]:
    is_old_file = bool((named := _RESULT_FILE.fullmatch(path.name)) and named[1] == "3")

    def parse(row: dict[str, Any], line: int) -> _Row:
        written = _read_id(row)
        prefix, separator, number = written.rpartition("_")
        category = _RENAMED.get(prefix, prefix)
        if entry := entries.get(category + separator + number):
            turn, text, shape = _parse_result(row, entry, syntax)
            return EntryPrediction(entry, turn, text, shape, path, line, is_version_3=is_old_file or prefix in _RENAMED)
        if category in CATEGORIES and all(entry.category != category for entry in entries.values()):
            raise ValueError(f"{truncate(written)} is in {category}, which --group leaves out")
        return FileError(path, f"BFCL's single-turn Python categories have no entry {truncate(written)}.", line)

    return read_prediction_rows(path, parse, _ROW_SHAPES)


def _read_id(row: dict[str, Any]) -> str:
    if "id" not in row:
        if "accuracy" in row:
            raise ValueError("this is one of BFCL's score files; give its result file")
        raise ValueError(f"id is missing; a row is {_ROW_SHAPES}")
    return str(row["id"]).strip().lower()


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
    names, calls = _function_names(entry), []
    for name, written in (pair for call in result for pair in call.items()):
        if (arguments := _parse_arguments(written)) is None:
            return ParseError(str(written), f"The arguments of {truncate(name)} are not a JSON object.")
        calls.append(Call(names.get(name, name), arguments))
    return _turn_from_calls(calls)


def _function_names(entry: BfclEntry) -> dict[str, str]:
    """Each function's name, by itself and by the form with underscores for dots in which BFCL may send it."""
    names = {function.name.replace(".", "_"): function.name for function in entry.functions}
    return names | {function.name: function.name for function in entry.functions}


def _parse_arguments(written: Any) -> dict[str, Any] | None:
    """A JSON object, given as such or as text; None for anything else."""
    try:
        value = parse_json(written) if isinstance(written, str) else written
    except ValueError:
        return None
    return value if isinstance(value, dict) and not too_deep(value) else None


def _turn_from_calls(calls: list[Call]) -> ToolCalls | AssistantMessage:
    return ToolCalls(tuple(calls)) if calls else AssistantMessage("")
