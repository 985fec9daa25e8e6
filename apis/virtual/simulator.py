"""A model that imitates a web API."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable
from itertools import islice
from typing import Any

from goldcall.dialogues import Reply, Request, sanitize_text, too_deep

from .webapi import Parameter, WebApi, safe_name

Ask = Callable[[Request], Awaitable[Reply]]
"""Puts a request to the simulator model, without its `grammar` if the model takes none. What it raises reaches the
server's caller."""

_TRIES = 3
_EXAMPLES = 5
_ROOM_FOR_EXAMPLES = 2048  # characters
_ROOM_FOR_TEXT = 2048
# Left to itself, a small model fills `error` for nearly every call. The bounds keep it from listing without end.
_GRAMMAR = r"""root ::= "{\"error\": \"\", \"response\": " (object | list) "}"
object ::= "{" string ": " value (", " string ": " value){0,9} "}"
list ::= "[" value (", " value){0,4} "]"
value ::= object | list | string | number | "true" | "false" | "null"
string ::= "\"" [^"\\\x00-\x1f]{0,200} "\""
number ::= "-"? ("0" | [1-9] [0-9]{0,14}) ("." [0-9]{1,6})?"""
_SETTINGS = {"temperature": 0, "max_tokens": 1024, "response_format": {"type": "json_object"}, "grammar": _GRAMMAR}
_WRAPPING = re.compile(r"\s*(?:<think>.*?</think>)?\s*(?:```(?:json)?)?\s*", re.DOTALL | re.IGNORECASE)

_ROLE = """\
You stand in for a web API in a test of software that calls it. You get the API's documentation, perhaps some earlier \
calls with their replies, and one new input. Write the reply that the live API would send for that input.

Write one JSON object and nothing else: {"error": "", "response": BODY}. BODY is the data that the API returns. Fill \
it with specific, believable values that fit the input, in the shape of the earlier replies if there are any. Keep \
lists to a few items. Never explain the API or say that the data is made up. Leave "error" empty: if the API would \
turn the input down, its complaint goes in BODY."""
_AGAIN = (
    "\n\nTry {number}: the last reply was blank, or not complete JSON. Write one short JSON object and no other text."
)


async def simulate(ask: Ask, api: WebApi, given: Any, examples: Iterable[tuple[str, str]]) -> dict[str, Any] | None:
    """The API's reply to an input; None if the model wrote none as JSON in three tries."""
    task = _task(api, given, examples)
    for number in range(1, _TRIES + 1):
        # At temperature 0 the same request would only bring the same reply.
        text = task + _AGAIN.format(number=number) * (number > 1)
        messages = [{"role": "system", "content": _ROLE}, {"role": "user", "content": text}]
        if reply := _read((await ask(Request(messages, settings=dict(_SETTINGS)))).text):
            return reply
    return None


def _task(api: WebApi, given: Any, examples: Iterable[tuple[str, str]]) -> str:
    facts = {
        "Service": api.tool,
        "About the service": api.tool_description,
        "API": api.name,
        "About the API": api.description,
        "Method": api.method,
        "Shape of BODY": api.template_response and json.dumps(api.template_response, ensure_ascii=False),
    }
    lines = [f"{label}: {text.strip()[:_ROOM_FOR_TEXT]}" for label, text in facts.items() if text and text.strip()]
    lines += [_parameter("Required", each) for each in api.required]
    lines += [_parameter("Optional", each) for each in api.optional]
    parts = ["\n".join(lines), _shown(examples), f"New input: {json.dumps(given, ensure_ascii=False)}"]
    return sanitize_text("\n\n".join(filter(None, parts)))


def _parameter(kind: str, parameter: Parameter) -> str:
    about = (parameter.description or "").strip()[:_ROOM_FOR_TEXT]
    return f"{kind} parameter {safe_name(parameter.name)} ({parameter.type or 'any type'}). {about}".strip()


def _shown(examples: Iterable[tuple[str, str]]) -> str:
    pairs = [f"Earlier input: {key}\nIts reply: {reply}" for key, reply in islice(examples, _EXAMPLES)]
    while len(pairs) > 1 and len("\n".join(pairs)) > _ROOM_FOR_EXAMPLES:
        pairs.pop()
    return "\n".join(pairs)[:_ROOM_FOR_EXAMPLES]


def _read(text: str) -> dict[str, Any] | None:
    wrapping = _WRAPPING.match(text)
    body = text[wrapping.end() if wrapping else 0 :].rstrip().removesuffix("```")
    try:
        value = json.loads(body)
        json.dumps(value, allow_nan=False)  # Python reads NaN and 1e999, which no client could
    except (ValueError, RecursionError):
        return None
    if not isinstance(value, dict | list) or too_deep(value):
        return None
    if isinstance(value, dict) and value.keys() <= {"error", "response"}:
        reply = {"error": _as_text(value.get("error")), "response": value.get("response", "")}
    else:
        reply = _unwrapped(value)
    # A blank would be cached, and answer this call for ever.
    return reply if reply["error"] or reply["response"] not in ("", None) else None


def _unwrapped(value: Any) -> dict[str, Any]:
    """The model wrote the body alone, or put further fields beside `error`."""
    error = value.get("error") if isinstance(value, dict) else None
    if isinstance(value, dict) and {"error", "response"} <= value.keys():
        value = value["response"]
    return {"error": _as_text(error), "response": value}


def _as_text(error: Any) -> str:
    return error if isinstance(error, str) else json.dumps(error) if error else ""
