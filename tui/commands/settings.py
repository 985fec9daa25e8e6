"""Commands that change the model, the format, the mode, the suite or any other option, without a restart."""

import asyncio
import json
import re
from contextlib import suppress
from typing import Any

import click

from goldcall.agent import BUILT_IN, RECORDING, public_apis, public_url, usable_models
from goldcall.dialogues import UserError, did_you_mean
from goldcall.options import Option, Trait, option_fields
from goldcall.own_agent import with_agent
from goldcall.reports.display import MODE_LABELS, format_count
from goldcall.runs.agents import FORMATS
from goldcall.settings import (
    BACKTRACKING_SECTION,
    BATCH_SECTION,
    LEVEL,
    MODEL_SECTION,
    Settings,
    option_names,
    run_fields,
    setting_fields,
    suite_defaults,
)
from goldcall.store import list_runs, saved_formats
from goldcall.suites import benchmarks, methods

from ..cli.options import build_flag
from ..session.frontend import Choice
from ..session.session import Session
from ..views.text import format_model
from ..welcome import LOCAL_MODELS, describe_local_model, describe_recording
from .table import is_number

_DEFAULT = "default"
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


async def do_model(session: Session, argument: str) -> None:
    title = "Models, or type any litellm name"
    if name := argument or await session.frontend.pick(title, model_choices(session), allow_custom=True):
        await session.configure(model=name)
        session.frontend.show_message(f"The model is {format_model(name)}.")


async def do_format(session: Session, argument: str) -> None:
    title = "Formats, or type a template's path"
    if name := argument or await session.frontend.pick(title, format_choices(session), allow_custom=True):
        await session.configure(format=name)
        session.frontend.show_message(f"The format is {name}. /retry asks for the selected step in it.")


async def do_mode(session: Session, argument: str) -> None:
    name = argument or ("free" if session.settings.mode == "teacher" else "teacher")
    if name not in MODE_LABELS:
        raise UserError("The modes are free and teacher.")
    await session.configure(mode=name)
    session.open_dialogue(session.suite_dialogue)
    session.frontend.show_message(f"The mode is {MODE_LABELS[name]}.")


async def do_examples(session: Session, argument: str) -> None:
    if not is_number(argument):
        count = session.settings.examples
        raise UserError(f"Prompts now have {count} few-shot examples. Give a number to change that.")
    await session.configure(examples=int(argument))
    session.frontend.show_message(f"Few-shot examples in each prompt: {argument}.")


async def do_constrain(session: Session, _: str) -> None:
    await session.configure(constrain=not session.settings.constrain)
    state = "now" if session.settings.constrain else "no longer"
    session.frontend.show_message(f"The model is {state} constrained to the tools' schemas.")


async def do_corrections(session: Session, _: str) -> None:
    await session.configure(edit_arguments=not session.settings.edit_arguments)
    state = "on. /retry asks for the step with it" if session.settings.edit_arguments else "off"
    session.frontend.show_message(f"The argument editor is {state}.")


# /set and /suite. Values are read as the command line reads them


def _settable_fields() -> dict[str, Option]:
    """By flag, without its dashes."""
    fields = [*setting_fields().values(), LEVEL]
    return {field.flag.removeprefix("--"): field for field in fields if field.section != BATCH_SECTION}


def _find_field(key: str) -> Option:
    fields, key = _settable_fields(), key.lstrip("-").lower().replace("_", "-")
    by_name = {field.name.replace("_", "-"): field for field in fields.values()}
    if field := fields.get(key) or by_name.get(key):
        return field
    if any(field.flag == f"--{key}" for field in run_fields().values()):
        raise UserError(f"{key} is an option of the command line, and cannot be set here.")
    raise UserError(f"There is no setting called {key[:40]}.{did_you_mean(key, fields)} /set lists them.")


def _split_setting(text: str) -> tuple[Option, str]:
    """Read `KEY VALUE` or `KEY=VALUE`."""
    key, *value = re.split(r"\s*=\s*|\s+", text.strip(), maxsplit=1)
    return _find_field(key), _unquote("".join(value))


def _unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _read_change(field: Option, text: str, present: dict[str, Any]) -> dict[str, Any]:
    """The change that sets an option. A KEY=VALUE is added to the option's `present` pairs."""
    try:
        value = _read_value(field, text, present.get(field.name))
    except click.BadParameter as error:
        raise UserError(f"{field.flag.removeprefix('--')}: {error.message}") from None
    except ValueError as error:
        raise UserError(error) from None
    return {"groups": tuple(f"level-{level}" for level in value)} if field == LEVEL else {field.name: value}


def _read_value(field: Option, text: str, present: Any) -> Any:
    flag = build_flag(field)
    if text.lower() in (_DEFAULT, "none", "off") and text.lower() not in field.choices:
        return False if field.type is bool and text.lower() == "off" else field.default
    if field.is_mapping:
        return field.convert({**present, **dict([flag.type.convert(text, flag, None)])})
    if field.repeatable:
        return field.convert([flag.type.convert(word, flag, None) for word in text.replace(",", " ").split()])
    if not text and not field.accepts_empty:
        raise click.BadParameter("it needs a value.")
    if not text.isprintable():
        raise click.BadParameter("it holds a control character.")
    return field.convert(flag.type.convert(text, flag, None))


def _format_value(field: Option, settings: Settings) -> str:
    value = settings.groups if field == LEVEL else settings.to_flat()[field.name]
    if isinstance(value, bool):
        return "on" if value else "off"
    if value in (None, (), {}):
        return "not set"
    if isinstance(value, dict):
        is_secret = field.has(Trait.NOT_STORED)
        shown = {key: "[hidden]" if is_secret else json.dumps(item, ensure_ascii=False) for key, item in value.items()}
        return " ".join(f"{key}={item}" for key, item in shown.items())
    if isinstance(value, tuple):
        return " ".join(map(public_apis if field.name == "apis" else str, value))
    if field.has(Trait.ADDRESS):
        return public_url(value)
    return public_apis(value) if field.name == "apis" else str(value)


def set_choices(session: Session) -> list[Choice]:
    """The core options, those of the model first, and the open benchmark's own."""
    benchmark = benchmarks().get(session.settings.suite)
    own = option_fields(benchmark.options) if benchmark and benchmark.options else {}
    names = {*option_fields(Settings), *own, LEVEL.name}
    choices = []
    for key, field in sorted(_settable_fields().items(), key=lambda item: item[1].section != MODEL_SECTION):
        if field.name in names:
            choices.append(Choice(key, f"{_format_value(field, session.settings)} · {field.help}"))
    return choices


def value_choices(session: Session, key: str) -> list[Choice]:
    field = _find_field(key)
    match field.complete:
        case "model":
            return model_choices(session)
        case "format":
            return format_choices(session)
        case "suite":
            return suite_choices(session)
        case "method":
            return [Choice(name) for name in methods()]
    if field.name == "groups":
        return [Choice(group) for group in (*session.suite.info.groups, _DEFAULT)]
    values = ("on", "off") if field.type is bool else field.choices
    return [Choice(value, current=value == _format_value(field, session.settings)) for value in values]


async def do_set(session: Session, argument: str) -> None:
    if not (line := argument or await session.frontend.pick("Settings", set_choices(session))):
        return
    field, text = _split_setting(line)
    key = field.flag.removeprefix("--")
    if not text and not line.endswith(("''", '""')):
        title = f"{key} is {_format_value(field, session.settings)}"
        if not (choices := value_choices(session, key)):
            session.frontend.show_message(f"{title}. /set {key} {build_flag(field).metavar} changes it.")
            session.frontend.prefill(f"/set {key} ")
            return
        if not (text := await session.frontend.pick(title, choices, allow_custom=True) or ""):
            return
    if field.name == "suite":
        await do_suite(session, text)
        return
    changes, note = _read_change(field, text, session.settings.to_flat()), ""
    if _needs_new_suite(field):
        session.require_suite()
        stale = {"servers": None} if field.name == "apis" else {}
        note = await switch_suite(session, await _change_settings(session.settings, changes | stale))
    else:
        await session.configure(**changes)
        _apply_to_episode(session, field)
    session.frontend.show_message(f"{key} is {_format_value(field, session.settings)}. {note}".rstrip())


async def _change_settings(settings: Settings, changes: dict[str, Any]) -> Settings:
    changed = settings.replace(**changes)
    return await asyncio.to_thread(with_agent, changed) if changes.get("agent") else changed


def _needs_new_suite(field: Option) -> bool:
    concerns_agent = field.section in (MODEL_SECTION, BACKTRACKING_SECTION)
    return not concerns_agent and field.name not in ("judge", "judge_api_base", "allow_live")


def _apply_to_episode(session: Session, field: Option) -> None:
    """An episode keeps the mode and the limits that it began with, so a change to those needs another branch."""
    if field.name == "mode":
        session.open_dialogue(session.suite_dialogue)
    elif field.name == "max_steps" or field.section == BACKTRACKING_SECTION:
        session.switch_to(session.new_branch(session.suite_dialogue))


def suite_choices(session: Session) -> list[Choice]:
    present = session.settings.suite
    return [Choice(name, current=name == present) for name in dict.fromkeys([*benchmarks(), present])]


async def do_suite(session: Session, argument: str) -> None:
    title = "Suites, or type the path of your own dialogues"
    if not (line := argument or await session.frontend.pick(title, suite_choices(session), allow_custom=True)):
        return
    name, *options = re.split(r"\s+--(?=\w)", line)
    settings = _settings_for_suite(session, _unquote(name))
    for option in options:
        field, text = _split_setting(option)
        text = text or ("on" if field.type is bool else "")
        settings = await _change_settings(settings, _read_change(field, text, settings.to_flat()))
    note = await switch_suite(session, settings)
    session.frontend.show_message(f"The suite is {settings.suite}. {note}")


def _settings_for_suite(session: Session, name: str) -> Settings:
    """Keep the model and the prompt, and leave behind what made sense only for the present suite."""
    settings, fields = session.settings, setting_fields()
    left = {"groups", "only", "method", *settings.suite_specific()}
    if name in benchmarks():
        left.add("apis")
        if settings.suite in benchmarks() and settings.suite not in (name, Settings().suite):
            left.add("data")
    if settings.format == "paper":
        left.add("format")
    if session.read_only_run:
        left.update(option_names(Trait.LOADS_CODE))
    changes = {key: fields[key].default for key in left}
    if name != settings.suite:
        changes |= {key: fields[key].default for key in suite_defaults(settings.suite)} | dict(suite_defaults(name))
    return settings.replace(suite=name, servers=None, **changes)


async def switch_suite(session: Session, settings: Settings) -> str:
    """Return what the user should know about the change."""
    earlier = session.writer
    was_stored = earlier.is_open
    rollback = await session.open_suite(settings)
    sentences = [f"{format_count(len(session.suite.dialogues), 'dialogue')}.", rollback]
    if was_stored:
        sentences.append(f"/runs {earlier.name} has the steps so far.")
    return " ".join(filter(None, sentences))
