"""The stepping screen: its layout, focus, mouse and header, and keys that are typed ahead."""

import asyncio
import threading

import pytest
from rich.cells import cell_len
from rich.console import Console
from textual import events

from goldcall.runs.batch import Batch
from goldcall.settings import Settings
from goldcall.store import journal_path
from goldcall.tui.app.dialogs import READING_SECONDS
from goldcall.tui.session.frontend import Choice, filter_choices
from goldcall.tui.session.session import Session
from goldcall.tui.session.trials import run_trial
from goldcall.tui.views.code import WrappedCode
from goldcall.tui.views.text import code_text
from support.piloting import ALARM, action, piloting
from support.server import Server, in_turn
from support.snapshots import check_snapshot

FEW = ("word-meaning", ALARM, "wake-for-the-ferry")
LOOK_UP = action("Dictionary", keyword="petrichor")


async def type_at_once(app, *keys, wait=True):
    """As a terminal delivers fast typing. Pilot would let the app settle after each key."""
    for key in keys:
        app.app.post_message(events.Key("slash" if key == "/" else key, key if len(key) == 1 else None))
    await app.settle(wait)


async def click(app, text):
    y, row = next((y, row) for y, row in enumerate(app.screen.splitlines()) if text in row)
    await app.pilot.click(offset=(cell_len(row[: row.index(text)]), y))
    await app.settle(wait=False)


def header(app):
    return "\n".join(app.screen.splitlines()[:2])


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_the_layout(size):
    async with piloting(only=FEW, size=size) as app:
        await type_at_once(app, "ctrl+r")
        await type_at_once(app, "ctrl+n", "ctrl+r")
        await type_at_once(app, "up", "up")
        check_snapshot(app, f"stepping-{size[0]}x{size[1]}")


async def test_help_opens_with_the_legend_and_a_picker_on_the_present_choice():
    async with piloting(only=FEW, format="json") as app:
        await app.press("f1")
        assert all(term in app.screen for term in ("Legend", "✓ right", "gold ", "teacher-forced", "free-running"))
        await app.press("escape", "f5", wait=False)
        assert "▸  json (current)" in app.screen
        await app.press("escape", "ctrl+o", wait=False)
        check_snapshot(app, "picker-80x24")


async def test_text_typed_straight_after_a_dialogs_key_never_reaches_the_model():
    with Server(in_turn(LOOK_UP)) as server:
        async with piloting(server, only=FEW) as app:
            await type_at_once(app, "ctrl+o", *"ferry", "enter", "f5", *"brack", "enter", *"hi")
            assert (app.session.episode.dialogue.id, app.session.agent.format.name) == (FEW[2], "bracket")
            assert app.app.focused.value == "hi"
            await type_at_once(app, "escape", "f9", *"wrong", "enter")
            assert ("No stored run" in app.status, app.app.focused.value) == (True, "")
    assert server.requests == []


async def test_a_key_pressed_while_the_model_loads_takes_effect_afterwards(monkeypatch):
    loaded, load_model = asyncio.Event(), Session.load_model

    async def load_slowly(session):
        await loaded.wait()
        await load_model(session)

    monkeypatch.setattr(Session, "load_model", load_slowly)
    async with piloting(only=(ALARM,), opening=["/step"]) as app:
        await app.press("f6", wait=False)
        assert "/until follows" in app.status
        loaded.set()
        await app.until("Score 2/2")


async def test_a_picker_takes_typed_text_while_the_model_is_at_work():
    released = threading.Event()
    with Server(lambda body: released.wait(40) and LOOK_UP) as server:
        async with piloting(server, only=FEW) as app:
            await type_at_once(app, "enter", "ctrl+o", *"ferry", wait=False)
            assert "1 of 3" in app.screen
            released.set()
            await app.press("escape")
            assert (app.statuses, app.app.focused.value) == (["right"], "")


async def test_a_lit_panel_takes_letters_and_can_be_maximised():
    async with piloting(only=FEW) as app:
        await app.press("tab")
        assert "g Take gold" in app.screen
        await app.press("g", "z")
        assert (app.statuses, "Gold calls" in app.screen, "z Restore" in app.screen) == (["right"], False, True)
        await app.press("escape", "e", wait=False)
        assert "petrichor" in app.app.focused.text
        await app.press("escape", "escape", "g")
        assert ("Gold calls" in app.screen, app.app.focused.value) == (True, "g")


async def test_the_mouse_works_on_rows_blocks_gold_calls_the_footer_and_dialogs():
    async with piloting(only=FEW, size=(130, 40)) as app:
        await click(app, "○ early-flight")
        await click(app, "> Letters")
        await click(app, "^r Run")
        await app.until("✓ early-flight-alarm")
        await click(app, "2 ✓ right")
        assert app.session.cursor == 1
        await click(app, "✓ AddAlarm(")
        assert app.session.cursor == 2
        await click(app, "v Request")
        await click(app, " Tools ")
        assert "Sets an alarm" in app.screen
        await app.pilot.click(offset=(0, 0))
        await app.press("o", wait=False)
        await click(app, "What does the word")
        await app.settle()
        assert app.session.episode.dialogue.id == "word-meaning"


async def test_earlier_lines_are_recalled_and_an_empty_line_still_selects_blocks():
    async with piloting(only=FEW) as app:
        await app.enter("/select 7")
        await app.enter("/run")
        await type_at_once(app, "/", "up", "up")
        assert app.app.focused.value == "/select 7"
        await type_at_once(app, "down", "down")
        assert app.app.focused.value == "/"
        await type_at_once(app, "escape", "up", "up", "ctrl+up")
        assert (app.session.cursor, app.app.focused.value) == (0, "/run")


async def test_a_breakpoint_is_marked_and_its_step_is_shown_before_it_runs():
    async with piloting(only=FEW, size=(100, 24)) as app:
        await app.enter("/break Dictionary")
        assert "◆ Dictionary" in header(app) and "○◆Dictionary(" in app.screen
        await app.press("ctrl+r")
        assert all(text in app.screen for text in ("1 ◆ paused", "◆ Breakpoint", "enter Run the step"))


async def test_the_header_keeps_the_runs_score_through_notices_and_retries():
    with Server(lambda body: "Final Answer: I cannot.") as server:
        await Batch("v1", Settings(model="test", api_base=server.url, only=(ALARM,))).run()
        async with piloting(opening=["/runs v1"], size=(150, 30)) as app:
            await app.settle()
            await app.press("enter")
            await app.until("1 more step of this run has this cause.")
            await app.enter("/format json")
            assert all(text in header(app) for text in ("Run v1", "0% (0/2)", "react · teacher-forced", "next: json"))
            await app.enter("/retry gold")
            assert all(text in header(app) for text in ("Run v1 (test, react)", "0% (0/2)", "gold (scripted) · json"))


async def test_the_verdict_gives_the_runs_cause_which_one_step_alone_does_not_show():
    with Server(lambda body: "Final Answer: Lovely weather we are having.") as server:
        await Batch("v1", Settings(model="test", api_base=server.url, only=FEW)).run()
    async with piloting(opening=["/runs v1"], size=(150, 30)) as app:
        await app.settle()
        await app.press("enter")
        assert app.session.likely_cause(app.session.selected) is app.session.browser.causes[0]
        assert "Likely cause: Replies “Lovely weather" in app.screen


async def test_a_run_says_so_when_its_score_and_its_logged_verdicts_disagree():
    await Batch("v1", Settings(model="gold", only=("word-meaning",))).run()
    path = journal_path("v1")
    path.write_bytes(path.read_bytes().replace(b'"status":"right"', b'"status":"wrong","error_class":"wrong_api"'))
    async with piloting(opening=["/runs v1"], size=(200, 30)) as app:
        await app.until("the causes and steps are as logged")
        await app.press("enter")
        await app.until("accuracy, re-scored")


async def test_a_verdict_shows_only_the_call_that_was_scored_and_names_an_earlier_step_once():
    calls = "[GetToday()]\n[Dictionary(keyword='petrichor')]"
    with Server(in_turn(calls)) as server:
        async with piloting(server, only=FEW, format="bracket", mode="teacher", size=(150, 30)) as app:
            await app.press("enter")
            assert app.statuses == ["wrong_api"] and "= keyword" not in app.screen
    with Server(in_turn(action("Dictionary", keyword="petrol"), "Final Answer: No.")) as server:
        async with piloting(server, only=FEW, size=(200, 30)) as app:
            await app.press("ctrl+r")
            assert app.screen.count("step 1") == 2  # in the transcript, and in the verdict


async def test_letters_that_were_being_typed_do_not_answer_the_question_before_a_live_call():
    async def type_at(letter, seconds):
        key = events.Key(letter, letter)
        key.time = start + seconds
        app.app.post_message(key)
        await app.settle(wait=False)

    async with piloting(only=FEW) as app:
        start = events.Key("a", "a").time
        asking = app.app.run_worker(app.app.ask_consent("Make this live call?", "Pay()"))
        await app.until("Pay()")
        for letter, pauses in (("a", 0), ("y", 0.5), ("s", 100), ("a", 100.5), ("y", 101.2)):
            await type_at(letter, pauses * READING_SECONDS)
        assert not asking.is_finished and "Typing is ignored" in app.screen
        await type_at("n", 200)
        assert await asking.wait() == "no"


async def test_a_trials_step_stays_out_of_the_sessions_score():
    with Server(in_turn(action("Dictionary", keyword="petrol"))) as server:
        async with piloting(server, only=FEW, mode="teacher") as app:
            await app.press("enter")
            await app.enter("/format json")
            server.handler = lambda body: '{"name": "Dictionary", "arguments": {"keyword": "petrichor"}}'
            app.session.switch_to((await run_trial(app.session)).rows[0].branch)
            await app.settle()
            assert "from a trial" in app.screen and app.statuses == ["right"]
            assert "100%" not in header(app)


async def test_a_reply_has_golds_beside_it_and_a_failed_call_stands_out():
    with Server(in_turn("Final Answer: Who?", action("GetUserToken", username="maya", password="no"))) as server:
        async with piloting(server, only=(ALARM,), size=(200, 30)) as app:
            await app.press("enter")
            assert "Gold reply" in app.screen
            assert app.session.episode.dialogue.turns[1].text[:30] in app.screen
            await app.enter("/chat sign me in", wait=False)
            await app.until("1 ! call failed")


def test_a_groups_name_does_not_match_the_ids_of_another_group():
    choices = [Choice("AddAlarm-level-2-1", group="level-1"), Choice("AddAlarm-level-3-1", group="level-2")]
    assert filter_choices("level-2 AddAlarm", choices) == choices[1:]
    assert filter_choices("level-2", choices) == choices[1:]
    assert filter_choices("level-2-1", choices) == choices[:1]


@pytest.mark.parametrize("width", [6, 13, 24, 60])
def test_a_wrapped_call_is_whole_and_fits(width):
    call = "Add(text='a, b (c) 你好你好你好', when={\"day\": [1, 2.5]}, token='" + "x" * 40 + "', on=True)"
    lines = [
        "".join(part.text for part in line)
        for line in Console(width=width).render_lines(WrappedCode(code_text(call)), pad=False)
    ]
    assert max(map(cell_len, lines)) <= width
    assert "".join(lines).replace(" ", "") == call.replace(" ", "")
