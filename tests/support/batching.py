"""Running `goldcall --batch` against a loopback server that plays a middling model."""

import asyncio
import json
import subprocess
import sys
import zlib
from dataclasses import dataclass

from goldcall.runs.batch import Batch
from goldcall.settings import Settings
from goldcall.store import StepEntry, journal_path, read_entries

LIMIT = 3
WRONG = "Thought: I know this already.\nFinal Answer: All done."
SCORED = ("complete", "steps", "scores", "errors")


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def scored(self):
        return {key: self.json[key] for key in SCORED}

    def score(self, metric):
        return next(score for score in self.json["scores"] if (score["group"], score["metric"]) == ("all", metric))


def answers(run):
    return [entry for entry in read_entries(journal_path(run)) if isinstance(entry, StepEntry)]


def prompt(body):
    return json.dumps(body["messages"], sort_keys=True)


class Script:
    """Gold's answer to each prompt of the dialogues that the tests use."""

    def __init__(self):
        self._answers = {}
        for mode in ("free", "teacher"):
            asyncio.run(Batch(mode, Settings(model="gold", limit=LIMIT, mode=mode)).run())
            attempts = [entry.attempt for entry in answers(mode)]
            self._answers |= {
                prompt({"messages": attempt.request.messages}): attempt.reply.text for attempt in attempts
            }
        self.steps = len(attempts)
        """Teacher-forced."""

    def gold(self, body):
        return self._answers.get(prompt(body), WRONG)

    def middling(self, body):
        """Wrong on some prompts, and always on the same."""
        return WRONG if zlib.crc32(self.gold(body).encode()) % 3 == 0 else self.gold(body)


def against(server, *options):
    return ["--batch", "--json", "--limit", LIMIT, "--model", "test", "--api-base", server.url, *options]


def start(*arguments, **how):
    """The real program, in a process of its own."""
    command = [sys.executable, "-m", "goldcall", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **how)


def finish(process):
    try:
        out, err = process.communicate(timeout=180)
    finally:
        process.kill()
    return Ran(process.returncode, out, err)
