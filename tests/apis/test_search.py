import json
import re
import subprocess
import sys
from datetime import date
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace
from rank_bm25 import BM25Okapi

from goldcall.apis import (
    Api,
    Bm25Retriever,
    CosineSimilarity,
    EmbeddingRetriever,
    Sandbox,
    Toolset,
    builtin_toolset,
    describe_tool,
    tokenize_text,
    with_search,
)
from goldcall.apis.packs import builtin_apis
from goldcall.apis.search.api_search import SearchHit
from goldcall.apis.search.bm25 import Bm25Index
from goldcall.dialogues import SEARCH, Call, Tool, ToolCalls, UserError
from support import ROOT

MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
TOOLSETS = {name: builtin_toolset(name, {}, date(2024, 5, 1)) for name in ("assistant", "planner")}


def names(retriever, query):
    return [hit.name for hit in retriever.rank(query, 3)]


def search(toolset, keywords):
    return Sandbox(toolset).run(Call(SEARCH, {"keywords": keywords}))


def gold_queries(dialogues):
    turns = [
        turn
        for dialogue in dialogues
        for turn in dialogue.turns
        if isinstance(turn, ToolCalls) and turn.calls[0].name == SEARCH
    ]
    for turn in turns:
        found = turn.results[0].output
        yield turn.calls[0].arguments["keywords"], (found[-1] if isinstance(found, list) else found)["name"]


def paraphrases():
    lines = (ROOT / "tests" / "data" / "paraphrases.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


class Fixed:
    name = "fixed"

    def __init__(self, *found):
        self.found = found

    def rank(self, query, top):
        return [SearchHit(name, 1 / 3) for name in self.found][:top]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("AddAlarm", ["add", "alarm"]),
        ("DocumentQA HTTPServer get_user_ids", ["document", "qa", "http", "server", "get", "user", "id"]),
        ("The meetings were not booked.", ["meet", "not", "book"]),
        ("设置闹钟 at 7点", ["设置", "置闹", "闹钟", "7", "点"]),
        ("", []),
    ],
)
def test_tokenize_text(text, expected):
    assert tokenize_text(text) == expected


def test_the_index_gives_rank_bm25_s_own_scores():
    documents = [["every", *tokenize_text(" ".join(api.phrases))] for api in builtin_apis("assistant").values()]
    index, okapi = Bm25Index(documents), BM25Okapi(documents)
    for query in [["every"], ["alarm", "alarm", "unheard"], *documents]:
        expected = {number: score for number, score in enumerate(okapi.get_scores(query)) if score}
        best = index.best(query, len(documents))
        assert dict(best) == pytest.approx(expected)
        assert [score for _, score in best] == pytest.approx(sorted(expected.values(), reverse=True))


@pytest.mark.parametrize("count", [1, 2])
def test_a_match_scores_above_zero_among_very_few(count):
    [(number, score)] = Bm25Index([["otter", "swim"], ["lark", "swim"]][:count]).best(["otter"], 3)
    assert number == 0
    assert score > 0


def test_an_empty_index_finds_nothing():
    assert Bm25Index([]).best(["otter"], 3) == Bm25Index([[]]).best(["otter"], 3) == []


@pytest.mark.parametrize("query", ["", "xyzzy plugh", "what is the", "?!"])
def test_nonsense_finds_nothing_and_the_model_is_told_to_try_again(query):
    assert (
        "Try other words"
        in search(with_search(TOOLSETS["assistant"], Bm25Retriever(TOOLSETS["assistant"])), query).error
    )


@pytest.mark.parametrize("set_name", TOOLSETS)
def test_an_exact_name_wins(set_name):
    retriever = Bm25Retriever(TOOLSETS[set_name])
    for name in TOOLSETS[set_name].apis:
        for query in (name, f" {name.lower()} "):
            hits = retriever.rank(query, 3)
            assert [hit.name for hit in hits].count(name) == 1
            assert max(hits, key=lambda hit: hit.score).name == hits[0].name == name


@pytest.mark.parametrize(
    ("query", "name"),
    [("axe the huddle", "DeleteMeeting"), ("bump the huddle", "ModifyMeeting"), ("15 * 23", "Calculator")],
)
def test_words_that_no_api_uses_are_understood(query, name):
    assert names(Bm25Retriever(TOOLSETS["assistant"]), query)[0] == name


@pytest.mark.parametrize("set_name", TOOLSETS)
def test_a_bundled_tool_s_own_words_beat_the_thesaurus(set_name):
    retriever = Bm25Retriever(TOOLSETS[set_name])
    for name in TOOLSETS[set_name].apis:
        verb, *rest = re.findall("[A-Z]+[a-z]*", name)
        assert names(retriever, " ".join([verb, "my", *rest]).lower())[0] == name


def users_retriever(*tools):
    apis = {name: Api(Tool(name, description, {}), print) for name, description in tools}
    return Bm25Retriever(Toolset(apis, {}, date(2024, 5, 1)))


def test_the_thesaurus_does_not_merge_the_verbs_of_a_user_s_tools():
    verbs = ("create", "start", "delete", "stop", "abort", "disable", "get", "list", "move", "rename")
    retriever = users_retriever(*((f"{verb}_job", f"Will {verb} a job.") for verb in verbs))
    assert [names(retriever, f"{verb} the nightly job")[0] for verb in verbs] == [f"{verb}_job" for verb in verbs]


def test_a_user_s_tool_with_a_bundled_name_gets_no_synonyms_or_phrases():
    tool = TOOLSETS["assistant"].apis["DeleteMeeting"].tool
    retriever = users_retriever((tool.name, tool.description))
    assert (names(retriever, "axe the huddle"), names(retriever, "delete it")) == ([], ["DeleteMeeting"])


def test_an_api_is_found_by_the_keys_of_its_table():
    toolset = builtin_toolset("assistant", {"Symptom": {"hiccups": []}}, date(2024, 5, 1))
    assert set(names(Bm25Retriever(toolset), "hiccups")) == {"SymptomSearch", "EmergencyKnowledge"}


@pytest.mark.parametrize(
    ("found", "scores"),
    [
        (["Wiki", "Translate", "GetToday", "AddAlarm"], {"Wiki": 0.33, "Translate": 0.33, "GetToday": 0.33}),
        (["Wiki", "AddAlarm"], {"Wiki": 0.33, "AddAlarm": 0.33, "GetUserToken": None}),
        (["GetUserToken", "AddAlarm"], {"GetUserToken": 0.33, "AddAlarm": 0.33}),
    ],
)
def test_a_search_gives_three_hits_and_the_way_to_a_token(found, scores):
    output = search(with_search(TOOLSETS["assistant"], Fixed(*found)), "any").output
    assert [(hit["name"], hit.get("score")) for hit in output] == list(scores.items())


def test_a_new_retriever_keeps_the_search_s_description_and_never_finds_the_search():
    toolset = with_search(TOOLSETS["planner"], Fixed())
    worded = with_search(toolset, Fixed(), replace(toolset.apis[SEARCH].tool, description="Seek."))
    swapped = with_search(worded, Bm25Retriever(worded))
    assert swapped.apis[SEARCH].tool.description == "Seek."
    assert SEARCH not in [hit["name"] for hit in search(swapped, "ToolSearcher for flights").output]


def test_describe_shows_item_fields_and_what_is_optional():
    inputs = describe_tool(builtin_apis("assistant")["RecordHealthData"].tool)["input_parameters"]
    assert inputs["health_data"]["type"] == "list({name: str, value: str | float})"
    assert [name for name, field in inputs.items() if field.get("optional")] == ["health_data"]


def test_nothing_heavy_is_imported_before_the_first_query():
    code = (
        "import sys, datetime; from goldcall.apis import *;"
        "Bm25Retriever(builtin_toolset('planner', {}, datetime.date.min));"
        "print({'numpy', 'rank_bm25', 'sentence_transformers'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8").stdout == "set()\n"


@pytest.mark.parametrize("set_name", TOOLSETS)
def test_four_in_five_unseen_paraphrases_find_their_api(set_name):
    retriever = Bm25Retriever(TOOLSETS[set_name])
    found = [row["api"] in names(retriever, row["query"]) for row in paraphrases() if row["set"] == set_name]
    assert sum(found) / len(found) >= 0.8


@pytest.mark.parametrize(("level", "set_name", "least", "count"), [(2, "assistant", 40, 45), (3, "planner", 114, 114)])
def test_gold_queries_find_gold_s_api(toolsets, levels, level, set_name, least, count):
    retriever = Bm25Retriever(toolsets[set_name])
    found = [name in names(retriever, query) for query, name in gold_queries(levels[level])]
    assert len(found) == count
    assert sum(found) >= least


def test_embeddings_without_the_extra_say_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(UserError, match="needs the embeddings extra"):
        EmbeddingRetriever(TOOLSETS["planner"])


def test_an_encoder_is_given_only_text_that_its_tokenizer_takes(monkeypatch):
    def encode(texts, **_):
        return np.array([[1.0, 0.0] if b"restaurants" in text.encode() else [0.0, 1.0] for text in texts])

    monkeypatch.setattr(CosineSimilarity, "installed", lambda: True)
    monkeypatch.setattr("goldcall.apis.search.embeddings._load_encoder", lambda _: SimpleNamespace(encode=encode))
    assert names(EmbeddingRetriever(TOOLSETS["planner"]), "restaurants \ud800")[0] == "NearbyRestaurants"
    assert (CosineSimilarity()("restaurants \ud800", "restaurants"), CosineSimilarity()("restaurants", "otters")) == (
        1,
        0,
    )


@pytest.mark.slow
def test_embeddings_find_by_meaning_and_print_nothing(capfd):
    pytest.importorskip("sentence_transformers")
    assert names(EmbeddingRetriever(TOOLSETS["planner"], MINI_LM), "somewhere to eat")[0] == "NearbyRestaurants"
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
@pytest.mark.parametrize(("level", "set_name", "least"), [(2, "assistant", 40), (3, "planner", 114)])
def test_embeddings_find_gold_s_api(toolsets, levels, level, set_name, least):
    pytest.importorskip("sentence_transformers")
    retriever = EmbeddingRetriever(toolsets[set_name], MINI_LM)
    assert sum(name in names(retriever, query) for query, name in gold_queries(levels[level])) >= least


@pytest.mark.slow
def test_a_model_that_cannot_be_loaded_is_one_clear_line(tmp_path):
    pytest.importorskip("sentence_transformers")
    with pytest.raises(UserError, match=r"^The embedding model .* cannot be loaded: .+$"):
        EmbeddingRetriever(TOOLSETS["planner"], str(tmp_path)).rank("food", 3)
