"""`goldcall import`: scoring recorded conversations, and making a regression test from one."""

import asyncio
import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import pytest

from goldcall.dialogues import AssistantMessage, Dialogue, Recording, UserTurn, read_dialogues
from goldcall.runs import importing
from goldcall.store import JOURNAL_VERSION, Header, Journal, journal_path
from goldcall.suites import benchmarks
from support.piloting import piloting

TOOLS = [{"name": "cancel", "description": "Cancel.", "parameters": {"properties": {"order": {"type": "string"}}}}]
SUITE = """
version: 1
dialogues:
- id: cancel
  turns:
  - user: Cancel A2.
  - {call: cancel, arguments: {order: A2}}
  - say: Done.
- id: thanks
  turns:
  - user: Cancel A3.
  - {call: cancel, arguments: {order: A3}}
  - say: Done.
  - user: Thanks.
  - say: You are welcome.
"""
DONE = {"role": "assistant", "content": "Done."}


def user(text):
    return {"role": "user", "content": text}


def cancels(order, arguments=None):
    call = {"id": "c", "function": {"name": "cancel", "arguments": arguments or {"order": order}}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c", "content": "Gone."}]


def record(*conversations, **fields):
    rows = ({"messages": messages, "tools": TOOLS, **fields} for messages in conversations)
    Path("log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "log.jsonl"


@pytest.fixture
def scored(goldcall):
    Path("suite").mkdir()
    Path("suite/suite.yaml").write_text(SUITE)
    Path("suite/apis.json").write_text(json.dumps(TOOLS))
    return lambda file, suite="suite": goldcall("import", file, "--run", "r", "--suite", suite, "--json")


def passed(ran):
    return ran.score("dialogue_accuracy")["value"], ran.score("dialogue_accuracy")["n"]


def test_conversations_are_matched_counted_and_scored_again_alike(goldcall, scored):
    ran = scored(
        record(
            [user("cancel  A2."), *cancels("A2"), DONE],
            [user("Cancel A2."), *cancels("A1"), DONE],
            [user("Cancel A3."), *cancels("A3"), DONE, user("Bye."), DONE, user("Really."), DONE],
            [user("Something else."), *cancels("A9"), DONE],
        )
    )
    assert (ran.status, ran.json["model"], ran.json["complete"]) == (0, "recorded", True)
    assert ran.json["imported"] == {"conversations": 4, "matched": 3, "unmatched": 1}
    assert passed(ran) == (pytest.approx(2 / 3), 3)
    shown = goldcall("show", "r", "--json")
    assert shown.scored == ran.scored
    assert shown.json["notes"] == ran.json["notes"]
    assert "A9" in goldcall("show", "r", "--step", "log-4#1").out
    assert goldcall("compare", "r", "r", "--fail-on-regression").status == 0
    Path("suite/suite.yaml").unlink()
    assert goldcall("show", "r", "--json").scored == ran.scored


def test_an_id_matches_whatever_the_user_said_first(goldcall, scored):
    assert passed(scored(record([user("Drop my order."), *cancels("A2"), DONE], id="cancel"))) == (1, 1)
    assert "Drop my order." in goldcall("show", "r", "--step", "cancel#1").out


@pytest.mark.parametrize(
    "messages",
    [
        [user("Cancel A2.")],
        [user("Cancel A2."), *cancels("A2")],
        [user("Cancel A3."), *cancels("A3"), DONE],
        [user("Cancel A2."), *cancels("A2", '{"order": '), DONE],
        [user("Cancel A2."), {"role": "assistant", "content": "[cancel(order='A2')]"}, user("Well?"), DONE],
        [user("Cancel A2."), *cancels("A2"), DONE, user("Bye."), *cancels("A1"), DONE],
    ],
    ids=["no answer", "no reply", "no second turn", "malformed", "never ran", "write in a further turn"],
)
def test_what_is_cut_short_or_wrong_does_not_pass(scored, messages):
    ran = scored(record(messages))
    assert passed(ran) == (0, 1)
    assert ran.score("accuracy")["value"] < 1


@pytest.mark.parametrize(("live", "suite"), [(False, ()), (True, ("--suite", "suite/suite.yaml"))])
def test_no_recorded_call_is_run(goldcall, scored, live, suite):
    Path("tools.py").write_text(
        f"from pathlib import Path\nfrom goldcall import tool\n@tool(live={live})\n"
        "def cancel(order: str):\n    'Cancel.'\n    Path('ran').touch()\n"
    )
    file = record([user("Cancel A2."), *cancels("A2"), DONE])
    assert goldcall("import", file, "--run", "r", "--apis", "tools.py", *suite).status == 0
    assert "Not re-scored" not in goldcall("show", "r").out
    assert not Path("ran").exists()


def test_another_run_is_never_replaced(goldcall):
    goldcall("--batch", "--model", "gold", "--limit", 1, "--run", "r")
    ran = goldcall("import", record([user("Hello"), DONE]), "--run", "r")
    assert (ran.status, "already" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("commands", "good"),
    [(["/edit call cancel(order='A2')", "/reply Done."], [*cancels("A2"), DONE]), (["/reply Which one?"], [DONE])],
    ids=["another call", "no call"],
)
def test_a_corrected_step_becomes_a_regression_test(goldcall, scored, commands, good):
    opening = [{"role": "system", "content": "The faulty prompt."}, user("Cancel my order.")]
    goldcall("import", record([*opening, *cancels("A1"), DONE]), "--run", "bad")

    async def correct():
        async with piloting(opening=["/runs bad"]) as driver:
            await driver.until("cancel(order='A1')")
            assert "recorded" in driver.screen
            for command in (*commands, "/save tests"):
                await driver.enter(command)

    asyncio.run(correct())
    assert [dialogue.system for dialogue in read_dialogues(Path("tests"))] == [""]
    assert passed(scored("log.jsonl", "tests")) == (0, 1)
    assert passed(scored(record([*opening, *good]), "tests")) == (1, 1)


def test_a_benchmark_reads_its_own_files(goldcall, monkeypatch):
    def read_own(path, settings):
        ids = path.read_text().split()
        return [Recording(Dialogue(id_, (UserTurn("Hello"), AssistantMessage("Done.")), (), "")) for id_ in ids]

    starter = dataclasses.replace(benchmarks()["starter"], read_recordings=read_own)
    monkeypatch.setattr(importing, "benchmarks", lambda: {"starter": starter})
    Path("results.txt").write_text("early-flight-alarm\nearly-flight-alarm\nunknown\n")
    ran = goldcall("import", "results.txt", "--run", "r", "--suite", "starter", "--json")
    assert ran.json["imported"] == {"conversations": 3, "matched": 2, "unmatched": 1}
    assert (passed(ran), ran.score("pass^2")["value"]) == ((0, 2), 0)


def test_a_run_that_is_waiting_for_its_first_reply_is_not_replaced(goldcall):
    with Journal(journal_path("r"), Header(JOURNAL_VERSION, "batch", "", {}, "", "", {})) as journal:
        ran = goldcall("import", record([user("Hello"), DONE]), "--run", "r")
        assert (ran.status, "Another process" in ran.err, journal.path.exists()) == (2, True, True)


def correct(goldcall, messages, *commands, tools=()):
    """Import a conversation, and type commands at its first step. Returns what the shell printed."""
    goldcall("import", record(messages, tools=tools), "--run", "bad")
    shell = [sys.executable, "-m", "goldcall", "--plain", "--open", "bad"]
    ran = subprocess.run(shell, input="\n".join(commands), capture_output=True, text=True, check=False)
    return ran.stdout + ran.stderr


def test_traces_that_each_know_some_tools_become_tests_in_one_folder(goldcall, scored):
    correct(goldcall, [user("May I cancel?"), *cancels("A1"), DONE], "/reply Yes.", "/save tests")
    bad, calls = [user("Drop A2."), *cancels("A2"), DONE], ("/edit call look(order='A2')", "/call cancel(order='A2')")
    assert "Saved, with 2 gold calls" in correct(goldcall, bad, *calls, "/reply Done.", "/save tests")
    assert [tool["name"] for tool in json.loads(Path("tests/apis.json").read_text())] == ["cancel", "look"]
    assert passed(scored("log.jsonl", "tests")) == (0, 1)
    look = json.loads(json.dumps(cancels("A2")).replace("cancel", "look"))
    assert passed(scored(record([bad[0], *look, *bad[1:]], tools=[]), "tests")) == (1, 1)


def test_saving_warns_of_what_the_test_lacks(goldcall):
    commands = ("/edit call cancel(id='A2')", "/call cancel(order='A2')", "/save tests")
    printed = correct(goldcall, [user("(not recorded)"), *cancels("A1"), DONE], *commands, tools=TOOLS)
    assert "your call to cancel failed, and is left out" in printed and "lacks the user's words" in printed


@pytest.mark.parametrize(
    ("orders", "first_row", "passes"),
    [(["A2"], 0, 1), (["A2", "A1"], 0, 0), (["A1"], 0, 0), (["A2"], 1, 0)],
    ids=["right", "extra write", "wrong", "a sample of the requests"],
)
def test_a_log_of_requests_alone_is_scored_on_its_calls(goldcall, scored, orders, first_row, passes):
    messages = [user("Cancel A2."), *(message for order in orders for message in cancels(order))]
    requests = [messages[:end] for end in range(1, len(messages) + 1, 2)]
    ran = scored(record(*requests[first_row:], model="m"))
    assert passed(ran) == (passes, 1)
    assert any(score["metric"] == "rouge_l" for score in ran.json["scores"]) == bool(first_row)
    assert goldcall("show", "r", "--json").scored == ran.scored


def test_a_request_without_the_response_that_others_have_is_cut_short(scored):
    first = {"model": "m", "messages": [user("Cancel A2.")], "response": cancels("A2")[0]}
    last = {"model": "m", "messages": [user("Cancel A2."), *cancels("A2")]}
    Path("log.jsonl").write_text(f"{json.dumps(first)}\n{json.dumps(last)}\n")
    assert passed(scored("log.jsonl"))[0] == 0


def test_a_reply_that_was_not_recorded_passes_no_check(scored):
    Path("suite/suite.yaml").write_text(SUITE.replace("say: Done.", "{say: Done., not_contains: [refund]}"))
    asked = [user("Cancel A2.")]
    assert passed(scored(record(asked, [*asked, *cancels("A2")], model="m"))) == (0, 1)


def test_a_conversation_that_is_cut_short_counts_against_its_dialogues_repeats(scored):
    whole = [user("Cancel A2."), *cancels("A2"), DONE]
    other = [user("Cancel A3."), *cancels("A3"), DONE, user("Thanks."), DONE]
    ran = scored(record(whole, whole[:-1], other, other))
    assert (ran.score("dialogue_pass^2")["value"], ran.score("dialogue_pass@2")["value"]) == (0.5, 1)
    assert ran.score("pass^2")["value"] < ran.score("pass@2")["value"] == 1


@pytest.mark.parametrize(
    ("before", "after", "passes"), [(cancels("A2"), cancels("A1"), 0), ([], cancels("A2"), 1)], ids=["write", "retry"]
)
def test_text_beside_a_malformed_call_does_not_hide_the_later_calls(scored, before, after, passes):
    call, result = cancels("", '{"order": ')
    messages = [user("Cancel A2."), *before, call | {"content": "One moment."}, result, *after, DONE]
    assert passed(scored(record(messages))) == (passes, 1)


def test_a_repeat_that_cannot_pass_for_lack_of_a_judge_does_not_hide_one_that_failed(scored):
    Path("suite/suite.yaml").write_text(SUITE.replace("- say: Done.", "- {say: Done., rubric: It is polite.}", 1))
    right, wrong = ([user("Cancel A2."), *cancels(order), DONE] for order in ("A2", "A1"))
    other = [user("Cancel A3."), *cancels("A3"), DONE, user("Thanks."), DONE]
    ran = scored(record(right, wrong, other, other))
    assert [ran.score(metric)["value"] for metric in ("pass@2", "pass^2", "dialogue_pass^2")] == [1, 0.5, 0.5]


ASKED = {"role": "user", "content": "Delete it."}
ASKED_IN_PYDANTIC = {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Delete it."}]}


@pytest.mark.parametrize(
    "messages",
    [
        [ASKED, {"role": "assistant", "content": [{"type": "mcp_tool_use", "name": "delete", "input": {}}]}],
        [ASKED, {"role": "assistant", "content": [{"type": "server_tool_use", "name": "bash", "input": {}}]}],
        [ASKED_IN_PYDANTIC, {"kind": "response", "parts": [{"part_kind": "builtin-tool-call", "tool_name": "bash"}]}],
    ],
)
def test_a_call_that_the_provider_ran_is_refused_rather_than_left_out(goldcall, messages):
    Path("hosted.json").write_text(json.dumps({"messages": messages}), encoding="utf-8")
    ran = goldcall("import", "hosted.json", "--run", "hosted")
    assert (ran.status, "cannot be replayed" in ran.err) == (2, True)
