"""Browsing stored runs that are incomplete, or whose suite has gone."""

import json

import pytest

from goldcall.dialogues import UserError
from goldcall.runs.batch import Batch
from goldcall.settings import Settings
from goldcall.store import journal_path
from goldcall.tui.session.browser import RunBrowser
from support.piloting import ALARM, action, piloting
from support.server import Server, in_turn


def rewrite_journal(change):
    """Replace the lines of the run `mine` with what `change` makes of their JSON."""
    path = journal_path("mine")
    lines = change([json.loads(line) for line in path.read_bytes().splitlines()])
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def step_of(line):
    return line.get("attempt", {}).get("step")


async def test_steps_stored_out_of_order_or_twice_are_listed_once_and_a_gap_splits_the_episode():
    await Batch("mine", Settings(model="gold", only=(ALARM,))).run()

    def without_second_step(lines):
        steps = [line for line in reversed(lines) if step_of(line) in (0, 2)]
        return [lines[0], *steps, *steps]

    rewrite_journal(without_second_step)
    browser = RunBrowser("mine", None)
    assert [step.step for step in browser.steps] == [0, 2]
    before, after = browser.branches_of(ALARM)
    assert [(branch.episode.start, len(branch.episode.attempts)) for branch in (before, after)] == [(0, 1), (2, 1)]
    assert browser.locate_step(1) == (after, 0)


@pytest.mark.slow
async def test_an_unfinished_search_opens_at_its_last_try():
    look_up = action("Dictionary", keyword="petrol")
    with Server(in_turn(look_up, look_up, action("GiveUp"), "Final Answer: Rain.")) as server:
        settings = Settings(model="test", api_base=server.url, mode="free", strategy="dfs", limit=1)
        await Batch("mine", settings).run()
    rewrite_journal(lambda lines: [lines[0], *[line for line in lines if step_of(line) is not None][:3]])
    browser = RunBrowser("mine", None)
    branch, index = browser.locate_step(len(browser.steps) - 1)
    assert (index, branch.episode.attempts[index].turn.results[0].ends) == (2, "give_up")


async def test_a_run_without_its_suite_is_shown_but_cannot_be_continued():
    await Batch("mine", Settings(model="gold", limit=1)).run()

    def with_other_suite(lines):
        lines[0]["settings"] |= {"suite": "/no/such/suite", "format": "paper"}
        return lines

    rewrite_journal(with_other_suite)
    async with piloting(opening=["/runs mine"]) as app:
        await app.until("Opened mine")
        assert app.statuses == ["right", "unscored"]
        for command in ("/retry", "/call Dictionary(keyword='petrichor')"):
            await app.enter(command)
            assert "This needs the run's suite itself" in app.status
        with pytest.raises(UserError, match="needs the run's suite"):
            app.session.agent.format.request(None)
