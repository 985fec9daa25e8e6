"""What a journal keeps of a step: its reply before it is scored, a user's unscripted turns, and others' steps."""

import asyncio
import dataclasses
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from goldcall.agent import FixedAgent, exchange_numbers, history
from goldcall.dialogues import Call, Episode, Reply, ToolCalls, ToolResult, UserError, UserTurn
from goldcall.runs.agents import make_format
from goldcall.runs.batch import Batch
from goldcall.runs.header import new_header
from goldcall.runs.stored import StoredRun
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.step import take_step
from goldcall.store import Journal, StepEntry, journal_path
from goldcall.store.records import Origin
from goldcall.tui.session.browser import RunBrowser
from goldcall.tui.session.session import Session
from goldcall.tui.session.steps import step_with
from support.server import Server

DIALOGUES = """\
version: 1
dialogues:
  - id: sum
    turns:
      - user: What is 2+2?
      - {call: Calculator, arguments: {formula: 2+2}}
      - say: It is 4.
"""
MORE = "      - user: Thanks.\n      - say: You are welcome.\n" * 3
SAID = ["What is 2+2?", "Answer 1.", "Answer 2."]
KILLED_IN_SCORING = """\
import os, sys
from goldcall.scoring.scorer import GoldScorer
from goldcall.tui.cli.main import main
GoldScorer.verdict = lambda *_: os._exit(9)
main()
"""


@pytest.fixture(autouse=True)
def dialogues(home):
    Path("d.yaml").write_text(DIALOGUES + MORE)


@pytest.fixture
def server():
    with Server(lambda body: "Which numbers?") as server:
        yield server


def settings_for(server):
    return Settings().replace(suite="d.yaml", model="test", api_base=server.url, mode="free", format="bracket")


class TalkativeUser:
    """Answers twice in words of their own, and leaves before the dialogue's end."""

    def __init__(self, fails_at=None):
        self.fails_at = fails_at

    async def speak(self, episode):
        number = exchange_numbers(episode)[-1]
        if number == self.fails_at:
            raise UserError("The user is away.")
        return [UserTurn(SAID[number])] if number < len(SAID) else []


def suite_with(user, settings):
    return dataclasses.replace(open_suite(settings), user=user)


def said(episode):
    return [turn.text for turn in history(episode) if isinstance(turn, UserTurn)]


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_a_kill_while_a_reply_is_scored_does_not_lose_it(goldcall, server, mode):
    command = ["--batch", "--suite", "d.yaml", "--model", "test", "--api-base", server.url, "--run", "r"]
    command += ["--mode", mode, "--concurrency", "1"]
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_SCORING, *command], capture_output=True, check=False)
    assert (killed.returncode, len(server.requests)) == (9, 1)
    resumed = goldcall(*command, "--json").json
    assert (resumed["complete"], len(server.requests)) == (True, resumed["steps"]["total"])


def test_a_batch_stores_and_restores_unscripted_turns(server):
    settings = settings_for(server)
    with pytest.raises(UserError, match="away"):
        asyncio.run(Batch("r", settings, suite=suite_with(TalkativeUser(fails_at=2), settings)).run())
    assert asyncio.run(Batch("r", settings, suite=suite_with(TalkativeUser(), settings)).run()).complete
    assert [body["messages"][-1]["content"][-9:] for body in server.requests] == [text[-9:] for text in SAID]
    [episode] = StoredRun("r").episodes()
    [branch] = RunBrowser("r", None).branches_of("sum")
    assert said(episode) == said(branch.episode) == SAID
    assert [attempt.request.messages for attempt in episode.attempts] == [body["messages"] for body in server.requests]


def test_a_user_who_leaves_early_ends_the_stored_episode(server):
    class LeavingUser:
        async def speak(self, episode):
            return []

    settings = settings_for(server)
    asyncio.run(Batch("r", settings, suite=suite_with(LeavingUser(), settings)).run())
    assert (StoredRun("r").summary().complete, len(server.requests)) == (True, 1)


async def test_a_session_stores_and_restores_unscripted_turns(server):
    settings = settings_for(server)
    session = Session(settings, suite_with(TalkativeUser(), settings))
    episode = session.episode
    for _ in SAID:
        session.branch.episode = episode = await step_with(session, session.agent, episode)
        session.writer.write_branch(session.branch)
    await session.close()
    [branch] = RunBrowser(session.writer.name, None).branches_of("sum")
    assert (said(branch.episode), branch.episode.attempts) == (SAID, episode.attempts)
    assert episode.attempts[0].request.messages[1] is episode.attempts[2].request.messages[1]


def test_a_run_whose_steps_came_from_outside_opens_and_is_not_resumed_by_a_model(goldcall):
    settings = Settings().replace(suite="d.yaml", model="gold", mode="free")
    suite, call = open_suite(settings), ToolCalls((Call("Calculator", {"formula": "2+2"}),))
    episode = asyncio.run(take_step(Episode(suite.dialogues[0], "free"), FixedAgent(call, Reply()), suite))
    attempt = replace(episode.attempts[0], turn=replace(call, results=(ToolResult("four", origin="recorded"),)))
    origin = Origin("import", ("trace.json",))
    header = replace(new_header("batch", settings, suite, make_format(settings, suite)), origin=origin)
    with Journal(journal_path("r"), header) as journal:
        journal.append(StepEntry(attempt, "free"))
    run = StoredRun("r")
    assert (run.header.origin, [episode.attempts for episode in run.episodes()]) == (origin, [(attempt,)])
    assert goldcall("show", "r", "--step", "sum#1").status == 0
    ran = goldcall("--batch", "--suite", "d.yaml", "--model", "gold", "--mode", "free", "--run", "r")
    assert (ran.status, "another source" in ran.err) == (2, True)
