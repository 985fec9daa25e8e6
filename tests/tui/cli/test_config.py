"""goldcall.toml and .env."""

import json
from pathlib import Path

import pytest


def test_the_file_gives_defaults_that_flags_override(goldcall):
    Path("goldcall.toml").write_text('\ufeffversion = 1\r\nModel = "gold"\r\nlimit = 3\r\n', encoding="utf-8")
    ran = goldcall("--batch", "--dry-run", "--json", "--only", "word-meaning", "--limit", 1)
    assert json.loads(ran.out)["model"] == "gold"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('limit = 1\nsutie = "x"', "line 2: there is no setting sutie. Did you mean suite?"),
        ('mode = "techer"', "Did you mean teacher?"),
        ("max-cost = 1\nmax_cost = 2", "line 2: max_cost is set twice"),
        ("limit = [1, 2]", "takes a single value"),
        ("max-cost = nan", "not a finite number"),
        ('suite = ""', "suite: it is empty"),
        ('data = "a\\u0000"', "control character"),
        ('data = "C:\\new"', "write a path with /"),
        ("model: gold", "write key = value"),
        ("later = 1\nversion = 2", "line 2: a newer goldcall wrote this"),
        pytest.param("limit = " + "9" * 5000, "too long", id="digits"),
        pytest.param("limit = 0x" + "f" * 5000, "too long", id="hex"),
        pytest.param("level = " + "[" * 3000, "nested too deeply", id="depth"),
    ],
)
def test_an_error_is_reported_with_its_line(goldcall, text, message):
    Path("goldcall.toml").write_text(text, encoding="utf-8")
    ran = goldcall("runs")
    assert (ran.status, ran.out) == (2, "")
    assert ran.err.startswith("Error: goldcall.toml")
    assert message in ran.err


@pytest.mark.parametrize("text", ["GOLDCALL_TEST=se\0cret", "#" * 200_000], ids=["nul", "long"])
def test_a_bad_env_file_is_refused_and_not_shown(goldcall, text):
    Path(".env").write_text(text, encoding="utf-8")
    ran = goldcall("runs")
    assert (ran.status, ran.err[:11]) == (2, "Error: .env")
    assert "cret" not in ran.err


def test_an_error_says_that_the_file_gave_the_tools(goldcall):
    goldcall("init", ".")
    Path("other.yaml").write_text(
        "version: 1\ndialogues: [{id: a, turns: [{user: Hi}, {call: ping}]}]", encoding="utf-8"
    )
    command = ("--batch", "--model", "gold", "--suite", "other.yaml")
    assert "./goldcall.toml names as apis" in goldcall(*command).err
    typed = goldcall(*command, "--apis", "tools.py")
    assert (typed.status, "no API ping" in typed.err, "goldcall.toml" in typed.err) == (2, True, False)
