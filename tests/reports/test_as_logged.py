"""A run whose suite is gone or has changed is read as logged, and gives the same reports as before."""

import asyncio
import json
from pathlib import Path

import pytest

from goldcall.dialogues import UserError
from goldcall.runs import stored
from goldcall.runs.batch import Batch
from goldcall.settings import Settings
from goldcall.store import journal_path
from support import shared
from support.bfcl import GROUPS, write_data
from support.server import Fail
from support.stored import NO_ANSWER, goldcall, goldcall_json, sloppy, store_run
from support.toolbench import Cast, text_of, write_queries

NOTE = "Not re-scored"


@pytest.fixture
def lose_the_suite(monkeypatch):
    def gone(settings):
        raise UserError("It is gone.")

    return lambda: monkeypatch.setattr(stored, "open_dataset", gone)


def reports(*options):
    """Whether the runs were read as logged, on which all reports must agree, and the reports without that note."""
    exported, compared = goldcall_json("export", "a", *options), goldcall_json("compare", "a", "b", *options)
    noted = set()
    for part in (exported, compared["a"], compared["b"]):
        noted.add(NOTE in str(part["notes"]))
        part["notes"] = [note for note in part["notes"] if NOTE not in note]
    [as_logged] = noted
    row = exported["rows"][0]
    return as_logged, [exported, compared, goldcall("show", "a", "--step", row["dialogue"], *options).stdout]


def check(lose_the_suite, *options):
    rescored = reports(*options)
    lose_the_suite()
    assert (rescored[0], reports(*options)) == (False, (True, rescored[1]))


def with_a_gap(seed):
    gaps = iter([False, False, True])
    return lambda place, gold: NO_ANSWER if next(gaps, False) else sloppy(0.4, seed)(place, gold)


@pytest.mark.parametrize("mode", ["teacher", "free"])
@pytest.mark.parametrize(
    "suite", ["starter", *(pytest.param(f"{each}-style", marks=pytest.mark.slow) for each in ("multiapi", "ctooleval"))]
)
def test_a_bundled_suite(lose_the_suite, suite, mode):
    for seed, run in enumerate("ab"):
        store_run(run, with_a_gap(seed), suite=suite, mode=mode, limit=3 if suite == "starter" else 16, repeats=2)
    check(lose_the_suite)


def test_bfcl(lose_the_suite):
    data = str(write_data(Path("data")))
    for seed, run in enumerate("ab"):
        store_run(run, sloppy(0.5, seed), suite="bfcl", data=data, groups=GROUPS, format="json")
    check(lose_the_suite)


@pytest.mark.slow
def test_a_judged_run_with_a_query_that_the_judge_left(lose_the_suite):
    write_queries(3)
    with Cast(judge=lambda body: Fail(400) if "town 2?" in text_of(body) else "Verdict: Solved") as cast:
        for run, judges in (("a", [None, "judge"]), ("b", ["judge"])):
            for judge in judges:
                asyncio.run(cast.run(run, judge=judge))
    check(lose_the_suite)
    assert not goldcall_json("show", "a")["complete"]
    with pytest.raises(UserError, match=r"needs the run's suite itself.*It is gone"):
        goldcall("export", "a", "--to", "converted", "--out", "out")


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--rules", "corrected")])
def test_api_bank(lose_the_suite, options):
    for seed, run in enumerate("ab"):
        store_run(run, with_a_gap(seed), suite="api-bank", data=str(shared("data/api-bank")), format="paper", limit=40)
    predictions = goldcall("export", "a", "--to", "predictions").stdout
    check(lose_the_suite, *options)
    assert goldcall("export", "a", "--to", "predictions").stdout == predictions
    with pytest.raises(UserError, match="It is gone"):
        goldcall("show", "a", "--rules", "original")


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_scores_that_a_crash_lost_leave_the_run_incomplete_until_it_is_resumed(lose_the_suite, mode):
    def batch():
        return asyncio.run(Batch("r", Settings(model="gold", limit=2, mode=mode)).run()).to_json()

    whole, path = json.loads(json.dumps(batch())), journal_path("r")
    path.write_bytes(path.read_bytes()[:-9])
    lose_the_suite()
    shown = goldcall_json("export", "r")
    assert (shown["complete"], shown["rows"][-1]["reason"]) == (False, "Not scored yet.")
    assert "no logged scores, and are in no score: 1" in shown["notes"][1]
    assert next(each["n"] for each in shown["scores"] if (each["group"], each["metric"]) == ("all", "fabrication")) == 1
    batch()
    assert goldcall_json("show", "r")["scores"] == whole["scores"]
    journal = path.read_bytes()
    batch()
    assert path.read_bytes() == journal


def test_a_verdict_that_differs_today_is_counted_in_a_note():
    store_run("r", {"word-meaning#1": "No."}, only=("word-meaning",))
    path = journal_path("r")
    path.write_bytes(path.read_bytes().replace(b'"status":"wrong"', b'"status":"right"'))
    shown = goldcall_json("show", "r")
    assert (shown["errors"], "not the one stored with them: 1" in shown["notes"][-1]) == ({"no_call": 1}, True)


def test_a_setting_of_a_later_release_is_not_ignored():
    store_run("r", limit=1)
    path = journal_path("r")
    path.write_bytes(path.read_bytes().replace(b'"settings":{', b'"settings":{"strict":true,', 1))
    assert "a setting that this goldcall lacks: strict" in goldcall_json("show", "r")["notes"][0]
