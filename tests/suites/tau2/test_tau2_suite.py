"""The tau2 suite on a tiny shop, through the command line and a loopback server."""

import json

import pytest
from msgspec.structs import replace
from rich.console import Console

from goldcall import run
from goldcall.agent import BUILT_IN
from goldcall.dialogues import SampleScore, UserError
from goldcall.runs.stored import StoredRun
from goldcall.scoring.stats import Scoreboard
from goldcall.suites.tau2 import progress
from goldcall.tui.views.state import state_page
from support.server import Answer, Server, ToolCall, in_turn

STOP = "###STOP###"
CANCEL = {"order_id": "#W1", "reason": "no longer needed"}
BROKEN = Answer(calls=[ToolCall("calculate", "{oops")])
ASSERTION = "The agent is polite."


def task(id_, actions, **criteria):
    instructions = {"domain": "retail", "reason_for_call": "You changed your mind.", "task_instructions": "Be brief."}
    criteria = {"actions": [{"name": "cancel_pending_order", "arguments": each} for each in actions], **criteria}
    return {"id": id_, "user_scenario": {"instructions": instructions}, "evaluation_criteria": criteria}


def cancel(**changes):
    return Answer(calls=[ToolCall("cancel_pending_order", CANCEL | changes)])


@pytest.fixture
def data(tmp_path):
    orders = {
        id_: {"order_id": id_, "user_id": "ann", "status": "pending", "items": [], "payment_history": []}
        for id_ in ("#W1", "#W2")
    }
    tasks = [
        task("0", [CANCEL], communicate_info=["1200"]),
        task("1", [CANCEL], nl_assertions=[ASSERTION], reward_basis=["DB", "NL_ASSERTION"]),
        task("2", []),
    ]
    files = {
        "domains/retail/db.json": json.dumps(
            {"products": {}, "users": {"ann": {"payment_methods": {}}}, "orders": orders}
        ),
        "domains/retail/tasks.json": json.dumps(tasks),
        "domains/retail/policy.md": "Be fair.",
        "user_simulator/simulation_guidelines.md": "Play a customer.",
    }
    for name, text in files.items():
        (path := tmp_path / "shop/data/tau2" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return str(tmp_path / "shop")


@pytest.fixture
def play(data):
    def play(agent, user=("Cancel it.", STOP), only="retail-0", judge=None, **options):
        scripts, sent = {"agent": in_turn(*agent), "user": in_turn(*user), "judge": lambda _: judge}, []

        def answer(body):
            sent.append(body)
            return scripts[body["model"]](body)

        with Server(answer) as server:
            options |= {"api_base": server.url, "user": "user", "concurrency": 1, "judge": judge and "judge"}
            return run("tau2", "agent", data=data, group="retail", only=only, **options), sent

    return play


def wrong_verdicts(result):
    [episode] = StoredRun(result.name).episodes()
    return [attempt.verdict for attempt in episode.attempts if attempt.verdict.status == "wrong"]


def notes(result):
    return " ".join(result.to_json()["notes"])


@pytest.mark.parametrize("format", BUILT_IN)
def test_gold_needs_no_user_and_passes_all_but_the_unjudged_task(data, format):
    result = run("tau2", "gold", data=data, group="retail", format=format)
    assert result.to_json()["tables"]["trials"] == {"retail": {"passed": 2, "unjudged": 1}}
    assert (result.value(), result.value("db_match")) == (pytest.approx(2 / 3), 1)
    assert "Unjudged trials: 1" in notes(result)
    assert "Doing nothing would score 33.33% on retail" in notes(result)
    assert "are goldcall's own" in notes(result)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [("openai/x", {}, "--user MODEL"), ("gold", {"mode": "teacher"}, "--mode free"), ("gold", {"tries": 2}, "--tries")],
)
def test_settings_that_cannot_work_are_refused(data, model, options, message):
    with pytest.raises(UserError, match=message):
        run("tau2", model, data=data, group="retail", **options)


def test_the_agent_is_sent_the_policy_and_the_results_and_nothing_else(play):
    result, sent = play([cancel(), "You get $1,200."])
    system, *conversation = sent[2]["messages"]
    assert system["content"].startswith("<instructions>\n")
    assert system["content"].endswith("\n</instructions>\n<policy>\nBe fair.\n</policy>")
    assert [message["role"] for message in conversation] == ["assistant", "user", "assistant", "tool"]
    assert json.loads(conversation[-1]["content"])["status"] == "cancelled"
    assert {(body["seed"], body["temperature"]) for body in sent} == {(626729, 0)}
    assert result.value() == 1
    assert [step["status"] for step in result.steps()] == ["unscored", "right", "right"]


@pytest.mark.parametrize(
    ("agent", "last_words", "reason", "cause"),
    [
        (
            [cancel(reason="ordered by mistake"), "1200"],
            STOP,
            'first goes wrong here: orders.#W1.cancel_reason is "ordered by mistake" (gold "no longer needed")',
            "other arguments",
        ),
        ([cancel(), cancel(order_id="#W2"), "1200"], STOP, 'orders.#W2.status is "cancelled"', "gold does not"),
        (["1200"], STOP, "without gold's cancel_pending_order", "Never makes a change"),
        (["1200. Shall I cancel?"], f"Yes, go ahead. {STOP}", "without gold's", "confirmed and stopped"),
        ([cancel(), "Done."], STOP, "never says '1200'", "required value"),
        (['<tool_call>{"name": "cancel_pending_order", "arguments": {}}</tool_call>'], STOP, "without gold's", "Never"),
    ],
)
def test_a_failed_trial_has_one_wrong_step_that_says_why(play, agent, last_words, reason, cause):
    result, _ = play(agent, ["Cancel it.", last_words])
    [verdict] = wrong_verdicts(result)
    assert result.value() == 0
    assert reason in verdict.reason
    assert cause in verdict.cause


def test_a_restart_forgets_the_conversation_and_the_changes(play):
    result, sent = play([cancel(order_id="#W2"), BROKEN, cancel(), "1200"], ["Hi.", "Again.", STOP])
    assert [message["content"] for message in sent[4]["messages"][2:]] == ["Again."]
    assert result.value() == 1
    stored = StoredRun(result.name)
    [episode] = stored.episodes()
    with (console := Console(width=120)).capture() as page:
        console.print(state_page(episode, len(episode.attempts), stored.suite, show_gold=True))
    assert "It matches gold." in page.get()


def test_a_trial_that_breaks_off_four_times_is_dropped_and_counted(play):
    result, _ = play([BROKEN] * 4 + ["No."], ["Hi."] * 5 + [STOP], only="retail-2", repeats=2)
    scores = {score["metric"]: (score["value"], score["n"]) for score in result.to_json()["scores"]}
    assert scores == {"reward": (1, 1), "db_match": (1, 1), "pass^1": (1, 1)}
    assert "as tau2-bench drops them: 1 of 2" in notes(result)


@pytest.mark.parametrize(("met", "outcome"), [("true", "passed"), ("false", "failed"), ('"maybe"', "unjudged")])
def test_the_judge_decides_a_task_with_assertions(play, goldcall, data, met, outcome):
    verdict = f'```json\n{{"results": [{{"expectedOutcome": "{ASSERTION}", "metExpectation": {met}}}]}}\n```'
    result, sent = play([cancel(), "Done."], only="retail-1", judge=verdict)
    assert result.to_json()["tables"]["trials"] == {"retail": {outcome: 1}}
    assert len(wrong_verdicts(result)) == (outcome == "failed")
    assert "tool: {" in sent[-1]["messages"][1]["content"]
    goldcall("export", result.name, "--to", "predictions", "--out", "out")
    row = json.loads(goldcall("score", "out/retail.json", "--suite", "tau2", "--data", data, "--each").out)
    assert (row["reward"], row["correct"]) == ({"passed": 1, "failed": 0}.get(outcome), outcome == "passed")


def test_a_judge_that_is_added_later_is_the_only_model_asked(data):
    scripts = {"agent": in_turn(cancel(), "Done."), "user": in_turn("Hi.", STOP)}
    with Server(lambda body: scripts[body["model"]](body)) as server:
        options = {"data": data, "group": "retail", "only": "retail-1", "user": "user", "api_base": server.url}
        assert run("tau2", "agent", name="later", **options).value() == 0
        scripts = {"judge": in_turn('{"results": [{"metExpectation": true}]}')}
        with pytest.warns(UserWarning, match="asked nothing"):
            assert run("tau2", "agent", name="later", judge="judge", **options).value() == 1


def test_a_users_own_agent_gets_the_policy_and_the_tools(data):
    def agent(messages, tools):
        assert "Be fair." in messages[0]["content"]
        tools["cancel_pending_order"](**CANCEL)
        return "You get 1200."

    with Server(in_turn("Hi.", STOP)) as server:
        options = {"data": data, "group": "retail", "only": "retail-0", "user": "user", "user_api_base": server.url}
        assert run("tau2", agent=agent, **options).value() == 1


def test_an_export_scores_and_imports_as_it_ran_even_after_its_task_is_revised(play, goldcall, data, tmp_path):
    result, _ = play([cancel(), "1200", "1200", *[cancel()] * 3], ["Hi.", STOP] * 2 + ["Hi."], repeats=3, max_steps=6)
    assert result.to_json()["tables"]["endings"] == {"retail": {"max_steps": 1, "user_stop": 2}}
    assert [result.value(f"pass^{k}") for k in (1, 2)] == [pytest.approx(1 / 3, abs=1e-5), 0]
    goldcall("export", result.name, "--to", "predictions", "--out", "out")
    (tmp_path / "shop/data/tau2/domains/retail/tasks.json").write_text(json.dumps([task("0", [])]))

    score = ("score", "out/retail.json", "--suite", "tau2", "--data", data)
    scored = json.loads(goldcall(*score, "--json").out)
    imported = json.loads(
        goldcall("import", "out/retail.json", "--run", "in", "--data", data, "--group", "retail", "--json").out
    )
    reopened = StoredRun("in")
    assert reopened.rescored
    for summary in (scored, imported, reopened.summary().to_json()):
        assert (summary["scores"], summary["tables"]) == (result.to_json()["scores"], result.to_json()["tables"])
    fresh = goldcall(*score, "--each", "--fresh-tasks").out.splitlines()
    assert [json.loads(line)["reward"] for line in fresh] == [0, 1, 0]
    goldcall("export", "in", "--to", "predictions", "--out", "again")
    first, second = (json.loads((tmp_path / name / "retail.json").read_text()) for name in ("out", "again"))
    assert [each["messages"] for each in first["simulations"]] == [each["messages"] for each in second["simulations"]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"info": {"environment_info": {"domain_name": "telecom"}}}, "its domain is telecom"),
        ({"tasks": []}, "simulation 1: there is no task 0"),
        ({"simulations": []}, "no simulations"),
        ({"simulations": [{"task_id": "0", "termination_reason": "", "messages": []}]}, "termination_reason"),
        ({"simulations": [{"task_id": "0"}]}, "not a tau2-bench results file"),
    ],
)
def test_a_bad_results_file_is_refused(goldcall, data, tmp_path, change, message):
    simulation = {"task_id": "0", "termination_reason": "user_stop", "messages": []}
    results = {"info": {"environment_info": {"domain_name": "retail"}}, "tasks": [task("0", [])]}
    (tmp_path / "r.json").write_text(json.dumps(results | {"simulations": [simulation]} | change))
    assert message in goldcall("score", "r.json", "--suite", "tau2", "--data", data).err


def write_results(path, last_words, termination, **info):
    messages = [{"role": "assistant", "content": "Hi!"}, {"role": "user", "content": last_words}]
    results = {
        "info": {"environment_info": {"domain_name": "retail"}, **info},
        "tasks": [task("0", []), task("2", [])],
        "simulations": [{"task_id": "2", "termination_reason": termination, "messages": messages}],
    }
    path.write_text(json.dumps(results))


@pytest.mark.parametrize(
    ("last_words", "termination", "status"), [("And?", "max_steps", "wrong"), (STOP, "user_stop", "right")]
)
def test_a_recording_keeps_its_outcome_without_its_review(goldcall, data, tmp_path, last_words, termination, status):
    write_results(tmp_path / "r.json", last_words, termination)
    goldcall("import", "r.json", "--run", "in", "--data", data, "--group", "retail")
    stored = StoredRun("in")
    [episode] = stored.episodes()
    for labels in (episode.labels, None, {}):
        assert stored.suite.scorer.outcome(replace(episode, labels=labels)).status == status


def test_the_trials_that_a_results_file_lacks_are_counted(goldcall, data, tmp_path):
    write_results(tmp_path / "r.json", STOP, "user_stop", num_trials=2)
    assert "have no simulation: 3." in goldcall("score", "r.json", "--suite", "tau2", "--data", data, "--json").out


def test_a_pass_that_the_judge_gave_no_verdict_for_is_counted(play):
    result, _ = play([cancel(), "Done."], only="retail-1", judge='{"results": []}')
    assert result.value() == 1
    assert "fewer verdicts than assertions: 1." in notes(result)


def test_a_step_runs_only_its_own_calls(play, monkeypatch):
    ran, run_tool = [], progress.run_tool
    monkeypatch.setattr(progress, "run_tool", lambda *arguments: ran.append(arguments) or run_tool(*arguments))
    play([cancel(), *["Anything else?"] * 10], ["Hi."] * 10 + [STOP], only="retail-2")
    assert len(ran) == 1


def test_pass_rates_stop_at_the_fewest_repeats():
    board = Scoreboard()
    for dialogue, rewards in {"a": [1, 1, 0], "b": [1, 1]}.items():
        board.add("", dialogue, [SampleScore("reward", reward) for reward in rewards])
    board.add_pass_rates("reward", None)
    scores = {score.metric: score.value for score in board.scores([])}
    assert scores == pytest.approx({"reward": 0.8, "pass^1": 5 / 6, "pass^2": 2 / 3, "pass@2": 1}, abs=1e-5)
