"""Working out the call that takes a live call back."""

from collections.abc import Collection, Mapping
from typing import Any

from ..tool import ApiError, Inverse, Send
from .references import part_of


def inverse(name: str, send: Send, takes: Mapping[str, bool], sources: Mapping[str, str] | None = None) -> Inverse:
    """`takes` has its parameters, and whether each is required. `sources` gives paths, such as `result.booking.id`.

    A parameter with no path gets the result's field of its name, or else the call's argument of its name. One called
    `result` gets the whole result.
    """

    def arguments(given: Mapping[str, Any], output: Any) -> dict[str, Any]:
        whole = {"arguments": dict(given), "result": output}
        named = {"result": output, **given, **(output if isinstance(output, dict) else {})}
        found = {key: named[key] for key in takes if key in named}
        found |= {key: _at(whole, path, name) for key, path in (sources or {}).items()}
        if lacking := [key for key, required in takes.items() if required and key not in found]:
            raise ApiError(f"{name} needs {lacking[0]}, which is neither in the call nor in its result.")
        return found

    return Inverse(name, arguments, send)


def bad_source(sources: Mapping[str, str], takes: Collection[str]) -> str | None:
    for key, path in sources.items():
        if key not in takes:
            return f"has no parameter {key}"
        if path.partition(".")[0] not in ("result", "arguments"):
            return f"takes {key} from {path}, which must begin with result or arguments"
    return None


def _at(value: Any, path: str, name: str) -> Any:
    try:
        return part_of(value, path.split("."))
    except LookupError:
        raise ApiError(f"{name} needs {path}, and there is none.") from None
