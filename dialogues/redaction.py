"""Keeping secrets out of every file that is written, in a way that only their holder can reverse.

A secret is written as `[hidden:NAME:HASH]`. A process that has the same secret reads the original text back, so a
resumed run, a rollback and a re-scoring all see what the first process saw.
"""

import html
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import pbkdf2_hmac
from typing import Any
from urllib.parse import quote, quote_plus, unquote

_MARK = "[hidden:"
_PLACEHOLDER = re.compile(r"\[hidden:([\w-]*):[0-9a-f]{8}\]")
_SECRET_NAME = re.compile(
    r"(?:KEYS?|TOKEN|SECRETS?|PASS(?:WORD|WD|PHRASE)|CREDENTIALS?|(?<![A-Z])(?:PASS|PAT|AUTH|COOKIE))(?![A-Z])"
    r"(?!.*_(?:FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|EMAIL|HEADER|TYPE|MODEL|URL)$)",
    re.IGNORECASE,
)
_ADDRESS_NAME = re.compile(r"URL|URI|DSN|PROXY|BASE", re.IGNORECASE)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
_ORDINARY = re.compile(
    r"""
      .{0,7}
    | (?:[A-Z]?[a-z]{1,15}|[A-Z]{1,15})(?:123\d*)?          # password, Placeholder, secret123
    | (?=.{0,11}$)[A-Za-z]+(?:[-_. ][A-Za-z]+)+             # not-needed
    | [\d.:/ -]{1,11}                                       # a number or a date
    | (?:application|text)/[a-z+.-]+ | https?://[\w.:-]+/?  # the value of an ordinary header
    """,
    re.VERBOSE,
)

_registered: dict[str, str] = {}


def register_secret(value: str, name: str) -> None:
    """Treat a value that is not in the environment, such as a header's, as a secret for the rest of this process."""
    _registered[value.strip()] = name


def known_secrets() -> list[str]:
    """Every secret, in each of its spellings."""
    return list(_current().names)


def redact_text(text: str) -> str:
    """The text with a placeholder for each secret."""
    return _current().redact(text)


def redact_data(value: Any) -> Any:
    """A copy of JSON data with `redact_text` applied to every string."""
    return _map_strings(value, _current().redact)


def dump_redacted(value: Any, **options: Any) -> str:
    """`json.dumps` without the secrets. They are replaced in the data, since a match in the text could span syntax."""
    text, secrets = json.dumps(value, **options), _current()
    return json.dumps(_map_strings(value, secrets.redact), **options) if secrets.occur_in_json(text) else text


def redact_json_line(line: bytes) -> bytes:
    """A line of JSON without the secrets. One that holds none, or is damaged, is returned as it is."""
    if _current().occur_in_json(line.decode(errors="replace")):
        with suppress(ValueError, RecursionError):
            return dump_redacted(json.loads(line), separators=(",", ":")).encode() + b"\n"
    return line


def load_redacted(text: str | bytes) -> Any:
    """The inverse of `dump_redacted`, for the secrets that this process has. Bad input raises `ValueError`."""
    try:
        value = json.loads(text)
        return restore_data(value) if has_placeholder(text) else value
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def has_placeholder(text: str | bytes) -> bool:
    return _MARK in text if isinstance(text, str) else _MARK.encode() in text


def restore_data(value: Any) -> Any:
    """The inverse of `redact_data`, for the secrets that this process has."""
    return _map_strings(value, _current().restore)


def missing_secret(value: object) -> str | None:
    """The name of a secret that could not be restored in a value that was read, if there is one."""
    found = _PLACEHOLDER.search(repr(value))
    return found[1] if found else None


class _Secrets:
    def __init__(self, named: tuple[tuple[str, str], ...]) -> None:
        self.names = {
            spelling: re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
            for value, name in named
            if not _is_ordinary(value)
            for spelling in _spellings(value)
        }
        self._in_json = {_escape(text, ascii_only) for text in self.names for ascii_only in (True, False)}
        longest_first = sorted(self.names, key=len, reverse=True)
        self._pattern = re.compile("|".join([_PLACEHOLDER.pattern, *map(re.escape, longest_first)]))

    def occur_in_json(self, text: str) -> bool:
        return any(secret in text for secret in self._in_json)

    def redact(self, text: str) -> str:
        return self._pattern.sub(self._hide, text) if any(secret in text for secret in self.names) else text

    def restore(self, text: str) -> str:
        return _PLACEHOLDER.sub(self._reveal, text)

    def _hide(self, found: re.Match[str]) -> str:
        return _placeholder(found[0], self.names[found[0]]) if found[0] in self.names else found[0]

    def _reveal(self, found: re.Match[str]) -> str:
        """The hash decides, not the name: text that merely names a variable must not be able to read it."""
        return next((secret for secret in self.names if _placeholder(secret, found[1]) == found[0]), found[0])


_build_secrets = lru_cache(1)(_Secrets)


def _current() -> _Secrets:
    """The environment is read each time, because a user's tools may load a `.env` file of their own."""
    secret_names, address_names = _classify_variables(tuple(os.environ))
    named = [*_registered.items(), *((os.environ.get(name, "").strip(), name) for name in secret_names)]
    for name in address_names:
        if found := _PASSWORD_IN_ADDRESS.search(os.environ.get(name, "")):
            named += [(found[1], name), (unquote(found[1]), name)]
    return _build_secrets(tuple(named))


@lru_cache(1)
def _classify_variables(names: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Those that are named like a secret, and those that may be an address with a password in it."""
    return sorted(filter(_SECRET_NAME.search, names)), sorted(filter(_ADDRESS_NAME.search, names))


def _is_ordinary(value: str) -> bool:
    """Whether hiding it would blank out text that has nothing to do with it."""
    return bool(_ORDINARY.fullmatch(value)) or (os.sep in value and os.path.exists(value))  # noqa: PTH110 (never raises)


def _spellings(value: str) -> Iterator[str]:
    """A prompt quotes a result as JSON, and that result may itself hold JSON, an address or a page."""
    yield value
    for ascii_only in (True, False):
        once = _escape(value, ascii_only)
        for escaped in (once, once.replace("/", "\\/")):
            yield from (escaped, _escape(escaped, ascii_only))
    yield from (repr(value)[1:-1], html.escape(value))
    raw = value.encode(errors="replace")
    yield from (quote(raw), quote(raw, safe=""), quote_plus(raw))


def _escape(text: str, ascii_only: bool) -> str:
    return json.dumps(text, ensure_ascii=ascii_only)[1:-1]


def _placeholder(secret: str, name: str) -> str:
    return f"{_MARK}{name}:{_hash_secret(secret)}]"


@lru_cache(1024)
def _hash_secret(secret: str) -> str:
    """Short and slow, so that it is of little use for guessing a password."""
    return pbkdf2_hmac("sha256", secret.encode(errors="replace"), b"goldcall", 20_000, 4).hex()


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {_map_strings(key, change): _map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_map_strings(item, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value
