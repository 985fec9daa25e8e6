"""The TUI in a real terminal: its first frame, its keys while a model works, and a long run."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import contextmanager
from statistics import median

from _rig import API_BANK, Rig, Rows

_GOLDCALL = (sys.executable, "-m", "goldcall")
_REPEATS = 8  # of API-Bank's 1,281 requests


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._began, self.seen = descriptor, time.perf_counter(), b""

    def press(self, keys: str) -> None:
        os.write(self._descriptor, keys.encode())

    def time(self, keys: str, text: str) -> float:
        """Seconds from the keys, or with none from the start, until the text is written."""
        if keys:
            self.drain(0)
            self._began = time.perf_counter()
            self.press(keys)
        fresh = b""
        while text.encode() not in fresh:
            if not select.select([self._descriptor], [], [], 120)[0]:
                sys.exit(f"{text!r} never appeared")
            fresh += os.read(self._descriptor, 1 << 16)
        self.seen += fresh
        return time.perf_counter() - self._began

    def drain(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while select.select([self._descriptor], [], [], max(0, end - time.perf_counter()))[0]:
            self.seen += os.read(self._descriptor, 1 << 16)


@contextmanager
def terminal(rig: Rig, *options: str):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    screen = Terminal(ours)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = rig.environment | {"TERM": "xterm-256color"}
    with subprocess.Popen([*_GOLDCALL, *API_BANK, *options], cwd=rig.folder, env=environment, **streams) as process:
        try:
            yield screen
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def measure(rig: Rig) -> Rows:
    yield from _first_frame(rig)
    yield from _keys(rig)
    yield from _long_run(rig)


def _first_frame(rig: Rig) -> Rows:
    importing = [sys.executable, "-c", "import textual.app, textual.widgets"]
    frames, welcomes, imports = [], [], []
    for _ in range(2 * rig.rounds + 2):  # the first round compiles bytecode
        imports.append(rig.measure(importing).wall)
        with terminal(rig, "--model", "gold") as screen:
            frames.append(screen.time("", "Score 0/"))
        with terminal(rig) as screen:
            welcomes.append(screen.time("", "Start with"))
    frame, alone = median(frames[1:]), median(imports[1:])
    yield "First frame, all of API-Bank loaded", f"{frame:.2f} s, {frame / alone:.1f} times importing Textual"
    yield "The same with no --model, which opens the welcome", f"{median(welcomes[1:]):.2f} s"


def _typing(screen: Terminal, until: str) -> list[float]:
    """Type letters that are nowhere else on screen, until the text appears."""
    waits = []
    while until.encode() not in screen.seen:
        letter = chr(0x4E00 + len(waits))
        waits.append(screen.time(letter, letter))
        screen.drain(0.05)
    return waits


def _keys(rig: Rig) -> Rows:
    reply = "Thought: " + "on and " * 400 + "\nFinal Answer: Done."
    with (
        rig.server("--latency", 3, "--reply", reply) as server,
        terminal(rig, "--model", "mistral/loopback", "--api-base", server.url) as screen,  # a route of litellm's
    ):
        screen.time("", "Score 0/")
        screen.time("\r", "Esc stops")
        waits = _typing(screen, "Done.")
    figure = f"median {1000 * median(waits):.0f} ms, worst {1000 * max(waits):.0f} ms of {len(waits)}"
    yield "A key's echo while litellm loads and the model answers", figure


def _long_run(rig: Rig) -> Rows:
    options = ("--batch", "--json", *API_BANK, "--model", "gold", "--repeats", _REPEATS, "--run", "long")
    rig.measure([*_GOLDCALL, *options])
    with terminal(rig, "--model", "gold") as screen:
        screen.time("", "Score 0/")
        screen.drain(3)
        opened = screen.time("/runs long\r", "Opened long")
        listed = screen.time("/steps\r", "Choose")
        at_once = _paging(screen)
        screen.drain(30)  # the run is re-scored in the background
        later = _paging(screen)
    figure = f"opens in {opened:.2f} s, lists in {listed:.2f} s, pages in {at_once:.0f} ms, and later in {later:.0f} ms"
    yield f"A run of {_REPEATS * 1281:,} steps", figure


def _paging(screen: Terminal) -> float:
    """The median time of a page, in milliseconds."""
    waits = []
    for _ in range(20):
        screen.drain(0.1)
        waits.append(screen.time("\x1b[6~", "▸"))
    return 1000 * median(waits)
