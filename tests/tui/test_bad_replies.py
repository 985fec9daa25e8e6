"""A runaway or poisoned reply is a wrong step and no more, wherever it is shown."""

import io
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from goldcall.dialogues import MAX_REPLY, read_dialogues
from goldcall.tui.cli.main import cli
from support.piloting import action, piloting
from support.server import Server, in_turn

POISON = "\x1b[2J\x9b31m[/b]\0\ud800"
REPLIES = {
    "repeated": "[a(" * 100_000,
    "past the limit": "x" * (MAX_REPLY + 1),
    "blank lines": "a" + "\n" * 100_000 + "b",
    "poisoned reply": f"Final Answer: {POISON}",
    "poisoned call": action(POISON[:8], keyword=POISON),
    "long argument": action("Dictionary", keyword="你好" * 50_000),
}
NAMES = [pytest.param(name, marks=[pytest.mark.slow] if len(text) > 999 else []) for name, text in REPLIES.items()]
LOOK_UP = action("Dictionary", keyword="petrichor")


def is_safe(text):
    return not {*"\x1b\x9b\0\ud800"} & {*text}


@pytest.mark.parametrize("name", NAMES)
def test_in_the_line_shell_and_in_what_it_saves(name):
    commands = "/step\n/raw\n/prompt\n/retry\n/branches\n/branch 1\n/undo\n/call Dictionary(keyword='petrichor')\n"
    with Server(in_turn(REPLIES[name], LOOK_UP, REPLIES[name])) as server:
        arguments = ["--plain", "--model", "test", "--api-base", server.url, "--limit", "1"]
        result = CliRunner().invoke(cli, arguments, input=f"{commands}/step\n/save one.yaml\n")
    assert (result.exit_code, "Error" in result.stderr) == (0, False)
    assert result.stdout.partition("Verdict: ")[2].startswith("✗ wrong")
    assert is_safe(result.stdout)
    assert len(result.stdout) < 500_000
    assert read_dialogues(Path("one.yaml"))[0].calls[0].arguments == {"keyword": "petrichor"}


@pytest.mark.slow
@pytest.mark.parametrize("name", REPLIES)
async def test_in_every_pane_and_viewer(name):
    with Server(in_turn(REPLIES[name], REPLIES[name], LOOK_UP)) as server:
        async with piloting(server, limit=1, strategy="dfs") as app:
            await app.press("enter")
            assert app.session.episode.attempts[0].verdict.status == "wrong"
            for key in ("up", "space", "f2", "right", "right", "right", "escape", "ctrl+t", "ctrl+b", "escape"):
                await app.press(key)
                assert is_safe(app.screen)
            await app.press("ctrl+t")
            assert app.statuses == ["right"]


@pytest.mark.parametrize("format", ["react", "bracket", "json"])
def test_parse_each_gives_a_line_for_each(format, goldcall, monkeypatch):
    rows = "".join(json.dumps({"format": format, "text": text}) + "\n" for text in REPLIES.values())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(rows.encode())))
    ran = goldcall("parse", "--each")
    readings = dict(zip(REPLIES, map(json.loads, ran.out.splitlines()), strict=True))
    assert (ran.status, is_safe(ran.out)) == (0, True)
    assert readings["past the limit"]["malformed"]
