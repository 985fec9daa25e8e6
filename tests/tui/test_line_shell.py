"""`goldcall --plain`, and command completion."""

import asyncio
import json
import zlib
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from goldcall.selection import open_dataset
from goldcall.settings import Settings
from goldcall.store import StepEntry, journal_path, list_runs, read_entries
from goldcall.tui.cli.main import cli
from goldcall.tui.commands.input import CommandCompleter
from goldcall.tui.commands.table import COMMANDS
from support.piloting import ALARM, action, piloting, session_of
from support.server import Server, in_turn


def run_shell(commands, *arguments):
    result = CliRunner().invoke(cli, ["--plain", *(arguments or ("--model", "gold"))], input=commands)
    assert result.exit_code == 0, result.exception
    return result


def test_each_function_of_a_command_belongs_to_a_row_of_the_table():
    for module in {command.module for command in COMMANDS.values()}:
        defined = vars(import_module(module, "goldcall.tui.commands"))
        listed = {f"do_{name}" for name, command in COMMANDS.items() if command.module == module}
        own = (name for name, value in defined.items() if getattr(value, "__module__", "").endswith(module))
        assert {name for name in own if name.startswith("do_")} <= listed <= defined.keys()


def test_each_step_prints_the_raw_reply_the_gold_call_and_the_verdict():
    with Server(in_turn(action("Dictionary", keyword="[/b]\x1b[2J"))) as server:
        out = run_shell("\ufeff/step\r\n\n/quit\n/step\n", "--model", "test", "--api-base", server.url).stdout
    assert len(server.requests) == 1
    assert 'Action Input: {"keyword": "[/b]\\u001b[2J"}' in out
    assert "Gold: Dictionary(keyword='petrichor')" in out
    assert "Verdict: ✗ wrong (wrong_argument)" in out
    assert "\x1b" not in out


def test_the_transcript_is_printed_once_and_in_order():
    out = run_shell("/run\n", "--model", "gold", "--only", ALARM).stdout
    lines = ["User: I've got", "Step 1,", "User: Username maya", "Step 2,", "Step 3,", "Step 4,", "Score 2/2"]
    assert [out.count(line) for line in lines] == [1] * len(lines)
    assert sorted(lines, key=out.index) == lines


@pytest.mark.parametrize(
    "before",
    ["/run\n", *(pytest.param(text, marks=pytest.mark.slow) for text in ("", "/chat\n", "/mode teacher\n/step\n"))],
)
def test_no_command_ends_the_shell_whatever_its_argument(before, monkeypatch):
    monkeypatch.setenv("VISUAL", "no-such-editor")
    names = [name for name in COMMANDS if name not in ("quit", "model", "retry", "until", "batch")]
    lines = "".join(f"{before}/{name} {argument}\n" for name in names for argument in ("", "'[/b] 0"))
    assert run_shell(lines + "/retry '\n/search alarm\n", "--model", "gold", "--limit", "2").stdout.count("AddAlarm")


def test_a_name_that_no_file_can_have_is_a_message():
    names = ("x" * 5000, "a\0b", "~nobody/" + "x" * 300)
    lines = "".join(f"/format {name}\n/save {name}\n/retry {name} gold\n" for name in names)
    result = run_shell(f"/step\n{lines}")
    assert (result.stderr.count("Error: "), result.stdout.count("is now ✓ right")) == (6, 3)


def test_branches_edits_bookmarks_and_batches_open_again():
    first = "/run\n/select 1\n/edit result 42\n/bookmark look here\n/retry json\n/branches\n/batch mine\n"
    made = run_shell(first, "--model", "gold", "--limit", "1")
    opened = run_shell("/steps word-meaning#2\n/bookmarks here\n", "--open", "mine")
    assert made.stderr.count("Error") == opened.stderr.count("Error") == 0
    assert "gold (scripted) · json" in made.stdout
    assert all(text in opened.stdout for text in ("Opened mine: 0 of its 2", "Result (edited): 42", "Note: look here"))


def test_a_home_that_cannot_be_written_is_reported_and_the_shell_goes_on(home):
    home.touch()
    result = run_shell("/step\n/model\n/format\n/open ferry\n")
    assert result.stderr.count("Error: ") == 1
    assert all(text in result.stdout for text in ("Verdict: ✓ right", "local", "bracket", "wake-for-the-ferry"))


def test_a_chat_logs_apis_are_saved_beside_its_dialogue(goldcall):
    city = {"type": "object", "properties": {"city": {"type": "string", "x-match": "exact"}}}
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    messages = [
        {"role": "user", "content": "Rain in Oslo?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "rain"},
        {"role": "assistant", "content": "Yes."},
    ]
    tools = [{"type": "function", "function": {"name": "weather", "description": "Now.", "parameters": city}}]
    Path("log.json").write_text(json.dumps({"messages": messages, "tools": tools}), encoding="utf-8")
    result = run_shell("/run\n/save\n/save\n/save here.yaml\n", "--model", "gold", "--suite", "log.json")
    assert "need a folder of their own" in result.stderr
    [folder] = Path("saved-dialogues").iterdir()
    [saved], [logged] = (open_dataset(Settings(suite=str(path))).toolsets.values() for path in (folder, "log.json"))
    assert saved.apis["weather"].tool == logged.apis["weather"].tool
    assert saved.apis["weather"].matching == {"city": "exact"}
    score = json.loads(goldcall("--batch", "--model", "gold", "--suite", folder, "--json").out)["scores"][0]
    assert (score["value"], score["n"]) == (1, 2)


def test_a_mistyped_command_gets_a_suggestion():
    assert "Did you mean /undo?" in run_shell("/unod\n").stderr


def test_keys_lead_to_an_offer_of_models(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    out = run_shell("", "--limit", "1").stdout
    assert "anthropic/" in out
    assert "openai/" not in out


def test_the_tui_refuses_a_pipe():
    assert "--plain" in str(CliRunner().invoke(cli, ["--model", "gold"]).exception)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("/unt", ["until"]),
        ("/call qbal", ["QueryBalance("]),
        ("/call AddAlarm(token='a, ti', ", ["time="]),
        ("/call AddAlarm(token='a, ti", []),
        ("/call AddMeeting(attendees=['a', ", []),
        ("/open ferry", ["wake-for-the-ferry"]),
        ("/retry gold brack", ["bracket"]),
        ("ferry", []),
    ],
)
def test_completion(typed, offered):
    completions = list(CommandCompleter(session_of()).get_completions(Document(typed), CompleteEvent()))
    assert [completion.text for completion in completions][: len(offered) or None] == offered


def erratic_model(body):
    """Right, wrong and unreadable by turns, but always the same for one request."""
    answers = [
        action("GetUserToken", username="maya", password="sunflower42"),
        action("AddAlarm", token="x", time="soon"),
        "Action: AddAlarm\nAction Input: {",
        "Final Answer: Your alarm is set.",
    ]
    return answers[(len(body["messages"]) // 2 + zlib.crc32(body["messages"][0]["content"].encode())) % len(answers)]


@pytest.mark.parametrize("mode", ["free", "teacher"])
@pytest.mark.slow
async def test_the_tui_the_line_shell_and_batch_give_the_same_attempts_and_verdicts(mode):
    with Server(erratic_model) as server:
        async with piloting(server, mode=mode, only=(ALARM,)) as app:
            await app.press("ctrl+r")
        arguments = ["--model", "test", "--api-base", server.url, "--only", ALARM, "--mode", mode]
        await asyncio.to_thread(run_shell, "/run\n", *arguments)
        await asyncio.to_thread(CliRunner().invoke, cli, ["--batch", *arguments])
    stored = [
        sorted(
            (
                replace(entry.attempt, seconds=0)
                for entry in read_entries(journal_path(run["run"]))
                if type(entry) is StepEntry
            ),
            key=lambda attempt: attempt.step,
        )
        for run in list_runs()
    ]
    assert len(stored) == 3
    assert len({attempt.verdict.error_class for attempt in stored[0]}) > 1
    assert stored[0] == stored[1] == stored[2]
