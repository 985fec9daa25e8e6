"""A journal's header: what it records of the settings and the suite, and when it allows a run to be resumed."""

import hashlib
import json
import platform
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import astuple, replace

from goldcall.agent import Format, endpoint, public_apis, public_url
from goldcall.apis import is_mcp_server, list_apis
from goldcall.dialogues import SEARCH, AgentInfo, Call, Episode, FileError, Tool, UserError, did_you_mean
from goldcall.store import (
    JOURNAL_VERSION,
    AuxiliaryEntry,
    Header,
    Inputs,
    Journal,
    Origin,
    has_replies,
    journal_path,
    read_header,
    read_kind,
    record_run,
    run_names,
    trust,
    write_ahead_log_path,
)

from .. import __version__
from ..options import Trait
from ..own_agent import tests_own_agent, trust_agent
from ..settings import Settings, is_free, option_names
from ..step import observe
from ..suite import Dataset, Suite
from ..suites import benchmarks

Kind = Literal["batch", "session"]


def new_run_name(*parts: str) -> str:
    words = [re.sub(r"[^\w.]+", "-", Path(part).name).strip("-.")[:30] for part in parts]
    name = "-".join([*filter(None, words), f"{datetime.now():%Y%m%d-%H%M%S}", secrets.token_hex(2)])
    return re.sub(r"^(\w{3,4})\.", r"\1-", name)  # to Windows, aux.yaml-… would be a device


def open_journal(
    name: str,
    kind: Kind,
    settings: Settings,
    suite: Suite,
    format: Format,
    trusted: bool = True,
    origin: Origin | None = None,
) -> Journal:
    """A new run's journal, or that of the run with this name if the model would be sent the same requests.

    `trusted` says that the user chose the code that the settings name, so that opening the run may load it again.
    """
    if kind == "batch" and not any(dialogue.turns or dialogue.greeting for dialogue in suite.dialogues):
        raise UserError("There are no dialogues to score yet. Chat in the TUI and /save, then give them as --suite.")
    path = _journal_path(name)
    header = _with_earlier_start(path, new_header(kind, settings, suite, format, origin))
    journal = Journal(path, header)
    try:
        if (old := journal.header) is not header:
            _refuse_changes(name, old, header)
            same_settings = _with_defaults(old.settings) == _with_defaults(header.settings)
            if not same_settings or code_named(old) != code_named(header) or old.info.revision != header.info.revision:
                journal.replace_header(replace(old, settings=header.settings, info=header.info, servers=header.servers))
        if trusted and code_named(header):
            trust(code_named(header))
        trust_agent(settings)
        record_run(name, journal.header)
    except BaseException:
        journal.close()
        raise
    return journal


def find_resumable(name: str, settings: Settings, suite: Suite, format: Format) -> Path | None:
    """The journal that a batch would resume, if any. It refuses what `open_journal` would, and writes nothing."""
    path = _journal_path(name)
    if (old := resumed_header(name)) is None:
        return None
    _refuse_changes(name, old, new_header("batch", settings, suite, format))
    return path


def resumed_header(name: str) -> Header | None:
    """The header of the run that a batch of this name would resume. A run that has no reply is started over."""
    path = journal_path(name)
    return read_header(path) if has_replies(path) else None


def with_stored_clock(settings: Settings, headers: Iterable[Header | None]) -> Settings:
    """A resumed run keeps its clock, because its gold and its results are valid only at that time."""
    for stored in (header.settings for header in headers if header and settings.clock is None):
        if isinstance(stored.get("clock"), str) and _may_resume("suite", stored.get("suite"), settings.suite):
            return replace(settings, clock=stored["clock"])
    return settings


def read_run_header(name: str | Path) -> tuple[Header, Settings]:
    path = name if isinstance(name, Path) else journal_path(name)
    if isinstance(name, str) and not path.exists():
        raise UserError(f"There is no run called {name}.{did_you_mean(name, run_names())} `goldcall runs` lists them.")
    header = read_header(path)
    try:
        settings = Settings.from_flat(header.settings)
    except ValueError as error:
        raise FileError(path, f"the settings are damaged: {error}", 1) from None
    if settings.agent or tests_own_agent(settings):
        settings = settings.replace(agent_info=(header.origin and header.origin.agent) or AgentInfo())
    return header, settings.replace(system_text=header.system) if settings.system else settings


def new_header(kind: Kind, settings: Settings, suite: Suite, format: Format, origin: Origin | None = None) -> Header:
    from importlib.metadata import version  # slow to import, and not needed for the first frame

    dataset = suite.dataset
    if settings.agent_info and not origin:
        origin = Origin("agent", (settings.model,), settings.agent_info)
    return Header(
        version=JOURNAL_VERSION,
        kind=kind,
        created=datetime.now().astimezone().isoformat(timespec="seconds"),
        settings=stored_settings(replace(settings, clock=dataset.clock)),
        template=format.source,
        system=settings.read_system() or "",
        origin=origin,
        data=_hash_first_request(settings, suite, format) if kind == "batch" else "",
        software={"goldcall": __version__, "litellm": version("litellm"), "python": platform.python_version()},
        info=replace(suite.info, search=dataset.gold_searches if kind == "batch" else None),
        servers=next((dict(toolset.source.listing) for toolset in dataset.toolsets.values() if toolset.source), {}),
        inputs=inputs_of(dataset, kind),
        prompts=1 if dataset.has_first_prompts else 2,
    )


def stored_settings(settings: Settings) -> dict[str, Any]:
    """Paths are made absolute, so that the run opens from any folder, and addresses lose their credentials."""
    stored = settings.to_stored()
    stored |= {key: str(Path(stored[key]).resolve()) for key in option_names(Trait.PATH) if stored.get(key)}
    stored |= {key: public_url(stored[key]) for key in option_names(Trait.ADDRESS) if stored.get(key)}
    stored |= {"agent": public_apis(settings.agent)} if settings.agent else {}
    sources = list(map(public_apis, list_apis(settings.apis)))
    return stored | {
        "suite": settings.suite if settings.suite in benchmarks() else str(Path(settings.suite).resolve()),
        "apis": sources if len(sources) > 1 else next(iter(sources), None),
        "endpoint": None if settings.api_base or is_free(settings.model) else endpoint(settings.model, None),
    }


def code_named(header: Header) -> dict[str, Any]:
    """What opening the run's suite would execute or download, with the folder that an MCP command would run in."""
    named = {key: header.settings[key] for key in option_names(Trait.LOADS_CODE) if header.settings.get(key)}
    named.pop("agent", None)  # only running a turn loads that
    return named | {"folder": header.servers.get("folder")} if named else {}


def inputs_of(dataset: Dataset, kind: str) -> Inputs:
    """A batch records only the tools that are available, called or searchable. A session's chat may use any."""
    tools: dict[str, dict[str, list[Tool]]] = {}
    searchable = set()
    for dialogue in dataset.dialogues:
        apis, known = dataset.toolset(dialogue).apis, tools.setdefault(dialogue.toolset, {})
        names = [*dialogue.tools, *(call.name for call in dialogue.calls)]
        if (SEARCH in names or kind == "session") and dialogue.toolset not in searchable:
            searchable.add(dialogue.toolset)
            names += apis
        for tool in (apis[name].tool for name in names if name in apis):
            # A dialogue may have its own tool under a name that another has.
            if tool not in (definitions := known.setdefault(tool.name, [])):
                definitions.append(tool)
    by_toolset = {key: tuple(tool for name in sorted(known) for tool in known[name]) for key, known in tools.items()}
    inputs = Inputs(tuple(dataset.dialogues), by_toolset, dataset.data_hash)
    return msgspec.convert(msgspec.to_builtins(inputs), Inputs)  # as it will be read back


def describe_change(old: Inputs, new: Inputs) -> str | None:
    if are_identical(old, new):
        return None
    if old.data_hash != new.data_hash:
        return "the benchmark's files have changed"
    was, now = (
        {(toolset, tool.name): tool for toolset, tools in inputs.tools.items() for tool in reversed(tools)}
        for inputs in (old, new)
    )
    if name := next((key[1] for key in was if key in now and not are_identical(was[key], now[key])), None):
        return f"the APIs' descriptions have changed, such as that of {name}"
    before, after = ({dialogue.id: dialogue for dialogue in inputs.dialogues} for inputs in (old, new))
    if id_ := next((id_ for id_ in before | after if not are_identical(before.get(id_), after.get(id_))), None):
        return f"the dialogues or their gold results have changed, such as {id_}"
    return "the APIs or the order of the dialogues have changed"


def are_identical(a: Any, b: Any) -> bool:
    """Whether a model would read these records alike. To `==`, 1 equals 1.0 and True, and keys have no order."""
    return _to_json(a) == _to_json(b)


def _to_json(value: Any) -> str:
    """With every field of a record, so that it makes no difference whether a default was stored."""

    def fields(record: Any) -> Any:
        if isinstance(record, Call):  # these follow from the rest, and 0.1.0 did not store them
            record = replace(record, scripted_error="", invalid="")
        return [type(record).__name__, *astuple(record)] if isinstance(record, msgspec.Struct) else str(record)

    return json.dumps(value, default=fields)


def _hash_first_request(settings: Settings, suite: Suite, format: Format) -> str:
    """It reveals a change to what the header does not hold, such as a later release's few-shot examples."""
    scored = filter(suite.dataset.is_scored, suite.dialogues)
    episodes = (Episode(dialogue, settings.mode) for dialogue in scored if settings.mode == "free" or dialogue.steps)
    requests = (format.request(observe(episode, suite)) for episode in episodes)
    parts = next(((request.messages, request.tools, request.settings) for request in requests), None)
    return hashlib.sha256(_to_json(parts).encode()).hexdigest()


def _journal_path(name: str) -> Path:
    """On Windows and macOS, names that differ only in case would be one file."""
    names = run_names()
    if name not in names and (other := next((other for other in names if other.casefold() == name.casefold()), None)):
        raise UserError(f"There is a run called {other}. Write its name so to resume it, or choose another --run name.")
    return journal_path(name)


def _with_earlier_start(path: Path, header: Header) -> Header:
    """Keep the live calls of a run that was killed before its first reply, as in an agent's first turn.

    Such a run is started over, and its write-ahead log counts only under the same `created`.
    """
    with suppress(FileError):
        if write_ahead_log_path(path).exists() and not has_replies(path):
            old = read_header(path)
            if old.settings.get("apis") == header.settings["apis"]:
                return replace(header, created=old.created)
    return header


def _refuse_changes(name: str, old: Header, new: Header) -> None:
    if changes := _list_changes(name, old, new):
        raise UserError(f"The run {name} cannot be resumed: {'; '.join(changes)}. Choose another --run name.")


def _list_changes(name: str, old: Header, new: Header) -> list[str]:
    if old.kind != new.kind:
        return [f"it is a {old.kind}"]
    if old.origin and new.origin and old.origin.sources == new.origin.sources and old.origin.agent != new.origin.agent:
        return ["the agent's code, instructions or tools have changed"]
    if old.origin != new.origin:
        return ["its steps came from another source"]
    was, now = _with_defaults(old.settings), _with_defaults(new.settings)
    changes = [
        f"{key.replace('_', '-')} was {json.dumps(was.get(key))}, now {json.dumps(now.get(key))}"
        for key in was | now
        if not _may_resume(key, was.get(key), now.get(key))
    ]
    judge = now["judge"]
    if judge and judge == was["judge"] and was["judge_api_base"] != now["judge_api_base"] and _has_judge_replies(name):
        changes.append(f"its judge {judge} was at another address, and its stored replies would be reused")
    if changes:
        return changes
    if old.system != new.system:
        return ["the system prompt has changed"]
    if old.template != new.template:
        return ["the format's template has changed"]
    if change := describe_change(old.inputs, new.inputs):
        return [change]
    return [] if old.data == new.data else ["the wording of its prompts has changed"]


def _with_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """A setting that a header leaves out has its default, whether it is newer than the run or only not stored."""
    return Settings().to_flat() | stored_settings(Settings()) | settings


def _has_judge_replies(name: str) -> bool:
    return any(entry.call.role == "judge" for entry in read_kind(journal_path(name), AuxiliaryEntry))


def _may_resume(key: str, was: Any, now: Any) -> bool:
    """Files may move, even to another machine: the header's inputs tell whether their contents have changed."""
    if key == "repeats":
        return isinstance(was, int) and was <= now
    if was == now or key in option_names(Trait.MAY_CHANGE):
        return True
    if isinstance(was, list) and isinstance(now, list) and key == "apis":
        return len(was) == len(now) and all(_may_resume(key, *pair) for pair in zip(was, now, strict=True))
    return key in option_names(Trait.MAY_MOVE) and _is_path(was) and _is_path(now)


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and value not in benchmarks() and not is_mcp_server(value)
