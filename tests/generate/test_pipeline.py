"""`goldcall generate`, through litellm, against scripted agents on the loopback server."""

import json
import re
import signal
import sys
import threading
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

from goldcall.dialogues import STARTER, read_dialogues
from goldcall.generate.config import AGENTS
from goldcall.tui.cli.jobs import describe_resume
from support.agents import FAULTS, Agents, agent_of, prompt_of
from support.batching import finish, start
from support.piloting import piloting
from support.server import Answer, Delay, Fail, Server


def requests_by_agent(server):
    return Counter(map(agent_of, server.requests))


def override_agent(server, agent, answer):
    """Replace one agent's response. `answer` is given the scripted one."""
    script = server.handler

    def handle(body):
        usual = script(body)
        given = answer(json.loads(usual)) if agent_of(body) == agent else usual
        return json.dumps(given) if isinstance(given, dict) else given

    server.handler = handle


def test_the_output_is_a_suite_that_gold_scores_in_full(generate, gold):
    assert generate(3).json["spread"]["levels"] == {"level-1": 1, "level-2": 1, "level-3": 1}
    assert gold("--suite", "made") == [1, 1]


@pytest.mark.slow
def test_every_kind_of_defect_is_dropped_and_reported(generate, server, rows, gold, goldcall):
    server.handler = agents = Agents(faults=0.6)
    ran = generate(24, "--price", "1,2", "--concurrency", 1)
    report = ran.json
    assert (ran.status, report["kept"], len(rows())) == (0, 24, 24)
    assert report["dropped"] == agents.made
    assert {*agents.made} == {*FAULTS}
    assert Counter(row["reason"] for row in rows("generation/dropped.jsonl")) == agents.made
    assert requests_by_agent(server)["tester"] == 24 + agents.made["rejected"]  # code has caught the rest
    assert report["spread"]["levels"] == Counter(row["group"] for row in rows())
    assert len(report["spread"]["levels"]) == 3
    assert report["domains"]["kept"] == 6
    assert report["apis"]["kept"] == len(json.loads(Path("made/apis.json").read_text("utf-8")))
    usage = report["usage"]
    assert report["cost_per_dialogue"] == pytest.approx((usage["input_tokens"] + 2 * usage["output_tokens"]) / 24e6)
    assert json.loads(Path("made/generation/report.json").read_text("utf-8")) == report
    assert {row["origin"] for row in rows()} == {"model-written"}
    assert gold("--suite", "made") == [1, 1]
    assert "model-written" in goldcall("--batch", "--suite", "made", "--model", "gold").out


@pytest.mark.slow
async def test_the_output_opens_in_the_tui(server):
    from goldcall.generate.config import GenerationConfig
    from goldcall.generate.pipeline import Generation

    await Generation(GenerationConfig(model="test", api_base=server.url, dialogues=1, levels=(3,)), Path("made")).run()
    async with piloting(suite="made", size=(120, 50)) as driver:
        await driver.enter("/run")
        assert driver.statuses == ["right"] * 4 + ["unscored"]
        assert "That is done" in driver.screen


@pytest.mark.slow
def test_the_text_report_covers_all_suites(goldcall, server):
    server.handler = Agents(faults=0.5)
    served = ("--model", "t", "--api-base", server.url, "--concurrency", 1)
    ran = goldcall("generate", *served, "--dialogues", 6, "--out", "made")
    for words in ("made · model-written", "Kept 6 of", "Dropped", "level-2 2", "The cost is unknown", "multiapi-style"):
        assert words in ran.out
    assert "goldcall --suite made" in ran.err


def test_each_agent_can_have_its_own_model_server_and_prompt(generate, server, goldcall):
    assert goldcall("generate", "--write-prompts", "mine").status == 0
    assert {path.stem for path in Path("mine").iterdir()} == {*AGENTS}
    prompt = Path("mine/tester.jinja")
    prompt.write_text(prompt.read_text("utf-8") + "Be harsh on {{ domain.name }}.")
    goldcall("generate", "--write-prompts", "mine")
    with Server(Agents()) as other:
        overrides = ("--agent-model", "tester=strict", "--agent-api-base", f"tester={other.url}")
        ran = generate(2, "--prompts", "mine", *overrides, "--about", "In French.", "--level", 2)
    assert [(body["model"], body["temperature"]) for body in other.requests] == [("strict", 0)] * 2
    assert all("Be harsh on" in prompt_of(body) for body in other.requests)
    assert all("In French." in prompt_of(body) for body in server.requests)
    assert "tester" not in requests_by_agent(server)
    assert ran.json["agents"]["tester"]["models"] == ["strict"]
    assert ran.json["spread"]["levels"] == {"level-2": 2}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--prompts", "bad"), "writer.jinja, line 2: 'colour' is undefined"),
        (("--prompts", "nowhere"), "no prompts here"),
        (("--agent-model", "testr=x"), "Did you mean tester?"),
        (("--agent-model", "tester=gold"), "cannot generate"),
        (("--max-cost", 1), "the price of test is unknown"),
        (("--aim", "nothing"), "no run called nothing"),
        (("--apis", "nothing.py"), "no file nothing.py"),
        (("--avoid", "nothing"), "no suite or file called nothing"),
        (("--data", "nowhere"), "--data must hold the files"),
        (("--out", "bad"), "it holds mine.yaml"),
    ],
)
def test_bad_input_is_refused_before_anything_is_asked(generate, server, options, words):
    Path("bad").mkdir()
    Path("bad/writer.jinja").write_text("Write\n{% if level == 3 %}{{ colour }}{% endif %}")
    Path("bad/mine.yaml").write_text("version: 1")
    ran = generate(1, *options)
    assert (ran.status, server.requests) == (2, [])
    assert words in ran.err


def test_structured_output_is_asked_for_until_it_is_refused(generate, server):
    script = server.handler
    refusal = Fail(400, "Unsupported parameter: response_format")
    server.handler = lambda body: refusal if "response_format" in body else f"Here:\n```json\n{script(body)}\n```"
    ran = generate(1)
    assert server.requests[0]["response_format"]["json_schema"]["schema"]["required"] == ["domains"]
    assert ["response_format" in body for body in server.requests] == [True] + [False] * 5
    assert ran.status == 0
    assert any("refuses response_format" in note for note in ran.json["notes"])


@pytest.mark.parametrize(
    ("agent", "answer", "words", "most"),
    [
        ("proposer", "I cannot.", "no usable domain: 3 unreadable", 3),
        ("designer", {"apis": [{"name": "No good", "description": ""}]}, "no usable API: 3 bad_api", 4),
        ("writer", Answer('{"exchanges": [{"cal', finish="length"), "6 cut_off (the token limit", 14),
        ("tester", {"verdict": "wrong", "reason": "Dull."}, "The tester: Dull.", 20),
        pytest.param("tester", {"verdict": "off_level"}, "6 off_level", 20, marks=pytest.mark.slow),
        pytest.param("tester", "Looks fine to me!", "6 unreadable", 20, marks=pytest.mark.slow),
    ],
)
def test_a_model_that_yields_nothing_stops_early_and_says_why(generate, server, agent, answer, words, most):
    script = server.handler
    override_agent(server, agent, lambda _: answer)
    ran = generate(500, "--domains", 1, "--patience", 6, "--concurrency", 1)
    assert (ran.status, ran.json["kept"]) == (3, 0)
    assert words in ran.err
    assert len(server.requests) <= most
    assert not Path("made/dialogues.jsonl").exists()
    server.handler = script
    ran = generate(1, "--domains", 1, "--model", "better")
    assert ran.status == 0
    assert 'model was "test", now "better"' in ran.err


def test_quick_drops_do_not_end_a_run_whose_good_dialogues_are_still_in_flight(generate, server):
    turns = count()
    override_agent(server, "planner", lambda task: "No." if 0 < next(turns) < 4 else Delay(0.1, json.dumps(task)))
    assert generate(4, "--patience", 2, "--domains", 1).status == 0


def test_duplicates_and_overlaps_are_dropped_before_the_writer_is_paid(generate, server, rows):
    known = read_dialogues(next(STARTER.glob("*3*.yaml")))[1]
    requests = []

    def plan(task):
        requests.append(task["request"])
        copies = {2: f"Please, {requests[0].upper()}!", 3: f"Hello there. {known.turns[0].text}"}
        return task | {"request": copies.get(len(requests), task["request"])}

    taken = {"name": "add_alarm", "description": "Sets one.", "returns": [{"name": "id", "type": "string"}]}
    override_agent(server, "planner", plan)
    override_agent(server, "designer", lambda made: {"apis": [*made["apis"], made["apis"][0], taken]})
    report = generate(2, "--concurrency", 1).json
    assert report["dropped"] == report["apis"]["dropped"] == {"duplicate": 1, "overlap": 1}
    assert requests_by_agent(server)["writer"] == 2
    assert f"{known.id} of starter" in rows("generation/dropped.jsonl")[-1]["detail"]
    assert "not here: api-bank" in report["notes"][0]


def test_a_custom_suite_can_be_avoided(generate, server):
    generate(1, out="first")
    server.handler = Agents()  # the same words again
    report = generate(1, "--avoid", "first").json
    assert report["apis"]["dropped"]["overlap"] >= 2
    assert "first" in report["checked_against"]


def test_the_cost_limit_stops_it_and_raising_it_pays_for_nothing_twice(generate, server):
    script = server.handler
    server.handler = lambda body: Answer(script(body), usage=(10_000, 0))
    ran = generate(4, "--price", "1,1", "--max-cost", 0.065)
    assert (ran.status, len(server.requests)) == (3, 7)
    assert "--max-cost" in ran.err and "To resume: goldcall generate" in ran.err
    assert generate(4, "--price", "1,1", "--max-cost", 0.065).status == 3
    assert generate(4, "--price", "1,1", "--max-cost", 1).json["usage"]["cost"] == pytest.approx(0.14)
    assert len(server.requests) == 2 + 3 * 4


@pytest.mark.slow
def test_the_cost_limit_holds_though_one_agent_costs_far_more(generate, server):
    script = server.handler
    server.handler = lambda body: Delay(0.3 * (agent_of(body) == "writer"), Answer(script(body), usage=(10_000, 0)))
    ran = generate(16, "--price", "0.01,0", "--agent-price", "writer=100,0", "--max-cost", 1.5)
    assert (ran.status, requests_by_agent(server)["writer"]) == (3, 2)


@pytest.mark.slow
def test_sloppy_formatting_drops_nothing(generate, server, gold):
    script = server.handler

    def handle(body):
        answer = json.loads(script(body))
        match agent_of(body):
            case "proposer":
                answer = answer["domains"]
            case "designer":
                for api in answer["apis"]:
                    api["parameters"] = {field.pop("name"): field for field in api["parameters"]}
            case "planner":
                answer["level"] = f"Level {answer['level']}"
            case "writer":
                answer["exchanges"][-1]["user"] = "Thanks!"
                for call in answer["exchanges"][-1]["calls"]:
                    call["arguments"] = json.dumps(call["arguments"])
            case "tester":
                answer = {"verdict": "Keep", "reason": None}
        return f"Sure! Here it is:\n```json\n{json.dumps(answer, indent=2)}\n```\nAnything else?"

    server.handler = handle
    report = generate(6).json
    assert (report["kept"], report["dropped"], report["apis"]["dropped"]) == (6, {}, {})
    assert gold("--suite", "made") == [1, 1]


def test_a_dropped_task_names_its_domain(generate, server, rows):
    override_agent(server, "planner", lambda _: "I cannot help with that.")
    generate(1, "--patience", 1)
    assert rows("generation/dropped.jsonl")[0]["domain"]


def test_transient_errors_are_retried_and_a_failed_request_is_not_a_drop(generate, server):
    errors = iter([Fail(503, headers={"Retry-After": "0"}), None, *[Fail(400, "The prompt is no good.")] * 3])
    override_agent(server, "writer", lambda script: next(errors, None) or script)
    report = generate(2, "--concurrency", 1).json
    assert (report["kept"], report["dropped"], requests_by_agent(server)["writer"]) == (2, {}, 6)
    assert ["response_format" in body for body in server.requests if agent_of(body) == "writer"][-2:] == [True, False]
    assert "nor as dropped: 1." in report["notes"][-2]
    assert "without its schema" in report["notes"][-1]


@pytest.mark.slow
def test_requests_that_are_always_refused_do_not_end_a_resumption(generate, server):
    script, verdicts = server.handler, {}

    def handle(body):  # every other task is against its policy, for good
        if agent_of(body) == "writer" and not verdicts.setdefault(prompt_of(body), len(verdicts) % 2):
            return Fail(400, "It was flagged by the content policy.")
        return script(body)

    server.handler = handle
    assert generate(22, "--concurrency", 1).status == 0
    assert generate(23, "--concurrency", 1).status == 0


def test_a_broken_edit_is_reported_before_more_is_paid_for(generate, server):
    generate(1)
    with Path("made/dialogues.jsonl").open("a") as file:
        file.write("{broken\n")
    before, ran = len(server.requests), generate(2)
    assert (ran.status, len(server.requests), "line 2" in ran.err) == (2, before, True)


def test_asking_for_more_keeps_a_reviewers_edits(generate, server, rows):
    generate(3)
    first, _, third = rows()
    first["turns"][-1]["say"] = "Reviewed."
    Path("made/dialogues.jsonl").write_text(f"{json.dumps(first)}\n{json.dumps(third)}")
    before = len(server.requests)
    assert generate(3).status == 0
    assert (rows(), len(server.requests)) == ([first, third], before)
    assert generate(5).status == 0
    assert (rows()[:2], len(rows()), requests_by_agent(server)["designer"]) == ([first, third], 4, 1)


@pytest.mark.parametrize("name", ["generation/journal.jsonl", "dialogues.jsonl"])
def test_a_newer_goldcalls_folder_is_refused_and_left_as_it_is(generate, server, name):
    def files():
        return {path: path.read_bytes() for path in Path("made").rglob("*.json*")}

    assert generate(1).json["version"] == 1
    path = Path("made", name)
    path.write_bytes(re.sub(rb'^(\{"version": ?)\d+', rb"\g<1>99", path.read_bytes()))
    before, ran = (files(), len(server.requests)), generate(2)
    assert (ran.status, "a newer goldcall wrote this" in ran.err) == (2, True)
    assert (files(), len(server.requests)) == before


def test_a_reply_that_is_billed_but_withheld_counts_in_the_cost(generate, server):
    script, withheld = server.handler, [Answer("I", finish="content_filter", usage=(1000, 0))]
    server.handler = lambda body: withheld.pop() if withheld else Answer(script(body), usage=(1000, 0))
    assert generate(1).json["usage"]["input_tokens"] == 1000 * len(server.requests)
    assert all("response_format" in body for body in server.requests)


def test_a_login_in_the_address_is_neither_stored_nor_shown(generate, server):
    server.handler = lambda _: "No."
    url = server.url.replace("//", "//me:hunter2@")
    ran = generate(1, "--patience", 1, "--api-base", url, "--agent-api-base", f"tester={url}")
    assert ran.status == 3
    assert "hunter2" not in ran.err + ran.out + Path("made/generation/journal.jsonl").read_text("utf-8")


def test_a_key_in_an_api_servers_address_is_not_shown(server):
    url = f"{server.url}/mcp?key=hunter2"
    words = describe_resume(1, ["generate", "--apis", url], {"apis": url})
    assert "/mcp" in words and "hunter2" not in words


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("stop", "status", "lost"), [("SIGKILL", -9, 4), ("SIGINT", 130, 0)])
def test_it_resumes_after_a_signal(generate, server, rows, gold, stop, status, lost):
    script, reached = server.handler, threading.Event()

    def handle(body):
        if len(server.requests) >= 30:
            reached.set()
        return Delay(0.05, script(body))

    server.handler = handle
    options = ("--model", "test", "--api-base", server.url, "--dialogues", 20, "--out", "made", "--concurrency", 4)
    process = start("generate", *options)
    assert reached.wait(150)
    assert "Another process" in generate(20).err
    process.send_signal(signal.Signals[stop])
    assert finish(process).status == status
    report = generate(20).json
    assert 0 <= len(server.requests) - sum(agent["answers"] for agent in report["agents"].values()) <= lost
    assert len({row["id"] for row in rows()}) == report["agents"]["planner"]["answers"] == 20
    assert gold("--suite", "made") == [1, 1]


@pytest.mark.slow
def test_it_runs_on_a_dask_cluster(generate, server):
    ran = generate(3, "--scheduler", "local")
    assert ran.status == 0, ran.err
    assert ran.json["kept"] == 3
    assert all("response_format" in body for body in server.requests)
