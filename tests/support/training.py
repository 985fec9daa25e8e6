"""A small suite to train on, with a format whose prompts are short."""

import json
from functools import cache
from pathlib import Path

from goldcall.generate import duplicates
from goldcall.selection import open_dataset
from goldcall.settings import Settings
from goldcall.suites import benchmarks

FORMAT = """{% set syntax = "bracket" %}
{% block system %}Call.{% endblock %}
{% block apis %}{{ tools | map(attribute="name") | join(" ") }}{% endblock %}
{% block cue %}{{ wants }}{% endblock %}
"""
SHORT = ("--format", "short.jinja", "--examples", "0")


def sums(count):
    """Writes `count` dialogues, each with a question, a call and a reply, and short.jinja beside them."""
    dialogues = [
        {
            "id": f"sum-{number}",
            "turns": [
                {"user": "Add two numbers."},
                {"say": "Which?"},
                {"user": f"{number} and 7"},
                {"call": "Calculator", "arguments": {"formula": f"{number}+7"}},
                {"say": f"It is {number + 7}."},
            ],
        }
        for number in range(count)
    ]
    Path("short.jinja").write_text(FORMAT)
    Path("sums.yaml").write_text(json.dumps({"version": 1, "dialogues": dialogues}))
    return "sums.yaml"


def avoid_only_the_starter(monkeypatch):
    """Opening every evaluation suite takes most of a small generation's or export's time."""
    monkeypatch.setattr(
        duplicates, "benchmarks", lambda: {name: benchmarks()[name] for name in ("starter", "api-bank")}
    )
    monkeypatch.setattr(
        duplicates, "open_dataset", lambda settings: _starter() if settings == Settings() else open_dataset(settings)
    )


@cache
def _starter():
    return open_dataset(Settings())


def rows(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]
