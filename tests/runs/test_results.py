"""Repeats, grids, the gate, progress and the options themselves."""

import os
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from goldcall.dialogues import FileError
from goldcall.runs.stored import StoredRun
from support.batching import LIMIT, WRONG, prompt
from support.server import Fail

GOLD = ("--batch", "--limit", LIMIT, "--model", "gold")


@pytest.mark.parametrize("mode", ["teacher", pytest.param("free", marks=pytest.mark.slow)])
def test_pass_at_k_wants_one_right_repeat_and_pass_hat_k_all(batch, server, script, mode):
    asked = Counter()

    def wrong_the_first_time(body):
        asked[prompt(body)] += 1
        first_step = body == server.requests[0]
        return WRONG if first_step and asked[prompt(body)] == 1 else script.gold(body)

    server.handler = wrong_the_first_time
    ran = batch("--repeats", 3, "--concurrency", 1, "--temperature", 1, "--mode", mode)
    calls = ran.score("pass@3")["n"]
    missed = round(3 * calls * (1 - ran.score("accuracy")["value"]))
    assert (ran.score("accuracy")["n"], missed > 0) == (3 * calls, True)
    assert ran.score("pass@3")["value"] == ran.score("dialogue_pass@3")["value"] == 1
    assert ran.score("pass^3")["value"] == pytest.approx(1 - missed / calls, abs=1e-6)
    assert ran.score("dialogue_pass^3")["value"] == pytest.approx(1 - 1 / LIMIT, abs=1e-6)
    assert "refuse or ignore" not in ran.out + ran.err


@pytest.mark.slow
def test_repeats_that_agree_do_not_narrow_the_interval_of_pass_at_k(batch):
    once, thrice = batch(), batch("--repeats", 3)
    expected = once.score("accuracy")
    for metric in ("pass@3", "pass^3"):
        assert thrice.score(metric) == expected | {"metric": metric}
    assert "refuse or ignore" in thrice.err
    assert any("refuse or ignore" in note for note in thrice.json["notes"])


@pytest.mark.slow
def test_a_dialogue_that_lacks_a_repeat_stays_out_of_pass_at_k_and_comes_last(batch, server, script):
    first = iter([Fail(400, "No")])
    server.handler = lambda body: next(first, None) or script.gold(body)
    assert batch("--run", "r", "--repeats", 2).score("dialogue_pass^2")["n"] == LIMIT - 1
    lacking = [len(each.dialogue.steps) - len(each.attempts) for each in StoredRun("r").episodes()]
    assert lacking == [0] * (2 * LIMIT - 1) + [1]


@pytest.mark.slow
def test_a_grid_is_its_runs_and_resumes_as_one(goldcall, batch, server, script, clean):
    options = ("--run", "g", "--model", "gold", "--format", "react", "--format", "json")
    grid = batch(*options).json
    assert [run["run"] for run in grid["runs"]] == ["g.test.react", "g.test.json", "g.gold.react", "g.gold.json"]
    assert grid["runs"][0]["scores"] == clean()["scores"]
    table = goldcall("--batch", "--limit", LIMIT, "--model", "test", "--api-base", server.url, *options)
    assert table.out.count("gold (scripted)") == 2
    assert len(server.requests) == 2 * script.steps


def test_a_grid_labels_its_constrained_runs(goldcall):
    ran = goldcall("--batch", "--limit", 1, "--model", "gold", "--constrain", "--format", "react", "--format", "json")
    assert ran.out.count("(constrained)") == 2


def test_a_grid_is_checked_before_anything_is_paid_for(batch, server):
    ran = batch("--format", "react", "--format", "jsno")
    assert (ran.status, "Did you mean json?" in ran.err, server.requests) == (2, True, [])


@pytest.mark.slow
def test_names_that_look_alike_get_runs_of_their_own(batch):
    models = ["a/b", "a+b", "a:b", "A/b", "x" * 200, "x" * 201]
    grid = batch("--limit", 1, *(word for model in models for word in ("--model", model))).json
    assert len({run["run"].lower() for run in grid["runs"]}) == len(models) + 1


def test_fail_under_gates_on_accuracy(batch):
    accuracy = batch("--run", "r").score("accuracy")["value"]
    assert batch("--run", "r", "--fail-under", accuracy).status == 0
    below = batch("--run", "r", "--fail-under", accuracy + 0.001)
    assert (below.status, below.json["complete"], "below --fail-under" in below.err) == (1, True, True)
    assert batch("--model", "gold", "--fail-under", 1).status == 1


def test_progress_without_a_terminal_is_plain_lines(batch, script):
    lines = batch("--price", "1,1", "--run", "r").err.splitlines()
    assert lines[-1].startswith(f"100%  {script.steps}/{script.steps} steps, accuracy ")
    assert "$0.0" in lines[-1]
    assert lines[-2].endswith(" left")
    assert "\x1b" not in "".join(lines)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_and_its_cursor_back():
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "goldcall", *map(str, GOLD)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    assert b"accuracy 100.0% (scripted)" in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")


def test_goldcall_toml_sets_a_batch_and_the_command_line_wins(goldcall):
    Path("goldcall.toml").write_text(
        'model = "gold"\nformat = ["react", "json"]\nlimit = 1\nprice = "1,2"\ncache = true', encoding="ascii"
    )
    assert len(goldcall("--batch", "--json").json["runs"]) == 2
    assert goldcall("--batch", "--json", "--format", "bracket", "--no-cache").json["format"] == "bracket"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((*GOLD, "--max-cost", "nan"), "finite"),
        ((*GOLD, "--fail-under", "nan"), "finite"),
        ((*GOLD, "--fail-under", 80), "--fail-under"),
        ((*GOLD, "--timeout", 0), "--timeout"),
        ((*GOLD, "--repeats", 0), "--repeats"),
        ((*GOLD, "--repeats", 1001), "<=1000"),
        ((*GOLD, "--run", "Con.1"), "Windows"),
        ((*GOLD, "--run", "闹" * 100), "cannot name a run"),
        ((*GOLD, "--price", "1"), "two prices"),
        ((*GOLD, "--price", "1,-1"), "two prices"),
        ((*GOLD, "--run", "../r"), "cannot name a run"),
        ((*GOLD, "--plain"), "cannot go with --batch"),
        (("--batch", "--model", "local", "--scheduler", "local"), "--api-base"),
        (("--repeats", 2), "needs --batch"),
        (("--model", "gold", "--model", "local"), "needs --batch"),
    ],
)
def test_bad_options_get_one_message(goldcall, options, words):
    ran = goldcall(*options)
    assert (ran.status, ran.out, words in ran.err) == (2, "", True)


def test_a_missing_extra_names_the_install_command(batch, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    ran = batch("--scheduler", "local")
    assert (ran.status, "needs the dask extra" in ran.err) == (2, True)


def test_an_error_after_the_last_step_is_reported_beside_the_scores(batch, monkeypatch):
    def fail(_):
        raise FileError("apis.recording.json", "cannot write: No space left on device")

    monkeypatch.setattr("goldcall.runs.live.BatchLiveCalls.record", fail)
    ran = batch("--run", "r")
    assert (ran.status, ran.json["complete"]) == (3, True)
    assert "apis.recording.json: cannot write" in ran.err


def test_taking_a_summary_changes_nothing(batch, server):
    server.handler = lambda _: "Final Answer: Hello." if len(server.requests) == 1 else Fail(400)
    batch("--run", "r", "--concurrency", 1)
    run = StoredRun("r")
    state = run.new_state().load(run.path)
    assert state.incomplete()
    assert state.summary("r") == state.summary("r")
