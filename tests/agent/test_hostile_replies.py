"""Whatever a model writes costs it one step: from the provider's wire to the journal, and back out of it."""

import json

import pytest

from goldcall.agent import BUILT_IN, ModelAgent, ProviderConfig, ProviderModel
from goldcall.dialogues import MAX_REPLY, Episode
from goldcall.reports.causes import explain_step
from goldcall.runs.header import open_journal
from goldcall.settings import Settings
from goldcall.step import rescore, take_step
from goldcall.store import StepEntry
from support.batching import answers
from support.providers import CLAUDE
from support.scripted import format_named, suite_of
from support.server import Answer, Server, ToolCall, in_turn

TURNS = """
- user: What day is it?
- call: GetToday
- say: Tuesday.
- user: What is 6 times 7?
- call: Calculator
  arguments: {formula: 6*7}
- say: It is 42.
"""
ODD, LONG = "a\ud800b\0c\udfff", "x" * 300_000
TEXTS = {
    "openings": "[a(" * 100_000,
    "one past the limit": "a" * (MAX_REPLY + 1),
    "odd characters": ODD,
}
CALLS = {
    "odd name": ToolCall(ODD),
    "odd id": ToolCall("Calculator", {"formula": "1"}, ODD),
    "odd arguments": ToolCall("Calculator", f'{{"formula": "{ODD}", "{ODD}": 1}}'),
    "odd escapes": ToolCall("Calculator", {"formula": ODD, ODD: 1}),
    "long name": ToolCall(LONG),
    "long id": ToolCall("Calculator", {"formula": "1"}, LONG),
    "long arguments": ToolCall("Calculator", {"formula": LONG, LONG: 1}),
    "arguments past the limit": ToolCall("Calculator", {"formula": "1" * MAX_REPLY}),
}
ANSWERS = {kind: Answer(text) for kind, text in TEXTS.items()}
ANSWERS |= {kind: Answer(calls=[call]) for kind, call in CALLS.items()}
ANSWERS["reasoning past the limit"] = Answer("Tuesday.", reasoning="a" * MAX_REPLY)


def cases():
    """Every mix is in the slow set. The quick one has each answer once, with the other choices taken in turn."""
    for number, kind in enumerate(ANSWERS):
        chosen = "native" if kind in CALLS else BUILT_IN[number % len(BUILT_IN)]
        quick = (chosen, "test", number % 3 == 2, "teacher" if "the limit" in kind else "free")
        for format in ("native",) if kind in CALLS else BUILT_IN:
            for name in ("test",) if kind == "odd arguments" else ("test", CLAUDE):  # which sends no broken JSON
                for stream in (False, True):
                    for mode in ("teacher", "free"):
                        marks = () if (format, name, stream, mode) == quick else pytest.mark.slow
                        yield pytest.param(kind, format, name, stream, mode, marks=marks)


@pytest.mark.parametrize(("kind", "format", "name", "stream", "mode"), list(cases()))
async def test_a_hostile_reply_is_only_a_wrong_step(mode, kind, format, name, stream):
    suite, format = suite_of(TURNS), format_named(format)
    start = episode = Episode(suite.dialogues[0], mode)
    with (
        Server(in_turn(ANSWERS[kind], "Done.")) as server,
        open_journal("run", "batch", Settings(mode=mode), suite, format) as journal,
    ):
        agent = ModelAgent(ProviderModel(ProviderConfig(name, server.url)), format)
        for _ in range(2):
            episode = await take_step(episode, agent, suite, emit=(lambda event: None) if stream else None)
            journal.append(StepEntry(episode.attempts[-1], mode))
        await agent.model.close()
    first = episode.attempts[0]
    assert first.verdict.status == "wrong"
    assert ("1,000,000" in first.verdict.reason) == ("the limit" in kind)
    assert len(first.verdict.reason + str(explain_step(suite, episode, first))) < 2000
    assert len(server.requests) == 2
    assert len(json.dumps(server.requests[1], ensure_ascii=False).encode()) < 20_000
    stored = [entry.attempt for entry in answers("run")]
    assert stored == list(episode.attempts)
    assert rescore(start, stored[0], format, suite).verdict == first.verdict
