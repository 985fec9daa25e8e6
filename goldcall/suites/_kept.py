"""A stored run of a user's own material, opened from what its listing keeps and not from today's dialogue files."""

import dataclasses
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from goldcall.apis import Sandbox, World, descriptions_of, is_server, world_of_descriptions
from goldcall.dialogues import SEARCH, Act, Dialogue, UserError, read_text

from ..settings import Settings
from ._own_apis import OWN_WORLD, equipped, named_world
from ._suite import Suite

KEPT = "kept"


class _Kept(msgspec.Struct):
    dialogues: list[Dialogue]
    note: str
    material: str
    described: dict[str, Any]
    """The worlds that need neither code nor a server."""


def keeping(suite: Suite) -> Suite:
    """The suite, with a listing from which `reopened` can make it again."""
    own = {name: world for name, world in suite.worlds.items() if world.own}
    if not own:
        return suite
    first, world = next(iter(own.items()))
    assert world.own
    listing = {**world.own.listing, "dialogues": [each.id for each in suite.dialogues]}
    if all(each.world in own for each in suite.dialogues):
        described = {name: descriptions_of(each) for name, each in own.items() if _is_described(each)}
        listing[KEPT] = msgspec.to_builtins(_Kept(list(suite.dialogues), suite.note, suite.material, described))
    return _with_listing(suite, first, listing)


def reopened(settings: Settings, listing: Mapping[str, Any]) -> Suite:
    kept = msgspec.convert(listing[KEPT], _Kept)
    worlds = {name: equipped(world_of_descriptions(each), settings) for name, each in kept.described.items()}
    if not worlds:
        world = named_world(None, replace(settings, apis=_found(settings.apis or "")))
        assert world
        worlds = {OWN_WORLD: world}
        for dialogue in kept.dialogues:
            _check_results(dialogue, world)
    suite = Suite(name=settings.suite, dialogues=kept.dialogues, worlds=worlds, note=kept.note, material=kept.material)
    return _with_listing(suite, next(iter(worlds)), listing)


def _with_listing(suite: Suite, name: str, listing: Mapping[str, Any]) -> Suite:
    world = suite.worlds[name]
    assert world.own
    world = dataclasses.replace(world, own=dataclasses.replace(world.own, listing=listing))
    return dataclasses.replace(suite, worlds={**suite.worlds, name: world})


def _is_described(world: World) -> bool:
    """Such a world has `live` for its cache and simulator. A Python file's or a server's has none."""
    return world.live is not None


def _found(apis: str) -> str:
    """Code is run only if it is named, so a file that has moved is taken from goldcall.toml and never guessed."""
    if is_server(apis) or Path(apis).is_file():
        return apis
    with suppress(UserError, tomllib.TOMLDecodeError):
        named = tomllib.loads(read_text(Path("goldcall.toml"))).get("apis")
        if isinstance(named, str) and not is_server(named) and Path(named).suffix == Path(apis).suffix:
            return named
    raise UserError(f'The run\'s APIs were in {apis}, which is gone. Give its new path in goldcall.toml: apis = "PATH"')


def _check_results(dialogue: Dialogue, world: World) -> None:
    """Scoring runs the user's code again. If that now does otherwise, the run's scores would shift unseen."""
    assert world.own
    sandbox, acts = Sandbox(world.at(dialogue.clock)), (turn for turn in dialogue.turns if isinstance(turn, Act))
    pairs = [pair for act in acts for pair in zip(act.calls, act.results, strict=True)]
    for call, result in pairs:
        now = sandbox.run(call)
        ran = result.origin == "sandbox" and call.name != SEARCH
        if call.name not in world.apis or (ran and (now.output, now.error) != (result.output, result.error)):
            change = "gives another result" if call.name in world.apis else "is gone"
            raise UserError(
                f"The APIs of {world.own.name} have changed since the run: in {dialogue.id}, {call.name} {change}. "
                "Its answers are safe, and it opens again once the file is as it was."
            )
