"""Editing examples, descriptions, a request and a system prompt; trials; /keep's file; and /reload."""

import asyncio
import json
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from goldcall.agent import Template, built_in_template
from goldcall.reports.causes import StepId, Suggestion
from goldcall.store import BranchEntry, StepEntry, journal_path, list_runs, read_entries, read_kind
from goldcall.tui.cli.main import cli
from goldcall.tui.commands.table import run_command
from goldcall.tui.session.drafts import SystemDraft, TemplateDraft, apply_suggestion
from goldcall.tui.session.runs import open_stored_run
from goldcall.tui.session.trials import run_trial
from goldcall.tui.shell import LineShell
from support.piloting import ALARM, action, piloting, session_of
from support.server import Server, in_turn

WORD = "word-meaning"


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Makes $VISUAL an editor that replaces each old text with its new one."""

    def replace(changes):
        script = tmp_path / "editor.py"
        script.write_text(
            "import pathlib, sys\npath = pathlib.Path(sys.argv[1])\ntext = path.read_text()\n"
            f"for old, new in {changes!r}.items():\n    text = text.replace(old, new)\npath.write_text(text)"
        )
        monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-S", str(script)]))

    return replace


@pytest.fixture
def server():
    """Looks the word up only if the request says SHOUT."""

    def answer(body):
        return action("Dictionary", keyword="petrichor") if "SHOUT" in json.dumps(body) else "Final Answer: Hm."

    with Server(answer) as server:
        yield server


def invoke(server, *arguments, commands=""):
    result = CliRunner().invoke(cli, ["--model", "test", "--api-base", server.url, *arguments], input=commands)
    assert result.exit_code == 0, result.exception
    return result.output


def run_shell(server, commands, *arguments):
    return invoke(server, "--plain", "--only", WORD, *arguments, commands=commands)


@pytest.mark.parametrize("format", ["react", "native"])
def test_the_kept_file_holds_every_edit_and_gives_the_same_request(server, editor, format):
    described = session_of().suite.dataset.toolsets["assistant"].apis["Dictionary"].tool.description
    editor({"You are an": "As an", "my parcel": "my piano", described: "SHOUT a word."})
    out = run_shell(server, "/template\n/step\n/keep loud\n", "--format", format, "--examples", "2")
    assert str(Path("loud.jinja").absolute()) in out
    assert "--format loud" in out
    kept = Template(Path("loud.jinja").read_text(), "loud")
    assert [(name, each.description, each.parameters) for name, each in kept.descriptions.items()] == [
        ("Dictionary", "SHOUT a word.", {})
    ]
    invoke(server, "--batch", "--only", WORD, "--mode", "free", "--format", "loud.jinja")
    stepped, batched = server.requests[:2]
    assert (stepped["messages"], stepped.get("tools")) == (batched["messages"], batched.get("tools"))
    assert all(text in json.dumps(batched) for text in ("As an assistant", "my piano", "RenewLoan", "SHOUT a word."))


def test_what_is_written_out_and_left_unchanged_is_not_kept():
    draft = TemplateDraft(session_of(only=(ALARM,)))
    assert "TrackParcel" in draft.text
    assert "AddAlarm:" in draft.text
    assert draft.finish(draft.text) == (built_in_template("react").source, {})


def test_an_unused_edit_comes_back_without_the_tools_of_its_step():
    draft = TemplateDraft(session_of(only=(ALARM,)))
    draft.write(draft.text.replace("my parcel", "my piano"))
    draft.put_aside()
    later = TemplateDraft(session_of(only=(WORD,)))
    assert later.resumed
    assert "my piano" in later.text
    assert "AddAlarm" not in later.text


def test_keep_replaces_a_file_only_when_told_to(server):
    Path("terse.jinja").write_text("mine")
    assert "terse.jinja exists" in run_shell(server, "/keep terse\n", "--examples", "0")
    assert Path("terse.jinja").read_text() == "mine"
    run_shell(server, "/keep terse --overwrite\n/keep terse 'my formats/a.jinja'\n", "--examples", "0")
    assert Template(Path("terse.jinja").read_text(), "terse").examples == ()
    assert Path("my formats/a.jinja").read_text() == Path("terse.jinja").read_text()


def test_keep_takes_a_tilde_that_names_no_home_as_part_of_the_name(server):
    run_shell(server, "/keep terse ~terse.jinja\n")
    assert Path("~terse.jinja").exists()


@pytest.mark.parametrize("format", ["react", "native"])
def test_a_request_by_hand_is_sent_once_and_stored_as_edited(server, editor, format):
    editor({"You are an": "SHOUT {{ x }}, an", "temperature: 0.0": "temperature: 0.5"})
    run_shell(server, "/step\n/request\n/retry\n", "--format", format)
    usual, by_hand, again = server.requests
    assert again == usual
    assert by_hand["temperature"] == 0.5
    assert json.dumps(by_hand["messages"]) == json.dumps(usual["messages"]).replace("You are an", "SHOUT {{ x }}, an")
    assert by_hand.get("tools") == usual.get("tools")
    path = journal_path(list_runs()[0]["run"])
    assert [entry for entry in read_entries(path) if isinstance(entry, StepEntry)][
        1
    ].attempt.request.messages == by_hand["messages"]
    assert [entry.edited for entry in read_kind(path, BranchEntry)] == [False, True, False]


@pytest.mark.parametrize("commands", ["/request", "/select 1\n/request next"])
def test_at_a_breakpoint_the_pending_steps_request_is_edited_and_its_call_is_not_run(editor, commands):
    editor({"You are an": "SHOUT, an"})
    replies = in_turn("Final Answer: Who are you?", action("GetToday"), "Final Answer: Hm.")
    with Server(replies) as server:
        out = invoke(server, "--plain", "--only", ALARM, commands=f"/break GetToday\n/run\n{commands}\n")
    _, paused, by_hand = server.requests
    assert json.dumps(by_hand["messages"]) == json.dumps(paused["messages"]).replace("You are an", "SHOUT, an")
    assert "Step 2 was pending" in out


def test_a_bad_or_unchanged_request_is_not_sent(server, editor):
    editor({})
    assert "was not sent" in run_shell(server, "/request\n")
    editor({"role: system": "role: sytsem"})
    assert "line 2: a message needs a role" in run_shell(server, "/request\n")
    assert not server.requests


def test_the_system_file_is_edited_in_place_and_tried(server, editor):
    Path("prompt.txt").write_bytes(b"Whisper.\r\nBe kind.\r\n")
    editor({"Whisper": "SHOUT"})
    out = run_shell(server, "/step\n/template\n/try\n", "--system", "prompt.txt", "--format", "react")
    assert Path("prompt.txt").read_bytes() == b"SHOUT.\r\nBe kind.\r\n"
    assert "1 fixed, 0 regressed" in out


def test_the_batch_command_spells_out_what_differs_from_the_defaults_of_system(server):
    Path("prompt.txt").write_text("Be kind.")
    out = run_shell(server, "/command\n", "--system", "prompt.txt", "--examples", "1", "--search", "bm25")
    assert all(words in out for words in ("--system prompt.txt", "--examples 1", "--search bm25"))


def open_shell(server, **settings):
    session = session_of(server, **settings)
    session.frontend = LineShell(session)
    return session


async def test_reload_picks_up_each_file(server, capsys):
    dialogue = "version: 1\ndialogues:\n- id: one\n  turns:\n  - user: Ping!\n  - {call: ping, arguments: {}}\n"
    files = {
        "prompt.txt": "Whisper.",
        "mine.jinja": '{% set syntax = "native" %}\n'
        "{% block descriptions %}\nping: {parameters: {host: Where.}}\n{% endblock %}",
        "own.yaml": dialogue,
        "tools.py": "from goldcall import tool\n@tool\n"
        'def ping(host: str = "") -> str:\n    """Pings."""\n    return "pong"\n',
    }
    for name, text in files.items():
        Path(name).write_text(text)
    settings = {"system": "prompt.txt", "system_text": "Whisper.", "format": "mine.jinja", "examples": 0}
    session = open_shell(server, suite="own.yaml", apis="tools.py", **settings)
    await run_command(session, "/step")
    await run_command(session, "/reload")
    assert "Nothing has changed" in capsys.readouterr().out
    for name, old, new, keeps_steps in [
        ("prompt.txt", "Whisper", "Mutter on", True),
        ("mine.jinja", "Where", "Which host", True),
        ("own.yaml", "Ping!", "Ping it now!", False),
        ("tools.py", "Pings", "Sends a ping", False),
    ]:
        Path(name).write_text(files[name].replace(old, new))
        await run_command(session, "/reload")
        assert bool(session.episode.attempts) == keeps_steps
        await run_command(session, "/retry" if keeps_steps else "/step")
        assert new in json.dumps(server.requests[-1])
    Path("own.yaml").write_text("dialogues: [")
    await run_command(session, "/reload")
    assert "own.yaml, line" in capsys.readouterr().err
    assert session.episode.attempts
    await session.close()


async def test_a_suggestion_is_tried_on_the_given_steps_and_a_sample_of_right_ones():
    def answer(body):
        if "petrichor" in str(body):
            return action("Dictionary", keyword="petrichor") if "SHOUT" in str(body) else "Final Answer: Hm."
        return action("GetUserToken", username="maya", password="sunflower42")

    with Server(answer) as server:
        await asyncio.to_thread(invoke, server, "--batch", "--only", WORD, "--only", ALARM, "--run", "base")
        session = open_shell(server)
        await open_stored_run(session, "base")
        await apply_suggestion(session, Suggestion("Be loud.", "SHOUT.", {"examples": 0}))
        trial = await run_trial(session, [StepId(WORD, 0)])
        await session.close()
    assert server.requests[-1]["messages"][0]["content"].endswith("results.\nSHOUT.")
    assert "parcel" not in str(server.requests[-1])
    assert trial.counts == "1 fixed, 0 regressed, 0 still wrong, 1 still right"
    assert trial.sample_note.startswith("Tried on 1 of 1 wrong step and 1 of 1 right.")
    assert trial.rows[0].branch.episode.attempts[-1].verdict.status == "right"
    assert all(row.branch.trial and row.branch not in session.branches for row in trial.rows)


async def test_a_suggestion_leaves_the_system_file_alone_and_waits_in_its_draft(server):
    Path("prompt.txt").write_text("Be kind.\n")
    session = open_shell(server, system="prompt.txt", system_text="Be kind.\n")
    await apply_suggestion(session, Suggestion("Be loud.", "SHOUT."))
    assert Path("prompt.txt").read_text() == "Be kind.\n"
    assert session.settings.read_system() == SystemDraft(session).text == "Be kind.\nSHOUT.\n"


@pytest.mark.slow
async def test_the_editor_opens_at_a_tool_previews_its_description_and_sends_a_request(server):
    async with piloting(server, only=(WORD,)) as app:
        await app.enter("/template Dictionary", wait=False)
        await app.until("Dictionary:")
        area = app.app.screen.query_one("#source")
        line = area.cursor_location[0] + 1
        assert area.get_line(line).spans  # the key is coloured
        area.replace("  description: Look [/b] it up.", (line, 0), (line, len(area.document[line])))
        await app.until('"Look [/b] it up."')
        await app.press("ctrl+s")
        assert app.session.agent.format.name == "react-1"
        await app.enter("/request", wait=False)
        await app.until("Send")
        app.app.screen.query_one("#source").insert("    SHOUT.\n", (3, 0))
        await app.press("ctrl+s")
        assert app.statuses == ["right"]
        assert app.session.episode.edited
        assert app.session.agent.format.name == "react-1"
