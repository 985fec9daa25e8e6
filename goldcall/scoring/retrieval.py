"""How well the retriever does on the gold queries, independently of any model."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from goldcall.apis import Retriever, Toolset
from goldcall.dialogues import Dialogue, SampleScore

from .gold import search_targets
from .stats import Scoreboard, ndcg

_DEPTH = 5
_CUTOFFS = (1, 3, _DEPTH)


def score_retrieval(
    dialogues: Sequence[Dialogue],
    toolsets: Mapping[str, Toolset],
    retrievers: Mapping[str, Retriever],
    query_of: Callable[[Dialogue], tuple[str, Collection[str]] | None],
) -> Scoreboard:
    """hit@k and NDCG, on gold's searches and on the queries for which the data names the relevant tools."""
    board = Scoreboard()
    for dialogue, rank in _gold_search_ranks(dialogues, toolsets, retrievers):
        scores = [SampleScore(f"hit@{top}", rank <= top) for top in _CUTOFFS]
        scores.append(SampleScore(f"ndcg@{_DEPTH}", 1 / math.log2(rank + 1)))
        board.add(dialogue.group, dialogue.id, scores, dialogue.tags)
    for dialogue in dialogues:
        text, relevant = query_of(dialogue) or ("", ())
        if relevant:
            ranked = [hit.name for hit in retrievers[dialogue.toolset].rank(text, _DEPTH)]
            for top in _CUTOFFS:
                found = any(name in relevant for name in ranked[:top])
                scores = [SampleScore(f"hit@{top}", found), SampleScore(f"ndcg@{top}", ndcg(ranked, relevant, top))]
                board.add(dialogue.group, dialogue.id, scores, dialogue.tags)
    return board


def count_gold_searches(
    dialogues: Sequence[Dialogue], toolsets: Mapping[str, Toolset], retrievers: Mapping[str, Retriever]
) -> tuple[str, int, int] | None:
    """The retriever, the number of gold's queries, and how many of those find their tool in the top three."""
    ranks = [rank for _, rank in _gold_search_ranks(dialogues, toolsets, retrievers)] if retrievers else []
    return (next(iter(retrievers.values())).name, len(ranks), sum(rank <= 3 for rank in ranks)) if ranks else None


def _gold_search_ranks(
    dialogues: Sequence[Dialogue], toolsets: Mapping[str, Toolset], retrievers: Mapping[str, Retriever]
) -> Iterator[tuple[Dialogue, float]]:
    """For each gold search, the rank of the tool that it seeks, from 1; infinite if that is not near the top."""
    for dialogue in dialogues:
        for index, wanted in search_targets(dialogue, toolsets[dialogue.toolset]).items():
            if wanted:
                query = str(dialogue.calls[index].arguments.get("keywords", ""))
                hits = retrievers[dialogue.toolset].rank(query, _DEPTH)
                yield dialogue, next((rank for rank, hit in enumerate(hits, 1) if hit.name == wanted[0]), math.inf)
