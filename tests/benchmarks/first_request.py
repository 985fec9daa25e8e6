"""From Enter in the TUI until the user's server has the first request."""

import socket
import time
from statistics import median

from _rig import Rig, Rows

from tui import terminal


def measure(rig: Rig) -> Rows:
    _time_first_request(rig, 0)  # compiles bytecode
    for when, pause in (("a second after the first frame", 1), ("on the first frame", 0)):
        waits = [_time_first_request(rig, pause) for _ in range(rig.rounds)]
        yield f"Enter {when}", f"{median(waits):.3f} s ({min(waits):.3f} to {max(waits):.3f})"


def _time_first_request(rig: Rig, pause: float) -> float:
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/v1"
        with terminal(rig, "--model", "loopback", "--api-base", address) as screen:
            screen.time("", "Score 0/")
            screen.drain(pause)
            began = time.perf_counter()
            screen.press("\r")
            with server.accept()[0] as connection:
                assert connection.recv(4) == b"POST"
                return time.perf_counter() - began
