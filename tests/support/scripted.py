"""Suites opened once, and models that say what a test tells them."""

import asyncio
from collections import defaultdict
from functools import cache
from pathlib import Path

from goldcall.agent import FixedAgent, ModelAgent, built_in_template, from_template, is_finished
from goldcall.dialogues import Episode, Reply
from goldcall.runs.agents import AGENT, make_agent, make_client, make_format
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.step import score_step, take_step
from goldcall.suites import benchmarks
from support import make_settings

from . import shared


def suite_named(name, search="bm25"):
    """A bundled suite, or a public one from the shared data."""
    return _opened(name, str(shared(f"data/{name}")) if benchmarks()[name].public else None, search)


@cache
def _opened(name, data, search):
    return open_suite(Settings(suite=name, data=data, search=search))


def suite_of(turns, toolset="assistant", **settings):
    """A suite of one dialogue, from the YAML of its turns."""
    path = Path("one.yaml")
    head = f"version: 1\nworld: {toolset}\ndialogues:\n- id: one\n  turns:\n"
    path.write_text(head + turns.replace("\n", "\n  "), encoding="utf-8")
    return open_suite(make_settings(suite=str(path), **settings))


def format_named(name, examples=1):
    return from_template(name, built_in_template(name), examples)


class Scripted:
    """Gives these answers in order, and then `Done.`"""

    name = "scripted"

    def __init__(self, *answers):
        self._answers = iter(answers)

    async def complete(self, request, view, emit=None):
        answer = next(self._answers, "Done.")
        return request, Reply(answer) if isinstance(answer, str) else answer


def agent_for(settings, suite, model=None):
    """The agent that a run with these settings would have."""
    format = make_format(settings, suite)
    return make_agent(settings, suite, format, model or make_client(settings, suite, format).models[AGENT])


def play(episode, turn, reply, suite):
    """The turn with its results, and its verdict."""
    attempt = score_step(episode, FixedAgent(turn, reply), suite)
    return attempt.turn, attempt.verdict


async def play_out(episode, agent, suite):
    while not is_finished(episode):
        episode = await take_step(episode, agent, suite)
    return episode


def run(suite, *answers, mode="free", format="bracket", **fields):
    """The suite's first dialogue, played to its end."""
    episode = Episode(suite.dialogues[0], mode, **fields)
    return asyncio.run(play_out(episode, ModelAgent(Scripted(*answers), format_named(format)), suite))


def means(scores, rules=None):
    values = defaultdict(list)
    for score in scores:
        if score.rules == rules:
            values[score.metric].append(score.value)
    return {metric: sum(samples) / len(samples) for metric, samples in values.items()}
