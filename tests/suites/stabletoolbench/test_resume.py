"""The agent, the simulator and the judge are each paid once, however a run is stopped."""

import re
import threading
from collections import Counter

import pytest

from goldcall.store import journal_path
from support.batching import finish, start
from support.piloting import action
from support.server import Answer, Fail, in_turn
from support.toolbench import FORECAST, Cast, answer, simulated, write_queries

JUDGED = ("--judge", "judge")
WHOLE = {"agent": 4, "sim": 2, "judge": 8}
"""For two queries: a call and an answer each, then three rounds and FAC."""


@pytest.fixture
def cast():
    write_queries(2)
    with Cast() as cast:
        yield cast


def entries_with_their_parts():
    return re.findall(r'(?:\{"type":"part".*\n)*.+\n', journal_path("run").read_text(encoding="utf-8"))


@pytest.mark.slow
def test_a_journal_cut_after_any_line_is_completed_by_the_requests_that_it_lacks(goldcall, cast):
    command = cast.command(*JUDGED, "--only", 1)
    whole = goldcall(*command).json
    lines = entries_with_their_parts()
    # Two steps, each checkpointed first, with the simulation in the first; four judgements; labels; and scores.
    for kept, requests in zip(range(2, len(lines) + 1), (6, 5, 5, 4, 4, 3, 2, 1, 0, 0, 0), strict=True):
        journal_path("run").write_text("".join(lines[:kept]), encoding="utf-8")
        for file in journal_path("run").parents[1].glob("cache/tool_response_cache/*/*/*.json"):
            file.unlink()
        cast.requests.clear()
        resumed = goldcall(*command).json
        added = [note for note in resumed["notes"] if note not in whole["notes"]]
        assert ["cut short" in note for note in added] == [True] * (kept in (2, 3, 5))
        assert (resumed | {key: whole[key] for key in ("notes", "reused", "all_reused")}, len(cast.requests)) == (
            whole,
            requests,
        )


def test_a_call_that_was_simulated_and_cached_just_before_a_kill_is_no_hit(goldcall, cast):
    call = action(FORECAST, city="a")
    cast.handlers["agent"] = in_turn(call, call, answer(), call, answer())
    whole = goldcall(*cast.command("--only", 1)).json
    up_to_simulation = entries_with_their_parts()[:3]
    journal_path("run").write_text("".join(up_to_simulation), encoding="utf-8")
    resumed = goldcall(*cast.command("--only", 1)).json
    assert (resumed["scores"], cast.asked["sim"]) == (whole["scores"], 1)
    assert resumed["tables"]["origins"] == {"results": {"cache": 1, "simulator": 1}}


@pytest.mark.slow
@pytest.mark.parametrize("role", ["sim", "judge"])
def test_a_kill_loses_only_the_request_in_flight(goldcall, cast, role):
    usual, reached, killed = cast.handlers[role], threading.Event(), threading.Event()

    def hanging(body):
        if cast.asked[role] == 2:
            reached.set()
            killed.wait(60)
        return usual(body)

    cast.handlers[role] = hanging
    process = start(*cast.command(*JUDGED, "--concurrency", 1))
    assert reached.wait(120)
    process.kill()
    finish(process)
    killed.set()
    assert goldcall(*cast.command(*JUDGED)).score("sopr")["n"] == 2
    assert cast.asked == Counter(WHOLE) + Counter([role])


def test_the_cost_limit_counts_every_role_across_resumes(goldcall, cast):
    for role, handler in [*cast.handlers.items()]:
        cast.handlers[role] = lambda body, handler=handler: Answer(handler(body), usage=(1_000_000, 0))
    prices = ["--price", "1,0", "--judge-price", "1,0"]
    refused = goldcall(*cast.command(*JUDGED, *prices, "--max-cost", 5))
    assert (refused.status, "--simulator-price" in refused.err, cast.requests) == (2, True, [])
    for limit in (1, 3, 3, 7, 13, 14):
        ran = goldcall(*cast.command(*JUDGED, *prices, "--simulator-price", "1,0", "--max-cost", limit))
        assert (ran.status, ran.json["usage"]["cost"], len(cast.requests)) == (3 * (limit < 14), limit, limit)
    assert cast.asked == WHOLE


@pytest.mark.slow
def test_a_run_is_judged_later_in_more_rounds_and_by_another_judge(goldcall, cast):
    cast.handlers["stern"] = lambda _: "Verdict: Unsolved"
    goldcall(*cast.command())
    assert goldcall(*cast.command(*JUDGED, "--dry-run")).json["requests"] == 8
    for options, value in ((JUDGED, 1), (("--judge", "stern"), 0), ((*JUDGED, "--rounds", 4), 1), (JUDGED, 1)):
        assert goldcall(*cast.command(*options)).score("sopr")["value"] == value
    assert cast.asked == WHOLE | {"judge": 10, "stern": 8}


@pytest.mark.parametrize("role", ["sim", "judge"])
@pytest.mark.slow
def test_an_auxiliary_model_that_fails_leaves_no_score_and_costs_no_second_answer(goldcall, cast, role):
    usual, cast.handlers[role] = cast.handlers[role], lambda _: Fail(400)
    ran = goldcall(*cast.command(*JUDGED))
    assert (ran.status, ran.score("sopr")["value"], ran.score("finished")["n"]) == (3, None, 0)
    cast.handlers[role] = usual
    assert goldcall(*cast.command(*JUDGED)).score("sopr")["value"] == 1
    assert cast.asked["agent"] == 4


def test_a_silent_simulator_stops_the_run_though_the_agent_answers(goldcall, cast):
    write_queries(10)
    cast.handlers["sim"] = lambda _: Fail(503)
    ran = goldcall(*cast.command("--retries", 0, "--concurrency", 1))
    assert (ran.status, "sim has stopped answering" in ran.err, cast.asked) == (3, True, {"agent": 3, "sim": 3})


def test_no_cache_keeps_a_simulators_nonsense(goldcall, cast):
    call = action(FORECAST, city="a")
    cast.handlers["agent"] = in_turn(call, call, answer())
    cast.handlers["sim"] = lambda body: "Sorry." if cast.asked["sim"] <= 3 else simulated(body)
    ran = goldcall(*cast.command("--only", 1, "--cache"))
    assert ran.json["tables"]["origins"] == {"results": {"failed": 1, "simulator": 1}}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--judge", "gold"), "cannot be the judge"),
        (("--judge", "openai/gpt-4o", "--judge-api-base", ""), "OPENAI_API_KEY"),
        (("--rounds", 2), "needs a --judge"),
    ],
)
def test_a_judge_that_cannot_work_is_refused_before_the_agent_is_paid(goldcall, cast, options, words):
    ran = goldcall(*cast.command(*options))
    assert (ran.status, words in ran.err, cast.requests) == (2, True, [])


@pytest.mark.slow
def test_one_dask_cluster_asks_all_three_roles(goldcall, cast, monkeypatch):
    import distributed

    clusters, real = [], distributed.LocalCluster
    monkeypatch.setattr(distributed, "LocalCluster", lambda **how: clusters.append(how) or real(**how))
    ran = goldcall(*cast.command(*JUDGED, "--scheduler", "local"))
    assert (ran.score("sopr")["value"], cast.asked, len(clusters)) == (1, WHOLE, 1)
    assert (goldcall(*cast.command(*JUDGED)).json, cast.asked) == (ran.json | {"reused": 4, "all_reused": True}, WHOLE)
