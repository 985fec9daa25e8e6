import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from goldcall.agent.models.base import ModelError, ModelUnusable, Streamed, Working
from goldcall.agent.models.local.convert import convert
from goldcall.agent.models.local.model import ChildProcess, Job, LocalModel
from goldcall.agent.observation import Observation
from goldcall.dialogues import Request
from goldcall.dialogues.download import no_progress
from support.tiny_llama import RICH, tiny_llama

ENDLESS = {"grammar": 'root ::= "a" root', "max_tokens": 8000}
ALARM = {"name": "SetAlarm", "parameters": {"type": "object", "properties": {"hour": {"type": "integer"}}}}
TOOLS = [{"type": "function", "function": ALARM}]


def request_for(text, prompt="Hello", **settings):
    """A request whose grammar forces a random model to write `text`."""
    return Request(
        [{"role": "user", "content": prompt}], settings={"grammar": f"root ::= {json.dumps(text)}"} | settings
    )


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    folder = tiny_llama(tmp_path_factory.mktemp("tiny"), max_position_embeddings=20_000)
    convert(folder, folder / "tiny.gguf", no_progress)
    return folder / "tiny.gguf"


@pytest.fixture
def open_model(home):
    @asynccontextmanager
    async def open_model(source):
        model = LocalModel(f"local/{source}", home / "models")
        try:
            yield model
        finally:
            await model.close()

    return open_model


@pytest.fixture
async def model(open_model, gguf):
    async with open_model(gguf) as model:
        yield model


async def test_it_streams_its_reply_and_prints_nothing(open_model, tmp_path, capfd):
    (tmp_path / "numpy.py").write_bytes(b"raise SystemExit('a file of the user must not be imported')")
    events = []
    async with open_model(tiny_llama(tmp_path / "my 模型")) as model:
        _, reply = await model.complete(request_for("Good morning"), Observation(), events.append)
    assert (reply.text, reply.cut_off, reply.usage.cost) == ("Good morning", False, 0.0)
    assert min(reply.usage.input_tokens, reply.usage.output_tokens) > 5
    pieces = [event.text for event in events if isinstance(event, Streamed)]
    assert len(pieces) > 1
    assert "".join(pieces) == reply.text
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
async def test_two_run_side_by_side_on_ports_where_there_is_no_unix_socket(open_model, gguf, tmp_path, monkeypatch):
    """As on Windows. Elsewhere, too long a path for a socket has the same effect."""
    (folder := tmp_path / ("t" * 100)).mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    async with open_model(gguf) as one, open_model(gguf) as other:
        for model in (one, other):
            assert (await model.complete(request_for("ok"), Observation()))[1].text == "ok"


@pytest.mark.slow
async def test_settings(model):
    async def reply(**settings):
        return (await model.complete(request_for("one two", **settings), Observation()))[1]

    cut = await reply(grammar=ENDLESS["grammar"])
    assert (cut.cut_off, cut.usage.output_tokens) == (True, 256)
    assert (await reply(stop=[" tw"])).text == "one"
    sampled = [await reply(grammar="root ::= [a-z]{20}", temperature=2, seed=seed) for seed in (1, 1, 2)]
    assert sampled[0].text == sampled[1].text != sampled[2].text


@pytest.mark.slow
async def test_the_request_comes_back_as_it_was_sent(model):
    messages = [{"role": "user", "content": "a\ud800\0"}, *[{"role": "assistant", "content": "b", "echo": {}}] * 2]
    sent, reply = await model.complete(Request(messages, settings=request_for("ok").settings), Observation())
    assert sent.messages == [{"role": "user", "content": "a\ufffd\0"}, *[{"role": "assistant", "content": "b"}] * 2]
    assert (sent.settings["max_tokens"], reply.text) == (256, "ok")


@pytest.mark.slow
async def test_bytes_that_are_not_text_still_make_a_reply(model):
    for seed in range(5):
        request = Request(request_for("").messages, settings={"seed": seed, "temperature": 2, "max_tokens": 30})
        assert (await model.complete(request, Observation()))[1].text


async def test_a_bad_request_fails_alone(model):
    with pytest.raises(ModelError, match=r"has 9\d+ tokens, too long for the model's context of 8192"):
        await model.complete(request_for("ok", "7" * 9000), Observation())
    with pytest.raises(ModelError, match="grammar"):
        await model.complete(request_for("ok", grammar="root ::= ("), Observation())
    with pytest.raises(ModelUnusable, match=r"leaves tools out.*--format react"):
        await model.complete(Request(request_for("").messages, TOOLS), Observation())
    assert (await model.complete(request_for("ok"), Observation()))[1].text == "ok"


@pytest.mark.slow
async def test_a_template_with_tools_and_thoughts(open_model, tmp_path):
    folder = tiny_llama(tmp_path / "rich", template=RICH)
    # llama.cpp takes no grammar beside tools, so the whole call is made one token, and that token is favoured.
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokenizer["added_tokens"] += [{"id": 399, "content": '<call>{"name": "SetAlarm", "arguments": {"hour": 7}}</call>'}]
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer), encoding="utf-8")
    calling = Request(request_for("").messages, TOOLS, {"logit_bias": [[399, 50]], "max_tokens": 1})
    async with open_model(folder) as model:
        _, thought = await model.complete(request_for("<think>hmm</think>yes"), Observation())
        _, called = await model.complete(calling, Observation())
        with pytest.raises(ModelError, match="context of 1024"):
            await model.complete(request_for("ok", "7" * 2000), Observation())
    assert (thought.reasoning, thought.text) == ("hmm", "yes")
    assert [(call.name, json.loads(call.arguments)) for call in called.calls] == [("SetAlarm", {"hour": 7})]


@pytest.mark.slow
async def test_a_shared_beginning_is_not_read_again(model):
    await model.complete(request_for("ok", "7" * 500 + "a"), Observation())
    events = []
    await model.complete(request_for("ok", "7" * 500 + "b"), Observation(), events.append)
    assert min(event.done for event in events if isinstance(event, Working)) >= 500


@pytest.mark.slow
async def test_callers_queue(model):
    answers = await asyncio.gather(*(model.complete(request_for(f"answer {n}"), Observation()) for n in range(5)))
    assert [reply.text for _, reply in answers] == [f"answer {n}" for n in range(5)]


async def start_streaming(model):
    streaming = asyncio.Event()
    task = asyncio.create_task(
        model.complete(
            request_for("", **ENDLESS), Observation(), lambda event: isinstance(event, Streamed) and streaming.set()
        )
    )
    await streaming.wait()
    return task


async def test_a_cancelled_request_leaves_nothing_in_the_next(model):
    (await start_streaming(model)).cancel()
    events = []
    _, reply = await model.complete(request_for("ok"), Observation(), events.append)
    assert reply.text == "".join(event.text for event in events if isinstance(event, Streamed)) == "ok"


@pytest.mark.slow
async def test_a_stopped_job_is_not_run_to_its_end(gguf, home):
    child = ChildProcess(f"local/{gguf}", home, 1)
    child.send(Job(1, {"messages": request_for("").messages} | ENDLESS))
    while not (await child.reports.get()).streamed:
        pass
    child.send(Job(2))
    while (report := await child.reports.get()).streamed:
        pass
    await child.close()
    assert "stopped before the end" in report.error


@pytest.mark.slow
async def test_after_a_crash_the_next_request_works(model):
    task = await start_streaming(model)
    model._child.kill()
    with pytest.raises(ModelError, match="process ended"):
        await task
    assert (await model.complete(request_for("ok"), Observation()))[1].text == "ok"


@pytest.mark.slow
async def test_closing_ends_running_and_queued_requests(model):
    tasks = [await start_streaming(model), asyncio.create_task(model.complete(request_for("ok"), Observation()))]
    await asyncio.sleep(0)
    await model.close()
    for task in tasks:
        with pytest.raises(ModelError, match="closed"):
            await task


@pytest.mark.slow
def test_the_application_stays_light_and_exits_without_closing(gguf, home):
    script = f"""
import asyncio, pathlib, sys
from goldcall.agent.models.local.model import LocalModel
asyncio.run(LocalModel(sys.argv[1], pathlib.Path(sys.argv[2])).load())
print(sorted(set(sys.modules) & set({["numpy", "gguf", "xllamacpp", "huggingface_hub"]})))
"""
    done = subprocess.run([sys.executable, "-c", script, f"local/{gguf}", home], capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stdout, done.stderr) == (0, "[]\n", "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("absent.gguf", "no such file or folder"),
        ("models/absent.gguf", "no such file or folder"),
        (".", "several GGUF files"),
        ("empty", "neither a .gguf file nor config.json"),
        ("page.gguf", "not a GGUF file"),
        ("cut.gguf", "llama.cpp cannot load .*cut.gguf"),
    ],
)
async def test_what_cannot_be_loaded_is_one_line(open_model, gguf, tmp_path, source, words):
    (tmp_path / "empty").mkdir()
    (tmp_path / "page.gguf").write_bytes(b"<html>")
    (tmp_path / "cut.gguf").write_bytes(gguf.read_bytes()[:-5000])
    with pytest.raises(ModelUnusable, match=words) as caught:
        async with open_model(source) as model:
            await model.load()
    assert "\n" not in str(caught.value)


def test_threads(monkeypatch):
    monkeypatch.delenv("GOLDCALL_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1}, raising=False)
    assert LocalModel.threads() == 1
    monkeypatch.setenv("GOLDCALL_THREADS", "3")
    assert LocalModel.threads() == 3
    monkeypatch.setenv("GOLDCALL_THREADS", "0")
    with pytest.raises(ModelUnusable, match="GOLDCALL_THREADS"):
        LocalModel.threads()


@pytest.mark.slow
async def test_a_real_model(open_model):
    async with open_model("HuggingFaceTB/SmolLM2-135M-Instruct") as model:
        _, reply = await model.complete(
            Request([{"role": "user", "content": "What is the capital of France?"}]), Observation()
        )
    assert "Paris" in reply.text
    assert not reply.cut_off
