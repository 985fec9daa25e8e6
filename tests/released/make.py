"""Writes the fixtures of this release: `python tests/released/make.py`, once, just before it is tagged.

Between releases, `make.py NAME` writes those of a new format. A folder that exists is never replaced.

Everything is written by the product, against scripted models on loopback. The dialogues are model-written.
"""

import json
import os
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from click.testing import CliRunner

sys.path.insert(0, str(Path(__file__).parents[1]))

from goldcall import __version__
from goldcall.agent import STOP
from goldcall.store import list_runs, set_preference
from goldcall.tui.cli.main import cli
from support.agents import Agents
from support.server import Answer, Fail, Server, in_turn

TOOLS = '''\
from goldcall import tool


@tool
def get_weather(city: str) -> str:
    """Gives a city's weather."""
    return "snow" if city == "Oslo" else "sun"


@tool(live=True, inverse="stop_alerts")
def start_alerts(city: str) -> str:
    """Starts storm alerts for a city."""
    return "started"


@tool(live=True)
def stop_alerts(city: str) -> str:
    """Stops storm alerts for a city."""
    return "stopped"
'''
DIALOGUES = """\
version: 1
dialogues:
  - id: oslo
    turns:
      - user: Weather in Oslo?
      - {call: get_weather, arguments: {city: Oslo}}
      - say: It snows.
  - id: alerts
    turns:
      - user: Warn me of storms in Rome.
      - {call: start_alerts, arguments: {city: Rome}, result: started}
      - say: Alerts are on.
"""
CONFIG = 'version = 1\nsuite = "dialogues"\napis = "tools.py"\nformat = "bracket"\nexamples = 0\nmax-steps = 4\n'
TYPED = """\
/open oslo
/step
/bookmark
/retry
/step
/bookmark The second try is right.
/save saved/oslo-again.yaml
/keep terse
"""
AGENT = """\
def answer(messages):
    call = {"id": "1", "function": {"name": "get_weather", "arguments": '{"city": "Oslo"}'}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "snow"},
        {"role": "assistant", "content": "It snows."},
    ]
"""
LOG = """\
{"id": "oslo", "messages": [
  {"role": "user", "content": "Weather in Oslo?"},
  {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "get_weather", "arguments": {"city": "Ås"}}}]},
  {"role": "tool", "tool_call_id": "1", "content": "sun"},
  {"role": "assistant", "content": "It is sunny."}]}
"""
WRONG_CITY, RIGHT_CITY = "[get_weather(city='Bergen')]", "[get_weather(city='Oslo')]"


def goldcall(*words, typed=None, status=0):
    ran = CliRunner().invoke(cli, [str(word) for word in words], input=typed, catch_exceptions=False)
    assert ran.exit_code == status, ran.output
    return ran.stdout


def run_with_replies(answers, *words, **how):
    answers = [Answer(answer, usage=(100, 10)) if isinstance(answer, str) else answer for answer in answers]
    with Server(in_turn(*answers)) as server:
        goldcall(*words, "--model", "test", "--api-base", server.url, **how)


def batch(name, answers, *words, status=0):
    run_options = ("--concurrency", 1, "--retries", 0, "--price", "1,10", "--format", "bracket", "--examples", 0)
    run_with_replies(answers, "--batch", "--run", name, *run_options, *words, status=status)


def bundled_runs():
    meaning, refused = "[Dictionary(keyword='petrichor')]", Fail(400, "No answer today.")
    both = ("--only", "word-meaning", "--only")
    answers = [meaning, "The smell of rain.", "[Calculator(formula='138/6')]", refused]
    batch("teacher", answers, *both, "split-the-bill", "--cache", status=3)
    search = "[ToolSearcher(keywords='calculate')]"
    answers = [refused, search, "[Calculator(", "[Calculator(formula='1875/15')]", "It is 125."]
    batch("free", answers, *both, "find-a-calculator", "--mode", "free", status=3)
    judged = (
        "--suite",
        "ctooleval-style",
        "--only",
        "move-to-chengdu",
        "--judge",
        "test",
        "--clock",
        "2026-03-02 09:00",
    )
    batch("judged", ["[GetCityClimate(city='成都')]", "成都日照少，可能住不惯。", "Score: 4"], *judged)


def custom_runs():
    Path("dialogues").mkdir()
    for name, text in (("tools.py", TOOLS), ("dialogues/weather.yaml", DIALOGUES), ("goldcall.toml", CONFIG)):
        Path(name).write_text(text, encoding="utf-8", newline="\n")
    answers = [WRONG_CITY, "It is sunny.", "[start_alerts(city='Rome')]", "Alerts are on."]
    batch("own", answers, "--mode", "free", "--allow-live")
    run_with_replies([WRONG_CITY, RIGHT_CITY, "It snows."], "--plain", typed=TYPED)
    set_preference("theme", "textual-light")


def runs_of_other_kinds():
    """A simulated user, a user's own agent, an imported log, and a baseline."""
    Path("bot.py").write_text(AGENT, encoding="utf-8", newline="\n")
    Path("log.json").write_text(LOG, encoding="utf-8", newline="\n")
    answers = ["Do you mean in Norway?", "Yes, in Norway.", RIGHT_CITY, "It snows.", STOP]
    batch("simulated", answers, "--only", "oslo", "--user", "test", "--allow-live")
    goldcall("--batch", "--agent", "bot.py:answer", "--only", "oslo", "--run", "agent", "--allow-live")
    goldcall("import", "log.json", "--suite", "dialogues", "--apis", "tools.py", "--run", "imported")
    goldcall("baseline", "agent", "--out", "baseline.json")


def generation():
    with Server(Agents()) as server:
        served = ("--model", "test", "--api-base", server.url, "--concurrency", 1)
        goldcall("generate", *served, "--dialogues", 2, "--out", "made")


def main():
    target = Path(__file__).resolve().parent / (sys.argv[1] if len(sys.argv) > 1 else __version__)
    if target.exists():
        sys.exit(f"{target} exists, and fixtures are never changed. Give another name.")
    with tempfile.TemporaryDirectory() as name:
        top = Path(name).resolve()
        os.environ["GOLDCALL_HOME"] = str(top / "home")
        (top / "project").mkdir()
        with chdir(top / "project"):
            bundled_runs()
            generation()
            custom_runs()
            runs_of_other_kinds()
            batches = [row["run"] for row in list_runs() if row["kind"] == "batch"]
            exports = {run: json.loads(goldcall("export", run, "--json")) for run in batches}
        (top / "exports.json").write_text(json.dumps(exports, indent=1) + "\n", encoding="utf-8", newline="\n")
        # Of the same length, since the catalogue holds each journal's size.
        here, elsewhere = os.fsencode(top), b"/elsewhere".ljust(len(os.fsencode(top)), b"-")
        for path in top.rglob("*"):
            if path.is_file():
                path.write_bytes(path.read_bytes().replace(here, elsewhere))
        shutil.copytree(top, target, ignore=shutil.ignore_patterns("*.lock", "__pycache__", "history"))


if __name__ == "__main__":
    main()
