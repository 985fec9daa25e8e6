"""Several `--apis` sources as one toolset."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import UserError

from ..sandbox import CustomSource, Toolset
from ..tool import Api

_LONGEST_PREFIX = 20


def merge_tools(toolsets: Sequence[Toolset]) -> tuple[dict[str, Api], CustomSource, dict[str, Any]]:
    """All the tools, their source and their tables. Each tool whose name is shared gets its source's as a prefix."""
    sources = [toolset.source for toolset in toolsets if toolset.source]
    uses = Counter(name for toolset in toolsets for name in toolset.apis)
    apis: dict[str, Api] = {}
    tables: dict[str, Any] = {}
    renamed = []
    for toolset, source, prefix in zip(toolsets, sources, _choose_prefixes(sources), strict=True):
        for name, api in toolset.apis.items():
            if uses[name] > 1:
                renamed.append(name := f"{prefix}_{name}")
                if name in uses:
                    raise UserError(f"A shared name in {source.name} would become {name}, which is taken too.")
                api = dataclasses.replace(api, tool=replace(api.tool, name=name))
            apis[name] = api
        if shared := tables.keys() & toolset.tables.keys():
            raise UserError(f"Two --apis files have {min(shared)} in their STATE. Rename it in {source.name}.")
        tables |= toolset.tables
    notes = [f"Tools that shared a name are called {', '.join(renamed)}."] if renamed else []
    return apis, _merge_sources(sources, notes), tables


def _choose_prefixes(sources: Sequence[CustomSource]) -> list[str]:
    """A file's name without its suffix, or the last word of a server's. Equal ones are numbered."""
    stems = [re.sub(r"\.[A-Za-z]+$", "", re.split(r"[\s/\\]+", source.name.rstrip("/"))[-1]) for source in sources]
    words = [re.sub(r"\W+", "_", stem, flags=re.ASCII)[:_LONGEST_PREFIX] or "apis" for stem in stems]
    return [f"{word}{number}" if words.count(word) > 1 else word for number, word in enumerate(words, 1)]


def _merge_sources(sources: Sequence[CustomSource], notes: list[str]) -> CustomSource:
    async def close() -> None:
        async with AsyncExitStack() as stack:
            for source in sources:
                if source.close:
                    stack.push_async_callback(source.close)

    listings = [dict(source.listing) for source in sources]
    folder = next((listing["folder"] for listing in listings if "folder" in listing), None)
    return CustomSource(
        ", ".join(source.name for source in sources),
        listing={"sources": listings, "folder": folder},
        notes=(*notes, *(note for source in sources for note in source.notes)),
        close=close,
        resets=[reset for source in sources for reset in source.resets],
        states=[state for source in sources for state in source.states],
        warnings=[warning for source in sources for warning in source.warnings],
    )
