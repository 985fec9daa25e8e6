"""What `--param` and `--header` may hold. No error here quotes a value, since it may be a key."""

import json
import re
from collections.abc import Mapping
from typing import Any

_PARAM_NAME = re.compile(r"[A-Za-z][\w.-]{0,99}", re.ASCII)
_USE_HEADER = "A run stores its params, so put the key in the environment or in --header."
_RESERVED = {
    r"model|messages|tools|functions|stream|stream_options|n": "goldcall sets it.",
    r"api_base|base_url": "Use --api-base.",
    r"(?:extra_|default_)?headers": "Use --header.",
    r"extra_body": "Give each of its keys as a param.",
    r"(?:request_|stream_|force_)?timeout": "Use --timeout.",
    r"(?:max|num)_retries": "Use --retries.",
    r"(?:mock|litellm|aws|azure|vertex|ssl)_.*|.*(?:fallbacks|callbacks?|drop_params|cost_per_\w+)|api_version|caching"
    r"|custom_llm_provider|allowed_openai_params|deployment_id|model_list|client|logger_fn|fake_stream": (
        "It is a control of litellm, and no part of a request."
    ),
}
_CREDENTIAL_NAME = re.compile(
    r"(?:api|access|secret|private)[_-]?key|secret|password|credentials?$|authorization"
    r"|(?:^|api|access|auth|bearer|session)[_-]?token$",
    re.I,
)
_KEY_SHAPED = re.compile(r"\b(?:(?:sk|gsk|csk|xai|hf|nvapi|pplx)[-_]|AIza|AKIA|Bearer )(?=[\w-]*\d)[\w-]{16,}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HTTP_HEADERS = ("content-length", "content-encoding", "transfer-encoding", "accept-encoding", "connection")


def check_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the params as a journal will give them back, sorted, or raise `ValueError`."""
    return {name: _check_param(name, params[name]) for name in sorted(params)}


def _check_param(name: str, value: Any) -> Any:
    if not _PARAM_NAME.fullmatch(name):
        raise ValueError("a name starts with a letter, and has only letters, digits and _ . -")
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError):
        raise ValueError(f"the value of {name} is not JSON data.") from None
    value = json.loads(text)
    if _names_credential({name: value}) or _KEY_SHAPED.search(text.decode()):
        raise ValueError(f"{name} looks like a key. {_USE_HEADER}")
    for pattern, advice in _RESERVED.items():
        if re.fullmatch(pattern, name, re.I):
            raise ValueError(f"{name} cannot be a param. {advice}")
    if name in ("max_tokens", "max_completion_tokens") and value is not None and (type(value) is not int or value < 1):
        raise ValueError(f"{name} must be a whole number of at least 1, or null.")
    if name == "temperature" and value is not None and type(value) not in (int, float):
        raise ValueError("temperature must be a number, or null.")
    return value


def _names_credential(value: Any) -> bool:
    """Only text counts, so a schema in `response_format` may have a field called `password`."""
    if isinstance(value, list):
        return any(map(_names_credential, value))
    return isinstance(value, dict) and any(
        _CREDENTIAL_NAME.search(name) if isinstance(item, str | int) else _names_credential(item)
        for name, item in value.items()
    )


def check_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the headers without surrounding spaces, or raise `ValueError` for one that HTTP cannot carry."""
    checked = {name.strip(): value.strip() for name, value in headers.items()}
    for name, value in checked.items():
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError("write it as NAME=VALUE, with no space or colon in the name.")
        if name.lower() in _HTTP_HEADERS:
            raise ValueError(f"{name} is set by the HTTP client.")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"the value of {name} holds a character that is not printable ASCII.")
    return checked
