"""Closed pipes, full disks, and encodings other than UTF-8."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from goldcall.store import run_names


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w", encoding="utf-8") as stream:
        yield stream


@pytest.mark.parametrize("command", ["--batch --model gold --limit 1", "data schema", "completion fish"])
def test_a_closed_pipe_leaves_the_exit_status_alone(goldcall, closed_pipe, monkeypatch, command):
    monkeypatch.setattr(sys, "stdout", closed_pipe)
    assert goldcall(*command.split()).status == 0


def test_the_line_shell_asks_nothing_once_nobody_reads(goldcall, closed_pipe, monkeypatch):
    monkeypatch.setattr(sys, "stdout", closed_pipe)
    monkeypatch.setattr(sys, "stdin", io.StringIO("/run\n"))
    assert (goldcall("--plain", "--model", "gold").status, run_names()) == (0, [])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_an_error(goldcall, monkeypatch):
    with os.fdopen(os.open("/dev/full", os.O_WRONLY), "w", encoding="utf-8") as full:
        monkeypatch.setattr(sys, "stdout", full)
        ran = goldcall("formats")
    assert (ran.status, "Standard output: cannot write" in ran.err) == (2, True)


def test_pipes_are_utf_8_whatever_the_locale(goldcall, monkeypatch):
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("/user 你好\n".encode()), "cp1252"))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    goldcall("--plain", "--model", "gold")
    assert "User: 你好" in written.getvalue().decode()


def test_an_endless_line_is_refused(goldcall, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("x" * 2_000_000))
    ran = goldcall("--plain", "--model", "gold")
    assert (ran.status, "a line is longer than" in ran.err) == (2, True)


def test_a_tools_child_process_does_not_write_into_json():
    Path("tools.py").write_text(
        "import os\nfrom goldcall import tool\nos.system('echo importing')\n\n"
        "@tool(live=True, read_only=True)\ndef ping() -> int:\n    'Pings.'\n    return os.system('echo pinging')\n"
    )
    Path("d.yaml").write_text("version: 1\ndialogues: [{id: one, turns: [user: Ping, {call: ping, result: 0}]}]")
    options = "--batch --model gold --suite d.yaml --apis tools.py --allow-live --mode free --json"
    ran = subprocess.run([sys.executable, "-m", "goldcall", *options.split()], capture_output=True, text=True)
    assert json.loads(ran.stdout)["complete"]
    assert "importing" in ran.stderr and "pinging" in ran.stderr
