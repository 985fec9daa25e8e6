"""ReAct with several attempts, and depth-first search."""

import re

import pytest
from msgspec.structs import replace

from goldcall.agent import ModelAgent, add_attempts, all_attempts, answers_user, gives_up
from goldcall.dialogues import NativeCall, Reply, UserError
from goldcall.runs.batch import Batch
from goldcall.runs.stored import StoredRun
from goldcall.selection import open_suite
from goldcall.settings import RunOptions, Settings
from goldcall.step import new_episode
from support import make_settings, shared_rows
from support.piloting import ALARM, action
from support.scripted import Scripted, format_named, play_out, suite_of
from support.server import Fail, Server, in_turn
from support.toolbench import FORECAST, GIVE_UP, TIDES, Cast, answer, scores, text_of, write_queries

RETRY = "You have been at this point before"


class Traced:
    """Follows a trace's script with native calls. Each reply carries its number, by which later requests show it."""

    name = "traced"

    def __init__(self, script):
        self.script, self.requests = script, []

    async def complete(self, request, observation, emit=None):
        number, last = len(self.requests), request.messages[-1]
        own = str([message for message in request.messages if message["role"] == "assistant"])
        history = list(dict.fromkeys(map(int, re.findall(r"reply#(\d+)", own))))
        self.requests.append({"history": history, "retry_hint": last["role"] == "user" and RETRY in last["content"]})
        kinds = self.script[min(number, len(self.script) - 1)].split("+")
        calls = {
            "call": [(FORECAST, "")],
            "two_calls": [(FORECAST, ""), (TIDES, "")],
            "unknown": [("nowhere", "")],
            "bad_finish": [("Finish", ', "return_type": "give_answer"')],
            "answer": [("Finish", ', "return_type": "give_answer", "final_answer": "Yes."')],
            "give_up": [("Finish", ', "return_type": "give_up_and_restart"')],
            "think": [],
        }[kinds[-1]]
        made = tuple(NativeCall(name, f'{{"city": "reply#{number}"{more}}}') for name, more in calls)
        return request, Reply(f"reply#{number}" * ("think" in kinds), calls=made)


@pytest.mark.slow
async def test_the_originals_traces_are_reproduced():
    rows = shared_rows("conformance/stabletoolbench/search_traces.jsonl")
    base = Settings(suite="stabletoolbench", data=write_queries(1), mode="free")
    suite, format = open_suite(base), format_named("native", 0)
    for row in rows:
        dfs = row["method"].startswith("DFS")
        limits = {"max_depth": row["max_depth"], "max_requests": row["max_requests"] if dfs else None}
        settings = replace(base, strategy="dfs" if dfs else "react", tries=int(row["method"][-1]), **limits)
        model, start = Traced(row["script"]), new_episode(suite.dialogues[0], settings, suite.info)
        episode = await play_out(start, ModelAgent(model, format), suite)
        solution = suite.dataset.solution(episode)
        assert model.requests == row["requests"], row
        assert len(all_attempts(episode)) == row["request_count"]
        assert (answers_user(episode.attempts[-1].turn), solution.finished) == (row["answered"], row["answered"])
        assert (bool(solution.final_answer), solution.method) == (row["valid_data"], row["method"])
        assert add_attempts(start, all_attempts(episode)) == episode
    assert len(rows) == 120


async def test_a_search_resumes_where_it_stopped_and_is_scored_from_its_journal():
    write_queries(1)
    steps = [action(TIDES, city="a"), action(TIDES, city="b"), GIVE_UP, Fail(400), action(FORECAST, city="c"), answer()]
    with Cast(agent=in_turn(*steps)) as cast:
        stopped = await cast.run(strategy="dfs")
        assert (stopped.complete, scores(stopped)["finished"]) == (False, None)
        assert [
            (entry.step, "400" in entry.error or "failed" in entry.error) for entry in StoredRun("run").missing_steps()
        ] == [(1, True)]
        summary = await cast.run(strategy="dfs")
    *_, failed, retry, deeper = map(text_of, cast.sent_to("agent"))
    assert cast.asked == {"agent": 6, "sim": 3}
    assert failed == retry and f'- {TIDES} with {{"city": "b"}} gave {{"error": "", "response": {{"sky"' in retry
    assert RETRY not in deeper and '"city": "b"' not in deeper and '"city": "a"' in deeper
    assert scores(summary) == {"finished": 1, "relevant_apis": 1, "cache_hit_rate": 0}
    assert summary.reused == 3
    assert StoredRun("run").summary() == replace(summary, reused=0)
    [episode] = StoredRun("run").episodes()
    assert [attempt.step for attempt in all_attempts(episode)] == [0, 1, 2, 1, 2]


async def test_the_reply_cache_does_not_hand_a_fresh_attempt_the_last_ones_reply():
    write_queries(1)
    with Cast(agent=in_turn(GIVE_UP, answer())) as cast:
        for name in ("first", "second"):
            assert scores(await cast.run(name, RunOptions(cache=True), tries=2))["finished"] == 1
    assert cast.asked == {"agent": 2}


SIGN_IN = action("GetUserToken", username="maya", password="wrong")


async def test_on_a_suite_with_gold_a_dropped_branch_leaves_no_state_and_earns_nothing():
    settings = Settings(mode="free", only=(ALARM,), strategy="dfs", tries=2)
    suite = open_suite(settings)
    token, alarm = (action(call.name, **call.arguments) for call in suite.dialogues[0].calls)
    script = Scripted("Final Answer: Who are you?", token, alarm, action("GiveUp"), "Final Answer: No.")
    episode = await play_out(
        new_episode(suite.dialogues[0], settings, suite.info), ModelAgent(script, format_named("react")), suite
    )
    assert [attempt.step for attempt in all_attempts(episode)] == [0, 1, 2, 3, 2]
    assert [attempt.verdict.status for attempt in all_attempts(episode) if gives_up(attempt.turn)] == ["unscored"]
    assert '"name": "GiveUp"' in str(episode.attempts[0].request.messages)
    values = [(score.metric, score.value) for score in suite.scorer.task_scores(episode, format_named("react"))]
    values = [value for value in values if value[0] in ("accuracy", "end_state")]
    assert values == [("accuracy", True), ("accuracy", False), ("end_state", False)]


async def test_a_search_never_undoes_a_message_sent_to_the_user():
    with Server(in_turn("Final Answer: Who are you?", SIGN_IN, action("GiveUp"))) as server:
        settings = Settings(mode="free", only=(ALARM,), strategy="react", tries=3, model="m", api_base=server.url)
        summary = await Batch("run", settings).run()
    [episode] = StoredRun("run").episodes()
    assert [attempt.step for attempt in all_attempts(episode)] == [0, 1, 2, 1, 1]
    assert (summary.complete, scores(summary)["accuracy"]) == (True, 0)


async def test_gold_keeps_a_perfect_score_under_a_search():
    summary = await Batch("run", Settings(mode="free", model="gold", strategy="dfs", limit=6)).run()
    assert scores(summary)["dialogue_accuracy"] == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"strategy": "dfs", "mode": "teacher"}, "needs --mode free"),
        ({"strategy": "dfs", "max_steps": 3}, "limited by --max-depth"),
        ({"max_depth": 3}, "needs a --strategy"),
        ({"tries": 2, "max_requests": 3}, "needs --strategy dfs"),
        ({"simulator": "m"}, "no use for --simulator"),
        ({"cache_dir": "c"}, "no use for --cache-dir"),
    ],
)
def test_options_that_would_do_nothing_are_refused(changes, message):
    suite_of("\n- user: What day is it?\n- call: GetToday")
    with pytest.raises(UserError, match=message):
        Batch("run", make_settings(**{"suite": "one.yaml", "mode": "free", "model": "gold"} | changes))
