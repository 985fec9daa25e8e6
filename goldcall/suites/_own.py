"""Dialogues in goldcall's own format, over the starter's APIs and data or another suite's."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from goldcall.apis import Bm25, Sandbox, World, dated, new_world, with_search
from goldcall.dialogues import STARTER, Act, Dialogue, FileError, UserError, did_you_mean, read_dialogues, read_json

from ..settings import Settings
from ._modules import NAMES, method_module, module_of
from ._suite import Suite

_TODAY = date(2025, 6, 10)


def load_files(
    name: str, path: Path, settings: Settings, note: str = "", worlds: Mapping[str, World] | None = None
) -> Suite:
    """A file of dialogues, or a folder of them. Given `worlds` stand in place of the starter's."""
    written = [(file, dialogue) for file in _files(path) for dialogue in read_dialogues(file)]
    worlds = dict(worlds or {each.stem: _world(each) for each in sorted((STARTER / "tables").glob("*.json"))})
    # The world `api-bank/assistant` is borrowed from that suite.
    if lenders := sorted({dialogue.world.partition("/")[0] for _, dialogue in written} & {*NAMES}):
        for lender in lenders:
            worlds |= {f"{lender}/{key}": world for key, world in module_of(lender).load(settings).worlds.items()}
    elif settings.data:
        raise UserError(f"--data is for a public benchmark's files, and {name} is none. Did you mean --suite api-bank?")
    dialogues: dict[str, Dialogue] = {}
    for file, dialogue in written:
        if dialogue.id in dialogues:
            raise FileError(file, f"another file has a dialogue called {dialogue.id} too")
        if _method(dialogue, file) != _method(written[0][1], written[0][0]):
            raise FileError(file, f"its method is not that of {written[0][0].name}; a suite has one")
        dialogues[dialogue.id] = _with_results(dialogue, worlds, file)
    if not dialogues:
        raise FileError(path, "no dialogues here; docs/dialogues.md describes the format")
    return Suite(name=name, dialogues=list(dialogues.values()), worlds=worlds, note=note)


def method_of(path: Path) -> str:
    """The method that a user's files ask for, if any."""
    files = _files(path) if path.exists() else []
    return next((_method(dialogue, file) for file in files for dialogue in read_dialogues(file)), "")


def _method(dialogue: Dialogue, file: Path) -> str:
    try:
        if dialogue.method:
            method_module(dialogue.method)
    except UserError as error:
        raise FileError(file, f"method: {error}") from None
    return dialogue.method.removesuffix("-style")


def _files(path: Path) -> list[Path]:
    return sorted([*path.glob("*.yaml"), *path.glob("*.yml")]) if path.is_dir() else [path]


def _world(tables: Path) -> World:
    world = new_world(tables.stem, read_json(tables), _TODAY)
    return with_search(world, Bm25(world))


def _with_results(dialogue: Dialogue, worlds: Mapping[str, World], file: Path) -> Dialogue:
    """Run the gold calls for the results that the file leaves out."""
    if dialogue.world not in worlds:
        raise FileError(file, f"{dialogue.id}: world must be {' or '.join(worlds)}, not {dialogue.world}")
    sandbox = Sandbox(worlds[dialogue.world].at(dialogue.clock))
    dialogue = dated(dialogue, sandbox.world)
    for name in (*dialogue.tools, *(call.name for call in dialogue.calls)):
        if name not in sandbox.world.apis:
            raise FileError(file, f"{dialogue.id}: there is no API {name}.{did_you_mean(name, sandbox.world.apis)}")
    turns = []
    for turn in dialogue.turns:
        if isinstance(turn, Act):
            live = tuple(sandbox.run(call) for call in turn.calls)
            if not turn.results and live[0].error:
                cause = f"the gold call to {turn.calls[0].name} fails ({live[0].error}); if it should, give it `error:`"
                raise FileError(file, f"{dialogue.id}: {cause}")
            turn = replace(turn, results=turn.results or live)
        turns.append(turn)
    return replace(dialogue, turns=tuple(turns))
