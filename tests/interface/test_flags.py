"""The released commands and flags keep working.

flags.txt gains a line with each new form. It loses none but an "is required", and gains that only for a new command.
"""

import re
from pathlib import Path

import click
import pytest

from goldcall.tui.cli.main import cli
from support import ROOT

RELEASED = [line for line in Path(__file__).with_name("flags.txt").read_text(encoding="utf-8").splitlines() if line]


def commands(command=cli, name="goldcall"):
    yield name, command
    for each, inner in sorted(getattr(command, "commands", {}).items()):
        yield from commands(inner, f"{name} {each}")


def forms(parameter):
    """Each way to write it."""
    if isinstance(parameter, click.Argument):
        names, repeats = ["ARGUMENT"], parameter.nargs == -1
    else:
        names, repeats = parameter.opts + parameter.secondary_opts, parameter.multiple
    values = [""] if getattr(parameter, "is_flag", False) else getattr(parameter.type, "choices", ["VALUE"])
    yield from (f"{name} {value}".strip() for name in names for value in values)
    if repeats:
        yield f"{names[0]} may be repeated"
    if parameter.required:
        yield f"{names[0]} is required"


def today():
    for name, command in commands():
        yield name
        yield from (f"{name}: {form}" for parameter in command.params for form in forms(parameter))


def test_every_released_form_still_exists():
    assert sorted({*RELEASED} - {*today()}) == []


def test_a_new_form_is_added_to_the_record():
    assert sorted({*today()} - {*RELEASED}) == []


@pytest.mark.parametrize(("name", "command"), list(commands()), ids=dict(commands()))
def test_the_manual_names_each_commands_flags(name, command):
    page = (ROOT / "docs" / "interface.md").read_text(encoding="utf-8")
    rows = re.findall(rf"(?m)^\| `{name}(?: [^a-z`][^`]*)?`[^|]*\|(.*)$", page)
    flags = {each for option in command.params for each in option.opts + option.secondary_opts if each[:2] == "--"}
    assert rows or isinstance(command, click.Group)
    assert {*re.findall(r"--[a-z-]+", " ".join(rows))} == flags
