"""A tiny suite of alarms, and a served model that writes their times in ISO format until its prompt changes."""

import re
from pathlib import Path

from goldcall.runs.batch import Batch
from goldcall.settings import Settings

from .piloting import action

TOOLS = '''
from goldcall import tool


@tool
def set_alarm(time: str) -> str:
    """Set an alarm."""
    return "set"


@tool
def define(word: str) -> str:
    """Define a word."""
    return "a smell"
'''


def write_suite():
    alarms = [
        f"  - id: alarm-{day}\n    turns:\n      - user: Wake me at seven on June {day}, 2025.\n"
        f"      - call: set_alarm\n        arguments: {{time: '2025-06-{day} 07:00:00'}}\n"
        for day in (11, 12, 13, 21, 22)
    ]
    words = [
        f"  - id: word-{number}\n    turns:\n      - user: Define {word}.\n"
        f"      - call: define\n        arguments: {{word: {word}}}\n"
        for number, word in ((1, "petrichor"), (2, "ozone"))
    ]
    Path("tools.py").write_text(TOOLS)
    Path("alarms.yaml").write_text("version: 1\ndialogues:\n" + "".join([*alarms, *words]))


def careless(body):
    """Its alarms have the wrong format, and it answers the question on ozone with markup and no call."""
    return _answer(body, "2025-06-{}T07:00:00Z", "ozone")


def careful(body):
    """Its alarms are right, and it now fails on petrichor instead."""
    return _answer(body, "2025-06-{} 07:00:00", "petrichor")


def _answer(body, time, failing_word):
    request = re.findall(r"Wake me at seven on June (\d+)|Define (petrichor|ozone)", str(body["messages"]))
    day, word = request[-1]
    if day:
        return action("set_alarm", time=time.format(day))
    return "Final Answer: [/b] [note] \x1b[2J" if word == failing_word else action("define", word=word)


async def run_alarms(name, server, *only):
    settings = Settings(suite="alarms.yaml", apis="tools.py", model="test", api_base=server.url, only=only)
    return await Batch(name, settings).run()
