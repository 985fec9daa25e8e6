"""The released JSON keeps its keys and their types. A shape here may gain keys, and never lose or change one."""

import io
import json
import re
import sys
from pathlib import Path

import pytest

from support import ROOT, shared
from support.agents import Agents
from support.server import Server

NUMBER, NULL = int | float, type(None)
USAGE = {"input_tokens": int, "output_tokens": int, "cost": NUMBER | NULL}
SCORE = {"group": str, "metric": str, "value": NUMBER, "n": int, "low": NUMBER, "high": NUMBER}
SUMMARY = {
    **dict.fromkeys(("run", "suite", "model", "format", "mode", "metric"), str),
    "scripted": bool,
    "repeats": int,
    "complete": bool,
    "steps": {"total": int, "errored": int},
    "scores": [SCORE],
    "errors": dict,
    "usage": USAGE,
    "cached": int,
    "notes": list,
}
REPORT = SUMMARY | {
    "created": str,
    "settings": dict,
    "software": dict,
    "analysis": {"wrong": int, "classes": list, "apis": list},
}
STEP = USAGE | {
    **dict.fromkeys(("dialogue", "group", "kind", "status", "reason", "user", "gold", "reply"), str),
    **dict.fromkeys(("step", "repeat", "weight"), int),
    **dict.fromkeys(("api", "error_class"), str | NULL),
    "rouge_l": NUMBER | NULL,
    "seconds": NUMBER,
}
COMPARISON = {
    **dict.fromkeys(("suite", "mode", "metric"), str),
    **dict.fromkeys(("a", "b", "settings"), dict),
    **dict.fromkeys(("mended", "broken"), list),
    "differences": [
        {"group": str, "metric": str, "n": int} | dict.fromkeys(("a", "b", "difference", "low", "high", "p"), NUMBER)
    ],
}
FORECAST = USAGE | {"dry_run": bool, "requests": int, "stored": int, "cached": int, "at_least": bool}
GENERATION = {
    **dict.fromkeys(("out", "origin"), str),
    **dict.fromkeys(("wanted", "kept", "calls"), int),
    **dict.fromkeys(("dropped", "spread"), dict),
    "complete": bool,
    "usage": USAGE,
    "cost_per_dialogue": NUMBER | NULL,
    "notes": list,
}
GOLD = "--batch --model gold --limit 2 --level 1 --json"
MANUAL = {*re.findall(r"`(\w+)`", (ROOT / "docs" / "interface.md").read_text(encoding="utf-8"))}


def faults(value, shape, place="$"):
    if isinstance(shape, dict):
        for key, inner in shape.items():
            if key not in MANUAL:
                yield f"docs/interface.md does not name {key}"
            yield from faults(value[key], inner, f"{place}.{key}") if key in value else [f"{place}.{key} is gone"]
    elif isinstance(shape, list):
        yield from faults(value[0], shape[0], f"{place}[0]")
    elif not isinstance(value, shape):
        yield f"{place} is {value!r}, not {shape}"


def test_the_check_sees_a_lost_key_and_a_changed_type():
    found = faults({"scores": [{"n": "3"}]}, {"run": str, "scores": [{"n": int}]})
    assert list(found) == ["$.run is gone", "$.scores[0].n is '3', not <class 'int'>"]


@pytest.mark.parametrize(
    ("command", "shape"),
    [
        (GOLD, SUMMARY),
        (f"{GOLD} --format react --format json", {"grid": str, "complete": bool, "runs": [SUMMARY]}),
        (f"{GOLD} --dry-run", FORECAST),
        ("search alarm --json", [str]),
        ("search --evaluate --json", {"suite": str, "retriever": str, "scores": [SCORE]}),
        ("train starter --limit 2 --export openai --out made --json", {"exported": dict, "warnings": list}),
    ],
)
def test_a_command(goldcall, command, shape):
    assert [*faults(goldcall(*command.split()).json, shape)] == []


def test_the_commands_on_stored_runs(goldcall):
    goldcall(*GOLD.split(), "--run", "right")
    with Server(lambda body: "Final Answer: No.") as server:
        goldcall(*GOLD.replace("gold", "test").split(), "--run", "wrong", "--api-base", server.url)
    wrong = next(row for row in goldcall("export", "wrong", "--json").json["rows"] if row["status"] == "wrong")
    shapes = {
        ("runs",): [{"run": str, "kind": str, "created": str, "settings": dict, "summary": SUMMARY}],
        ("show", "right"): REPORT,
        ("show", "wrong", "--step", f"{wrong['dialogue']}#{wrong['step']}"): STEP,
        ("show", "wrong", "--error", wrong["error_class"]): [STEP],
        ("export", "right"): REPORT | {"rows": [STEP]},
        ("compare", "right", "wrong"): COMPARISON,
    }
    for command, shape in shapes.items():
        assert [*faults(goldcall(*command, "--json").json, shape)] == [], command


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("[Add(a=1)]", {"calls": [{"name": str, "arguments": dict}]}),
        ("Hello.", {"reply": bool}),
        ("[Add(a='1", {"malformed": bool, "reason": str}),
    ],
)
def test_parse(goldcall, monkeypatch, text, shape):
    row = json.dumps({"format": "bracket", "text": text})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(row.encode())))
    assert [*faults(goldcall("parse", "--each").json, shape)] == []


def test_data_check(goldcall):
    Path("bad.yaml").write_text("version: 1\ndialogues: [{id: one, turns: 3}]\n", encoding="utf-8")
    problems = [{"file": str, "line": int, "cause": str}]
    shape = {"files": dict, "dialogues": int, "calls_run": int, "problems": problems, "warnings": list}
    assert [*faults(goldcall("data", "check", "bad.yaml", "--json").json, shape)] == []


@pytest.mark.slow
def test_generate(goldcall):
    with Server(Agents()) as server:
        ran = goldcall(*f"generate --model test --api-base {server.url} --dialogues 1 --out made --json".split())
    assert [*faults(ran.json, GENERATION)] == []


@pytest.mark.slow
def test_score(goldcall):
    suite = ["--data", shared("data/api-bank"), "--suite", "api-bank", "--level", "1"]
    goldcall(*GOLD.split(), *suite, "--format", "bracket", "--run", "right")
    goldcall("export", "right", "--out", "predictions.jsonl")
    summary = goldcall("score", "predictions.jsonl", *suite, "--json").json
    summary["scores"] = [each for each in summary["scores"] if "ceiling" in each]
    shape = SUMMARY | dict.fromkeys(("run", "model", "usage"), NULL)
    assert [*faults(summary, shape | {"scores": [SCORE | {"rules": str, "ceiling": NUMBER}]})] == []
    lines = [json.loads(line) for line in goldcall("score", "predictions.jsonl", *suite, "--each").out.splitlines()]
    verdict = {"correct": bool, "error_class": str | NULL, "reason": str}
    assert [*faults([line for line in lines if "correct" in line], [verdict])] == []
    assert [*faults([line for line in lines if "correct" not in line], [{"rouge_l": NUMBER}])] == []
