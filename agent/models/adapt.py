"""Request adaptation: changing a request to suit a model that refuses parts of it.

An adaptation is the name of a setting or an echoed field to leave out, or one of the constants below.
"""

import json
import re
from collections.abc import Sequence, Set
from hashlib import sha256

from msgspec.structs import replace

from goldcall.dialogues import Reply, Request, lazy_regex

from ..tool_schemas import Json, add_strict, rename_parameters, type_tuple_items
from .errors import TransportError, has_phrase
from .routes import Route
from .transport import ProviderConfig

OMIT_STOP = "omit stop"
"""A server may match `stop` inside the reasoning and return no answer, so a model that reasons is sent none."""
RENAME_PARAMETERS = "rename parameters"
_SAY_NOT_STRICT = "say not strict"
"""OpenAI's Responses API takes a tool without `strict` for a strict one, and makes all its parameters required."""
_MERGE_SYSTEM = "merge system"
_MERGE_USER_AFTER_TOOL = "user after tool"
_FILL_REASONING = "fill reasoning"
_OMIT_STALE_THINKING = "omit stale thinking"
_OMIT_THINKING = "omit thinking"

_OWN_SETTINGS = (
    *("temperature", "max_tokens", "max_completion_tokens", "stop", "seed", "response_format"),
    *("num_ctx", "cache_control", "stream", "stream_options"),
)
"""Those that goldcall sends of its own accord, and can do without."""
_SIGNED_FIELDS = ("thinking_blocks", "reasoning_details")
_PREFIX = "prefix"
"""The key, in an echo, of the hash of the request that its signed blocks answered. It is never sent."""

_NAMED_FIELD = lazy_regex(r'"param"\s*:\s*"(\w+)')
_PARAMETER_PATTERNS = {
    "stop": r"stop(?:_?sequences)?",
    "max_tokens": r"max_(?:output_)?tokens",
    "seed": r"(?:random_)?seed",
    "response_format": r"response_format|json_schema|structured outputs?",
}


def known_adaptations(config: ProviderConfig, route: Route) -> set[str]:
    """Those that need no error to ask for them."""
    adaptations = {OMIT_STOP} if route.reasons else set()
    if route.is_claude:
        adaptations.add(RENAME_PARAMETERS)
    # A user's own server is not told, since some would show the field to the model.
    is_openai_model = not config.api_base or route.price or route.reasons or "responses/" in config.name
    if route.provider in ("openai", "azure") and is_openai_model:
        adaptations.add(_SAY_NOT_STRICT)
    return adaptations


def adapt_request(request: Request, model: str, adaptations: Set[str]) -> tuple[Request, list[str]]:
    """Return the request to send, and a note on each way in which it differs from the one given."""
    settings, notes = _adapt_settings(request.settings, adaptations)
    messages, tools = request.messages, type_tuple_items(request.tools)
    if _SAY_NOT_STRICT in adaptations:
        tools = add_strict(tools)
    if RENAME_PARAMETERS in adaptations and (renamed := rename_parameters(messages, tools)):
        messages, tools = renamed
        notes.append("The model refuses some parameters' names, so they were renamed for it and back.")
    if _MERGE_SYSTEM in adaptations and _has_system(messages):
        messages = _merge_system(messages)
        notes.append("The model refuses a system message, so its text opens the first user turn.")
    if _MERGE_USER_AFTER_TOOL in adaptations and len(merged := _merge_user_after_tool(messages)) < len(messages):
        messages = merged
        notes.append("The model refuses a user turn straight after a result, so its text ends that result.")
    messages, echo_notes = _restore_echoes(messages, tools, model, adaptations)
    return Request(messages, tools, settings), notes + echo_notes


def bind_thinking(reply: Reply, sent: Request) -> Reply:
    """Record what a reply's signed reasoning followed, since Claude takes it back only after the same."""
    if not any(name in reply.echo for name in _SIGNED_FIELDS):
        return reply
    return replace(reply, echo=reply.echo | {_PREFIX: _hash_prefix(sent.messages, sent.tools)})


def find_adaptation(error: TransportError, sent: Request, streaming: Set[str], tried: Set[str]) -> str | None:
    """Return the new adaptation that an error asks for, if any. `streaming` names the streaming parameters sent."""
    text = error.full_text
    # Some servers report a chat template's refusal of the system role as their own failure.
    if error.kind in ("refused", "transient") and _has_system(sent.messages) and has_phrase(text, "system_refused"):
        return _MERGE_SYSTEM
    if error.kind not in ("refused", "history"):
        return None
    if has_phrase(text, "user_after_tool_refused") and _merge_user_after_tool(sent.messages) != sent.messages:
        return _MERGE_USER_AFTER_TOOL
    candidates: Sequence[str] = ()
    if has_phrase(text, "signature_refused"):
        candidates = (_OMIT_STALE_THINKING, _OMIT_THINKING)
    elif has_phrase(text, "reasoning_missing"):
        candidates = (_FILL_REASONING,)
    elif has_phrase(text, "parameter_name_refused"):
        candidates = (RENAME_PARAMETERS,)
    elif error.kind == "refused":
        echoed = ["reasoning_content"] if any("reasoning_content" in message for message in sent.messages) else []
        name = _find_refused_setting(error, sent, [*sent.settings, *streaming, *echoed])
        candidates = (name,) if name and name in (*_OWN_SETTINGS, *echoed) else ()
    return next((adaptation for adaptation in candidates if adaptation not in tried), None)


def find_refused_param(error: TransportError, sent: Request) -> str | None:
    """The `--param` that an error refuses. It is not left out, or the scores would be for other settings."""
    name = _find_refused_setting(error, sent, [*sent.settings]) if error.kind == "refused" else None
    return None if name in _OWN_SETTINGS else name


def _find_refused_setting(error: TransportError, sent: Request, names: Sequence[str]) -> str | None:
    text = error.full_text
    if not has_phrase(text, "setting_refused"):
        return None
    if (field := _NAMED_FIELD.search(text)) and field[1] in ("tools", "functions"):
        return None
    matches = {name: re.search(rf"\b{_PARAMETER_PATTERNS.get(name, re.escape(name))}\b", text, re.I) for name in names}
    # An error may go on to quote the whole request, so the first name in it is the one meant.
    first = min(((match.start(), name, match[0]) for name, match in matches.items() if match), default=None)
    if first is None:
        return None
    start, name, word = first
    return None if _is_about_tools(text[: max(start, len(error.message))], word, sent.tools) else name


def _is_about_tools(text: str, word: str, tools: list[Json]) -> bool:
    """Whether a word in an error may be a part of a tool, as `temperature` is of a thermostat's."""
    if not re.search(rf"\b{re.escape(word)}\b", json.dumps(tools), re.I):
        return False
    names = (tool["function"]["name"] for tool in tools)
    return has_phrase(text, "about_tools") or any(
        re.search(rf"\b{re.escape(name)}\b", text) for name in names if name != word
    )


def _adapt_settings(given: Json, adaptations: Set[str]) -> tuple[Json, list[str]]:
    settings, notes = {}, []
    for name, value in given.items():
        if value is None or value == []:
            continue
        if name == "stop" and OMIT_STOP in adaptations:
            notes.append("The model reasons, so stop was left out.")
        elif name not in adaptations:
            settings[name] = value
        elif name == "max_tokens" and "max_completion_tokens" not in adaptations:
            settings["max_completion_tokens"] = value
            notes.append("The model refuses max_tokens, so it was sent as max_completion_tokens.")
        else:
            notes.append(f"The model refuses {name}, so it was left out.")
    return settings, notes


def _restore_echoes(
    messages: list[Json], tools: list[Json], model: str, adaptations: Set[str]
) -> tuple[list[Json], list[str]]:
    """Put back the provider-specific fields that this model sent with each message, and no other model's."""
    restored: list[Json] = []
    notes = []
    for message in messages:
        if "echo" in message:
            fields = dict((message["echo"] or {}).get(model, {}))
            prefix = fields.pop(_PREFIX, None)
            if any(name in fields for name in _SIGNED_FIELDS) and (
                _OMIT_THINKING in adaptations
                or (_OMIT_STALE_THINKING in adaptations and prefix != _hash_prefix(restored, tools))
            ):
                fields = {name: value for name, value in fields.items() if name not in _SIGNED_FIELDS}
                notes.append("The model refuses reasoning that it wrote for another prompt, so that was left out.")
            if "reasoning_content" in adaptations and fields.pop("reasoning_content", None):
                notes.append("The model refuses reasoning_content in its history, so that was left out.")
            message = _add_fields(message, fields)
        if _FILL_REASONING in adaptations and message["role"] == "assistant" and not message.get("reasoning_content"):
            message = message | {"reasoning_content": " "}
            notes.append("The model wants reasoning_content in its history, so turns without any were given a space.")
        restored.append(message)
    return restored, list(dict.fromkeys(notes))


def _add_fields(message: Json, fields: Json) -> Json:
    """Replace a message's `echo` by these fields of it."""
    message = {name: value for name, value in message.items() if name != "echo"}
    by_call = dict(enumerate(fields.get("tool_calls", ())))
    if by_call and message.get("tool_calls"):
        message["tool_calls"] = [call | by_call.get(index, {}) for index, call in enumerate(message["tool_calls"])]
    return message | {name: value for name, value in fields.items() if name != "tool_calls"}


def _hash_prefix(messages: list[Json], tools: list[Json]) -> str:
    return sha256(json.dumps([tools, messages]).encode()).hexdigest()[:16]


def _has_system(messages: list[Json]) -> bool:
    return any(message["role"] == "system" for message in messages)


def _merge_system(messages: list[Json]) -> list[Json]:
    text = "\n\n".join(message["content"] for message in messages if message["role"] == "system")
    rest = [message for message in messages if message["role"] != "system"]
    if rest and rest[0]["role"] == "user":
        return [rest[0] | {"content": f"{text}\n\n{rest[0]['content']}"}, *rest[1:]]
    return [{"role": "user", "content": text}, *rest]


def _merge_user_after_tool(messages: list[Json]) -> list[Json]:
    merged: list[Json] = []
    for message in messages:
        if message["role"] == "user" and merged and merged[-1]["role"] == "tool":
            merged[-1] = merged[-1] | {"content": f"{merged[-1]['content']}\n\n{message['content']}"}
        else:
            merged.append(message)
    return merged
