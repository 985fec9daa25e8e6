import json
from pathlib import Path

import pytest

from goldcall.dialogues import (
    MAX_STEPS,
    AssistantMessage,
    Dialogue,
    FileError,
    UserTurn,
    read_dialogues,
    write_dialogue,
)


def chat(turns):
    return Dialogue(
        "long",
        ((UserTurn("More?"), AssistantMessage("Yes.")) * turns)[:turns],
        tools=("GetToday",),
        toolset="assistant",
    )


def test_the_longest_dialogue_is_saved_and_read():
    write_dialogue(Path("long.json"), chat(MAX_STEPS), "a test")
    assert len(read_dialogues(Path("long.json"))[0].turns) == MAX_STEPS


def test_a_longer_one_is_not_saved():
    with pytest.raises(FileError, match="more than 2,000 turns"):
        write_dialogue(Path("long.json"), chat(MAX_STEPS + 1), "a test")
    assert not Path("long.json").exists()


@pytest.mark.parametrize("command", ["data check", "--batch --model gold --suite"])
def test_a_longer_one_is_refused_with_its_line(goldcall, command):
    turns = [{"user": "Today?"}, *[{"call": "GetToday"}] * MAX_STEPS]
    Path("long.jsonl").write_text(f'{{"version": 1}}\n{json.dumps({"id": "long", "turns": turns})}', encoding="utf-8")
    ran = goldcall(*command.split(), "long.jsonl")
    assert ran.status == 2
    assert "line 2: long: it has 2,001 turns, and the limit is 2,000" in ran.out + ran.err


@pytest.mark.parametrize("flag", ["--max-steps", "--max-depth", "--max-requests", "--tries"])
def test_the_step_limits_have_a_maximum(goldcall, flag, home):
    ran = goldcall("--batch", "--model", "gold", "--mode", "free", "--strategy", "dfs", flag, MAX_STEPS + 1)
    assert (ran.status, ran.err) == (2, f"Error: {flag} goes up to 2,000.\n")
    assert not list(home.glob("runs/*.jsonl"))
