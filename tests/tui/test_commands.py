"""What the commands do, driven through the TUI."""

import asyncio
import threading

import pytest

from goldcall.dialogues import UserTurn
from goldcall.runs.batch import Batch
from goldcall.settings import Settings
from goldcall.store import journal_path
from support import shared
from support.batching import answers
from support.custom_tools import DIALOGUES, mcp_server, write
from support.piloting import ALARM, action, piloting
from support.server import Fail, Server, Stall, in_turn

LOOK_UP = action("Dictionary", keyword="petrichor")
SIGN_IN = action("GetUserToken", username="maya", password="sunflower42")


async def test_step_undo_and_run():
    async with piloting(only=(ALARM,)) as app:
        await app.press("enter")
        await app.press("enter")
        assert app.statuses == ["unscored", "right"]
        await app.press("ctrl+z")
        assert "Score 0/2" in app.screen
        await app.press("ctrl+r")
        assert app.statuses == ["unscored", "right", "right", "unscored"]
        await app.press("enter")
        assert "This dialogue is over" in app.status


async def test_keys_answer_in_mid_stream_and_stop_keeps_the_old_episode():
    stall = Stall("Thought: streaming along, " + "and along " * 20)
    with Server(in_turn(stall, LOOK_UP)) as server:
        async with piloting(server) as app:
            await app.press("enter", wait=False)
            await app.until("streaming along")
            await app.press("f1", wait=False)
            assert "Legend" in app.screen
            await app.press("escape", "ctrl+q", wait=False)
            assert "Quit again" in app.status
            await app.press("escape")
            assert app.statuses == []
            assert "streaming along" not in app.screen
            await app.press("enter")
            assert app.statuses == ["right"]


@pytest.mark.parametrize("status", [400, 401])
@pytest.mark.slow
async def test_a_provider_error_is_a_message_and_a_retry(status):
    with Server(in_turn(Fail(status, "[/b] no"), LOOK_UP)) as server:
        async with piloting(server) as app:
            await app.press("enter")
            assert app.status.startswith("✗")
            assert app.statuses == []
            await app.press("enter")
            assert app.statuses == ["right"]


async def test_a_model_that_cannot_load_says_why_and_offers_gold():
    async with piloting(model="local/./no-such-folder") as app:
        assert "no-such-folder" in app.status
        assert "/model gold" in app.status
        await app.enter("/model gold")
        await app.press("enter")
        assert app.statuses == ["right"]


@pytest.mark.slow
async def test_until_wrong_goes_on_into_the_next_dialogue():
    with Server(in_turn(LOOK_UP, "Final Answer: Rain.", "Final Answer: Who?", action("GetToday"))) as server:
        async with piloting(server) as app:
            await app.press("f6")
            assert app.session.episode.dialogue.id == ALARM
            assert app.statuses == ["unscored", "wrong_api"]
            assert "100% (1/1)" in app.screen


@pytest.mark.slow
async def test_retry_in_another_format_and_by_another_model_keeps_each_branch():
    with Server(in_turn("[Dictionary(keyword='petrichor')]")) as server:
        async with piloting(server, size=(150, 40)) as app:
            await app.press("enter")
            assert "Likely cause" in app.screen
            await app.enter("/retry bracket")
            assert "was ✗ bad format, and is now ✓ right" in app.status
            await app.enter("/retry gold json")
            await app.press("ctrl+b")
            authors = ("test · react", "test · bracket", "gold (scripted) · json")
            assert any(all(author in row for author in authors) for row in app.screen.splitlines())
            await app.press("escape")
            await app.enter("/branch 1")
            assert app.statuses == ["bad_format"]


@pytest.mark.slow
async def test_a_typed_call_completes_gets_its_verdict_and_stays_out_of_scores():
    async with piloting() as app:
        await app.press(*"/cal", "tab", *"dic", "tab", "tab")
        assert app.app.focused.value == "/call Dictionary(keyword="
        await app.enter("'petrichor')")
        await app.press("enter")
        assert app.statuses == ["right", "unscored"]
        assert "edited, not scored" in app.screen
        assert "No running score yet" in app.screen
        await app.press("ctrl+z")
        await app.press("ctrl+z")
        await app.press("ctrl+r")
        assert "100% (1/1)" in app.screen


@pytest.mark.parametrize("mode", ["free", "teacher"])
@pytest.mark.slow
async def test_edited_turns_and_results_are_what_the_model_sees_next(mode):
    with Server(in_turn(LOOK_UP)) as server:
        async with piloting(server, mode=mode) as app:
            await app.press("enter")
            await app.enter('/edit result {"meaning": "a made-up one"}')
            await app.press("enter")
            assert "a made-up one" in server.requests[-1]["messages"][-1]["content"]
            await app.press(*["up"] * 12)
            await app.enter("/edit", wait=False)
            await app.press(*"Hey ", "ctrl+s")
            assert app.statuses == []
            await app.press("enter")
            assert "\nHey What does" in server.requests[-1]["messages"][-1]["content"]
            assert app.session.episode.edited
            assert len(app.session.sibling_branches) == 3


@pytest.mark.slow
async def test_a_chat_is_saved_as_a_dialogue_that_batch_runs(tmp_path):
    answers = (action("ToolSearcher", keywords="sign in"), action("GetUserToken", username="maya", password="no"))
    with Server(in_turn(*answers, "Final Answer: Wrong password.", SIGN_IN, "Final Answer: 1e5")) as server:
        async with piloting(server) as app:
            await app.enter("sign me in: maya")
            await app.enter("it is sunflower42")
            assert "No gold, so no score" in app.screen
            await app.enter("/save my chats")
    batch = Batch("saved", Settings(suite=str(tmp_path / "my chats"), model="gold"))
    [dialogue] = batch.suite.dialogues
    assert [turn.text for turn in dialogue.turns if isinstance(turn, UserTurn)] == [
        "sign me in: maya",
        "it is sunflower42",
    ]
    assert [call.arguments for call in dialogue.calls][1:] == [{"username": "maya", "password": "sunflower42"}]
    assert dialogue.turns[-1].text == "1e5"
    assert (await batch.run()).headline.value == 1


@pytest.mark.slow
async def test_a_dialogue_saved_from_api_bank_runs_on_its_data(tmp_path):
    data = str(shared("data/api-bank"))
    async with piloting(suite="api-bank", data=data, only=("AddAlarm-level-3-1",)) as app:
        await app.press("ctrl+r")
        await app.enter("/save one.yaml")
        await app.enter("/save one.yaml")
        assert "exists already" in app.status
    headline = (await Batch("saved", Settings(suite="one.yaml", data=data, model="gold")).run()).headline
    assert (headline.value, headline.n) == (1, 3)


@pytest.mark.slow
async def test_a_batch_is_started_browsed_by_failure_and_continued():
    with Server(lambda body: LOOK_UP) as server:
        async with piloting(server, mode="teacher", only=("word-meaning", ALARM)) as app:
            await app.enter("/batch mine")
            assert "accuracy 33.3% on 3 calls" in app.status
        stored = journal_path("mine").read_bytes()
        server.handler = lambda body: SIGN_IN
        async with piloting(opening=["/runs mine"], size=(100, 40)) as app:
            await app.settle()
            assert (app.session.episode.dialogue.id, app.session.cursor) == (ALARM, 0)
            await app.press("f8")
            assert "Failure 2 of 2" in app.status
            await app.press("f7")
            await app.press("ctrl+t")
            assert app.statuses == ["right"]
            await app.press("f9", wait=False)
            await app.enter("word-meaning#1")
            await app.enter("/fork")
            await app.press("enter")
            assert app.session.episode.attempts[-1].reply.text == SIGN_IN
            await app.enter("/score")
            assert "33.33%" in app.screen
    assert journal_path("mine").read_bytes() == stored


@pytest.mark.slow
async def test_branches_edits_bookmarks_and_notes_outlast_the_app():
    async with piloting(only=(ALARM,)) as app:
        await app.press("ctrl+r")
        await app.enter("/select 2")
        await app.enter("/edit result 42")
        await app.enter("/bookmark look at this token")
        left = app.session.episode
    async with piloting() as app:
        await app.enter("/bookmarks token")
        assert app.session.episode == left
        assert app.status == "Note: look at this token"
        assert len(app.session.sibling_branches) == 2
        await app.enter("/unmark 1")
        await app.enter("/bookmarks")
        assert "none yet" in app.status


@pytest.mark.slow
async def test_quitting_waits_for_a_batchs_answers_in_flight():
    released = threading.Event()
    with Server(lambda body: released.wait(40) and LOOK_UP) as server:
        async with piloting(server, mode="teacher") as app:
            await app.enter("/batch mine", wait=False)
            while not server.requests:
                await app.pilot.pause(0.02)
            await app.press("ctrl+q", wait=False)
            assert "Waiting for the batch" in app.status
            released.set()
            async with asyncio.timeout(40):
                while app.app.return_code is None:
                    await asyncio.sleep(0.02)
    assert len(answers("mine")) == len(server.requests) <= 8


@pytest.mark.slow
async def test_opening_a_run_does_not_stop_the_mcp_server_under_a_batch():
    await Batch("other", Settings(model="gold", limit=1)).run()
    desk = {"apis": f"mcp:{mcp_server()}", "suite": write("desk.yaml", DIALOGUES), "allow_live": True}
    released = threading.Event()
    with Server(lambda body: released.wait(40) and "Final Answer: Done.") as server:
        async with piloting(server, **desk) as app:
            await app.enter("/batch mine", wait=False)
            while not server.requests:
                await app.pilot.pause(0.02)
            await app.enter("/runs other", wait=False)
            await app.until("is using this suite's server")
            released.set()
            await app.settle()
            assert app.session.browser is None
