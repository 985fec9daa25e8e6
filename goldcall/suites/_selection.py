"""Cutting a suite down to what the settings ask for."""

import dataclasses
from collections.abc import Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from goldcall.apis import Bm25Retriever, EmbeddingRetriever, Retriever, with_search
from goldcall.dialogues import SEARCH, Dialogue, ToolCalls, Turn, UserError, did_you_mean

from ..settings import Settings
from ._suite import Suite


def narrowed(suite: Suite, settings: Settings) -> Suite:
    suite = dataclasses.replace(suite, dialogues=_selected(suite, settings))
    if settings.search_model and settings.search != "embeddings":
        raise UserError("--search-model needs --search embeddings.")
    if settings.search == "off":
        toolsets = {
            name: dataclasses.replace(toolset, apis={key: api for key, api in toolset.apis.items() if key != SEARCH})
            for name, toolset in suite.toolsets.items()
        }
        return dataclasses.replace(suite, dialogues=[*map(_handed_over, suite.dialogues)], toolsets=toolsets)
    retrievers: dict[str, Retriever] = {name: Bm25Retriever(toolset) for name, toolset in suite.toolsets.items()}
    if settings.search == "embeddings":
        retrievers = {
            name: EmbeddingRetriever(toolset, settings.search_model) for name, toolset in suite.toolsets.items()
        }
        for name in {dialogue.toolset for dialogue in suite.dialogues}:
            retrievers[name].rank("load", 1)  # a model that cannot load must fail before any answer is paid for
    toolsets = {name: with_search(toolset, retrievers[name]) for name, toolset in suite.toolsets.items()}
    return dataclasses.replace(suite, toolsets=toolsets, retrievers=retrievers).offering(settings)


def _selected(suite: Suite, settings: Settings) -> Sequence[Dialogue]:
    dialogues = suite.dialogues
    for group in settings.groups:
        if group not in suite.groups:
            known = ", ".join(suite.groups) or "no groups"
            raise UserError(f"{suite.name} has no {group}; it has {known}.{did_you_mean(group, suite.groups)}")
    if settings.groups:
        dialogues = [each for each in dialogues if {each.group, *each.tags} & {*settings.groups}]
    for pattern in settings.only:
        if not any(_matches(each, pattern) for each in dialogues):
            hint = did_you_mean(pattern, (each.id for each in dialogues))
            raise UserError(f"No dialogue of {' and '.join(settings.groups) or suite.name} matches {pattern}.{hint}")
    if settings.only:
        dialogues = [each for each in dialogues if any(_matches(each, pattern) for pattern in settings.only)]
    if settings.limit and settings.limit < len(dialogues):
        scored = [each for each in dialogues if suite.scored(each)] or dialogues
        count = min(settings.limit, len(scored))
        dialogues = [scored[number * len(scored) // count] for number in range(count)]
    return dialogues


def _matches(dialogue: Dialogue, pattern: str) -> bool:
    return dialogue.id == pattern or fnmatchcase(dialogue.id, pattern.removesuffix(".jsonl"))


def _handed_over(dialogue: Dialogue) -> Dialogue:
    """The dialogue without its searches, and with the APIs that it calls on offer."""
    names = {*dialogue.tools, *(call.name for call in dialogue.calls)}
    if SEARCH not in names:
        return dialogue
    turns: list[Turn] = []
    begun = False  # whether a call of the present any-order group has been kept
    for turn in dialogue.turns:
        if isinstance(turn, ToolCalls):
            begun &= turn.unordered
            if turn.calls[0].name == SEARCH:
                continue
            turn, begun = replace(turn, unordered=begun), True
        turns.append(turn)
    offered = tuple(sorted(names - {SEARCH}))  # gold's order would be the plan
    return replace(dialogue, turns=tuple(turns), tools=offered)
