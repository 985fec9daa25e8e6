"""The Chinese suite at a fixed clock, and its tasks run by scripted models."""

import asyncio
import json
from functools import cache

from msgspec.structs import replace

from goldcall.agent import ModelAgent
from goldcall.dialogues import Episode, Reply
from goldcall.selection import open_suite
from support import make_settings

from .scripted import Scripted, format_named, means, play_out

CLOCK = "2025-06-10 09:30"
"""A Tuesday."""


@cache
def bundled(clock=CLOCK, **settings):
    return open_suite(make_settings(suite="ctooleval-style", mode="free", clock=clock, **settings))


def act(name, **arguments):
    return f"Action: {name}\nAction Input: {json.dumps(arguments, ensure_ascii=False)}"


def say(text):
    return f"Final Answer: {text}"


class FixedJudge:
    def __init__(self, reply):
        self._reply = reply

    async def complete(self, role, request, key=""):
        return Reply(self._reply)


async def run_and_review(episode, agent, suite, grade="Score: 5"):
    episode = await play_out(episode, agent, suite)
    if not suite.scorer.needs_review(episode):
        return episode
    return suite.scorer.settle(replace(episode, labels=await suite.scorer.review(episode, FixedJudge(grade))))


def played(suite, id_, *answers, grade="Score: 5", format="react", **fields):
    agent = ModelAgent(Scripted(*answers), format_named(format))
    return asyncio.run(run_and_review(Episode(suite.by_id[id_], "free", **fields), agent, suite, grade))


def scores(suite, *episodes):
    return means(score for episode in episodes for score in suite.scorer.scores(episode, format_named("react")))


def levels(suite, episode):
    """Tool matching by name, tool matching with arguments, and task completion."""
    found = scores(suite, episode)
    return tuple(found.get(metric) for metric in ("tool_matching_by_name", "tool_matching", "task_completion"))
