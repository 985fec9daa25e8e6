"""Reading BFCL's result files, and rows of calls that are already parsed."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from goldcall.agent import READERS, read_reply
from goldcall.dialogues import AssistantMessage, Call, FileError, ParseError, Reply, ToolCalls, did_you_mean, too_deep

from ...datafiles import fields_of, predictions_in
from ...scoring.calls import truncate
from .categories import CATEGORIES, categories_in
from .entries import Entry
from .formats import read_prompted

_SHAPES = '{"id", "result"} as BFCL writes it, or {"id", "calls": [{"name", "arguments"}]}'
_RESULT_FILE = re.compile(r"BFCL_v\d+_(\w+)_result\.jsonl?", re.IGNORECASE)
_FAILED = "Error during inference"


class Prediction(NamedTuple):
    entry: Entry
    turn: ToolCalls | AssistantMessage | ParseError
    text: str
    shape: Literal["paper", "native", "calls"]
    """Text, a provider's calls as BFCL stores them, or parsed calls."""
    path: Path
    line: int


def result_files(paths: Iterable[Path], groups: Collection[str] = ()) -> tuple[list[Path], list[Path]]:
    """The files to read, a folder standing for the result files below it; and those of other categories."""
    taken, others = [], []
    for path in paths:
        if not path.is_dir():
            taken.append(path)
            continue
        named = {each: found[1] for each in sorted(path.rglob("*")) if (found := _RESULT_FILE.fullmatch(each.name))}
        own = [each for each, category in named.items() if category.lower() in categories_in(groups)]
        if not own:
            which = " or ".join(groups) or "a single-turn Python category"
            raise FileError(path, f"there is no BFCL_v4_CATEGORY_result.json for {which} here")
        taken += own
        others += [each for each in named if each not in own]
    return taken, others


def read_predictions(path: Path, entries: Mapping[str, Entry], syntax: str = "paper") -> list[Prediction]:
    """`syntax` is how a result that is text writes calls. Under `native`, text is never a call."""

    def read(fields: dict[str, Any], line: int) -> Prediction:
        entry = _entry(fields, entries)
        return Prediction(entry, *_answer(fields, entry, syntax), path, line)

    return predictions_in(path, read, _SHAPES)


def doubts(predictions: list[Prediction], syntax: str) -> Iterator[str]:
    """Signs that these rows are not being read as their writer meant."""
    texts = [each for each in predictions if each.shape == "paper"]
    if failed := sum(each.text.startswith(_FAILED) for each in texts):
        yield f"Results that record a failed request: {failed}. As in BFCL, each counts as a reply without a call."
    if syntax != "paper":
        return
    read = sum(isinstance(each.turn, ToolCalls) for each in texts)
    if read and any(each.shape == "native" for each in predictions):
        yield f"Beside native calls, results that are text were read as calls: {read}. --format native reads none."
    for other in ("json", "react"):
        found = sum(
            isinstance(READERS[other](each.text), ToolCalls) for each in texts if not isinstance(each.turn, ToolCalls)
        )
        if found > read:
            yield f"Results whose calls BFCL's prompt mode cannot read: {found}. --format {other} reads them."


def _entry(fields: dict[str, Any], entries: Mapping[str, Entry]) -> Entry:
    if "id" not in fields:
        hint = "this is one of BFCL's score files; give its result file" if "accuracy" in fields else ""
        raise ValueError(hint or f"id is missing; a row is {_SHAPES}")
    id_ = str(fields["id"]).strip().lower()
    if id_ in entries:
        return entries[id_]
    category = id_.rpartition("_")[0]
    if category in CATEGORIES and all(each.category != category for each in entries.values()):
        raise ValueError(f"{id_} is in {category}, which --group leaves out")
    if category == "simple":
        raise ValueError(f"{id_} is an id of an earlier BFCL; version 4 has simple_python_N, and other answers")
    hint = did_you_mean(id_, entries) if category in CATEGORIES else ""
    raise ValueError(f"BFCL's single-turn Python categories have no entry {truncate(id_)}.{hint}")


def _answer(
    fields: dict[str, Any], entry: Entry, syntax: str
) -> tuple[ToolCalls | AssistantMessage | ParseError, str, Literal["paper", "native", "calls"]]:
    if ("result" in fields) == ("calls" in fields):
        raise ValueError(f"a row needs either result or calls: it is {_SHAPES}")
    if "calls" in fields:
        return _turn([_parsed_call(each) for each in _listed(fields["calls"], "calls must be a list")]), "", "calls"
    if isinstance(result := fields["result"], str | None):
        return _from_text(result or "", syntax), result or "", "paper"
    if result and isinstance(result, list) and all(isinstance(each, str) for each in result):
        return AssistantMessage("\n".join(result)), "", "native"  # a reply without a call, from Claude, Gemini or Nova
    return _from_native(_listed(result, "result must be the model's text or a list of calls"), entry), "", "native"


def _listed(value: Any, rule: str) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise ValueError(f"{rule}, each an object; a row is {_SHAPES}")
    return value


def _parsed_call(call: dict[str, Any]) -> Call:
    fields = fields_of(call)
    if not isinstance(fields.get("name"), str) or "arguments" not in fields:
        raise ValueError("each of calls needs a name, as text, and arguments")
    if (arguments := _arguments(fields["arguments"])) is None:
        raise ValueError(f"the arguments of {truncate(fields['name'])} must be a JSON object")
    return Call(fields["name"], arguments)


def _from_text(text: str, syntax: str) -> ToolCalls | AssistantMessage | ParseError:
    if syntax == "native":
        return AssistantMessage(text)
    return read_prompted(Reply(text)) if syntax == "paper" else read_reply(syntax, Reply(text))


def _from_native(result: list[dict[str, Any]], entry: Entry) -> ToolCalls | AssistantMessage | ParseError:
    """Each is `{name: arguments}`. The model wrote the arguments, so bad ones are its fault and not the file's."""
    if any(len(each) != 1 for each in result):
        raise ValueError('each call in result is {NAME: ARGUMENTS}; {"name", "arguments"} belongs under calls')
    names = {each.name.replace(".", "_"): each.name for each in entry.functions}
    names |= {each.name: each.name for each in entry.functions}
    calls = []
    for name, written in (pair for each in result for pair in each.items()):
        if (arguments := _arguments(written)) is None:
            return ParseError(str(written), f"The arguments of {truncate(name)} are not a JSON object.")
        calls.append(Call(names.get(name, name), arguments))
    return _turn(calls)


def _arguments(written: Any) -> dict[str, Any] | None:
    try:
        value = json.loads(written) if isinstance(written, str) else written
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) and not too_deep(value) else None


def _turn(calls: list[Call]) -> ToolCalls | AssistantMessage:
    return ToolCalls(tuple(calls)) if calls else AssistantMessage("")
