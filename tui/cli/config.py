"""`goldcall.toml` and `.env` in the working folder."""

import io
import re
import tomllib
from pathlib import Path
from typing import Any

import click

from goldcall.dialogues import FileError, did_you_mean, read_text

CONFIG = Path("goldcall.toml")
_NOT_SETTINGS = {"batch", "plain", "open", "help", "version"}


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
        raise FileError(CONFIG, str(error)) from None
    options = {each.opts[0].removeprefix("--"): each for each in command.params if each.name not in _NOT_SETTINGS}
    defaults = {}
    for key, value in table.items():
        written = re.search(rf"^[ \t\[\"']*{re.escape(key)}\b", text, re.MULTILINE)
        line = text.count("\n", 0, written.start()) + 1 if written else None
        option = options.get(key.strip().lower().replace("_", "-"))
        if option is None:
            raise FileError(CONFIG, f"there is no setting {key}.{did_you_mean(key, options)}", line)
        values = value if isinstance(value, list) else [value]
        if any(isinstance(each, dict | list) for each in values) or (isinstance(value, list) and not option.multiple):
            raise FileError(CONFIG, f"{key} takes a single value", line)
        try:
            converted = [option.type.convert(str(each), option, None) for each in values]
        except click.BadParameter as error:
            raise FileError(CONFIG, f"{key}: {error.message}", line) from None
        defaults[str(option.name)] = converted if option.multiple else converted[0]
    return defaults
