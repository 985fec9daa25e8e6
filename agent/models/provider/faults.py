"""Classing what went wrong, and saying it in one line.

litellm's exception classes differ by route and guess from the wording, so we go by the HTTP answer behind them.
"""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal

Kind = Literal[
    "passing",
    "limited",  # by a rate limit
    "unreachable",
    "certificate",
    "key",
    "forbidden",
    "name",
    "quota",
    "tools",
    "context",
    "policy",
    "history",  # it lacks the provider's own fields
    "endless",
    "refused",  # for any other reason
]

_LONGEST_MESSAGE = 300
_LONGEST_BODY = 10_000  # an error may quote the whole request
_LONGEST_RATE_LIMIT = 600  # seconds; a longer wait means that the day's allowance is spent


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I)


_QUOTA = _words(
    r"insufficient[_ ](?:quota|balance|credits|funds)|credit balance is too low|billing[_ ](?:hard[_ ]limit|not)",
    r"reached your specified api usage limits",
)
_DAY_SPENT = _words(r"PerDay|\blimit: 0\b")
_CONTEXT = _words(
    r"context[_ ](?:length|window|size|limit)|maximum context|(?:prompt|input) is too long|request too large",
    r"input token count.{0,40}exceeds|maximum model length",
)
_POLICY = _words(r"content[_ ](?:management )?(?:policy|filter)|usage polic|safety system|moderation|was flagged")
_KEY = _words(
    r"(?:invalid|incorrect|missing|no)[_ ](?:\w+ )?(?:x-)?api[_ -]?key|api[_ ]key (?:not valid|expired|is invalid)",
    r"api_key_invalid|(?:missing|unable to locate|default) credentials|api_key client option",
)
_NAME = _words(
    r"model_not_found|(?:invalid|unknown|no such|not a valid) model|model identifier is invalid",
    r"\bmodel\b\W*(?:[\w./:@-]+\W+)?(?:does not exist|not exist|(?:is |was )?not found|has been decommissioned)",
)
_TOOLS = _words(
    r"(?:not|n't) support\W+(?:parameters\W+(?:\w+'\W+)*)?(?:tools|tool[_ ](?:use|call)|function[_ ]call)",
    r"(?<![\w.\]])(?:tools|tool (?:use|calling)|function calling)\W+(?:is |are )?(?:not |un)(?:supported|enabled)",
    r"(?:unsupported|unknown|unrecognized) (?:\w+ ){0,3}?\w+\W+tools(?![\w.\[])",
    r"enable-auto-tool-choice|requires --jinja|that support tool use",
)
_HISTORY = _words(
    r"thought[_ ]?signature|reasoning_content.{0,80}passed back|missing\W+reasoning_content",
    r"reasoning_content\W+is missing|expected\W+thinking|start with a thinking block",
)
_RETRY_IN_TEXT = re.compile(r"(?:retryDelay\W+|(?:retry|try again) in )(\d+(?:\.\d+)?)s\b", re.I)
_PREFIXES = re.compile(r"^(?:\s*(?:litellm\.\w+:|\w+(?:Error|Exception)(?::| -)))+\s*")
_TAILS = re.compile(
    r"(?<!\s)\s*+(?:Original exception:|Handle with `|To drop |Traceback \(most|LiteLLM Retried).*", re.S
)


class Fault(Exception):
    """One try that failed."""

    def __init__(self, kind: Kind, said: str, status: int = 0, retry_after: float = 0.0, body: str = "") -> None:
        super().__init__(kind)
        self.kind = kind
        self.said = said
        """The provider's words. They may hold a key."""
        self.status = status
        """Of the HTTP answer; 0 if there was none."""
        self.retry_after = retry_after
        self.complaint = f"{said} {body}"
        """With the fields around the words, which may be all that names a parameter."""


def classify(error: Exception, sent_tools: bool) -> Fault:
    causes = list(_causes(error))
    names = {type(cause).__name__ for cause in causes}
    if endless := [cause for cause in causes if type(cause).__name__ == "EndlessBody"]:
        return Fault("endless", str(endless[0]))
    response = next((getattr(each, "response", None) for each in causes if _is_http_error(each)), None)
    if response is None and "SSLCertVerificationError" in names:
        return Fault("certificate", _connection_problem(causes))
    if response is None and names & {"ConnectError", "ClientConnectorError", "ConnectionRefusedError"}:
        return Fault("unreachable", _connection_problem(causes))
    if response is None and names & {"Timeout", "TimeoutError", "ReadTimeout", "APITimeoutError"}:
        return Fault("passing", "no answer in time")
    body = _body(response)
    raised = str(error)[:_LONGEST_BODY]
    said = _message_in(body) or _message_in(raised) or _TAILS.sub("", _PREFIXES.sub("", raised))
    status = response.status_code if response is not None else getattr(error, "status_code", 500)
    status = 400 if "UnsupportedParamsError" in names else status
    wait = _retry_after(response, body)
    kind = _kind(status, f"{said} {body}", wait, sent_tools)
    return Fault(kind, said or type(error).__name__, status if response is not None else 0, wait, body)


def one_line(text: str) -> str:
    line = " ".join(re.sub(r"<[^<>]{1,200}>", " ", text).split() if "</" in text else text.split())
    return line.rstrip(".") if len(line) <= _LONGEST_MESSAGE else line[:_LONGEST_MESSAGE] + "…"


def _kind(status: int, text: str, wait: float, sent_tools: bool) -> Kind:
    if status == 402 or _QUOTA.search(text):
        return "quota"
    if status == 429:
        return _kind_of_429(text, wait)
    if status == 401 or _KEY.search(text):
        return "key"
    if sent_tools and _TOOLS.search(text):
        return "tools"
    if status == 413 or _CONTEXT.search(text):
        return "context"
    if status >= 500 or status in (408, 409, 425, 499) or status < 300:
        return "passing"
    if _POLICY.search(text):
        return "policy"
    if _HISTORY.search(text):
        return "history"
    if status in (404, 405) or _NAME.search(text):
        return "name"
    return "forbidden" if status == 403 else "refused"


def _kind_of_429(text: str, wait: float) -> Kind:
    if "request too large" in text.lower():  # larger than a whole minute's allowance
        return "context"
    # Gemini words a per-minute limit as OpenAI words an empty account, but it also says when to come back.
    unpaid = "exceeded your current quota" in text and not wait and "RESOURCE_EXHAUSTED" not in text
    return "quota" if unpaid or wait > _LONGEST_RATE_LIMIT or _DAY_SPENT.search(text) else "limited"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(12):  # a chain can be a ring
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _is_http_error(error: BaseException) -> bool:
    # By name, because litellm and the OpenAI SDK use different HTTP libraries.
    return type(error).__name__.endswith("HTTPStatusError")


def _connection_problem(causes: list[BaseException]) -> str:
    if any(isinstance(cause, ConnectionRefusedError) for cause in causes):
        return "connection refused"
    return getattr(causes[-1], "strerror", None) or str(causes[-1])


def _body(response: Any) -> str:
    try:
        return str(response.text)[:_LONGEST_BODY]
    except Exception:  # there is no response, or it is a stream that nobody read
        return ""


def _message_in(text: str) -> str:
    """The words in a JSON error, wherever in the text it is."""
    if found := re.search(r'"(?:message|error|detail)"\s*:\s*("(?:[^"\\]|\\.)*")', text):
        with suppress(ValueError):
            return _TAILS.sub("", _PREFIXES.sub("", json.loads(found[1])))
    return ""


def _retry_after(response: Any, body: str) -> float:
    headers = response.headers if response is not None else {}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return float(found[1]) if (found := _RETRY_IN_TEXT.search(body)) else 0.0
