"""SIGTERM ends the line shell as /quit does."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

TOOLS = '''\
from pathlib import Path

from goldcall import tool


@tool(live=True, inverse=lambda: Path("on").unlink())
def start() -> str:
    """Starts alerts."""
    Path("on").touch()
    return "started"
'''
DIALOGUES = "version: 1\ndialogues: [{id: one, turns: [user: Start, {call: start, result: started}, say: Done.]}]"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="no SIGTERM")
@pytest.mark.parametrize("terminal", [False, True])
def test_live_calls_are_rolled_back(terminal):
    Path("tools.py").write_text(TOOLS)
    Path("d.yaml").write_text(DIALOGUES)
    ours, theirs = os.openpty() if terminal else reversed(os.pipe())
    options = ["--plain", "--model", "gold", "--suite", "d.yaml", "--apis", "tools.py", "--allow-live"]
    output = theirs if terminal else subprocess.DEVNULL
    shell = subprocess.Popen([sys.executable, "-m", "goldcall", *options], stdin=theirs, stdout=output)
    try:
        os.write(ours, b"/step\n")
        deadline = time.monotonic() + 60
        while not Path("on").exists():
            assert shell.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        time.sleep(1)  # until it waits for the next line
        shell.terminate()
        assert (shell.wait(30), Path("on").exists()) == (130, False)
    finally:
        shell.kill()
        os.close(ours)
        os.close(theirs)
