"""From a function's annotations and docstring to its schema, and between JSON and the values that it works with."""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

from goldcall.dialogues import Tool

from ..results import storable
from ..tool import ApiError, Arg
from .references import SchemaError
from .schemas import MATCH, fields_of, plain, take_matching

STATE = "state"


class Signature:
    def __init__(self, function: Callable[..., Any], name: str, match: Mapping[str, str]) -> None:
        import docstring_parser

        try:
            self._hints = get_type_hints(function, include_extras=True)
        except Exception as error:  # an annotation is the user's code
            raise SchemaError(f"its annotations cannot be read: {error}") from None
        parameters = list(inspect.signature(function).parameters.values())
        self.takes_state = bool(parameters) and parameters[0].name == STATE
        self._parameters = parameters = parameters[self.takes_state :]
        try:
            doc = docstring_parser.parse(inspect.getdoc(function) or "")
        except IndexError:  # its reader of Sphinx's style, which it tries first, trips on a field with no name
            doc = docstring_parser.parse(inspect.getdoc(function) or "", docstring_parser.DocstringStyle.GOOGLE)
        description = " ".join(f"{doc.short_description or ''} {doc.long_description or ''}".split())
        if not description:
            raise SchemaError("it needs a docstring, which is what a model is told of it")
        notes = {each.arg_name: " ".join((each.description or "").split()) for each in doc.params}
        properties = {each.name: self._property(each, notes.get(each.name, "")) for each in parameters}
        for key, kind in match.items():
            if key not in properties:
                raise SchemaError(f"match names {key}, which is no parameter of it")
            properties[key][MATCH] = kind
        required = [each.name for each in parameters if each.default is each.empty and not self._nullable(each.name)]
        schema = {"type": "object", "properties": properties, "required": required}
        self.matching = take_matching(schema)
        returns: dict[str, Any] = {}
        with suppress(SchemaError):  # a result is shown as it comes, whatever its annotation
            returns = fields_of(_schema(self._hints.get("return", Any)))
        self.tool = Tool(name, description, schema, returns)

    def typed(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments as the function declares them: dates, enums, dataclasses and so on."""
        values: dict[str, Any] = {each.name: None for each in self._parameters if each.default is each.empty}
        for name, value in arguments.items():
            try:
                values[name] = msgspec.convert(value, self._hints[name], dec_hook=_decode, str_keys=True)
            except msgspec.ValidationError as error:
                raise ApiError(f"{name}: {error}.") from None
        return values

    def _nullable(self, name: str) -> bool:
        hint = self._hints[name]
        return type(None) in get_args(get_args(hint)[0] if get_origin(hint) is Annotated else hint)

    def _property(self, parameter: inspect.Parameter, note: str) -> dict[str, Any]:
        name = parameter.name
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise SchemaError(f"a model gives each argument by its name, which {name} does not allow")
        if name not in self._hints:
            raise SchemaError(f"the parameter {name} needs a type, as in {name}: str")
        try:
            schema = _schema(self._hints[name]) | ({"description": note} if note else {})
        except SchemaError as error:
            raise SchemaError(f"the parameter {name}: {error}") from None
        for extra in _extras(self._hints[name]):
            if isinstance(text := extra if isinstance(extra, str) else getattr(extra, "description", None), str):
                schema["description"] = text
            if isinstance(extra, Arg):
                schema[MATCH] = extra.match
        if type(parameter.default).__name__ == "FieldInfo":
            raise SchemaError(f"write the Field of {name} in its type, as Annotated[str, Field(...)]")
        if parameter.default is not parameter.empty and parameter.default is not None:
            with suppress(TypeError, ValueError):
                schema["default"] = as_json(parameter.default)
        return schema


def as_json(value: Any, other: Callable[[Any], Any] | None = None) -> Any:
    """A value as the JSON data that stands for it. `other` deals with objects that have no such form."""

    def encode(item: Any) -> Any:
        if _is_model(type(item)):
            return _dumped(item)
        if hasattr(item, "tolist"):
            return item.tolist()
        for kind in (str, int, float):
            if isinstance(item, kind):
                return kind(item)
        if isinstance(item, Mapping):
            return _sets_sorted(dict(item))
        if other is None:
            raise TypeError(f"a {type(item).__name__} is not JSON")
        return _sets_sorted(other(item))

    return storable(msgspec.to_builtins(_sets_sorted(value), enc_hook=encode, str_keys=True))


def _dumped(model: Any) -> Any:
    """Pydantic's own JSON, unless the model holds a set, which that would list in any order."""
    from pydantic_core import to_jsonable_python

    fields = model.model_dump()
    return model.model_dump(mode="json") if (data := _sets_sorted(fields)) == fields else to_jsonable_python(data)


def _sets_sorted(value: Any) -> Any:
    """A set's order differs from process to process, and a stored run must find the same results."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {
            each.name: getattr(value, each.name) for each in dataclasses.fields(value) if hasattr(value, each.name)
        }
    if isinstance(value, dict):
        return {str(key) if isinstance(key, tuple) else key: _sets_sorted(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_sets_sorted, value))
    return [_sets_sorted(item) for item in value] if isinstance(value, list) else value


def _extras(hint: Any) -> tuple[Any, ...]:
    parts = (hint, *get_args(hint)) if type(None) in get_args(hint) else (hint,)
    return tuple(extra for part in parts if get_origin(part) is Annotated for extra in get_args(part)[1:])


def _schema(hint: Any) -> dict[str, Any]:
    def custom(kind: Any) -> dict[str, Any]:
        if not _is_model(kind):
            raise SchemaError(f"a model cannot write a {getattr(kind, '__name__', kind)} as JSON")
        return plain(kind.model_json_schema(), part=True)

    try:
        return plain(msgspec.json.schema(hint, schema_hook=custom))
    except (TypeError, NameError) as error:
        raise SchemaError(str(error)) from None


def _decode(kind: Any, value: Any) -> Any:
    return kind.model_validate(value)


def _is_model(kind: Any) -> bool:
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and isinstance(kind, type) and issubclass(kind, pydantic.BaseModel)
