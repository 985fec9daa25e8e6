"""A run that a release left half-done resumes, whatever has since become of the prompts and the bundled data."""

import asyncio
import dataclasses
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from goldcall.dialogues import UserError
from goldcall.runs.batch import Batch
from goldcall.runs.header import describe_change, inputs_of, read_run_header
from goldcall.runs.upgrade import restore_definitions
from goldcall.selection import open_dataset
from goldcall.settings import Settings
from support.batching import answers
from support.scripted import Scripted


class Model(Scripted):
    name = "test"

    async def load(self, emit=None):
        pass

    async def close(self):
        pass


FIRST_RELEASE = pytest.mark.parametrize("release", [Path(__file__).parent / "0.1.0"], indirect=True, ids=["0.1.0"])


def resume(run, *replies, change=lambda dataset: dataset, **settings):
    """The summary, and the attempts that resuming added."""
    before, chosen = answers(run), replace(read_run_header(run)[1], **settings)
    suite = change(open_dataset(chosen)).build_suite(chosen)
    summary = asyncio.run(Batch(run, chosen, suite=suite, model=Model(*replies)).run())
    assert answers(run)[: len(before)] == before
    return summary, [entry.attempt for entry in answers(run)[len(before) :]]


@FIRST_RELEASE
def test_it_goes_on_with_its_own_wording(release):
    summary, [added] = resume("teacher")
    assert summary.complete
    assert added.request.messages[0] == answers("teacher")[0].attempt.request.messages[0]
    assert "ask the user" in added.request.messages[0]["content"]


@FIRST_RELEASE
def test_it_goes_on_with_its_own_dialogues_and_tools(release):
    def change(dataset):
        dialogues = [
            replace(dialogue, turns=(replace(dialogue.turns[0], text="Reworded."), *dialogue.turns[1:]))
            for dialogue in dataset.dialogues
        ]
        toolset = dataset.toolsets["assistant"]
        apis = {
            name: dataclasses.replace(api, tool=replace(api.tool, description="Reworded."))
            for name, api in toolset.apis.items()
        }
        toolsets = {**dataset.toolsets, "assistant": dataclasses.replace(toolset, apis=apis)}
        return dataclasses.replace(dataset, dialogues=dialogues, toolsets=toolsets)

    summary, [added] = resume("teacher", change=change)
    assert summary.complete
    assert "Reworded" not in str(added.request.messages)


def test_the_user_s_own_edits_are_still_refused(release):
    path = Path("dialogues/weather.yaml")
    path.write_bytes(path.read_bytes().replace(b"Oslo", b"Bergen"))
    with pytest.raises(UserError, match="cannot be resumed: the dialogues"):
        resume("own", suite="dialogues", apis="tools.py")


@pytest.mark.parametrize(("values", "same"), [(["low", "high"], True), (["low", "high", "urgent"], False)])
def test_a_tool_that_differs_only_in_strictness_and_the_order_of_an_enum_is_the_same(values, same):
    def open_with(enum, strict):
        parameters = {"type": "object", "properties": {"priority": {"type": "string", "enum": enum}}}
        Path("t.json").write_text(json.dumps([{"name": "add", "parameters": parameters, "strict": strict}]))
        return open_dataset(Settings(suite="d.json", apis="t.json"))

    dialogue = {"id": "a", "turns": [{"user": "Add it."}, {"call": "add", "arguments": {}}]}
    Path("d.json").write_text(json.dumps({"version": 1, "dialogues": [dialogue]}))
    stored = inputs_of(open_with(["high", "low"], False), "batch")
    today = restore_definitions(open_with(values, True), stored)
    assert (describe_change(stored, inputs_of(today, "batch")) is None) == same
