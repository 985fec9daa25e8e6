"""Classifying a provider's errors, and describing each in one line.

Providers use status codes inconsistently, so the wording of the error counts too.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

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


def _any_of(*patterns: str) -> re.Pattern[str]:
    return lazy_regex("|".join(patterns), re.I)


_QUOTA = _any_of(
    r"insufficient[_ ](?:quota|balance|credits|funds)|credit balance is too low|billing[_ ](?:hard[_ ]limit|not)",
    r"reached your specified api usage limits",
)
_DAILY_QUOTA = _any_of(r"PerDay|\blimit: 0\b")
_CONTEXT = _any_of(
    r"context[_ ](?:length|window|size|limit)|maximum context|(?:prompt|input) is too long|request too large",
    r"input token count.{0,40}exceeds|maximum model length",
)
_POLICY = _any_of(r"content[_ ](?:management )?(?:policy|filter)|usage polic|safety system|moderation|was flagged")
_KEY = _any_of(
    r"(?:invalid|incorrect|missing|no)[_ ](?:\w+ )?(?:x-)?api[_ -]?key|api[_ ]key (?:not valid|expired|is invalid)",
    r"api_key_invalid|(?:missing|unable to locate|default) credentials|api_key client option",
)
_NOT_FOUND = _any_of(
    r"model_not_found|(?:invalid|unknown|no such|not a valid) model|model identifier is invalid",
    r"\bmodel\b\W*(?:[\w./:@-]+\W+)?(?:does not exist|not exist|(?:is |was )?not found|has been decommissioned)",
)
_NO_TOOLS = _any_of(
    r"(?:not|n't) support\W+(?:parameters\W+(?:\w+'\W+)*)?(?:tools|tool[_ ](?:use|call)|function[_ ]call)",
    r"(?<![\w.\]])(?:tools|tool (?:use|calling)|function calling)\W+(?:is |are )?(?:not |un)(?:supported|enabled)",
    r"(?:unsupported|unknown|unrecognized) (?:\w+ ){0,3}?\w+\W+tools(?![\w.\[])",
    r"enable-auto-tool-choice|requires --jinja|that support tool use",
)
_HISTORY = _any_of(
    r"thought[_ ]?signature|reasoning_content.{0,80}passed back|missing\W+reasoning_content",
    r"reasoning_content\W+is missing|expected\W+thinking|start with a thinking block",
)
# A server that parses calls itself reports the model's broken call as an error. An error may also quote the request,
# so only its code and the start of its message count.
_BROKEN_CALL_CODE = lazy_regex(r'"code"\s*:\s*"(?:tool_use_failed|output_parse_failed)"')  # Groq
BROKEN_CALL = _any_of(
    r"malformed_(?:function_call|tool_use|model_output)|unexpected_tool_call",  # Gemini's and Bedrock's finish reasons
    r"error parsing tool call|XML syntax error on line",  # Ollama
    r"failed to parse input at pos|model produced output that does not match the expected",  # llama.cpp
    r"tool_use_failed|failed to call a function|tool call validation failed",  # Groq, behind a gateway
    r"model produced invalid sequence as part of tool ?use",  # Bedrock
    r"unexpected tokens remaining in message header",  # vLLM
)
_MESSAGE_START = 200
_FAILED_GENERATION = lazy_regex(r'"failed_generation"\s*:\s*"((?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u])*)')
_QUOTED_CALL = lazy_regex(r"raw='(.*)', err=|input at pos \d+: (.*)|Malformed function call: (.*)", re.S)
_RETRY_IN_TEXT = lazy_regex(r"(?:retryDelay\W+|(?:retry|try again) in )(\d+(?:\.\d+)?)s\b", re.I)


class ResponseTooLarge(Exception):
    """Raised while a response's body is being read."""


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


def classify_error(status: int, text: str, retry_after: float, sent_tools: bool) -> ErrorKind:
    """Classify a failed response by its status and its text."""
    if status == 402 or _QUOTA.search(text):
        return "quota"
    if status == 429:
        return _classify_429(text, retry_after)
    if status == 401 or _KEY.search(text):
        return "key"
    if sent_tools and _NO_TOOLS.search(text):
        return "no_tools"
    if status == 413 or _CONTEXT.search(text):
        return "context"
    if status >= 500 or status in (408, 409, 425, 499) or status < 300:
        return "transient"
    if _POLICY.search(text):
        return "policy"
    if _HISTORY.search(text):
        return "history"
    if status in (404, 405) or _NOT_FOUND.search(text):
        return "not_found"
    return "forbidden" if status == 403 else "refused"


def finish_error(reason: str, detail: str = "") -> TransportError:
    """The error for a finish reason that says that the model's call was broken."""
    return TransportError("refused", f"{reason}: {detail}" if detail else reason)


def read_inline_error(error: Any, sent_tools: bool) -> TransportError:
    """Convert the `error` field of a response, a choice or a chunk that came with status 200."""
    body = json.dumps({"error": error}, ensure_ascii=False)[:MAX_ERROR_BODY]
    fields = error if isinstance(error, dict) else {"message": error}
    codes = (fields.get("code"), fields.get("status_code"))
    status = next((code for code in codes if isinstance(code, int) and 400 <= code < 600), 200)
    retry_after = read_retry_after({}, body)
    kind = classify_error(status, body, retry_after, sent_tools)
    return TransportError(kind, str(fields.get("message") or body), retry_after=retry_after, body=body)


def _classify_429(text: str, retry_after: float) -> ErrorKind:
    if "request too large" in text.lower():  # larger than a whole minute's allowance
        return "context"
    # Gemini words a per-minute limit as OpenAI words an empty account, but it also says when to come back.
    unpaid = "exceeded your current quota" in text and not retry_after and "RESOURCE_EXHAUSTED" not in text
    return "quota" if unpaid or retry_after > _MAX_RATE_LIMIT_WAIT or _DAILY_QUOTA.search(text) else "rate_limit"


def read_error_message(text: str) -> str:
    """Return the message of a JSON error found anywhere in the text, or else an empty string."""
    if found := re.search(r'"(?:message|error|detail)"\s*:\s*("(?:[^"\\]|\\.)*")', text):
        with suppress(ValueError):
            return str(parse_json(found[1]))
    return ""


def read_retry_after(headers: Mapping[str, str], body: str) -> float:
    """Return the seconds that the provider asks us to wait, or 0."""
    found = _RETRY_IN_TEXT.search(body)
    return retry_after_seconds(headers) or (float(found[1]) if found else 0.0)
