"""How well the retriever does on gold's own queries, apart from any model."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from goldcall.dialogues import SEARCH, Dialogue

from ..scoring.gold import search_targets_of
from ..scoring.marks import SampleScore
from ..scoring.stats import Score, Scoreboard, ndcg
from ..suites import Suite
from .summary import Search

_DEPTH = 5


class _Query(NamedTuple):
    dialogue: Dialogue
    rank: float
    """Of gold's API, from 1; infinite if it is not near the top."""


def retrieval_scores(suite: Suite) -> list[Score]:
    board = Scoreboard()
    for dialogue, rank in _queries(suite):
        marks = [SampleScore(f"hit@{top}", rank <= top) for top in (1, 3, _DEPTH)]
        board.add(
            dialogue.group, dialogue.id, [*marks, SampleScore(f"ndcg@{_DEPTH}", 1 / math.log2(rank + 1))], dialogue.tags
        )
    for dialogue in suite.dialogues:
        text, relevant = suite.needs(dialogue) or ("", ())
        if relevant:
            ranked = [hit.name for hit in suite.retrievers[dialogue.toolset].rank(text, _DEPTH)]
            for top in (1, 3, _DEPTH):
                found = any(name in relevant for name in ranked[:top])
                marks = [SampleScore(f"hit@{top}", found), SampleScore(f"ndcg@{top}", ndcg(ranked, relevant, top))]
                board.add(dialogue.group, dialogue.id, marks, dialogue.tags)
    return board.scores(suite.groups)


def search_report(suite: Suite, errors: Mapping[str, int]) -> Search | None:
    found = gold_searches(suite)
    return found and with_misses(found, errors)


def gold_searches(suite: Suite) -> tuple[str, int, int] | None:
    """The retriever, the number of gold's queries, and how many of those find their API."""
    ranks = [query.rank for query in _queries(suite)] if suite.retrievers else []
    return (next(iter(suite.retrievers.values())).name, len(ranks), sum(rank <= 3 for rank in ranks)) if ranks else None


def with_misses(found: tuple[str, int, int], errors: Mapping[str, int]) -> Search:
    return Search(*found, errors.get("retriever_miss", 0), errors.get("failed_search", 0))


def _queries(suite: Suite) -> Iterator[_Query]:
    for dialogue in suite.dialogues:
        for index, call in enumerate(dialogue.calls):
            if call.name == SEARCH and (wanted := search_targets_of(dialogue, index)):
                ranked = suite.retrievers[dialogue.toolset].rank(str(call.arguments.get("keywords", "")), _DEPTH)
                yield _Query(
                    dialogue, next((at for at, hit in enumerate(ranked, 1) if hit.name == wanted[0]), math.inf)
                )
