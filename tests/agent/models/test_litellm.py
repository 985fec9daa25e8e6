"""Names, addresses and keys, and loading and closing."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from goldcall.agent import ProviderConfig
from goldcall.agent.models.base import ModelUnusable
from goldcall.agent.models.litellm import import_litellm
from goldcall.agent.models.provider import ProviderModel
from goldcall.agent.models.secrets import SUGGESTED_MODELS, usable_models
from goldcall.dialogues import Usage
from support.providers import CLAUDE, HELLO, LONG, both_routes, ollama
from support.server import (
    Answer,
    Cut,
    Drop,
    Fail,
    Server,
    in_turn,
)


@pytest.mark.parametrize(
    ("name", "sent"),
    [("qwen", "qwen"), ("Qwen/Qwen3-8B", "Qwen/Qwen3-8B"), ("openai/a/b", "a/b"), ("hosted_vllm/qwen", "qwen")],
)
async def test_a_self_hosted_server_needs_no_key_and_has_no_price(rig, name, sent):
    hosted = rig(Answer("Hi", usage=(7, 2)), name=name)
    reply = await hosted.ask()
    assert (reply.text, reply.usage, reply.notes) == ("Hi", Usage(7, 2, None), ())
    assert hosted.bodies == [{"model": sent, "messages": HELLO}]


@pytest.mark.parametrize(
    ("name", "variable", "header", "path"),
    [
        ("qwen", "OPENAI_API_KEY", "authorization", "/v1/chat/completions"),
        (CLAUDE, "ANTHROPIC_API_KEY", "x-api-key", "/v1/messages"),
        ("azure/mine", "AZURE_API_KEY", "api-key", "/chat/completions"),
    ],
)
async def test_a_key_in_the_environment_is_used(rig, monkeypatch, name, variable, header, path):
    monkeypatch.setenv(variable, "made-up-key")
    hosted = rig("Hi", name=name)
    await hosted.ask()
    assert hosted.server.headers[0][header].endswith("made-up-key")
    assert [sent.partition("?")[0].endswith(path) for sent in hosted.server.paths] == [True]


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
        hosted = rig("Hi", name=name)
        await hosted.ask()
        assert "made-up-key" not in str(hosted.server.headers), name


@pytest.mark.parametrize(
    ("name", "api_base", "words"),
    [
        ("antropic/claude", None, "Did you mean anthropic?"),
        ("glod", None, "Did you mean gold?"),
        ("loacl/me/tiny", None, "Did you mean local?"),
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
        await ProviderModel(ProviderConfig(name, api_base)).load()


async def test_an_empty_variable_is_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "")
    assert usable_models() == []
    with pytest.raises(ModelUnusable, match="OPENAI_API_KEY"):
        await ProviderModel(ProviderConfig("openai/gpt-5.4-mini")).load()


@pytest.mark.slow
@pytest.mark.parametrize("variable", [variable for variables in SUGGESTED_MODELS for variable in variables])
async def test_suggested_models_are_in_litellms_table_and_need_just_that_key(monkeypatch, variable):
    litellm = import_litellm()
    table = json.loads((Path(litellm.__file__).parent / "model_prices_and_context_window_backup.json").read_bytes())
    monkeypatch.setenv(variable, "made-up-key")
    assert usable_models()
    for name in usable_models():
        info = table.get(name) or table[name.partition("/")[2]]
        assert (info["mode"], info["supports_function_calling"]) == ("chat", True)
        model = ProviderModel(ProviderConfig(name))
        await model.load()
        await model.close()


@pytest.mark.slow
def test_a_process_that_uses_a_model_is_silent_and_stays_on_its_server(tmp_path):
    (tmp_path / ".env").write_bytes(b"FROM_DOTENV=1\n")
    script = """
import asyncio, os, sys
from goldcall.agent import ProviderConfig, ProviderModel
from goldcall.agent.models.secrets import usable_models
from goldcall.agent import Observation
from goldcall.dialogues import Request

def stay(event, arguments):
    if event == "socket.connect" and arguments[1] != ("127.0.0.1", int(sys.argv[1])):
        print("would connect to", arguments[1])
        raise OSError
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        print("would look up", arguments[0])
        raise OSError

async def main():
    sys.addaudithook(stay)  # once the loop is made, which on Windows connects to itself
    for name in ("ollama_chat/qwen", "qwen", "anthropic/claude-haiku-4-5"):
        model = ProviderModel(ProviderConfig(name, f"http://127.0.0.1:{sys.argv[1]}/v1"), lambda _: asyncio.sleep(0))
        for emit in (None, lambda event: None):
            await model.complete(Request([{"role": "user", "content": "Hello"}]), Observation(), emit)
        await model.close()

usable_models()
assert "litellm" not in sys.modules
asyncio.run(main())
assert "FROM_DOTENV" not in os.environ
"""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("LITELLM_")}
    with Server(in_turn(ollama("a"), ollama("b"), Fail(500), "c", Cut(LONG), "d", Drop(), "e")) as server:
        command = [sys.executable, "-W", "default", "-c", script, str(server.port)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=clean, timeout=200)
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
