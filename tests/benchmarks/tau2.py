"""tau2-bench against a scripted agent and user: four trials of every task through a kill, and one long conversation."""

import json
import sys
import threading
import time
from pathlib import Path
from statistics import median

from _rig import HERE, SHARED, Rig, Rows

sys.path.append(str(HERE.parent))
from support.server import Answer, Server, ToolCall

_DATA = SHARED / "data" / "tau2"
_TRIALS = 4
_LONG_STEPS = 110
_WRITE = "update_reservation_passengers"
_COMPARED = ("scores", "tables", "errors", "steps", "usage", "notes")


def _read_tasks() -> dict[str, dict]:
    """By the user's instructions, which is all that a request tells of its task."""
    files = _DATA.glob("data/tau2/domains/*/tasks.json")
    tasks = (task for path in sorted(files) for task in json.loads(path.read_text()))
    return {"".join("".join(filter(None, _scenario(task))).split()): task for task in tasks}


def _scenario(task: dict) -> list[str]:
    given = task["user_scenario"]["instructions"]
    labels = {"reason_for_call": "Reason for call:", "known_info": "Known info:", "unknown_info": "Unknown info:"}
    labels["task_instructions"] = "Task instructions:"
    return [label + given[key] for key, label in labels.items() if given.get(key) is not None]


class _ShortTalk:
    """The user names its task. The agent makes the gold calls at once, but leaves out the last in some trials."""

    def __init__(self) -> None:
        self._tasks = _read_tasks()
        self._keys = list(self._tasks)
        self.requests, self.halfway = 0, threading.Event()

    def __call__(self, body: dict) -> Answer | str:
        self.requests += 1
        if self.requests > 2 * _TRIALS * len(self._keys):
            self.halfway.set()
        messages = body["messages"]
        if body["model"] == "user":
            scenario = "".join(messages[0]["content"].split())
            key = scenario[scenario.index("Reasonforcall:") : -len("</scenario>")]
            return "###STOP###" if messages[2:] else str(self._keys.index(key))
        number = int(messages[2]["content"])
        criteria = self._tasks[self._keys[number]]["evaluation_criteria"]
        actions = criteria["actions"][: None if (number + body["seed"]) % 3 else -1]
        if actions and not messages[3:]:
            return Answer(
                calls=[ToolCall(each["name"], each["arguments"], f"call{n}") for n, each in enumerate(actions)]
            )
        return " ".join(["Done.", *(criteria["communicate_info"] or ())])


class _LongTalk:
    """The agent looks a reservation up, changes it and replies, over and over."""

    def __init__(self) -> None:
        self.pid = 0
        self.cpu: list[float] = []
        """goldcall's CPU seconds at each of the agent's requests."""

    def __call__(self, body: dict) -> Answer | str:
        if body["model"] == "user":
            return "###STOP###" if len(self.cpu) >= _LONG_STEPS else "Thank you. Please check that once more."
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        self.cpu.append(sum(int(path.read_text().split()[0]) for path in threads) / 1e9)
        step, reservation = len(self.cpu), {"reservation_id": "JMO1MG"}
        passengers = [{"first_name": "Anya", "last_name": f"Garcia {step}", "dob": "1990-01-01"}] * 2
        if step % 3 == 0:
            return "I have updated the passengers of your reservation. Is there anything else that I can do?"
        name, more = ("get_reservation_details", {}) if step % 3 == 1 else (_WRITE, {"passengers": passengers})
        return Answer(calls=[ToolCall(name, reservation | more, f"call{step}")])


def _command(server: Server, *options: str | int) -> list:
    models = ("--model", "agent", "--user", "user", "--api-base", server.url)
    return [
        sys.executable,
        "-m",
        "goldcall",
        "--batch",
        "--json",
        "--suite",
        "tau2",
        "--data",
        _DATA,
        *models,
        *options,
    ]


def measure(rig: Rig) -> Rows:
    yield from measure_long_talk(rig)
    with Server(talk := _ShortTalk()) as server:
        unbroken = rig.measure(_command(server, "--repeats", _TRIALS))
    expected, sent = unbroken.json, talk.requests
    with Server(talk := _ShortTalk()) as server:
        command = _command(server, "--repeats", _TRIALS, "--run", "tau2-killed")
        process = rig.start(command)
        while not talk.halfway.is_set():
            assert process.poll() is None, "the run ended before it was killed"
            time.sleep(0.02)
        process.kill()
        process.wait()
        resumed = rig.measure(command)
    got = resumed.json
    got["notes"] = [note for note in got["notes"] if not note.startswith("Kept from a step that was cut short")]
    differing = [key for key in _COMPARED if got[key] != expected[key]]
    trials = sum(count for row in expected["tables"]["trials"].values() for count in row.values())
    yield f"{trials} trials, {sent:,} requests", f"{unbroken.cpu:.1f} s of CPU, {unbroken.megabytes:.0f} MB"
    yield "Killed halfway, and resumed", f"{resumed.megabytes:.0f} MB, {talk.requests - sent} requests sent again"
    yield "The summary equals an unbroken run's", f"NO: {', '.join(differing)}" if differing else "yes"


def measure_long_talk(rig: Rig) -> Rows:
    """From one request of the agent's to the next, with HTTP, the journal and any turn of the user's. Linux only."""
    if not Path("/proc/self/schedstat").exists():
        return
    with Server(talk := _LongTalk()) as server:
        process = rig.start(_command(server, "--group", "airline", "--only", "airline-3", "--max-steps", 400))
        talk.pid = process.pid
        assert process.wait() == 0
    costs = [1000 * (after - before) for before, after in zip(talk.cpu, talk.cpu[1:], strict=False)]
    for first, last in ((1, 12), (95, 106)):
        yield f"CPU for a step, median of steps {first} to {last}", f"{median(costs[first - 1 : last]):.2f} ms"
