"""Commands that edit the prompt, try an edit, keep it, and reload it from disk."""

import dataclasses
import json
import os
import re
from pathlib import Path

from goldcall.agent import FixedRequestFormat, awaits_user, is_finished
from goldcall.dialogues import UserError, did_you_mean, read_text
from goldcall.own_agent import refuse_prompt_edit, tests_own_agent
from goldcall.runs.agents import FORMATS, list_tools, make_format
from goldcall.selection import stamp_suite_files
from goldcall.settings import DEFAULTS_WITH_SYSTEM, Settings, setting_fields, suite_defaults
from goldcall.store import save_format, saved_formats

from ..quoting import quote_command, redact_command
from ..session.drafts import (
    Draft,
    RequestDraft,
    SystemDraft,
    TemplateDraft,
    use_template,
    write_file,
    write_whole_format,
)
from ..session.edits import BY_HAND
from ..session.frontend import Choice, DraftAction
from ..session.session import Session
from ..session.trials import TRIAL_SIZE, run_trial
from .causes import show_trial
from .settings import switch_suite
from .steps import do_retry, do_step
from .table import parse_positive, split_words

_PARTS = {
    "format": "the format file",
    "examples": "its few-shot examples",
    "tools": "the descriptions of this step's tools",
}
_OVERWRITE = "--overwrite"


def template_choices(session: Session) -> list[Choice]:
    tools = session.suite.toolset(session.episode.dialogue).apis
    return [*(Choice(*part) for part in _PARTS.items()), *(Choice(name, "its descriptions") for name in tools)]


async def do_template(session: Session, part: str) -> None:
    refuse_prompt_edit(session.settings)
    if part and part not in (known := {*_PARTS, *(tool.name for tool in list_tools(session.suite))}):
        raise UserError(f"Give {', '.join(_PARTS)} or a tool's name, not {part}.{did_you_mean(part, known)}")
    edit = _edit_system if session.settings.system and not part else _edit_format
    if await edit(session, part) == "try":
        await do_try(session, "")


async def _edit_format(session: Session, part: str) -> DraftAction | None:
    draft = TemplateDraft(session, "" if part == "format" else part)
    if (action := await _open_editor(session, draft)) is None:
        return None
    source, changes = draft.finish(draft.text)
    if draft.changed and source != session.agent.format.source:
        await use_template(session, source, **changes)
        hint = "/retry or /try shows its effect, and /keep NAME writes it to a file."
        session.frontend.show_message(f"The format is now {session.settings.format}. {hint}")
    draft.discard()
    return action


async def _edit_system(session: Session, _: str) -> DraftAction | None:
    draft = SystemDraft(session)
    if (action := await _open_editor(session, draft)) is None:
        return None
    if draft.changed:
        draft.save()
        session.frontend.show_message(f"Saved {session.settings.system}. /retry or /try shows its effect.")
    if draft.text != session.settings.system_text:
        await session.configure(system_text=draft.text)
    draft.discard()
    return action


async def _open_editor(session: Session, draft: Draft) -> DraftAction | None:
    try:
        action = await session.frontend.edit_template(draft)
    finally:
        draft.put_aside()
    if action:
        draft.build_request(draft.text)  # raises if the text has an error
    elif draft.changed:
        session.frontend.show_message(f"Your edit is kept, but not in use. {draft.command} goes back to it.")
    return action


async def do_request(session: Session, argument: str) -> None:
    refuse_prompt_edit(session.settings)
    if argument not in ("", "next"):
        raise UserError("/request edits the selected step's request, and /request next that of the next step.")
    is_next = bool(argument or session.selected_pending) or not session.episode.attempts
    if is_next and (is_finished(session.episode) or awaits_user(session.episode)):
        raise UserError("There is no next step to ask for.")
    draft = RequestDraft(session, session.episode if is_next else session.episode_before_selected())
    if await _open_editor(session, draft) is None:
        return
    if not draft.changed:  # leaving $EDITOR without a change is the line shell's only way to cancel
        draft.discard()
        session.frontend.show_message("The request is unchanged, so it was not sent. /retry sends it as it is.")
        return
    if is_next:
        session.cursor = None
    send = do_step if is_next and not session.pending else do_retry  # /step would run a pending step's call
    usual = session.agent
    format = FixedRequestFormat(usual.format.name + BY_HAND, usual.format, draft.build_request(draft.text))
    session.agent = dataclasses.replace(usual, format=format, sampling={}, edit_arguments=False)
    try:
        await send(session, "")
    finally:
        session.agent = usual
        session.frontend.session_changed()
    draft.discard()


async def do_try(session: Session, argument: str) -> None:
    show_trial(session, await run_trial(session, size=parse_positive(argument) if argument else TRIAL_SIZE))


async def do_keep(session: Session, argument: str) -> None:
    source, words = session.agent.format.source, split_words(argument)
    if not source:
        raise UserError("This format has no template to save.")
    name, *files = [word for word in words if word != _OVERWRITE] or [""]
    if not re.fullmatch(r"\w[\w.-]*", name) or name in FORMATS or len(files) > 1:
        raise UserError("Give a name of letters, digits and hyphens that no built-in format has, as in /keep terse.")
    if saved_formats().get(name, source) != source:
        raise UserError(f"Another template is saved as {name}, and stored runs may name it. Choose a new name.")
    path = Path(os.path.expanduser(files[0]) if files else f"{name}.jinja")  # noqa: PTH111 (pathlib's raises on ~nobody)
    text = write_whole_format(session)
    save_format(name, source)
    await session.configure(format=name)
    notes = [_write_format_file(name, path, text, overwrite=_OVERWRITE in words)]
    system = session.settings.system
    if system and session.settings.read_system() != read_text(Path(system)):
        notes.append(f"The system prompt in use is not the one in {system}: /template writes it there.")
    command = batch_command_for(session.settings)
    session.frontend.copy_text(command)
    session.frontend.show_message(f"{' '.join(notes)}\n{command}")


def _write_format_file(name: str, path: Path, text: str, overwrite: bool) -> str:
    """Return what to tell the user. The name is saved already, so a file that cannot be written is no error."""
    try:
        if path.exists() and not overwrite and read_text(path) != text:
            advice = f"Give another file after the name, or add {_OVERWRITE}."
            return f"Saved as {name}, but not to a file: {path} exists, with other text. {advice}"
        write_file(path, text)
    except (UserError, OSError) as error:
        return f"Saved as {name}, but not to a file: {error}."
    return f"Saved as {name}, and in {path.absolute()}, which you can commit and give to --format."


async def do_reload(session: Session, _: str) -> None:
    """The suite is opened again only if it has changed, since that leaves the steps so far behind."""
    session.require_suite()
    old, source = session.settings, session.agent.format.source
    settings = old.replace(system_text=read_text(Path(old.system)) if old.system else None)
    reloaded, note = [], "/retry or /try shows the effect."
    if _suite_may_have_changed(session):
        note = await switch_suite(session, old.replace(servers=None))
        reloaded.append("the dialogues and tools")
    if make_format(old, session.suite).source != source:
        await session.configure(format=old.format)
        reloaded.append(old.format)
    if settings.read_system() != old.read_system():
        await session.configure(system_text=settings.system_text)
        reloaded.append(str(old.system))
    if reloaded:
        session.frontend.show_message(f"Reloaded {' and '.join(reloaded)}. {note}")
    else:
        session.frontend.show_message("Nothing has changed in the files of --system, --format, --suite and --apis.")


def _suite_may_have_changed(session: Session) -> bool:
    is_outdated = bool(session.browser and session.browser.run.cause and session.suite_files)
    return session.has_server or is_outdated or stamp_suite_files(session.settings) != session.suite_files


async def do_command(session: Session, _: str) -> None:
    line = batch_command_for(session.settings)
    session.frontend.copy_text(line)
    session.frontend.show_message(line)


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
