"""Opening a run's journal for writing, and when a run may be resumed."""

import json
import re
import secrets
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.agent import Format
from goldcall.apis import is_mcp_server
from goldcall.dialogues import UserError
from goldcall.store import (
    AuxiliaryEntry,
    Header,
    Journal,
    has_answers,
    journal_path,
    read_header,
    read_kind,
    record_run,
    run_names,
    trust,
)

from ..options import Trait
from ..settings import Settings, option_names
from ..suites import NAMES, Suite
from .header import Kind, code_of, new_header, stored_settings, what_changed
from .kept import KeptSuite


def new_name(*parts: str) -> str:
    words = [re.sub(r"[^\w.]+", "-", Path(part).name).strip("-.")[:30] for part in parts]
    name = "-".join([*filter(None, words), f"{datetime.now():%Y%m%d-%H%M%S}", secrets.token_hex(2)])
    return re.sub(r"^(\w{3,4})\.", r"\1-", name)  # to Windows, aux.yaml-… would be a device


def open_run(name: str, kind: Kind, settings: Settings, suite: Suite, format: Format) -> Journal:
    """A new run's journal, or that of the run of this name if the model would be asked the same."""
    if kind == "batch" and not any(dialogue.turns for dialogue in suite.dialogues):
        raise UserError("There are no dialogues to score yet. Chat in the TUI and /save, then give them as --suite.")
    header = new_header(kind, settings, suite, format)
    journal = Journal(_path(name), header)
    try:
        if (old := journal.header) is not header:
            _refuse_changes(name, old, header)
            if _with_defaults(old.settings) != header.settings or code_of(old) != code_of(header):
                journal.amend(replace(old, settings=header.settings, scoring=header.scoring, servers=header.servers))
        if code_of(header) and not isinstance(suite, KeptSuite):  # whose settings may be anybody's
            trust(code_of(header))
        record_run(name, journal.header)
    except BaseException:
        journal.close()
        raise
    return journal


def resumable(name: str, settings: Settings, suite: Suite, format: Format) -> Path | None:
    """The journal that a batch would carry on, if any. It refuses what `open_run` would, and writes nothing."""
    path = _path(name)
    if not has_answers(path):
        return None
    _refuse_changes(name, read_header(path), new_header("batch", settings, suite, format))
    return path


def stored_clock(name: str, settings: Settings) -> str | None:
    """The clock of the run that these settings would resume. Its gold and its results hold at no other."""
    path = journal_path(name)
    was = read_header(path).settings if has_answers(path) else {}
    clock = was.get("clock") if _may_resume("suite", was.get("suite"), settings.suite) else None
    return clock if isinstance(clock, str) else None


def _path(name: str) -> Path:
    """On Windows and macOS, names that differ only in case would be one journal."""
    names = run_names()
    if name not in names and (twin := next((each for each in names if each.casefold() == name.casefold()), None)):
        raise UserError(f"There is a run called {twin}. Write its name so to resume it, or choose another --run name.")
    return journal_path(name)


def _refuse_changes(name: str, old: Header, new: Header) -> None:
    if changes := _changes(name, old, new):
        raise UserError(f"The run {name} was made otherwise: {'; '.join(changes)}. Choose another --run name.")


def _changes(name: str, old: Header, new: Header) -> list[str]:
    if old.kind != new.kind:
        return [f"it is a {old.kind}"]
    was = _with_defaults(old.settings)
    changes = [
        f"{key.replace('_', '-')} was {json.dumps(was.get(key))}, now {json.dumps(new.settings.get(key))}"
        for key in was | new.settings
        if not _may_resume(key, was.get(key), new.settings.get(key))
    ]
    judge = new.settings["judge"]
    if judge and judge == was["judge"] and was["judge_api_base"] != new.settings["judge_api_base"] and _judged(name):
        changes.append(f"its judge {judge} was asked at another address, and its stored judgements would be reused")
    if changes:
        return changes
    if old.template != new.template:
        return ["the format's template has changed"]
    if change := what_changed(old.asked, new.asked):
        return [change]
    return ["the wording of its prompts has changed"] * (old.data != new.data)


def _with_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """A setting newer than the run stood at its default."""
    return stored_settings(Settings()) | settings


def _judged(name: str) -> bool:
    return any(each.consultation.role == "judge" for each in read_kind(journal_path(name), AuxiliaryEntry))


def _may_resume(key: str, was: Any, now: Any) -> bool:
    """Files may move, even to another machine: what the header keeps of them tells whether they have changed."""
    if key == "repeats":
        return isinstance(was, int) and was <= now
    if was == now or key in option_names(Trait.MAY_CHANGE):
        return True
    paths = all(isinstance(each, str) and each not in NAMES and not is_mcp_server(each) for each in (was, now))
    return paths and key in option_names(Trait.MAY_MOVE)
