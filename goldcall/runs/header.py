"""A journal's header: the settings as they are stored, and what the suite asked."""

import hashlib
import json
import platform
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import astuple, replace

from goldcall.agent import Format, endpoint, observe, public_apis, public_url
from goldcall.dialogues import SEARCH, Episode, FileError, Tool, UserError, did_you_mean
from goldcall.store import VERSION, Asked, Header, journal_path, read_header, run_names

from .. import __version__
from ..options import Trait
from ..settings import Settings, is_free, option_names
from ..suites import NAMES, Suite
from .kept import scoring_of

Kind = Literal["batch", "session"]


def new_header(kind: Kind, settings: Settings, suite: Suite, format: Format) -> Header:
    return Header(
        version=VERSION,
        kind=kind,
        created=datetime.now().astimezone().isoformat(timespec="seconds"),
        settings=stored_settings(replace(settings, clock=suite.clock)),
        template=format.source,
        data=_first_request(settings, suite, format) if kind == "batch" else "",
        software={"goldcall": __version__, "litellm": version("litellm"), "python": platform.python_version()},
        scoring=scoring_of(suite, kind == "batch"),
        servers=next((dict(toolset.source.listing) for toolset in suite.toolsets.values() if toolset.source), {}),
        asked=asked_by(suite, kind),
    )


def _first_request(settings: Settings, suite: Suite, format: Format) -> str:
    """Its hash shows a change to what no file holds, such as a later release's worked examples."""
    askable = (each for each in suite.dialogues if suite.scored(each) and (settings.mode == "free" or each.steps))
    requests = (format.request(observe(Episode(each, settings.mode), suite)) for each in askable)
    parts = next(((each.messages, each.tools, each.settings) for each in requests), None)
    return hashlib.sha256(_spelt_out(parts).encode()).hexdigest()


def stored_run(name: str) -> tuple[Header, Settings]:
    path = journal_path(name)
    if not path.exists():
        raise UserError(f"There is no run called {name}.{did_you_mean(name, run_names())} `goldcall runs` lists them.")
    header = read_header(path)
    try:
        return header, Settings.from_flat(header.settings)
    except ValueError as error:
        raise FileError(path, f"the settings are damaged: {error}", 1) from None


def stored_settings(settings: Settings) -> dict[str, Any]:
    """Paths are made absolute, so that the run opens from any folder, and addresses lose their logins."""
    stored = settings.to_stored()
    stored |= {key: str(Path(stored[key]).resolve()) for key in option_names(Trait.PATH) if stored.get(key)}
    stored |= {key: public_url(stored[key]) for key in option_names(Trait.ADDRESS) if stored.get(key)}
    return stored | {
        "suite": settings.suite if settings.suite in NAMES else str(Path(settings.suite).resolve()),
        "apis": settings.apis and public_apis(settings.apis),
        "endpoint": None if settings.api_base or is_free(settings.model) else endpoint(settings.model, None),
    }


def code_of(header: Header) -> dict[str, Any]:
    """What opening the run's suite would run or download, and the folder that an MCP command would run in."""
    named = {key: header.settings[key] for key in option_names(Trait.LOADS_CODE) if header.settings.get(key)}
    return named and named | {"folder": header.servers.get("folder")}


def asked_by(suite: Suite, kind: str) -> Asked:
    """An API that is neither offered, called nor to be found by search is no part of a batch. A chat may use any."""
    tools: dict[str, dict[str, list[Tool]]] = {}
    searched = set()
    for dialogue in suite.dialogues:
        apis, known = suite.toolset(dialogue).apis, tools.setdefault(dialogue.toolset, {})
        names = [*dialogue.tools, *(call.name for call in dialogue.calls)]
        if (SEARCH in names or kind == "session") and dialogue.toolset not in searched:
            searched.add(dialogue.toolset)
            names += apis
        for tool in (apis[name].tool for name in names if name in apis):
            if tool not in (alike := known.setdefault(tool.name, [])):  # a query may have an API of its own by the name
                alike.append(tool)
    by_world = {
        toolset: tuple(tool for name in sorted(known) for tool in known[name]) for toolset, known in tools.items()
    }
    asked = Asked(tuple(suite.dialogues), by_world, suite.edition)
    return msgspec.convert(msgspec.to_builtins(asked), Asked)  # as it will be read back


def same(a: Any, b: Any) -> bool:
    """Whether a model would read these records alike. To `==`, 1 is 1.0 and True, and keys have no order."""
    return _spelt_out(a) == _spelt_out(b)


def _spelt_out(value: Any) -> str:
    """With every field, so that it makes no odds whether a default was stored, or was yet to be invented."""

    def fields(each: Any) -> Any:
        return [type(each).__name__, *astuple(each)] if isinstance(each, msgspec.Struct) else str(each)

    return json.dumps(value, default=fields)


def what_changed(old: Asked, new: Asked) -> str | None:
    if same(old, new):
        return None
    if old.edition != new.edition:
        return "the benchmark's files have changed"
    now = {(toolset, tool.name): tool for toolset, tools in new.tools.items() for tool in reversed(tools)}
    was = {(toolset, tool.name): tool for toolset, tools in old.tools.items() for tool in reversed(tools)}
    if name := next((key[1] for key in was if key in now and not same(was[key], now[key])), None):
        return f"the APIs' descriptions have changed, such as that of {name}"
    before, after = ({each.id: each for each in asked.dialogues} for asked in (old, new))
    if id_ := next((id_ for id_ in before | after if not same(before.get(id_), after.get(id_))), None):
        return f"the dialogues or their gold results have changed, such as {id_}"
    return "the APIs or the order of the dialogues have changed"
