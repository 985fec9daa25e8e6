import asyncio
import hashlib
import json

import pytest

from goldcall.agent.models.base import ModelUnusable
from goldcall.agent.models.local.convert import convert
from goldcall.agent.models.local.find import choose_gguf
from goldcall.agent.models.local.model import DEFAULT_REPOSITORY, LocalModel
from goldcall.dialogues.download import no_progress
from support.file_server import serving
from support.tiny_llama import tiny_llama

COMMIT = "c" * 40


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with serving() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.delenv("HF_TOKEN", raising=False)
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server


@pytest.fixture
def load(home):
    async def load(name, emit=None):
        model, events = LocalModel(name, home / "models"), []
        try:
            await model.load(emit or events.append)
        finally:
            await model.close()
        return events

    return load


@pytest.fixture
def gguf(tmp_path):
    convert(tiny_llama(tmp_path / "tiny"), tmp_path / "tiny.gguf", no_progress)
    return (tmp_path / "tiny.gguf").read_bytes()


def place(file, repository="me/tiny"):
    return f"{repository}/resolve/{COMMIT}/{file}"


def publish(hub, files, repository="me/tiny"):
    siblings = [
        {"rfilename": name, "lfs": {"size": len(data), "sha256": hashlib.sha256(data).hexdigest(), "pointerSize": 1}}
        for name, data in files.items()
    ]
    hub.files[f"api/models/{repository}"] = json.dumps({"id": repository, "sha": COMMIT, "siblings": siblings}).encode()
    hub.files |= {place(name, repository): data for name, data in files.items()}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def downloaded(hub):
    return [path.partition(f"{COMMIT}/")[2] for path in hub.asked if COMMIT in path]


@pytest.mark.slow
async def test_the_default_is_downloaded_once_even_by_two_at_once(hub, load, tmp_path, home, capfd):
    files = contents(tiny_llama(tmp_path / "tiny", shards=2))
    publish(hub, files | {"onnx/model.onnx": b"large"}, DEFAULT_REPOSITORY)
    first, second = await asyncio.gather(load("local"), load("local"))
    assert sorted(downloaded(hub)) == sorted(files)
    size = len(files["model-00001-of-00002.safetensors"])
    assert any((event.done, event.total) == (size, size) for event in first + second)
    assert not list(home.rglob("*.safetensors"))
    hub.asked.clear()
    assert [event.what for event in await load("local")] == ["Loading the model"]
    assert hub.asked == []
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
async def test_an_interrupted_download_resumes_from_its_last_byte(hub, load, gguf):
    publish(hub, {"tiny.gguf": gguf})
    hub.faults[place("tiny.gguf")] = ["stall"]
    task = asyncio.create_task(load("local/me/tiny", lambda event: event.done and task.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await task
    await load("local/me/tiny")
    assert 0 < hub.starts[place("tiny.gguf")] <= len(gguf) // 2


async def test_transient_errors_are_retried(hub, load, gguf):
    publish(hub, {"tiny.gguf": gguf})
    hub.faults[place("tiny.gguf")] = [503, "cut"]
    await load("local/me/tiny")
    assert downloaded(hub) == ["tiny.gguf"] * 3


@pytest.mark.slow
async def test_a_damaged_download_is_not_kept(hub, load, gguf):
    publish(hub, {"tiny.gguf": gguf})
    hub.files[place("tiny.gguf")] = gguf[::-1]
    with pytest.raises(ModelUnusable, match="came damaged"):
        await load("local/me/tiny")
    publish(hub, {"tiny.gguf": gguf})
    await load("local/me/tiny")


@pytest.mark.slow
async def test_a_cached_file_that_was_cut_short_is_downloaded_again(hub, load, gguf, home):
    publish(hub, {"tiny.gguf": gguf})
    await load("local/me/tiny")
    [cached] = home.rglob("*.gguf")
    cached.write_bytes(gguf[:100])
    await load("local/me/tiny")
    assert cached.read_bytes() == gguf


@pytest.mark.slow
async def test_each_name_gets_its_own_file(hub, load, gguf):
    publish(hub, dict.fromkeys(["t-F16.gguf", "t-Q4_K_M.gguf", "t-Q8_0.gguf", "old/t.gguf"], gguf))
    for name in ("local/me/tiny", "local/me/tiny:q8_0", "local/me/tiny/old/t.gguf"):
        await load(name)
    assert downloaded(hub) == ["t-Q4_K_M.gguf", "t-Q8_0.gguf", "old/t.gguf"]


@pytest.mark.slow
async def test_another_architecture_is_refused_before_its_weights_are_fetched(hub, load, tmp_path):
    publish(hub, contents(tiny_llama(tmp_path / "tiny", architectures=["GPT2LMHeadModel"])))
    with pytest.raises(ModelUnusable, match="GPT2LMHeadModel"):
        await load("local/me/tiny")
    assert downloaded(hub) == ["config.json"]


@pytest.mark.slow
async def test_a_path_that_leaves_the_cache_is_ignored(hub, load, gguf):
    publish(hub, {"../../tiny.gguf": gguf})
    with pytest.raises(ModelUnusable, match=r"no config\.json"):
        await load("local/me/tiny")


@pytest.mark.slow
async def test_an_unknown_repository(hub, load):
    with pytest.raises(ModelUnusable, match=r"local/me/typo: .*no such repository"):
        await load("local/me/typo")
    assert hub.asked.count("api/models/me/typo") == 1


@pytest.mark.slow
async def test_no_network(hub, load, monkeypatch):
    hub.close()
    with pytest.raises(ModelUnusable, match="cannot be reached"):
        await load("local")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelUnusable, match="HF_HUB_OFFLINE is set"):
        await load("local")


def test_choosing_among_gguf_files():
    parts = ["Q6_K/m-Q6_K-00001-of-00002.gguf", "Q6_K/m-Q6_K-00002-of-00002.gguf"]
    files = ["mmproj-Q4_K_M.gguf", "m-Q6_K_L.gguf", "m-bf16.gguf", "my-m-f16.gguf", *parts[::-1], "README.md"]
    assert choose_gguf(files) == choose_gguf(files, parts[1]) == parts
    assert choose_gguf(files, "F16") == ["my-m-f16.gguf"]
    with pytest.raises(ModelUnusable, match=r"no Q2_K\. Name one of: m-bf16\.gguf, "):
        choose_gguf(files, "Q2_K")
    with pytest.raises(ModelUnusable, match="no GGUF files"):
        choose_gguf(["model.safetensors"], "Q8_0")
