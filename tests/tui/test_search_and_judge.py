"""The tree, the origins of results and the judge, in the TUI and the line shell."""

import io
from pathlib import Path

import pytest

from support.piloting import action, piloting
from support.server import Server, in_turn
from support.toolbench import FORECAST, GIVE_UP, TIDES, Cast, answer, write_queries

SEARCHED = (action(TIDES, city="a"), action(TIDES, city="a"), GIVE_UP, action(FORECAST, city="[/b]"), answer())
SETTINGS = {"suite": "stabletoolbench", "data": "queries", "model": "agent", "simulator": "sim", "judge": "judge"}


def judge(body):
    return "It gives the [sky].\nVerdict: Solved"


@pytest.mark.slow
async def test_a_search_shows_its_tree_origins_and_grade():
    write_queries(1)
    with Cast(agent=in_turn(*SEARCHED), judge=judge) as cast:
        async with piloting(cast, (120, 40), strategy="dfs", **SETTINGS) as driver:
            await driver.press("enter")
            await driver.press("enter")
            assert "Result  simulated" in driver.screen and "Result  cached" in driver.screen
            await driver.press("ctrl+r")
            shown = ("dfs width 2: 5 tries", "│ ↩ gave up", "Back at step 2", "SoPR 100% · FAC 100%", "Cache hits 1/3")
            assert [text for text in shown if text not in driver.screen] == []
            await driver.enter("/fork")
            await driver.press("enter")
            await driver.enter("/tree 2")
            assert driver.statuses == ["unscored"] * 2 and "No score yet" in driver.screen
    assert cast.asked == {"agent": 5, "sim": 2, "judge": 4}


@pytest.mark.slow
async def test_a_stored_run_opens_with_its_tree_and_judgements_and_pays_for_nothing():
    write_queries(1)
    with Cast(agent=in_turn(*SEARCHED), judge=judge) as cast:
        await cast.run(strategy="dfs", judge="judge")
        asked = cast.asked
        async with piloting(opening=["/runs run"]) as driver:
            await driver.until("SoPR 100%")
            assert "5 tries" in driver.screen
            await driver.press("enter")
            await driver.enter("/judge")
            assert "── judge pass 2" in driver.screen and "It gives the [sky]." in driver.screen
    assert cast.asked == asked


def test_the_line_shell(goldcall, monkeypatch):
    write_queries(1)
    monkeypatch.setattr("sys.stdin", io.StringIO("/strategy dfs\n/run\n/tree\n/judge\n"))
    with Cast(agent=in_turn(*SEARCHED), judge=judge) as cast:
        ran = goldcall("--plain", "--api-base", cast.url, *(f"--{key}={value}" for key, value in SETTINGS.items()))
    shown = ("Result (simulated)", "Result (cached)", "Back at step 2", "SoPR 100%", "↩ gave up", "It gives the [sky].")
    assert ([text for text in shown if text not in ran.out], "Error" in ran.err) == ([], False)


RUDE = """\
version: 1
dialogues:
  - id: rude
    turns:
      - user: What is petrichor?
      - {call: Dictionary, arguments: {keyword: petrichor}}
      - {say: Look it up., rubric: It is polite.}
      - user: Thanks.
      - say: Bye.
"""


@pytest.fixture
def failing_judge():
    """The options of a suite with one dialogue, whose second step of three only the judge finds wrong."""
    Path("rude.yaml").write_text(RUDE)
    with Server(lambda _: "Verdict: Fail") as server:
        yield "--suite", "rude.yaml", "--model", "gold", "--judge", "openai/judge", "--judge-api-base", server.url


def test_until_stops_when_the_judge_fails_an_earlier_step(goldcall, monkeypatch, failing_judge):
    monkeypatch.setattr("sys.stdin", io.StringIO("/until\n"))
    out = goldcall("--plain", *failing_judge).out
    assert "no further step was wrong" not in out
    assert "The judge found step 2 wrong" in out


@pytest.mark.parametrize("first", ["", "/runs judged\n/restart\n"])
def test_the_dialogue_picker_has_the_judges_verdicts(goldcall, monkeypatch, failing_judge, first):
    goldcall("--batch", "--run", "judged", *failing_judge)
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{first}/open\n"))
    assert "✗ rude" in goldcall("--plain", *failing_judge).out
