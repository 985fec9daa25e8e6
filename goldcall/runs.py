"""Opening a run's journal: what it records, and when it may be resumed."""

import hashlib
import json
import platform
import re
import secrets
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from goldcall.agent import Format, endpoint, public_url, scrub
from goldcall.apis import is_server
from goldcall.dialogues import FileError, UserError, did_you_mean
from goldcall.store import (
    VERSION,
    Consulted,
    Header,
    Journal,
    has_answers,
    journal_path,
    read_entries,
    read_header,
    record_run,
    runs_folder,
)

from . import __version__
from .listings import keep_listing, listing_id
from .settings import ASSESSING, Settings, is_free
from .suites import NAMES, Suite

Kind = Literal["batch", "session"]
_SECRET = r"(?i:key|token|secret|pass|auth|credential|header)"
_SECRET_VALUE = re.compile(
    rf"""(
      (?<![^\s"'])(?: -[\w-]*{_SECRET}[\w-]*(?:=|\ +(?!-)) | -H\ + | [A-Z][A-Z0-9_]*= | [\w.-]*{_SECRET}[\w.-]*= )
    | "[\w-]*{_SECRET}[\w-]*"\ *:\ *                       # in JSON
    | ://[^\s?"']*\?                                        # an address's query
    )(?:"[^"]*"|'[^']*'|(?:\\.|[^\s"'])+)""",
    re.X,
)
_UUID = re.compile(r"(?<=/)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)  # a hosted server's secret address


def new_name(*parts: str) -> str:
    words = [re.sub(r"[^\w.]+", "-", Path(part).name).strip("-.")[:30] for part in parts]
    return "-".join([*filter(None, words), f"{datetime.now():%Y%m%d-%H%M%S}", secrets.token_hex(2)])


def open_run(name: str, kind: Kind, settings: Settings, suite: Suite, format: Format) -> Journal:
    """A new run's journal, or that of the run of this name if only its judging or its repeats have changed."""
    if kind == "batch" and not any(dialogue.turns for dialogue in suite.dialogues):
        raise UserError("There are no dialogues to score yet. Chat in the TUI and /save, then give them as --suite.")
    header = _header(kind, settings, suite, format)
    journal = Journal(journal_path(name), header)
    try:
        _refuse_changes(name, journal.header, header)
        amended = journal.header.settings | {key: header.settings[key] for key in ("repeats", *ASSESSING)}
        if _stored(Settings()) | amended != _stored(Settings()) | journal.header.settings:
            journal.amend(replace(journal.header, settings=amended))
        if suite.listing:
            keep_listing(suite.listing)
        record_run(name, journal.header)
    except BaseException:
        journal.close()
        raise
    return journal


def resumable(name: str, settings: Settings, suite: Suite, format: Format) -> Path | None:
    """The journal that a batch would carry on, if any. It refuses what `open_run` would, and writes nothing."""
    path = journal_path(name)
    if not has_answers(path):
        return None
    _refuse_changes(name, read_header(path), _header("batch", settings, suite, format))
    return path


def stored_clock(name: str, settings: Settings) -> str | None:
    """The clock of the run that these settings would resume. Its gold and its results hold at no other."""
    path = journal_path(name)
    was = read_header(path).settings if has_answers(path) else {}
    return was.get("clock") if was.get("suite") == _stored(settings)["suite"] else None


def stored_run(name: str) -> tuple[Header, Settings]:
    path = journal_path(name)
    if not path.exists():
        known = (each.stem for each in runs_folder().glob("*.jsonl"))
        raise UserError(f"There is no run called {name}.{did_you_mean(name, known)} `goldcall runs` lists them.")
    header = read_header(path)
    try:
        return header, msgspec.convert(header.settings, Settings)
    except msgspec.ValidationError as error:
        raise FileError(path, f"the settings are damaged: {error}", 1) from None


def fingerprint(suite: Suite) -> str:
    used = sorted({dialogue.world for dialogue in suite.dialogues})
    tools = [api.tool for name in used for api in suite.worlds[name].apis.values()]
    text = json.dumps(msgspec.to_builtins([list(suite.dialogues), tools])) + suite.edition
    return hashlib.sha256(text.encode()).hexdigest()


def public_apis(value: str) -> str:
    """An `--apis` value as it is stored and shown: a file's whole path, or a server's address or command less keys."""
    if not is_server(value):
        return str(Path(value).expanduser().resolve())
    if (address := value.removeprefix("mcp:").strip()).lower().startswith(("http://", "https://")):
        return _UUID.sub("[hidden]", public_url(address))
    return _UUID.sub("[hidden]", _SECRET_VALUE.sub(r"\1[hidden]", scrub(value)))


def _stored(settings: Settings) -> dict[str, Any]:
    """Paths are made absolute, so that the run opens from any folder."""
    stored: dict[str, Any] = json.loads(json.dumps(msgspec.to_builtins(settings)))
    return stored | {
        "suite": settings.suite if settings.suite in NAMES else str(Path(settings.suite).resolve()),
        "data": settings.data and str(Path(settings.data).resolve()),
        "apis": settings.apis and public_apis(settings.apis),
        "allow_live": False,
        "api_base": settings.api_base and public_url(settings.api_base),
        "judge_api_base": settings.judge_api_base and public_url(settings.judge_api_base),
        "simulator_api_base": settings.simulator_api_base and public_url(settings.simulator_api_base),
        "real_server": settings.real_server and public_url(settings.real_server),
        "prompts": settings.prompts and str(Path(settings.prompts).resolve()),
        "cache_dir": settings.cache_dir and str(Path(settings.cache_dir).resolve()),
        "tools_dir": settings.tools_dir and str(Path(settings.tools_dir).resolve()),
        "endpoint": None if settings.api_base or is_free(settings.model) else endpoint(settings.model, None),
    }


def _header(kind: Kind, settings: Settings, suite: Suite, format: Format) -> Header:
    return Header(
        version=VERSION,
        kind=kind,
        created=datetime.now().astimezone().isoformat(timespec="seconds"),
        settings=_stored(
            replace(settings, clock=suite.clock, listing=listing_id(suite.listing) if suite.listing else None)
        ),
        template=format.source,
        data=fingerprint(suite),
        software={"goldcall": __version__, "litellm": version("litellm"), "python": platform.python_version()},
    )


def _refuse_changes(name: str, old: Header, new: Header) -> None:
    if changes := _changes(name, old, new):
        raise UserError(f"The run {name} was made otherwise: {'; '.join(changes)}. Choose another --run name.")


def _changes(name: str, old: Header, new: Header) -> list[str]:
    if old.kind != new.kind:
        return [f"it is a {old.kind}"]
    was = _stored(Settings()) | old.settings  # a setting newer than the run stood at its default
    changes = [
        f"{key.replace('_', '-')} was {json.dumps(value)}, now {json.dumps(new.settings.get(key))}"
        for key, value in was.items()
        if not _may_resume(key, value, new.settings.get(key))
    ]
    judge = new.settings["judge"]
    if judge and judge == was["judge"] and was["judge_api_base"] != new.settings["judge_api_base"] and _judged(name):
        changes.append(f"its judge {judge} was asked at another address, and its stored judgements would be reused")
    if not changes and old.template != new.template:
        changes.append("the format's template has changed")
    if not changes and old.data != new.data:
        changes.append("the dialogues, the APIs' descriptions or their data have changed")
    return changes


def _judged(name: str) -> bool:
    entries = read_entries(journal_path(name))
    return any(isinstance(each, Consulted) and each.consultation.role == "judge" for each in entries)


def _may_resume(key: str, was: Any, now: Any) -> bool:
    if key == "repeats":
        return isinstance(was, int) and was <= now
    if key in ASSESSING:
        return True
    return was == now or key in ("data", "listing")  # the data may move; its hash tells whether it changed
