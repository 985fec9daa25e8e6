"""A Python function's signature as a tool's schema, and its values to and from JSON.

Built-in and custom tools both get their schemas here.
"""

import dataclasses
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import msgspec

from goldcall.dialogues import Match

from .schema import MATCH_KEY, SchemaError, normalize_schema, output_fields, pop_matching
from .tool import ApiError, to_strict_json


@dataclasses.dataclass(frozen=True)
class Arg:
    """Describes a parameter, as in `Annotated[str, Arg("When it rings.", "moment")]`."""

    description: str
    match: Match = "name"
    """How its value, or each string within it, is compared with the gold call's."""


class FunctionSignature:
    """The typed parameters of a tool's function. A first parameter called `state` is not shown to models."""

    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            self._hints = get_type_hints(function, include_extras=True)
        except Exception as error:  # evaluating an annotation runs the user's code
            raise SchemaError(f"its annotations cannot be read: {error}") from None
        parameters = list(inspect.signature(function).parameters.values())
        self.takes_state = bool(parameters) and parameters[0].name == "state"
        self._parameters = parameters[1:] if self.takes_state else parameters

    def build_schema(
        self, descriptions: Mapping[str, str] = {}, match: Mapping[str, Match] = {}, *, show_defaults: bool = True
    ) -> tuple[dict[str, Any], dict[str, Match]]:
        """Return the parameters' schema, and how each parameter is compared with the gold call's.

        Args:
            descriptions: by parameter, for those whose annotation has no description.
            match: by parameter. It overrides the annotation's `Arg.match`.
            show_defaults: whether the schema includes default values.
        """
        properties = {
            parameter.name: self._property_schema(parameter, descriptions.get(parameter.name), show_defaults)
            for parameter in self._parameters
        }
        for name, kind in match.items():
            if name not in properties:
                raise SchemaError(f"match names {name}, which is not one of its parameters")
            properties[name][MATCH_KEY] = kind
        required = [name for name in self._names_without_default() if not _is_optional(self._hints[name])]
        schema = {"type": "object", "properties": properties, "required": required}
        return schema, pop_matching(schema)

    def return_fields(self) -> dict[str, Any]:
        """Build `Tool.returns` from the return annotation. A type with no schema is not an error."""
        try:
            return output_fields(_type_schema(self._hints.get("return", Any)))
        except SchemaError:
            return {}

    def convert_arguments(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Convert JSON arguments to the declared Python types: dates, enums, dataclasses and so on."""
        values: dict[str, Any] = dict.fromkeys(self._names_without_default())
        for name, value in arguments.items():
            try:
                values[name] = msgspec.convert(value, self._hints[name], dec_hook=_load_model, str_keys=True)
            except msgspec.ValidationError as error:
                raise ApiError(f"{name}: {error}.") from None
        return values

    def _names_without_default(self) -> list[str]:
        return [parameter.name for parameter in self._parameters if parameter.default is parameter.empty]

    def _property_schema(
        self, parameter: inspect.Parameter, description: str | None, show_default: bool
    ) -> dict[str, Any]:
        name = parameter.name
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise SchemaError(f"a model gives each argument by its name, which {name} does not allow")
        if name not in self._hints:
            raise SchemaError(f"the parameter {name} needs a type, as in {name}: str")
        hint = self._hints[name]
        try:
            schema = _parameter_schema(hint)
        except SchemaError as error:
            raise SchemaError(f"the parameter {name}: {error}") from None
        if description:
            schema["description"] = description
        for metadata in _annotated_metadata(hint):
            text = metadata if isinstance(metadata, str) else getattr(metadata, "description", None)
            if isinstance(text, str):
                schema["description"] = text
            if isinstance(metadata, Arg):
                schema[MATCH_KEY] = metadata.match
        if type(parameter.default).__name__ == "FieldInfo":
            raise SchemaError(f"write the Field of {name} in its type, as Annotated[str, Field(...)]")
        if show_default and parameter.default is not parameter.empty and parameter.default is not None:
            with suppress(TypeError, ValueError):
                schema["default"] = to_json_data(parameter.default)
        return schema


def _parameter_schema(hint: Any) -> dict[str, Any]:
    # Nearly every bundled parameter is a described text, and all of them are read before the TUI's first frame.
    if get_origin(hint) is Annotated and get_args(hint)[0] is str and {*map(type, get_args(hint)[1:])} == {Arg}:
        return {"type": "string"}
    schema: dict[str, Any] = _order_enums(_type_schema(hint), list(_find_choices(hint)))
    return schema


def _is_optional(hint: Any) -> bool:
    return type(None) in get_args(get_args(hint)[0] if get_origin(hint) is Annotated else hint)


def _annotated_metadata(hint: Any) -> list[Any]:
    """Return the metadata of `Annotated[T, ...]` or of `Annotated[T, ...] | None`."""
    parts = (hint, *get_args(hint)) if type(None) in get_args(hint) else (hint,)
    return [metadata for part in parts if get_origin(part) is Annotated for metadata in get_args(part)[1:]]


def _type_schema(hint: Any) -> dict[str, Any]:
    def model_schema(kind: Any) -> dict[str, Any]:
        if not _is_pydantic_model(kind):
            raise SchemaError(f"a model cannot write a {getattr(kind, '__name__', kind)} as JSON")
        return normalize_schema(kind.model_json_schema(), keep_required=True)

    try:
        return normalize_schema(msgspec.json.schema(hint, schema_hook=model_schema))
    except (TypeError, NameError) as error:
        raise SchemaError(str(error)) from None


def _find_choices(hint: Any, outer: tuple[Any, ...] = ()) -> Iterator[list[Any]]:
    """Yield the values of each `Literal` and `Enum` within a type, in the order in which they were written."""
    origin = get_origin(hint)
    if origin is Literal:
        yield [value.value if isinstance(value, Enum) else value for value in get_args(hint) if value is not None]
        return
    parts = [*get_args(hint), *(getattr(hint, name) for name in ("__value__", "__supertype__") if hasattr(hint, name))]
    if isinstance(kind := origin or hint, type) and not _is_pydantic_model(kind):
        if issubclass(kind, Enum):
            yield [member.value for member in kind]
        else:
            with suppress(NameError, TypeError):
                parts += get_type_hints(kind).values()
    for part in parts:
        if part not in outer:  # a type may contain itself
            yield from _find_choices(part, (*outer, hint))


def _order_enums(schema: Any, choices: list[list[Any]]) -> Any:
    """msgspec sorts an enum, but the order may mean something, as in low, medium, high."""
    if isinstance(schema, list):
        return [_order_enums(part, choices) for part in schema]
    if not isinstance(schema, dict):
        return schema
    ordered = {key: _order_enums(part, choices) for key, part in schema.items()}
    if isinstance(values := schema.get("enum"), list):
        # A union of several has one enum, with the values of them all.
        orders = [*sorted(choices, key=len), [value for order in choices for value in order]]
        if order := next((order for order in orders if all(value in order for value in values)), None):
            ordered["enum"] = sorted(values, key=order.index)
    return ordered


def to_json_data(value: Any, fallback: Callable[[Any], Any] | None = None) -> Any:
    """Convert a Python value to JSON data. An object with no JSON form goes to `fallback`, or raises `TypeError`."""

    def encode(item: Any) -> Any:
        if _is_pydantic_model(type(item)):
            return _dump_model(item)
        if hasattr(item, "tolist"):
            return item.tolist()
        for kind in (str, int, float):
            if isinstance(item, kind):
                return kind(item)
        if isinstance(item, Mapping):
            return _sort_sets(dict(item))
        if fallback is None:
            raise TypeError(f"a {type(item).__name__} is not JSON")
        return _sort_sets(fallback(item))

    return to_strict_json(msgspec.to_builtins(_sort_sets(value), enc_hook=encode, str_keys=True))


def _sort_sets(value: Any) -> Any:
    """Turn sets into sorted lists: their order differs between processes, and a stored run needs the same results."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = (field.name for field in dataclasses.fields(value))
        value = {name: getattr(value, name) for name in names if hasattr(value, name)}
    if isinstance(value, dict):
        return {str(key) if isinstance(key, tuple) else key: _sort_sets(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_sort_sets, value))
    return [_sort_sets(item) for item in value] if isinstance(value, list) else value


def _is_pydantic_model(kind: Any) -> bool:
    pydantic = sys.modules.get("pydantic")  # slow to import, and loaded already if the user has a model
    return pydantic is not None and isinstance(kind, type) and issubclass(kind, pydantic.BaseModel)


def _load_model(kind: Any, value: Any) -> Any:
    return kind.model_validate(value)


def _dump_model(model: Any) -> Any:
    """Use pydantic's own JSON form, unless the model holds a set, which pydantic would list in any order."""
    from pydantic_core import to_jsonable_python

    fields = model.model_dump()
    ordered = _sort_sets(fields)
    return model.model_dump(mode="json") if ordered == fields else to_jsonable_python(ordered)
