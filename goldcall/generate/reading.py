"""Reading an agent's reply. A slip of form whose meaning is plain is mended, since the answer is paid for.

What a reply gets wrong in substance is for the checks to name.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from goldcall.agent import split_reasoning
from goldcall.dialogues import MAX_REPLY, LiteralError, Reply, Scanner, sanitize_data

from .order import Dropped
from .shapes import Designs, Domains, Finding, Script, Task

T = TypeVar("T")

_MOST_OPENINGS = 20
_OPENING = re.compile(r"\{|\[(?=\s*\{)")


def read(reply: Reply, shape: type[T]) -> T:
    """The first object in a reply that has this shape. It may stand in a code fence, or among sentences."""
    text = reply.calls[0].arguments if reply.calls and not reply.text.strip() else reply.text.strip()
    if len(text) > MAX_REPLY:
        raise Dropped("unreadable", f"It is longer than {MAX_REPLY:,} characters.")
    text = text if text.startswith(("{", "[")) else split_reasoning(text)[1]
    causes: list[str] = []
    found = _fitting(text, shape, causes, whole=not reply.cut_off)
    if shape is Finding:  # a tester may quote "keep" from its prompt, before or after its own verdict
        found = iter(sorted(found, key=lambda each: isinstance(each, Finding) and each.verdict == "keep"))
    for answer in found:
        return answer
    if reply.cut_off:
        raise Dropped("cut_off", f"The token limit ended it at {text[-60:]!r}.")
    raise Dropped("unreadable", f"{causes[0] if causes else 'It holds no JSON object'}: {text[:80]!r}")


def mended_design(value: Any) -> Any:
    """Its fields may be written as a JSON Schema, or by name, and not as the list that was asked for."""
    if not isinstance(design := _record(value), dict):
        return design
    return design | {key: _each(_listed(design[key]), _field) for key in ("parameters", "returns") if key in design}


def _fitting(text: str, shape: type[T], causes: list[str], whole: bool) -> Iterator[T]:
    at = 0
    for _ in range(_MOST_OPENINGS):
        if not (opening := _OPENING.search(text, at)):
            return
        scanner = Scanner(text, opening.start())
        try:
            value = sanitize_data(scanner.value())
        except LiteralError as error:
            causes.append(str(error))
            whole = False  # what follows may be a mere part of the broken answer, and must not be made into one
        else:
            try:
                yield _shaped(value, shape, whole)
            except ValueError as error:
                causes.append(str(error))
        at = max(opening.start() + 1, scanner.at)


def _shaped(value: Any, shape: type[T], whole: bool) -> T:
    key, mend = _LISTS.get(shape, ("", _record))
    if not key and isinstance(value, list) and len(value) == 1:
        value = value[0]
    value = _record(value)
    if whole and isinstance(value, dict) and len(value) == 1 and isinstance(inner := next(iter(value.values())), dict):
        value = _record(inner) if key not in value else {key: [inner]}
    if key and whole and (isinstance(value, list) or (shape is Script and "calls" in value and key not in value)):
        value = {key: value if isinstance(value, list) else [value]}
    if isinstance(value, dict):
        if key in value:
            value[key] = _each(value[key], mend)
        value = _task(value) if shape is Task else _finding(value) if shape is Finding else value
    return msgspec.convert(value, shape, strict=False)


def _record(value: Any, **aliases: str) -> Any:
    """An object whose keys are ours, so that their case does not matter and a null is a key left out."""
    if not isinstance(value, dict):
        return value
    given = {key.lower(): item for key, item in value.items() if item is not None}
    return {ours: given[theirs] for theirs, ours in aliases.items() if theirs in given} | given


def _each(values: Any, mend: Callable[[Any], Any]) -> Any:
    return [*map(mend, values)] if isinstance(values, list) else values


def _domain(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else _record(value)


def _task(task: dict[str, Any]) -> dict[str, Any]:
    if isinstance(level := task.get("level"), str):
        task["level"] = level.lower().removeprefix("level").strip(" -_")
    if apis := task.get("apis"):
        named = [apis] if isinstance(apis, str) else apis
        task["apis"] = _each(named, lambda api: api.get("name") if isinstance(api, dict) else api)
    return task


def _exchange(value: Any) -> Any:
    if isinstance(exchange := _record(value), dict) and "calls" in exchange:
        calls = exchange["calls"]
        exchange["calls"] = _each([calls] if isinstance(calls, dict) else calls, _step)
    return exchange


def _step(value: Any) -> Any:
    step = _record(value, name="api", parameters="arguments", args="arguments")
    if isinstance(step, dict) and isinstance(text := step.get("arguments"), str):  # as in a native call
        with suppress(LiteralError):
            step["arguments"] = sanitize_data(Scanner(text.strip() or "{}").value())
    return step


def _finding(finding: dict[str, Any]) -> dict[str, Any]:
    if isinstance(verdict := finding.get("verdict"), str):
        finding["verdict"] = re.sub(r"[ -]", "_", verdict.strip(" .").lower())
    return finding


def _listed(fields: Any) -> Any:
    if not isinstance(fields, dict):
        return fields
    if fields.get("type") == "object" and isinstance(properties := fields.get("properties"), dict):
        required = fields.get("required")
        flags = {name: {"required": isinstance(required, list) and name in required} for name in properties}
        return [each | flags[name] | {"name": name} for name, each in _schemas(properties)]
    if isinstance(fields.get("name"), str) and isinstance(fields.get("type"), str):
        return [fields]
    return [each | {"name": name} for name, each in _schemas(fields)]


def _schemas(fields: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((name, each if isinstance(each, dict) else {"type": each}) for name, each in fields.items())


def _field(value: Any) -> Any:
    if isinstance(field := _record(value), dict) and isinstance(items := field.get("items"), dict):
        return _record({"enum": items.get("enum")} | field | {"items": items.get("type")})
    return field


_LISTS: dict[type, tuple[str, Callable[[Any], Any]]] = {
    Domains: ("domains", _domain),
    Designs: ("apis", lambda design: design),
    Script: ("exchanges", _exchange),
}
"""The shapes that are one list, with its key and what mends an item."""
