"""Editing a prompt format, trying it, and keeping it."""

import asyncio
import itertools
import re

from goldcall.agent import Template
from goldcall.agents import FORMATS
from goldcall.dialogues import UserError
from goldcall.settings import Settings
from goldcall.store import save_format, saved_formats

from ..bench import trial
from ..bench.draft import Draft
from ..bench.front import Page
from ..bench.workbench import Workbench
from ..copyable import command_line, keyless
from ..views import comparisons
from .command import Command, number

_TRIED = 10


async def template(bench: Workbench, _: str) -> None:
    draft = Draft(bench)
    action = await bench.front.edit_template(draft)
    if action is None:
        if draft.text != draft.original:
            bench.front.tell("Your edit is kept, but not in use. /template goes back to it.")
        return
    draft.preview()
    if draft.text != draft.original:
        # Saved at once under a name of its own, so that every attempt says exactly what wording it was made with.
        saved, syntax = saved_formats(), Template(draft.text, draft.name).syntax
        names = (f"{syntax}-{at}" for at in itertools.count(1))
        name = next(each for each in names if saved.get(each, draft.text) == draft.text)
        save_format(name, draft.text)
        await bench.configure(format=name)
        bench.front.tell(f"The format is now {name}. /retry or /try shows its effect, and /keep NAME names it.")
    draft.discard()
    if action == "try":
        await try_it(bench, "")


async def try_it(bench: Workbench, argument: str) -> None:
    retried: list[trial.Retried] = []
    async with bench.working():
        episodes = trial.choose(bench, number(argument, _TRIED))
        bench.front.progress(f"Trying {bench.agent.format.name}: 0/{len(episodes)}", 0, len(episodes))
        try:
            await trial.retry_all(bench, episodes, retried)
        except asyncio.CancelledError:
            bench.front.tell(f"Stopped with {comparisons.trial_line(retried)}.")
            raise
        finally:
            bench.front.progress("")
    bench.front.show([Page("Trial", lambda: comparisons.trial(retried, bench.show_gold))])
    bench.front.tell(f"{comparisons.trial_line(retried)}. /keep NAME saves the format.")


async def keep(bench: Workbench, name: str) -> None:
    if not bench.agent.format.source:
        raise UserError("This format has no template to save.")
    if not re.fullmatch(r"\w[\w.-]*", name) or name in FORMATS:
        raise UserError("Give a name of letters, digits and hyphens that no built-in format has, as in /keep terse.")
    if saved_formats().get(name, bench.agent.format.source) != bench.agent.format.source:
        raise UserError(f"Another template is saved as {name}, and stored runs may name it. Choose a new name.")
    save_format(name, bench.agent.format.source)
    await bench.configure(format=name)
    await command(bench, "")


async def command(bench: Workbench, _: str) -> None:
    line = reproducing(bench.settings)
    bench.front.copy(line)
    bench.front.tell(line)


def reproducing(settings: Settings) -> str:
    """The command that runs these settings as a batch."""
    words, defaults = ["goldcall", "--batch"], Settings().to_flat()
    given = settings.to_flat()
    for name, value in given.items():
        if value == defaults[name] and name not in ("suite", "model", "format", "mode"):
            continue
        flag = "--group" if name == "groups" else f"--{name.replace('_', '-')}"
        for each in value if isinstance(value, tuple) else [value]:
            words += [flag] if each is True else [flag, str(each)]
    return command_line(*keyless(words, given))


COMMANDS = (
    Command("template", template, "Edit the format's template, with a live preview", key="f4", in_footer=True),
    Command("try", try_it, f"Ask again for N failed steps (default {_TRIED}) and some that passed", "[N]"),
    Command("keep", keep, "Save the format under a name that --format takes", "NAME"),
    Command("command", command, "Show and copy the --batch command for these settings"),
)
