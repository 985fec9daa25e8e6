"""Which APIs of their own a user's dialogues run over, and which of them each is offered."""

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from goldcall.agent import PLACEHOLDER
from goldcall.apis import (
    Bm25Retriever,
    Retriever,
    Toolset,
    is_mcp_server,
    load_apis,
    toolset_from_definitions,
    with_search,
    with_simulator,
)
from goldcall.dialogues import SEARCH, Dialogue, FileError, LoadedDialogue, ToolCalls, UserTurn
from goldcall.store import home

from ..settings import Settings

CUSTOM_TOOLSET = "own"
CHAT = "chat"
_UNNAMED = "assistant"  # what the readers give a dialogue that names no world
_BESIDE = ("apis.json", "apis.yaml", "apis.yml")
_ALL_AT_ONCE = 40
"""The most APIs that are put in a prompt unasked."""


def named_world(path: Path | None, settings: Settings) -> Toolset | None:
    """Of `--apis`, or of the definitions that lie with the dialogues. Code is run only if it is named."""
    if settings.apis:
        return equipped(load_apis(settings.apis, settings.servers), settings)
    file = definitions_beside(path) if path else None
    return equipped(load_apis(str(file), inert=True), settings) if file else None


def definitions_beside(path: Path) -> Path | None:
    """The file that gives the APIs of a folder of dialogues, or of one file in it."""
    folder = path if path.is_dir() else path.parent
    files = [folder / name for name in _BESIDE if (folder / name).is_file()]
    if len(files) > 1:
        raise FileError(files[0], f"{files[1].name} lies here too; choose one with --apis")
    return files[0] if files else None


def apis_file(settings: Settings) -> list[Path]:
    """It may lie among the dialogues, and is none of them."""
    return [Path(settings.apis).expanduser()] if settings.apis and not is_mcp_server(settings.apis) else []


def logged_worlds(
    entries: Sequence[LoadedDialogue], settings: Settings
) -> tuple[list[LoadedDialogue], dict[str, Toolset]]:
    """A world for each set of definitions that chat logs carry, since one name may be defined in several ways."""
    placed, toolsets = [], {}
    for entry in entries:
        if entry.definitions:
            name = "logged-" + hashlib.sha256(json.dumps(entry.definitions, sort_keys=True).encode()).hexdigest()[:8]
            if name not in toolsets:
                toolset = toolset_from_definitions(
                    entry.definitions, entry.file.name, lambda cause, *_, at=entry: at.error(cause)
                )
                toolsets[name] = equipped(toolset, settings)
            tools = tuple(each for each in entry.dialogue.tools if each in toolsets[name].apis)
            entry = dataclasses.replace(entry, dialogue=replace(entry.dialogue, toolset=name, tools=tools))
        placed.append(entry)
    return placed, toolsets


def placed_in(toolset: Toolset, entries: Sequence[LoadedDialogue], named: bool) -> list[LoadedDialogue]:
    """A dialogue that lists no APIs is offered all, or it would have nothing but gold's to choose from.

    APIs that were `named` stand in place of API-Bank's too, which files in its format ask for.
    """
    placed, retriever = [], Bm25Retriever(toolset)
    for entry in entries:
        dialogue = entry.dialogue
        if dialogue.toolset in (_UNNAMED, CUSTOM_TOOLSET) or (named and dialogue.toolset.startswith("api-bank/")):
            tools = dialogue.tools if entry.lists_tools else _offer(dialogue, toolset, retriever)
            entry = dataclasses.replace(entry, dialogue=replace(dialogue, toolset=CUSTOM_TOOLSET, tools=tools))
        placed.append(entry)
    return placed


def chat_offer(toolset: Toolset) -> tuple[str, ...]:
    """API Search, unless it is off, or a user's own APIs are few enough to show."""
    others = tuple(name for name in toolset.apis if name != SEARCH)
    return others if SEARCH not in toolset.apis or (toolset.source and len(others) <= _ALL_AT_ONCE) else (SEARCH,)


def with_placeholders(dialogue: Dialogue, toolset: Toolset) -> Dialogue:
    """A stand-in's output is nobody's result, and is marked as such."""

    def marked(turn: ToolCalls) -> ToolCalls:
        pairs = zip(turn.calls, turn.results, strict=True)
        blank = [(toolset.is_external(call.name) and result.origin == "sandbox", result) for call, result in pairs]
        return replace(turn, results=tuple(PLACEHOLDER if lacks else result for lacks, result in blank))

    return replace(
        dialogue, turns=tuple(marked(turn) if isinstance(turn, ToolCalls) else turn for turn in dialogue.turns)
    )


def placeholder_note(dialogues: Sequence[Dialogue]) -> str:
    acts = (turn for dialogue in dialogues for turn in dialogue.turns if isinstance(turn, ToolCalls))
    count = sum(act.results.count(PLACEHOLDER) for act in acts)
    return f"Gold calls that record no result, so that a placeholder stands for it: {count:,}." if count else ""


def _offer(dialogue: Dialogue, toolset: Toolset, retriever: Retriever) -> tuple[str, ...]:
    called = {call.name for call in dialogue.calls}
    if SEARCH in called:
        return (SEARCH,)
    if (few := chat_offer(toolset)) != (SEARCH,):
        return few
    said = " ".join(turn.text for turn in dialogue.turns if isinstance(turn, UserTurn))
    near = [hit.name for hit in retriever.rank(said, _ALL_AT_ONCE)]
    ranked = dict.fromkeys([*sorted(called), *near, *(name for name in toolset.apis if name != SEARCH)])
    return tuple(sorted([*ranked][: max(_ALL_AT_ONCE, len(called))]))


def equipped(toolset: Toolset, settings: Settings) -> Toolset:
    cache = Path(settings.cache_dir) if settings.cache_dir else home() / "cache" / "own_apis"
    toolset = with_simulator(toolset, cache, bool(settings.simulator))
    return with_search(toolset, Bm25Retriever(toolset))
