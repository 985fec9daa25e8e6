"""A small StableToolBench folder, and one loopback server that plays its agent, simulator and judge."""

import json
import zlib
from collections import Counter
from pathlib import Path

from goldcall.runs.batch import Batch
from goldcall.settings import RunOptions
from support import make_settings

from .piloting import action
from .server import Server

FORECAST, TIDES = "forecast_for_sky_watch", "tides_for_sea_watch"
GIVE_UP = action("Finish", return_type="give_up_and_restart")


def answer(text="It will be sunny."):
    return action("Finish", return_type="give_answer", final_answer=text)


def write_queries(count=2):
    """Queries 1, 2, ... in two groups. Each has FORECAST, which is relevant, and TIDES."""
    city = {"name": "City", "type": "STRING", "description": "Where.", "default": "Oslo"}
    apis = [
        {"category_name": "Weather", "tool_name": tool, "api_name": name, "required_parameters": [city]}
        for tool, name in (("Sky Watch", "Forecast"), ("Sea Watch", "Tides"))
    ]
    shared = {"api_list": apis, "relevant APIs": [["Sky Watch", "Forecast"]]}
    rows = [{"query_id": n, "query": f"What is the forecast for town {n}?", **shared} for n in range(1, count + 1)]
    folder = Path("queries/test_instruction")
    folder.mkdir(parents=True, exist_ok=True)
    for group, part in (("G1_tool", rows[::2]), ("G2_category", rows[1::2])):
        if part:
            (folder / f"{group}.json").write_text(json.dumps(part), encoding="utf-8")
    return "queries"


def text_of(body):
    return "\n".join(message["content"] or "" for message in body["messages"])


def call_then_answer(body):
    return answer() if "sunny" in body["messages"][-1]["content"] else action(FORECAST, city=town(body))


def town(body):
    return text_of(body).rpartition("for town ")[2].partition("?")[0]


def simulated(body):
    return json.dumps({"error": "", "response": {"sky": "sunny", "id": zlib.crc32(text_of(body).encode())}})


class Cast(Server):
    """A request goes to the handler that has its model's name."""

    def __init__(self, **handlers):
        self.handlers = {"agent": call_then_answer, "sim": simulated, "judge": lambda _: "Verdict: Solved"} | handlers
        super().__init__(lambda body: self.handlers[body["model"]](body))

    @property
    def asked(self):
        return dict(Counter(body["model"] for body in self.requests))

    def sent_to(self, model):
        return [body for body in self.requests if body["model"] == model]

    def settings(self, **changes):
        usual = {"suite": "stabletoolbench", "data": "queries", "mode": "free", "model": "agent", "simulator": "sim"}
        return make_settings(**usual | {"api_base": self.url} | changes)

    def command(self, *options):
        usual = ("--batch", "--json", "--suite", "stabletoolbench", "--data", "queries", "--run", "run")
        return [*usual, "--model", "agent", "--simulator", "sim", "--api-base", self.url, *options]

    async def run(self, name="run", run_options=None, **changes):
        return await Batch(name, self.settings(**changes), run_options or RunOptions(concurrency=1)).run()


def scores(summary, group="all"):
    """StableToolBench's own metrics."""
    return {
        score.metric: score.value for score in summary.scores if score.group == group and score.metric != "fabrication"
    }
