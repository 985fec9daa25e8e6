"""A user's dialogues, over their own APIs, the starter's or another suite's."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from goldcall.apis import Bm25, World, new_world, with_search
from goldcall.dialogues import STARTER, Dialogue, Entry, FileError, Scan, UserError, dialogue_files, read_json, scan

from ..settings import Settings
from ._gold import prepared
from ._modules import NAMES, method_module, module_of
from ._own_apis import (
    CHAT,
    OWN_WORLD,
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
    name: str, path: Path, settings: Settings, note: str = "", worlds: Mapping[str, World] | None = None
) -> Suite:
    """A file of dialogues, or a folder of them. Given `worlds` stand in place of the starter's."""
    own = settings.apis or definitions_beside(path)
    if own and not dialogue_files(path, apis_file(settings)):
        return load_apis_alone(settings, path)
    found = scan(path, apis_file(settings))
    entries, worlds = worlds_for(path, found.sound(), settings, worlds)
    dialogues = []
    for entry in entries:
        if _method(entry) != _method(entries[0]):
            raise FileError(entry.file, f"its method is not that of {entries[0].file.name}; a suite has one")
        dialogue, problems = prepared(entry, worlds)
        if problems:
            raise problems[0]
        dialogues.append(with_placeholders(dialogue, worlds[dialogue.world]))
    notes = [note, found.summary, placeholder_note(dialogues)]
    notes += dict.fromkeys(text for world in worlds.values() if world.own for text in world.own.notes)
    material = "" if name in NAMES else _material(found)
    note = " ".join(filter(None, notes))
    return Suite(name=name, dialogues=dialogues, worlds=worlds, note=note, material=material)


def load_apis_alone(settings: Settings, folder: Path | None = None) -> Suite:
    """A user's APIs before there are dialogues: an empty chat, from which `/save` makes the first."""
    world = named_world(folder, settings)
    assert world and world.own
    chat = Dialogue(CHAT, (), chat_offer(world), OWN_WORLD)
    name = settings.suite if folder else world.own.name
    return Suite(name=name, dialogues=[chat], worlds={OWN_WORLD: world}, note=" ".join(world.own.notes))


def worlds_for(
    path: Path, entries: Sequence[Entry], settings: Settings, given: Mapping[str, World] | None = None
) -> tuple[list[Entry], dict[str, World]]:
    """The entries, each placed in its world, and the worlds."""
    if world := named_world(path, settings):
        entries, worlds = placed_in(world, entries, bool(settings.apis)), {OWN_WORLD: world}
    else:
        if homeless := next((each for each in entries if each.dialogue.world == OWN_WORLD), None):
            raise homeless.error("it runs over APIs of your own, so give them with --apis")
        entries, worlds = logged_worlds(entries, settings)
        if not worlds or any(each.dialogue.world not in worlds for each in entries):
            worlds |= given or {each.stem: _world(each) for each in sorted((STARTER / "tables").glob("*.json"))}
    # The world `api-bank/assistant` is borrowed from that suite.
    if lenders := sorted({each.dialogue.world.partition("/")[0] for each in entries} & {*NAMES}):
        for lender in lenders:
            lent = module_of(lender).load(replace(settings, apis=None)).worlds
            worlds |= {f"{lender}/{key}": world for key, world in lent.items()}
    elif settings.data:
        cause = f"--data is for a public benchmark's files, and {settings.suite} is none."
        raise UserError(f"{cause} Did you mean --suite api-bank?")
    return entries, worlds


def method_of(path: Path, settings: Settings) -> str:
    """The method that a user's files ask for, if any."""
    files = dialogue_files(path, apis_file(settings)) if path.exists() else []
    return next((_method(entry) for file in files for entry in scan(file).entries), "")


def _method(entry: Entry) -> str:
    try:
        if entry.dialogue.method:
            method_module(entry.dialogue.method)
    except UserError as error:
        raise FileError(entry.file, f"method: {error}") from None
    return entry.dialogue.method.removesuffix("-style")


def _material(found: Scan) -> str:
    """Scores on what a model wrote must say so."""
    written = [entry.origin.startswith("model-written") for entry in found.entries]
    return "model-written" if all(written) else "partly model-written" if any(written) else ""


def _world(tables: Path) -> World:
    world = new_world(tables.stem, read_json(tables), _TODAY)
    return with_search(world, Bm25(world))
