"""Consent, paid replies and the cost limit, in cases that an ordinary run does not reach."""

import asyncio
import json
from contextlib import suppress

from click.testing import CliRunner

import goldcall as api
from goldcall.agent import Observation, Stopped
from goldcall.dialogues import Reply, Request, Usage
from goldcall.runs.batch import Batch
from goldcall.runs.client import ModelClient, Role
from goldcall.settings import RunOptions
from goldcall.store import journal_path
from goldcall.tui.cli.main import cli
from support import make_settings
from support.custom_tools import DIALOGUES, calls, live_tools, write

NOTES = '''\
from goldcall import tool

STATE = {"notes": {"a": "x", "b": "y"}}


@tool
def drop(state, name: str) -> str:
    """Drops a note."""
    state["notes"].pop(name, None)
    return "ok"
'''
DROP_A = "version: 1\ndialogues: [{id: one, turns: [user: Drop a, {call: drop, arguments: {name: a}}, say: Done.]}]"


class FakeModel:
    name = "python/fake"

    def __init__(self, reply):
        self._reply = reply

    async def load(self, emit=None):
        pass

    async def complete(self, request, observation, emit=None):
        return request, await self._reply()

    async def close(self):
        pass


def test_a_journal_cannot_give_consent_to_live_calls(goldcall):
    files = ("--suite", write("desk.yaml", DIALOGUES), "--apis", live_tools())
    assert goldcall("--batch", "--model", "gold", *files, "--allow-live", "--run", "r").status == 0
    made = calls()
    first, rest = journal_path("r").read_text("utf-8").split("\n", 1)
    header = json.loads(first)
    header["settings"]["allow_live"] = True
    journal_path("r").write_text(f"{json.dumps(header)}\n{rest}", "utf-8")
    assert "allow_live" in CliRunner().invoke(cli, ["--plain", "--open", "r"], input="/batch again\n").output
    assert calls() == made


def test_a_reply_with_an_unreadable_second_call_outlasts_a_stop(home):
    requests = []

    async def reply():
        requests.append(batch)
        if len(requests) == 1:  # the job is cancelled as soon as it waits for the tool
            asyncio.current_task().cancel()
            batch.client.stop()
        return Reply("[drop(name='a')]\n[drop(name='")

    files = {"suite": write("d.yaml", DROP_A), "apis": write("notes.py", NOTES)}
    settings = make_settings(model=FakeModel.name, format="bracket", **files)
    for _ in range(2):
        batch = Batch("r", settings, RunOptions(concurrency=1), model=FakeModel(reply))
        summary = asyncio.run(batch.run())
    assert summary.complete
    assert len(requests) == summary.steps.total


def test_the_scores_of_deleted_steps_are_not_reported_as_changed(goldcall):
    def run(*texts):
        replies, files = iter(texts), {"apis": write("notes.py", NOTES)}
        return api.run(
            write("d.yaml", DROP_A), lambda _: next(replies), mode="free", format="bracket", name="r", **files
        )

    assert run("[drop(name='a')]", "Done.").value("end_state") == 1
    lines = journal_path("r").read_text("utf-8").splitlines(keepends=True)
    rows = [json.loads(line) for line in lines]
    steps = [row.get("attempt", row.get("pending", {})).get("step") for row in rows]
    kept = (line for line, step in zip(lines, steps, strict=True) if step != 1)
    journal_path("r").write_text("".join(kept), "utf-8")
    assert run("[drop(name='b')]", "Done.").value("end_state") == 0
    assert goldcall("show", "r", "--json").json["notes"] == []


def test_generation_keeps_the_cost_limit_with_local_models_but_a_batch_does_not(goldcall):
    ran = goldcall("generate", "--model", "local/no/such", "--dialogues", 1, "--out", "made", "--max-cost", 0)
    assert (ran.status, "reached --max-cost" in ran.err) == (3, True)
    assert goldcall("--batch", "--model", "gold", "--limit", 1, "--max-cost", 0).status == 0


def test_the_cost_limit_holds_though_the_judge_costs_far_more_than_the_agent():
    paid = []

    def model_costing(dollars):
        async def reply():
            await asyncio.sleep(0.02)
            paid.append(dollars)
            return Reply("", usage=Usage(1_000_000, 0))

        return FakeModel(reply)

    costs = {"agent": 0.01, "judge": 1.0}
    roles = {name: Role(name, price=(dollars, 0.0)) for name, dollars in costs.items()}
    models = {name: model_costing(dollars) for name, dollars in costs.items()}
    client = ModelClient(roles, RunOptions(max_cost=3.0, concurrency=16), models)

    async def work(_):
        with suppress(Stopped):
            for role in ("agent", "agent", "judge"):
                await client.complete(role, Request([]), Observation())

    async def run():
        await client.limit_cost()
        await client.run_jobs(range(100), work)

    asyncio.run(run())
    assert 3 <= sum(paid) < 4
