"""`goldcall compare`."""

import pytest

from goldcall.dialogues import UserError
from support import shared
from support.stored import NO_ANSWER, goldcall, goldcall_json, sloppy, store_run

FEW = ("word-meaning", "early-flight-alarm", "split-the-bill", "play-a-song", "find-a-calculator")
"""They have 1, 2, 1, 2 and 2 calls."""


def row(result, metric="accuracy", group="all"):
    return next(each for each in result["differences"] if (each["group"], each["metric"]) == (group, metric))


def test_a_comparison_with_known_figures():
    store_run("a", dict.fromkeys(["word-meaning#1", "play-a-song#1", "play-a-song#3"], "No."), only=FEW)
    store_run("b", {"find-a-calculator#2": "[Nope()]"}, only=FEW, temperature=0.5)
    result = goldcall_json("compare", "a", "b")
    overall = row(result)
    assert [overall[key] for key in ("n", "dialogues", "a", "b", "difference")] == [8, 5, 5 / 8, 7 / 8, 2 / 8]
    assert overall["p"] == 6 / 8  # of the 8 ways to sign 1, 2 and 1, all but two sum to 2 or more in size
    assert row(result, group="level-2")["difference"] == -0.5
    assert [each["step"] for each in result["mended"]] == ["play-a-song#1", "play-a-song#3", "word-meaning#1"]
    assert [(each["step"], each["error_class"]) for each in result["broken"]] == [
        ("find-a-calculator#2", "invented_api")
    ]
    assert result["settings"] == {"temperature": [0, 0.5]}
    back = row(goldcall_json("compare", "b", "a"))
    assert (back["low"], back["high"], back["p"]) == (-overall["high"], -overall["low"], overall["p"])
    assert "25.0 points above A's, which chance could explain" in goldcall("compare", "a", "b").stdout


def test_only_what_both_answered_is_paired():
    store_run("a", {"play-a-song#1": NO_ANSWER, "word-meaning#1": "No."}, only=FEW)
    store_run("b", {"play-a-song#1": "No.", "play-a-song#3": "No."}, only=FEW[1:], model="gold")
    result = goldcall_json("compare", "a", "b")
    assert (row(result)["n"], row(result)["a"], row(result, "dialogue_accuracy")["n"]) == (6, 1, 3)
    assert [result[side]["left_out"]["accuracy"] for side in "ab"] == [1, 1]
    assert ([each["step"] for each in result["broken"]], result["mended"]) == (["play-a-song#3"], [])
    text = goldcall("compare", "a", "b").stdout
    assert all(part in text for part in ("INCOMPLETE", "gold (scripted)", "1 call only in A and 1 only in B"))


def test_repeats_are_averaged_within_a_step():
    store_run("a", only=FEW)
    store_run("b", {"word-meaning#1@2": "No.", "word-meaning#1@3": NO_ANSWER}, only=FEW, repeats=3)
    result = goldcall_json("compare", "a", "b")
    assert (row(result)["n"], row(result)["difference"]) == (8, -0.5 / 8)
    assert [(each["step"], each["b"]) for each in result["broken"]] == [("word-meaning#1@2", 0.5)]


def test_a_run_without_search_is_paired_call_for_call():
    store_run("a", {"find-a-calculator#1": "No."}, only=FEW)
    store_run("b", {"find-a-calculator#1": "No."}, only=FEW, search="off")
    result = goldcall_json("compare", "a", "b")
    assert (row(result)["n"], result["a"]["left_out"]["accuracy"], result["mended"]) == (7, 1, [])
    assert [each["api"] for each in result["broken"]] == ["Calculator"]


@pytest.mark.parametrize("case", ["teacher", "free", "original"])
@pytest.mark.slow
def test_on_complete_runs_each_side_is_the_runs_own_score(case):
    settings, rules = {"mode": case}, []
    if case == "original":
        settings, rules = {"suite": "api-bank", "data": str(shared("data/api-bank"))}, ["--rules", case]
    for seed, name in enumerate("ab"):
        store_run(name, sloppy(0.4, seed), limit=8, **settings)
    differences = goldcall_json("compare", "a", "b", *rules)["differences"]
    a, b = ({(s["group"], s["metric"]): s for s in goldcall_json("show", name, *rules)["scores"]} for name in "ab")
    # Unrequested writes add wrong calls to one side only, and `n` is then the mean of the two.
    expected = {key: (a[key]["value"], b[key]["value"], round((a[key]["n"] + b[key]["n"]) / 2)) for key in a | b}
    assert {(each["group"], each["metric"]): (each["a"], each["b"], each["n"]) for each in differences} == expected


def test_a_clear_gain_is_called_significant():
    store_run("a", lambda place, gold: "No.", limit=10)
    store_run("b", limit=10)
    assert row(goldcall_json("compare", "a", "b"))["p"] == pytest.approx(2 / 2**10, rel=1e-5)
    assert "is significant" in goldcall("compare", "a", "b").stdout


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mode": "free"}, "same --mode"),
        ({"suite": "own.yaml"}, "no step is in both"),
        ({"only": ("split-the-bill",)}, "no scored call in common"),
    ],
)
def test_runs_that_measure_different_things_are_refused(settings, message, tmp_path):
    turns = "[{user: Date please}, {call: GetToday}]"
    (tmp_path / "own.yaml").write_text(f"version: 1\ndialogues: [{{id: word-meaning, turns: {turns}}}]", "utf-8")
    store_run("a", only=("word-meaning",))
    store_run("b", **{"only": ("word-meaning",)} | settings)
    with pytest.raises(UserError, match=message):
        goldcall("compare", "a", "b")
