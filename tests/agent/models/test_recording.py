"""The bundled recording replays whole under today's prompts and rules, and answers nothing that it was not asked."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from goldcall.agent import read_recording
from goldcall.runs.stored import StoredRun
from goldcall.tui.cli.main import cli
from support import ROOT


def replayed(name):
    episodes = StoredRun(name).episodes()
    return {episode.dialogue.id: [attempt.reply.text for attempt in episode.attempts] for episode in episodes}


def recorded():
    dialogues = read_recording().dialogues
    return {id: [turn.text for turn in turns if not turn.by_user] for id, turns in dialogues.items()}


def test_every_recorded_reply_is_replayed_and_the_score_is_labelled(goldcall):
    ran = goldcall("--batch", "--model", "recording", "--run", "replay")
    assert ran.status == 0, ran.err
    assert replayed("replay") == recorded()
    assert "recording of SmolLM2-1.7B. No model ran." in ran.out
    verdicts = {step.verdict.status for episode in StoredRun("replay").episodes() for step in episode.attempts}
    assert {"right", "wrong"} <= verdicts


def test_it_outlasts_a_change_of_the_built_in_prompt(goldcall, monkeypatch):
    from goldcall.runs import agents

    original = agents.built_in_template
    reworded = agents.Template(original("react").source.replace("You are an assistant", "You are a butler"), "react")
    monkeypatch.setattr(agents, "built_in_template", lambda _: reworded)
    assert goldcall("--batch", "--model", "recording", "--run", "replay").status == 0
    assert "You are a butler" in next(StoredRun("replay").episodes()).attempts[0].request.messages[0]["content"]
    assert replayed("replay") == recorded()


@pytest.mark.parametrize(
    ("lines", "error"),
    [
        ("/examples 0\n/step", "cannot answer another prompt"),
        ("/format json\n/step", "cannot answer another prompt"),
        ("/mode teacher\n/step", "cannot answer another prompt"),
        ("/edit user What is 2 and 2?\n/step", "has left the recording"),
        ("/call Calculator(formula='1+1')\n/step", "has left the recording"),
        ("/step\n/edit result 5\n/step", "has left the recording"),
        ("/open word-meaning\n/step", "only these starter dialogues: find-a-calculator"),
    ],
)
def test_it_refuses_what_the_real_model_was_not_asked(lines, error):
    arguments = ["--plain", "--model", "recording", "--only", "find-a-calculator", "--only", "word-meaning"]
    assert error in CliRunner().invoke(cli, arguments, input=f"/open find-a-calculator\n{lines}\n").stderr


def test_the_file_is_small_and_holds_only_the_conversation():
    text = Path(ROOT, "agent", "models", "recording.json").read_text(encoding="utf-8")
    assert len(text) < 20_000
    assert not [word for word in ("/tmp", "/home", "/root", "/Users", "\\\\", "gguf") if word in text]
