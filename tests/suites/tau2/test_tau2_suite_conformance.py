"""The protocol and the reward, against values that tau2-bench itself gave."""

import hashlib
import json

import pytest

from goldcall import run
from goldcall.agent import is_finished
from goldcall.dialogues import NativeCall, Reply, SampleScore
from goldcall.environment import Services
from goldcall.runs.stored import StoredRun
from goldcall.scoring.stats import Scoreboard
from goldcall.settings import Settings
from goldcall.step import new_episode, take_step
from goldcall.suites.tau2.predictions import _read_rows
from goldcall.suites.tau2.results import write_messages
from support import shared, shared_rows
from support.scripted import Scripted, agent_for, suite_named


class ScriptedRoles:
    def __init__(self, texts):
        self.texts, self.requests = list(texts), []

    async def complete(self, role, request, key=""):
        self.requests.append(request)
        return Reply(self.texts.pop(0) if self.texts else "###STOP###")


def trajectories():
    return sorted(shared("conformance/tau2/trajectories").glob("*.json"))


def simulations():
    return [simulation for path in trajectories() for simulation in json.loads(path.read_text())["simulations"]]


def to_reply(message):
    calls = tuple(NativeCall(call["name"], json.dumps(call["arguments"])) for call in message["calls"])
    return Reply(message["content"] or "", calls=calls)


async def test_the_scripted_conversations_end_as_upstreams_do():
    dataset = suite_named("tau2").dataset
    for row in shared_rows("conformance/tau2/protocol.jsonl"):
        options = {"max_steps": row["max_steps"], "enforce_communication_protocol": row["enforce"]}
        settings = Settings.from_options({"suite": "tau2", "mode": "free", "user": "user", **options})
        suite, user = dataset.build_suite(settings), ScriptedRoles(row["user"])
        agent = agent_for(settings, suite, Scripted(*map(to_reply, row["agent"])))
        episode = new_episode(suite.by_id["airline-3"], settings, suite.info)
        while not is_finished(episode):
            episode = await take_step(episode, agent, suite, Services(models=user))
        progress, trial = suite.scorer.tracker.follow(episode), suite.scorer.trial(episode)
        assert progress.restarts == row.get("restarts", 0), row["note"]
        if not progress.restarts:
            got = {
                "termination_reason": trial.termination,
                "steps": progress.steps,
                "roles": [message.role for message in write_messages(trial.turns)],
                "user_last_saw": [[each["role"], each["content"]] for each in user.requests[-1].messages[1:]],
                "reward": trial.reward,
            }
            assert got == {key: row[key] for key in got}, row["note"]


def test_the_user_is_told_what_upstreams_is():
    suite = suite_named("tau2")
    prompts = {dialogue.id: suite.simulated_user.instructions(dialogue) for dialogue in suite.dialogues}
    rows = shared_rows("conformance/tau2/gold-states.jsonl")
    expected = {f"{row['domain']}-{row['task_id']}": row["user_prompt_sha256"] for row in rows}
    assert {id_: hashlib.sha256(prompt.encode()).hexdigest() for id_, prompt in prompts.items()} == expected


def test_pass_rates_are_the_published_ones():
    given, board = json.loads(shared("conformance/tau2/pass-k.json").read_text()), Scoreboard()
    for task, passed in enumerate(given["successes"]):
        board.add("", str(task), [SampleScore("reward", trial < passed) for trial in range(given["trials"])])
    board.add_pass_rates("reward", None)
    rates = {k: board.score("all", f"pass^{k}", None).value for k in given["pass_hat"]}
    assert rates == pytest.approx(given["pass_hat"], abs=1e-6)


@pytest.mark.slow
def test_real_runs_get_their_published_rewards(goldcall):
    lines = goldcall("score", *trajectories(), "--suite", "tau2", "--data", shared("data/tau2"), "--each").out
    rewards = [json.loads(line)["reward"] for line in lines.splitlines()]
    assert rewards == [simulation["reward_info"]["reward"] for simulation in simulations()]
    assert len(rewards) == 126


@pytest.mark.slow
def test_real_runs_get_upstreams_verdicts_against_todays_tasks():
    expected = {(row["file"], row["id"]): row for row in shared_rows("conformance/tau2/pinned-verdicts.jsonl")}
    keys = [(path.name, each["id"]) for path in trajectories() for each in json.loads(path.read_text())["simulations"]]
    settings = Settings(data=str(shared("data/tau2"))).replace(fresh_tasks=True)
    rows, _ = _read_rows(trajectories(), settings)
    for key, row in zip(keys, rows, strict=True):
        trial = row.trial
        got = {"reward": trial.reward, "db_match": None, "communicate": [], "actions": []}
        if trial.is_checked:
            told = [met for _, met in trial.communicated]
            got |= {"db_match": trial.db_match, "communicate": told, "actions": trial.actions_met}
        assert got == {name: expected[key][name] for name in got}, key


@pytest.mark.slow
def test_an_imported_run_keeps_its_rewards_and_each_failure_has_a_wrong_step(goldcall):
    for path in trajectories():
        results = json.loads(path.read_text())
        domain = results["info"]["environment_info"]["domain_name"]
        goldcall(
            "import", path, "--run", path.stem, "--suite", "tau2", "--data", shared("data/tau2"), "--group", domain
        )
        stored, rewards = StoredRun(path.stem), {}
        for episode in stored.episodes():
            rewards[episode.dialogue.id] = reward = stored.scores(episode)[0].value
            assert reward or any(attempt.verdict.status == "wrong" for attempt in episode.attempts)
        assert stored.rescored
        assert rewards == {f"{domain}-{one['task_id']}": one["reward_info"]["reward"] for one in results["simulations"]}


@pytest.mark.slow
def test_gold_passes_every_task_that_needs_no_judge():
    summary = run("tau2", "gold", data=shared("data/tau2")).to_json()
    assert summary["tables"]["trials"] == {"airline": {"passed": 50}, "retail": {"passed": 74, "unjudged": 40}}
    assert summary["errors"] == {}
    assert any("11 of 114" in note and "24 of 50" in note for note in summary["notes"])
