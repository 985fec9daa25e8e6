"""Turning an episode into a dialogue whose gold is what happened."""

import itertools
import json
import os
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.agent import PLACEHOLDER, history
from goldcall.apis import Api, Sandbox, Toolset
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    Dialogue,
    Episode,
    FileError,
    ToolCalls,
    Turn,
    UserError,
    UserTurn,
    dialogue_files,
    read_text,
    sanitize_text,
    write_atomically,
    write_dialogue,
)
from goldcall.scoring.alternatives import copy_accepted_alternatives
from goldcall.settings import Settings
from goldcall.suites import NAMES, Suite, definitions_beside
from goldcall.suites._own_apis import CUSTOM_TOOLSET

FOLDER = "saved-dialogues"
_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")


def save(episode: Episode, suite: Suite, where: str) -> tuple[Path, Dialogue]:
    """Write a new file: `where`, or one in that folder. Failed calls and unreadable answers are left out."""
    ran_in = suite.toolset(episode.dialogue)
    if ran_in.live and not ran_in.source:
        raise UserError(f"{suite.name}'s web APIs have no fixed results to save as gold. The session holds every step.")
    turns = _sound(_happened(episode), Sandbox(ran_in))
    turns = copy_accepted_alternatives(turns, episode.dialogue, ran_in)
    if not replace(episode.dialogue, turns=tuple(turns)).has_gold:
        raise UserError("There is nothing to save as gold: no call has succeeded yet.")
    source = episode.dialogue
    logged = ran_in.source and source.toolset != CUSTOM_TOOLSET  # its APIs are defined only in a chat log
    path = _new_file(str(Path(FOLDER, source.toolset)) if logged and where == FOLDER else where, source.id)
    toolset = f"{suite.name}/{source.toolset}" if suite.name in NAMES and suite.name != "starter" else source.toolset
    if logged:
        toolset = CUSTOM_TOOLSET
        _define_beside(path, ran_in)
    clock = None if ran_in.hour is None else ran_in.now  # its dates and results hold at no other
    dialogue = replace(source, id=path.stem, turns=tuple(turns), toolset=toolset, clock=clock)
    authors = dict.fromkeys(attempt.model for attempt in episode.attempts)
    write_dialogue(path, dialogue, f"saved from {source.id} of {Path(suite.name).name}; steps by {', '.join(authors)}")
    return path, dialogue


def _new_file(where: str, dialogue: str) -> Path:
    if not where.isprintable():
        raise UserError("A file's name cannot hold a control character.")
    path = Path(os.path.expanduser(where))  # noqa: PTH111 (pathlib's raises on ~nobody)
    if path.suffix.lower() in _SUFFIXES:
        return path
    stem = "".join(letter if letter.isalnum() else "-" for letter in dialogue[:60])
    names = (path / f"{stem}-{number}.yaml" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _define_beside(path: Path, toolset: Toolset) -> None:
    """A folder's apis.json serves all its dialogues, so none is written among dialogues that have other APIs."""
    tools = [_definition(api) for name, api in toolset.apis.items() if name != SEARCH]
    text, file = sanitize_text(json.dumps(tools, ensure_ascii=False, indent=2)) + "\n", path.parent / "apis.json"
    try:
        if (present := definitions_beside(path)) and read_text(present) == text:
            return
        if present or (path.parent.is_dir() and dialogue_files(path.parent)):
            raise UserError(
                f"The chat log's APIs need a folder of their own, which {path.parent} is not. Name a new one."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, text.encode())
    except OSError as error:
        raise FileError(file, str(error.strerror)) from None


def _definition(api: Api) -> dict[str, Any]:
    tool = api.tool
    properties = {
        name: schema | {"x-match": api.matching[name]} if name in api.matching else schema
        for name, schema in tool.parameters.get("properties", {}).items()
    }
    parameters = tool.parameters | {"properties": properties}
    return {"name": tool.name, "description": tool.description, "parameters": parameters, "x-writes": api.writes}


def folder(settings: Settings) -> str:
    """With a user's own APIs, the suite's own folder, so that the next batch has the new dialogue."""
    suite = Path(settings.suite)
    own = settings.suite not in NAMES and suite.is_dir() and (settings.apis or definitions_beside(suite))
    return settings.suite if own else FOLDER


def definitions_elsewhere(settings: Settings, saved: Path) -> str | None:
    """The suite's file of definitions, if the saved dialogue would not find it by itself."""
    file = None if settings.suite in NAMES else definitions_beside(Path(settings.suite))
    return str(file) if file and file.parent.resolve() != saved.parent.resolve() else None


def _happened(episode: Episode) -> list[Turn]:
    turns = list(history(episode))
    if episode.mode == "teacher":  # the history is gold's, so the attempts go in its place
        for attempt in episode.attempts:
            index = episode.dialogue.steps[attempt.step]
            gold = turns[index]
            if not (isinstance(gold, ToolCalls) and gold.results[0].origin == "edited"):
                turns[index] = attempt.turn
    return turns


def _sound(turns: list[Turn], sandbox: Sandbox) -> list[Turn]:
    """One call a turn, each of which succeeds when run in this order or has an edited result."""
    kept: list[Turn] = []
    for turn in turns:
        if isinstance(turn, UserTurn | AssistantMessage):
            kept.append(turn)
        elif isinstance(turn, ToolCalls):
            for number, (call, shown) in enumerate(zip(turn.calls, turn.results, strict=True)):
                live = sandbox.run(call)
                if sandbox.toolset.is_external(call.name):  # it cannot be run again, so its result is written down
                    live = live if shown == PLACEHOLDER else shown
                if call.name in sandbox.toolset.apis and (shown.origin == "edited" or live.error is None):
                    result = shown if shown.origin == "edited" else live
                    kept.append(ToolCalls((call,), (result,), "" if number else turn.thought))
    while kept and isinstance(kept[-1], UserTurn):
        kept.pop()
    return kept
