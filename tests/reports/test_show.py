"""`goldcall show` and `goldcall runs`."""

import shlex

import pytest

from goldcall.dialogues import Reply, UserError
from support import shared
from support.stored import NO_ANSWER, goldcall, goldcall_json, sloppy, store_run

FEW = ("word-meaning", "early-flight-alarm", "split-the-bill", "play-a-song", "find-a-calculator", "can-i-afford-it")
MISTAKES = {
    "word-meaning#1": ("no_call", "It is a smell.\x1b[2J"),
    "early-flight-alarm#1": ("missing_argument", "[GetUserToken(username='maya')]"),
    "early-flight-alarm#2": ("bad_format", "[AddAlarm(token='"),
    "split-the-bill#1": ("invented_api", "[Divide(a=159)]"),
    "play-a-song#1": ("wrong_api", "[GetToday()]"),
    "play-a-song#3": ("wrong_argument", "[PlayMusic(music_name='Jolene')]"),
    "find-a-calculator#1": ("failed_search", "[ToolSearcher(keywords='zzz')]"),
    "find-a-calculator#2": ("cut_off", Reply("[Calcul", cut_off=True)),
}


def score(summary, metric="accuracy", rules=None):
    return next(s for s in summary["scores"] if (s["group"], s["metric"], s.get("rules")) == ("all", metric, rules))


@pytest.fixture
def flawed():
    store_run("flawed", {place: answer for place, (_, answer) in MISTAKES.items()}, only=FEW)


def test_each_mistake_is_filed_under_its_class_and_gold_tool(flawed):
    shown = goldcall_json("show", "flawed")
    examples = {each["step"]: row["error_class"] for row in shown["analysis"]["classes"] for each in row["examples"]}
    assert examples == {place: error_class for place, (error_class, _) in MISTAKES.items()}
    apis = {row["api"]: (row["right"], row["n"], row["errors"]) for row in shown["analysis"]["apis"]}
    assert apis["PlayMusic"] == (0, 2, {"wrong_api": 1, "wrong_argument": 1})
    assert apis["GetUserToken"] == (1, 2, {"missing_argument": 1})
    assert "Divide" not in apis
    assert (shown["run"], shown["complete"], shown["steps"]["errored"]) == ("flawed", True, 0)


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_the_analysis_adds_up_to_the_summary(mode):
    store_run("r", sloppy(0.4), mode=mode, repeats=2, limit=5)
    shown = goldcall_json("show", "r")
    analysis, accuracy = shown["analysis"], score(shown)
    assert {row["error_class"]: row["count"] for row in analysis["classes"] if row["count"]} == shown["errors"] != {}
    assert all(row["meaning"] for row in analysis["classes"])
    assert sum(row["n"] for row in analysis["apis"]) == accuracy["n"]
    assert sum(row["right"] for row in analysis["apis"]) == round(accuracy["value"] * accuracy["n"])


def test_calls_that_a_free_run_never_reaches_are_accounted_for():
    store_run("r", lambda place, gold: "No.", mode="free", only=("lie-in-tomorrow",))
    apis = {row["api"]: (row["errors"], row["not_made"]) for row in goldcall_json("show", "r")["analysis"]["apis"]}
    assert apis == {"GetToday": ({"no_call": 1}, 0), "GetUserToken": ({}, 1), "ModifyAlarm": ({}, 1)}


def test_the_commands_that_show_suggests_work(flawed):
    lines = [line for line in goldcall("show", "flawed").stdout.splitlines() if line.startswith("One ")]
    assert len(lines) == 2
    for line in lines:
        assert "word-meaning#1" in goldcall(*shlex.split(line)[3:]).stdout


def test_a_step_shows_its_request_reply_gold_and_verdict(flawed):
    text = goldcall("show", "flawed", "--step", "word-meaning#1").stdout
    parts = ["What does the word petrichor mean?", "It is a smell.␛[2J", "[Dictionary(keyword='petrichor')]", "no_call"]
    assert sorted(parts, key=text.rindex) == parts
    assert goldcall_json("show", "flawed", "--step", "word-meaning#1")["reply"] == "It is a smell.\x1b[2J"
    listed = goldcall_json("show", "flawed", "--step", "play-a-song")
    assert [each["status"] for each in listed] == ["wrong", "unscored", "wrong", "unscored"]
    assert [each["step"] for each in goldcall_json("show", "flawed", "--api", "PlayMusic")] == [1, 3]


def test_steps_are_found_by_repeat_and_around_gaps():
    store_run("r", {"play-a-song#1@2": NO_ANSWER, "play-a-song#3@2": "No."}, only=("play-a-song",), repeats=2)
    places = ["play-a-song#1", "play-a-song#1@2", "play-a-song#3", "play-a-song#3@2"]
    statuses = [goldcall_json("show", "r", "--step", place)["status"] for place in places]
    assert statuses == ["right", "unanswered", "right", "wrong"]
    assert "fell" in goldcall("show", "r", "--error", "unanswered").stdout
    assert "INCOMPLETE" in goldcall("show", "r").stdout.splitlines()[0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--step", "word-meaning#0"], "its steps are 1 to 2"),
        (["--step", "word-meaning#3"], "its steps are 1 to 2"),
        (["--step", "word-meanin#1"], "Did you mean word-meaning"),
        (["--step", "word-meaning#1@2"], "no repeat 2"),
        (["--error", "nocall"], "Did you mean no_call"),
        (["--rules", "original"], "only for api-bank"),
    ],
)
def test_bad_input_is_explained(words, message):
    store_run("r", only=("word-meaning",))
    with pytest.raises(UserError, match=message):
        goldcall("show", "r", *words)


def test_a_run_is_scored_again_under_the_original_rules():
    # One dialogue has a list, which the original cannot read, and the other a call that it counts twice.
    part = {"suite": "api-bank", "data": str(shared("data/api-bank"))}
    part["only"] = ("AddMeeting-level-1-1", "BookHotel-level-3-2")
    store_run("bracket", {"BookHotel-level-3-2#2": "No."}, **part)
    store_run("react", {"BookHotel-level-3-2#2": "No."}, format="react", **part)
    both, original = goldcall_json("show", "bracket"), goldcall_json("show", "bracket", "--rules", "original")
    assert original["scores"] == [each for each in both["scores"] if each["rules"] == "original"]
    assert (both["errors"], original["errors"]["NO_API_CALL"]) == ({"no_call": 1}, 2)
    assert sum(row["n"] for row in original["analysis"]["apis"]) == score(original, rules="original")["n"]
    rewritten = goldcall_json("show", "react", "--rules", "original")
    assert score(rewritten, rules="original") == score(original, rules="original")
    assert ["rewritten" in " ".join(each["notes"]) for each in (original, rewritten)] == [False, True]
    corrected = goldcall_json("show", "bracket", "--rules", "corrected")
    assert corrected["scores"] == [each for each in both["scores"] if each["rules"] == "corrected"]


def test_the_original_rules_refuse_a_free_run():
    store_run("r", suite="api-bank", data=str(shared("data/api-bank")), limit=1, mode="free")
    with pytest.raises(UserError, match="r is free-running"):
        goldcall("show", "r", "--rules", "original")


def test_a_benchmark_folder_in_the_settings_file_does_not_hide_other_runs(tmp_path):
    store_run("r", limit=1)
    (tmp_path / "goldcall.toml").write_text('suite = "api-bank"\ndata = "elsewhere"\n', "utf-8")
    assert goldcall_json("show", "r")["suite"] == "starter"


def test_runs_fits_80_columns_and_cuts_nothing(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    name, model = "starter-Qwen2.5-72B-Instruct-20260101-120000-ab12", "together_ai/Qwen/Qwen2.5-72B-Instruct"
    store_run(name, model=model, limit=1)
    assert goldcall("--batch", "--model", "gold", "--limit", 1, "--run", "check").exit_code == 0
    listed = goldcall("runs").stdout
    assert all(word in listed for word in (name, model, "gold (scripted)", "100.00%"))
    assert max(map(len, listed.splitlines())) <= 80
