"""Reading `goldcall.toml` and `.env` from the working folder."""

import io
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from goldcall.dialogues import FileError, did_you_mean, read_text
from goldcall.settings import run_fields

from .options import Flag, KeyValue

_CONFIG = Path("goldcall.toml")
_VERSION = 1
_MAX_BYTES = 128 * 2**10  # python-dotenv's time is quadratic in the number of lines
_BACKSLASH_HINT = "write a path with / or in single quotes, since \\ starts an escape in double quotes"
_SYNTAX_HINTS = {
    r"^\s*```": "remove the Markdown code fence",
    "\xa0": "the line holds a no-break space, as in text copied from a web page",
    r'".*\\': _BACKSLASH_HINT,
    r"^[\w-]+\s*:": "write key = value",
    r"=\s*(?:True|False)\b": "write true and false in lower case",
    r"=\s*[^\s\"'\[\d]": "put text in straight quotes",
}


def load_env_file() -> None:
    """Load API keys from `.env`. A variable that is already set keeps its value."""
    if (path := Path(".env")).is_file():
        from dotenv import load_dotenv

        try:
            load_dotenv(stream=io.StringIO(read_text(path, _MAX_BYTES)))
        except ValueError as error:
            raise FileError(path, f"a line cannot go in the environment: {error}") from None


def read_config(command: click.Command) -> dict[str, Any]:
    """Read goldcall.toml, whose keys are the command's flags, into a click `default_map`."""
    if not _CONFIG.is_file():
        return {}
    text = read_text(_CONFIG, _MAX_BYTES)
    configurable = (param for param in command.params if isinstance(param, Flag) and param.configurable)
    flags = {flag.opts[0].removeprefix("--"): flag for flag in configurable}
    flags |= {str(flag.name): flag for flag in flags.values() if isinstance(flag.type, KeyValue)}  # as in [params]
    defaults: dict[str, Any] = {}
    for key, value in _parse_toml(text).items():
        flag = flags.get(key.strip().lower().replace("_", "-"))
        if flag is None:
            raise _error_at(key, text, f"there is no setting {key[:80]}.{did_you_mean(key, flags)}")
        if flag.name in defaults:
            raise _error_at(key, text, f"{key} is set twice, in two spellings")
        try:
            defaults[str(flag.name)] = _convert_value(flag, value)
        except click.BadParameter as error:
            raise _error_at(key, text, f"{key}: {error.message[:300]}") from None
        except ValueError:  # str() refuses a number with thousands of digits
            raise _error_at(key, text, f"{key}: the number is too long") from None
    return defaults


def subcommand_defaults(config: Mapping[str, Any]) -> dict[str, Any]:
    """By subcommand, the values that it takes from goldcall.toml. `score` has its own default suite."""

    def pick(*keys: str) -> dict[str, Any]:
        return {key: config[key] for key in keys if key in config}

    return dict.fromkeys(("baseline", "compare", "export", "generate", "serve", "show"), pick("data")) | {
        "score": pick("data", "search", "search_model"),
        "import": pick("data", "suite", "apis"),
        "train": pick("data", "search"),
        "search": pick("data", "search", "search_model", "suite", "apis"),
        "data": {"check": pick("data", "suite", "apis")},
    }


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise _syntax_error(str(error), text) from None
    except (RecursionError, ValueError):
        raise FileError(_CONFIG, "it is nested too deeply or holds too long a number") from None
    if (version := table.pop("version", _VERSION)) != _VERSION:
        newer = isinstance(version, int) and version > _VERSION
        cause = "a newer goldcall wrote this; upgrade to read it" if newer else f"version must be {_VERSION}"
        raise _error_at("version", text, cause)
    return table


def _convert_value(flag: Flag, value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    if isinstance(flag.type, KeyValue):
        if isinstance(value, dict):
            items = list(value.items())
        pairs = [flag.type.convert(item if isinstance(item, tuple) else str(item), flag, None) for item in items]
        return list(flag.type.collect(pairs).items())
    if any(isinstance(item, dict | list) for item in items) or (isinstance(value, list) and not flag.multiple):
        raise click.BadParameter("it takes a single value")
    if any(isinstance(item, str) and re.search(r"[\x00-\x1f]", item) for item in items):
        raise click.BadParameter(f"it holds a control character; {_BACKSLASH_HINT}")
    if "" in items and not ((field := run_fields().get(str(flag.name))) and field.accepts_empty):
        raise click.BadParameter("it is empty; give a value, or remove the line")
    converted = [flag.type.convert(str(item), flag, None) for item in items]
    return converted if flag.multiple else converted[0]


def _error_at(key: str, text: str, cause: str) -> FileError:
    """An error at the line that sets the key. tomllib does not give positions, so the text is searched."""
    match = re.search(rf"^[ \t\[\"']*{re.escape(key)}(?![\w-])", text, re.MULTILINE)
    return FileError(_CONFIG, cause, text.count("\n", 0, match.start()) + 1 if match else None)


def _syntax_error(message: str, text: str) -> FileError:
    lines = text.rstrip("\n").split("\n")
    if match := re.fullmatch(r"(.*) \(at line (\d+), column \d+\)", message):
        cause, number = match[1], int(match[2])
    else:
        cause, number = message.removesuffix(" (at end of document)"), len(lines)
    line = "".join(lines[number - 1 : number])[:500]
    hint = next((f"; {hint}" for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, line)), "")
    return FileError(_CONFIG, f"invalid TOML: {cause}{hint}", number)
