"""Prompt files. The fields of the authors' own are unknown to us, so the usual names are tried and others mapped."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..document import normalize_id, normalize_key
from ..errors import FileError, UserError, did_you_mean
from ..files import read_rows
from ..literals import LiteralError, Scanner, read_literal
from ..types import Call, Dialogue, ToolCalls, UserTurn
from .catalogue import Function

_USUAL = {
    "id": ("id", "prompt_id", "uid"),
    "prompt": ("prompt", "instruction", "query", "user_prompt", "question", "input", "text", "prompts", "instructions"),
    "call": ("calls", "call", "function_calls", "function_call", "tool_calls"),
    "function": ("function_name", "function", "api_name", "name", "api"),
    "arguments": ("arguments", "function_arguments", "args", "parameters", "params"),
    "concepts": ("concepts",),
}


class Prompts(NamedTuple):
    dialogues: list[Dialogue]
    """With no APIs on offer and no results yet. `expects` says which lack gold arguments."""
    fields: list[str]
    """All that the rows have."""


class _Unfit(Exception):
    """What is wrong with a row."""


def read_prompts(path: Path, functions: Mapping[str, Function], mapped: Sequence[str] = ()) -> Prompts:
    """`mapped` holds `ROLE=FIELD` pairs. A field may be a dotted path; an empty one says that the file has none."""
    rows = list(read_rows(path))
    if not rows:
        raise FileError(path, "there are no prompts here")
    found = list(dict.fromkeys(key for _, row in rows for key in row))
    reader = _Reader(functions, _fields(path, [row for _, row in rows], found, _mapping(mapped)))
    dialogues: dict[str, Dialogue] = {}
    for number, (line, row) in enumerate(rows, 1):
        try:
            for dialogue in reader.dialogues(row, number):
                if dialogues.setdefault(dialogue.id, dialogue) is not dialogue:
                    raise _Unfit(f"an earlier row has the id {dialogue.id} too; --field id= numbers the rows instead")
        except (_Unfit, LiteralError) as error:
            raise FileError(path, str(error), line) from None
    return Prompts(list(dialogues.values()), found)


def _mapping(pairs: Sequence[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair or pair.partition("=")[0] not in _USUAL:
            raise UserError(f"--field takes ROLE=FIELD, not {pair}. The roles are {', '.join(_USUAL)}.")
    return dict(pair.split("=", 1) for pair in pairs)


def _fields(path: Path, rows: list[dict[str, Any]], found: list[str], mapped: dict[str, str]) -> dict[str, str]:
    """Each role's field, chosen once for the whole file, so that a row that lacks it is noticed."""
    listed = f"The fields found are {', '.join(found) or 'none'}."
    for role, field in mapped.items():
        if field and all(_at(row, field) is None for row in rows):
            raise FileError(path, f"no row has {field}, which --field names as the {role}. {listed}")
    free = {normalize_key(name) for name in found} - {normalize_key(name) for name in mapped.values()}
    fields = {role: next((name for name in usual if name in free), "") for role, usual in _USUAL.items()} | mapped
    if mapped.get("function") and "call" not in mapped:
        fields["call"] = ""
    for role, known in (("prompt", fields["prompt"]), ("function", fields["function"] or fields["call"])):
        if not known:
            raise FileError(path, f"no field is known to hold the {role}. {listed} Name it with --field {role}=FIELD.")
    return fields


def _at(row: Any, field: str) -> Any:
    if not field or not isinstance(row, dict):
        return None
    head, _, rest = field.partition(".")
    loose = {normalize_key(key): value for key, value in row.items()} | row
    whole = next((name for name in (field, normalize_key(field)) if name in loose), None)
    return loose[whole] if whole else _at(loose.get(head, loose.get(normalize_key(head))), rest)


class _Reader:
    def __init__(self, functions: Mapping[str, Function], fields: Mapping[str, str]) -> None:
        self._functions, self._fields = functions, fields
        self._by_model = {each.model_id: name for name, each in reversed([*functions.items()]) if each.model_id}

    def dialogues(self, row: dict[str, Any], number: int) -> Iterator[Dialogue]:
        """One for each of the row's wordings."""
        value = {role: _at(row, field) for role, field in self._fields.items()}
        texts = value["prompt"] if isinstance(value["prompt"], list) else [value["prompt"]]
        if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
            raise _Unfit(f"{self._fields['prompt']} must hold the prompt's text; this row has {', '.join(row)}")
        written = self._written(value)
        acts = [ToolCalls((Call(self._known(name), arguments or {}),)) for name, arguments in written]
        expects = _expects([arguments for _, arguments in written], value["concepts"])
        group = self._functions[acts[0].calls[0].name].domain if len(acts) == 1 else ""
        id_ = f"prompt-{number}" if value["id"] is None else str(normalize_id(value["id"]))
        for at, text in enumerate(texts, 1):
            yield Dialogue(id_ + f"-{at}" * (len(texts) > 1), (UserTurn(text), *acts), (), "", group, expects=expects)

    def _written(self, value: Mapping[str, Any]) -> list[tuple[str, dict[str, Any] | None]]:
        calls = value["function"] if value["call"] is None else value["call"]
        if calls is None:
            raise _Unfit(f"this row has no {self._fields['function'] or self._fields['call']}")
        if isinstance(calls, list):
            return [_call(each, None) for each in calls]
        return [_call(calls, value["arguments"])]

    def _known(self, name: str) -> str:
        if name not in self._functions and name not in self._by_model:
            raise _Unfit(f"the catalogue has no function {name[:200]}.{did_you_mean(name, self._functions)}")
        return name if name in self._functions else self._by_model[name]


def _call(value: Any, beside: Any) -> tuple[str, dict[str, Any] | None]:
    """A name, `name(key='value')` or an object. `beside` is the arguments that stand in a field of their own."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = read_literal(value)
    if isinstance(value, dict):
        name, arguments = (
            next((value[key] for key in _USUAL[role] if key in value), None) for role in ("function", "arguments")
        )
        return _call(name, beside if arguments is None else arguments)
    if not isinstance(value, str):
        raise _Unfit("a gold call must be a name, text such as name(key='value'), or an object with a name")
    name, opened, _ = value.partition("(")
    if not opened:
        return name.strip(), _arguments(beside)
    scanner = Scanner(value, len(name) + 1)
    arguments = scanner.keywords()
    if value[scanner.position :].strip(" \t\n;"):
        raise _Unfit(f"more follows the call to {name.strip()[:200]}; give several calls as a list")
    return name.strip(), arguments


def _arguments(value: Any) -> dict[str, Any] | None:
    value = read_literal(value) if isinstance(value, str) else value
    if value is None:
        return None
    advice = "Name the right field with --field arguments=FIELD, or go without with --field arguments="
    if not isinstance(value, dict):
        raise _Unfit(f"the gold arguments must be an object. {advice}")
    if any(isinstance(each, dict) and {"type", "description"} <= each.keys() for each in value.values()):
        raise _Unfit(f"the arguments describe parameters, and give no gold values. {advice}")
    for name, each in value.items():
        if isinstance(each, float) and not math.isfinite(each):
            raise _Unfit(f"the gold argument {name} is {each}, which no call could match; null leaves it unscored")
    return value


def _expects(arguments: list[dict[str, Any] | None], concepts: Any) -> dict[str, Any]:
    expects: dict[str, Any] = {"arguments": False} if arguments and all(each is None for each in arguments) else {}
    if concepts is None:
        return expects
    if not isinstance(concepts, list) or not all(isinstance(name, str) for name in concepts):
        raise _Unfit("concepts must be a list of the names of arguments")
    return expects | {"concepts": concepts}
