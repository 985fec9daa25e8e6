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
_NOT_SETTINGS = {"batch", "plain", "open", "help", "version"}
_BACKSLASH = "write a path with / or in single quotes, since \\ starts an escape in double quotes"


def load_keys() -> None:
    """Keys from `.env`; the environment's own win."""
    if (path := Path(".env")).is_file():
        from dotenv import load_dotenv

        load_dotenv(stream=io.StringIO(read_text(path)))


def read_config(command: click.Command) -> dict[str, Any]:
    """Defaults for the command's options. Keys are the flags' names."""
    if not CONFIG.is_file():
        return {}
    text = read_text(CONFIG)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise _invalid(str(error), text) from None
    options = {each.opts[0].removeprefix("--"): each for each in command.params if each.name not in _NOT_SETTINGS}
    defaults: dict[str, Any] = {}
    for key, value in table.items():
        written = re.search(rf"^[ \t\[\"']*{re.escape(key)}\b", text, re.MULTILINE)
        line = text.count("\n", 0, written.start()) + 1 if written else None
        option = options.get(key.strip().lower().replace("_", "-"))
        if option is None:
            raise FileError(CONFIG, f"there is no setting {key}.{did_you_mean(key, options)}", line)
        if option.name in defaults:
            raise FileError(CONFIG, f"{key} is set twice, in two spellings", line)
        values = value if isinstance(value, list) else [value]
        if any(isinstance(each, dict | list) for each in values) or (isinstance(value, list) and not option.multiple):
            raise FileError(CONFIG, f"{key} takes a single value", line)
        if any(isinstance(each, str) and re.search("[\b\t\n\f\r]", each) for each in values):
            raise FileError(CONFIG, f"{key} holds a control character; {_BACKSLASH}", line)
        try:
            converted = [option.type.convert(str(each), option, None) for each in values]
        except click.BadParameter as error:
            raise FileError(CONFIG, f"{key}: {error.message}", line) from None
        defaults[str(option.name)] = converted if option.multiple else converted[0]
    return defaults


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
    written = "".join(lines[line - 1 : line])
    hint = next((f"; {hint}" for pattern, hint in hints.items() if re.search(pattern, written)), "")
    return FileError(CONFIG, f"invalid TOML: {cause}{hint}", line)
