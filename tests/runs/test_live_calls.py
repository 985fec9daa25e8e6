import asyncio
import json
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from goldcall.agent import with_actual_ids
from goldcall.apis.effects import Effect
from goldcall.dialogues import Call, Dialogue, ToolCalls, ToolResult, UserError, UserTurn
from goldcall.runs.batch import Batch
from goldcall.runs.live import LiveCallFile
from goldcall.runs.stored import StoredRun
from goldcall.tui.app.dialogs import READING_SECONDS
from goldcall.tui.cli.main import cli
from support import make_settings
from support.batching import finish, start
from support.custom_tools import DIALOGUES, calls, live_tools, write
from support.piloting import action, piloting
from support.scripted import Scripted
from support.server import Fail, Server, in_turn

OPEN, COUNT = action("open_ticket", title="jam"), action("count_tickets")
DONE = "Final Answer: One ticket is open."
GOLD = ("--batch", "--json", "--model", "gold", "--suite", "desk.yaml", "--apis", "desk.py")
TASK = """\
version: 1
method: ctooleval
dialogues:
  - id: jam
    expects: {kind: operational, checks: [{call: count_tickets, path: open, equals: 1}]}
    turns: [{user: Open a ticket for the jam.}, {call: open_ticket, arguments: {title: jam}}, {say: Done.}]
  - id: how-many
    expects: {kind: real-time, probes: [{path: open}]}
    turns: [{user: Count the open tickets.}, {call: count_tickets, result: {open: 0}}, {say: "There are {1}."}]
"""


@pytest.fixture(autouse=True)
def desk(home):
    live_tools()
    write("desk.yaml", DIALOGUES)


def batch(*answers, model=None, **settings):
    chosen = {"suite": "desk.yaml", "apis": "desk.py", "mode": "free", "only": ("jam",), "allow_live": True}
    model = model or Model(*answers)
    return Batch("run", make_settings(model="python/scripted", **chosen | settings), model=model)


class Model(Scripted):
    async def load(self, emit=None):
        pass

    async def close(self):
        pass


def scores(summary):
    return {each.metric: each.value for each in summary.scores if each.group == "all"}


def shell(commands, *options):
    result = CliRunner().invoke(cli, ["--plain", "--model", "gold", "--apis", "desk.py", *options], input=commands)
    assert result.exit_code == 0, result.exception
    return result.output


def test_a_batch_needs_allow_live_and_teacher_forcing_calls_nothing(goldcall):
    refused = goldcall(*GOLD)
    assert (refused.status, "--allow-live" in refused.err) == (2, True)
    assert goldcall(*GOLD, "--mode", "teacher").score("accuracy")["value"] == 1
    assert calls() == []


def test_a_dry_run_makes_no_call_and_no_probe(goldcall):
    assert goldcall(*GOLD, "--dry-run").json["requests"] == 6
    write("desk.yaml", TASK)
    assert goldcall(*GOLD, "--dry-run", "--allow-live").json["requests"] == 4
    assert calls() == []


def test_episodes_are_rolled_back_in_turn_and_never_run_again(goldcall):
    ran = goldcall(*GOLD, "--allow-live", "--run", "a")
    made = ["open jam", "count", "close T100", "open leak", "close T103"]  # the last is the model's own, by the new id
    assert calls() == made
    assert [ran.score(metric)["value"] for metric in ("accuracy", "end_state")] == [1, 1]
    assert goldcall(*GOLD, "--run", "a").scored == goldcall("show", "a", "--json").scored == ran.scored
    assert goldcall("compare", "a", "a").status == 0
    assert "Opened a" in shell("/steps\n", "--open", "a")
    assert calls() == made
    assert not StoredRun("a").settings.allow_live


async def test_a_refused_call_is_no_part_of_the_end_state_and_one_without_an_inverse_is_reported():
    run = batch(action("open_ticket", title=" "), OPEN, COUNT, DONE)
    assert (scores(await run.run())["end_state"], run.live_calls.remaining) == (1, [])
    Path("home/runs/run.jsonl").unlink()
    run = batch(OPEN, action("page", person="Bo"), COUNT, DONE, examples=0)
    assert scores(await run.run())["end_state"] == 0
    assert run.live_calls.remaining == ["page(person='Bo'): it has no inverse."]
    assert calls()[3:] == ["open jam", "page Bo", "count", "close T103"]


def test_an_error_rolls_back_and_resuming_repeats_nothing(goldcall):
    with Server(in_turn(OPEN, Fail(400), COUNT, DONE)) as server:
        options = ["--batch", "--json", "--suite", "desk.yaml", "--only", "jam", "--apis", "desk.py", "--allow-live"]
        options += ["--model", "test", "--api-base", server.url, "--run", "a"]
        assert goldcall(*options).status == 3
        assert calls() == ["open jam", "close T100"]
        resumed = goldcall(*options)
    assert calls() == ["open jam", "close T100", "count"]
    assert resumed.json["tables"]["results"] == {"live": {"ok": 1}, "after rollback": {"ok": 1}}


async def test_a_stop_in_mid_call_waits_for_its_result_and_rolls_back():
    run = batch(OPEN, action("page", person="slow"))
    running = asyncio.ensure_future(run.run())
    while "page slow" not in calls():
        await asyncio.sleep(0.01)
    run.client.stop(grace=0)
    await asyncio.sleep(0.05)
    Path("go").touch()
    assert not (await running).complete
    assert calls() == ["open jam", "page slow", "close T100"]
    assert (await batch(COUNT, DONE).run()).complete
    assert calls() == ["open jam", "page slow", "close T100", "count"]


@pytest.mark.parametrize(
    ("was", "now", "said", "argument", "due"),
    [
        ({"id": 3}, {"id": 17}, "Drop it.", 3, 17),
        ({"id": 3}, {"id": 17}, "Drop number 3.", 3, 3),
        ({"count": 1}, {"count": 2}, "Drop one.", 1, 1),
        ([{"id": 1, "name": "a"}, {"id": 2, "name": "b"}], [{"id": 9, "name": "b"}], "Drop b.", 2, 9),
        (["R1", "R2"], ["R2"], "Drop the first.", "R1", "R1"),
    ],
)
def test_gold_follows_a_fresh_id_and_nothing_else(was, now, said, argument, due):
    make, drop = Call("make", {}), ToolCalls((Call("drop", {"id": argument}),), (ToolResult(),))
    dialogue = Dialogue("one", (UserTurn(said), ToolCalls((make,), (ToolResult(was),)), drop), (), "own")
    fresh = with_actual_ids(dialogue, [ToolCalls((make,), (ToolResult(now, origin="live"),))])
    assert fresh.calls[1].arguments == {"id": due}


@pytest.mark.slow
def test_after_a_kill_in_mid_call_the_call_is_not_sent_again(goldcall):
    write("desk.yaml", DIALOGUES.replace("{call: count_tickets,", "{call: page, arguments: {person: crash},"))
    options = [*GOLD, "--only", "jam", "--allow-live", "--run", "a"]
    assert finish(start(*options)).status == 9
    resumed = goldcall(*options)
    assert calls() == ["open jam", "page crash", "close T100"]
    assert resumed.score("accuracy")["value"] == 1
    assert "Not rolled back: page(person='crash')" in resumed.err


@pytest.mark.slow
def test_a_kill_in_an_agents_first_turn_loses_none_of_its_calls(goldcall):
    agent = "def answer(messages, tools):\n    tools['open_ticket'](title='jam')\n    tools['page'](person='crash')\n"
    write("bot.py", agent + "    return 'Done.'\n")
    options = ["--batch", "--agent", "bot.py:answer", "--suite", "desk.yaml", "--apis", "desk.py", "--only", "jam"]
    options += ["--allow-live", "--run", "a"]
    assert finish(start(*options)).status == 9
    time.sleep(1)  # the log knows its run by the second in which that began
    resumed = finish(start(*options))
    assert calls() == ["open jam", "page crash", "close T100"]
    assert "Not rolled back: page(person='crash')" in resumed.err


async def test_a_search_rolls_back_the_branch_that_it_leaves():
    run = batch(action("open_ticket", title="x"), action("GiveUp"), OPEN, COUNT, DONE, strategy="react", tries=2)
    await run.run()
    assert calls() == ["open x", "close T100", "open jam", "count", "close T102"]


async def test_an_inverse_may_be_any_function_and_its_failure_is_reported():
    source = Path("desk.py").read_text("utf-8").replace('"close_ticket"', "lambda result: 1 / 0")
    write("desk.py", source)
    run = batch(OPEN, COUNT, DONE)
    await run.run()
    assert run.live_calls.remaining == [
        "open_ticket(title='jam'): <lambda> failed: ZeroDivisionError: division by zero."
    ]


def test_an_operational_task_is_checked_live_and_then_rolled_back(goldcall):
    write("desk.yaml", TASK)
    ran = goldcall(*GOLD, "--allow-live", "--run", "a")
    assert calls() == ["open jam", "count", "close T100", "count"]
    assert (ran.score("task_completion")["value"], ran.score("task_completion")["n"]) == (1, 2)
    assert goldcall("show", "a", "--json").scored == ran.scored
    assert len(calls()) == 4
    write("calls.log", json.dumps(["open", "someone else's", "T7"]) + "\n")
    assert goldcall(*GOLD, "--allow-live", "--only", "jam").score("task_completion")["value"] == 0


def test_the_line_shell_asks_first_and_undo_rolls_back():
    out = shell("/step\n/step\nn\n/undo\n/step\ny\n/undo\n/step\na\n/step\n", "--suite", "desk.yaml")
    assert "No call was made" in out
    assert "The user did not allow this call" in out
    assert "Undid step 1. Rolled back open_ticket(title='jam')." in out
    assert out.count("Rolled back") == 2  # and on leaving
    assert calls() == ["open jam", "close T100", "open jam", "count", "close T102"]


def test_a_call_without_an_inverse_is_not_repeated_until_the_user_starts_over():
    page = "/call page(person='Bo')\n"
    out = shell(f"/user Page Bo.\n{page}/undo\n{page}", "--allow-live")
    assert calls() == ["page Bo"]
    assert "page was called here before" in out
    assert out.rstrip().endswith("Not rolled back: page(person='Bo'): it has no inverse.")
    shell(f"/user Page Bo.\n{page}/undo\n/rollback\n{page}", "--allow-live")
    assert calls() == ["page Bo"] * 3


def test_a_chat_that_carries_on_from_a_dialogue_keeps_its_effects():
    shell("/run\n/user And now?\n/call count_tickets()\n", "--suite", "desk.yaml", "--allow-live")
    assert calls() == ["open jam", "count", "count", "close T100"]


def test_a_retry_reuses_the_result_and_saving_writes_it_down(goldcall):
    shell("/step\n/retry\n/run\n/save kept.yaml\n", "--suite", "desk.yaml", "--allow-live")
    assert calls() == ["open jam", "count", "close T100"]
    assert "T100" in Path("kept.yaml").read_text("utf-8")
    assert "give them with --apis" in goldcall("--batch", "--model", "gold", "--suite", "kept.yaml").err


@pytest.mark.slow
async def test_the_tui_asks_first_and_enter_is_no_answer():
    async with piloting(suite="desk.yaml", apis="desk.py") as tui:
        await tui.press("enter", wait=False)
        await tui.until("Make this live call?")
        assert "close_ticket rolls it back" in tui.screen
        await tui.press("enter", wait=False)
        await tui.press("escape")
        assert (calls(), len(tui.session.requested_attempts)) == ([], 0)
        await tui.press("enter", wait=False)
        await tui.until("Make this live call?")
        await tui.pilot.pause(READING_SECONDS)
        await tui.press("y")
        assert (calls(), tui.statuses) == (["open jam"], ["right"])
        await tui.enter("/batch", wait=False)
        await tui.until("Make live calls?")
        await tui.pilot.pause(READING_SECONDS)
        await tui.press("n")
        assert calls() == ["open jam"]
    assert calls() == ["open jam", "close T100"]
    assert tui.session.rollback_report == "Rolled back open_ticket(title='jam')."


def test_the_write_ahead_log_opens_when_cut_at_any_byte_and_can_be_appended_to():
    file, effects = (
        LiveCallFile("run"),
        [Effect(number, "a", "b", Call("page", {"x": "\ud800"})) for number in range(2)],
    )
    file.append(effects[0])
    data = file.path.read_bytes()
    for size in range(len(data) + 1):
        file.path.write_bytes(data[:size])
        kept = effects[: size >= len(data) - 1]
        assert file.read() == kept
        assert file.path.read_bytes() == data * len(kept)
    file.append(effects[1])
    assert file.read() == effects


@pytest.mark.parametrize("data", [b'{"version":2,"calls":[]}\n{"ver', b'{"version": 2, "cal', b'{"version":2}'])
def test_a_newer_write_ahead_log_is_refused_and_left_unchanged(home, data):
    file = LiveCallFile("run")
    file.path.parent.mkdir(parents=True)
    file.path.write_bytes(data)
    with pytest.raises(UserError, match="line 1: a newer goldcall wrote this"):
        file.read()
    assert file.path.read_bytes() == data
