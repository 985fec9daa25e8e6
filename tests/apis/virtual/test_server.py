"""The virtual server as an object: its cache, its simulator and its guards."""

import asyncio
import json
import subprocess
import sys

import pytest

from goldcall.agent import ModelError
from goldcall.apis import VirtualServer, hit_rate
from goldcall.apis.virtual.cache import InvalidInputError, ResponseCache, locate_api, parse_tool_input
from goldcall.apis.virtual.server import is_cacheable
from goldcall.apis.virtual.webapi import WebApi, WebApiParameter
from goldcall.dialogues import FileError, Reply, ToolResult
from support import shared, shared_rows

NAMES = ("Data", "Shop", "Find")
FILE = "Data/shop_for_Data/find.json"


def ok(response):
    return {"error": "", "response": response}


class Simulator:
    """Writes the texts given, or raises them; then a numbered reply. It waits while `go` is clear."""

    def __init__(self, *script):
        self.script, self.prompts = list(script), []
        self.asked, self.go = asyncio.Event(), asyncio.Event()
        self.go.set()

    async def __call__(self, request):
        self.prompts.append(request.messages[-1]["content"])
        step = self.script.pop(0) if self.script else json.dumps(ok(len(self.prompts)))
        self.asked.set()
        await self.go.wait()
        await asyncio.sleep(0)
        if isinstance(step, Exception):
            raise step
        return Reply(step)


def put(folder, entries, file=FILE):
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    (folder / file).write_text(entries if isinstance(entries, str) else json.dumps(entries), "utf-8")
    return folder / file


def test_paths_keys_and_the_filter_match_the_original():
    for row in shared_rows("conformance/stabletoolbench/cache_paths.jsonl"):
        assert locate_api(row["category"], row["tool_name"], row["api_name"]).file == row["path"]
    for row in shared_rows("conformance/stabletoolbench/upstream_filter.jsonl"):
        assert is_cacheable(row["reply"]) == row["usable"], row
    for row in shared_rows("conformance/stabletoolbench/cache_keys.jsonl"):
        if row["key"] is None:
            with pytest.raises(InvalidInputError):
                parse_tool_input(row["tool_input"])
        else:
            assert parse_tool_input(row["tool_input"]).key == row["key"]


async def test_the_exact_key_comes_first_and_types_still_differ(tmp_path):
    put(tmp_path, {"{'a': 1, 'b': 2}": ok("ab"), "{'b': 2, 'a': 1}": ok("ba"), '{"c": true, "a": null}': ok("json")})
    server = VirtualServer(tmp_path)
    inputs = ['{"b":2,"a":1}', {"a": 1, "b": 2}, '{"a":null,"c":true}', '{"a":1.0,"b":2}', '{"a":true,"b":2}', "{"]
    answers = [await server.call(*NAMES, tool_input) for tool_input in inputs]
    assert [answer.body["response"] for answer in answers] == ["ba", "ab", "json", "", "", ""]
    assert "no simulator" in answers[3].result.error
    assert (server.counts, hit_rate(server.counts)) == ({"cache": 3, "miss": 2, "server": 1}, 0.6)
    assert [path.name for path in tmp_path.iterdir()] == ["Data"]


async def test_a_simulation_is_saved_as_the_original_would_and_never_repeated(tmp_path):
    path, simulator = put(tmp_path, {"{'q': 'old'}": ok("é")}), Simulator()
    first = await VirtualServer(tmp_path, simulator=simulator).call(*NAMES, '{"q": "new"}')
    again = await VirtualServer(tmp_path, simulator=simulator).call("Data", "shop_for_Data", "find", {"q": "new"})
    assert (first.result, again.result) == (ToolResult(1, origin="simulator"), ToolResult(1, origin="cache"))
    assert path.read_text("utf-8") == json.dumps({"{'q': 'old'}": ok("é"), "{'q': 'new'}": ok(1)}, indent=4)


async def test_the_simulator_sees_documentation_and_a_few_examples(tmp_path):
    sample, simulator = shared("conformance/stabletoolbench/sample_server"), Simulator()
    listed = WebApi(*NAMES, "Finds goods.", required=(WebApiParameter("ID", "NUMBER", "Its code."),))
    put(tmp_path, {f"{{'n': {n}}}": ok("x" * 800) for n in range(9)})
    server = VirtualServer(
        sample / "tool_response_cache", sample / "tools", apis=[listed], simulator=simulator, save_to=tmp_path
    )
    await server.call("Data", "theclique", "songkick_concert", {"id_conc": "new"})
    await server.call("Data", "shop", "find", {})
    assert all(
        words in simulator.prompts[0] for words in ("Concert info", "{'id_conc': '30125'}", '{"id_conc": "new"}')
    )
    assert all(words in simulator.prompts[1] for words in ("Finds goods.", "is_id (NUMBER). Its code.", "{'n': 1}"))
    assert "{'n': 2}" not in simulator.prompts[1]
    assert (tmp_path / "Data/theclique_for_Data/songkick_concert.json").exists()


@pytest.mark.parametrize(
    ("text", "response"),
    [
        ('<think>{}</think>\n```json\n{"error": null, "response": [1]}\n```', [1]),
        ('{"price": 3}', {"price": 3}),
        ('{"error": "", "response": 0, "note": "x"}', 0),
        ("[]", []),
    ],
)
async def test_replies_as_models_write_them(tmp_path, text, response):
    assert (await VirtualServer(tmp_path, simulator=Simulator(text)).call(*NAMES, "")).body == ok(response)


@pytest.mark.parametrize("blank", ["{}", '{"error": ""}', '{"error": "", "response": ""}', '{"response": null}'])
async def test_a_blank_reply_is_asked_for_again(tmp_path, blank):
    assert (await VirtualServer(tmp_path, simulator=Simulator(blank)).call(*NAMES, "")).body == ok(2)


async def test_failures_are_never_cached(tmp_path):
    simulator = Simulator("Sure!", '{"response": NaN}', '{"response": ', '{"error": "Busy."}', ModelError("down"), "no")
    server = VirtualServer(tmp_path, simulator=simulator)
    assert (await server.call(*NAMES, "")).result == ToolResult("", "Failed to generate fake response", "failed")
    assert len(set(simulator.prompts)) == 3
    assert (await server.call(*NAMES, "")).result == ToolResult("", "Busy.", "simulator")
    with pytest.raises(ModelError):
        await server.call(*NAMES, "")
    assert not (tmp_path / FILE).exists()
    assert (await server.call(*NAMES, "")).body == ok(7)


async def test_many_callers_share_one_simulation_or_one_error(tmp_path):
    simulator = Simulator(ModelError("down"))
    server = VirtualServer(tmp_path, simulator=simulator)
    inputs = [{"a": 1, "b": 2}, {"b": 2, "a": 1}] * 10
    errors = await asyncio.gather(*(server.call(*NAMES, tool_input) for tool_input in inputs), return_exceptions=True)
    assert all(isinstance(error, ModelError) for error in errors)
    answers = await asyncio.gather(*(server.call(*NAMES, tool_input) for tool_input in inputs))
    assert [answer.body for answer in answers] == [ok(2)] * 20
    assert server.counts == {"simulator": 1, "cache": 19}


async def test_a_cancelled_caller_leaves_the_others_their_answer(tmp_path):
    simulator = Simulator()
    simulator.go.clear()
    server = VirtualServer(tmp_path, simulator=simulator)
    first, second, third = (asyncio.create_task(server.call(*NAMES, "")) for _ in range(3))
    await simulator.asked.wait()
    first.cancel()
    second.cancel()
    simulator.go.set()
    assert (await third).body == ok(2)
    assert first.cancelled() and second.cancelled()


WRITER = """
import asyncio, os, pathlib, sys
from goldcall.apis import VirtualServer
from goldcall.dialogues import Reply

async def simulator(request):
    await asyncio.sleep(0.01)
    return Reply('{"response": %d}' % os.getpid())

async def main():
    server = VirtualServer(pathlib.Path(sys.argv[1]), simulator=simulator)
    print(flush=True)
    input()
    numbers = range(30)[:: int(sys.argv[2])]
    answers = await asyncio.gather(*(server.call("Data", "Shop", "Find", {"n": n}) for n in numbers))
    print(server.counts["simulator"], *(answer.body["response"] for answer in answers[:: int(sys.argv[2])]))

asyncio.run(main())
"""


@pytest.mark.slow
def test_processes_share_a_cache_and_simulate_each_call_once(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, way], **pipes) for way in ("1", "-1")]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        print(file=writer.stdin, flush=True)
    one, other = ([int(word) for word in writer.communicate()[0].split()] for writer in writers)
    saved = json.loads((tmp_path / FILE).read_text("utf-8"))
    assert one[0] + other[0] == 30
    assert one[1:] == other[1:] == [saved[str({"n": n})]["response"] for n in range(30)]


async def test_a_damaged_file_is_a_miss_and_is_set_aside(tmp_path, caplog):
    path = put(tmp_path, '{"{}": {"error": "", "resp')
    assert (await VirtualServer(tmp_path).call(*NAMES, "")).origin == "miss"
    assert f"{FILE}: this is not a JSON object" in caplog.text
    await VirtualServer(tmp_path, simulator=Simulator()).call(*NAMES, "")
    assert json.loads(path.read_text("utf-8")) == {"{}": ok(1)}
    assert [file.read_text("utf-8") for file in path.parent.glob("*.damaged")] == ['{"{}": {"error": "", "resp']


async def test_a_full_disk_loses_neither_the_file_nor_the_answer(tmp_path, monkeypatch, caplog):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = put(tmp_path, {"5": ok("old")})
    put(tmp_path, {"version": 1}, ".goldcall.json")
    monkeypatch.setattr("os.fsync", full)
    server = VirtualServer(tmp_path, simulator=Simulator())
    assert [(await server.call(*NAMES, "")).body for _ in range(2)] == [ok(1)] * 2
    assert (json.loads(path.read_text("utf-8")), list(path.parent.iterdir())) == ({"5": ok("old")}, [path])
    assert "No space left" in caplog.text


async def test_nothing_is_paid_for_that_could_not_be_saved(tmp_path):
    (tmp_path / "Data").touch()
    simulator = Simulator()
    with pytest.raises(FileError, match="cannot be saved"):
        await VirtualServer(tmp_path, simulator=simulator).call(*NAMES, "")
    assert not simulator.prompts


@pytest.mark.parametrize(
    "names",
    [
        ("..", "t", "a"),
        ("", "t", "a"),
        (".locks", "t", "a"),
        ("a\\..\\..", "t", "a"),
        ("Data", "../../outside/shop_for_Data", "find"),
        ("Data", "t\0_for_Data", "a"),
        ("\ud800", "t", "a"),
        ("Data?", "t", "a"),
        ("Data", "t", "a" * 300),
        ("Linked", "shop", "find"),
        ("Data", "shop", "linked"),
    ],
)
async def test_no_name_leads_outside(tmp_path, names):
    cache, outside, simulator = tmp_path / "cache", tmp_path / "outside", Simulator()
    secret = put(outside, {"{}": ok("secret")}, "shop_for_Data/find.json")
    link = put(cache, {}).with_name("linked.json")
    if "linked" in map(str.lower, names):
        try:
            link.symlink_to(secret)
            (cache / "Linked").symlink_to(outside, target_is_directory=True)
        except OSError:
            pytest.skip("Windows lets only some users make links")
    before = sorted(tmp_path.rglob("*"))
    answer = await VirtualServer(cache, simulator=simulator).call(*names, "")
    assert (answer.origin, answer.body["response"], simulator.prompts) == ("server", "", [])
    assert answer.body["error"]
    assert sorted(tmp_path.rglob("*")) == before


async def test_the_same_apis_are_down_for_a_seed(tmp_path):
    async def down(share, seed):
        server = VirtualServer(tmp_path, down=share, seed=seed)
        return {n for n in range(200) if (await server.call("Data", "Shop", f"a{n}", "")).origin == "down"}

    few, half = await down(0.1, 1), await down(0.5, 1)
    assert few < half
    assert 80 < len(half) < 120
    assert half == await down(0.5, 1) != await down(0.5, 2)


async def test_an_api_that_is_down_is_simulated_apart_from_the_cache(tmp_path):
    put(tmp_path, {"{}": ok("recorded")})
    simulator = Simulator()
    for _ in range(2):
        assert (await VirtualServer(tmp_path, down=1, simulator=simulator).call(*NAMES, "")).body == ok(1)
    assert "recorded" not in simulator.prompts[0]
    assert (await VirtualServer(tmp_path, down=1).call(*NAMES, "")).body["error"] == "API not working error..."
    assert (await VirtualServer(tmp_path).call(*NAMES, "")).body == ok("recorded")


async def test_memory_keeps_the_latest_files_and_notices_a_change(tmp_path, monkeypatch):
    monkeypatch.setattr("goldcall.apis.virtual.cache._MEMORY_BYTES", 50_000)
    cache, loaded = ResponseCache(tmp_path), []
    for number in range(20):
        put(tmp_path, {"{}": ok("x" * 10_000)}, f"{number}.json")
        loaded.append(await cache.read(f"{number}.json"))
        assert await cache.read("0.json") is loaded[0]
    assert await cache.read("19.json") is loaded[19]
    assert await cache.read("15.json") is not loaded[15]
    put(tmp_path, {}, "0.json")
    assert (await cache.read("0.json")).responses == {}


async def test_a_result_can_always_be_stored(tmp_path):
    put(tmp_path, {"1": ok("half \ud83d"), "2": "bare text"})
    server = VirtualServer(tmp_path)
    assert [(await server.call(*NAMES, n)).result.output for n in "12"] == ["half \ufffd", "bare text"]


async def test_a_cache_that_we_write_gets_a_version_and_a_newer_one_is_left_alone(tmp_path):
    await VirtualServer(tmp_path, simulator=Simulator()).call(*NAMES, "")
    assert json.loads((tmp_path / ".goldcall.json").read_bytes()) == {"version": 1}
    put(tmp_path, {"version": 2}, ".goldcall.json")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    with pytest.raises(FileError, match="a newer goldcall wrote this"):
        VirtualServer(tmp_path, simulator=Simulator())
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


async def test_a_file_that_cannot_be_read_is_no_miss(tmp_path):
    (tmp_path / FILE).mkdir(parents=True)
    simulator = Simulator()
    with pytest.raises(FileError, match=r"find\.json"):
        await VirtualServer(tmp_path, simulator=simulator).call(*NAMES, "")
    assert not simulator.prompts


async def test_inputs_and_replies_are_bounded(tmp_path):
    def deep(levels):
        return "[" * levels + "]" * levels

    put(tmp_path, f'{{"1": {{"response": {deep(100)}}}, "2": {{"response": [NaN]}}, "3": "{"x" * 1_000_001}"}}')
    server = VirtualServer(tmp_path, simulator=Simulator(deep(900)))
    nested, odd, long = [(await server.call(*NAMES, n)).result.output for n in "123"]
    assert ("nested more than 50" in nested, odd, len(long) < 2100) == (True, ["NaN"], True)
    assert "parse error" in (await server.call(*NAMES, deep(900))).result.error
    assert (await server.call(*NAMES, "4")).body == ok(2)
