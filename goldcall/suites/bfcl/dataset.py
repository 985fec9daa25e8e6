"""BFCL's data: its categories, its question and answer files, and each entry as a dialogue with a toolset."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct

from goldcall.apis import Api, Bm25Retriever, State, Toolset, with_search
from goldcall.dialogues import (
    AssistantMessage,
    Call,
    Dialogue,
    FileError,
    Tool,
    ToolCalls,
    ToolResult,
    UserTurn,
    validate_json,
)

from .. import check_groups
from ..files import read_typed_rows

_NON_LIVE = ("simple_python", "multiple", "parallel", "parallel_multiple")
_LIVE = ("live_simple", "live_multiple", "live_parallel", "live_parallel_multiple")
_WITH_ANSWERS = (*_NON_LIVE, *_LIVE)
NO_CALL = ("irrelevance", "live_irrelevance")
"""The categories in which the right reply makes no call."""
ANY_CALL = "live_relevance"
"""The category in which any call is right."""
CATEGORIES = (*_WITH_ANSWERS, *NO_CALL, ANY_CALL)
"""BFCL's single-turn Python categories."""
AGGREGATES = {"non_live_python": _NON_LIVE, "live": _LIVE, "irrelevance_mean": NO_CALL}
"""The scores that BFCL computes over several categories."""

OPTIONAL = ""
"""Among an argument's accepted values, it means that the argument may be left out."""


def select_categories(groups: Collection[str]) -> list[str]:
    """The categories that the values of `--group` name, or all of them if there are none."""
    check_groups("bfcl", groups, (*CATEGORIES, *AGGREGATES))
    wanted = {category for group in groups for category in AGGREGATES.get(group, (group,))}
    return [category for category in CATEGORIES if category in wanted or not groups]


# Reading the files


class EntryMessage(Struct, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str


class FunctionDefinition(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]
    """Like JSON Schema, but with BFCL's type names, such as `dict` and `float`."""

    @property
    def full_description(self) -> str:
        """The description that the model is sent."""
        return f"{self.description} This is a Python 3 function."


class DeclaredParameters(Struct, frozen=True):
    """The part of a function's parameters that the checker uses."""

    properties: dict[str, dict[str, Any]] = {}
    required: list[str] = []


class ExpectedCall(Struct, frozen=True):
    name: str
    accepted: dict[str, list[Any]]
    """The accepted values of each argument. They may include `OPTIONAL`."""
    declared: DeclaredParameters


class BfclEntry(Struct, frozen=True):
    """One test case."""

    id: str
    category: str
    messages: list[EntryMessage]
    functions: list[FunctionDefinition]
    expected: list[ExpectedCall]
    """Empty in a category that has no answer file."""


class _QuestionRow(Struct):
    id: str
    question: tuple[list[EntryMessage]]
    function: list[FunctionDefinition]


class _AnswerRow(Struct):
    id: str
    ground_truth: Annotated[list[dict[str, dict[str, list[Any]]]], Meta(min_length=1)]


_RowT = TypeVar("_RowT", _QuestionRow, _AnswerRow)
_AS_IN_BFCL = "as in BFCL's single-turn files"


def category_file_name(category: str) -> str:
    return f"BFCL_v4_{category}.json"


def read_entries(folder: Path, category: str) -> Iterator[BfclEntry]:
    """Read one category. `folder` is BFCL's `bfcl_eval/data`."""
    question_file = folder / category_file_name(category)
    answer_file = folder / "possible_answer" / category_file_name(category)
    questions = _read_rows_by_id(question_file, _QuestionRow)
    answers = _read_rows_by_id(answer_file, _AnswerRow) if category in _WITH_ANSWERS else {}
    for id_, (line, row) in questions.items():
        [messages] = row.question
        if not messages or messages[-1].role != "user":
            raise FileError(question_file, f"the question of {id_} must end with a message of the user's", line)
        declared = {
            function.name: validate_json(function.parameters, DeclaredParameters, _AS_IN_BFCL, question_file, line)
            for function in row.function
        }
        expected = []
        if category in _WITH_ANSWERS:
            if id_ not in answers:
                raise FileError(answer_file, f"{id_} has no answer here")
            answer_line, answer = answers[id_]
            for name, accepted in (pair for call in answer.ground_truth for pair in call.items()):
                if name not in declared:
                    raise FileError(answer_file, f"the answer calls {name}, which {id_} does not define", answer_line)
                expected.append(ExpectedCall(name, accepted, declared[name]))
        yield BfclEntry(id=id_, category=category, messages=messages, functions=row.function, expected=expected)


def _read_rows_by_id(path: Path, row_type: type[_RowT]) -> dict[str, tuple[int, _RowT]]:
    """Each row with its line number."""
    rows: dict[str, tuple[int, _RowT]] = {}
    for line, row in read_typed_rows(path, row_type, _AS_IN_BFCL, "entries"):
        if row.id in rows:
            raise FileError(path, f"{row.id} is at line {rows[row.id][0]} too", line)
        rows[row.id] = line, row
    return rows


# An entry as a dialogue

_JSON_SCHEMA_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
_NOT_RUN = "not run: BFCL only compares calls"
_TODAY = date(2025, 6, 10)  # a toolset needs a date, but no prompt shows it


def build_entry_dialogue(entry: BfclEntry) -> Dialogue:
    """A dialogue of one step: the entry's last message, and the gold turn.

    Earlier messages are left to `earlier_turns`. In the dialogue, they would be steps of their own when free-running.
    """
    return Dialogue(
        id=entry.id,
        turns=(UserTurn(entry.messages[-1].content), _gold_turn(entry)),
        tools=tuple(function.name for function in entry.functions),
        toolset=entry.id,
        group=entry.category,
        tags=tuple(name for name, categories in AGGREGATES.items() if entry.category in categories),
        system="\n\n".join(message.content for message in entry.messages if message.role == "system"),
        cued=False,
    )


def earlier_turns(entry: BfclEntry) -> tuple[UserTurn | AssistantMessage, ...]:
    """The user's and the assistant's messages before the last one."""
    return tuple(
        UserTurn(message.content) if message.role == "user" else AssistantMessage(message.content)
        for message in entry.messages[:-1]
        if message.role != "system"
    )


def build_entry_toolset(entry: BfclEntry) -> Toolset:
    """Each entry has its own toolset, because entries use the same name for different functions.

    No entry makes API Search available. But a chat that continues from an entry does, and may be saved as a dialogue.
    """
    tools = (
        Tool(function.name, function.full_description, _to_json_schema(function.parameters))
        for function in entry.functions
    )
    toolset = Toolset({tool.name: Api(tool, _run_stub) for tool in tools}, {}, _TODAY)
    return with_search(toolset, Bm25Retriever(toolset))


def _run_stub(_state: State, /, **_arguments: Any) -> str:
    return _NOT_RUN


def _to_json_schema(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    converted = dict(schema)
    if isinstance(type_name := schema.get("type"), str):
        converted["type"] = _JSON_SCHEMA_TYPES.get(type_name, type_name)
    if "items" in schema:
        converted["items"] = _to_json_schema(schema["items"])
    if isinstance(properties := schema.get("properties"), dict):
        converted["properties"] = {name: _to_json_schema(child) for name, child in properties.items()}
    return converted


def _gold_turn(entry: BfclEntry) -> ToolCalls | AssistantMessage:
    if entry.category in NO_CALL:
        return AssistantMessage("None of these functions can do that.", no_call=True)
    if entry.category == ANY_CALL:  # any call is right, so gold is one without arguments
        calls: tuple[Call, ...] = (Call(entry.functions[0].name if entry.functions else "any_function", {}),)
    else:
        calls = tuple(map(_gold_call, entry.expected))
    return ToolCalls(calls, (ToolResult(_NOT_RUN, origin="recorded"),) * len(calls))


def _gold_call(expected: ExpectedCall) -> Call:
    """The call that gives each argument its first accepted value.

    Four answers contradict their own functions, so even this call fails them. They stay in the denominator.
    """
    declared = expected.declared.properties
    # Some answers list an optional argument that the function does not declare.
    accepted = {
        name: values for name, values in expected.accepted.items() if name in declared or OPTIONAL not in values
    }
    arguments = _first_values(accepted)
    arguments |= {name: OPTIONAL for name in expected.declared.required if expected.accepted.get(name) == [OPTIONAL]}
    return Call(
        expected.name, {name: _first_nested_values(value, declared.get(name, {})) for name, value in arguments.items()}
    )


def _first_values(accepted: Mapping[str, Any]) -> dict[str, Any]:
    """The first accepted value of each key that has one other than `OPTIONAL`."""
    first = {}
    for name, choices in accepted.items():
        if values := [value for value in (choices if isinstance(choices, list) else [choices]) if value != OPTIONAL]:
            first[name] = values[0]
    return first


def _first_nested_values(value: Any, schema: Mapping[str, Any]) -> Any:
    """An accepted dict lists the accepted values of its own keys. That holds one level down, and no deeper."""
    if schema.get("type") == "dict" and isinstance(value, dict):
        return _first_values(value)
    if isinstance(value, list) and isinstance(items := schema.get("items"), dict) and items.get("type") == "dict":
        return [_first_nested_values(item, items) for item in value]
    return value
