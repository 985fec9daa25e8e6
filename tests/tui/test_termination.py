"""SIGTERM and a closed terminal end a batch or a shell as /quit does: live calls are rolled back."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="no such signals")]

TOOLS = '''\
import time
from pathlib import Path

from goldcall import tool


def stop():
    Path("stopping").touch()
    time.sleep(0.5)
    print("stopping")
    Path("on").unlink()


@tool(live=True, inverse=stop)
def start() -> str:
    """Starts alerts."""
    Path("on").touch()
    time.sleep(1)
    return "started"
'''
DIALOGUES = "version: 1\ndialogues: [{id: one, turns: [user: Start, {call: start, result: started}, say: Done.]}]"
FRONT_ENDS = {"batch": ["--batch", "--mode", "free"], "shell": ["--plain"], "tui": []}


@pytest.fixture(autouse=True)
def sighup_not_ignored():
    """Under `nohup`, the processes that these tests start would inherit an ignored SIGHUP."""
    previous = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, previous)


def wait_for(path, process):
    deadline = time.monotonic() + 60
    while not Path(path).exists():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def started(front_end, stream, **options):
    Path("tools.py").write_text(TOOLS)
    Path("d.yaml").write_text(DIALOGUES)
    suite = ["--model", "gold", "--suite", "d.yaml", "--apis", "tools.py", "--allow-live"]
    process = subprocess.Popen([sys.executable, "-m", "goldcall", *FRONT_ENDS[front_end], *suite], **options)
    os.close(stream)
    try:
        yield process
    finally:
        process.kill()


@contextmanager
def on_a_terminal(front_end):
    """Yields the process once its live call is made, and a function that closes its terminal."""
    import select

    ours, theirs = os.openpty()
    drawn, closing = threading.Event(), threading.Event()

    def read_screen():
        screen = b""
        with suppress(OSError):
            while not closing.is_set():
                screen += os.read(ours, 65536) if select.select([ours], [], [], 0.02)[0] else b""
                if b"Start" in screen:
                    drawn.set()

    def close():
        if not closing.is_set():
            closing.set()
            reader.join()
            os.close(ours)

    options = {"preexec_fn": lambda: os.login_tty(theirs), "env": os.environ | {"TERM": "xterm"}}
    with started(front_end, theirs, **options) as process:
        (reader := threading.Thread(target=read_screen)).start()
        try:
            if front_end != "batch":
                assert drawn.wait(60)
                time.sleep(0.5)
                os.write(ours, b"\r")
            wait_for("on", process)
            if front_end != "batch":
                time.sleep(2)  # until the step has ended
            yield process, close
        finally:
            close()


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_sigterm_rolls_live_calls_back(front_end):
    with on_a_terminal(front_end) as (process, _):
        process.terminate()
        assert (process.wait(30), Path("on").exists()) == (130, False)


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_a_closed_terminal_rolls_live_calls_back_despite_the_signals_that_follow(front_end):
    with on_a_terminal(front_end) as (process, close_terminal):
        close_terminal()
        wait_for("stopping", process)
        process.send_signal(signal.SIGHUP)
        process.terminate()
        assert (process.wait(30), Path("on").exists()) == (130, False)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_shell_that_waits_on_a_pipe_rolls_live_calls_back(name):
    theirs, ours = os.pipe()
    with started("shell", theirs, stdin=theirs, stdout=subprocess.DEVNULL) as process, os.fdopen(ours, "wb", 0) as pipe:
        pipe.write(b"/step\n")
        wait_for("on", process)
        time.sleep(2)  # until it waits for the next line
        process.send_signal(getattr(signal, name))
        assert (process.wait(30), Path("on").exists()) == (130, False)


def test_a_batch_under_nohup_goes_on():
    null = os.open(os.devnull, os.O_WRONLY)
    with started(
        "batch", null, stdout=null, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    ) as process:
        wait_for("on", process)
        process.send_signal(signal.SIGHUP)
        assert process.wait(30) == 0
