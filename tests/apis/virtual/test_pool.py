"""Search over StableToolBench's pooled APIs."""

from statistics import fmean

import pytest

from goldcall.apis import Bm25Retriever, WebApiPool
from goldcall.apis.search.bm25 import Bm25Index
from goldcall.apis.virtual.webapi import WebApi
from goldcall.scoring.stats import ndcg
from goldcall.suites.stabletoolbench.queries import read_queries, unique_apis
from support import shared


@pytest.mark.slow
def test_the_shared_search_finds_the_relevant_apis():
    queries = read_queries(shared("data/stabletoolbench"))
    pool = WebApiPool(unique_apis(queries))
    search = Bm25Retriever(pool.toolset)
    found = [[hit.name for hit in search.rank(query.text, 5)] for query in queries]
    assert len(pool.toolset.apis) == 2490
    assert fmean(ndcg(names, [*map(pool.name, q.relevant)], 5) for names, q in zip(found, queries, strict=True)) >= 0.64


def test_apis_that_share_a_function_name_are_told_apart():
    apis = [WebApi(category, "t" * 70, "Find") for category in ("A", "B", "C", "A")]
    pool = WebApiPool(apis)
    assert [pool.name(api) for api in apis] == ["t" * 64, "v2_" + "t" * 61, "v3_" + "t" * 61, "t" * 64]
    assert len(Bm25Retriever(pool.toolset).rank("t" * 70, 5)) == 3
    assert [api.tool.name for api in pool.toolset.apis.values()] == list(pool.apis)


def test_ties_at_the_last_place_keep_their_order():
    index = Bm25Index([["otter", "swim"]] * 40 + [["otter", "otter"]] + [["lark", "sing"]] * 60)
    assert [number for number, _ in index.best(["otter"], 4)] == [40, 0, 1, 2]
