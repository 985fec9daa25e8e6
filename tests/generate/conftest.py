import json
from pathlib import Path

import pytest

from goldcall.generate import held_out
from support.agents import Agents
from support.server import Server


@pytest.fixture(autouse=True)
def only_the_starter(monkeypatch, request):
    """Opening every evaluation suite takes most of a small generation's time."""
    if "all_suites" not in request.node.name:
        monkeypatch.setattr(held_out, "NAMES", ("starter", "api-bank"))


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
        return [json.loads(line) for line in Path("made", name).read_text().splitlines()]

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
