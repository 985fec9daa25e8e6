"""What holds for each suite that is found, in each format."""

import pytest

from goldcall.agent import BUILT_IN, is_finished
from goldcall.dialogues import SEARCH, Episode, UserError
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.step import observe
from goldcall.suites import benchmarks
from support.scripted import agent_for, means, play_out, suite_named


def sample(suite):
    dialogues = everything(suite)
    return dialogues[:: len(dialogues) // 3 + 1]


def everything(suite):
    return [each for each in suite.dialogues if each.calls]


async def gold_marks(suite, dialogues, format, mode):
    agent = agent_for(Settings(model="gold", format=format, mode=mode), suite)
    episodes = [await play_out(Episode(each, mode), agent, suite) for each in dialogues]
    assert [each.verdict for episode in episodes for each in episode.attempts if each.verdict.status == "wrong"] == []
    return [mark for episode in episodes for mark in suite.scorer.task_scores(episode, agent.format)]


# tests/suites/bfcl runs BFCL's gold, of which four answers are invalid. StableToolBench has none. tau2 has no
# teacher forcing, and some of its tasks need a judge: tests/suites/tau2 runs its gold in each format.
@pytest.mark.parametrize("name", [each for each in benchmarks() if each not in ("bfcl", "stabletoolbench", "tau2")])
@pytest.mark.parametrize("mode", ["teacher", "free"])
@pytest.mark.parametrize(
    ("extent", "format", "search"),
    [
        (sample, "react", "bm25"),
        *(pytest.param(everything, each, "bm25", marks=pytest.mark.slow) for each in BUILT_IN),
        pytest.param(everything, "react", "off", marks=pytest.mark.slow),
    ],
)
async def test_gold_scores_full_marks(name, extent, mode, format, search):
    suite = suite_named(name, search)
    marks = await gold_marks(suite, extent(suite), format, mode)
    scores = means(marks, suite.info.rules)
    if suite.info.metric == "accuracy":
        assert scores.keys() >= {"accuracy", "dialogue_accuracy", *["end_state"] * (mode == "free")}
    of_the_retriever = ("ndcg", "gold_offered")
    assert {value for metric, value in scores.items() if not metric.startswith(of_the_retriever)} == {1}
    per_call = "function" if name == "multiapi" else "accuracy"  # its prompts have no gold arguments
    assert ("accuracy" in scores) == (name != "multiapi")
    assert scores.keys() - {*suite.info.leading} <= {*suite.scorer.metrics(suite.dialogues, mode), "call_accuracy"}
    counted = sum(mark.metric == per_call and mark.rules == suite.info.rules for mark in marks)
    assert counted == sum(len(dialogue.calls) + len(dialogue.no_calls) for dialogue in extent(suite))
    assert "rouge_l" in scores or name not in ("starter", "api-bank")


@pytest.mark.slow
async def test_gold_reaches_the_originals_ceiling_on_the_papers_prompts():
    suite = suite_named("api-bank")
    marks = await gold_marks(suite, everything(suite), "paper", "teacher")
    assert means(marks, "corrected") == {"accuracy": 1, "dialogue_accuracy": 1, "rouge_l": 1}
    original = [mark for mark in marks if (mark.metric, mark.rules) == ("accuracy", "original")]
    assert (len(original), sum(mark.ceiling for mark in original)) == (399 + 135 + 245, 347 + 95 + 235)
    assert all(mark.value <= mark.ceiling for mark in original)


@pytest.mark.parametrize("search", ["bm25", pytest.param("off", marks=pytest.mark.slow)])
def test_the_order_of_the_apis_on_offer_does_not_give_golds_away(search):
    suite = suite_named("api-bank", search)
    for episode in (Episode(dialogue, "free") for dialogue in suite.dialogues):
        offered = [] if is_finished(episode) else [tool.name for tool in observe(episode, suite).tools]
        assert offered == sorted(offered)
        assert search != "off" or SEARCH not in offered


def test_limit_takes_an_even_spread():
    ids = [each.id for each in suite_named("starter").dialogues]
    places = [ids.index(each.id) for each in open_suite(Settings(limit=4)).dialogues]
    assert places == [0, len(ids) // 4, len(ids) // 2, 3 * len(ids) // 4]


def test_limit_comes_after_the_other_choices():
    chosen = open_suite(Settings(groups=("level-3",), only=("*-in-*", "pay-gap"), limit=99)).dialogues
    assert [each.id for each in chosen] == ["weather-in-vienna", "lunch-in-rome", "pay-gap"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (Settings(suite="api_bank"), "Did you mean api-bank"),
        (Settings(suite="api-bank"), "goldcall data fetch api-bank"),
        (Settings(suite="api-bank", data="."), "not API-Bank's folder"),
        (Settings(groups=("level-4",)), "has no level-4"),
        (Settings(only=("pay-gaps",)), "Did you mean pay-gap"),
        (Settings(search_model="x"), "needs --search embeddings"),
    ],
)
def test_a_choice_that_selects_nothing_says_why(settings, message):
    with pytest.raises(UserError, match=message):
        open_suite(settings)
