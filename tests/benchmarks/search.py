"""API Search on StableToolBench: its quality over the pooled APIs, and its speed among 16,000."""

import random
import time
from collections.abc import Callable
from statistics import fmean, median

from _rig import SHARED, Rig, Rows
from msgspec.structs import replace
from rank_bm25 import BM25Okapi

from goldcall.apis import Bm25Retriever, WebApiPool
from goldcall.apis.virtual.webapi import WebApi
from goldcall.scoring.stats import ndcg
from goldcall.suites.stabletoolbench.queries import GROUPS, Query, read_queries, unique_apis

_MANY = 16_000


def measure(rig: Rig) -> Rows:
    queries = read_queries(SHARED / "data" / "stabletoolbench")
    yield from _quality(queries)
    yield from _speed(queries, rig.rounds)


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
