"""The virtual server over HTTP, and `goldcall serve`."""

import asyncio
import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, suppress

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Loopback

from goldcall.agent import ModelError
from goldcall.apis import RealServer, VirtualServer, serve_http
from goldcall.dialogues import Reply
from goldcall.tui import main
from support import shared, shared_rows
from support.server import Server

BODY = {"category": "Data", "tool_name": "t", "api_name": "a", "tool_input": "", "strip": "", "toolbench_key": ""}


@asynccontextmanager
async def client_of(server):
    async with serve_http(server, "127.0.0.1", 0, 2000) as url, httpx.AsyncClient(base_url=url) as client:
        yield client


async def test_the_original_s_requests():
    sample = shared("conformance/stabletoolbench/sample_server")
    origins = {"hit": "cache", "miss": "miss", "bad_input": "server", "rejected": None}
    async with client_of(VirtualServer(sample / "tool_response_cache", sample / "tools")) as client:
        for row in shared_rows("conformance/stabletoolbench/virtual.jsonl"):
            response = await client.post("/virtual", json=row["request"])
            outcome = "hit" if row["note"] == "keys reordered" else row["outcome"]
            assert (response.status_code, response.headers.get("X-Goldcall-Origin")) == (
                row["status"],
                origins[outcome],
            )
            if row["outcome"] in ("hit", "bad_input"):
                assert response.json() == row["response"]
        chat = await client.post("/virtual", json=BODY | {"api_name": "chat_with_user", "tool_input": "{"})
        assert chat.json() == {"error": "", "response": "Chat with user."}
        assert (await client.get("/stats")).json()["origins"] == {"cache": 27, "miss": 3, "server": 4}


async def test_bad_requests_and_a_failing_simulator_are_not_api_replies(tmp_path, caplog):
    async def simulator(request):
        raise ModelError("The model is down.")

    async def endless():
        for _ in range(50):
            yield b" " * 100

    async with client_of(VirtualServer(tmp_path, simulator=simulator)) as client:
        for status, request in [
            (413, {"json": BODY | {"strip": "x" * 2000}}),
            (413, {"content": endless()}),
            (422, {"content": b"\xff{"}),
            (422, {"content": b"[" * 1999}),
            (422, {"json": [BODY]}),
            (422, {"json": BODY | {"category": 5}}),
            (403, {"json": BODY, "headers": {"Origin": "null"}}),
            (503, {"json": BODY | {"toolbench_key": "made-up-key"}}),
        ]:
            response = await client.post("/virtual", **request)
            assert (response.status_code, bool(response.json()["error"])) == (status, True)
    assert "The model is down." in caplog.text
    assert "made-up-key" not in caplog.text


async def test_a_named_real_server_comes_before_the_simulator(tmp_path):
    seen = []

    async def real(request):
        seen.append(body := await request.json())
        text = {"good": f"hello {body['toolbench_key']}", "busy": "Rate limit"}.get(body["api_name"])
        return web.json_response({"error": "", "response": text}, status=200 if text else 502)

    async def simulator(request):
        return Reply('{"response": "imagined"}')

    async def outcomes(simulator):
        server = VirtualServer(tmp_path, simulator=simulator, real=RealServer(str(remote.make_url("/")), "made-up-key"))
        answers = [await server.call("Data", "My Tool", api, {"n": 1}) for api in ("good", "busy", "broken")]
        await server.close()
        return [(answer.origin, answer.body["response"]) for answer in answers]

    app = web.Application()
    app.router.add_post("/", real)
    async with Loopback(app) as remote:
        assert await outcomes(None) == [("real", "hello [key]"), ("real", "Rate limit"), ("failed", "")]
        assert await outcomes(simulator) == [
            ("cache", "hello [key]"),
            ("simulator", "imagined"),
            ("simulator", "imagined"),
        ]
    sent = {"tool_name": "my_tool", "api_name": "good", "tool_input": '{"n": 1}', "toolbench_key": "made-up-key"}
    assert (seen[0], len(seen)) == (BODY | sent, 5)


async def test_an_answer_is_saved_though_its_client_has_gone(tmp_path):
    asked, gone = asyncio.Event(), asyncio.Event()

    async def simulator(request):
        asked.set()
        await gone.wait()
        return Reply('{"response": "paid for"}')

    async with client_of(VirtualServer(tmp_path, simulator=simulator)) as client:
        posting = asyncio.create_task(client.post("/virtual", json=BODY))
        await asked.wait()
        posting.cancel()
        await client.get("/stats")
        gone.set()
    assert "paid for" in (tmp_path / "Data/t_for_Data/a.json").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="SIGINT cannot be sent to another process")
def test_the_command_prints_its_url_and_ctrl_c_lets_a_simulation_land(tmp_path):
    asked, stopping = threading.Event(), threading.Event()

    def simulator(body):
        asked.set()
        stopping.wait(30)
        return json.dumps({"response": "paid for"})

    with Server(simulator) as model, ThreadPoolExecutor() as threads:
        command = f"-m goldcall serve --cache cache --port 0 --simulator test --api-base {model.url}"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen([sys.executable, *command.split()], **pipes) as process:
            try:
                url = process.stdout.readline().strip()
                assert url.startswith("http://127.0.0.1:")
                posting = threads.submit(httpx.post, f"{url}/virtual", json=BODY, timeout=60)
                assert asked.wait(60)
                process.send_signal(signal.SIGINT)
                assert any("Stopping" in line for line in process.stderr)
                stopping.set()
                assert posting.result().json() == {"error": "", "response": "paid for"}
                assert (process.stderr.read(), process.wait()) == ("Answered: 1 simulator.\n", 130)
            finally:
                process.kill()
    assert "paid for" in (tmp_path / "cache/Data/t_for_Data/a.json").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--cache absent", "absent: there is no such folder"),
        ("--cache . --tools absent", "absent: there is no such folder"),
        ("--cache . --real-server nowhere", "must be a URL"),
        ("--cache . --simulator gold", "cannot be the simulator"),
        ("--cache .", "Cannot listen on 127.0.0.1"),
    ],
)
def test_bad_options(options, words, monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SystemExit, match="2"):
        monkeypatch.setattr(sys, "argv", ["goldcall", "serve", *options.split(), "--port", str(taken.getsockname()[1])])
        main()
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("api", ["endless", "dripping", "deep"])
async def test_a_real_server_cannot_hold_us_up(tmp_path, monkeypatch, api):
    async def real(request):
        if api == "deep":
            return web.Response(text=f'{{"error": "", "response": {"[" * 300}{"]" * 300}}}')
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(ConnectionError):
            while True:
                await response.write(b" " * (1 << 20 if api == "endless" else 1))
                await asyncio.sleep(0.001)
        return response

    if api == "dripping":
        monkeypatch.setattr("goldcall.apis.virtual.server._REAL_TIMEOUT", 0.05)
    app = web.Application()
    app.router.add_post("/", real)
    async with Loopback(app) as remote:
        server = VirtualServer(tmp_path, real=RealServer(str(remote.make_url("/"))))
        assert (await server.call("Data", "t", api, {})).origin == "failed"
        await server.close()


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGTERM")
def test_clients_that_hang_up_or_stall_cause_no_traceback_and_delay_no_exit(tmp_path):
    half_sent = b"POST /virtual HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n{"
    command = [sys.executable, "-m", "goldcall", "serve", "--cache", tmp_path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = httpx.URL(process.stdout.readline().strip())
            with ExitStack() as stack:
                clients = [stack.enter_context(socket.create_connection((url.host, url.port))) for _ in range(3)]
                for client, sent in zip(clients, [half_sent, half_sent, half_sent.replace(b"100", b"x")], strict=True):
                    client.sendall(sent)
                assert httpx.get(url.join("/stats")).status_code == 200
                clients[0].close()
                assert httpx.post(url.join("/virtual"), json=BODY).status_code == 200
                process.terminate()
                _, log = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in log, "Answered: 1 " in log) == (130, False, True)
