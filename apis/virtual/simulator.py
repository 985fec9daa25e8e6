"""The simulator: a model that imitates a web API, working from the API's documentation and its cached calls."""

import json
import os
import re
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import Reply, Request, parse_json, sanitize_text

from .cache import ApiLocation, UnsafeNameError, resolve_inside
from .webapi import WebApi, WebApiParameter, read_service_file, safe_name, service_file

SimulatorModel = Callable[[Request], Awaitable[Reply]]
"""Completes a request, dropping its `grammar` if the model takes none. Its errors reach the server's caller."""

_MAX_TRIES = 3
_MAX_EXAMPLES = 5
_MAX_EXAMPLES_LENGTH = 2048  # characters, for all examples together
_MAX_TEXT_LENGTH = 2048  # characters, for each piece of documentation
# Unconstrained, a small model fills in `error` for nearly every call. The bounds stop it from listing endlessly.
_GRAMMAR = r"""root ::= "{\"error\": \"\", \"response\": " (object | list) "}"
object ::= "{" string ": " value (", " string ": " value){0,9} "}"
list ::= "[" value (", " value){0,4} "]"
value ::= object | list | string | number | "true" | "false" | "null"
string ::= "\"" [^"\\\x00-\x1f]{0,200} "\""
number ::= "-"? ("0" | [1-9] [0-9]{0,14}) ("." [0-9]{1,6})?"""
_SETTINGS = {"temperature": 0, "max_tokens": 1024, "response_format": {"type": "json_object"}, "grammar": _GRAMMAR}
_PREAMBLE = re.compile(r"\s*(?:<think>.*?</think>)?\s*(?:```(?:json)?)?\s*", re.DOTALL | re.IGNORECASE)

_SYSTEM_PROMPT = """\
You stand in for a web API in a test of software that calls it. You get the API's documentation, perhaps some earlier \
calls with their replies, and one new input. Write the reply that the live API would send for that input.

Write one JSON object and nothing else: {"error": "", "response": BODY}. BODY is the data that the API returns. Fill \
it with specific, believable values that fit the input, in the shape of the earlier replies if there are any. Keep \
lists to a few items. Never explain the API or say that the data is made up. Leave "error" empty: if the API would \
turn the input down, its complaint goes in BODY."""
_RETRY_PROMPT = (
    "\n\nTry {number}: the last reply was blank, or not complete JSON. Write one short JSON object and no other text."
)


class ApiDocumentation:
    """Finds an API's documentation in the `tools/` folder, which is read on demand, or else among `apis`."""

    def __init__(self, tools: Path | None, apis: Iterable[WebApi] = ()) -> None:
        self._tools = tools and Path(os.path.realpath(tools))
        self._given: dict[Path, list[WebApi]] = {}
        for api in apis:
            self._given.setdefault(service_file(api.category, api.tool), []).append(api)

    def find(self, location: ApiLocation, called_name: str) -> WebApi:
        """Return an API's documentation. An undocumented API has only its names."""
        file = service_file(location.category, location.tool)
        from_folder = self._read_service(file)
        # The location's name may have lost a `_for_` suffix that was part of the API's real name.
        names = (called_name, location.api)
        given = _find_by_name(self._given.get(file, []), names)
        api = _find_by_name(from_folder, names) or given or WebApi(location.category, location.tool, location.api)
        return replace(
            api,
            template_response=given and given.template_response,
            tool_description=from_folder[0].tool_description if from_folder else api.tool_description,
        )

    def service_description(self, category: str, tool: str) -> str:
        """Return a service's description from the `tools/` folder, or an empty string."""
        with suppress(UnsafeNameError):
            return next((api.tool_description for api in self._read_service(service_file(category, tool))), "")
        return ""

    def _read_service(self, file: Path) -> list[WebApi]:
        path = self._tools and resolve_inside(self._tools, file)
        return read_service_file(path) if path and path.is_file() else []


def _find_by_name(apis: list[WebApi], names: Iterable[str]) -> WebApi | None:
    return next((api for name in map(safe_name, names) for api in apis if safe_name(api.name) == name), None)


async def simulate_response(
    model: SimulatorModel, api: WebApi, tool_input: Any, examples: Iterable[tuple[str, str]]
) -> dict[str, Any] | None:
    """Have the model write the API's response. Returns None if three tries give no usable JSON."""
    prompt = _build_prompt(api, tool_input, examples)
    for number in range(1, _MAX_TRIES + 1):
        # At temperature 0, repeating the same request would only repeat the reply.
        text = prompt if number == 1 else prompt + _RETRY_PROMPT.format(number=number)
        messages = [{"role": "system", "content": _SYSTEM_PROMPT}, {"role": "user", "content": text}]
        reply = await model(Request(messages, settings=dict(_SETTINGS)))
        if response := _parse_response(reply.text):
            return response
    return None


def _build_prompt(api: WebApi, tool_input: Any, examples: Iterable[tuple[str, str]]) -> str:
    facts = {
        "Service": api.tool,
        "About the service": api.tool_description,
        "API": api.name,
        "About the API": api.description,
        "Method": api.method,
        "Shape of BODY": api.template_response and json.dumps(api.template_response, ensure_ascii=False),
    }
    lines = [f"{label}: {text.strip()[:_MAX_TEXT_LENGTH]}" for label, text in facts.items() if text and text.strip()]
    lines += [_format_parameter("Required", parameter) for parameter in api.required]
    lines += [_format_parameter("Optional", parameter) for parameter in api.optional]
    parts = ["\n".join(lines), _format_examples(examples), f"New input: {json.dumps(tool_input, ensure_ascii=False)}"]
    return sanitize_text("\n\n".join(filter(None, parts)))  # the input may come straight from an HTTP client


def _format_parameter(kind: str, parameter: WebApiParameter) -> str:
    description = (parameter.description or "").strip()[:_MAX_TEXT_LENGTH]
    return f"{kind} parameter {safe_name(parameter.name)} ({parameter.type or 'any type'}). {description}".strip()


def _format_examples(examples: Iterable[tuple[str, str]]) -> str:
    pairs = [f"Earlier input: {key}\nIts reply: {response}" for key, response in islice(examples, _MAX_EXAMPLES)]
    while len(pairs) > 1 and len("\n".join(pairs)) > _MAX_EXAMPLES_LENGTH:
        pairs.pop()
    return "\n".join(pairs)[:_MAX_EXAMPLES_LENGTH]


def _parse_response(text: str) -> dict[str, Any] | None:
    """Read the model's text as `{"error": ..., "response": ...}`. It may write the body alone, or add other fields."""
    preamble = _PREAMBLE.match(text)
    try:
        value = parse_json(text[preamble.end() if preamble else 0 :].rstrip().removesuffix("```"))
        json.dumps(value, allow_nan=False)  # Python accepts NaN and 1e999, which no client could read
    except ValueError:
        return None
    if isinstance(value, list):
        return {"error": "", "response": value}
    if not isinstance(value, dict):
        return None
    error = value.get("error")
    if not isinstance(error, str):
        error = json.dumps(error) if error else ""
    has_envelope = value.keys() <= {"error", "response"} or value.keys() >= {"error", "response"}
    body = value.get("response", "") if has_envelope else value
    # A blank response would be cached, and would answer this call forever.
    return {"error": error, "response": body} if error or body not in ("", None) else None
