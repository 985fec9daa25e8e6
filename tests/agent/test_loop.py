import dataclasses

import msgspec
import pytest

from goldcall.agent import BUILT_IN, Checkpoints, ModelAgent, ModelError, exchange_numbers, is_finished
from goldcall.dialogues import Episode, NativeCall, ParseError, Reply, UserTurn
from goldcall.environment import Services
from goldcall.scoring.scorer import GoldScorer
from goldcall.step import rescore, take_step
from support.scripted import Scripted, format_named, means, run, suite_named, suite_of

TOKEN = "c0rmzgpyfo5tmk1fng"
TURNS = f"""
- user: Remind me to ring Rosa at six.
- call: AddReminder
  arguments: {{token: {TOKEN}, content: Ring Rosa, time: "2025-06-21 06:00:00"}}
  thought: Gold ponders.
- say: Gold concludes.
- user: What is 6 times 7?
- call: Calculator
  arguments: {{formula: 6*7}}
- say: Forty-two.
"""
ADD = f"[AddReminder(token='{TOKEN}', content='Ring Rosa', time='2025-06-21 06:00:00')]"


@pytest.fixture
def suite():
    return suite_of(TURNS)


def prompts(episode):
    return [msgspec.json.encode(attempt.request).decode() for attempt in episode.attempts]


@pytest.mark.parametrize("format", BUILT_IN)
def test_teacher_forcing_shows_gold_up_to_the_step_and_none_of_the_models_words(suite, format):
    shown = prompts(run(suite, *["Mumble."] * 4, mode="teacher", format=format))
    secrets = [TOKEN, "Gold concludes", "6*7", "Forty-two"]
    assert [[secret in prompt for secret in secrets] for prompt in shown] == [
        [at < step for at in range(4)] for step in range(4)
    ]
    assert not any("Mumble" in prompt for prompt in shown)


@pytest.mark.parametrize("format", BUILT_IN)
def test_free_running_shows_the_models_words_and_no_gold(suite, format):
    first, second = prompts(run(suite, "Mumble.", format=format))
    assert "6 times 7" not in first
    assert "6 times 7" in second
    assert "Mumble" in second
    assert not any(secret in first + second for secret in (TOKEN, "Gold ", "6*7", "Forty-two"))


def test_a_free_running_model_sees_the_state_that_its_calls_produced(suite):
    query = ADD.replace("AddR", "QueryR")
    results = [attempt.turn.results[0] for attempt in run(suite, query, ADD, query).attempts[:3]]
    assert results[0].error
    assert results[2].output["content"] == "Ring Rosa"


def test_each_user_turn_has_its_own_step_limit(suite):
    episode = run(suite, *["[GetToday()]"] * 9, limit=2)
    assert exchange_numbers(episode) == [0, 0, 1, 1, 2]


def test_the_model_is_told_why_its_output_was_unreadable(suite):
    assert "could not be read" in prompts(run(suite, "[Calculator(6*7)]"))[1]


async def test_a_failed_request_is_no_attempt(suite):
    class Failing(Scripted):
        async def complete(self, request, observation, emit=None):
            raise ModelError("down")

    with pytest.raises(ModelError):
        await take_step(Episode(suite.dialogues[0], "free"), ModelAgent(Failing(), format_named("react")), suite)


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_rescoring_does_not_trust_a_stored_verdict(suite, mode):
    attempt = run(suite, ADD, mode=mode).attempts[0]
    stale = msgspec.structs.replace(attempt, verdict=msgspec.structs.replace(attempt.verdict, status="wrong"))
    assert rescore(Episode(suite.dialogues[0], mode), stale, format_named("bracket"), suite) == attempt


def test_a_flood_of_calls_runs_none(suite):
    attempt = run(suite, ADD * 33).attempts[0]
    assert isinstance(attempt.turn, ParseError)
    assert (attempt.verdict.error_class, attempt.verdict.matched) == ("bad_format", ())


def adding(content):
    return ADD.replace("'Ring Rosa'", content)


HOSTILE = {
    "openings": "[a(" * 100_000,
    "calls": "[a()]" * 50_000,
    "too long": "gold " * 250_000,
    "surrogates": "\ud800 [\udfff(\ud800='x')]",
    "escaped surrogate": adding("'\\ud800'"),
    "deep": adding("[" * 5000 + "]" * 5000),
    "deep in quotes": adding('"' + "[" * 5000 + '"'),
    "long number": adding("9" * 5000),
    "large number": adding("9" * 300),
    "infinite": adding("1e999"),
    "long text": adding("'" + "Ring 1, Rosa " * 5000 + "'"),
    "long word": adding("'" + "0" * 100_000 + "'"),
    "long name": "[" + "A" * 100_000 + "()]",
    "power": "[Calculator(formula='9**9**9')]",
    "native flood": Reply(calls=(NativeCall("a", "{}"),) * 50_000),
    "native depth": Reply(calls=(NativeCall("AddReminder", '{"content":' + "[" * 100_000),)),
    "native surrogate": Reply(calls=(NativeCall("\ud800", '{"\\ud800": "\\udfff"}', "\ud800"),)),
}


SLOW = ("openings", "calls", "too long", "long text", "long word", "long name", "native flood")


@pytest.mark.parametrize("kind", [pytest.param(kind, marks=[pytest.mark.slow] * (kind in SLOW)) for kind in HOSTILE])
def test_any_reply_gets_a_verdict_and_the_dialogue_goes_on(suite, kind):
    format = "native" if kind.startswith("native") else "bracket"
    for mode, answers in (("teacher", 2), ("free", 1)):
        episode = run(suite, *[HOSTILE[kind]] * answers, mode=mode, format=format)
        assert is_finished(episode)
        assert list(suite.scorer.task_scores(episode, format_named(format)))
        assert all(len(attempt.verdict.reason) < 1000 for attempt in episode.attempts)
        prompts(episode)  # a request that cannot be encoded cannot be sent


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in HOSTILE if not kind.startswith("native")])
def test_any_reply_gets_a_verdict_from_the_original_rules(kind):
    suite = suite_named("api-bank")
    texts = dict.fromkeys((2, 3), HOSTILE[kind])
    scores = suite.dataset.original_scores(suite.by_id["AddReminder-level-1-1"], texts)
    accuracy, reply = sorted(scores, key=lambda score: score.metric)
    assert (accuracy.value, reply.metric) == (0, "rouge_l")


class OtherUser:
    def __init__(self, *turns):
        self._turns = iter(turns)

    async def speak(self, episode):
        return [UserTurn(text)] if (text := next(self._turns, None)) else []


def test_a_custom_user_replaces_the_scripted_user_turns(suite):
    suite = dataclasses.replace(suite, user=OtherUser("Multiply six by seven."))
    episode = run(suite, ADD, "Done.", "[Calculator(formula='6*7')]", "42.")
    assert "Multiply six by seven." in prompts(episode)[2]
    assert "6 times 7" not in "".join(prompts(episode))
    assert means(suite.scorer.scores(episode, format_named("bracket")))["accuracy"] == 1


def test_a_user_who_leaves_ends_the_episode_with_the_later_gold_calls_unmade(suite):
    suite = dataclasses.replace(suite, user=OtherUser())
    episode = run(suite, ADD, "Done.", "[Calculator(formula='6*7')]")
    assert len(episode.attempts) == 2
    assert means(suite.scorer.scores(episode, format_named("bracket")))["accuracy"] == 0.5


async def test_a_reply_is_not_paid_for_again_after_a_bug_in_the_scorer(suite):
    class Buggy(GoldScorer):
        def verdict(self, episode, turn, reply):
            raise KeyError("bug")

    stored = []
    services = Services(checkpoints=Checkpoints(store=stored.append))
    start, agent = Episode(suite.dialogues[0], "free"), ModelAgent(Scripted(ADD, "Second."), format_named("bracket"))
    with pytest.raises(KeyError):
        await take_step(start, agent, dataclasses.replace(suite, scorer=Buggy(suite.toolset)), services)
    assert [checkpoint.reply.text for checkpoint in stored] == [ADD]
    [attempt] = (await take_step(start, agent, suite, services)).attempts
    assert (attempt.reply.text, attempt.verdict.status) == (ADD, "right")
