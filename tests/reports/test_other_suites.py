"""`show`, `compare` and the exports, where the headline is not accuracy."""

import asyncio
import csv
import io
import json
from xml.etree import ElementTree

import pytest

from goldcall.dialogues import UserError
from goldcall.reports.export import EXPORTERS
from support.piloting import action
from support.server import Fail
from support.stored import goldcall, goldcall_json, sloppy, store_run
from support.toolbench import FORECAST, GIVE_UP, Cast, call_then_answer, text_of, town, write_queries


def judged_run(name, unsolved, judge="judge", **changes):
    def verdict(body):
        return f"Verdict: {'Unsolved' if f'town {unsolved}?' in text_of(body) else 'Solved'}"

    with Cast(**{"judge": verdict} | changes.pop("handlers", {})) as cast:
        asyncio.run(cast.run(name, judge=judge, **changes))


def exported(run, to):
    return goldcall("export", run, "--to", to).stdout


def results(run):
    cases = ElementTree.fromstring(exported(run, "junit")).iter("testcase")
    return {case.get("name"): [(each.tag, each.get("type")) for each in case] for case in cases}


@pytest.mark.parametrize("suite", ["multiapi-style", "ctooleval-style"])
@pytest.mark.parametrize("mode", ["teacher", "free"])
@pytest.mark.slow
def test_a_bundled_suite_is_labelled_everywhere_and_compared_as_it_is_scored(suite, mode):
    for run, model in (("a", "gold"), ("b", "gold")):
        goldcall("--batch", "--suite", suite, "--model", model, "--mode", mode, "--limit", 8, "--run", run)
    texts = [
        goldcall("show", "a").stdout,
        goldcall("compare", "a", "b").stdout,
        *(exported("a", to) for to in EXPORTERS),
    ]
    assert all("model-written" in text.replace("\\", "") for text in texts)
    scores = {
        (each["group"], each["metric"]): (each["value"], each["n"]) for each in goldcall_json("show", "a")["scores"]
    }
    paired = {(e["group"], e["metric"]): (e["a"], e["n"]) for e in goldcall_json("compare", "a", "b")["differences"]}
    assert paired == {key: each for key, each in scores.items() if each[1]}
    assert not any(tag == "failure" for each in results("a").values() for tag, _ in each)


@pytest.mark.slow
def test_many_groups_and_metrics_still_fit_80_columns():
    for seed, run in enumerate("ab"):
        store_run(run, sloppy(0.5, seed), suite="multiapi-style", limit=40)
    tables = goldcall("show", "a", "--all").stdout.partition("\ngroup ")[2].partition("Steps:")[0]
    assert max(map(len, tables.splitlines())) <= 80
    assert "concept_rouge_l" not in goldcall("compare", "a", "b").stdout
    assert "text-to-image             concept_rouge_l" in goldcall("compare", "a", "b", "--all").stdout


def test_a_query_that_the_judge_fails_is_reported_though_no_step_is_wrong():
    write_queries(3)
    judged_run("a", unsolved=2)
    rows = json.loads(exported("a", "json"))["dialogues"]
    failed = next(each["dialogue"] for each in rows if each["scores"]["sopr"] == 0)
    assert sorted(each["findings"]["labels"] for each in rows) == [["solved"] * 3] * 2 + [["unsolved"] * 3]
    assert "Dialogues below 100%: 1" in goldcall("show", "a").stdout
    assert "Dialogues below 100%" in exported("a", "markdown")
    assert "sopr 0.00%" in goldcall("show", "a", "--step", failed).stdout
    assert {name: each for name, each in results("a").items() if each} == {failed: [("failure", "sopr")]}
    assert exported("a", "html").count('data-status="unscored short"') == 1
    column = [row["score_sopr"] for row in csv.DictReader(io.StringIO(exported("a", "csv")))]
    assert sorted(column) == ["", "", "", "0.0", "1.0", "1.0"]

    judged_run("b", unsolved=3)
    result = goldcall_json("compare", "a", "b")
    assert (result["metric"], [each["step"] for each in result["mended"]], len(result["broken"])) == (
        "sopr",
        [failed],
        1,
    )
    assert "0% → 100%" in goldcall("compare", "a", "b", "--all").stdout
    judged_run("unjudged", unsolved=0, judge=None)
    with pytest.raises(UserError, match="both a --judge"):
        goldcall("compare", "a", "unjudged")


@pytest.mark.parametrize(("verdict", "result"), [(Fail(400), "error"), ("Hmm.", "skipped")])
@pytest.mark.slow
def test_a_query_without_a_judgement_neither_passes_nor_fails(verdict, result):
    write_queries(1)
    judged_run("a", unsolved=0, handlers={"judge": lambda _: verdict})
    assert [tag for each in results("a").values() for tag, _ in each] == [result]
    assert all(exported("a", to) for to in EXPORTERS)


def test_a_metric_with_more_samples_in_one_run_is_compared_as_each_run_scores_it():
    def again_for_town_1(body):
        again = town(body) == "1" and text_of(body).count("sunny") == 1
        return action(FORECAST, city="elsewhere") if again else call_then_answer(body)

    write_queries(2)
    judged_run("a", unsolved=0, judge=None)
    judged_run("b", unsolved=0, judge=None, handlers={"agent": again_for_town_1})

    def rate(rows):
        return next(each for each in rows if (each["group"], each["metric"]) == ("all", "cache_hit_rate"))

    paired = rate(goldcall_json("compare", "a", "b")["differences"])
    assert (paired["a"], paired["b"]) == (0, rate(goldcall_json("show", "b")["scores"])["value"]) == (0, 0.666667)


def test_a_teacher_forced_task_that_awaits_its_judge_is_listed_as_unanswered():
    store_run("r", suite="ctooleval-style", only=("move-to-chengdu",), judge="openai/test")
    assert [row["status"] for row in goldcall_json("export", "r")["rows"]] == ["right", "unscored", "unanswered"]


def test_the_page_says_that_abandoned_branches_are_not_listed():
    write_queries(1)
    first = iter([GIVE_UP])
    judged_run("a", unsolved=0, tries=2, handlers={"agent": lambda body: next(first, None) or call_then_answer(body)})
    assert "1 are on branches that the search abandoned" in exported("a", "html")
