"""Suites opened once, and models that say what a test tells them."""

import asyncio
from collections import defaultdict
from functools import cache
from pathlib import Path

from goldcall.agent import Agent, advance, built_in_template, from_template, is_finished
from goldcall.dialogues import DATASETS, Episode, Reply
from goldcall.selection import open_suite
from goldcall.settings import Settings
from support import make_settings

from . import shared


def suite_named(name, search="bm25"):
    """A bundled suite, or a public one from the shared data."""
    return _opened(name, str(shared(f"data/{name}")) if name in DATASETS else None, search)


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


async def play_out(episode, agent, suite):
    while not is_finished(episode):
        episode = await advance(episode, agent, suite)
    return episode


def run(suite, *answers, mode="free", format="bracket", **fields):
    """The suite's first dialogue, played to its end."""
    episode = Episode(suite.dialogues[0], mode, **fields)
    return asyncio.run(play_out(episode, Agent(Scripted(*answers), format_named(format)), suite))


def means(marks, rules=None):
    values = defaultdict(list)
    for mark in marks:
        if mark.rules == rules:
            values[mark.metric].append(mark.value)
    return {metric: sum(each) / len(each) for metric, each in values.items()}
