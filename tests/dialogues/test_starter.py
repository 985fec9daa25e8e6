import json
import re
from collections import Counter
from datetime import date
from functools import cache

import pytest

from goldcall.apis import Bm25Retriever, Sandbox, builtin_toolset, with_search
from goldcall.apis.packs import builtin_apis
from goldcall.dialogues import SEARCH, STARTER, AssistantMessage, ToolCalls, UserTurn, read_dialogues, read_json

DIALOGUES = [dialogue for path in sorted(STARTER.glob("*.yaml")) for dialogue in read_dialogues(path)]
SEARCHING = [dialogue for dialogue in DIALOGUES if dialogue.group != "level-1"]

QUOTED = {"token", "username", "password", "old_password", "new_password", "email", "receiver", "url", "appointment_id"}
"""Arguments that a model can only copy, never work out."""
GIVE_AN_ID = {"AppointmentRegistration", "BookHotel"}


def each(dialogues):
    return pytest.mark.parametrize("dialogue", dialogues, ids=lambda dialogue: dialogue.id)


@cache
def toolset(name):
    plain = builtin_toolset(name, read_json(STARTER / "tables" / f"{name}.json"), date(2025, 6, 10))
    return with_search(plain, Bm25Retriever(plain))


def played(dialogue):
    """Each turn, with its call and that call's result if it is a tool call."""
    sandbox = Sandbox(toolset(dialogue.toolset))
    for turn in dialogue.turns:
        call = turn.calls[0] if isinstance(turn, ToolCalls) else None
        yield turn, call, call and sandbox.run(call)


def test_counts_by_level():
    assert Counter((dialogue.group, dialogue.toolset) for dialogue in DIALOGUES) == {
        ("level-1", "assistant"): 48,
        ("level-2", "assistant"): 26,
        ("level-3", "planner"): 18,
    }


def test_ids_are_slugs_and_unique_across_files():
    ids = [dialogue.id for dialogue in DIALOGUES]
    assert len(set(ids)) == len(ids)
    assert [name for name in ids if not re.fullmatch(r"[a-z]+(-[a-z]+)*", name)] == []


@pytest.mark.parametrize("name", ["assistant", "planner"])
def test_every_api_is_called(name):
    called = {call.name for dialogue in DIALOGUES if dialogue.toolset == name for call in dialogue.calls}
    assert called == {*builtin_apis(name), SEARCH}


def test_the_first_dialogue_suits_a_very_small_model():
    assert [type(turn) for turn in DIALOGUES[0].turns] == [UserTurn, ToolCalls, AssistantMessage]


@each(DIALOGUES)
def test_gold_calls_succeed_and_agree_with_the_words_around_them(dialogue):
    known, new_id = "", None
    for turn, call, result in played(dialogue):
        if isinstance(turn, UserTurn):
            known += turn.text
        elif isinstance(turn, AssistantMessage):
            assert new_id is None or re.search(rf"ID is {new_id}\b", turn.text)
            new_id = None
        else:
            assert [value for name, value in call.arguments.items() if name in QUOTED and value not in known] == []
            assert result.error is None
            assert result.output != "failed"
            known += json.dumps(result.output)
            new_id = result.output if call.name in GIVE_AN_ID else None
    assert isinstance(dialogue.turns[-1], AssistantMessage)


@each(SEARCHING)
def test_each_api_is_found_by_a_search_before_it_is_used(dialogue):
    assert dialogue.tools == (SEARCH,)
    shown, top_three = set(), None
    for _, call, result in played(dialogue):
        if call and call.name == SEARCH:
            assert top_three is None, "the search before this one led to no call"
            names = [hit["name"] for hit in result.output]
            shown, top_three = shown | set(names), names[:3]
        elif call:
            assert call.name in shown
            if top_three and call.name != "GetUserToken":
                assert call.name in top_three
                top_three = None
    assert top_three is None


def test_level_three_is_one_request_a_chain_and_one_reply():
    for dialogue in DIALOGUES:
        if dialogue.group == "level-3":
            assert [type(turn) for turn in dialogue.turns] == [
                UserTurn,
                *[ToolCalls] * len(dialogue.calls),
                AssistantMessage,
            ]
            assert sum(call.name == SEARCH for call in dialogue.calls) >= 2
