"""Generating for custom tools, and targeting a run's weaknesses."""

import json
import re
from pathlib import Path

import pytest

from goldcall.selection import open_suite
from goldcall.settings import Settings
from support.agents import Agents, agent_of, prompt_of
from support.batching import WRONG
from support.server import Answer

TOOLS = '''
from pathlib import Path
from goldcall import tool
from goldcall.apis import ApiError

STATE = {"parcels": {"P1": "shed"}}

def recall(street):
    Path("recalled.txt").write_text(street + "\\n")

@tool(LIVE)
def send_parcel(street: str) -> dict:
    """Sends a parcel to a street."""
    with Path("sent.txt").open("a") as file:
        file.write(street + "\\n")
    return {"label": street.upper()[::-1]}

@tool
def weigh_crate(state, boxes: int) -> dict:
    """Weighs a crate of boxes."""
    if boxes > MOST:
        raise ApiError("That is too many boxes.")
    return {"grams": 250 * boxes}
'''


def write_tools(live="", most=99):
    Path("tools.py").write_text(TOOLS.replace("LIVE", live).replace("MOST", str(most)))


def calls(rows, name):
    return [turn for row in rows for turn in row["turns"] if turn.get("call") == name]


def prompts(server, agent):
    return [prompt_of(body) for body in server.requests if agent_of(body) == agent]


def test_custom_tools_skip_two_agents_and_are_really_run(generate, server, rows, gold):
    write_tools()
    report = generate(6, "--apis", "tools.py").json
    assert (report["kept"], report["results"], [*report["agents"]]) == (6, "run", ["planner", "writer", "tester"])
    weighed = calls(rows(), "weigh_crate")
    assert weighed and all(turn["result"] == {"grams": 250 * turn["arguments"]["boxes"]} for turn in weighed)
    assert any(f"Result: {json.dumps(weighed[0]['result'])}" in prompt for prompt in prompts(server, "writer"))
    assert '"P1": "shed"' in prompts(server, "planner")[0]
    assert gold("--suite", "made") == gold("--suite", "made", "--apis", "tools.py") == [1, 1]
    assert "begun with other APIs" in generate(7).err


def test_a_refused_call_is_shown_to_the_writer_and_never_kept(generate, server, rows):
    write_tools(most=0)
    report = generate(2, "--apis", "tools.py", "--level", 1, "--concurrency", 1).json
    assert (report["kept"], report["dropped"]) == (2, {"call_failed": 1})
    assert sum("That is too many boxes." in prompt for prompt in prompts(server, "writer")) == 2
    assert not calls(rows(), "weigh_crate")


def test_a_writer_that_repeats_its_call_is_dropped_before_it_is_sent_again(generate, server):
    write_tools(live="live=True")
    script = server.handler

    def handle(body):  # it takes no notice of the result
        return script({"messages": [{"content": prompt_of(body).partition("\nCall: ")[0]}]})

    server.handler = handle
    report = generate(1, "--apis", "tools.py", "--allow-live", "--level", 1, "--patience", 1).json
    assert (report["dropped"], len(prompts(server, "writer"))) == ({"malformed": 1}, 2)
    assert len(Path("sent.txt").read_text("utf-8").splitlines()) == 1


def test_a_live_call_needs_allow_live_and_is_not_sent_again_on_resuming(generate, server, rows):
    write_tools(live="live=True, inverse=recall")
    refused = generate(1, "--apis", "tools.py")
    assert (refused.status, server.requests) == (2, [])
    assert "send_parcel" in refused.err and "--allow-live" in refused.err
    script = server.handler
    server.handler = lambda body: Answer(script(body), usage=(1_000_000, 0))
    options = ("--apis", "tools.py", "--allow-live", "--level", 1, "--price", "1,1")
    assert generate(1, *options, "--max-cost", 3).status == 3
    sent = Path("sent.txt").read_text("utf-8")
    assert generate(1, *options).status == 0
    assert Path("sent.txt").read_text("utf-8") == sent == calls(rows(), "send_parcel")[0]["arguments"]["street"] + "\n"
    assert Path("recalled.txt").read_text("utf-8") == sent


def test_a_live_call_without_an_inverse_is_reported(generate):
    write_tools(live="live=True")
    ran = generate(1, "--apis", "tools.py", "--allow-live", "--level", 1)
    assert [call.endswith("it has no inverse.") for call in ran.json["left_standing"]] == [True]
    assert "not rolled back" in ran.err


def test_apis_that_are_only_described_get_written_results(generate, gold):
    parameters = {"type": "object", "properties": {"unit": {"type": "string", "enum": ["kg", "lb"]}}}
    Path("tools.json").write_text(json.dumps([{"name": "weigh", "description": "Weighs.", "parameters": parameters}]))
    report = generate(1, "--apis", "tools.json").json
    assert (report["kept"], report["results"]) == (1, "model-written")
    assert "no code to run" in report["notes"][0]
    assert gold("--suite", "made") == [1, 1]


def failed_run(goldcall, server, *options):
    server.handler = lambda _: WRONG
    served = ("--model", "test", "--api-base", server.url)
    assert goldcall("--batch", "--run", "weak", *served, *options).status == 0
    server.requests.clear()
    server.handler = Agents()


def test_a_run_is_targeted_without_showing_its_dialogues(generate, goldcall, server, rows, gold):
    known = open_suite(Settings()).by_id["weather-in-vienna"]
    failed_run(goldcall, server, "--only", known.id)
    script, places = server.handler, iter(["Lima", "Oslo", "Rome", "Athens"])

    def handle(body):
        """Only real places have coordinates. The first request is the run's own."""
        answer = script(body)
        if agent_of(body) == "planner":
            task = json.loads(answer)
            request = re.sub(r'address = "\w+"', lambda _: f'address = "{next(places)}"', task["request"])
            answer = json.dumps(task | {"request": known.turns[0].text if len(server.requests) == 1 else request})
        return answer

    server.handler = handle
    report = generate(2, "--aim", "weak", "--level", 1, "--level", 2, "--concurrency", 1).json
    assert (report["kept"], report["dropped"]["overlap"], report["results"]) == (2, 1, "run")
    assert {*report["spread"]["apis"]} <= {"Geocoding", "GetWeatherForCoordinates"}
    assert {*report["spread"]["errors"]} == {"no_call", "failed_search"}
    assert {row["world"] for row in rows()} == {"starter/planner"}
    assert any("answers without calling" in prompt for prompt in prompts(server, "planner"))
    assert not any(known.turns[0].text in prompt_of(body) for body in server.requests)
    assert gold("--suite", "made") == [1, 1]


@pytest.mark.slow
def test_a_run_on_a_generated_suite_can_be_targeted(generate, goldcall, server, gold):
    first = generate(1, "--level", 1, out="first").json
    failed_run(goldcall, server, "--suite", "first")
    server.handler = Agents(seed=1)
    report = generate(2, "--aim", "weak", "--level", 1).json
    assert report["spread"]["apis"] == dict.fromkeys(first["spread"]["apis"], 2)
    assert gold("--suite", "made") == [1, 1]


def test_a_run_without_a_wrong_call_cannot_be_targeted(generate, goldcall):
    goldcall("--batch", "--run", "good", "--model", "gold", "--limit", 1)
    ran = generate(1, "--aim", "good")
    assert ran.status == 2
    assert "nothing to aim at" in ran.err


@pytest.mark.slow
def test_a_benchmarks_stubs_are_not_passed_off_as_real_results(generate, goldcall, server, gold):
    failed_run(goldcall, server, "--suite", "multiapi-style", "--limit", 1)
    report = generate(1, "--aim", "weak", "--level", 1).json
    assert (report["kept"], report["results"]) == (1, "model-written")
    assert gold("--suite", "made") == [1, 1]
