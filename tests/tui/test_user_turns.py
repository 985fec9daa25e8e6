"""A simulated user in both shells, and a person in its place."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from goldcall.agent import is_finished, list_said_turns
from goldcall.tui.cli.main import cli
from goldcall.tui.session.browser import RunBrowser
from support.piloting import piloting
from support.server import Fail
from support.users import ADD, AGENT, DIALOGUES, MULTIPLY, STOP, USER, Cast


@pytest.fixture(autouse=True)
def dialogues(home):
    Path("d.yaml").write_text(DIALOGUES)


def shell(cast, commands, user=("--user", "person")):
    result = CliRunner().invoke(
        cli, ["--plain", "--suite", "d.yaml", "--model", "agent", "--api-base", cast.url, *user], input=commands
    )
    assert result.exit_code == 0, result.exception
    return result


def said(episode):
    return [(one.turn.by, one.turn.text) for one in list_said_turns(episode)[1:]]


async def test_its_turns_are_marked_and_can_be_edited_and_a_person_can_take_its_place():
    agent = ["Which numbers?", "Shall I?", "Shall I?", ADD, "It is 5.", MULTIPLY, "It is 28."]
    with Cast(agent, user=["Two and three.", "Yes.", f"Yes. {STOP}"]) as cast:
        async with piloting(cast, (120, 40), suite="d.yaml", model="agent", user="person") as tui:
            await tui.press("enter", "enter")
            assert "simulated Two and three." in tui.screen
            await tui.press("up", "up", "up")
            await tui.enter("/edit user 2 plus 3.")
            await tui.enter("/step")
            assert said(tui.session.episode) == [("person", "2 plus 3."), ("model", f"Yes. {STOP}")]
            assert (tui.statuses, "confirmed and stopped" in tui.screen) == (["unscored", "no_call"], True)
            await tui.enter("Yes, do.")
            assert tui.statuses == ["unscored", "unscored", "right", "unscored"]
            assert ("you Yes, do." in tui.screen, "Type what the user says" in tui.screen) == (True, True)
            await tui.enter("And 4 times 7?")
            await tui.enter("/leave")
            episode = tui.session.episode
            assert (is_finished(episode), "2/2" in tui.screen, len(cast.sent_to("person"))) == (True, True, 3)
            await tui.session.close()
    assert episode in [branch.episode for branch in RunBrowser(tui.session.writer.name, None).branches_of("sums")]


def test_the_line_shell_marks_its_turns_and_keeps_a_reply_when_the_user_fails():
    with Cast(user=[Fail(400, "no"), *USER]) as cast:
        result = shell(cast, "/step\n/run\n")
    assert "The simulated user failed" in result.stderr
    assert all(text in result.stdout for text in ("User (simulated): Two and three.", "leaves): ###", "Score 2/2"))
    assert len(cast.sent_to("agent")) == len(AGENT)


def test_a_person_takes_the_place_of_the_script_and_the_gold_is_kept():
    with Cast(["Which numbers?", ADD, "It is 5."]) as cast:
        result = shell(cast, "/takeover\n/run\n/step\n2 and 3\n/gold\n/leave\n/takeover off\n", user=())
    assert all(text in result.stdout for text in ("User (you): 2 and 3", "Verdict: ✓ right", "step 3 ✗ no call", "1/2"))
    assert all(text in result.stderr for text in ("your turn as the user", "the user's turn", "No model plays"))


def test_the_model_gets_its_place_back():
    with Cast(user=USER[1:]) as cast:
        out = shell(cast, "/takeover\n/run\n2 and 3\n/takeover off\n/run\n").stdout
    assert ("User (simulated): Fine by me." in out, "2/2" in out, len(cast.requests)) == (True, True, 9)


def test_an_if_asked_answer_is_marked_and_can_be_edited():
    with Cast(["Which numbers?", ADD, "It is 5."]) as cast:
        out = shell(cast, "/step\n/edit user 2 plus 3.\n/step\n/step\n/edit user Now 1+1.\n", user=()).stdout
    lines = ("User (if asked): They are 2 and 3.", "User (if asked): 2 plus 3.", "✓ right", "User: Now 1+1.")
    assert all(line in out for line in lines)
    assert cast.sent_to("agent")[1][-1]["content"].endswith("2 plus 3.")
