"""Editing a prompt template, trying it and saving it."""

import asyncio
import json
import shlex
import sys

import pytest
from click.testing import CliRunner

from goldcall.tui.cli.main import cli
from support.piloting import action, piloting
from support.server import Server

DIALOGUES = ("word-meaning", "early-flight-alarm")


def prompt_sensitive_model(body):
    """Looks the word up only if the prompt says SHOUT, and signs in only if it does not."""
    shouts, asked = "SHOUT" in body["messages"][0]["content"], str(body["messages"])
    if "petrichor" in asked:
        return action("Dictionary", keyword="petrichor") if shouts else "Final Answer: Hm."
    return "Final Answer: Hm." if shouts else action("GetUserToken", username="maya", password="sunflower42")


async def type_in_system_block(app, text):
    area = app.app.screen.query_one("#source")
    area.insert(text, (area.text.split("\n").index("{% block system %}") + 1, 0))
    await app.settle(wait=False)


@pytest.mark.slow
async def test_an_edit_is_previewed_tried_kept_and_reproduced():
    with Server(prompt_sensitive_model) as server:
        async with piloting(server, mode="teacher", only=DIALOGUES, size=(140, 40)) as app:
            await app.press("enter")
            await app.press("ctrl+n")
            await app.press("enter")
            await app.press("f4", wait=False)
            await type_in_system_block(app, "SHOUT the {{ year + 1 }} way. ")
            await app.until("SHOUT the 2026 way.")
            assert " tokens (+" in app.screen
            await app.press("ctrl+t")
            assert "1 fixed, 1 regressed, 0 still wrong, 0 still right" in app.screen
            assert "▸✓ 1 Fixed" in app.screen
            assert "▸word-meaning#1" in app.screen
            await app.press("escape")
            await app.enter("/keep loud")
            command = app.app.clipboard
        server.requests.clear()
        assert "--format loud" in command
        result = await asyncio.to_thread(CliRunner().invoke, cli, [*shlex.split(command)[1:], "--json"])
    assert all("SHOUT the 2026 way." in request["messages"][0]["content"] for request in server.requests)
    assert json.loads(result.stdout)["steps"]["total"] == len(server.requests) == 5


@pytest.mark.slow
async def test_an_invalid_template_names_its_line_and_the_edit_outlasts_the_app():
    async with piloting() as app:
        await app.press("f4", wait=False)
        await type_in_system_block(app, "{{ yaer }}")
        await app.until("line 5: 'yaer' is undefined")
        await app.press("ctrl+s", wait=False)
        assert app.session.agent.format.name == "react"
    async with piloting() as app:
        await app.press("f4", wait=False)
        assert "{{ yaer }}" in app.screen
        await app.press("ctrl+r", wait=False)
        await app.until("✓ about")
        await type_in_system_block(app, "{{ year.__class__.__mro__ }}")
        await app.until("unsafe")
        await app.press("escape")
        assert "Your edit is kept" in app.status


def test_an_editor_whose_quote_is_never_closed_is_a_message(monkeypatch):
    monkeypatch.setenv("VISUAL", '"no-such-editor')
    assert "Set EDITOR" in CliRunner().invoke(cli, ["--plain", "--model", "gold"], input="/template\n").stderr


def test_the_line_shell_edits_the_template_in_the_users_editor(tmp_path, monkeypatch):
    script = tmp_path / "editor.py"
    script.write_text(
        "import pathlib, sys\npath = pathlib.Path(sys.argv[1])\n"
        "path.write_text(path.read_text().replace('You are an', 'SHOUT, as an'))"
    )
    monkeypatch.setenv("VISUAL", shlex.join([sys.executable, str(script)]))
    with Server(prompt_sensitive_model) as server:
        arguments = ["--plain", "--model", "test", "--api-base", server.url]
        result = CliRunner().invoke(cli, arguments, input="/step\n/template\n/retry\n")
    assert "was ✗ no call, and is now ✓ right" in result.stdout
