"""ProviderModel through the real litellm, against a server on loopback that acts out each behaviour."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest

from goldcall.agent.models.model import ModelError, ModelUnusable, Streamed, Working
from goldcall.agent.models.provider import Patience, ProviderModel, usable_models
from goldcall.agent.models.provider.keys import SUGGESTED
from goldcall.agent.models.provider.library import import_litellm
from goldcall.agent.view import View
from goldcall.dialogues import NativeCall, Request, Usage
from support.server import (
    Answer,
    Chunks,
    Cut,
    Delay,
    Drop,
    Fail,
    Raw,
    Server,
    Stall,
    ToolCall,
    chunk,
    in_turn,
)

CLAUDE = "anthropic/claude-haiku-4-5"
HELLO = [{"role": "user", "content": "Hello"}]
WITH_SYSTEM = [{"role": "system", "content": "Be brief."}, *HELLO]
TOOLS = [{"type": "function", "function": {"name": "Add", "parameters": {"type": "object", "properties": {}}}}]
LONG = "A whole answer, in many pieces."

# litellm hides these itself, but pytest resets the filters for each test.
pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier", "ignore:Accessing the 'model_")
both_routes = pytest.mark.parametrize("name", ["qwen", CLAUDE])
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


class Rig:
    """A model and its server. Waits are written down instead of waited."""

    def __init__(self, server, name, api_base=None, **options):
        self.server, self.waits, self.events = server, [], []
        self.model = ProviderModel(name, api_base or server.url, patience=Patience(sleep=self.sleep), **options)

    async def sleep(self, seconds):
        self.waits.append(seconds)

    async def exchange(self, messages=HELLO, tools=(), stream=False, **settings):
        request = Request(messages, list(tools), settings)
        return await self.model.answer(request, View(), self.events.append if stream else None)

    async def ask(self, *arguments, **options):
        return (await self.exchange(*arguments, **options))[1]

    @property
    def bodies(self):
        return self.server.requests

    def shown(self, kind="text"):
        """What a display holds after the events so far."""
        text = ""
        for event in (event for event in self.events if isinstance(event, Streamed)):
            text = "" if event.kind == "restart" else text + event.text * (event.kind == kind)
        return text


@pytest.fixture
async def rig():
    made = []

    def make(*actions, name="qwen", **options):
        handler = actions[0] if callable(actions[0]) else in_turn(*actions)
        made.append(Rig(servers.enter_context(Server(handler)), name, **options))
        return made[-1]

    with ExitStack() as servers:
        yield make
        for each in made:
            await each.model.close()


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # bound, so that nothing else can take it, but not listening
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def refusing(*names):
    def handler(body):
        refused = [name for name in names if name in body]
        return (
            Fail(400, f"Unsupported parameter: '{refused[0]}' is not supported with this model.") if refused else "ok"
        )

    return handler


# Names and keys


@pytest.mark.parametrize(
    ("name", "sent"),
    [("qwen", "qwen"), ("Qwen/Qwen3-8B", "Qwen/Qwen3-8B"), ("openai/a/b", "a/b"), ("hosted_vllm/qwen", "qwen")],
)
async def test_an_own_server_needs_no_key_and_has_no_price(rig, name, sent):
    own = rig(Answer("Hi", usage=(7, 2)), name=name)
    reply = await own.ask()
    assert (reply.text, reply.usage, reply.notes) == ("Hi", Usage(7, 2, None), ())
    assert own.bodies == [{"model": sent, "messages": HELLO}]


@pytest.mark.parametrize(
    ("name", "variable", "header", "path"),
    [
        ("qwen", "OPENAI_API_KEY", "authorization", "/v1/chat/completions"),
        (CLAUDE, "ANTHROPIC_API_KEY", "x-api-key", "/v1/messages"),
    ],
)
async def test_a_key_in_the_environment_is_used(rig, monkeypatch, name, variable, header, path):
    monkeypatch.setenv(variable, "made-up-key")
    own = rig("Hi", name=name)
    await own.ask()
    assert own.server.headers[0][header].endswith("made-up-key")
    assert own.server.paths == [path]


@both_routes
async def test_a_login_in_the_address_is_sent_and_never_shown(rig, name):
    server = rig(Fail(401, "Got Basic bWU6b3BlbiBzZXNhbWU= for open sesame")).server
    guarded = rig("unused", name=name, api_base=server.url.replace("//", "//me:open%20sesame@") + "/chat/completions")
    with pytest.raises(ModelUnusable, match=r"Got Basic \[hidden\] for \[hidden\]"):
        await guarded.ask()
    assert server.headers[0]["authorization"] == "Basic bWU6b3BlbiBzZXNhbWU="
    assert server.paths[0] in ("/v1/chat/completions", "/v1/messages")


async def test_one_provider_is_not_sent_the_key_of_another(rig, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    for name in ("deepseek/deepseek-v4-flash", "hosted_vllm/qwen", "lm_studio/qwen", CLAUDE):
        own = rig("Hi", name=name)
        await own.ask()
        assert "made-up-key" not in str(own.server.headers), name


@pytest.mark.parametrize(
    ("name", "api_base", "words"),
    [
        ("antropic/claude", None, "Did you mean anthropic?"),
        ("qwen", None, "--api-base"),
        ("openai/", None, "provider/model"),
        (CLAUDE, None, "set ANTHROPIC_API_KEY"),
        ("gpt-5.4-mini", None, "set OPENAI_API_KEY"),
        ("gemini/gemini-flash-latest", None, "GEMINI_API_KEY"),
        ("qwen", "127.0.0.1:8000", "Write it as http://"),
        ("qwen", "http://127.0.0.1:port", "Write it as http://"),
    ],
)
async def test_load_stops_at_what_cannot_work(name, api_base, words):
    with pytest.raises(ModelUnusable, match=words):
        await ProviderModel(name, api_base).load()


async def test_an_empty_variable_is_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "")
    assert usable_models() == []
    with pytest.raises(ModelUnusable, match="OPENAI_API_KEY"):
        await ProviderModel("openai/gpt-5.4-mini").load()


@pytest.mark.parametrize("variable", [variable for variables in SUGGESTED for variable in variables])
async def test_suggested_models_are_in_litellms_table_and_need_just_that_key(monkeypatch, variable):
    litellm = import_litellm()
    table = json.loads((Path(litellm.__file__).parent / "model_prices_and_context_window_backup.json").read_bytes())
    monkeypatch.setenv(variable, "made-up-key")
    assert usable_models()
    for name in usable_models():
        facts = table.get(name) or table[name.partition("/")[2]]
        assert (facts["mode"], facts["supports_function_calling"]) == ("chat", True)
        model = ProviderModel(name)
        await model.load()
        await model.close()


def test_a_process_that_uses_a_model_is_silent_and_stays_on_its_server(tmp_path):
    (tmp_path / ".env").write_text("FROM_DOTENV=1\n")
    script = """
import asyncio, os, sys
from goldcall.agent.models.provider import Patience, ProviderModel, usable_models
from goldcall.agent.view import View
from goldcall.dialogues import Request

def stay(event, arguments):
    if event == "socket.connect" and arguments[1] != ("127.0.0.1", int(sys.argv[1])):
        print("would connect to", arguments[1])
        raise OSError
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        print("would look up", arguments[0])
        raise OSError

async def main():
    for name in ("ollama_chat/qwen", "qwen", "anthropic/claude-haiku-4-5"):
        model = ProviderModel(name, f"http://127.0.0.1:{sys.argv[1]}/v1", patience=Patience(first_wait=0))
        for emit in (None, lambda event: None):
            await model.answer(Request([{"role": "user", "content": "Hello"}]), View(), emit)
    await model.close()

sys.addaudithook(stay)
usable_models()
assert "litellm" not in sys.modules
asyncio.run(main())
assert "FROM_DOTENV" not in os.environ
"""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("LITELLM_")}
    with Server(in_turn(ollama("a"), ollama("b"), Fail(500), "c", Cut(LONG), "d", Drop(), "e")) as server:
        command = [sys.executable, "-c", script, str(server.port)]
        done = subprocess.run(command, capture_output=True, text=True, env=clean, timeout=200)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert len(server.requests) == 9


@both_routes
async def test_closing_one_model_spares_the_others_and_it_can_be_used_again(rig, name):
    first, second = rig("one", name=name), rig("two", name=name)
    await first.ask(stream=True)
    await second.ask()
    await first.model.close()
    assert (await second.ask()).text == "two"
    await second.model.close()
    assert (await first.ask(stream=True)).text == "one"
    assert first.waits == second.waits == []


# Reading


@both_routes
@pytest.mark.parametrize(
    "answer",
    [
        Answer(" [Add(a=1)]\nObservation: 你好 \n"),
        Answer("Two calls.", [ToolCall("Add", {"a": 1, "b": "x y"}), ToolCall("Now")], reasoning="Let me see now."),
        Answer("Cut sho", finish="length"),
        Answer("again" * 120),
    ],
    ids=["text", "calls", "cut", "repetitive"],
)
async def test_streamed_and_whole_answers_give_the_same_reply(rig, name, answer):
    same = rig(answer, name=name)
    whole, streamed = await same.ask(tools=TOOLS), await same.ask(tools=TOOLS, stream=True)
    assert whole == streamed
    assert (whole.text, whole.reasoning, whole.cut_off) == (answer.text, answer.reasoning, answer.finish == "length")
    assert whole.calls == tuple(NativeCall(call.name, call.text, f"call_{n}") for n, call in enumerate(answer.calls))
    assert (same.shown(), same.shown("reasoning")) == (answer.text, answer.reasoning)
    assert [bool(body.get("stream")) for body in same.bodies] == [False, True]


@both_ways
@pytest.mark.parametrize(
    ("answer", "text", "reasoning"),
    [
        (Answer("<think>Add?</think> Yes."), " Yes.", "Add?"),
        (Answer("Add?</think> Yes."), "Add?</think> Yes.", ""),
        (Answer("Yes.", extra={"reasoning": "Add?"}), "Yes.", "Add?"),
    ],
)
async def test_reasoning_in_its_other_forms(rig, stream, answer, text, reasoning):
    reply = await rig(answer).ask(stream=stream)
    assert (reply.text, reply.reasoning) == (text, reasoning)


@both_ways
@pytest.mark.parametrize(("name", "key"), [("gpt-5.4-mini", "gpt-5.4-mini"), (CLAUDE, "claude-haiku-4-5")])
async def test_a_known_model_has_a_cost(rig, stream, name, key):
    reply = await rig(Answer("Hi", usage=(1000, 100)), name=name).ask(stream=stream)
    price = import_litellm().model_cost[key]
    assert reply.usage.cost == pytest.approx(
        1000 * price["input_cost_per_token"] + 100 * price["output_cost_per_token"]
    )


def piece(index, arguments, name=None, id=None):
    return chunk({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(0, '{"a":', "A", "x"), piece(0, "1}"), piece(0, '{"b":', "B", "y"), piece(0, "2}")],
        [piece(0, '{"a":', "A", "x"), piece(1, '{"b":', "B", "y"), piece(0, "1}"), piece(1, "2}")],
        [piece(0, '{"a":', "A", "x"), piece(0, '{"b":', "B", "y"), piece(0, "1}", "A", "x"), piece(0, "2}", "B", "y")],
        [piece(0, '{"a":1}', "A"), piece(0, '{"b":2}', "B")],
    ],
    ids=["all index 0", "interleaved", "ids and names repeated", "no ids"],
)
async def test_parallel_calls_are_gathered_from_a_stream(rig, pieces):
    reply = await rig(Chunks([*pieces, chunk({}, "tool_calls"), "[DONE]"])).ask(tools=TOOLS, stream=True)
    assert [(call.name, call.arguments) for call in reply.calls] == [("A", '{"a":1}'), ("B", '{"b":2}')]


async def test_half_a_character_cannot_spoil_the_stored_reply(rig):
    halves = [chunk({"content": "a\ud83d"}), chunk({"content": "\ude00b\ud83d"}), chunk({}, "stop"), "[DONE]"]
    reply = await rig(Chunks(halves)).ask(stream=True)
    assert json.loads(msgspec.json.encode(reply))["text"] == "a😀b\ufffd"


@both_ways
@pytest.mark.parametrize(
    ("arguments", "finish", "limit", "cut_off"),
    [
        ('{"a": 1}', "length", None, True),
        ('{"a": "unfini', "tool_calls", None, True),
        ('{"a": "mended"}', "tool_calls", 20, True),
        ('{"a": 1', "tool_calls", 500, False),
        ("{a: 1}", "tool_calls", None, False),
        ("", "tool_calls", None, False),
    ],
)
async def test_a_cut_call_is_marked_and_never_mended(rig, stream, arguments, finish, limit, cut_off):
    answer = Answer(calls=[ToolCall("Add", arguments)], finish=finish, usage=(9, 20))
    reply = await rig(answer).ask(tools=TOOLS, stream=stream, max_tokens=limit)
    assert (reply.cut_off, reply.calls[0].arguments) == (cut_off, arguments)


@both_routes
async def test_reasoning_that_spends_the_budget_is_cut_off_and_not_asked_again(rig, name):
    spent = rig(Answer(reasoning="First I should", finish="length"), name=name)
    reply = await spent.ask(max_tokens=50, stop=["\nObservation"])
    assert (reply.cut_off, reply.text, len(spent.bodies)) == (True, "", 1)
    assert "cut off at 50 tokens: raise max_tokens" in reply.notes[-1]


@both_routes
@both_ways
async def test_an_empty_answer_is_asked_for_again(rig, name, stream):
    shy = rig(Answer(None, usage=(10, 1)), Answer(" \n", usage=(10, 2)), Answer("Hi", usage=(10, 3)), name=name)
    reply = await shy.ask(stream=stream)
    assert (reply.text, reply.usage.input_tokens, reply.usage.output_tokens) == ("Hi", 30, 6)
    assert reply.notes == ("Asked again twice after an empty answer.",)
    assert shy.shown() == ("Hi" if stream else "")


async def test_an_answer_that_stays_empty_is_returned_empty(rig):
    mute = rig(Answer(None))
    reply = await mute.ask()
    assert (reply.text, reply.calls, len(mute.bodies)) == ("", (), 4)


def ollama(text, read=5):
    message = {"role": "assistant", "content": text}
    ending = {"done": True, "done_reason": "stop", "prompt_eval_count": read, "eval_count": 1}
    return Raw({"model": "qwen", "message": message} | ending)


async def test_ollama_is_given_room_for_the_prompt(rig):
    local = rig(ollama("Hi"), ollama("Hi", read=20_000), name="ollama_chat/qwen")
    await local.ask(tools=TOOLS)
    sent, reply = await local.exchange([{"role": "user", "content": "word " * 20_000}])
    await local.ask()
    assert [body["options"]["num_ctx"] for body in local.bodies] == [8192, 65536, 65536]
    assert (sent.settings, reply.notes, local.bodies[0]["tools"]) == ({"num_ctx": 65536}, (), TOOLS)


async def test_a_prompt_that_the_server_shortened_is_flagged(rig):
    reply = await rig(Answer("Hi", usage=(2048, 1))).ask([{"role": "user", "content": "word " * 8000}])
    assert "read 2048 of about 10000 prompt tokens" in reply.notes[0]


# Fitting the request


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(400, "System role not supported"),
        Fail(500, "jinja2.exceptions.TemplateError: System role not supported"),
        Fail(400, "Conversation roles must alternate user/assistant/user/assistant/..."),
        Fail(400, "Unsupported value: 'messages[0].role' does not support 'system' with this model."),
    ],
)
async def test_a_refused_system_message_moves_into_the_first_user_turn(rig, refusal):
    strict = rig(lambda body: refusal if body["messages"][0]["role"] == "system" else "ok")
    for _ in range(2):
        sent, reply = await strict.exchange(WITH_SYSTEM)
        assert sent.messages == strict.bodies[-1]["messages"] == [{"role": "user", "content": "Be brief.\n\nHello"}]
        assert "system message" in reply.notes[0]
    assert len(strict.bodies) == 3


async def test_a_user_turn_that_is_refused_after_a_result_moves_into_it(rig):
    call = {"id": "call00000", "type": "function", "function": {"name": "Add", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "call00000", "content": "3"}
    messages = [*HELLO, {"role": "assistant", "tool_calls": [call]}, result, {"role": "user", "content": "Reply now."}]
    refusal = Fail(400, "Unexpected role 'user' after role 'tool'")
    strict = rig(lambda body: refusal if body["messages"][-1]["role"] == "user" else "ok")
    sent, reply = await strict.exchange(messages)
    assert sent.messages[2:] == strict.bodies[-1]["messages"][2:] == [result | {"content": "3\n\nReply now."}]
    assert "after a result" in reply.notes[0]


async def test_refused_parameters_are_left_out_by_64_requests_at_once_and_after(rig):
    picky = rig(refusing("stop", "temperature", "max_tokens"))
    settings = {"stop": ["x"], "temperature": 0, "max_tokens": 9, "seed": 1}
    for sent, reply in await asyncio.gather(*(picky.exchange(**settings) for _ in range(64))):
        assert (sent.settings, len(reply.notes)) == ({"max_completion_tokens": 9, "seed": 1}, 3)
    before = len(picky.bodies)
    await picky.ask(**settings)
    assert picky.bodies[before:] == [{"model": "qwen", "messages": HELLO, "max_completion_tokens": 9, "seed": 1}]
    assert picky.waits == []


async def test_a_parameter_that_litellm_cannot_send_is_noted(rig):
    sent, reply = await rig("ok", name=CLAUDE).exchange(seed=1, temperature=0.5)
    assert (sent.settings, reply.notes) == ({"temperature": 0.5}, ("The model refuses seed, so it was left out.",))


async def test_a_guess_that_did_not_help_is_forgotten(rig):
    quoting = Fail(400, "Invalid message in {'temperature': 0, 'messages': []}")
    model = rig(quoting, quoting, "ok")
    with pytest.raises(ModelError):
        await model.ask(temperature=0)
    assert (await model.exchange(temperature=0))[0].settings == {"temperature": 0}


@pytest.mark.parametrize("parameter", ["stream", "stream_options"])
async def test_a_server_that_refuses_streaming_still_feeds_the_display(rig, parameter):
    plain = rig(refusing(parameter))
    assert (await plain.ask(stream=True)).text == plain.shown() == "ok"


async def test_a_known_reasoning_model_is_sent_no_stop(rig):
    known = rig("ok", name=CLAUDE)
    sent, _ = await known.exchange(stop=["\nObservation"])
    assert sent.settings == {}
    assert "stop_sequences" not in known.bodies[0]


@both_ways
@pytest.mark.parametrize("stopped", [Answer(reasoning="I expect"), Answer("<think>I expect")])
async def test_a_model_stopped_in_its_reasoning_is_asked_again_without_stop(rig, stream, stopped):
    thinker = rig(lambda body: stopped if "stop" in body else Answer("Done", reasoning="I expect an Observation"))
    for _ in range(2):
        sent, reply = await thinker.exchange(stop=["Observation"], stream=stream)
        assert (reply.text, sent.settings) == ("Done", {})
    assert ["stop" in body for body in thinker.bodies] == [True, False, False]


async def test_a_reasoned_answer_is_kept_though_stop_was_sent(rig):
    thinker = rig(Answer("Done", reasoning="Easy"))
    await thinker.ask(stop=["Observation"])
    await thinker.ask(stop=["Observation"])
    assert ["stop" in body for body in thinker.bodies] == [True, False]


def history(echo):
    call = {"id": "call_0", "type": "function", "function": {"name": "Add", "arguments": "{}"}}
    return [
        *HELLO,
        {"role": "assistant", "content": None, "tool_calls": [call], "echo": echo},
        {"role": "tool", "tool_call_id": "call_0", "content": "3"},
    ]


@both_ways
async def test_a_models_own_fields_go_back_to_it_alone(rig, stream):
    signed = {"extra_content": {"google": {"thought_signature": "signed"}}}
    details = {"reasoning_details": [{"type": "reasoning.encrypted", "data": "sealed"}]}
    own = rig(Answer(calls=[ToolCall("Add", extra=signed)], reasoning="Add them.", extra=details), "3")
    other = rig("3", name="llama")
    messages = history({"qwen": (await own.ask(tools=TOOLS, stream=stream)).echo})
    sent, _ = await own.exchange(messages, TOOLS)
    await other.ask(messages, TOOLS)
    back = own.bodies[1]["messages"][1]
    assert (back["reasoning_content"], back["reasoning_details"]) == ("Add them.", details["reasoning_details"])
    assert back["tool_calls"][0]["extra_content"] == signed["extra_content"]
    assert "echo" not in back
    assert "echo" not in sent.messages[1]
    assert not any(word in str(other.bodies) for word in ("echo", "signed", "sealed", "Add them"))
    assert "extra_content" not in messages[1]["tool_calls"][0]


@both_ways
async def test_anthropic_gets_its_thinking_back(rig, stream):
    claude = rig(Answer(calls=[ToolCall("Add")], reasoning="Add them up."), "3", name=CLAUDE)
    await claude.ask(history({CLAUDE: (await claude.ask(tools=TOOLS, stream=stream)).echo}), TOOLS)
    block = claude.bodies[1]["messages"][1]["content"][0]
    assert block == {"type": "thinking", "thinking": "Add them up.", "signature": "signed"}


@both_ways
async def test_gemini_gets_its_thought_signature_back(rig, stream):
    parts = [{"functionCall": {"name": "Add", "args": {"a": 1}}, "thoughtSignature": "c2lnbmVk"}]
    body = {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 4, "totalTokenCount": 13},
    }
    name = "gemini/gemini-3.5-flash"
    gemini = rig(Chunks([body]) if stream else Raw(body), name=name)
    reply = await gemini.ask(tools=TOOLS, stream=stream)
    assert (reply.calls[0].arguments, reply.usage.input_tokens, gemini.waits) == ('{"a": 1}', 9, [])
    await gemini.ask(history({name: reply.echo}), TOOLS, stream=stream)
    assert [part.get("thoughtSignature") for part in gemini.bodies[1]["contents"][1]["parts"]] == ["c2lnbmVk"]


@both_ways
async def test_openais_responses_route_gets_its_reasoning_back(rig, stream):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_a", "name": "Add", "arguments": '{"a": 1}'}
    body = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-6-luna", "status": "completed"}
    body |= {"output": [thought, call], "usage": {"input_tokens": 9, "output_tokens": 4, "total_tokens": 13}}
    events = [
        {"type": "response.output_item.done", "output_index": 0, "item": thought},
        {"type": "response.output_item.added", "output_index": 1, "item": call | {"arguments": ""}},
        {"type": "response.function_call_arguments.delta", "output_index": 1, "item_id": "fc_1", "delta": '{"a": 1}'},
        {"type": "response.output_item.done", "output_index": 1, "item": call},
        {"type": "response.completed", "response": body},
    ]
    name = "openai/responses/gpt-6-luna"
    gpt = rig(*([Chunks(events[:3]), Chunks(events)] if stream else [Drop(), Raw(body)]), name=name)
    reply = await gpt.ask(tools=TOOLS, stream=stream)
    assert (reply.calls, len(gpt.waits)) == ((NativeCall("Add", '{"a": 1}', "call_a"),), 1)
    assert reply.usage.cost
    await gpt.ask(history({name: reply.echo}), TOOLS, stream=stream)
    assert [item["encrypted_content"] for item in gpt.bodies[-1]["input"] if item["type"] == "reasoning"] == ["sealed"]


async def test_reasoning_is_not_sent_back_to_a_server_that_refuses_it(rig):
    refusal = Fail(400, "property 'reasoning_content' is unsupported")
    picky = rig(lambda body: refusal if "reasoning_content" in str(body) else "3")
    reply = await picky.ask(history({"qwen": {"reasoning_content": "Add them."}}), TOOLS)
    assert (reply.text, len(reply.notes)) == ("3", 1)


# Faults


@both_routes
@both_ways
async def test_passing_faults_do_not_change_the_reply(rig, name, stream):
    faults = [Fail(429), Fail(500), Fail(503), Fail(529), Drop(), Cut(LONG), Cut(LONG, cleanly=True), Raw("<html>")]
    flaky = rig(*faults, LONG, name=name)
    assert await flaky.ask(stream=stream) == await flaky.ask()
    assert len(flaky.bodies) == len(faults) + 2
    assert len(flaky.waits) == len(faults)
    assert flaky.shown() == (LONG if stream else "")
    assert sum("Trying again" in e.what for e in flaky.events if isinstance(e, Working)) == len(faults) * stream


@both_ways
@pytest.mark.parametrize(
    "fault",
    [Answer("Half an ans", finish="error"), Raw({"choices": []}), Raw({"error": {"message": "Upstream", "code": 502}})],
)
async def test_a_failure_sent_as_a_200_is_no_answer(rig, stream, fault):
    reply = await rig(fault, "ok").ask(stream=stream)
    assert (reply.text, reply.notes) == ("ok", ())


@pytest.mark.parametrize(("silence", "stream"), [(Delay(60, "late"), False), (Stall(LONG), True)])
async def test_a_timeout_is_tried_again(rig, silence, stream):
    slow = rig(silence, "ok", timeout=0.5)
    assert (await slow.ask(stream=stream)).text == "ok"
    assert slow.waits


@both_routes
async def test_a_fault_that_stays_is_an_error_after_growing_waits(rig, name):
    down = rig(Fail(503, "Overloaded"), name=name)
    with pytest.raises(ModelError, match=r"gave no answer in 11 tries \(HTTP 503: Overloaded\)\.$"):
        await down.ask()
    assert len(down.bodies) == 11  # so neither litellm nor the SDK adds tries
    assert down.waits[:6] == sorted(down.waits[:6])
    assert sum(down.waits) > 60
    assert max(down.waits) <= 30


@both_routes
@both_ways
@pytest.mark.parametrize(
    "limit",
    [
        Fail(429, headers={"Retry-After": "17"}),
        Fail(429, headers={"retry-after-ms": "17000"}),
        Fail(429, "You exceeded your current quota, please check your plan. Please retry in 17.0s."),
    ],
)
async def test_retry_after_is_honoured(rig, name, stream, limit):
    limited = rig(limit, "ok", name=name)
    await limited.ask(stream=stream)
    assert 17 <= limited.waits[0] < 18


async def test_64_callers_slow_down_to_what_the_server_takes(rig):
    places = threading.Semaphore(4)

    def handler(body):
        if not places.acquire(blocking=False):
            return Fail(429)
        threading.Event().wait(0.03)
        places.release()
        return "ok"

    busy = rig(handler)
    replies = await asyncio.gather(*(busy.ask() for _ in range(64)))
    assert [reply.text for reply in replies] == ["ok"] * 64
    assert len(busy.bodies) < 64 * 3


@both_routes
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Fail(400, "'max_tokens' is too large: this model's maximum context length is 4096"), "too long"),
        (Fail(400, "prompt is too long: 210000 tokens > 200000 maximum"), "too long"),
        (Fail(429, "Request too large for gpt on tokens per min"), "too long"),
        (Fail(400, "Rejected by our safety system", code="content_policy_violation"), "content policy"),
        (Fail(403, "Your input was flagged by moderation"), "content policy"),
        (Answer("I", finish="content_filter"), "content policy"),
        (Fail(400, "Function call is missing a thought_signature in functionCall parts"), "Use a text format"),
        (Fail(400, "tools[0].function.parameters: 'format' is not supported"), "refused the request"),
        (Fail(422, "Something else"), r"refused the request \(HTTP 422: Something else\)"),
    ],
)
async def test_a_request_that_cannot_succeed_is_an_error_at_once(rig, name, fault, words):
    hopeless = rig(fault, name=name)
    with pytest.raises(ModelError, match=words):
        await hopeless.ask(tools=TOOLS, max_tokens=9)
    assert len(hopeless.bodies) == 1


@both_routes
@both_ways
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Fail(401, "Wrong key\nSee the docs."), r"Check (OPENAI|ANTHROPIC)_API_KEY"),
        (Fail(400, "API key not valid. Please pass a valid API key."), "was not accepted"),
        (Fail(403, "Not in your region"), "was denied"),
        (Fail(404, "The model `qwen` does not exist."), "Check the model's name"),
        (Fail(400, "Model Not Exist"), "Check the model's name"),
        (Fail(429, "Check your plan", code="insufficient_quota"), "Add credit"),
        (Fail(400, "Your credit balance is too low"), "Add credit"),
        (Fail(429, "Come back tomorrow", {"Retry-After": "80000"}), "used up"),
        (Fail(400, "gemma:2b does not support tools"), "Use a text format"),
        (Fail(400, '"auto" tool choice requires --enable-auto-tool-choice'), "Use a text format"),
        (Fail(500, "tools param requires --jinja flag"), "Use a text format"),
    ],
)
async def test_an_unusable_model_stops_at_once_with_one_line(rig, name, stream, fault, words):
    unusable = rig(fault, name=name)
    with pytest.raises(ModelUnusable, match=words) as caught:
        await unusable.ask(tools=TOOLS, stream=stream)
    assert f"(HTTP {fault.status}: {' '.join(fault.message.split()).rstrip('.')})" in str(caught.value)
    assert "\n" not in str(caught.value)
    assert len(unusable.bodies) == 1


async def test_a_route_that_would_drop_the_tools_is_not_used(rig):
    local = rig("ok", name="ollama/qwen")
    with pytest.raises(ModelUnusable, match="ollama_chat/"):
        await local.ask(tools=TOOLS)
    assert local.bodies == []


@both_routes
async def test_a_server_that_never_answered_is_unusable(rig, name, closed_port):
    absent = rig("unused", name=name, api_base=f"http://me:open-sesame@127.0.0.1:{closed_port}/v1")
    with pytest.raises(ModelUnusable) as caught:
        await absent.ask()
    assert str(caught.value).startswith(f"Cannot connect to http://127.0.0.1:{closed_port}/v1 (connection refused).")
    assert sum(absent.waits) < 1


async def test_a_server_that_has_answered_is_waited_for():
    with Server(lambda body: "ok") as server:
        gone = Rig(server, "qwen")
        await gone.ask()
    with pytest.raises(ModelError, match="11 tries"):
        await gone.ask()
    await gone.model.close()


@both_routes
async def test_no_key_reaches_a_message(rig, monkeypatch, name):
    monkeypatch.setenv("OPENAI_API_KEY", "plain words")
    said = "Got plain words, sk-proj-abcdefgh12345678 and ab12****wxyz"
    leaky = rig(Fail(500, said), Fail(401, said), name=name)
    with pytest.raises(ModelUnusable) as caught:
        await leaky.ask(stream=True)
    assert f"{caught.value} {leaky.events}".count("Got [hidden], [hidden] and [hidden])") == 2
    assert caught.value.__cause__ is caught.value.__context__ is None


def is_text(event):
    return isinstance(event, Streamed) and event.kind == "text"


@both_routes
async def test_cancelling_hangs_up_in_mid_stream(rig, name):
    stall, started = Stall(LONG * 3), asyncio.Event()
    stuck = rig(stall, "ok", name=name)
    await stuck.model.load()
    task = asyncio.create_task(
        stuck.model.answer(Request(HELLO), View(), lambda event: is_text(event) and started.set())
    )
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await asyncio.to_thread(stall.hung_up.wait, 30)
    assert (await stuck.ask()).text == "ok"


async def test_a_fault_of_the_display_is_not_blamed_on_the_provider(rig):
    fine = rig("ok")
    await fine.model.load()
    with pytest.raises(ZeroDivisionError):
        await fine.model.answer(Request(HELLO), View(), lambda event: is_text(event) and 1 / 0)
    assert len(fine.bodies) == 1
