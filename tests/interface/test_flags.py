"""The released commands, flags, keys and Python keywords keep working.

flags.txt gains a line with each new form. It loses none but an "is required", and gains that only for a new command.
"""

from pathlib import Path

import click

from goldcall.settings import run_fields
from goldcall.tui.cli.main import cli
from goldcall.tui.commands.table import COMMANDS, PANEL_KEYS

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
    for name, command in COMMANDS.items():
        yield f"/{name}"
        yield from (f"/{name} {word}" for word in command.words)
        if command.key:
            yield f"key {command.key}: /{name}"
    yield from (f"panel key {key}: /{action.command}" for key, action in PANEL_KEYS.items())
    yield from (f"goldcall.run: {field.keyword}=" for field in run_fields().values())


def test_every_released_form_still_exists():
    assert sorted({*RELEASED} - {*today()}) == []


def test_a_new_form_is_added_to_the_record():
    assert sorted({*today()} - {*RELEASED}) == []
