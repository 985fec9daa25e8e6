"""The direct transport: which models take it, and that nobody can tell it from litellm."""

import subprocess
import sys

import pytest

from goldcall.agent import listed_price
from goldcall.agent.models.base import ModelError, ModelUnusable
from goldcall.agent.models.direct import read_events
from goldcall.agent.models.litellm import import_litellm
from goldcall.agent.models.routes import find_direct_route, provider_names
from goldcall.dialogues import NativeCall
from support.batching import Script, against
from support.providers import CLAUDE, HELLO, TOOLS, WITH_SYSTEM, Rig, both_routes, both_ways
from support.server import Answer, Chunks, Fail, Raw, Server, chunk

ADDRESS = "http://localhost:8000/v1"
CALL = {"id": "a", "type": "function", "function": {"name": "Add", "arguments": "{}"}}
HISTORY = [
    *WITH_SYSTEM,
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "a", "content": "你好"},
]
CLOSED = {"type": "object", "properties": {"a": {"type": "integer", "default": None}}, "additionalProperties": False}


def whole(message, finish="stop", **fields):
    choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish}
    return Raw({"id": "chat-1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]} | fields)


async def over_both(name, answer, *arguments, headers=(), **options):
    """The server, which has had the request from each transport, and the two exchanges."""
    exchanges = []
    with Server(lambda _: answer) as server:
        for transport in ("auto", "litellm"):
            made = Rig(server, name, transport=transport, headers=dict(headers))
            exchanges.append(await made.exchange(*arguments, **options))
            await made.model.close()
    return server, exchanges


@pytest.mark.parametrize(
    ("name", "address", "expected"),
    [
        ("qwen", ADDRESS, ("openai", "qwen")),
        ("Qwen/Qwen3-8B", ADDRESS, ("openai", "Qwen/Qwen3-8B")),
        ("openai/openai/gpt-oss-20b", ADDRESS, ("openai", "openai/gpt-oss-20b")),
        ("hosted_vllm/qwen", ADDRESS, ("hosted_vllm", "qwen")),
        ("openai/gpt-5.4-mini", None, None),
        ("gpt-5.4-mini", "https://api.openai.com/v1", None),
        ("gpt-5-codex", ADDRESS, None),
        (CLAUDE, ADDRESS, None),
        ("ollama_chat/qwen", ADDRESS, None),
    ],
)
def test_only_a_server_of_chat_completions_is_reached_directly(name, address, expected):
    route = find_direct_route(name, address)
    assert (route and (route.provider, route.model)) == expected


def test_the_providers_in_litellms_files_are_those_that_it_knows():
    assert provider_names() == {getattr(provider, "value", provider) for provider in import_litellm().provider_list}


@both_ways
@pytest.mark.parametrize("keys", [False, True])
@pytest.mark.parametrize("name", ["qwen", "hosted_vllm/qwen", "lm_studio/qwen", "llamafile/qwen", "gpt-5.4-mini"])
async def test_both_transports_send_the_same_request(monkeypatch, name, keys, stream):
    for variable in ("OPENAI_API_KEY", "HOSTED_VLLM_API_KEY", "LM_STUDIO_API_KEY", "LLAMAFILE_API_KEY") * keys:
        monkeypatch.setenv(variable, f"made-up-{variable.lower()}")
    tools = [{"type": "function", "function": {"name": "Add", "parameters": CLOSED}}]
    server, (direct, through_litellm) = await over_both(
        name, Answer("Hi", usage=(8, 0)), HISTORY, tools, stream, temperature=0, max_tokens=9, stop=["x"], seed=1
    )
    assert direct[0] == through_litellm[0]
    assert server.requests[0] == server.requests[1]
    assert server.paths == ["/v1/chat/completions"] * 2
    assert server.headers[0]["authorization"] == server.headers[1]["authorization"]
    assert [headers["user-agent"].startswith("goldcall/") for headers in server.headers] == [True, False]


@pytest.mark.parametrize("name", ["qwen", "hosted_vllm/qwen", "lm_studio/qwen"])
async def test_both_transports_send_a_users_parameters_and_headers(name):
    settings = {"top_k": 3, "top_p": 0.5, "reasoning_effort": "low", "chat_template_kwargs": {"enable_thinking": False}}
    headers = {"authorization": "Token made-up", "X-Team": "evals"}
    server, _ = await over_both(name, "Hi", headers=headers, **settings)
    assert server.requests == [{"model": "qwen", "messages": HELLO} | settings] * 2
    assert [sent["x-team"] for sent in server.headers] == ["evals"] * 2
    assert server.headers[0]["authorization"] == "Token made-up"  # litellm's hosted_vllm route insists on its own


@pytest.mark.parametrize("name", ["gpt-4o", "gpt-5.6", "gpt-4o-2099-01-01", "ft:gpt-4o-mini-2024-07-18:me::a"])
@pytest.mark.parametrize(("prompt", "cached", "tier"), [(900, 0, None), (300_000, 1000, None), (900, 100, "priority")])
async def test_both_transports_give_the_same_cost(name, prompt, cached, tier):
    usage = {"prompt_tokens": prompt, "completion_tokens": 70, "prompt_tokens_details": {"cached_tokens": cached}}
    _, exchanges = await over_both(name, whole({"content": "Hi"}, usage=usage, service_tier=tier))
    direct, through_litellm = (reply.usage.cost for _, reply in exchanges)
    assert direct == pytest.approx(through_litellm)
    assert direct > 0


def test_another_providers_price_is_not_put_on_a_users_server():
    assert listed_price("claude-haiku-4-5", ADDRESS) is listed_price("hosted_vllm/gpt-4o", ADDRESS) is None


async def test_arguments_may_be_an_object_and_a_gateway_may_pass_on_a_finish_reason(rig):
    call = {"id": "a", "function": {"name": "Add", "arguments": {"a": 1}}}
    reply = await rig(whole({"tool_calls": [call]}, "MAX_TOKENS")).ask(tools=TOOLS)
    assert (reply.calls, reply.cut_off) == ((NativeCall("Add", '{"a": 1}', "a"),), True)
    with pytest.raises(ModelError, match="content policy"):
        await rig(whole({"content": "I"}, "SAFETY")).ask()


async def test_a_request_that_is_not_valid_text_is_an_error_and_no_crash():
    with Server(lambda _: "Hello") as server:
        made = Rig(server, "qwen")
        with pytest.raises(ModelUnusable, match="surrogates not allowed"):
            await made.ask([{"role": "user", "content": "\ud83d"}])
        await made.model.close()


async def test_an_error_in_a_stream_is_read(rig):
    error = {"error": {"message": "This model's maximum context length is 4096 tokens", "code": 400}}
    with pytest.raises(ModelError, match="too long"):
        await rig(Chunks([chunk({"role": "assistant"}), error, "[DONE]"])).ask(stream=True)


@pytest.mark.parametrize("size", [1, 7, 1000])
async def test_events_are_read_however_the_bytes_arrive(size):
    body = b': ping\r\n\r\nevent: x\r\ndata:{"a":\r\ndata: 1}\r\n\r\ndata: \n\ndata: 2\n\ndata: 3'

    async def pieces(data):
        for start in range(0, len(data), size):
            yield data[start : start + size]

    assert [event async for event in read_events(pieces(body))] == [b'{"a":\n1}', b"2", b"3"]
    assert [event async for event in read_events(pieces(b"data: 1\n\ndata: [DONE]\n\ndata: 2\n\n"))] == [b"1"]


@both_routes
@pytest.mark.parametrize("key", ["\u201cmade-up-key\u201d", "made-up\u200b-key", "made-up\nkey"])
async def test_a_badly_pasted_key_names_its_variable_at_once(rig, monkeypatch, name, key):
    variable = "ANTHROPIC_API_KEY" if name == CLAUDE else "OPENAI_API_KEY"
    monkeypatch.setenv(variable, key)
    with pytest.raises(ModelUnusable, match=f"^{variable} has a character that no key has") as caught:
        await rig("ok", name=name).model.load()
    assert "made-up" not in str(caught.value)


@pytest.mark.parametrize(("first", "second"), [("auto", "litellm"), ("litellm", "auto")])
def test_a_run_and_its_cache_carry_over_to_the_other_transport(goldcall, first, second):
    script = Script()
    with Server(script.middling) as server:
        expected = goldcall(*against(server)).scored
        server.requests.clear()
        server.handler = lambda body: script.middling(body) if len(server.requests) <= 2 else Fail(400)
        options = ("--cache", "--concurrency", 1)
        assert goldcall(*against(server, *options, "--run", "a", "--transport", first)).status == 3
        server.requests.clear()
        server.handler = script.middling
        assert goldcall(*against(server, *options, "--run", "a", "--transport", second)).scored == expected
        assert len(server.requests) == script.steps - 2
        for transport in (first, second):
            assert goldcall(*against(server, *options, "--transport", transport)).scored == expected
        assert len(server.requests) == script.steps - 2


def test_a_priced_run_on_a_users_server_never_imports_litellm():
    with Server(lambda _: "Hi") as server:
        options = ("--batch", "--json", "--limit", "1", "--model", "gpt-4o", "--max-cost", "1")
        command = [sys.executable, "-X", "importtime", "-m", "goldcall", *options, "--api-base", server.url]
        ran = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}
    assert imported & {"aiohttp", "litellm", "openai", "httpx"} == {"aiohttp"}
    assert server.requests
