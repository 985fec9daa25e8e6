"""The tools that each gold search is meant to find, and how well the retriever finds them, with no model."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from goldcall.agent import call_results, search_hits
from goldcall.apis import Retriever, Toolset
from goldcall.dialogues import SEARCH, Call, Dialogue, SampleScore, ToolResult

from .stats import Scoreboard, ndcg

_DEPTH = 5
_CUTOFFS = (1, 3, _DEPTH)


def search_targets(dialogue: Dialogue, toolset: Toolset) -> dict[int, list[str]]:
    """The targets of each gold search, by its index: the tool that it found, and the tool that gold calls next.

    A login tool is returned with every hit that needs it, so it counts only where gold looked for nothing else.
    An earlier search's target does not count either, or one query would pass for two searches in a row.
    """
    executed = call_results(dialogue.turns)
    used_after: dict[int, list[str]] = {}
    used: list[str] = []
    for index, (call, _) in reversed([*enumerate(executed)]):
        if call.name == SEARCH:
            used_after[index] = used
        else:
            used = list(dict.fromkeys([call.name, *used]))
    targets: dict[int, list[str]] = {}
    earlier: set[str] = set()
    logins = {name for name, api in toolset.apis.items() if api.provides} if used_after else set()
    for index, used in sorted(used_after.items()):
        not_yet_found = [name for name in used if name not in earlier] or used
        targets[index] = _pick_targets(*executed[index], not_yet_found, logins)
        earlier.update(name for name in targets[index][:1] if name in used)
    return targets


def _pick_targets(search: Call, result: ToolResult, used: list[str], logins: set[str]) -> list[str]:
    def drop_logins(names: list[str]) -> list[str]:
        return [name for name in names if name not in logins]

    shown = search_hits(search, result)
    found = drop_logins([name for name in shown if name in used])  # the best hit that gold goes on to call
    if result.origin == "recorded":  # recorded searches list the login tool first, and then one hit, called or not
        found = found or drop_logins(shown) or shown
    elif shown and shown[0] in logins and shown[0] in used:
        found = shown
    return list(dict.fromkeys(found[:1] + drop_logins(used)[:1])) or shown[:1]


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
