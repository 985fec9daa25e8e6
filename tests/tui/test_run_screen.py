"""From a run's score to its causes, a trial, a proof and a comparison, on the screen and in the line shell."""

import asyncio
from pathlib import Path

import pytest
from click.testing import CliRunner

from goldcall.runs.batch import Batch
from goldcall.settings import Settings
from goldcall.store import Journal, bookmarks, journal_path, list_runs, read_header, run_names
from goldcall.tui.cli.main import cli
from goldcall.tui.session.runs import remember_position
from support.alarms import careful, careless, run_alarms, write_suite
from support.piloting import ALARM, piloting
from support.server import Server
from support.snapshots import check_snapshot


@pytest.fixture
def server():
    """With the run `first`, in which three alarms and one definition are wrong."""
    write_suite()
    with Server(careless) as server:
        asyncio.run(run_alarms("first", server, "alarm-1*", "word-*"))
        yield server


def run_shell(commands, run="first"):
    result = CliRunner().invoke(cli, ["--plain", "--open", run], input=commands)
    assert result.exit_code == 0, result.exception
    return result


def place(app):
    return app.session.episode.dialogue.id, app.session.cursor


async def test_a_run_opens_on_its_causes_and_a_step_is_debugged_and_left(server):
    async with piloting(opening=["/runs first"]) as app:
        await app.until("20.0% accuracy (")
        assert server.url in app.status
        app.app.show_message("")
        await app.settle()
        check_snapshot(app, "causes-80x24")
        await app.press("right", "down", "enter")
        assert place(app) == ("alarm-12", 0)
        assert len(app.session.sibling_branches) == 1
        await app.press("f8")
        assert "Failure 3 of 3 among" in app.status
        await app.press("escape")
        assert "2 of 3" in app.screen
        await app.press("slash", *"word", "enter")
        assert "1 wrong step " in app.screen
        assert "[/b] [note] ␛[2J" in app.screen
        await app.press("escape")
        await app.pilot.click("#sections", offset=(5, 2))
        await app.until("word-2#1")
        await app.pilot.double_click("#steps", offset=(3, 1))
        await app.settle()
        assert place(app) == ("word-2", 0)
    assert run_names() == ["first"]


@pytest.mark.slow
async def test_a_suggestion_is_tried_and_then_proved_on_other_dialogues(server):
    await run_alarms("second", server, "alarm-2*")
    server.handler, sent = careful, len(server.requests)
    async with piloting(opening=["/runs first"]) as app:
        await app.until("accuracy")
        instruction = app.session.overviews[0].section.suggestion.instruction
        await app.press("t")
        assert all(text in app.screen for text in ("3 fixed, 1 regressed", "1 of 1 right", "no fair test"))
        check_snapshot(app, "trial-80x24")
        await app.press("down", "enter")
        assert (place(app), app.statuses) == (("word-1", 0), ["no_call"])
        await app.press("escape")
        await app.press("p", wait=False)
        await app.until("all new")
        await app.press("down", "enter")
        await app.until("0.0% → 100.0%")
        assert "flatters" not in app.screen
        assert f"+{instruction}"[:30] in app.screen.replace("+ ", "+")
    [proof] = [run for run in list_runs() if run["run"].startswith("second+")]
    assert [dialogue.id for dialogue in read_header(journal_path(proof["run"])).inputs.dialogues] == [
        "alarm-21",
        "alarm-22",
    ]
    assert [instruction in str(request["messages"]) for request in server.requests[sent:]] == [True] * 6


async def test_two_runs_are_compared_with_both_answers_beside_gold(server):
    server.handler = careful
    await run_alarms("later", server, "alarm-1*", "word-*")
    async with piloting(opening=["/runs first"], size=(140, 40)) as app:
        await app.until("accuracy")
        await app.press("c", wait=False)
        await app.until("80.00%")
        await app.press("enter")
        assert "20.0% → 80.0%: +60.0 (95% interval" in app.screen
        [row] = [line for line in app.screen.splitlines() if line.count('time="2025-06-11') == 3]
        assert row.index("T07:00:00Z") < row.rindex(" 07:00:00")
        await app.press("down", "enter")
        assert place(app) == ("word-1", 0)
        await app.press("escape", "escape")
        assert "Causes" in app.screen


def test_the_line_shell_goes_from_a_cause_to_a_proof_and_pays_for_it_once(server):
    server.handler = careful
    result = run_shell("/prove first\n/causes\n/causes 1\n/debug alarm-13\n/fix 1\n/prove first\n/overview 2\n")
    assert result.stderr.count("Error") == 1
    assert "There is no edit to prove" in result.stderr
    expected = ("20.0% accuracy", "T07:00:00Z", "3 fixed, 1 regressed", "20.0% → 80.0%", "chosen on 5 of these")
    assert [text for text in expected if text not in result.stdout] == []
    sent = len(server.requests)
    again = run_shell("/fix 1\n/prove first\n")
    assert "20.0% → 80.0%" in again.stdout
    assert len(server.requests) == sent + 4  # only the trial


def test_an_edit_is_reverted(server):
    result = run_shell("/fix 1\n/revert\n/prove first\n/fix 9\n")
    assert "There is no edit to prove" in result.stderr
    assert "no number 9" in result.stderr


def test_failure_keeps_to_the_words_given_to_steps(server):
    out = run_shell("/steps alarm\n/failure\n/failure\n/failure\n/steps all\n/failure\n")
    assert "Failure 3 of 3 among “alarm”" in out.stdout
    assert "no later failure among “alarm”" in out.stderr
    assert "Failure 4 of 4." in out.stdout


def test_looking_through_a_run_makes_no_session_and_its_bookmark_follows_a_rename(server):
    out = run_shell("/failure\n/bookmark odd\n/fork\n/undo\n/rename best run\n/rename first best run\n/runs\n").stdout
    assert run_names() == ["best run"]
    assert "20.00%" in out
    assert "Note: odd" in run_shell("/bookmarks odd\n", "best run").stdout
    assert list_runs()[0]["summary"]["run"] == "best run"


def test_a_run_is_deleted_only_when_confirmed_and_not_in_use(server):
    live = journal_path("first").with_suffix(".live")
    live.touch()
    assert "write /delete first yes" in run_shell("/bookmark\n/delete first\n/delete firs yes\n").stdout
    with Journal(journal_path("first"), read_header(journal_path("first"))):
        assert run_shell("/delete first yes\n/rename other\n").stderr.count("Another process is writing") == 2
    assert (run_names(), len(bookmarks(str(Path("alarms.yaml").resolve())))) == (["first"], 1)
    assert "No stored run is open" in run_shell("/delete first yes\n/causes\n").stderr
    assert (run_names(), live.exists(), bookmarks(str(Path("alarms.yaml").resolve()))) == ([], False, [])


def test_a_rename_never_replaces_a_run(server):
    asyncio.run(run_alarms("second", server, "word-1"))
    errors = run_shell("/rename SECOND\n/rename ../up\n").stderr
    assert "already" in errors
    assert "cannot name a run" in errors
    assert sorted(run_names()) == ["first", "second"]


@pytest.mark.slow
async def test_a_session_reopens_at_its_step_with_its_format_and_its_run(server):
    async with piloting(opening=["/runs first"]) as app:
        await app.until("accuracy")
        await app.press("f8")
        await app.press("ctrl+t")
        await app.enter("/format json")
        left = app.session.episode
    remember_position(app.session)
    async with piloting(opening=[f"/runs {app.session.writer.name}"]) as app:
        await app.until("where you left it")
        session = app.session
        assert (session.episode, session.settings.format, session.browser.run.name) == (left, "json", "first")
        await app.press("f8")
        assert place(app) == ("alarm-13", 0)


@pytest.mark.slow
async def test_a_finished_batch_leads_to_its_causes_where_it_can_be_deleted(server):
    settings = {"suite": "alarms.yaml", "apis": "tools.py", "mode": "teacher", "only": ("alarm-11",)}
    async with piloting(server, **settings) as app:
        await app.enter("/batch fresh")
        assert "Run fresh" in app.screen
        await app.press("slash")
        await app.enter("delete fresh", wait=False)
        await app.until("cannot be undone")
        await app.press("down", "enter")
        assert app.status == "Deleted fresh."
    assert run_names() == ["first"]


def test_a_gold_call_that_a_free_run_never_made_is_named_and_shown_from_the_other_run():
    with Server(lambda body: "Final Answer: No.") as server:
        settings = Settings(model="test", api_base=server.url, mode="free", only=(ALARM,))
        asyncio.run(Batch("idle", settings).run())
    asyncio.run(Batch("right", Settings(model="gold", mode="free", only=(ALARM,))).run())
    result = run_shell("/compare right\n/overview AddAlarm\n/overview 1\n/debug AddAlarm\n", "idle")
    shown = result.stdout.partition("> /overview 1")[2]
    assert f"{ALARM} AddAlarm" in shown
    assert shown.count('time="2025-06-13') == 2
    assert "Error" not in result.stderr


def test_hiding_gold_hides_a_steps_cause(server):
    def show_step(first):
        return run_shell(f"{first}/failure\n/raw\n").stdout.rpartition("> /failure")[2]

    assert "Likely cause" in show_step("")
    assert "Likely cause" not in show_step("/hide\n")
