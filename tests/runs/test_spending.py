"""--max-cost, --price, --cache and --dry-run."""

import pytest

from goldcall.store import runs_folder
from support.batching import LIMIT, answers
from support.server import Answer, Raw

DOLLAR_EACH = ("--price", "50,500000")  # for 10,000 tokens in and 1 out


@pytest.fixture(autouse=True)
def counted(server, script):
    server.handler = lambda body: Answer(script.middling(body), usage=(10_000, 1))


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_the_cost_limit_holds_at_any_concurrency_and_counts_earlier_spending(batch, server, mode):
    options = ("--run", "r", "--mode", mode, "--concurrency", 64, *DOLLAR_EACH, "--max-cost")
    for limit, spent in ((0, 0), (2.5, 3), (2.5, 3), (4, 4)):
        ran = batch(*options, limit)
        assert (ran.status, ran.json["usage"]["cost"], len(server.requests)) == (3, spent, spent)
        assert "--max-cost" in ran.err.split("To resume")[0]
    assert batch(*options, 100).status == 0


@pytest.mark.slow
def test_the_cost_limit_holds_between_the_steps_of_free_running_episodes(batch, server):
    ran = batch("--mode", "free", "--repeats", 8, "--concurrency", 64, *DOLLAR_EACH, "--max-cost", 30)
    assert (ran.status, len(server.requests)) == (3, 30)


def test_a_limit_that_the_last_reply_reaches_is_not_a_failure(batch, script):
    assert batch(*DOLLAR_EACH, "--max-cost", script.steps).status == 0


@pytest.mark.slow
def test_replies_that_were_stored_without_a_price_count_too(batch, server, script):
    assert batch("--run", "r").json["usage"]["cost"] is None
    assert batch("--run", "r", "--repeats", 2, *DOLLAR_EACH, "--max-cost", script.steps + 1).status == 3
    assert len(server.requests) == script.steps + 1


def test_a_request_that_is_billed_and_gives_no_reply_counts_too(batch, server):
    server.handler = lambda body: Answer("I", finish="content_filter", usage=(10_000, 1))
    for _ in range(2):
        ran = batch("--run", "r", *DOLLAR_EACH, "--max-cost", 2)
        assert (ran.status, ran.json["usage"]["cost"], len(server.requests)) == (3, 2, 2)


def test_a_listed_price_is_used(goldcall, server):
    options = ("--batch", "--json", "--limit", LIMIT, "--model", "openai/gpt-4o-mini", "--api-base", server.url)
    ran = goldcall(*options, "--max-cost", 1e-9)
    assert (ran.status, len(server.requests)) == (3, 1)
    assert ran.json["usage"]["cost"] > 0
    assert goldcall(*options, "--dry-run").json["cost"] > 0


def test_a_limit_without_a_price_is_refused_before_any_request(batch, server):
    ran = batch("--max-cost", 1)
    assert (ran.status, "--price IN,OUT" in ran.err, server.requests) == (2, True, [])


def test_a_limit_stops_at_a_server_that_counts_no_tokens(batch, server):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Hello"}}
    server.handler = lambda body: Raw({"id": "1", "object": "chat.completion", "model": "test", "choices": [choice]})
    ran = batch(*DOLLAR_EACH, "--max-cost", 5)
    assert (ran.status, "without token counts" in ran.err, len(server.requests)) == (3, True, 1)


@pytest.mark.slow
def test_a_grid_shares_one_limit(batch, server, script):
    options = ("--run", "g", "--format", "react", "--format", "json", *DOLLAR_EACH, "--max-cost", script.steps + 2)
    for _ in range(2):
        ran = batch(*options)
        assert (ran.status, [run["usage"]["cost"] for run in ran.json["runs"]]) == (3, [script.steps, 2])
    assert len(server.requests) == script.steps + 2


def test_cached_replies_score_the_same_and_cost_nothing(batch, server, script):
    first, second = batch("--cache", *DOLLAR_EACH), batch("--cache", *DOLLAR_EACH, "--max-cost", 1)
    assert (first.json["cached"], first.json["usage"]["cost"]) == (0, script.steps)
    assert (second.json["cached"], second.json["usage"]["cost"]) == (script.steps, 0)
    assert (second.scored, len(server.requests)) == (first.scored, script.steps)
    assert batch().json["cached"] == 0


@pytest.mark.slow
def test_the_cache_tells_repeats_sampling_models_and_endpoints_apart(batch, server, script):
    batch("--cache")
    assert batch("--cache", "--repeats", 2).json["cached"] == script.steps
    assert batch("--cache", "--temperature", 1).json["cached"] == 0
    assert batch("--cache", "--api-base", f"{server.url}/other").json["cached"] == 0
    assert [run["cached"] for run in batch("--cache", "--model", "other").json["runs"]] == [script.steps, 0]


def test_a_dry_run_counts_the_requests_that_the_run_then_sends(batch, server, script):
    server.handler = script.gold
    forecast = batch("--dry-run", "--repeats", 2, "--price", "2,10").json
    assert (server.requests, runs_folder().exists()) == ([], False)
    usage = batch("--repeats", 2, "--price", "2,10").json["usage"]
    assert forecast["requests"] == len(server.requests)
    assert {key: forecast[key] for key in usage} == pytest.approx(usage, rel=0.2)


def test_a_dry_run_leaves_out_stored_and_cached_replies(batch, script):
    batch("--run", "r", "--cache", *DOLLAR_EACH, "--max-cost", 2)
    stored, cached = batch("--run", "r", "--dry-run").json, batch("--cache", "--dry-run").json
    assert (stored["stored"], stored["requests"], stored["cost"]) == (2, script.steps - 2, None)
    assert (cached["cached"], cached["requests"]) == (2, script.steps - 2)
    assert len(answers("r")) == 2


def test_a_dry_run_needs_no_key(goldcall):
    ran = goldcall("--batch", "--dry-run", "--limit", 1, "--model", "openai/gpt-4o-mini", "--model", "gold")
    assert (ran.status, "Nothing was sent" in ran.out) == (0, True)


def test_a_limit_stops_where_a_listed_model_is_given_no_counts(goldcall, server, script):
    server.handler = lambda body: Answer(script.gold(body), usage=(0, 0))
    ran = goldcall(
        "--batch", "--json", "--limit", 3, "--model", "openai/gpt-4o-mini", "--api-base", server.url, "--max-cost", 1
    )
    assert (ran.status, len(server.requests), ran.json["usage"]["cost"]) == (3, 1, None)
