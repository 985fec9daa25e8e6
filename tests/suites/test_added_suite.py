"""A suite with an option, a metric and a judge is one file, small_sums.py, and needs no change anywhere else."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.batching import Ran
from support.server import Server

SETUP = "import goldcall, goldcall.suites; goldcall.suites.__path__.append('added'); "
BATCH = ("--batch", "--suite", "small-sums", "--model", "gold", "--json")


@pytest.fixture(autouse=True)
def added():
    Path("added").mkdir()
    return Path(shutil.copy(Path(__file__).with_name("small_sums.py"), "added"))


def python(code, *arguments):
    """Flags are built on import, so each command needs a process of its own."""
    ran = subprocess.run([sys.executable, "-c", SETUP + code, *arguments], capture_output=True, encoding="utf-8")
    return Ran(ran.returncode, ran.stdout, ran.stderr)


def command(*arguments):
    return python("from goldcall.tui import main; main()", *arguments)


def figures(ran, metric):
    return ran.score(metric)["value"], ran.score(metric)["n"]


def test_its_option_is_a_flag_a_config_key_and_a_keyword():
    assert "--sums N  How many sums; default 3." in command("--suite", "small-sums", "--help").out
    assert figures(command(*BATCH, "--sums", "2"), "brief") == (1, 2)
    assert python("print(len(goldcall.run('small-sums', 'gold', sums=4).steps()))").out == "8\n"
    Path("goldcall.toml").write_text("sums = 5", encoding="utf-8")
    assert figures(command(*BATCH), "accuracy") == (1, 5)


def test_its_option_is_refused_by_other_suites_and_fixed_for_a_run():
    assert "starter has no use for --sums" in command("--batch", "--model", "gold", "--sums", "2").err
    assert command(*BATCH, "--run", "sums").status == 0
    assert "sums was" in command(*BATCH, "--run", "sums", "--sums", "2").err


def test_its_judge_is_paid_once_and_its_run_outlasts_it(added):
    def judge(body):
        return "Verdict: rude" if "It is 4." in body["messages"][0]["content"] else "Verdict: polite"

    with Server(judge) as server:
        arguments = (*BATCH, "--sums", "4", "--run", "judged", "--judge", "test", "--judge-api-base", server.url)
        first, resumed = command(*arguments), command(*arguments)
    assert figures(first, "polite") == (0.75, 4)
    assert len(server.requests) == 4
    assert resumed.scored == first.scored
    added.unlink()
    assert command("show", "judged", "--json").scored == first.scored


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sums: int", "retries: int", "The option --retries is declared twice"),
        ("sums: int", "group: int", "The option --group is declared twice"),
        ("0 < len(last_reply(episode)) <= 20", "3", "gave brief the value 3"),
    ],
)
def test_a_mistake_in_it_is_named(added, old, new, message):
    added.write_text(added.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    ran = command(*BATCH)
    assert ran.status != 0
    assert message in ran.err
