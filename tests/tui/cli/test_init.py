from pathlib import Path

import pytest
from click.testing import CliRunner

from goldcall.tui.cli.main import cli
from support.custom_tools import write
from support.piloting import action, piloting
from support.server import Server, in_turn


@pytest.mark.parametrize("format", ["react", "bracket", "json", "native"])
@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_the_example_scores_100_percent(goldcall, format, mode):
    assert goldcall("init").status == 0
    ran = goldcall("--batch", "--json", "--model", "gold", "--format", format, "--mode", mode, "--fail-under", 1)
    assert (ran.status, ran.score("accuracy")["n"]) == (0, 5)


@pytest.mark.slow
def test_the_mcp_example_scores_100_percent(goldcall):
    pytest.importorskip("mcp", reason="needs the mcp extra")
    goldcall("init", "--mcp")
    ran = goldcall("--batch", "--json", "--model", "gold", "--allow-live", "--repeats", 2, "--fail-under", 1)
    assert (ran.status, "Not rolled back" in ran.err) == (0, False)


def test_a_built_in_suite_still_runs_in_the_examples_folder(goldcall):
    goldcall("init")
    assert (
        goldcall("--batch", "--json", "--model", "gold", "--suite", "starter", "--limit", 1).json["suite"] == "starter"
    )


def test_nothing_is_overwritten(goldcall):
    write("rooms/tools.py", "mine")
    assert goldcall("init", "rooms").status == 2
    assert [(path.name, path.read_text("utf-8")) for path in Path("rooms").iterdir()] == [("tools.py", "mine")]


def test_runs_still_compare_after_a_description_is_reworded_and_a_dialogue_saved(goldcall):
    goldcall("init")
    goldcall("--batch", "--model", "gold", "--run", "before")
    write("tools.py", Path("tools.py").read_text("utf-8").replace("Cancel a booking.", "Give a room up."))
    typed = "/chat\n/user Drop oak-2025-06-12.\n/call cancel_booking(booking_id='oak-2025-06-12')\n/save\n"
    assert "dialogues/chat-1.yaml" in CliRunner().invoke(cli, ["--plain", "--model", "gold"], input=typed).output
    assert goldcall("--batch", "--json", "--model", "gold", "--run", "after").score("accuracy")["n"] == 6
    assert "Paired: 5 calls" in goldcall("compare", "before", "after").out
    assert "have changed" in goldcall("--batch", "--model", "gold", "--run", "before").err


@pytest.mark.slow
async def test_apis_with_no_dialogues_open_a_chat_that_can_be_saved(goldcall):
    goldcall("init", "rooms")
    answers = in_turn(action("find_rooms", day="2025-06-12", people=20), "Final Answer: None is free.")
    with Server(answers) as server:
        async with piloting(server, apis="rooms/tools.py") as tui:
            await tui.press("enter")
            assert "Type what to say" in tui.status
            for line in ("/open", "/next", "/score", "/apis", "/mode", "/mode", "/batch"):
                await tui.enter(line, wait=False)
                await tui.press(*["escape"] * (len(tui.app.screen_stack) - 1))
            assert "no dialogues to score yet" in tui.status
            await tui.enter("A room for 20 on June 12?")
            await tui.enter("/save first.yaml")
            assert tui.status.endswith("goldcall --suite first.yaml --apis rooms/tools.py")
    assert "cancel_booking" in str(server.requests[0])
    assert "call: find_rooms" in Path("first.yaml").read_text("utf-8")


def test_search_and_other_suites_know_of_apis(goldcall):
    goldcall("init", "rooms")
    assert goldcall("search", "cancel it", "--apis", "rooms/tools.py", "--json").json == ["cancel_booking"]
    assert (
        "has its own APIs" in goldcall("--batch", "--model", "gold", "--suite", "bfcl", "--apis", "rooms/tools.py").err
    )
