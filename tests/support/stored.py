"""Stored runs whose answers a test chooses, and the commands that read them."""

import asyncio
import json
import random
from itertools import product

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from goldcall import selection
from goldcall.agent import GoldModel, ModelAgent, ModelError, is_finished
from goldcall.dialogues import AssistantMessage, Call, Episode, Reply, ToolCalls
from goldcall.runs.agents import make_format
from goldcall.runs.header import open_journal
from goldcall.runs.state import RunState
from goldcall.selection import open_suite
from goldcall.step import take_step
from goldcall.store import ErrorEntry, StepEntry
from goldcall.tui.cli.main import cli
from support import make_settings

NO_ANSWER = object()
_LOADED = {}


@pytest.fixture(autouse=True)
def suites_read_once(monkeypatch):
    """Every command opens its suite, and reading and indexing it again would take most of a test's time."""

    def read_once(settings, read=selection.read_dataset):
        if settings.suite not in ("api-bank", "starter") or settings.apis:
            return read(settings)
        key = (settings.suite, settings.data)
        return _LOADED[key] if key in _LOADED else _LOADED.setdefault(key, read(settings))

    def select_once(dataset, settings, select=selection.select):
        if not any(dataset is loaded for loaded in _LOADED.values()):
            return select(dataset, settings)
        key = (id(dataset), settings.groups, settings.only, settings.limit, settings.search, settings.search_model)
        return _LOADED[key] if key in _LOADED else _LOADED.setdefault(key, select(dataset, settings))

    monkeypatch.setattr(selection, "read_dataset", read_once)
    monkeypatch.setattr(selection, "select", select_once)


class _Altered:
    name = "altered"

    def __init__(self, gold, format, alter):
        self._gold, self._format, self._alter = gold, format, alter
        self.place = None

    async def complete(self, request, view, emit=None):
        _, reply = await self._gold.complete(request, view)
        answer = self._alter(self.place, self._format.read(reply, view))
        if answer is NO_ANSWER:
            raise ModelError("The server <b>fell</b> over.")
        if isinstance(answer, ToolCalls | AssistantMessage):
            reply = self._format.write(answer, view)
        elif answer is not None:
            reply = Reply(answer) if isinstance(answer, str) else answer
        return request, reply


def store_run(name, answers=None, **settings):
    """A run of gold's answers, but for those in `answers`.

    Its keys are `DIALOGUE#N` or `DIALOGUE#N@R`, counted from 1, and its values text, a turn, a reply or NO_ANSWER.
    It may also be a function of such a key and gold's turn, which gives None to keep gold's.
    """
    alter = answers if callable(answers) else lambda place, gold: (answers or {}).get(place)
    asyncio.run(_store(name, make_settings(**{"model": "openai/test", "format": "bracket"} | settings), alter))


async def _store(name, settings, alter):
    suite = open_suite(settings)
    format = make_format(settings, suite)
    agent = ModelAgent(_Altered(GoldModel(suite.dialogues, format), format, alter), format)
    with open_journal(name, "batch", settings, suite, format) as journal:
        # Backwards, since answers come in no particular order.
        for repeat, dialogue in product(
            range(settings.repeats), filter(suite.dataset.is_scored, reversed(suite.dialogues))
        ):
            for start in range(len(dialogue.steps)) if settings.mode == "teacher" else [0]:
                episode = Episode(dialogue, settings.mode, start=start, limit=settings.max_steps)
                await _play(episode, repeat, agent, suite, journal)
        for entry in RunState.of(settings, suite, format).load(journal.path).take_unlogged_scores(incomplete=True):
            journal.append(entry)


async def _play(episode, repeat, agent, suite, journal):
    while True:
        agent.model.place = f"{episode.dialogue.id}#{episode.next_step + 1}" + f"@{repeat + 1}" * (repeat > 0)
        try:
            episode = await take_step(episode, agent, suite)
        except ModelError as error:
            journal.append(ErrorEntry(episode.dialogue.id, episode.next_step, str(error), repeat))
            return
        journal.append(StepEntry(episode.attempts[-1], episode.mode, repeat))
        if episode.mode == "teacher" or is_finished(episode):
            return


def sloppy(rate, seed=0):
    """Answers that go wrong in all sorts of ways, at this rate."""

    def alter(place, gold):
        chance = random.Random(f"{seed} {place}")
        if chance.random() >= rate:
            return None
        if not isinstance(gold, ToolCalls):
            return chance.choice(
                [
                    AssistantMessage("That is done: anything else?"),
                    ToolCalls((Call("GetToday", {}),), thought="Done"),
                    "",
                ]
            )
        name, arguments = gold.calls[0].name, gold.calls[0].arguments
        calls = [
            Call("DoIt", {}),
            Call("Calculator", {"formula": "1+1"}),
            Call(name, dict(list(arguments.items())[1:])),
            Call(name, arguments | {"extra": 1.5}),
            Call(name, arguments | dict.fromkeys(list(arguments)[-1:], "it's not")),
        ]
        turns = [replace(gold, calls=(call,)) for call in calls]
        return chance.choice([*turns, AssistantMessage("Could you say more?"), f"Action: {name}\n[{name}(x='", ""])

    return alter


def goldcall(*words):
    """The command's result. A UserError is raised, where `main` would print it and exit 2."""
    return CliRunner().invoke(cli, [str(word) for word in words], catch_exceptions=False)


def goldcall_json(*words):
    return json.loads(goldcall(*words, "--json").stdout)
