"""One run, killed with SIGKILL 30 times at random moments and resumed each time."""

import random
import time
from pathlib import Path
from subprocess import Popen

from _rig import ModelServer, Rig, Rows

_KILLS = 30
_IN_FLIGHT = 8
_REPEATS = 2


def measure(rig: Rig, *transport: str) -> Rows:
    chance, total = random.Random(1), _REPEATS * rig.count
    options = ("--repeats", _REPEATS, "--concurrency", _IN_FLIGHT, *transport)
    name = "killed-litellm" if transport else "killed"
    journal = rig.folder / "home" / "runs" / f"{name}.jsonl"
    errors = rig.folder / "errors.txt"
    with rig.server() as server:
        expected = rig.measure(rig.goldcall(server, *options)).json
    with rig.server("--latency", 0.05) as server:
        command = rig.goldcall(server, *options, "--run", name)
        lost, start_up = [], 0.0
        for kill in range(_KILLS):
            unstored = _unstored(server, journal)
            with errors.open("w") as file:
                process, began = rig.start(command, errors=file), time.perf_counter()
            if kill % 5 == 4:  # in start-up, which includes reading and repairing the journal
                time.sleep(chance.uniform(0, start_up))
            else:
                sent = server.stats()["requests"]
                _wait_for_requests(server, sent + 1, process)
                start_up = time.perf_counter() - began
                share = (total - _count_lines(journal, b"held")) // (_KILLS - kill + 1)
                _wait_for_requests(server, sent + chance.randint(1, max(1, share)), process)
                time.sleep(chance.uniform(0, 0.05))
            assert process.poll() is None, f"the run ended before it was killed:\n{errors.read_text()}"
            process.kill()
            process.wait()
            time.sleep(0.1)  # the server may still be reading the last requests
            lost.append(_unstored(server, journal) - unstored)
        got = rig.measure(command).json
        again = server.stats()["requests"] - total
    yield f"Requests sent again after {_KILLS} kills", f"{again}, beside the run's {total}"
    yield f"The most after one kill, with {_IN_FLIGHT} in flight", str(max(lost))
    yield "Answers in the journal", str(_count_lines(journal, b"answered"))
    # A reply that was checkpointed, and not yet scored, comes back with a note that says so.
    got["notes"] = [note for note in got["notes"] if not note.startswith("Kept from a step that was cut short")]
    differing = [key for key in ("scores", "errors", "steps", "usage", "notes") if got[key] != expected[key]]
    yield "The summary equals an unbroken run's", f"NO: {', '.join(differing)}" if differing else "yes"


def _wait_for_requests(server: ModelServer, count: int, process: Popen[bytes]) -> None:
    while server.stats()["requests"] < count and process.poll() is None:
        time.sleep(0.02)


def _count_lines(journal: Path, kind: bytes) -> int:
    lines = journal.read_bytes().split(b"\n")[:-1] if journal.exists() else []
    return sum(line.startswith(b'{"type":"%b"' % kind) for line in lines)


def _unstored(server: ModelServer, journal: Path) -> int:
    """A reply is safe once it is checkpointed, which is before it is scored."""
    return int(server.stats()["requests"]) - _count_lines(journal, b"held")
