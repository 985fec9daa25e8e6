"""A newer release's file is refused by every command that touches it, and is left as it is."""

import re
import shutil
from pathlib import Path

import pytest

import goldcall as api
from goldcall.store import journal_path

NEWER = "a newer goldcall wrote this"
BATCH = ("--batch", "--model", "gold", "--mode", "teacher")
GENERATE = ("generate", "--model", "openai/test", "--dialogues", 2, "--out", "made")


def bumped(path):
    data = Path(path).read_bytes()
    return re.sub(rb'(version"?(?::| =) ?)[12]\b', rb"\g<1>3", data)


def check(goldcall, path, newer, *commands):
    Path(path).write_bytes(newer)
    for command in commands:
        ran = goldcall(*command)
        assert (ran.status, NEWER in ran.err, Path(path).name in ran.err) == (2, True, True), (command, ran.err)
        assert Path(path).read_bytes() == newer


@pytest.mark.parametrize(
    "rest",
    [
        b',"laid out":"otherwise"}\n[1]\n',
        *(pytest.param(rest, marks=pytest.mark.slow) for rest in (None, b"}\n", b',"torn')),
    ],
)
def test_a_journal(goldcall, release, rest):
    path = journal_path("own")
    readers = [("show", "own"), ("export", "own"), ("compare", "own", "free"), ("--plain", "--open", "own")]
    writers = [(*BATCH, "--run", "own"), (*BATCH, "--run", "own", "--dry-run")]
    check(goldcall, path, b'{"version":3' + rest if rest else bumped(path) + b"\n", *readers, *writers)
    with pytest.raises(api.UserError, match=NEWER):
        api.score("own")
    listed = goldcall("runs", "--json")
    assert (listed.status, "own.jsonl" in listed.err, NEWER in listed.err) == (0, True, True)
    assert {row["run"] for row in listed.json} == {each.stem for each in path.parent.glob("*.jsonl")} - {"own"}


@pytest.mark.parametrize("rest", [None, b'2}}, "runs": []}', b'"2.0"}}}'])
def test_the_catalogue(goldcall, release, home, rest):
    path = home / "catalogue.json"
    newer = b'{"format": {"1": {"version": ' + rest if rest else bumped(path)
    check(goldcall, path, newer, ("runs",), (*BATCH, "--run", "new"), (*BATCH, "--format", "terse"))
    assert (list(home.glob("*damaged*")), journal_path("new").exists()) == ([], False)
    assert goldcall("show", "teacher").status == 0


def test_the_write_ahead_log(goldcall, release):
    command = ("--batch", "--model", "gold", "--mode", "free", "--allow-live", "--run", "new")
    assert goldcall(*command).status == 0
    path = journal_path("new").with_suffix(".live")
    check(goldcall, path, bumped(path) + b"{", command)


def test_a_saved_dialogue(goldcall, release):
    path = "saved/oslo-again.yaml"
    check(goldcall, path, bumped(path), (*BATCH, "--suite", "saved"), ("--plain", "--suite", path))


def test_the_settings_file(goldcall, release):
    check(goldcall, "goldcall.toml", bumped("goldcall.toml") + b"later = true\n", BATCH, ("--plain",))


@pytest.mark.parametrize(
    ("path", "command"),
    [("made/generation/journal.jsonl", GENERATE), ("made/dialogues.jsonl", (*BATCH, "--suite", "made"))],
)
@pytest.mark.slow
def test_a_generation(goldcall, release, path, command):
    Path("goldcall.toml").unlink()
    check(goldcall, path, bumped(path), command)


def test_the_cache_of_another_format_is_not_opened(goldcall, release, home):
    newer = Path(shutil.move(home / "cache" / "replies-1.sqlite", home / "cache" / "replies-2.sqlite"))
    before = newer.read_bytes()
    assert goldcall(*BATCH, "--cache", "--dry-run", "--json").json["cached"] == 0
    assert newer.read_bytes() == before
