"""A user's dialogues, over their own APIs, the starter's or another suite's."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from goldcall.apis import Bm25Retriever, Toolset, builtin_toolset, with_search
from goldcall.dialogues import (
    STARTER,
    Dialogue,
    FileError,
    LoadedDialogue,
    LoadResult,
    UserError,
    dialogue_files,
    load_dialogues,
    read_json,
)

from ..settings import Settings
from ._gold import prepared
from ._modules import NAMES, method_module, module_of
from ._own_apis import (
    CHAT,
    CUSTOM_TOOLSET,
    apis_file,
    chat_offer,
    definitions_beside,
    logged_worlds,
    named_world,
    placed_in,
    placeholder_note,
    with_placeholders,
)
from ._suite import Suite

_TODAY = date(2025, 6, 10)


def load_files(
    name: str, path: Path, settings: Settings, note: str = "", toolsets: Mapping[str, Toolset] | None = None
) -> Suite:
    """A file of dialogues, or a folder of them. Given `toolsets` stand in place of the starter's."""
    own = settings.apis or definitions_beside(path)
    if own and not dialogue_files(path, apis_file(settings)):
        return load_apis_alone(settings, path)
    found = load_dialogues(path, apis_file(settings))
    entries, toolsets = worlds_for(path, found.entries_or_raise(), settings, toolsets)
    dialogues = []
    for entry in entries:
        if _method(entry) != _method(entries[0]):
            raise FileError(entry.file, f"its method is not that of {entries[0].file.name}; a suite has one")
        dialogue, problems = prepared(entry, toolsets)
        if problems:
            raise problems[0]
        dialogues.append(with_placeholders(dialogue, toolsets[dialogue.toolset]))
    notes = [note, found.summary, placeholder_note(dialogues)]
    notes += dict.fromkeys(text for toolset in toolsets.values() if toolset.source for text in toolset.source.notes)
    material = "" if name in NAMES else _material(found)
    note = " ".join(filter(None, notes))
    return Suite(name=name, dialogues=dialogues, toolsets=toolsets, note=note, material=material)


def load_apis_alone(settings: Settings, folder: Path | None = None) -> Suite:
    """A user's APIs before there are dialogues: an empty chat, from which `/save` makes the first."""
    toolset = named_world(folder, settings)
    assert toolset and toolset.source
    chat = Dialogue(CHAT, (), chat_offer(toolset), CUSTOM_TOOLSET)
    name = settings.suite if folder else toolset.source.name
    return Suite(name=name, dialogues=[chat], toolsets={CUSTOM_TOOLSET: toolset}, note=" ".join(toolset.source.notes))


def worlds_for(
    path: Path, entries: Sequence[LoadedDialogue], settings: Settings, given: Mapping[str, Toolset] | None = None
) -> tuple[list[LoadedDialogue], dict[str, Toolset]]:
    """The entries, each placed in its world, and the worlds."""
    if toolset := named_world(path, settings):
        entries, toolsets = placed_in(toolset, entries, bool(settings.apis)), {CUSTOM_TOOLSET: toolset}
    else:
        if homeless := next((each for each in entries if each.dialogue.toolset == CUSTOM_TOOLSET), None):
            raise homeless.error("it runs over APIs of your own, so give them with --apis")
        entries, toolsets = logged_worlds(entries, settings)
        if not toolsets or any(each.dialogue.toolset not in toolsets for each in entries):
            toolsets |= given or {each.stem: _world(each) for each in sorted((STARTER / "tables").glob("*.json"))}
    # The world `api-bank/assistant` is borrowed from that suite.
    if lenders := sorted({each.dialogue.toolset.partition("/")[0] for each in entries} & {*NAMES}):
        for lender in lenders:
            lent = module_of(lender).load(replace(settings, apis=None)).toolsets
            toolsets |= {f"{lender}/{key}": toolset for key, toolset in lent.items()}
    elif settings.data:
        cause = f"--data is for a public benchmark's files, and {settings.suite} is none."
        raise UserError(f"{cause} Did you mean --suite api-bank?")
    return entries, toolsets


def method_of(path: Path, settings: Settings) -> str:
    """The method that a user's files ask for, if any."""
    files = dialogue_files(path, apis_file(settings)) if path.exists() else []
    return next((_method(entry) for file in files for entry in load_dialogues(file).entries), "")


def _method(entry: LoadedDialogue) -> str:
    try:
        if entry.dialogue.method:
            method_module(entry.dialogue.method)
    except UserError as error:
        raise FileError(entry.file, f"method: {error}") from None
    return entry.dialogue.method.removesuffix("-style")


def _material(found: LoadResult) -> str:
    """Scores on what a model wrote must say so."""
    written = [entry.origin.startswith("model-written") for entry in found.entries]
    return "model-written" if all(written) else "partly model-written" if any(written) else ""


def _world(tables: Path) -> Toolset:
    toolset = builtin_toolset(tables.stem, read_json(tables), _TODAY)
    return with_search(toolset, Bm25Retriever(toolset))
