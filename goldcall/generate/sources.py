"""Where a generation's APIs come from: the designer, the user, or the run that is aimed at."""

import asyncio
import dataclasses
import json
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

from goldcall.agent import public_url
from goldcall.apis import Api, Toolset, described_toolset, is_server, load_apis
from goldcall.dialogues import SEARCH, Tool, UserError

from ..reports.judged import open_judged
from ..suites import NAMES, Suite
from ..suites.multiapi import MultiApi
from .aiming import Aimed, weaknesses
from .ledger import Ledger
from .order import Order
from .topics import Designed, Own, Setting, Topics


@dataclass(frozen=True)
class Source:
    given: Topics | None = None
    """None where the first two agents are to invent the APIs."""
    settings: Mapping[str, Setting] = field(default_factory=dict)
    name: str | None = None
    """Of the user's APIs."""
    suite: Suite | None = None
    """That of the run aimed at."""
    options: tuple[str, ...] = ()
    """What the output must be opened with."""
    notes: tuple[str, ...] = ()

    @property
    def designed(self) -> bool:
        return self.given is None

    @property
    def real(self) -> bool:
        return any(setting.real for setting in self.settings.values())

    @property
    def live_toolset(self) -> Toolset | None:
        return next((setting.apis for setting in self.settings.values() if setting.apis.is_live), None)

    def topics(self, ledger: Ledger) -> Topics:
        return self.given or Designed(ledger.domains, ledger.tools, _described(self.definitions(ledger)))

    def definitions(self, ledger: Ledger) -> list[dict[str, Any]]:
        """What `apis.json` holds. With it and the recorded results, the output needs no code and no server."""
        if self.designed:
            return [_definition(tool) for tools in ledger.tools.values() for tool in tools]
        own = next((setting for setting in self.settings.values() if not setting.borrowed), None)
        return _definitions(own.apis.apis.values()) if own else []


async def open_source(order: Order, stack: AsyncExitStack) -> Source:
    if order.aim:
        return await _aimed(order, order.aim, stack)
    if not order.apis:
        return Source()
    setting, notes = await _own(await asyncio.to_thread(load_apis, order.apis), order, stack)
    assert setting.apis.source
    if order.levels == (3,) and len(setting.names) < 2:
        raise UserError(f"Level 3 takes two or more APIs, and {setting.apis.source.name} has one.")
    name = public_url(order.apis) if is_server(order.apis) and "://" in order.apis else setting.apis.source.name
    return Source(Own(setting.apis.source.name, setting), {"": setting}, name, notes=notes)


async def _own(toolset: Toolset, order: Order, stack: AsyncExitStack) -> tuple[Setting, tuple[str, ...]]:
    assert toolset.source
    if toolset.source.close:
        stack.push_async_callback(toolset.source.close)
    # `apis.json` has no place for search phrases, and a search must find its API there too.
    apis = {name: dataclasses.replace(api, phrases=()) for name, api in toolset.apis.items() if name != SEARCH}
    if not order.allow_live and (writing := [name for name, api in apis.items() if api.remote and api.writes]):
        listed = ", ".join(writing[:5]) + f" and {len(writing) - 5} more" * (len(writing) > 5)
        raise UserError(
            f"These APIs are live and may change something: {listed}. A generation calls them with values that a "
            "model makes up. Point them at a test system, and pass --allow-live."
        )
    for api in apis.values():
        if api.remote and api.remote.ready:
            await api.remote.ready()
    real = all(api.remote or not api.external for api in apis.values())
    note = f"{toolset.source.name} only describes its APIs, so there was no code to run."
    return Setting(dataclasses.replace(toolset, apis=apis), real), (*toolset.source.notes, *[note] * (not real))


async def _aimed(order: Order, run: str, stack: AsyncExitStack) -> Source:
    judged = await asyncio.to_thread(open_judged, run, None, order.data)
    suite = await asyncio.to_thread(judged.run.live_suite)
    found = await asyncio.to_thread(weaknesses, judged)
    toolsets = {name: suite.toolsets[name] for name in sorted({each.toolset for each in found})}
    options: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    if own := next((toolset for toolset in toolsets.values() if toolset.source), None):
        setting, notes = await _own(own, order, stack)
        settings = dict.fromkeys(toolsets, setting)
    elif all(toolset.tables for toolset in toolsets.values()) and not isinstance(
        suite, MultiApi
    ):  # whose APIs are stubs
        lender = f"{judged.run.settings.suite}/" if judged.run.settings.suite in NAMES else ""
        names = {name: name if "/" in name else f"{lender or 'starter/'}{name}" for name in toolsets}
        settings = {name: Setting(toolset, True, names[name]) for name, toolset in toolsets.items()}
        options = ("--data", data) if (data := order.data or judged.run.settings.data) else ()
    else:
        apis = {name: api for toolset in toolsets.values() for name, api in toolset.apis.items()}
        settings = dict.fromkeys(toolsets, _described(_definitions(apis.values())))
    aimed = f"Aimed at {found.total()} wrong calls of {run}, over {len({each.api for each in found})} APIs."
    caveat = f"They use the APIs of {suite.name}, so a model trained on them is no longer zero-shot there."
    return Source(Aimed(judged, found, settings), settings, None, suite, options, (aimed, caveat, *notes))


def _described(definitions: list[dict[str, Any]]) -> Setting:
    """Loaded as the output will be, so that its searches find what they find here."""
    toolset = described_toolset(json.loads(json.dumps(definitions)), "apis.json", lambda cause, *_: UserError(cause))
    return Setting(toolset, real=False)


def _definitions(apis: Iterable[Api]) -> list[dict[str, Any]]:
    return [_definition(api.tool, api.matching, api.writes) for api in apis if api.tool.name != SEARCH]


def _definition(tool: Tool, matching: Mapping[str, str] = {}, writes: bool = False) -> dict[str, Any]:
    properties = {
        name: schema | ({"x-match": matching[name]} if matching.get(name, "name") != "name" else {})
        for name, schema in tool.parameters.get("properties", {}).items()
    }
    function = {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters | {"properties": properties},
        "returns": {"type": "object", "properties": tool.returns},
    }
    return {"type": "function", "function": function | ({"x-writes": True} if writes else {})}
