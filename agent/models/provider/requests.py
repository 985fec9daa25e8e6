"""Fitting a request to a model that refuses parts of it.

A change is a word: the name of a parameter or echoed field to leave out, or one of the constants below.
"""

import re
from collections.abc import Set
from typing import Any

from goldcall.dialogues import Request

Message = dict[str, Any]

SYSTEM = "system"
AFTER_TOOL = "user after tool"
REASONS = "reasons"
"""A server may match `stop` inside the reasoning and return no answer, so a model that reasons is sent none."""

_SYSTEM_REFUSED = re.compile(
    r"system\W+(?:role|message|prompt|instruction)s?\W+(?:\w+ ){0,2}(?:not |un)(?:supported|allowed|enabled)"
    r"|(?:not|n't) (?:support|allow|accept)\W+(?:\w+\W+){0,2}system|developer instruction is not enabled"
    r"|roles must alternate|only user and assistant roles|(?:invalid|unknown|unsupported) role\W+system",
    re.I,
)
_AFTER_TOOL_REFUSED = re.compile(r"role\W+user\W+after role\W+tool", re.I)
_REFUSAL = re.compile(
    r"support|unknown|unrecogni[sz]ed|unexpected|invalid|extra|not (?:permitted|allowed|accepted)"
    r"|deprecated|must be|should be|cannot|too (?:large|long|many)|at most",
    re.I,
)
_ALIASES = {
    "stop": r"stop(?:_?sequences)?",
    "max_tokens": r"max_(?:output_)?tokens",
    "seed": r"(?:random_)?seed",
    "response_format": r"response_format|json_schema|structured outputs?",
}
_SMALLEST_WINDOW = 8192
_ROOM_TO_ANSWER = 4096


def adapt(request: Request, model: str, changes: Set[str]) -> tuple[Request, list[str]]:
    """The request to send, and a note on each way in which it differs from the one given."""
    settings, notes = _fit_settings(request.settings, changes)
    messages = [_with_echo(message, model, changes) if "echo" in message else message for message in request.messages]
    if SYSTEM in changes and _has_system(messages):
        messages = _fold_system(messages)
        notes.append("The model refuses a system message, so its text opens the first user turn.")
    if AFTER_TOOL in changes and len(folded := _fold_into_results(messages)) < len(messages):
        messages = folded
        notes.append("The model refuses a user turn straight after a result, so its text ends that result.")
    if "reasoning_content" in changes and any(model in (each.get("echo") or ()) for each in request.messages):
        notes.append("The model refuses reasoning_content in its history, so that was left out.")
    return Request(messages, request.tools, settings), notes


def remedy(complaint: str, sent: Request, streamed: Set[str]) -> str | None:
    """The change that the provider's complaint asks for, if any. `streamed` names the streaming parameters sent."""
    if _has_system(sent.messages) and _SYSTEM_REFUSED.search(complaint):
        return SYSTEM
    if _AFTER_TOOL_REFUSED.search(complaint) and _fold_into_results(sent.messages) != sent.messages:
        return AFTER_TOOL
    if not _REFUSAL.search(complaint):
        return None
    names = [*sent.settings, *streamed]
    if any("reasoning_content" in message for message in sent.messages):
        names.append("reasoning_content")
    # A complaint may go on to quote the whole request, so the first name in it is the one meant.
    places = {name: re.search(rf"\b{_ALIASES.get(name, re.escape(name))}\b", complaint, re.I) for name in names}
    return min(((place.start(), name) for name, place in places.items() if place), default=(0, None))[1]


def estimate_tokens(request: Request) -> int:
    """A rough count of the prompt's tokens. A tokenizer would cost more than the rest of a step."""
    size = sum(len(str(message.get("content") or "").encode(errors="replace")) for message in request.messages)
    return (size + (len(str(request.tools)) if request.tools else 0)) // 4


def window_for(request: Request) -> int:
    """A context size that surely holds the request. Ollama reloads the model for each new size, hence few sizes."""
    needed = 2 * estimate_tokens(request) + int(request.settings.get("max_tokens") or _ROOM_TO_ANSWER)
    return max(_SMALLEST_WINDOW, 1 << (needed - 1).bit_length())


def _fit_settings(given: dict[str, Any], changes: Set[str]) -> tuple[dict[str, Any], list[str]]:
    settings, notes = {}, []
    for name, value in given.items():
        if value is None or value == []:
            continue
        if name == "stop" and REASONS in changes:
            notes.append("The model reasons, so stop was left out.")
        elif name not in changes:
            settings[name] = value
        elif name == "max_tokens" and "max_completion_tokens" not in changes:
            settings["max_completion_tokens"] = value
            notes.append("The model refuses max_tokens, so it was sent as max_completion_tokens.")
        else:
            notes.append(f"The model refuses {name}, so it was left out.")
    return settings, notes


def _with_echo(message: Message, model: str, changes: Set[str]) -> Message:
    """The message with this model's own fields put back, and no other model's."""
    message = dict(message)
    fields = dict((message.pop("echo") or {}).get(model, {}))
    by_call = dict(enumerate(fields.pop("tool_calls", ())))
    if by_call and message.get("tool_calls"):
        message["tool_calls"] = [call | by_call.get(index, {}) for index, call in enumerate(message["tool_calls"])]
    return message | {name: value for name, value in fields.items() if name not in changes}


def _has_system(messages: list[Message]) -> bool:
    return any(message["role"] == "system" for message in messages)


def _fold_system(messages: list[Message]) -> list[Message]:
    text = "\n\n".join(message["content"] for message in messages if message["role"] == "system")
    rest = [message for message in messages if message["role"] != "system"]
    if rest and rest[0]["role"] == "user":
        return [rest[0] | {"content": f"{text}\n\n{rest[0]['content']}"}, *rest[1:]]
    return [{"role": "user", "content": text}, *rest]


def _fold_into_results(messages: list[Message]) -> list[Message]:
    folded: list[Message] = []
    for message in messages:
        if message["role"] == "user" and folded and folded[-1]["role"] == "tool":
            folded[-1] = folded[-1] | {"content": f"{folded[-1]['content']}\n\n{message['content']}"}
        else:
            folded.append(message)
    return folded
