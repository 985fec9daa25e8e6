"""What each agent answers, and the JSON Schema that it is asked for.

The schemas are as tight as possible, since a local model is held to them. The reading is looser.
"""

import json
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from goldcall.dialogues import Tool

Schema = dict[str, Any]

KINDS = ("string", "integer", "number", "boolean", "array")
MOST_PICKED = 4


class Domain(Struct, frozen=True):
    name: str
    description: str = ""


class Domains(Struct):
    domains: list[Domain]


class Field(Struct):
    name: str
    type: str
    description: str = ""
    required: bool = True
    items: str | None = None
    enum: list[Any] | None = None


class Design(Struct):
    name: str
    description: str
    parameters: list[Field] = []
    returns: list[Field] = []


class Designs(Struct):
    apis: list[Any]
    """Each is read alone, so that one bad design does not cost the others."""


class Task(Struct):
    level: int
    apis: list[str]
    request: str


class Step(Struct):
    api: str
    arguments: dict[str, Any] = {}
    search: str | None = None
    result: Any = None


class Exchange(Struct):
    calls: list[Step] = []
    reply: str | None = None
    user: str | None = None


class Script(Struct):
    exchanges: list[Exchange]


class Finding(Struct):
    verdict: Literal["keep", "wrong", "off_level"]
    reason: str = ""


def domains_schema(count: int) -> Schema:
    return _object(domains=_list(_object(name=_text(60), description=_text(200)), 1, count))


def designs_schema() -> Schema:
    field = {"name": _name("^[a-z][a-z0-9_]{0,39}$"), "type": _choice(KINDS), "description": _text(160)}
    parameter = _object(**field, required={"type": "boolean"})
    parameter["properties"] |= {"items": _choice(KINDS[:-1]), "enum": _list(_text(40), 2, 8)}
    design = _object(
        name=_name("^[A-Z][A-Za-z0-9]{2,47}$"),
        description=_text(240),
        parameters=_list(parameter, 0, 6),
        returns=_list(_object(**field), 1, 6),
    )
    return _object(apis=_list(design, 1, 8))


def task_schema(levels: Sequence[int], tools: Sequence[Tool]) -> Schema:
    names = _choice([tool.name for tool in tools])
    return _object(level={"type": "integer", "enum": [*levels]}, apis=_list(names, 1, MOST_PICKED), request=_text(600))


def script_schema(level: int, tools: Sequence[Tool], real: bool) -> Schema:
    """With `real` APIs the results are not the writer's to give, and it writes one step at a time."""
    steps = [
        _object(
            **({"search": _text(100)} if level > 1 else {}),
            api=_choice([tool.name]),
            arguments=_arguments(tool),
            **({} if real else {"result": result_schema(tool)}),
        )
        for tool in tools
    ]
    calls = _list({"anyOf": steps}, 2 if level == 3 and not real else 0, 1 if real else 6)
    exchange = _object(calls=calls, reply=_text(600, int(not real)), user=_text(400 * (level < 3), 0))
    return _object(exchanges=_list(exchange, 1, 1 if level == 3 else 4))


def finding_schema() -> Schema:
    return _object(reason=_text(400), verdict=_choice(["keep", "wrong", "off_level"]))


def result_schema(tool: Tool) -> Schema:
    return _object(**tool.returns) if tool.returns else {"type": "object"}


def _arguments(tool: Tool) -> Schema:
    if '"$ref"' in json.dumps(tool.parameters):  # its references would lead nowhere from inside another schema
        return {"type": "object"}
    return {"additionalProperties": False} | tool.parameters


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def _list(item: Schema, least: int, most: int) -> Schema:
    return {"type": "array", "items": item, "minItems": least, "maxItems": most}


def _text(most: int, least: int = 1) -> Schema:
    return {"type": "string", "minLength": least, "maxLength": most}


def _name(pattern: str) -> Schema:
    return {"type": "string", "pattern": pattern}


def _choice(words: Sequence[str]) -> Schema:
    return {"type": "string", "enum": [*words]}
