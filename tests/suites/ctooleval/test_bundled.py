"""The bundled tasks, their apps and their search."""

import json
from collections import Counter
from datetime import date, datetime
from difflib import SequenceMatcher
from statistics import fmean

import pytest

from goldcall.agent import BUILT_IN
from goldcall.apis import Sandbox, builtin_toolset
from goldcall.apis.packs import builtin_apis
from goldcall.dialogues import SEARCH, Call, Episode, ToolCalls, UserError
from goldcall.scoring.retrieval import score_retrieval
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.step import observe
from goldcall.suites.ctooleval.scorer import contains_value
from support import make_settings
from support.ctooleval import bundled, played, run_and_review, say, scores
from support.scripted import agent_for, format_named, suite_named

FULL = ("task_completion", "tool_matching", "tool_matching_by_name", "accuracy", "dialogue_accuracy", "rouge_l")


def of_kind(kind, suite=None):
    return [dialogue for dialogue in (suite or bundled()).dialogues if dialogue.group == kind]


def test_it_has_its_size_and_uses_every_api():
    suite, apis = bundled(), builtin_apis("chinese")
    assert Counter(dialogue.group for dialogue in suite.dialogues) == {
        "fixed": 35, "open-ended": 23, "real-time": 36, "operational": 33
    }  # fmt: skip
    assert (len(apis), len({api.tool.description.partition("：")[0] for api in apis.values()})) == (47, 9)
    assert {call.name for dialogue in suite.dialogues for call in dialogue.calls} == apis.keys()
    assert {(dialogue.group, *dialogue.tags) for dialogue in suite.dialogues} == {
        (dialogue.group, tools) for dialogue in suite.dialogues for tools in ("single-tool", "multi-tool")
    }


def test_the_chinese_apis_are_in_no_other_toolset():
    toolsets = [
        *suite_named("starter").dataset.toolsets.values(),
        *(builtin_toolset(n, {}, date.min) for n in ("assistant", "planner")),
    ]
    for toolset in toolsets:
        assert all(api.tool.description.isascii() for api in toolset.apis.values())
        assert "appliances" not in toolset.tables


@pytest.mark.parametrize(
    ("format", "mode", "clock"),
    [
        *((format, "free", "2025-06-10 09:30") for format in BUILT_IN),
        ("react", "teacher", "2025-06-10 09:30"),
        ("json", "free", "2028-02-27 23:59"),  # a Sunday before a leap day
        ("bracket", "free", "2029-12-31 00:00"),  # a frosty Monday before a new year
    ],
)
@pytest.mark.slow
async def test_gold_gets_a_perfect_score(format, mode, clock):
    suite = bundled(clock, judge="scripted")
    agent = agent_for(Settings(model="gold", format=format, mode=mode), suite)
    episodes = [await run_and_review(Episode(dialogue, mode), agent, suite) for dialogue in suite.dialogues]
    found = scores(suite, *episodes)
    assert {metric: found[metric] for metric in (*FULL, "fabrication")} == dict.fromkeys(FULL, 1) | {"fabrication": 0}
    assert {suite.scorer.outcome(episode).status for episode in episodes} == {"right"}


def test_each_fixed_value_is_in_golds_results_or_a_sum_of_them():
    def results(dialogue):
        outputs = [turn.results[0].output for turn in dialogue.turns if isinstance(turn, ToolCalls)]
        return json.dumps(outputs, ensure_ascii=False)

    unfounded = {
        dialogue.id: value
        for dialogue in of_kind("fixed")
        for value in dialogue.expects["values"]
        if not contains_value(results(dialogue), value)
    }
    assert unfounded == {"two-tickets": 75 + 45, "dim-sum-bill": 38 + 21}


@pytest.mark.slow
def test_to_repeat_the_query_completes_nothing():
    suite = bundled()
    episodes = [played(suite, dialogue.id, say(dialogue.turns[0].text)) for dialogue in suite.dialogues]
    assert [scores(suite, *episodes)[metric] for metric in ("task_completion", "tool_matching")] == [0, 0]


def test_an_answer_remembered_from_last_week_fails():
    suite = bundled("2025-06-17 09:30")
    episodes = [played(suite, old.id, say(old.turns[-1].text)) for old in of_kind("real-time")]
    assert scores(suite, *episodes)["task_completion"] <= 2 / 36  # a parcel has only six places to be


def test_relative_dates_follow_the_clock_that_the_model_is_told():
    def day(id_, clock):
        return bundled(clock).by_id[id_].calls[0].arguments["date"]

    tuesday, sunday = "2025-06-10 09:30", "2028-02-27 23:59"
    assert [day(id_, tuesday) for id_ in ("picnic-rain", "next-wednesday-low", "bill-last-sunday")] == [
        "2025-06-13", "2025-06-18", "2025-06-08"
    ]  # fmt: skip
    assert [day(id_, sunday) for id_ in ("picnic-rain", "next-wednesday-low")] == ["2028-03-01", "2028-03-01"]
    observation = observe(Episode(bundled().dialogues[0], "free"), bundled())
    for name in BUILT_IN:
        assert (
            format_named(name)
            .request(observation)
            .messages[0]["content"]
            .endswith("It is now Tuesday, 2025-06-10 09:30.")
        )


def test_the_clock_is_the_real_one_unless_given():
    assert abs((datetime.fromisoformat(bundled(None).dataset.clock) - datetime.now()).days) <= 1
    assert bundled("2025-6-1").dataset.clock == "2025-06-01 12:00"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"clock": "2025-02-30 10:00"}, "--clock must be a day and time"),
        ({"clock": "9999-12-31 10:00"}, "--clock must be a day and time"),
        ({"retrieve": 3, "search": "off"}, "cannot go with --search off"),
        ({"suite": "starter", "clock": "2025-06-10"}, "no use for --clock"),
        ({"suite": "starter", "retrieve": 3}, "no use for --retrieve"),
    ],
)
def test_settings_that_cannot_work_say_why(settings, message):
    with pytest.raises(UserError, match=message):
        open_suite(make_settings(**{"suite": "ctooleval-style"} | settings))


def test_a_query_is_given_the_top_hits_or_its_gold_apis():
    hits = tuple(
        hit.name for hit in bundled().dataset.retrievers["apps"].rank(bundled().by_id["cart-price"].turns[0].text, 5)
    )
    assert bundled().by_id["cart-price"].tools == hits
    assert bundled(retrieve=2).by_id["cart-price"].tools == hits[:2]
    assert bundled(search="off").by_id["cart-price"].tools == ("GetProductPrice", "ViewCart")
    assert SEARCH not in hits


def test_search_finds_the_apis_and_its_index_holds_no_query():
    suite = bundled()
    dataset = suite.dataset
    board = score_retrieval(dataset.dialogues, dataset.toolsets, dataset.retrievers, dataset.retrieval_query)
    found = {score.metric: score.value for score in board.scores(dataset.groups) if score.group == "all"}
    assert found["ndcg@5"] >= 0.8
    indexed = "\n".join(
        text for api in builtin_apis("chinese").values() for text in (api.tool.description, *api.phrases)
    )
    matcher, runs = SequenceMatcher(b=indexed, autojunk=False), []
    for dialogue in suite.dialogues:
        matcher.set_seq1(dialogue.turns[0].text)
        runs.append(matcher.find_longest_match().size)
    assert max(runs) <= 7
    assert fmean(runs) < 3.5


AWKWARD = [
    "",
    " ",
    "\ud800",
    "２０２５－０６－１１",
    "0001-01-01",
    "9999-12-31",
    "9" * 5000,
    -1,
    0,
    10**299,
    1e308,
    True,
    [],
]


def test_every_api_repeats_itself_and_survives_awkward_values():
    toolset = bundled().dataset.toolsets["apps"]
    before = json.dumps(dict(toolset.tables))
    for call in {call.name: call for dialogue in bundled().dialogues for call in dialogue.calls}.values():
        one, other = Sandbox(toolset), Sandbox(toolset)
        assert (one.run(call), one.state.edited) == (other.run(call), other.state.edited)
        assert bool(one.state.edited) == toolset.apis[call.name].writes
        for name in toolset.apis[call.name].tool.parameters["properties"]:
            for value in AWKWARD:
                sandbox = Sandbox(toolset)
                result = sandbox.run(Call(call.name, call.arguments | {name: value}))
                assert not (result.error and sandbox.state.edited)
                json.dumps([result.output, result.error, sandbox.state.edited], ensure_ascii=False).encode()
    assert json.dumps(dict(toolset.tables)) == before
