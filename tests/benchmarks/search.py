"""API Search: on the bundled packs, tuned and plain; on StableToolBench's pooled APIs; and its speed among 16,000."""

import dataclasses
import json
import random
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, median

from _rig import SHARED, Rig, Rows
from msgspec.structs import replace
from rank_bm25 import BM25Okapi

from goldcall.agent import search_hits
from goldcall.apis import Bm25Retriever, Toolset, WebApiPool
from goldcall.apis.virtual.webapi import WebApi
from goldcall.dialogues import SEARCH, ToolCalls
from goldcall.scoring.stats import ndcg
from goldcall.selection import open_dataset
from goldcall.settings import Settings
from goldcall.suites.stabletoolbench.queries import GROUPS, Query, read_queries, unique_apis

_MANY = 16_000


def measure(rig: Rig) -> Rows:
    queries = read_queries(SHARED / "data" / "stabletoolbench")
    yield from _tuned_and_plain()
    yield from _quality(queries)
    yield from _speed(queries, rig.rounds)


def _tuned_and_plain() -> Rows:
    """With API-Bank's descriptions. A gold query's tool is the one that its recorded search found."""
    dataset = open_dataset(Settings(suite="api-bank", data=str(SHARED / "data" / "api-bank")))
    queries: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for dialogue in dataset.dialogues:
        for turn in dialogue.turns:
            if isinstance(turn, ToolCalls) and turn.calls[0].name == SEARCH:
                pair = turn.calls[0].arguments["keywords"], search_hits(turn.calls[0], turn.results[0])[-1]
                queries.setdefault((f"{dialogue.group} gold", dialogue.toolset), []).append(pair)
    for line in (Path(__file__).parents[1] / "data" / "paraphrases.jsonl").read_text("utf-8").splitlines():
        row = json.loads(line)
        queries.setdefault(("paraphrases", row["set"]), []).append((row["query"], row["api"]))
    for (kind, name), pairs in queries.items():
        for label, toolset in (("tuned", dataset.toolsets[name]), ("plain", _plain(dataset.toolsets[name]))):
            search = Bm25Retriever(toolset)
            found = [([hit.name for hit in search.rank(query, 3)], api) for query, api in pairs]
            counts = (sum(api in names[:top] for names, api in found) for top in (1, 3))
            yield f"first / top three of {len(pairs)}, {kind}, {name}, {label}", " / ".join(map(str, counts))


def _plain(toolset: Toolset) -> Toolset:
    """As a user's tools are searched: by name and description alone."""
    plain = {"bundled": False, "phrases": (), "search_table": None}
    return dataclasses.replace(
        toolset, apis={name: dataclasses.replace(api, **plain) for name, api in toolset.apis.items()}
    )


def _quality(queries: list[Query]) -> Rows:
    pool = WebApiPool(unique_apis(queries))
    search = Bm25Retriever(pool.toolset)
    found = [(query, [hit.name for hit in search.rank(query.text, 5)]) for query in queries]
    for group in (*GROUPS, "all"):
        mine = [(names, [*map(pool.name, query.relevant)]) for query, names in found if group in (query.group, "all")]
        means = (fmean(ndcg(names, relevant, depth) for names, relevant in mine) for depth in (1, 3, 5))
        yield f"NDCG@1, 3, 5 of {len(mine)} queries, {group}", "  ".join(f"{mean:.3f}" for mean in means)


def _speed(queries: list[Query], rounds: int) -> Rows:
    toolset = WebApiPool(_grown(unique_apis(queries))).toolset
    search, names, texts = Bm25Retriever(toolset), list(toolset.apis), [query.text for query in queries[::15]]
    yield f"indexing {len(names):,} APIs", f"{_seconds(lambda: search.rank('weather', 5)):.1f} s"
    okapi = BM25Okapi([search.document(api) for api in toolset.apis.values()])
    terms, gap = [search.query_terms(text) for text in texts], 0.0
    for text, words in zip(texts, terms, strict=True):
        hits = dict(search.rank(text, len(names)))
        gap = max(
            gap, *(abs(hits.get(name, 0) - due) for name, due in zip(names, okapi.get_scores(words), strict=True))
        )
    # Ours also reads the query and picks the best five. rank_bm25 is handed the terms, and only scores.
    ours = median(_seconds(lambda: [search.rank(text, 5) for text in texts]) for _ in range(rounds))
    theirs = median(_seconds(lambda: [okapi.get_scores(words) for words in terms]) for _ in range(rounds))
    each = f"{1000 * ours / len(texts):.2f} ms against {1000 * theirs / len(texts):.0f} ms"
    yield f"a query, against rank_bm25's get_scores ({len(texts)} queries)", f"{each}: {theirs / ours:.0f} times faster"
    yield "largest difference in any API's score", f"{gap:.1g}"


def _grown(apis: list[WebApi]) -> list[WebApi]:
    """The real APIs, then made-up ones that mix their names, descriptions and parameters."""
    pick = random.Random(0).choice
    made = (
        replace(pick(apis), tool=f"{pick(apis).tool} {number}", description=pick(apis).description)
        for number in range(_MANY - len(apis))
    )
    return [*apis, *made]


def _seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began
