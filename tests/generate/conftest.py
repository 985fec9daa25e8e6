import json
from pathlib import Path

import pytest

from support.agents import Agents
from support.server import Server
from support.training import avoid_only_the_starter


@pytest.fixture(autouse=True)
def only_the_starter(monkeypatch, request):
    if "all_suites" not in request.node.name:
        avoid_only_the_starter(monkeypatch)


@pytest.fixture
def server():
    with Server(Agents()) as server:
        yield server


@pytest.fixture
def generate(goldcall, server):
    def run(count, *options, out="made"):
        served = ("--model", "test", "--api-base", server.url)
        return goldcall("generate", *served, "--dialogues", count, "--out", out, "--json", *options)

    return run


@pytest.fixture
def rows():
    def read(name="dialogues.jsonl"):
        return [json.loads(line) for line in Path("made", name).read_text("utf-8").splitlines()]

    return read


@pytest.fixture
def gold(goldcall):
    """What the scripted `gold` scores on the output, teacher-forced and free-running."""

    def score(*options):
        runs = (
            goldcall("--batch", "--json", "--model", "gold", "--mode", mode, *options) for mode in ("teacher", "free")
        )
        return [(ran.status, ran.err) if ran.status else ran.score("dialogue_accuracy")["value"] for ran in runs]

    return score
