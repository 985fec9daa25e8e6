"""The Chinese suite at a fixed clock, and its tasks played by scripted models."""

import asyncio
import json
from functools import cache

from msgspec.structs import replace

from goldcall.agent import Agent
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


async def assessed(episode, agent, suite, grade="Score: 5"):
    async def judge(role, request, key=""):
        return Reply(grade)

    episode = await play_out(episode, agent, suite)
    return replace(episode, findings=await suite.assess(episode, judge)) if suite.needs_review(episode) else episode


def played(suite, id_, *answers, grade="Score: 5", format="react", **fields):
    agent = Agent(Scripted(*answers), format_named(format))
    return asyncio.run(assessed(Episode(suite.by_id[id_], "free", **fields), agent, suite, grade))


def scores(suite, *episodes):
    return means(mark for episode in episodes for mark in suite.all_marks(episode, format_named("react")))


def levels(suite, episode):
    """From the API's name, through its arguments, to the task."""
    found = scores(suite, episode)
    return tuple(found.get(metric) for metric in ("tool_matching_by_name", "tool_matching", "task_completion"))
