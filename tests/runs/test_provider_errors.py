"""A provider's errors are never scored, and never vanish from the total."""

import shlex

import pytest

from goldcall.runs.stored import StoredRun
from support.batching import against, answers, prompt
from support.server import Answer, Cut, Delay, Drop, Fail, in_turn

TOO_LONG = Fail(400, "The prompt is too long")


def failing_after(count, answer, fault):
    left = iter(range(count))
    return lambda body: fault if next(left, None) is None else answer(body)


@pytest.mark.slow
def test_transient_errors_do_not_change_the_scores(batch, server, script, clean):
    faults = iter([Fail(429), Fail(500), Fail(503), Drop(), Cut("Half"), Answer(None), Delay(60, "Late")])
    server.handler = lambda body: next(faults, None) or script.middling(body)
    ran = batch("--timeout", 2)
    assert (ran.status, ran.scored) == (0, clean())
    assert len(server.requests) >= script.steps + 7


def test_a_transient_error_is_retried(batch, server, script):
    faults = iter([Fail(429, headers={"Retry-After": "0"})])
    server.handler = lambda body: next(faults, None) or script.gold(body)
    assert (batch().status, len(server.requests)) == (0, script.steps + 1)


@pytest.mark.parametrize(
    "fault",
    [TOO_LONG, pytest.param(Fail(500, "The prompt broke me"), marks=pytest.mark.slow)],
    ids=["refused", "out of retries"],
)
def test_a_step_without_a_reply_is_counted_separately_and_requested_again(goldcall, batch, server, script, fault):
    gold = goldcall("--batch", "--json", "--limit", 3, "--model", "gold")
    first = iter([fault])
    server.handler = lambda body: next(first, None) or script.gold(body)
    ran = batch("--concurrency", 1, "--retries", 0, "--fail-under", 1)
    assert (ran.status, ran.json["complete"], ran.json["errors"]) == (3, False, {})
    assert ran.json["steps"] == {"total": script.steps, "errored": 1}
    assert (ran.score("accuracy")["value"], ran.score("accuracy")["n"]) == (1, gold.score("accuracy")["n"] - 1)
    assert fault.message in ran.err
    [failure] = StoredRun(ran.json["run"]).missing_steps()
    assert (failure.step, fault.message in failure.error) == (0, True)

    resumed = goldcall(*shlex.split(ran.err.split("To resume: goldcall ")[1]))
    assert (resumed.status, resumed.scored) == (0, gold.scored)
    assert server.requests[script.steps :] == server.requests[:1]
    assert StoredRun(ran.json["run"]).missing_steps() == []


def test_a_server_that_dies_is_given_up_on(batch, server, script, clean):
    server.handler = failing_after(2, script.middling, Fail(503))
    ran = batch("--run", "r", "--concurrency", 1, "--retries", 0)
    assert (ran.status, ran.json["steps"]["errored"]) == (3, script.steps - 2)
    assert "stopped answering" in ran.err
    assert len(server.requests) == 2 + 3 < script.steps
    server.handler = script.middling
    assert batch("--run", "r").scored == clean()


@pytest.mark.slow
def test_steps_that_always_fail_do_not_block_the_rest_of_a_resumed_run(batch, server, script):
    server.handler = failing_after(1, script.gold, Fail(500))
    options = ("--run", "r", "--concurrency", 1, "--retries", 0)
    batch(*options)
    cursed = set(map(prompt, server.requests[1:]))
    server.handler = lambda body: Fail(500) if prompt(body) in cursed else script.gold(body)
    assert batch(*options).json["steps"]["errored"] == len(cursed) == 3


def test_refusals_are_no_sign_of_a_dead_server(batch, server, script):
    server.handler = in_turn(TOO_LONG)
    ran = batch("--concurrency", 1)
    assert (ran.status, len(server.requests)) == (3, script.steps)
    assert ran.score("accuracy")["value"] is None


@pytest.mark.parametrize("fault", [Fail(401, "Incorrect API key"), Fail(404, "The model does not exist")])
def test_a_bad_key_or_name_stops_at_once_and_leaves_no_run(goldcall, batch, server, fault):
    server.handler = in_turn(fault)
    ran = batch("--concurrency", 2)
    assert (ran.status, ran.out) == (2, "")
    assert fault.message in ran.err
    assert len(server.requests) <= 2
    assert goldcall("runs", "--json").json == []


def test_a_spent_quota_keeps_the_replies_in_flight(batch, server, script):
    spent = iter([None, None, Fail(402, "insufficient credits")])
    server.handler = lambda body: next(spent, None) or Delay(0.2, script.gold(body))
    ran = batch("--run", "r", "--concurrency", 3)
    assert ran.status == 3
    assert "quota" in ran.err
    assert len(answers("r")) == len(server.requests) - 1 >= 2


def test_no_key_is_stored_or_shown(goldcall, server, script, home, monkeypatch):
    key, password = "plain-words-as-a-key", "open-sesame"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    server.url = server.url.replace("//", f"//me:{password}@")
    server.handler = failing_after(2, script.gold, Fail(400, f"I dislike {key} and {password}"))
    ran = goldcall(*against(server, "--cache"))
    assert ran.status == 3
    files = {path.suffix: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    assert files.keys() >= {".jsonl", ".json", ".sqlite"}
    assert b"I dislike" in files[".jsonl"]
    everything = b"".join([*files.values(), ran.out.encode(), ran.err.encode()])
    assert [secret for secret in (key, password) if secret.encode() in everything] == []


def test_a_query_in_the_address_is_refused_and_not_shown(batch, server):
    server.url += "?token=swordfish"
    ran = batch()
    assert (ran.status, server.requests) == (2, [])
    assert "has a query" in ran.err
    assert "swordfish" not in ran.err


def test_a_model_that_declines_has_answered(batch, server, script):
    server.handler = lambda body: Answer(None, extra={"refusal": "I cannot help with that."})
    ran = batch("--run", "r")
    assert (ran.status, list(ran.json["errors"]), len(server.requests)) == (0, ["no_call"], script.steps)
    assert answers("r")[0].attempt.reply.text == "I cannot help with that."


def test_an_episode_that_outgrows_the_context_is_scored_as_a_failure(batch, server):
    loop = "Action: GetToday\nAction Input: {}"
    server.handler = lambda body: TOO_LONG if prompt(body).count("Action: GetToday") > 1 else loop
    ran = batch("--mode", "free", "--max-steps", 3, "--run", "r")
    assert (ran.status, ran.score("dialogue_accuracy")["value"], ran.score("dialogue_accuracy")["n"]) == (0, 0, 3)
    assert any("outgrew the model's context" in note for note in ran.json["notes"])
    assert StoredRun("r").summary().to_json()["errors"] == ran.json["errors"]


def test_a_first_prompt_that_is_too_long_is_no_failure_of_the_model(batch, server):
    server.handler = lambda body: TOO_LONG
    assert batch("--mode", "free").status == 3
