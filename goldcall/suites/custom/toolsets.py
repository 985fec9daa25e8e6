"""The toolset of a user's own tools, and which of them are available in each dialogue."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.apis import (
    Bm25Retriever,
    PythonSource,
    Retriever,
    Toolset,
    builtin_toolset,
    is_mcp_server,
    list_apis,
    load_apis,
    toolset_from_definitions,
    with_reset,
    with_search,
    with_simulator,
)
from goldcall.dialogues import (
    DEFAULT_TOOLSET,
    SEARCH,
    Call,
    Dialogue,
    FileError,
    LoadedDialogue,
    ToolCalls,
    UserError,
    UserTurn,
)
from goldcall.store import home

from ...scoring.external import PLACEHOLDER
from ...settings import Settings
from .. import Benchmark, benchmarks

CUSTOM_TOOLSET = "own"
CHAT = "chat"
_DEFINITION_FILES = ("apis.json", "apis.yaml", "apis.yml")
_MAX_IN_PROMPT = 40
"""The most tools that go in a prompt, unless a dialogue lists more."""


def open_custom_toolset(path: Path | None, settings: Settings) -> Toolset | None:
    """The tools of `--apis`, or else the definitions beside the dialogues. Only `--apis` can cause code to run."""
    if settings.apis:
        toolset = load_apis(settings.apis, settings.servers, live=settings.allow_live)
        return add_search_and_simulator(with_reset(toolset, settings.reset) if settings.reset else toolset, settings)
    file = find_definitions_file(path) if path else None
    return add_search_and_simulator(load_apis(str(file), inert=True), settings) if file else None


def open_agent_toolset(entries: Sequence[LoadedDialogue], settings: Settings) -> Toolset | None:
    """Where nothing else defines them, the tools of a user's agent: those that it shows, and those that gold calls.

    None if there is no such agent, or if the dialogues run over a chat log's tools or bundled ones.
    """
    dialogues, agent = [entry.dialogue for entry in entries], settings.agent_info
    if agent is None or any(dialogue.toolset not in (DEFAULT_TOOLSET, CUSTOM_TOOLSET) for dialogue in dialogues):
        return None
    parameters: dict[str, dict[str, Any]] = {name: {} for dialogue in dialogues for name in dialogue.tools}
    if not agent.tools:  # otherwise, a name that is none of them is misspelt
        parameters |= {name: {} for dialogue in dialogues for name in (*dialogue.forbid, *dialogue.allow)}
    for call in (call for dialogue in dialogues for call in dialogue.calls):
        parameters.setdefault(call.name, {}).update({name: {} for name in (*call.arguments, *call.optional)})
    is_bundled = parameters.keys() <= {SEARCH, *builtin_toolset(DEFAULT_TOOLSET, {}, date.today()).apis}
    if not agent.tools and (all(entry.definitions for entry in entries) or (agent.takes_tools and is_bundled)):
        return None
    definitions = {
        name: {"name": name, "parameters": {"type": "object", "properties": properties}}
        for name, properties in parameters.items()
        if name != SEARCH
    }
    definitions |= {definition.get("name", ""): definition for definition in agent.tools}
    toolset = toolset_from_definitions(
        definitions.values(), settings.model, lambda cause, *_: UserError(f"The tools of {settings.model}: {cause}.")
    )
    return add_search_and_simulator(toolset, settings)


def add_checked_tools(toolset: Toolset, entries: Sequence[LoadedDialogue], settings: Settings) -> Toolset:
    """Add the agent's tools that `forbid` and `allow` name. Definitions saved from a trace may have only a few."""
    if settings.apis or (agent_toolset := open_agent_toolset(entries, settings)) is None:
        return toolset
    named = {name for entry in entries for name in (*entry.dialogue.forbid, *entry.dialogue.allow)}
    added = {name: api for name, api in agent_toolset.apis.items() if name in named and name not in toolset.apis}
    return dataclasses.replace(toolset, apis={**toolset.apis, **added}) if added else toolset


def find_definitions_file(path: Path) -> Path | None:
    """The file that gives the APIs of a folder of dialogues, or of one file in it."""
    folder = path if path.is_dir() else path.parent
    files = [folder / name for name in _DEFINITION_FILES if (folder / name).is_file()]
    if len(files) > 1:
        raise FileError(files[0], f"{files[1].name} lies here too; choose one with --apis")
    return files[0] if files else None


def apis_file(settings: Settings) -> list[Path]:
    """The files that `--apis` names, so that they are not read as dialogues from the same folder."""
    sources = (PythonSource.parse(value) for value in list_apis(settings.apis) if not is_mcp_server(value))
    return [Path(source.location).expanduser() for source in sources]


def toolsets_from_chat_logs(
    entries: Sequence[LoadedDialogue], settings: Settings
) -> tuple[list[LoadedDialogue], dict[str, Toolset]]:
    """A toolset for each set of definitions that chat logs carry, since one name may be defined in several ways."""
    assigned, toolsets = [], {}
    for entry in entries:
        if entry.definitions:
            entry = _excuse_undefined_calls(entry)
            name = "logged-" + hashlib.sha256(json.dumps(entry.definitions, sort_keys=True).encode()).hexdigest()[:8]
            if name not in toolsets:
                toolset = toolset_from_definitions(
                    entry.definitions, entry.file.name, lambda cause, *_, at=entry: at.error(cause)
                )
                toolsets[name] = add_search_and_simulator(toolset, settings)
            tools = tuple(tool for tool in entry.dialogue.tools if tool in toolsets[name].apis)
            entry = entry.with_fields(toolset=name, tools=tools)
        assigned.append(entry)
    return assigned, toolsets


def _excuse_undefined_calls(entry: LoadedDialogue) -> LoadedDialogue:
    """A logged call to a tool that its row lacks stays in the history, as one that breaks its schema does."""
    dialogue = entry.dialogue
    undefined = [call for call in dialogue.calls if call.name not in dialogue.tools]
    turns = tuple(
        replace(turn, calls=(replace(turn.calls[0], invalid="the log does not define this tool"),))
        if isinstance(turn, ToolCalls) and turn.calls[0] in undefined
        else turn
        for turn in dialogue.turns
    )
    definitions = (*entry.definitions, *infer_definitions(undefined))
    return replace(entry.with_fields(turns=turns), definitions=definitions)


def infer_definitions(calls: Iterable[Call]) -> Iterator[dict[str, Any]]:
    """For tools that are called and not defined: only the names of the arguments that they were given."""
    properties: dict[str, dict[str, Any]] = {}
    for call in calls:
        properties.setdefault(call.name, {}).update({name: {} for name in call.arguments})
    for name, known in properties.items():
        parameters = {"type": "object", "properties": known, "additionalProperties": True}
        yield {"name": name, "description": "", "parameters": parameters}


def move_to_toolset(toolset: Toolset, entries: Sequence[LoadedDialogue], settings: Settings) -> list[LoadedDialogue]:
    """Put the dialogues in the user's toolset.

    A dialogue that lists no tools gets all of them, or the model could choose only among the gold tools. Tools given
    with `--apis` also replace a public benchmark's, which files in that benchmark's format would otherwise use.
    """
    assigned, retriever = [], Bm25Retriever(toolset)
    for entry in entries:
        dialogue = entry.dialogue
        owner = owning_benchmark(dialogue)
        if dialogue.toolset in (DEFAULT_TOOLSET, CUSTOM_TOOLSET) or (settings.apis and owner and owner.public):
            tools = dialogue.tools if entry.lists_tools else _choose_tools(dialogue, toolset, retriever, settings)
            entry = entry.with_fields(toolset=CUSTOM_TOOLSET, tools=tools)
        assigned.append(entry)
    return assigned


def owning_benchmark(dialogue: Dialogue) -> Benchmark | None:
    """A toolset named SUITE/NAME belongs to that benchmark."""
    return benchmarks().get(dialogue.toolset.partition("/")[0])


def tools_without_search(toolset: Toolset) -> tuple[str, ...]:
    return tuple(name for name in toolset.apis if name != SEARCH)


def chat_tools(toolset: Toolset) -> tuple[str, ...]:
    """The tools available in a chat: API Search, or all the others if it is off or a user's tools are few."""
    others = tools_without_search(toolset)
    return others if SEARCH not in toolset.apis or (toolset.source and len(others) <= _MAX_IN_PROMPT) else (SEARCH,)


def with_placeholders(dialogue: Dialogue, toolset: Toolset) -> Dialogue:
    """Where only a stub has run a gold call to an external tool, put a placeholder for its result."""

    def replace_stub_results(turn: ToolCalls) -> ToolCalls:
        results = tuple(
            PLACEHOLDER if toolset.is_external(call.name) and result.origin == "sandbox" else result
            for call, result in zip(turn.calls, turn.results, strict=True)
        )
        return replace(turn, results=results)

    return replace(
        dialogue,
        turns=tuple(replace_stub_results(turn) if isinstance(turn, ToolCalls) else turn for turn in dialogue.turns),
    )


def placeholder_note(dialogues: Sequence[Dialogue]) -> str:
    turns = (turn for dialogue in dialogues for turn in dialogue.turns if isinstance(turn, ToolCalls))
    count = sum(turn.results.count(PLACEHOLDER) for turn in turns)
    return f"Gold calls that record no result, so that a placeholder stands for it: {count:,}." if count else ""


def _choose_tools(dialogue: Dialogue, toolset: Toolset, retriever: Retriever, settings: Settings) -> tuple[str, ...]:
    if settings.system and settings.search == "off":  # a production request has every tool, however many
        return tools_without_search(toolset)
    called = {call.name for call in dialogue.calls}
    if SEARCH in called:
        return (SEARCH,)
    if (tools := chat_tools(toolset)) != (SEARCH,):
        return tools
    user_text = " ".join(turn.text for turn in dialogue.turns if isinstance(turn, UserTurn))
    retrieved = [hit.name for hit in retriever.rank(user_text, _MAX_IN_PROMPT)]
    ranked = dict.fromkeys([*sorted(called), *retrieved, *tools_without_search(toolset)])
    return tuple(sorted([*ranked][: max(_MAX_IN_PROMPT, len(called))]))


def add_search_and_simulator(toolset: Toolset, settings: Settings) -> Toolset:
    if settings.system:
        apis = {
            name: dataclasses.replace(api, tool=replace(api.tool, written=api.written))
            for name, api in toolset.apis.items()
        }
        toolset = dataclasses.replace(toolset, apis=apis)
    cache = Path(settings.cache_dir) if settings.cache_dir else home() / "cache" / "own_apis"
    toolset = with_simulator(toolset, cache, bool(settings.simulator))
    return with_search(toolset, Bm25Retriever(toolset))
