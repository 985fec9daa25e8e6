"""Commands that change the model, the format and the mode."""

import json
import os
from contextlib import suppress

from goldcall.agent import BUILT_IN, RECORDING, usable_models
from goldcall.dialogues import UserError
from goldcall.own_agent import tests_own_agent
from goldcall.reports.display import MODE_LABELS
from goldcall.runs.agents import FORMATS
from goldcall.settings import DEFAULTS_WITH_SYSTEM, Settings, setting_fields, suite_defaults
from goldcall.store import list_runs, saved_formats

from ..quoting import quote_command, redact_command
from ..session.frontend import Choice
from ..session.session import Session
from ..session.start import LOCAL_MODELS, describe_local_model, describe_recording
from ..views.text import format_model
from .command import Command, fixed_choices, is_number

_FORMAT_DESCRIPTIONS = {
    "react": "Thought, Action and Action Input lines",
    "bracket": "[Name(key='value')], as in API-Bank",
    "json": '{"name": ..., "arguments": ...}',
    "native": "the provider's own tool calling",
    "paper": "the benchmark's own prompts; teacher-forced only",
}


def model_choices(session: Session) -> list[Choice]:
    models = dict.fromkeys(usable_models(), "your key allows it")
    models |= {name: f"{describe_local_model(name)} · on this CPU" for name in LOCAL_MODELS}
    models[RECORDING] = f"a recording {describe_recording()}"
    models["gold"] = "scripted: writes the gold turns"
    models.setdefault(session.settings.model, "used before")
    with suppress(UserError):  # an unusable home folder only shortens the list
        for run in reversed(list_runs()):
            if run["settings"]["api_base"] == session.settings.api_base:
                models.setdefault(run["settings"]["model"], "used before")
    return [Choice(name, description, current=name == session.settings.model) for name, description in models.items()]


def format_choices(session: Session) -> list[Choice]:
    names = sorted(FORMATS if session.suite.formats.paper else BUILT_IN, key=[*_FORMAT_DESCRIPTIONS, *FORMATS].index)
    choices = [Choice(name, _FORMAT_DESCRIPTIONS.get(name, "")) for name in names]
    with suppress(UserError):
        choices += [Choice(name, "saved") for name in reversed(saved_formats())]
    return [choice._replace(current=choice.value == session.agent.format.name) for choice in choices]


def is_format(name: str) -> bool:
    """Whether a word names a format or a template file, and not a model."""
    if name in FORMATS or name in saved_formats():
        return True
    return not name.startswith("local/") and os.path.isfile(name)  # noqa: PTH113 (pathlib's raises on a long name)


async def set_model(session: Session, argument: str) -> None:
    title = "Models, or type any litellm name"
    if name := argument or await session.frontend.pick(title, model_choices(session), allow_custom=True):
        await session.configure(model=name)
        session.frontend.show_message(f"The model is {format_model(name)}.")


async def set_format(session: Session, argument: str) -> None:
    title = "Formats, or type a template's path"
    if name := argument or await session.frontend.pick(title, format_choices(session), allow_custom=True):
        await session.configure(format=name)
        session.frontend.show_message(f"The format is {name}. /retry asks for the selected step in it.")


async def set_mode(session: Session, argument: str) -> None:
    name = argument or ("free" if session.settings.mode == "teacher" else "teacher")
    if name not in MODE_LABELS:
        raise UserError("The modes are free and teacher.")
    await session.configure(mode=name)
    session.open_dialogue(session.suite_dialogue)
    session.frontend.show_message(f"The mode is {MODE_LABELS[name]}.")


async def set_examples(session: Session, argument: str) -> None:
    if not is_number(argument):
        count = session.settings.examples
        raise UserError(f"Prompts now have {count} few-shot examples. Give a number to change that.")
    await session.configure(examples=int(argument))
    session.frontend.show_message(f"Few-shot examples in each prompt: {argument}.")


async def toggle_constrain(session: Session, _: str) -> None:
    await session.configure(constrain=not session.settings.constrain)
    state = "now" if session.settings.constrain else "no longer"
    session.frontend.show_message(f"The model is {state} constrained to the tools' schemas.")


async def toggle_argument_editor(session: Session, _: str) -> None:
    await session.configure(edit_arguments=not session.settings.edit_arguments)
    state = "on. /retry asks for the step with it" if session.settings.edit_arguments else "off"
    session.frontend.show_message(f"The argument editor is {state}.")


def batch_command_for(settings: Settings) -> str:
    """Return the command line that runs these settings as a batch."""
    words, values = ["goldcall", "--batch"], settings.to_flat()
    always = {"suite", "model", "format", "mode", *(DEFAULTS_WITH_SYSTEM if settings.system else ())}
    always.update(suite_defaults(settings.suite))
    unused = ("model", "format", "examples") if tests_own_agent(settings) else ("agent",)
    for name, field in setting_fields().items():
        value = values[name]
        if name in unused or (value == field.default and name not in always):
            continue
        if isinstance(value, dict):
            value = tuple(f"{key}={json.dumps(item, ensure_ascii=False)}" for key, item in value.items())
        for item in value if isinstance(value, tuple) else [value]:
            words += [field.flag] if item is True else [field.flag, str(item)]
    return quote_command(*redact_command(words, values))


SETTING_COMMANDS = (
    Command("model", set_model, "Choose the model", usage="[NAME]", key="f3", in_footer=True, choices=model_choices),
    Command("format", set_format, "Choose the prompt format", usage="[NAME|FILE]", key="f5", choices=format_choices),
    Command(
        "mode",
        set_mode,
        "Switch between free-running and teacher-forced",
        usage="[MODE]",
        choices=fixed_choices("free", "teacher"),
    ),
    Command("examples", set_examples, "Set the number of few-shot examples", usage="N"),
    Command("constrain", toggle_constrain, "Turn a local model's constrained decoding on or off"),
    Command("corrections", toggle_argument_editor, "Turn the argument editor on or off"),
)
