"""The public Python names, as a script, a notebook and a test use them."""

import asyncio
import functools
import inspect
import json
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import goldcall
from support import ROOT
from support.server import Answer, Fail, Server, ToolCall

DOCS = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
TOOLS = '''
from goldcall import ApiError, tool

@tool
def get_weather(city: str) -> str:
    """Gives a city's weather.

    Args:
        city: The city's name.
    """
    if city == "Atlantis":
        raise ApiError("There is no such city.")
    return "sunny"
'''
DIALOGUES = """
version: 1
dialogues:
- id: oslo
  turns:
  - user: Weather in Oslo
  - {call: get_weather, arguments: {city: Oslo}}
- id: rome
  turns:
  - user: Weather in Rome
  - {call: get_weather, arguments: {city: Rome}}
"""
OSLO = {"name": "get_weather", "arguments": {"city": "Oslo"}}
OPENAI = {"content": None, "tool_calls": [{"id": "1", "function": OSLO | {"arguments": '{"city": "Oslo"}'}}]}


@pytest.fixture(autouse=True)
def files(home):
    Path("tools.py").write_text(TOOLS, "utf-8")
    Path("dialogues.yaml").write_text(DIALOGUES, "utf-8")


run = functools.partial(goldcall.run, Path("dialogues.yaml"), apis="tools.py")


def right(messages, tools):
    assert [each["function"]["name"] for each in tools] == ["get_weather"]
    return [{"name": "get_weather", "arguments": {"city": "Rome" if "in Rome" in str(messages) else "Oslo"}}]


async def awaited(messages, *, tools):
    await asyncio.sleep(0)
    return right(messages, tools)


class Callable:
    async def __call__(self, chat, functions):
        return right(chat, functions)


def documented(heading, until):
    return DOCS.partition(heading)[2].partition(until)[0]


def test_the_public_names_are_these_and_are_documented():
    assert goldcall.__all__ == ["ApiError", "Result", "UserError", "arun", "dialogue_tests", "run", "score", "tool"]
    members = {name for name in dir(goldcall.Result) if not name.startswith("_")}
    assert members == {"causes", "complete", "name", "require", "steps", "to_json", "value"}
    rows = dict(re.findall(r"^\| `(\w+)(.*?)` \|", documented("## The public names", "\n## "), re.MULTILINE))
    assert rows.keys() == {*goldcall.__all__, *members}
    for name, written in rows.items():
        owner = getattr(goldcall.Result if name in members else goldcall, name)
        assert owner.__doc__
        if written:
            parameters = [each for each in inspect.signature(owner).parameters if each != "self"]
            assert re.findall(r"[(, *](\w+)(?=[=,)])", written) == parameters
    with pytest.raises(AttributeError):
        goldcall.Batch  # noqa: B018


@pytest.mark.slow
def test_importing_loads_nothing_until_a_name_is_used():
    script = (
        "import sys, goldcall; assert not [m for m in sys.modules if m.startswith('goldcall.')];"
        "from goldcall import *; assert not {'litellm', 'textual'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "model",
    [right, awaited, Callable(), functools.partial(awaited), lambda m, tools: asyncio.run(awaited(m, tools=tools))],
)
def test_any_function_is_a_model(model):
    result = run(model)
    assert (result.value(), result.complete, result.to_json()["format"]) == (1, True, "native")


@pytest.mark.parametrize("format", ["native", "react"])
@pytest.mark.parametrize(
    "answer",
    [
        'Action: get_weather\nAction Input: {"city": "Oslo"}',
        OSLO,
        OPENAI,
        {"content": "On it.", "tool_calls": None, "function_call": OPENAI["tool_calls"][0]["function"]},
        {"choices": [{"message": OPENAI, "finish_reason": "tool_calls"}]},
        {
            "content": [
                {"type": "text", "text": "On it."},
                {"type": "tool_use", "name": "get_weather", "input": {"city": "Oslo"}},
            ]
        },
    ],
)
def test_each_shape_of_answer(answer, format):
    assert [step["status"] for step in run(lambda _: answer, format=format).steps()] == ["right", "wrong"]


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ({"content": "On it.", "function_call": OSLO}, "wrong"),
        ({"content": "On it.", "invalid_tool_calls": [{"name": "get_weather", "args": "{city"}]}, "wrong"),
        ({"content": "You are welcome.", "function_call": None, "invalid_tool_calls": []}, "right"),
    ],
)
@pytest.mark.filterwarnings("ignore:The model function answered with text")
def test_no_call_is_judged_on_the_whole_message(message, status):
    Path("dialogues.yaml").write_text(DIALOGUES + "  - user: Thanks\n  - no_call: true\n", "utf-8")
    assert run(lambda messages, tools: message).steps()[-1]["status"] == status


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Thought: I should call get_weather with", "wrong"),
        ("Thought: No call is needed.\nFinal Answer: You are", "right"),
        ("Thought: No call is needed.\nYou are", "right"),
        ("You are", "right"),
    ],
)
def test_a_thought_that_is_cut_off_is_no_reply(text, status):
    Path("dialogues.yaml").write_text(DIALOGUES + "  - user: Thanks\n  - no_call: true\n", "utf-8")
    answer = {"choices": [{"message": {"content": text}, "finish_reason": "length"}]}
    assert run(lambda _: answer).steps()[-1]["status"] == status


def test_the_openai_sdks_response_with_one_async_client_over_two_runs():
    from openai import AsyncOpenAI

    answers = iter(["tool_calls", "length"])
    with Server(lambda _: Answer(calls=[ToolCall(**OSLO)], usage=(7, 3), finish=next(answers))) as server:
        client = AsyncOpenAI(base_url=server.url, api_key="none", max_retries=0)

        def model(messages, tools):
            return client.chat.completions.create(model="test", messages=messages, tools=tools)

        first, second = run(model, only="oslo"), run(model, only="oslo")
    assert (first.value(), first.to_json()["usage"]) == (1, {"input_tokens": 7, "output_tokens": 3, "cost": None})
    assert second.to_json()["errors"] == {"cut_off": 1}


def test_free_running_the_function_sees_its_calls_results():
    def model(messages, tools):
        if messages[-1]["role"] == "tool":
            return messages[-1]["content"]
        messages.clear()  # which must not reach the stored request
        return OSLO | {"arguments": {"city": "Atlantis"}}

    assert "no such city" in run(model, mode="free", only="oslo").steps()[-1]["reply"]


@pytest.mark.parametrize("error", [KeyError("x"), SystemExit(1), StopIteration(), pytest.fail.Exception("x")])
def test_an_exception_is_raised_with_the_answers_kept_and_is_never_scored(error):
    asked = []

    def model(messages, tools):
        asked.append(messages)
        if len(asked) == 2:
            raise error
        return right(messages, tools)

    with pytest.raises(type(error)) as caught:
        run(model, name="mine")
    assert caught.value is error
    assert "1 answers are kept" in error.__notes__[0]
    assert not goldcall.score("mine").complete
    assert (run(model, name="mine").value(), len(asked)) == (1, 3)


@pytest.mark.parametrize("answer", [None, 5, {"answer": "x"}, [{"name": "f", "parameters": {}}], [{"f": {}}]])
def test_an_answer_of_another_shape_is_refused(answer):
    with pytest.raises(TypeError, match="The model function"):
        run(lambda _: answer)


async def test_run_works_inside_a_running_loop_and_arun_stays_on_it():
    loops = []

    async def model(messages, tools):
        loops.append(asyncio.get_running_loop())
        return right(messages, tools)

    assert run(model).value() == 1
    assert (await goldcall.arun("dialogues.yaml", model, apis="tools.py")).value() == 1
    assert [each is asyncio.get_running_loop() for each in loops] == [False, False, True, True]


def test_concurrency_and_progress():
    both, seen = threading.Barrier(2, timeout=60), []

    def model(messages, tools):
        both.wait()
        return right(messages, tools)

    assert run(model, concurrency=2, progress=lambda *at: seen.append(at)).value() == 1
    assert (seen[0], seen[-1]) == ((0, 2), (2, 2))


def test_ctrl_c_keeps_the_answer_in_flight(monkeypatch):
    from goldcall.runs.client import ModelClient

    stopping, stop = threading.Event(), ModelClient.stop
    monkeypatch.setattr(ModelClient, "stop", lambda *arguments: (stop(*arguments), stopping.set()))

    def model(messages, tools):
        signal.raise_signal(signal.SIGINT)
        stopping.wait(60)
        return right(messages, tools)

    with pytest.raises(KeyboardInterrupt) as caught:
        run(model, name="cut")
    assert "name='cut'" in caught.value.__notes__[0]
    assert [step["status"] for step in goldcall.score("cut").steps()] == ["right", "unanswered"]


def test_the_command_line_reads_the_same_run(request):
    cli = request.getfixturevalue("goldcall")
    result = run(lambda _: OSLO)
    assert cli("show", result.name, "--json").json["scores"] == result.to_json()["scores"]
    assert str(result).partition("Wrong:")[0] in cli("show", result.name).out
    assert goldcall.score(result.name).to_json() == result.to_json() | {"suite": str(Path("dialogues.yaml").resolve())}
    assert "only goldcall.run can call" in cli("--batch", "--limit", 1, "--model", "python/lambda").err


def test_require_and_value():
    result = run(lambda _: OSLO)
    result.require(0.5)
    with pytest.raises(AssertionError, match=r"is 0\.5: below 0\.9\.\n  rome#1: city is 'Oslo' where gold has 'Rome'"):
        result.require(0.9)
    with pytest.raises(goldcall.UserError, match="a fraction"):
        result.require(90)
    with pytest.raises(goldcall.UserError, match="Did you mean accuracy"):
        result.value("acuracy")
    with pytest.raises(goldcall.UserError, match="no accuracy for level-9"):
        result.value(group="level-9")
    with pytest.raises(goldcall.UserError, match="under the original rules"):
        result.value(rules="original")
    assert result.to_json() == json.loads(json.dumps(result.to_json()))


def test_a_price_lets_a_cost_limit_be_kept_and_the_cache_spares_it():
    with Server(lambda _: Answer(calls=[ToolCall(**OSLO)], usage=(10**6, 0))) as server:
        options = {"api_base": server.url, "price": (1, 0), "max_cost": 5, "cache": True, "timeout": 60, "retries": 0}
        with pytest.warns(UserWarning, match="NOT A NEW RESULT"):
            assert [run("test", **options).to_json()["usage"]["cost"] for _ in range(2)] == [2, 0]


def test_a_providers_incomplete_run_warns_and_fails_require():
    def answer(body):
        return Fail(400) if "in Rome" in str(body) else Answer(calls=[ToolCall(**OSLO)])

    with Server(answer) as server, pytest.warns(UserWarning, match="Incomplete: 1 of 2"):
        result = run("test", api_base=server.url, format="native")
    assert result.value() == 1
    with pytest.raises(AssertionError, match="Incomplete"):
        result.require(0.5)


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        (right, {"limt": 1}, TypeError, "Did you mean limit"),
        (right, {"limit": 0}, goldcall.UserError, "limit must be at least 1"),
        (right, {"limit": "1"}, goldcall.UserError, "limit: Expected `int"),
        (right, {"concurrency": 0}, goldcall.UserError, "concurrency must be at least 1"),
        (right, {"temperature": 0}, goldcall.UserError, "no effect on a function"),
        ("gold", {"price": (1, -1)}, goldcall.UserError, "price must be at least 0"),
        (lambda: "", {}, goldcall.UserError, r"takes \(messages\) or"),
        (5, {}, goldcall.UserError, "model: Expected `str`"),
    ],
)
def test_bad_usage(model, options, error, message):
    with pytest.raises(error, match=message):
        run(model, **options)


@pytest.mark.slow
def test_a_type_checker_knows_the_names():
    Path("use.py").write_text(
        'import goldcall\nshare: float = goldcall.run("starter", "gold", limit=1).value()\n'
        'goldcall.run("starter", 5)\ngoldcall.missing\n',
        "utf-8",
    )
    checked = subprocess.run([sys.executable, "-m", "mypy", Path("use.py").resolve()], cwd=ROOT, capture_output=True)
    assert re.findall(rb"use\.py:(\d): error", checked.stdout) == [b"3", b"4"]


def test_the_recording_runs_the_dialogues_that_it_has():
    assert goldcall.run("starter", "recording").complete
