"""Classifying a provider's errors, and describing each in one line.

Providers use status codes inconsistently, so the wording of the error counts too. error_phrases.toml lists that.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec

from goldcall.dialogues import lazy_regex, parse_json, retry_after_seconds

from .base import ModelError, ModelUnusable, TooLong
from .secrets import public_url, redact_secrets

ErrorKind = Literal[
    "transient",
    "rate_limit",
    "unreachable",
    "certificate",
    "key",
    "forbidden",
    "not_found",
    "quota",
    "no_tools",
    "context",
    "policy",
    "history",  # the history lacks the provider-specific fields of earlier replies
    "too_large",  # the response
    "refused",  # for any other reason
]

# The errors that fail one request.
_REQUEST_ERRORS = {
    "context": "The request is too long for {name} ({summary}).",
    "policy": "{name} refused the request under its content policy ({summary}).",
    "history": "{name} wants its own reasoning sent back with each call, and gold calls have none ({summary}). "
    "Use a text format, such as react.",
    "too_large": "{name} sent an answer that did not end ({summary}).",
    "refused": "{name} refused the request ({summary}).",
}
# The errors that every request would get.
_FATAL_ERRORS = {
    "key": "The key for {name} was not accepted ({summary}). Check {variable}.",
    "forbidden": "Access to {name} was denied ({summary}). Check {variable} and what its account may use.",
    "not_found": "{name} was not found at {place} ({summary}). Check the model's name{and_address}.",
    "quota": "The quota for {name} is used up ({summary}). Add credit or wait, then run again.",
    "no_tools": "{name} cannot take native tools ({summary}). Use a text format, such as react.",
    "certificate": "The certificate of {place} is not trusted ({summary}). Name its authority's file in SSL_CERT_FILE.",
    "unreachable": "Cannot connect to {place} ({summary}). Check {connection}.",
}

_MAX_SUMMARY = 300
MAX_ERROR_BODY = 10_000  # an error may quote the whole request
_MAX_RATE_LIMIT_WAIT = 600  # seconds; a longer wait means that the daily quota is used up

# A server that parses calls itself reports the model's broken call as an error. An error may also quote the request,
# so only its code and the start of its message count.
_BROKEN_CALL_CODE = lazy_regex(r'"code"\s*:\s*"(?:tool_use_failed|output_parse_failed)"')  # Groq
BROKEN_CALL = lazy_regex(
    r"malformed_(?:function_call|tool_use|model_output)|unexpected_tool_call"  # Gemini's and Bedrock's finish reasons
    r"|error parsing tool call|XML syntax error on line"  # Ollama
    r"|failed to parse input at pos|model produced output that does not match the expected"  # llama.cpp
    r"|tool_use_failed|failed to call a function|tool call validation failed"  # Groq, behind a gateway
    r"|model produced invalid sequence as part of tool ?use"  # Bedrock
    r"|unexpected tokens remaining in message header",  # vLLM
    re.I,
)
_MESSAGE_START = 200
_FAILED_GENERATION = lazy_regex(r'"failed_generation"\s*:\s*"((?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u])*)')
_QUOTED_CALL = lazy_regex(r"raw='(.*)', err=|input at pos \d+: (.*)|Malformed function call: (.*)", re.S)
_RETRY_IN_TEXT = lazy_regex(r"(?:retryDelay\W+|(?:retry|try again) in )(\d+(?:\.\d+)?)s\b", re.I)


class TransportError(Exception):
    """One try failed. The provider's message may quote a key, so show only what `summarize` returns."""

    def __init__(
        self, kind: ErrorKind, message: str, *, status: int = 0, retry_after: float = 0.0, body: str = ""
    ) -> None:
        super().__init__(kind)
        self.kind = kind
        self.status = status
        """The HTTP status; 0 if there was no response."""
        self.retry_after = retry_after
        self.full_text = f"{message} {body}"
        """The message and the whole body, whose other fields may be all that names a refused parameter."""
        self.usage: dict[str, Any] = {}
        """What a response that could not be read had billed, in OpenAI's shape."""
        self.message, self._body = message, body

    def find_broken_call(self) -> str | None:
        """If the error is about the model's own call, return what it quotes of that call, which may be nothing."""
        if not _BROKEN_CALL_CODE.search(self._body) and not BROKEN_CALL.search(self.message[:_MESSAGE_START]):
            return None
        if found := _FAILED_GENERATION.search(self._body):  # by pattern, because a long body has been cut
            with suppress(ValueError):
                return str(parse_json(f'"{found[1]}"'))
        found = _QUOTED_CALL.search(self.message)
        return "".join(found.groups("")) if found else ""

    def summarize(self, api_base: str | None) -> str:
        """One line, without secrets or HTML tags."""
        text = redact_secrets(self.message, api_base)  # before truncating, or the start of a key could remain
        if "</" in text:
            text = re.sub(r"<[^<>]{1,200}>", " ", text)
        line = " ".join(text.split())
        line = line.rstrip(".") if len(line) <= _MAX_SUMMARY else line[:_MAX_SUMMARY] + "…"
        return f"HTTP {self.status}: {line}" if self.status else line

    def to_model_error(self, name: str, provider: str, api_base: str | None) -> ModelError | ModelUnusable:
        """The error to raise when this one is not retried."""
        fields = {
            "name": name,
            "summary": self.summarize(api_base),
            "variable": f"{provider.upper()}_API_KEY",
            "place": public_url(api_base) if api_base else provider,
            "and_address": ", and the address, which usually ends in /v1" if api_base else "",
            "connection": "the address and that the server is running" if api_base else "your network",
        }
        if self.kind in _FATAL_ERRORS:
            return ModelUnusable(_FATAL_ERRORS[self.kind].format_map(fields))
        message = _REQUEST_ERRORS[self.kind].format_map(fields)
        # A request over a minute's allowance of tokens exceeds the account's limit, not the model's context.
        return TooLong(message) if self.kind == "context" and self.status not in (413, 429) else ModelError(message)


def read_error(
    message: str, body: str, status: int, sent_tools: bool, headers: Mapping[str, str] | None = None
) -> TransportError:
    """Classify a failed try. Without `headers` there was no HTTP error, and the status is only a hint."""
    in_text = _RETRY_IN_TEXT.search(body)
    retry_after = retry_after_seconds(headers or {}) or (float(in_text[1]) if in_text else 0.0)
    kind = _classify(status, f"{message[:MAX_ERROR_BODY]} {body}", retry_after, sent_tools)
    return TransportError(kind, message, status=0 if headers is None else status, retry_after=retry_after, body=body)


def read_inline_error(error: Any, sent_tools: bool) -> TransportError:
    """Convert the `error` field of a response, a choice or a chunk that came with status 200."""
    body = json.dumps({"error": error}, ensure_ascii=False)[:MAX_ERROR_BODY]
    fields = error if isinstance(error, dict) else {"message": error}
    codes = (fields.get("code"), fields.get("status_code"))
    status = next((code for code in codes if isinstance(code, int) and 400 <= code < 600), 200)
    return read_error(str(fields.get("message") or body), body, status, sent_tools)


def read_error_message(text: str) -> str:
    """Return the message of a JSON error found anywhere in the text, or else an empty string."""
    if found := re.search(r'"(?:message|error|detail)"\s*:\s*("(?:[^"\\]|\\.)*")', text):
        with suppress(ValueError):
            return str(parse_json(found[1]))
    return ""


def has_phrase(text: str, topic: str) -> bool:
    """Whether an error's text has any of the phrases that error_phrases.toml lists under this topic."""
    return any(re.search(phrase, text, re.I) for phrase in _read_phrases()[topic])


@cache
def _read_phrases() -> dict[str, list[str]]:
    return msgspec.toml.decode(Path(__file__).with_name("error_phrases.toml").read_bytes(), type=dict[str, list[str]])


def _classify(status: int, text: str, retry_after: float, sent_tools: bool) -> ErrorKind:
    if status == 402 or has_phrase(text, "quota"):
        return "quota"
    if status == 429:
        return _classify_429(text, retry_after)
    if status == 401 or has_phrase(text, "key"):
        return "key"
    if sent_tools and has_phrase(text, "no_tools"):
        return "no_tools"
    if status == 413 or has_phrase(text, "context"):
        return "context"
    if status >= 500 or status in (408, 409, 425, 499) or status < 300:
        return "transient"
    if has_phrase(text, "policy"):
        return "policy"
    if has_phrase(text, "signature_missing") or has_phrase(text, "reasoning_missing"):
        return "history"
    if status in (404, 405) or has_phrase(text, "not_found"):
        return "not_found"
    return "forbidden" if status == 403 else "refused"


def _classify_429(text: str, retry_after: float) -> ErrorKind:
    if "request too large" in text.lower():  # larger than a whole minute's allowance
        return "context"
    # Gemini words a per-minute limit as OpenAI words an empty account, but it also says when to come back.
    unpaid = "exceeded your current quota" in text and not retry_after and "RESOURCE_EXHAUSTED" not in text
    daily = retry_after > _MAX_RATE_LIMIT_WAIT or has_phrase(text, "daily_quota")
    return "quota" if unpaid or daily else "rate_limit"
