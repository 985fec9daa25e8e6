"""`goldcall.toml` and `.env` in the working folder."""

import io
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from goldcall.dialogues import FileError, did_you_mean, read_text

CONFIG = Path("goldcall.toml")
VERSION = 1
_MOST_BYTES = 128 * 2**10  # python-dotenv takes time with the square of the lines
_NOT_SETTINGS = {"batch", "plain", "open", "help", "version"}
_BACKSLASH = "write a path with / or in single quotes, since \\ starts an escape in double quotes"


def load_keys() -> None:
    """Keys from `.env`; the environment's own win."""
    if (path := Path(".env")).is_file():
        from dotenv import load_dotenv

        try:
            load_dotenv(stream=io.StringIO(read_text(path, _MOST_BYTES)))
        except ValueError as error:
            raise FileError(path, f"a line cannot go in the environment: {error}") from None


def read_config(command: click.Command) -> dict[str, Any]:
    """Defaults for the command's options. Keys are the flags' names."""
    if not CONFIG.is_file():
        return {}
    text = read_text(CONFIG, _MOST_BYTES)
    table = _table(text)
    options = {each.opts[0].removeprefix("--"): each for each in command.params if each.name not in _NOT_SETTINGS}
    defaults: dict[str, Any] = {}
    for key, value in table.items():
        option = options.get(key.strip().lower().replace("_", "-"))
        if option is None:
            raise _at(key, text, f"there is no setting {key[:80]}.{did_you_mean(key, options)}")
        if option.name in defaults:
            raise _at(key, text, f"{key} is set twice, in two spellings")
        try:
            defaults[str(option.name)] = _converted(option, value)
        except click.BadParameter as error:
            raise _at(key, text, f"{key}: {error.message[:300]}") from None
        except ValueError:  # from writing out a number of thousands of digits
            raise _at(key, text, f"{key}: the number is too long") from None
    return defaults


def _table(text: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise _invalid(str(error), text) from None
    except (RecursionError, ValueError):
        raise FileError(CONFIG, "it is nested too deeply or holds too long a number") from None
    if (version := table.pop("version", VERSION)) != VERSION:
        newer = isinstance(version, int) and version > VERSION
        raise _at("version", text, "a newer goldcall wrote this; upgrade to read it" if newer else "version must be 1")
    return table


def _converted(option: click.Parameter, value: Any) -> Any:
    values = value if isinstance(value, list) else [value]
    if any(isinstance(each, dict | list) for each in values) or (isinstance(value, list) and not option.multiple):
        raise click.BadParameter("it takes a single value")
    if any(isinstance(each, str) and re.search(r"[\x00-\x1f]", each) for each in values):
        raise click.BadParameter(f"it holds a control character; {_BACKSLASH}")
    if "" in values and not str(option.name).endswith("api_base"):
        raise click.BadParameter("it is empty; give a value, or remove the line")
    converted = [option.type.convert(str(each), option, None) for each in values]
    return converted if option.multiple else converted[0]


def _at(key: str, text: str, cause: str) -> FileError:
    written = re.search(rf"^[ \t\[\"']*{re.escape(key)}(?![\w-])", text, re.MULTILINE)
    return FileError(CONFIG, cause, text.count("\n", 0, written.start()) + 1 if written else None)


def inherited(config: Mapping[str, Any]) -> dict[str, Any]:
    """By command, the settings of goldcall.toml that it takes over. `score` has a suite of its own."""

    def only(*keys: str) -> dict[str, Any]:
        return {key: config[key] for key in keys if key in config}

    return dict.fromkeys(("compare", "export", "generate", "serve", "show"), only("data")) | {
        "score": only("data", "search", "search_model"),
        "train": only("data", "search"),
        "search": only("data", "search", "search_model", "suite", "apis"),
        "data": {"check": only("data", "suite", "apis")},
    }


def _invalid(message: str, text: str) -> FileError:
    found = re.fullmatch(r"(.*) \(at line (\d+), column \d+\)", message)
    lines = text.rstrip("\n").split("\n")
    cause, line = (found[1], int(found[2])) if found else (message.removesuffix(" (at end of document)"), len(lines))
    hints = {
        r"^\s*```": "remove the Markdown code fence",
        "\xa0": "the line holds a no-break space, as in text copied from a web page",
        r'".*\\': _BACKSLASH,
        r"^[\w-]+\s*:": "write key = value",
        r"=\s*(?:True|False)\b": "write true and false in lower case",
        r"=\s*[^\s\"'\[\d]": "put text in straight quotes",
    }
    written = "".join(lines[line - 1 : line])[:500]
    hint = next((f"; {hint}" for pattern, hint in hints.items() if re.search(pattern, written)), "")
    return FileError(CONFIG, f"invalid TOML: {cause}{hint}", line)
