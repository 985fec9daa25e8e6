"""`if_asked` and `--user`, through the command line and a loopback server."""

import asyncio
import dataclasses
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

import goldcall as library
from goldcall.agent import EARLY_STOP, SimulatedUser, history, stopped_early
from goldcall.agent.users import EXTRA_TURNS
from goldcall.dialogues import AssistantMessage, Attempt, Dialogue, Episode, Reply, Request, UserTurn, Verdict
from goldcall.runs.batch import Batch
from goldcall.runs.stored import StoredRun
from goldcall.selection import open_suite
from goldcall.settings import Settings
from support.piloting import action
from support.server import Fail
from support.users import ADD, AGENT, DIALOGUES, MULTIPLY, STOP, USER, Cast


@pytest.fixture(autouse=True)
def dialogues(home):
    Path("d.yaml").write_text(DIALOGUES)


@pytest.fixture
def batch(goldcall):
    def run(cast, *options, user=("--user", "person"), name="r", model="agent", suite="d.yaml"):
        usual = ["--batch", "--suite", suite, "--model", model, "--api-base", cast.url, "--run", name, "--json"]
        return goldcall(*usual, "--concurrency", "1", "--retries", "0", *user, *options)

    return run


def scores(summary):
    return {score["metric"]: score["value"] for score in summary["scores"] if score["group"] == "all"}


def outcomes(name="r"):
    [episode] = StoredRun(name).episodes()
    return [attempt.verdict.error_class or attempt.verdict.status for attempt in episode.attempts]


# if_asked


def test_if_asked_answers_a_question_and_the_gold_calls_can_still_be_made(batch, goldcall):
    with Cast(agent=[AGENT[0], *AGENT[2:]]) as cast:
        summary = batch(cast, "--mode", "free", user=()).json
    assert (scores(summary)["dialogue_accuracy"], summary["errors"]) == (1, {})
    assert cast.sent_to("agent")[1][-1]["content"].endswith("They are 2 and 3.")
    assert cast.sent_to("agent")[3][-1]["content"].endswith("Now 4 times 7.")
    assert goldcall("show", "r", "--json").json["scores"] == summary["scores"]


def test_if_asked_is_said_once(batch):
    with Cast(agent=["Which numbers?", "Which numbers?", MULTIPLY, "It is 28."]) as cast:
        assert scores(batch(cast, "--mode", "free", user=()).json)["accuracy"] == 0.5
    assert outcomes()[:3] == ["unscored", "no_call", "right"]


def test_if_asked_is_not_said_after_the_gold_calls(batch):
    with Cast(agent=AGENT[2:]) as cast:
        assert scores(batch(cast, "--mode", "free", user=()).json)["accuracy"] == 1
    assert "They are" not in json.dumps(cast.requests)


# --user


def test_questions_are_no_errors_however_many_turns_they_take(batch, goldcall):
    with Cast() as cast:
        summary = batch(cast, "--price", "1,0", "--user-price", "10,0").json
        assert batch(cast).json["scores"] == goldcall("show", "r", "--json").json["scores"]
    assert (summary["mode"], scores(summary)["dialogue_accuracy"], summary["errors"]) == ("free", 1, {})
    assert (len(cast.requests), summary["usage"]["cost"]) == (10, pytest.approx(0.006 + 0.04))


def test_the_user_sees_only_what_is_spoken(batch):
    with Cast() as cast:
        batch(cast)
    system, *messages = cast.sent_to("person")[-1]
    assert [message["role"] for message in messages] == ["user", "assistant"] * 4 + ["user"]
    assert [message["content"] for message in messages[-3:]] == ["It is 5.", USER[2], "It is 28."]
    assert all(text in system["content"] for text in ("Now 4 times 7.", "They are 2 and 3."))
    assert not any(text in json.dumps(cast.sent_to("person")) for text in ("Calculator", "2+3"))
    assert "It is" not in system["content"]


def test_a_goal_takes_the_place_of_the_script_and_the_user_has_a_server_of_its_own(batch):
    Path("d.yaml").write_text(DIALOGUES + "    goal: You want a sum and a product.\n")
    with Cast() as cast, Cast() as other:
        batch(cast, "--user-api-base", other.url)
    system = other.sent_to("person")[0][0]["content"]
    assert ("a sum and a product" in system, "4 times 7" in system, cast.sent_to("person")) == (True, False, [])


@pytest.mark.parametrize("lines", [[STOP], ["Go on.", "Thanks.", STOP]])
def test_gold_scores_everything_at_any_pace(batch, lines):
    with Cast(user=lines) as cast:
        summary = batch(cast, "--limit", "12", model="gold", suite="starter").json
    assert (scores(summary)["dialogue_accuracy"], summary["errors"]) == (1, {})


def test_doing_nothing_scores_nothing_and_the_turns_are_bounded(batch):
    with Cast(agent=["Could you say more?"], user=["Please just do it."]) as cast:
        summary = batch(cast).json
    assert (scores(summary)["accuracy"], scores(summary)["dialogue_accuracy"]) == (0, 0)
    assert outcomes() == ["unscored"] * (1 + EXTRA_TURNS) + ["no_call"]
    assert summary["errors"] == {"no_call": 1}


def test_an_unrequested_write_still_counts(batch):
    Path("d.yaml").write_text(DIALOGUES + "    tools: [Calculator, RegisterUser]\n")
    register = action("RegisterUser", username="kim", password="pw-123456", email="kim@example.com")
    with Cast(agent=[ADD, MULTIPLY, "Done.", register, "Done."], user=["Thanks.", STOP]) as cast:
        summary = batch(cast).json
    assert (scores(summary)["dialogue_accuracy"], scores(summary)["accuracy"]) == (0, pytest.approx(2 / 3, abs=1e-3))


def write_checks(first, second="{say: It is 28.}"):
    Path("d.yaml").write_text(DIALOGUES.replace("say: It is 5.", first).replace("say: It is 28.", second))


@pytest.mark.parametrize(
    ("agent", "accuracy", "errors"),
    [
        (AGENT, 1, {}),
        ([ADD, MULTIPLY, "5 and 28.", "Goodbye."], 1, {}),
        (["Is it 5?", ADD, MULTIPLY, "It is 28."], 3 / 4, {"failed_check": 1}),
        (["Sorry, which?", *AGENT[2:]], 3 / 4, {"failed_check": 1}),
        (["It is 28.", *AGENT[2:]], 3 / 4, {"failed_check": 1}),
        (["Hello."], 0, {"no_call": 1}),
    ],
)
def test_reply_checks_hold_over_the_whole_conversation(batch, agent, accuracy, errors):
    write_checks("{say: It is 5., contains: ['5'], not_contains: [sorry, '28']}", "{say: It is 28., regex: '28'}")
    with Cast(agent) as cast:
        summary = batch(cast).json
        assert scores(batch(cast, model="gold", name="gold").json)["dialogue_accuracy"] == 1
    assert (scores(summary)["accuracy"], summary["errors"]) == (accuracy, errors)
    assert scores(summary)["dialogue_accuracy"] == (accuracy == 1)


@pytest.mark.parametrize(("grade", "passed"), [("pass", 1), ("fail", 0)])
def test_a_rubric_does_not_pass_without_the_judge(batch, grade, passed):
    write_checks("{say: It is 5., rubric: It gives the sum.}")
    with Cast() as cast:
        assert scores(batch(cast).json).get("dialogue_accuracy") is None
        cast.lines["judge"] = [f"Verdict: {grade}"]
        assert scores(batch(cast, "--judge", "judge").json)["dialogue_accuracy"] == passed
    assert (len(cast.sent_to("judge")), outcomes()[-1]) == (1, "right" if passed else "failed_check")


def test_a_question_that_if_asked_answers_is_held_only_to_not_contains(batch):
    write_checks("{say: It is 5., contains: ['5'], not_contains: [sorry]}")
    for name, question, passed in (("a", "Which?", 1), ("b", "Sorry, which?", 0)):
        with Cast([question, *AGENT[2:]]) as cast:
            summary = batch(cast, "--mode", "free", "--max-steps", "2", user=(), name=name).json
        assert scores(summary)["dialogue_accuracy"] == passed


@pytest.mark.parametrize("failure", [[Fail(400, "no")], [""] * 4, ["<think>Hm.</think>"] * 4])
def test_the_users_failure_is_not_the_agents_and_nothing_is_paid_twice(batch, failure):
    with Cast(user=[USER[0], *failure, *USER[1:]]) as cast:
        failed = batch(cast, "--cache")
        assert (failed.json["complete"], failed.json["errors"]) == (False, {})
        assert "The simulated user failed" in failed.err
        summary = batch(cast, "--cache").json
    assert (summary["complete"], scores(summary)["dialogue_accuracy"]) == (True, 1)
    assert (len(cast.sent_to("agent")), len(cast.sent_to("person"))) == (len(AGENT), len(USER) + len(failure))


def test_the_cost_limit_and_the_dry_run_count_the_user(batch):
    prices = ("--price", "0,0", "--user-price", "1000,0")
    with Cast() as cast:
        estimate = batch(cast, *prices, "--dry-run").json
        assert (estimate["cost"] > 0, estimate["requests"], cast.requests) == (True, 6, [])
        assert batch(cast, *prices, "--max-cost", "2").json["usage"]["cost"] == 2
        assert batch(cast, *prices).json["usage"]["cost"] == 4
    assert len(cast.requests) == len(AGENT) + len(USER)


def test_a_user_who_confirms_and_stops_is_a_cause_of_its_own(batch, goldcall):
    with Cast(agent=["Shall I add 2 and 3?"], user=[f"Yes, please. {STOP}"]) as cast:
        assert scores(batch(cast).json)["accuracy"] == 0
    [cause] = goldcall("show", "r", "--json").json["analysis"]["causes"]
    assert (cause["cause"].startswith(EARLY_STOP), cause["steps"]) == (True, ["sums#1"])


@pytest.mark.parametrize(
    ("heard", "said", "expected"),
    [
        ("Shall I cancel it?", f"Yes. {STOP}", True),
        ("Reply yes to confirm.", f"Yes, thank you!\n{STOP}", True),
        ("I can cancel it.", f"Please go ahead. {STOP}", True),
        ("Shall I cancel it?", "Yes.", False),
        ("Shall I cancel it?", STOP, False),
        ("Shall I cancel it?", f"No, do not go ahead. {STOP}", False),
        ("It is done. Is there anything else?", f"Yes, that is all. {STOP}", False),
    ],
)
def test_what_counts_as_stopping_early(heard, said, expected):
    attempt = Attempt("d", 0, "m", "f", Request([]), Reply(), AssistantMessage(heard), Verdict("unscored", ""))
    unscripted = {1: (UserTurn(said, by="model", leaves=STOP in said),)}
    dialogue = Dialogue("d", (UserTurn("Hello."),), (), "")
    assert stopped_early(Episode(dialogue, "free", (attempt,), unscripted=unscripted, user="model")) is expected


def test_an_own_agent_with_repeats_from_python():
    def agent(messages, tools):
        if len(messages) == 1:
            return "Which numbers?"
        return " ".join(str(tools["Calculator"](formula=formula)) for formula in ("2+3", "4*7"))

    with Cast(user=[USER[0], STOP] * 2) as cast:
        library.run("d.yaml", agent=agent, user="person", user_api_base=cast.url, repeats=2, name="r")
    assert scores(StoredRun("r").summary().to_json())["dialogue_pass^2"] == 1
    assert len(cast.requests) == 4


def test_a_change_of_user_shows_in_a_comparison_and_cannot_be_resumed(batch, goldcall):
    with Cast(user=[STOP]) as cast:
        batch(cast, "--mode", "free", user=(), name="a", model="gold")
        batch(cast, name="b", model="gold")
        assert "user was null" in batch(cast, name="a", model="gold").err
        assert "needs --mode free" in batch(cast, "--mode", "teacher", name="c").err
    assert "person" in goldcall("compare", "a", "b").out


def test_a_suite_supplies_the_greeting_the_instructions_and_the_stop_rule():
    class Caller(SimulatedUser):
        def instructions(self, dialogue):
            return "Call the shop."

        def leaves(self, text):
            return text == "Bye."

    with Cast(agent=[ADD, MULTIPLY, "Done."], user=["Two sums, please.", "Bye."]) as cast:
        settings = Settings().replace(suite="d.yaml", model="agent", user="person", api_base=cast.url, mode="free")
        dataset = open_suite(settings).dataset
        [dialogue] = dataset.dialogues
        silent = replace(dialogue, turns=dialogue.turns[1::3], greeting="Hi!")
        suite = dataclasses.replace(dataset, dialogues=[silent]).build_suite(settings)
        batch = Batch("r", settings, suite=dataclasses.replace(suite, simulated_user=Caller()))
        assert scores(asyncio.run(batch.run()).to_json())["dialogue_accuracy"] == 1
    assert [message["content"] for message in cast.sent_to("person")[0]] == ["Call the shop.", "Hi!"]
    assert [message["role"] for message in cast.sent_to("agent")[0][-2:]] == ["assistant", "user"]
    state = Batch("r", settings, suite=suite).state
    [episode] = filter(None, state.replay(StoredRun("r").path))
    assert [history(episode)[index].text for index in (0, 1, -1)] == ["Hi!", "Two sums, please.", "Bye."]
