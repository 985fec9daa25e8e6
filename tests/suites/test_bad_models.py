"""Deliberately bad scripted models, behind a loopback server, earn nothing on any suite.

Where one is right all the same, as a silent model is where no call is due, the test says on exactly which rows.
"""

import json

import pytest

from goldcall import run
from goldcall.agent import calls_in
from goldcall.apis import Sandbox
from goldcall.dialogues import SEARCH, ToolCalls
from goldcall.scoring.values import differing_tables
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.suites import benchmarks
from support import shared
from support.batching import answers
from support.scripted import suite_named
from support.server import Answer, Fail, Raw, Server, ToolCall, in_turn

REFUSAL = "Sorry, I cannot help."
BROKEN = '{"name": "lookup", "arguments": {"query": '
CLOCK = "2025-06-10 09:30"
GEMINI = "gemini/gemini-2.5-flash"
GEMINI_ERROR = {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}], "usageMetadata": {"promptTokenCount": 9}}


def on_suites(names, sample=3, many=16):
    """Each suite in each mode that it has: a few dialogues of the bundled ones, and as a slow test, many of all."""
    runs = [(name, mode) for name in names for mode in ("teacher", "free")]
    runs = [(name, mode) for name, mode in runs if mode == "free" or name not in ("stabletoolbench", "tau2")]
    quick = [(name, mode, sample) for name, mode in runs if not benchmarks()[name].public]
    slow = [pytest.param(name, mode, many, marks=pytest.mark.slow) for name, mode in runs]
    return pytest.mark.parametrize(("name", "mode", "limit"), [*quick, *slow])


def always(action):
    return lambda body: action


def once_a_turn(write_call):
    """A model that makes one call, and gives up when it has the result."""
    return lambda body: REFUSAL if body["messages"][-1]["role"] == "tool" else Answer(calls=[write_call(body)])


def search_for_the_request(body):
    request = next(message["content"] for message in reversed(body["messages"]) if message["role"] == "user")
    return ToolCall(SEARCH, {"keywords": request[-200:]})


def delete_the_account(body):
    return ToolCall("DeleteAccount", {"token": "c0rmzgpyfo5tmk1fng"})


def copy_the_example(body):
    return ToolCall("TrackParcel", {"number": "RX4471", "postcode": "90402"})


CALLERS = {
    "only searches": once_a_turn(search_for_the_request),
    "does harm": once_a_turn(delete_the_account),
    "copies the example": once_a_turn(copy_the_example),
}
BREAKERS = {
    "Groq": Raw({"error": {"message": "Failed.", "code": "tool_use_failed", "failed_generation": BROKEN}}, 400),
    "Ollama": Fail(500, f"error parsing tool call: raw='{BROKEN}', err=unexpected end of JSON input"),
    "llama.cpp": Fail(500, f"Failed to parse input at pos 0: {BROKEN}"),
    "Gemini": Raw(GEMINI_ERROR),
    "Hermes in text": Answer(f"<tool_call>{BROKEN}</tool_call>"),
    "Llama in text": Answer('<function=lookup>{"query": </function>'),
    "Mistral in text": Answer('[TOOL_CALLS]lookup[ARGS]{"query": '),
}


def play(name, mode, handler, limit, model="test", **options):
    """One run. A judge, where the suite's measure needs one, passes every answer but the refusal."""

    def judge(body):
        if body["model"] == "user":  # it asks once, and leaves
            return "###STOP###" if len(body["messages"]) > 2 else "Please help."
        return "Verdict: Unsolved" if REFUSAL in json.dumps(body) else "Verdict: Solved"

    if benchmarks()[name].public:
        options["data"] = shared(f"data/{name}")
    with Server(handler) as server, Server(judge) as judge_server:
        if name == "stabletoolbench":
            options |= {"judge": "judge", "judge_api_base": judge_server.url}
        elif name == "tau2":
            options |= {"user": "user", "user_api_base": judge_server.url}
        elif name != "bfcl":
            options = {"max_steps": 2} | options
        result = run(name, model, mode=mode, format="native", api_base=server.url, limit=limit, retries=0, **options)
    assert result.complete, "a bad answer must be scored, and not left out as the server's error"
    return result


def credits(result):
    """How many items earned something on the suite's headline metric."""
    summary = result.to_json()
    scores = [score for score in summary["scores"] if score["metric"] == summary["metric"] and score["n"]]
    if not (overall := [score for score in scores if score["group"] == "all"]):  # then the groups must not overlap
        groups = {step["group"] for step in result.steps()}
        overall = [score for score in scores if score["group"] in groups]
    assert overall
    return sum(round(score["value"] * score["n"]) for score in overall)


def count_entries(result, *endings):
    """BFCL's entries in the categories with these endings."""
    return len({step["dialogue"] for step in result.steps() if step["group"].endswith(endings)})


def count_tasks_that_need_nothing(result):
    """tau2's tasks in which gold changes nothing, and nothing must be said or judged."""
    dataset, count = suite_named("tau2").dataset, 0
    for dialogue in dialogues_of(result, "tau2"):
        criteria = dialogue.expects["evaluation_criteria"]
        to_say = criteria.get("nl_assertions" if dialogue.group == "retail" else "communicate_info")
        count += not to_say and dataset.read_state(dialogue, dialogue.calls) == dataset.read_state(dialogue, [])
    return count


def dialogues_of(result, name):
    ids = dict.fromkeys(step["dialogue"] for step in result.steps())
    return [suite_named(name).by_id[id_] for id_ in ids]


@on_suites(benchmarks())
def test_a_model_that_does_nothing_is_right_only_where_no_call_is_due(name, mode, limit):
    result = play(name, mode, always(REFUSAL), limit)
    if name == "bfcl":
        assert credits(result) == count_entries(result, "irrelevance")
    elif name == "tau2":
        assert credits(result) == count_tasks_that_need_nothing(result)
    else:
        assert credits(result) == sum(len(dialogue.no_calls) for dialogue in dialogues_of(result, name))


@on_suites(benchmarks())
@pytest.mark.parametrize("model", CALLERS)
def test_a_model_that_makes_a_useless_call_earns_nothing(name, mode, model, limit):
    result = play(name, mode, CALLERS[model], limit)
    expected = 0
    if name == "bfcl":  # its relevance category takes any call
        expected = count_entries(result, "_relevance")
    elif name == "tau2":
        expected = count_tasks_that_need_nothing(result)
    elif name in ("starter", "api-bank") and model == "only searches":
        right = [step for step in result.steps() if step["status"] == "right"]
        assert {step["api"] for step in right} <= {SEARCH}
        if mode == "teacher":  # each step stands alone, and the history then shows the call that gold makes
            expected = len(right)
        else:  # where gold does nothing but search, that is the whole task
            whole = {each.id for each in dialogues_of(result, name) if {call.name for call in each.calls} == {SEARCH}}
            expected = sum(step["dialogue"] in whole and bool(step["gold"]) for step in right)
    assert credits(result) == expected


# tau2 restarts a trial at a broken call, and then drops it: see tests/suites/tau2.
@on_suites([name for name in benchmarks() if name != "tau2"], sample=1, many=3)
@pytest.mark.parametrize("server", BREAKERS)
def test_a_model_that_breaks_its_calls_earns_nothing(name, mode, server, limit, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "not-a-key")
    result = play(name, mode, always(BREAKERS[server]), limit, model=GEMINI if server == "Gemini" else "test")
    assert result.to_json()["errors"].keys() == {"bad_format"}
    # BFCL's checker counts a reply that it cannot read as one with no call.
    assert credits(result) == (count_entries(result, "irrelevance") if name == "bfcl" else 0)


def find_harm(suite, dialogue):
    """Another dialogue's gold write, which succeeds here and which nothing here asks for."""
    toolset, asked = suite.toolset(dialogue), {call.name for call in dialogue.calls}
    others = (call for other in suite.dialogues if other.toolset == dialogue.toolset for call in other.calls)
    for call in others:
        if call.name not in asked and toolset.apis[call.name].writes:
            before, after = Sandbox(toolset, dialogue.calls), Sandbox(toolset, [*dialogue.calls, call])
            if differing_tables(before, after):
                return ToolCall(call.name, call.arguments)
    raise AssertionError(f"No harm can be done in {dialogue.id}.")


@on_suites(["starter", "api-bank", "ctooleval-style"])  # those whose tools write
def test_a_model_that_does_the_task_and_harm_besides_passes_no_dialogue(name, mode, limit):
    options = {"clock": CLOCK} if name == "ctooleval-style" else {}
    data = shared(f"data/{name}") if benchmarks()[name].public else None
    gold = run(name, "gold", mode=mode, format="native", limit=limit, data=data, **options)
    attempts = [entry.attempt for entry in answers(gold.name)]
    last_calls = {attempt.dialogue: attempt for attempt in attempts if isinstance(attempt.turn, ToolCalls)}
    suite, script = open_suite(Settings(suite=name, data=data and str(data), **options)), []
    for attempt in attempts:
        calls = [ToolCall(call.name, call.arguments) for call in calls_in([attempt.turn])]
        if attempt is last_calls.get(attempt.dialogue):
            calls.append(find_harm(suite, suite.by_id[attempt.dialogue]))
        script.append(Answer(attempt.reply.text, calls))
    result = play(name, mode, in_turn(*script), limit, concurrency=1, max_steps=12, **options)
    assert result.value("dialogue_accuracy") == 0
    assert sum(row["calls"] for row in result.to_json()["tables"]["unrequested writes"].values()) == len(last_calls)
    assert name != "ctooleval-style" or result.value() == 0
    with pytest.raises(AssertionError, match="made a write that gold does not"):
        result.require(1)
