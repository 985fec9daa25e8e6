"""Reading a file of MultiAPI prompts.

The field names in the authors' own file are unknown to us. So each role (prompt, function, arguments and so on) is
looked for under its usual names, and `--field ROLE=FIELD` names any other.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from goldcall.dialogues import (
    Call,
    Dialogue,
    FileError,
    LiteralError,
    Scanner,
    ToolCalls,
    UserError,
    UserTurn,
    did_you_mean,
    normalize_id,
    normalize_key,
    read_literal,
    read_rows,
)

from .catalogue import Function

_USUAL_FIELDS = {
    "id": ("id", "prompt_id", "uid"),
    "prompt": ("prompt", "instruction", "query", "user_prompt", "question", "input", "text", "prompts", "instructions"),
    "call": ("calls", "call", "function_calls", "function_call", "tool_calls"),
    "function": ("function_name", "function", "api_name", "name", "api"),
    "arguments": ("arguments", "function_arguments", "args", "parameters", "params"),
    "concepts": ("concepts",),
}

_GoldCall = tuple[str, dict[str, Any] | None]
"""A function's name, and its arguments if the file gives any."""


class PromptFile(NamedTuple):
    dialogues: list[Dialogue]
    """They have no available tools and no results yet. `expects` says which of them lack gold arguments."""
    fields: list[str]
    """Every field that occurs in the rows."""


class _InvalidRow(Exception):
    pass


def read_prompts(path: Path, functions: Mapping[str, Function], field_options: Sequence[str] = ()) -> PromptFile:
    """`field_options` are `ROLE=FIELD` pairs. A field may be a dotted path; an empty one says that there is none."""
    rows = list(read_rows(path))
    if not rows:
        raise FileError(path, "there are no prompts here")
    found = list(dict.fromkeys(key for _, row in rows for key in row))
    fields = _choose_fields(path, [row for _, row in rows], found, _parse_field_options(field_options))
    reader = _RowReader(functions, fields)
    dialogues: dict[str, Dialogue] = {}
    for number, (line, row) in enumerate(rows, 1):
        try:
            for dialogue in reader.read(row, number):
                if dialogue.id in dialogues:
                    raise _InvalidRow(
                        f"an earlier row has the id {dialogue.id} too; --field id= numbers the rows instead"
                    )
                dialogues[dialogue.id] = dialogue
        except (_InvalidRow, LiteralError) as error:
            raise FileError(path, str(error), line) from None
    return PromptFile(list(dialogues.values()), found)


def _parse_field_options(pairs: Sequence[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair or pair.partition("=")[0] not in _USUAL_FIELDS:
            raise UserError(f"--field takes ROLE=FIELD, not {pair}. The roles are {', '.join(_USUAL_FIELDS)}.")
    return dict(pair.split("=", 1) for pair in pairs)


def _choose_fields(path: Path, rows: list[dict[str, Any]], found: list[str], given: dict[str, str]) -> dict[str, str]:
    """Choose each role's field once for the whole file, so that a row that lacks it is noticed."""
    hint = f"The fields found are {', '.join(found) or 'none'}."
    for role, field in given.items():
        if field and all(_get_field(row, field) is None for row in rows):
            raise FileError(path, f"no row has {field}, which --field names as the {role}. {hint}")
    unused = {normalize_key(name) for name in found} - {normalize_key(name) for name in given.values()}
    fields = {role: next((name for name in usual if name in unused), "") for role, usual in _USUAL_FIELDS.items()}
    fields |= given
    if given.get("function") and "call" not in given:
        fields["call"] = ""
    for role, field in (("prompt", fields["prompt"]), ("function", fields["function"] or fields["call"])):
        if not field:
            raise FileError(path, f"no field is known to hold the {role}. {hint} Name it with --field {role}=FIELD.")
    return fields


def _get_field(row: Any, field: str) -> Any:
    """Look up a key or a dotted path, first as written and then normalised. None if it is not there."""
    if not field or not isinstance(row, dict):
        return None
    values = {normalize_key(key): value for key, value in row.items()} | row
    if key := next((name for name in (field, normalize_key(field)) if name in values), None):
        return values[key]
    head, _, rest = field.partition(".")
    return _get_field(values.get(head, values.get(normalize_key(head))), rest)


class _RowReader:
    def __init__(self, functions: Mapping[str, Function], fields: Mapping[str, str]) -> None:
        self._functions, self._fields = functions, fields
        # Reversed, so that the first function wins where two share a model.
        self._by_model = {
            function.model_id: name for name, function in reversed([*functions.items()]) if function.model_id
        }

    def read(self, row: dict[str, Any], number: int) -> Iterator[Dialogue]:
        """Yield a dialogue for each wording of the row's prompt."""
        values = {role: _get_field(row, field) for role, field in self._fields.items()}
        texts = values["prompt"] if isinstance(values["prompt"], list) else [values["prompt"]]
        if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
            raise _InvalidRow(f"{self._fields['prompt']} must hold the prompt's text; this row has {', '.join(row)}")
        gold = self._read_calls(values)
        calls = [Call(self._resolve_name(name), arguments or {}) for name, arguments in gold]
        expects = _build_expects(gold, values["concepts"])
        row_id = f"prompt-{number}" if values["id"] is None else str(normalize_id(values["id"]))
        for wording, text in enumerate(texts, 1):
            yield Dialogue(
                id=f"{row_id}-{wording}" if len(texts) > 1 else row_id,
                turns=(UserTurn(text), *(ToolCalls((call,)) for call in calls)),
                tools=(),
                toolset="",
                group=self._functions[calls[0].name].domain if len(calls) == 1 else "",
                expects=expects,
            )

    def _read_calls(self, values: Mapping[str, Any]) -> list[_GoldCall]:
        calls = values["function"] if values["call"] is None else values["call"]
        if calls is None:
            raise _InvalidRow(f"this row has no {self._fields['function'] or self._fields['call']}")
        if isinstance(calls, list):
            return [_parse_call(call, None) for call in calls]
        return [_parse_call(calls, values["arguments"])]

    def _resolve_name(self, name: str) -> str:
        """A row may give a function's name or its model's."""
        if name not in self._functions and name not in self._by_model:
            raise _InvalidRow(f"the catalogue has no function {name[:200]}.{did_you_mean(name, self._functions)}")
        return name if name in self._functions else self._by_model[name]


def _parse_call(value: Any, separate_arguments: Any) -> _GoldCall:
    """Parse a name, `name(key='value')` or an object. `separate_arguments` come from a field of their own."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = read_literal(value)
    if isinstance(value, dict):
        name, arguments = (
            next((value[key] for key in _USUAL_FIELDS[role] if key in value), None)
            for role in ("function", "arguments")
        )
        return _parse_call(name, separate_arguments if arguments is None else arguments)
    if not isinstance(value, str):
        raise _InvalidRow("a gold call must be a name, text such as name(key='value'), or an object with a name")
    name, parenthesis, _ = value.partition("(")
    if not parenthesis:
        return name.strip(), _parse_arguments(separate_arguments)
    scanner = Scanner(value, len(name) + 1)
    arguments = scanner.keywords()
    if value[scanner.position :].strip(" \t\n;"):
        raise _InvalidRow(f"more follows the call to {name.strip()[:200]}; give several calls as a list")
    if arguments or separate_arguments is None:
        return name.strip(), arguments
    return name.strip(), _parse_arguments(separate_arguments)


def _parse_arguments(value: Any) -> dict[str, Any] | None:
    arguments = read_literal(value) if isinstance(value, str) else value
    if arguments is None:
        return None
    advice = "Name the right field with --field arguments=FIELD, or go without with --field arguments="
    if not isinstance(arguments, dict):
        raise _InvalidRow(f"the gold arguments must be an object. {advice}")
    if any(isinstance(gold, dict) and {"type", "description"} <= gold.keys() for gold in arguments.values()):
        raise _InvalidRow(f"the arguments describe parameters, and give no gold values. {advice}")
    for name, gold in arguments.items():
        if isinstance(gold, float) and not math.isfinite(gold):
            raise _InvalidRow(f"the gold argument {name} is {gold}, which no call could match; null leaves it unscored")
    return arguments


def _build_expects(gold: list[_GoldCall], concepts: Any) -> dict[str, Any]:
    expects: dict[str, Any] = {}
    if gold and all(arguments is None for _, arguments in gold):
        expects["arguments"] = False
    if concepts is not None:
        if not isinstance(concepts, list) or not all(isinstance(name, str) for name in concepts):
            raise _InvalidRow("concepts must be a list of the names of arguments")
        expects["concepts"] = concepts
    return expects
