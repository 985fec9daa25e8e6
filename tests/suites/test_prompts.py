"""What the prompts of every suite must and must not say."""

import json

import pytest

from goldcall.agent import BUILT_IN, exchanges
from goldcall.dialogues import SEARCH, Dialogue, Episode
from goldcall.step import observe
from support.scripted import format_named, suite_named, suite_of


def prompt(episode, suite, name="react"):
    return json.dumps(suite.formats.adapt(format_named(name)).request(observe(episode, suite)).messages)


def invites_questions(episode, suite, name="react"):
    return "ask the user" in prompt(episode, suite, name)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_model_is_told_to_ask_only_where_the_user_speaks_again(name):
    suite = suite_named("starter")
    by_length = {len(exchanges(dialogue)) > 1: dialogue for dialogue in suite.dialogues}
    assert invites_questions(Episode(by_length[True], "free"), suite, name)
    assert not invites_questions(Episode(by_length[False], "free"), suite, name)
    assert not invites_questions(Episode(by_length[True], "teacher"), suite, name)


@pytest.mark.parametrize("mode", ["teacher", "free"])
@pytest.mark.parametrize("name", ["multiapi", "bfcl", "stabletoolbench"])
def test_a_single_turn_benchmark_invites_no_question(name, mode):
    suite = suite_named(name)
    dialogues = [dialogue for dialogue in suite.dialogues[::40] if mode == "free" or dialogue.steps]
    assert dialogues or name == "stabletoolbench"
    assert not any(invites_questions(Episode(dialogue, mode), suite) for dialogue in dialogues)


def test_where_a_question_may_be_right_every_step_invites_one():
    suite = suite_of(
        "\n- user: Do a sum.\n- no_call: true\n- user: 1+1\n- call: Calculator\n  arguments: {formula: 1+1}"
    )
    [dialogue] = suite.dialogues
    assert [invites_questions(Episode(dialogue, "teacher", start=step), suite) for step in (0, 1)] == [True, True]


def test_a_person_who_chats_can_be_asked():
    assert invites_questions(Episode(Dialogue("chat", (), (), "assistant"), "free"), suite_named("starter"))


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_search_s_scores_are_stored_but_not_shown_to_the_model(name):
    suite = suite_named("starter")
    dialogue = next(dialogue for dialogue in suite.dialogues if dialogue.calls[0].name == SEARCH)
    best = dialogue.turns[dialogue.steps[0]].results[0].output[0]
    text = prompt(Episode(dialogue, "teacher", start=1), suite, name)
    assert best["score"] > 0
    assert best["name"] in text
    assert "score" not in text
