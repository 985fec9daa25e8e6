"""The line shell's welcome: the TUI's choices, as a numbered list."""

import asyncio
from collections.abc import Sequence

import click
from rich.console import Console
from rich.text import Text

from goldcall.dialogues import UserError
from goldcall.settings import Settings
from goldcall.suite import Suite

from ..session.start import (
    FOOTNOTE,
    QUESTIONS,
    Start,
    answer_question,
    describe_start,
    first_dialogue,
    list_starts,
    remember_choice,
)
from ..views.welcome import start_row, welcome_heading
from .console import warn


def welcome_line_shell(settings: Settings, suite: Suite) -> tuple[Settings, list[str]]:
    """Ask at the terminal for a model. Return the settings that have it, and the shell's first commands."""
    console = Console(highlight=False, soft_wrap=True)
    console.print(welcome_heading(wordmark=False), end="\n\n")
    start = _ask_for_start(console, settings, suite)
    remember_choice(start)
    console.print(Text(describe_start(start)))
    dialogue = first_dialogue(start, settings, suite)
    commands = [] if dialogue is suite.dialogues[0] else [f"/open {dialogue.id}"]
    return settings.replace(model=start.model, api_base=start.api_base), commands


def _ask_for_start(console: Console, settings: Settings, suite: Suite) -> Start:
    while True:
        start = _pick(console, *list_starts(settings, suite), note=FOOTNOTE)
        if not start.asks:
            return start
        if not (answer := click.prompt(QUESTIONS[start.asks], default="", show_default=False).strip()):
            continue
        try:
            found = asyncio.run(answer_question(start, answer, settings))
        except UserError as error:
            warn(f"Error: {error}")
        else:
            return found[0] if len(found) == 1 else _pick(console, found, 0)


def _pick(console: Console, starts: Sequence[Start], default: int, note: str = "") -> Start:
    for number, start in enumerate(starts, 1):
        console.print(Text(f"{number:>2}  ") + start_row(start))
    console.print(Text(note, "dim"))
    chosen: int = click.prompt("Start with", default=default + 1, type=click.IntRange(1, len(starts)))
    return starts[chosen - 1]
