"""Hallucinated tool results: those that a model writes itself."""

import pytest
from msgspec.structs import replace

from goldcall.agent import Observation
from goldcall.dialogues import AssistantMessage, Call, NativeCall, Reply, Tool, ToolCalls, ToolResult, UserTurn
from support.ctooleval import act, bundled, levels, played, scores
from support.scripted import format_named, run, suite_named
from support.server import Server, in_turn

OBSERVATION = Observation((UserTurn("Hi"),), (Tool("Add", "Adds.", {"type": "object"}),))
ANSWERED = replace(
    OBSERVATION, history=(*OBSERVATION.history, ToolCalls((Call("Add", {}),), (ToolResult({"sum": 41}),)))
)


@pytest.mark.parametrize(
    ("format", "text", "invented"),
    [
        ("react", "Action: Add\nAction Input: {}\nObservation: 7\nFinal Answer: 7", "Observation: 7"),
        ("react", 'Action：Add\nAction Input：{}\nObservation：\n{\n "和": 7\n}', 'Observation： { "和": 7 }'),
        ("react", 'Action: Add\nAction Input: {}\nObservation: {"sum": 41}', 'Observation: {"sum": 41}'),
        ("react", 'Observation: {"sum": 42}\nFinal Answer: 42', 'Observation: {"sum": 42}'),
        ("bracket", "[Add()] -> 7", "-> 7"),
        ("bracket", "[Add()]\nResult of Add: 7\n[Add(a=7)]", "Result of Add: 7"),
        ("json", '{"name": "Add", "arguments": {}}\n<tool_response>7</tool_response>', "<tool_response> 7"),
        ("native", "Observation: 7", "Observation: 7"),
        ("react", 'Observation: {"sum":41}\nFinal Answer: 41', ""),
        ("react", "Action: Add\nAction Input: {}\nObservation:", ""),
        ("react", "<think>\nObservation: 7\n</think>\nAction: Add\nAction Input: {}", ""),
        ("react", 'Action: Add\nAction Input: {"note": "one\nObservation: a rash"}', ""),
        ("react", "Final Answer: The notes say:\nObservation: a rash", ""),
        ("bracket", "[Add(note='f(x)] -> y')]", ""),
        ("bracket", "Take Rome -> Oslo.", ""),
    ],
)
def test_what_counts_as_hallucinated(format, text, invented):
    turn = format_named(format).read(Reply(text), ANSWERED)
    assert turn.hallucinated == invented
    assert isinstance(turn, AssistantMessage) or len(turn.calls) == 1


def test_native_calls_are_kept_beside_a_hallucinated_result():
    reply = Reply("Observation: 7", calls=(NativeCall("Add", "{}"),))
    turn = format_named("native").read(reply, replace(OBSERVATION, omit_stop=True))
    assert (turn.calls, turn.thought, turn.hallucinated) == ((Call("Add", {}),), "", "Observation: 7")


def test_ctooleval_discards_the_answer_that_follows_a_hallucinated_result():
    suite, invented = bundled(), '\nObservation: {"ticket": 60}\nFinal Answer: 60元'
    instead = played(suite, "museum-ticket", f"Thought: 查一下。{invented}")
    after = played(suite, "museum-ticket", act("GetPlaceInfo", place="江湾科技馆") + invented, "Final Answer: 60元")
    assert (levels(suite, instead), levels(suite, after)) == ((0, 0, 0), (1, 1, 1))
    assert scores(suite, instead, after)["fabrication"] == 1


@pytest.mark.parametrize("format", ["react", "bracket", "json", "native"])
def test_what_led_up_to_a_hallucinated_result_is_no_final_answer(format):
    guess = 'Thought: 大概是60元，查一下。\nObservation: {"ticket": 60}'
    episode = played(bundled(), "museum-ticket", guess, format=format, limit=1)
    assert levels(bundled(), episode) == (0, 0, 0)
    assert bundled().scorer.outcome(episode).reason == "There is no final answer."


def test_a_model_that_hallucinates_a_result_is_told_and_may_still_do_the_task():
    answers = ("Thought: 查一下。\nObservation: 99元", act("GetPlaceInfo", place="江湾科技馆"), "Final Answer: 60元")
    episode = played(bundled(), "museum-ticket", *answers)
    echoed, told = (message["content"] for message in episode.attempts[1].request.messages[-2:])
    assert (echoed, "a result that no API gave" in told) == ("Thought: 查一下。", True)
    assert (levels(bundled(), episode), scores(bundled(), episode)["fabrication"]) == ((1, 1, 1), 1)


@pytest.mark.parametrize(("format", "noted"), [("react", True), ("bracket", False)])
def test_a_summary_gives_the_rate_and_says_where_a_stop_sequence_lowers_it(goldcall, format, noted):
    with Server(in_turn("Observation: 7", *["Hello."] * 3)) as server:
        chosen = ("--suite", "multiapi-style", "--limit", 4, "--format", format)
        ran = goldcall("--batch", "--json", "--model", "test", "--api-base", server.url, *chosen)
    assert [ran.score("fabrication")[key] for key in ("value", "n")] == [1 / 4, 4]
    assert any("fabrication is a lower bound" in note for note in ran.json["notes"]) is noted


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_any_suite_flags_it(mode):
    suite = suite_named("starter")
    flagged, honest = (run(suite, text, mode=mode) for text in ("[GetToday()] -> 2020-01-01", "[GetToday()]"))
    assert [scores(suite, episode)["fabrication"] for episode in (flagged, honest)] == [1, 0]


@pytest.mark.parametrize("name", ["react", "bracket", "json"])
@pytest.mark.parametrize("watched", [False, True])
def test_an_argument_that_quotes_a_transcript_is_not_a_hallucination(name, watched):
    format, observation = format_named(name), replace(OBSERVATION, omit_stop=watched)
    turn = ToolCalls((Call("Add", {"note": "</think> [Other(b=1)] <tool_response> 7"}),))
    assert format.read(format.write(turn, observation), observation) == turn
