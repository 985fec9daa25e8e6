"""What is trained on, and all of `goldcall train` that needs no torch."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from goldcall.agent import is_finished
from goldcall.dialogues import STARTER, Episode, UserError
from goldcall.runs.agents import make_format
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.step import take_step
from goldcall.train.examples import build_training_examples, split_examples
from goldcall.train.job import (
    TrainingJob,
    TrainingRecord,
    find_finished_outcome,
    find_last_checkpoint,
    lock_training_folder,
    write_training_record,
)
from goldcall.train.recipe import RECIPES, Recipe
from support import ROOT, make_settings
from support.scripted import agent_for
from support.training import SHORT, avoid_only_the_starter, rows, sums

JOB = TrainingJob(base="some/model", format="react", examples=1, mode="teacher", recipe=Recipe(), digest="a")


@pytest.fixture(autouse=True)
def quick_overlap_check(monkeypatch, request):
    if not request.node.get_closest_marker("slow"):
        avoid_only_the_starter(monkeypatch)


def examples_for(**changes):
    settings = make_settings(**changes)
    suite = open_suite(settings)
    return build_training_examples(suite, make_format(settings, suite), settings.mode)


@pytest.mark.parametrize(
    ("suite", "format", "mode"),
    [
        *(("starter", format, mode) for format in ("react", "native") for mode in ("teacher", "free")),
        ("starter", "bracket", "teacher"),
        ("multiapi-style", "json", "teacher"),
    ],
)
async def test_examples_are_the_requests_and_replies_of_a_perfect_run(suite, format, mode):
    settings = Settings(suite=suite, format=format, mode=mode, model="gold", limit=4)
    opened = open_suite(settings)
    agent, asked = agent_for(settings, opened), []
    for dialogue in opened.dialogues:
        episode = Episode(dialogue, mode)
        while not is_finished(episode):
            episode = await take_step(episode, agent, opened)
        asked += [(a.request.messages, a.request.tools, a.reply.text, a.reply.calls) for a in episode.attempts]
    examples = build_training_examples(opened, agent.format, mode)
    assert [(e.request.messages, e.request.tools, e.reply.text, e.reply.calls) for e in examples] == asked


def test_only_free_running_learns_the_question_before_a_call():
    def answers(mode):
        return [example.reply.text for example in examples_for(suite=sums(1), format="bracket", mode=mode)]

    assert answers("teacher") == ["[Calculator(formula='0+7')]", "It is 7."]
    assert answers("free") == ["Which?", *answers("teacher")]


def test_a_dialogue_is_held_out_whole_and_by_the_seed():
    examples = examples_for(suite=sums(20))

    def held(share, seed=0):
        train, held_out = ({example.dialogue for example in part} for part in split_examples(examples, share, seed))
        assert not train & held_out
        assert len(train | held_out) == 20
        return held_out

    assert [len(held(share)) for share in (0, 0.001, 0.25, 0.999)] == [0, 1, 5, 19]
    assert held(0.25) == held(0.25) != held(0.25, seed=1)
    assert split_examples(examples[:2], 0.5, 0) == (examples[:2], [])


def test_exports_put_weight_on_the_reply_alone(goldcall):
    ran = goldcall("train", sums(4), "--export", "openai", "--export", "sharegpt", "--out", "out", "--json")
    assert ran.json["exported"] == {
        f"out/{part}.{style}.jsonl": count
        for style in ("openai", "sharegpt")
        for part, count in (("train", 6), ("held-out", 2))
    }
    speakers = {"system": "system", "user": "human", "assistant": "gpt"}
    for openai, sharegpt in zip(rows("out/train.openai.jsonl"), rows("out/train.sharegpt.jsonl"), strict=True):
        *history, answer = openai["messages"]
        assert answer["weight"] == 1
        assert {message["weight"] for message in history if message["role"] == "assistant"} == {0}
        assert [(speakers[message["role"]], message["content"]) for message in openai["messages"]] == [
            (message["from"], message["value"]) for message in sharegpt["conversations"]
        ]


def test_native_exports_carry_tools_and_calls(goldcall):
    styles = ("--export", "openai", "--export", "sharegpt")
    assert goldcall("train", sums(1), *styles, "--format", "native", "--examples", 0, "--out", "out").status == 0
    call, reply = rows("out/train.openai.jsonl")
    assert [tool["function"]["name"] for tool in call["tools"]] == ["Calculator"]
    assert call["messages"][-1]["tool_calls"][0]["function"] == {
        "name": "Calculator",
        "arguments": '{"formula": "0+7"}',
    }
    assert "tool" in [message["role"] for message in reply["messages"]]
    turns = rows("out/train.sharegpt.jsonl")[1]["conversations"]
    assert [message["from"] for message in turns] == [
        "system",
        "human",
        "gpt",
        "human",
        "function_call",
        "observation",
        "gpt",
    ]
    assert json.loads(turns[4]["value"]) == {"name": "Calculator", "arguments": {"formula": "0+7"}}


def test_an_export_replaces_no_other(goldcall):
    command = ("train", sums(2), "--export", "openai", "--out", "out")
    assert goldcall(*command).status == goldcall(*command).status == 0
    before = rows("out/train.openai.jsonl")
    ran = goldcall(*command, *SHORT)
    assert (ran.status, rows("out/train.openai.jsonl")) == (2, before)
    assert "exists already" in ran.err


def test_overlap_with_an_evaluation_suite_gives_a_warning(goldcall):
    def warned(suite):
        return goldcall("train", suite, "--limit", 3, "--export", "openai", "--out", f"{suite}.out").err

    shutil.copy(STARTER / "level-1.yaml", "copy.yaml")
    assert "ctooleval-style is an evaluation suite" in warned("ctooleval-style")
    assert "3 of these dialogues resemble an evaluation suite's" in warned("copy.yaml")
    assert "call Calculator, also in starter and api-bank" in warned(sums(1))


@pytest.mark.slow
def test_the_experiments_dialogues_share_nothing_with_the_evaluation(goldcall):
    subprocess.run([sys.executable, ROOT / "tests/benchmarks/tuning/dialogues.py", "templated"], check=True)
    ours = {tool["function"]["name"] for tool in json.loads(Path("templated/apis.json").read_text("utf-8"))}
    assert not ours & {name for toolset in open_suite(Settings()).dataset.toolsets.values() for name in toolset.apis}
    assert goldcall("train", "templated", "--export", "openai", "--out", "out", "--json").json["warnings"] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("starter --out x", "--base MODEL to train, or --export"),
        ("startr --out x --export openai", "Did you mean starter?"),
        ("starter --out x --base m --epochs 1 --max-steps 1", "not both"),
        ("starter --out x --base m --recipe lynx --rank 8", "--rank is for"),
        ("starter --out x --base m --learning-rate nan", "not a finite number"),
        (". --out . --export openai", "is the suite itself"),
        ("starter --out x --base m --held-out 1", "--held-out"),
    ],
)
def test_bad_usage(goldcall, arguments, words):
    ran = goldcall("train", *arguments.split())
    assert (ran.status, Path("x").exists()) == (2, False)
    assert words in ran.err


def test_a_missing_extra_is_named(goldcall, monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    ran = goldcall("train", "starter", "--base", "some/model", "--out", "x")
    assert ran.status == 2
    assert "needs the train extra" in ran.err


def test_the_rate_follows_the_tuning_unless_it_is_set():
    assert (Recipe().rate, Recipe(tuning="full").rate) == (2e-4, 2e-5)
    assert replace(RECIPES["lynx"], tuning="lora").rate == 2e-5


def checkpoint(folder, step, state=None):
    path = folder / "checkpoints" / f"checkpoint-{step}"
    path.mkdir(parents=True)
    (path / "trainer_state.json").write_text(json.dumps({"global_step": step}) if state is None else state)
    return path


def test_an_incomplete_checkpoint_is_skipped(tmp_path):
    checkpoint(tmp_path, 9)
    whole = checkpoint(tmp_path, 10)
    checkpoint(tmp_path, 11, '{"global_st')
    (checkpoint(tmp_path, 12) / "trainer_state.json").unlink()
    assert find_last_checkpoint(tmp_path) == whole


def test_a_folder_takes_only_the_job_that_it_holds(tmp_path):
    other = replace(JOB, recipe=Recipe(batch_size=2))
    write_training_record(tmp_path, TrainingRecord(suite="s", clock=None, job=JOB, warnings=[]))
    assert find_finished_outcome(tmp_path, other) is None  # nothing would be lost yet
    checkpoint(tmp_path, 1)
    assert find_finished_outcome(tmp_path, JOB) is None
    with pytest.raises(UserError, match="--batch-size was 8"):
        find_finished_outcome(tmp_path, other)
    with pytest.raises(UserError, match="dialogues or their prompts have changed"):
        find_finished_outcome(tmp_path, replace(JOB, digest="b"))
    with (
        lock_training_folder(tmp_path),
        pytest.raises(UserError, match="another process"),
        lock_training_folder(tmp_path),
    ):
        pass


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("model.safetensors", "", "no training put there"),
        ("training.json", '{"version": 2}', "a newer goldcall wrote this"),
        ("training.json", "[]", "not goldcall's record"),
    ],
)
def test_other_files_are_never_overwritten(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=words):
        find_finished_outcome(tmp_path, JOB)
    assert (tmp_path / name).read_text("utf-8") == text


def test_a_newer_goldcalls_folder_is_refused_and_left_as_it_is(goldcall, monkeypatch):
    monkeypatch.setattr("goldcall.train.job.find_spec", lambda _: True)
    Path("tuned").mkdir()
    write_training_record(Path("tuned"), TrainingRecord(version=2, suite="s", clock=None, job=JOB, warnings=[]))
    before = Path("tuned/training.json").read_bytes()
    ran = goldcall("train", sums(1), "--base", "some/model", "--export", "openai", "--out", "tuned")
    assert (ran.status, "a newer goldcall wrote this" in ran.err) == (2, True)
    assert [path.read_bytes() for path in Path("tuned").iterdir()] == [before]
