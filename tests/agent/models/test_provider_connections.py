"""The limit on a response's bytes stands between litellm and its connections, which must work as they do without it."""

import asyncio
import gzip
import threading

import pytest

from goldcall.agent.models.litellm import import_litellm
from support import server
from support.providers import LONG, both_routes, both_ways

pytestmark = pytest.mark.slow


@both_routes
@both_ways
async def test_an_answer_outlives_the_expiry_of_litellms_client(rig, monkeypatch, name, stream):
    """That happens each hour, with answers under way that have been paid for."""
    begun, expired = threading.Event(), threading.Event()

    def end_headers(self, end=server._Exchange.end_headers):
        end(self)
        begun.set()
        expired.wait(10)

    monkeypatch.setattr(server._Exchange, "end_headers", end_headers)
    made = rig(LONG, name=name, timeout=5)
    asking = asyncio.create_task(made.ask(stream=stream))
    await asyncio.to_thread(begun.wait, 60)
    await asyncio.sleep(0.2)
    cache = import_litellm().in_memory_llm_clients_cache
    for key in [*cache.cache_dict]:
        cache.delete_cache(key)
    await asyncio.sleep(0.2)
    expired.set()
    assert (await asking).text == LONG
    assert len(made.bodies) == 1


@both_routes
@both_ways
async def test_a_compressed_answer_is_read(rig, monkeypatch, name, stream):
    def send(self, response, usual=server._Exchange._send):
        response.parts = [gzip.compress(b"".join(response.parts))]
        response.headers["Content-Encoding"] = "gzip"
        usual(self, response)

    monkeypatch.setattr(server._Exchange, "_send", send)
    made = rig(LONG, name=name)
    assert (await made.ask(stream=stream)).text == LONG
    assert len(made.bodies) == 1


@both_routes
async def test_a_connection_is_used_again(rig, name):
    threads = set()
    made = rig(lambda _: threads.add(threading.current_thread()) or LONG, name=name)
    for _ in range(3):
        await made.ask()
    assert len(threads) == 1


@both_routes
@both_ways
async def test_the_users_proxy_is_used(rig, monkeypatch, name, stream):
    with server.Server(lambda _: LONG) as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
        for variable in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(variable, raising=False)
        made = rig("Sent directly.", name=name)
        assert (await made.ask(stream=stream)).text == LONG
        assert proxy.paths[0].startswith(made.server.url)
