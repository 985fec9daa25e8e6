"""Choosing the model, the format and the mode."""

import os
from contextlib import suppress

from goldcall.agent import BUILT_IN, usable_models
from goldcall.agents import FORMATS
from goldcall.dialogues import UserError
from goldcall.store import list_runs, saved_formats

from ..bench.front import Choice
from ..bench.workbench import Workbench
from .command import Command, words

_ABOUT = {
    "react": "Thought, Action and Action Input lines",
    "bracket": "[Name(key='value')], as in API-Bank",
    "json": '{"name": ..., "arguments": ...}',
    "native": "the provider's own tool calling",
    "paper": "the benchmark's own prompts; teacher-forced only",
}


def model_choices(bench: Workbench) -> list[Choice]:
    known = dict.fromkeys(usable_models(), "your key allows it")
    known |= {
        "local": "a small real model on this CPU; one download of 724 MB",
        "gold": "scripted: writes the gold turns",
    }
    known.setdefault(bench.settings.model, "used before")
    with suppress(UserError):  # a home that cannot be used only shortens the list
        for run in reversed(list_runs()):
            if run["settings"]["api_base"] == bench.settings.api_base:
                known.setdefault(run["settings"]["model"], "used before")
    return [Choice(name, about) for name, about in known.items()]


def format_choices(bench: Workbench) -> list[Choice]:
    names = sorted(FORMATS if bench.suite.name in ("api-bank", "bfcl") else BUILT_IN, key=[*_ABOUT, *FORMATS].index)
    saved = []
    with suppress(UserError):
        saved = [Choice(name, "saved") for name in reversed(saved_formats())]
    return [*(Choice(name, _ABOUT.get(name, "")) for name in names), *saved]


def is_format(name: str) -> bool:
    return name in FORMATS or name in saved_formats() or (not name.startswith("local/") and os.path.isfile(name))  # noqa: PTH113


async def model(bench: Workbench, argument: str) -> None:
    title = "Models, or type any litellm name"
    if name := argument or await bench.front.pick(title, model_choices(bench), free=True):
        await bench.configure(model=name)
        bench.front.tell(f"The model is {name}{' (scripted)' * (name == 'gold')}.")


async def format(bench: Workbench, argument: str) -> None:
    title = "Formats, or type a template's path"
    if name := argument or await bench.front.pick(title, format_choices(bench), free=True):
        await bench.configure(format=name)
        bench.front.tell(f"The format is {name}. /retry asks for the selected step in it.")


async def mode(bench: Workbench, argument: str) -> None:
    name = argument or ("free" if bench.settings.mode == "teacher" else "teacher")
    if name not in ("free", "teacher"):
        raise UserError("The modes are free and teacher.")
    await bench.configure(mode=name)
    bench.open(bench.suite.by_id.get(bench.episode.dialogue.id, bench.suite.dialogues[0]))
    bench.front.tell(f"The mode is {name}.")


async def examples(bench: Workbench, argument: str) -> None:
    if not (argument.isascii() and argument.isdigit() and len(argument) < 9):
        raise UserError(f"Prompts now have {bench.settings.examples} worked examples. Give a number to change that.")
    await bench.configure(examples=int(argument))
    bench.front.tell(f"Worked examples in each prompt: {argument}.")


async def constrain(bench: Workbench, _: str) -> None:
    await bench.configure(constrain=not bench.settings.constrain)
    bench.front.tell(f"The model is {'now' if bench.settings.constrain else 'no longer'} held to the APIs' schemas.")


async def corrections(bench: Workbench, _: str) -> None:
    await bench.configure(edit_arguments=not bench.settings.edit_arguments)
    state = "on. /retry asks for the step with it" if bench.settings.edit_arguments else "off"
    bench.front.tell(f"The argument editor is {state}.")


COMMANDS = (
    Command("model", model, "Choose the model", "[NAME]", "f3", in_footer=True, choices=model_choices),
    Command("format", format, "Choose the prompt format", "[NAME|FILE]", "f5", choices=format_choices),
    Command("mode", mode, "Switch between free-running and teacher-forced", "[MODE]", choices=words("free", "teacher")),
    Command("examples", examples, "Set the number of worked examples", "N"),
    Command("constrain", constrain, "Hold a local model to the APIs' schemas, or let it go"),
    Command("corrections", corrections, "Turn the argument editor on or off"),
)
