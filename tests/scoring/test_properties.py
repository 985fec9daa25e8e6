"""What holds for any dialogue: gold matches itself, and a changed value does not."""

import json
from datetime import date
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from goldcall.agent import is_finished
from goldcall.apis import Api, Sandbox, Toolset
from goldcall.apis.sandbox import CustomSource
from goldcall.dialogues import (
    AssistantMessage,
    Attempt,
    Call,
    Dialogue,
    Episode,
    Match,
    Reply,
    Request,
    Tool,
    ToolCalls,
    UserTurn,
)
from goldcall.scoring.values import same_value
from goldcall.suite import Dataset, new_suite
from goldcall.suites.multiapi.levels import is_exact_match
from support.scripted import means, play

KINDS = get_args(Match)
TEXTS = st.text(max_size=8) | st.sampled_from(
    ["2023-03-05 09:00:00", "04-21", "(5+6)*3", "es", "明天", "80", "Call Jo"]
)
NUMBERS = st.integers(-(10**20), 10**20) | st.floats(-1e20, 1e20)
VALUES = st.recursive(
    TEXTS | NUMBERS | st.booleans(),
    lambda inner: st.lists(inner | st.none(), max_size=3) | st.dictionaries(TEXTS, inner | st.none(), max_size=3),
    max_leaves=6,
)
ARGUMENTS = st.dictionaries(st.sampled_from(KINDS), VALUES, min_size=1, max_size=3)
"""Each parameter is named for the rule that it is matched by."""
CALLS = st.builds(Call, st.sampled_from(["Look", "Note"]), ARGUMENTS)
SCRIPTS = st.lists(st.lists(CALLS, min_size=1, max_size=3), min_size=1, max_size=3)


def note(state, /, **arguments):
    state.edit("notes").append(arguments)
    return "noted"


def suite_of(script, custom):
    schema = {"type": "object", "properties": {kind: {} for kind in KINDS}}
    matching = {kind: kind for kind in KINDS}
    apis = {
        "Look": Api(Tool("Look", "", schema), lambda state, /, **given: given, matching=matching),
        "Note": Api(Tool("Note", "", schema), note, matching=matching, writes=True),
    }
    toolset = Toolset(apis, {"notes": []}, date(2025, 6, 10), source=CustomSource("own", {}) if custom else None)
    sandbox, turns = Sandbox(toolset), []
    for calls in script:
        turns += [
            UserTurn("Go on."),
            *(ToolCalls((call,), (sandbox.run(call),)) for call in calls),
            AssistantMessage("It is done."),
        ]
    return new_suite(
        Dataset(name="made-up", dialogues=[Dialogue("one", tuple(turns), tuple(apis), "w")], toolsets={"w": toolset})
    )


def scores(suite, mode, rewritten):
    """The scores of the gold turns themselves, with each call passed through `rewritten`."""
    episode = Episode(suite.dialogues[0], mode)
    for turn in (turn for turn in episode.dialogue.turns if not isinstance(turn, UserTurn)):
        if isinstance(turn, ToolCalls):
            call = rewritten(turn.calls[0])
            turn = ToolCalls((call,), (Sandbox(suite.dataset.toolsets["w"]).run(call),))
        turn, verdict = play(episode, turn, Reply(), suite)
        attempt = Attempt("one", episode.next_step, "", "", Request([]), Reply(), turn, verdict)
        episode = replace(episode, attempts=(*episode.attempts, attempt))
    assert is_finished(episode)
    return means(suite.scorer.task_scores(episode, None))


def reordered(call):
    """An equal call that is written differently, so that the rules have to compare it."""
    return Call(call.name, json.loads(json.dumps(call.arguments, sort_keys=True)))


def changed(value):
    """A copy in which one scalar, or one empty list or object, is different."""
    match value:
        case bool():
            return not value
        case int() | float():
            return abs(value) * 2 + 1
        case str():
            return "not otherwise"
        case [*rest, last]:
            return [*rest, changed(last)]
        case dict() if value:
            return value | {key: changed(value[key]) for key in [*value][:1]}
    return 1


@pytest.mark.parametrize("mode", ["teacher", "free"])
@settings(max_examples=30)
@given(SCRIPTS, st.booleans(), st.data())
def test_gold_scores_one_and_one_changed_value_does_not(mode, script, custom, data):
    suite = suite_of(script, custom)
    assert set(scores(suite, mode, reordered).values()) == {1}
    picked = data.draw(st.sampled_from(suite.dialogues[0].calls))
    other = Call(picked.name, changed(picked.arguments))
    found = scores(suite, mode, lambda call: other if call == picked else call)
    assert (found["accuracy"] < 1, found["dialogue_accuracy"]) == (True, 0)


@given(VALUES)
def test_a_value_matches_itself_and_no_changed_one_under_every_rule(value):
    copy, other = json.loads(json.dumps(value, sort_keys=True)), changed(value)
    assert [(same_value(value, copy, kind), same_value(value, other, kind)) for kind in KINDS] == [(True, False)] * len(
        KINDS
    )
    assert (is_exact_match(value, copy), is_exact_match(value, other)) == (True, False)
