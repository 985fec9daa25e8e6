"""Connections, proxies and certificates, which must work through our limit on a response's size as they do without."""

import asyncio
import gzip
import os
import shutil
import ssl
import subprocess
import threading
import tracemalloc
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from goldcall.agent import ProviderConfig
from goldcall.agent.models.base import ModelError, ModelUnusable
from goldcall.agent.models.litellm import import_litellm
from goldcall.agent.models.provider import ProviderModel
from goldcall.agent.observation import Observation
from goldcall.dialogues import Request
from support import server
from support.providers import CLAUDE, HELLO, LONG, both_routes, both_ways

pytestmark = pytest.mark.slow


@both_routes
@both_ways
async def test_an_answer_outlives_the_expiry_of_litellms_client(rig, monkeypatch, name, stream):
    """That happens each hour, while paid responses are in flight."""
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
@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("deflate", lambda data: zlib.compress(data, wbits=-15))],
)
async def test_a_compressed_answer_is_read(rig, monkeypatch, name, stream, encoding, compress):
    def send(self, response, usual=server._Exchange._send):
        response.parts = [compress(b"".join(response.parts))]
        response.headers["Content-Encoding"] = encoding
        usual(self, response)

    monkeypatch.setattr(server._Exchange, "_send", send)
    made = rig(LONG, name=name)
    assert (await made.ask(stream=stream)).text == LONG
    assert len(made.bodies) == 1


@both_routes
@both_ways
@pytest.mark.parametrize("status", [200, 500])
async def test_the_limit_is_on_the_decompressed_size(rig, monkeypatch, name, stream, status):
    packer = zlib.compressobj(wbits=31)
    packed = b"".join([*(packer.compress(b" " * 2**20) for _ in range(100)), packer.flush()])

    def send(self, response, usual=server._Exchange._send):
        response.status, response.parts, response.headers["Content-Encoding"] = status, [packed], "gzip"
        usual(self, response)

    made = rig(LONG, name=name)
    await made.ask(stream=stream)
    monkeypatch.setattr(server._Exchange, "_send", send)
    for limit in ("MAX_BODY", "MAX_STREAM"):
        monkeypatch.setattr(f"goldcall.agent.models.transport.{limit}", 2**20)
    tracemalloc.start()
    try:
        with pytest.raises(ModelError, match=r"over 1 MiB|HTTP 500"):  # litellm may keep only the status
            await made.ask(stream=stream)
        assert tracemalloc.get_traced_memory()[1] < 30 * 2**20
    finally:
        tracemalloc.stop()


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


@both_routes
@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
async def test_a_socks_proxy_is_refused_unless_the_server_is_exempt(rig, monkeypatch, name, variable):
    for other in [other for other in os.environ if other.lower().endswith("_proxy")]:
        monkeypatch.delenv(other)
    made = rig(LONG, name=name)
    monkeypatch.setenv(variable, f"socks5://me:open-sesame@127.0.0.1:{made.server.port}")
    with pytest.raises(ModelUnusable, match=rf"{variable.upper()} is socks5://127.* add 127.0.0.1 to NO_PROXY"):
        await made.ask()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert (await made.ask()).text == LONG


async def test_a_socks_proxy_is_refused_where_litellm_finds_the_address(monkeypatch):
    with server.Server(lambda _: LONG) as hosted:
        monkeypatch.setenv("ANTHROPIC_API_BASE", f"http://127.0.0.1:{hosted.port}")
        monkeypatch.setenv("http_proxy", f"socks5://127.0.0.1:{hosted.port}")
        monkeypatch.setenv("no_proxy", "")
        model = ProviderModel(ProviderConfig(CLAUDE))
        with pytest.raises(ModelUnusable, match="HTTP_PROXY is socks5://"):
            await model.complete(Request(HELLO), Observation())
        await model.close()


async def test_a_proxy_is_not_shown_the_key_of_an_https_server(rig, monkeypatch):
    seen = []

    def refuse(self):
        seen.append(str(self.headers))
        self.send_error(407)

    monkeypatch.setattr(server._Exchange, "do_CONNECT", refuse, raising=False)
    with server.Server(lambda _: LONG) as proxy:
        monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.port}")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises((ModelUnusable, ModelError), match=r"407|Connection error"):
            await rig("unused", api_base=f"https://127.0.0.1:{proxy.port}/v1").ask()
    assert seen
    assert "made-up-key" not in str(seen)


class Refusing(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_error(401)


@pytest.fixture
def self_signed():
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    words = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out own.pem -subj /CN=test -addext"
    subprocess.run(["openssl", *words.split(), "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("own.pem", "key.pem")
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("model", ["test", "test --transport litellm", "anthropic/claude-sonnet-4-5"])
def test_an_untrusted_certificate_is_named_and_the_advice_works(goldcall, self_signed, model, monkeypatch, tmp_path):
    command = ("--batch", "--limit", 1, "--model", *model.split(), "--api-base", self_signed)
    ran = goldcall(*command)
    assert ran.status == 2
    assert f"The certificate of {self_signed} is not trusted" in ran.err
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
    assert "HTTP 401" in goldcall(*command).err
