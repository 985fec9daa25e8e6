"""Stopping a run in every way, and carrying it on."""

import asyncio
import json
import os
import signal
import sys
import threading
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from goldcall.dialogues import STARTER, UserError
from goldcall.runs.batch import Batch
from goldcall.runs.stored import StoredRun
from goldcall.settings import RunOptions, Settings
from goldcall.store import Journal, has_replies, journal_path, read_header
from support.batching import LIMIT, against, answers, finish, start
from support.server import Delay, Fail

GOLD = ("--batch", "--json", "--limit", LIMIT, "--model", "gold", "--run", "r")

POSIX = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or resource limits")
MINE = "version: 1\ndialogues: [{id: a, turns: [{user: 今天几号}, {call: GetToday}, {say: Today.}]}]"


def edit(change):
    path = journal_path("r")
    path.write_bytes(b"".join(change(path.read_bytes().splitlines(keepends=True))))
    return path.read_bytes()


@pytest.mark.parametrize("mode", ["teacher", "free"])
@pytest.mark.slow
def test_a_torn_journal_resumes_and_no_request_is_sent_twice(batch, server, mode):
    options = ("--run", "r", "--mode", mode, "--repeats", 2)
    whole, asked = batch(*options), len(server.requests)

    def tear_after_five_answers(lines):
        lost = (b'{"type":"scored"', b'{"type":"held"')
        answered = [index for index, line in enumerate(lines) if line.startswith(b'{"type":"answered"')]
        return [*(line for line in lines[: answered[4] + 1] if not line.startswith(lost)), lines[-1][:50]]

    edit(tear_after_five_answers)
    assert batch(*options).json == whole.json | {"reused": 5}
    assert len(server.requests) == asked + asked - 5
    assert batch(*options).json == whole.json | {"reused": asked, "all_reused": True}
    assert whole.json == json.loads(json.dumps(StoredRun("r").summary().to_json()))
    assert len(server.requests) == asked + asked - 5


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_a_journal_cut_at_any_byte_opens_and_resumes_with_only_the_torn_line_lost(mode):
    Path("mine.yaml").write_text(MINE, encoding="utf-8")
    chosen = Settings(suite="mine.yaml", model="gold", mode=mode, repeats=2)
    first = Batch("r", chosen)
    scores, whole = asyncio.run(first.run()).scores, journal_path("r").read_bytes()
    ends = [at + shift for at, byte in enumerate(whole) if byte == 10 for shift in (-1, 0, 1)]

    @settings(max_examples=10, suppress_health_check=list(HealthCheck))
    @given(st.integers(0, len(whole)) | st.sampled_from(ends))
    @example(5)
    def cut_at(size):
        journal_path("r").write_bytes(whole[:size])
        kept = sum(b'"answered"' in line for line in whole[: size + 1].split(b"\n")[:-1])
        if has_replies(journal_path("r")):
            assert sum(len(episode.attempts) for episode in StoredRun("r").episodes()) == kept
        again = Batch("r", chosen, suite=first.suite)
        assert (asyncio.run(again.run()).scores, again.new_steps) == (scores, first.new_steps - kept)

    cut_at()


@POSIX
@pytest.mark.parametrize("number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)])
def test_a_signal_keeps_the_replies_in_flight(batch, server, script, clean, number):
    arrivals, signalled = count(1), threading.Event()

    def handler(body):
        if next(arrivals) == 3:
            os.kill(os.getpid(), number)
            signalled.set()
        signalled.wait(30)
        return Delay(0.2, script.middling(body))

    server.handler = handler
    ran = batch("--concurrency", 3)
    assert (ran.status, ran.out, len(server.requests)) == (130, "", 3)
    assert "3 answers are kept" in ran.err
    server.handler = script.middling
    assert batch("--run", ran.err.split()[-1]).scored == clean()
    assert len(server.requests) == script.steps


@pytest.mark.parametrize(
    ("action", "grace"), [(Delay(600, "Late"), 0), (Fail(429, headers={"Retry-After": "500"}), None)]
)
async def test_stop_waits_neither_past_its_grace_nor_for_a_retry(script, server, action, grace):
    batch = Batch("r", Settings(model="test", api_base=server.url, limit=LIMIT), RunOptions(concurrency=1))
    loop = asyncio.get_running_loop()
    server.handler = lambda body: (loop.call_soon_threadsafe(batch.client.stop, grace), action)[1]
    summary = await asyncio.wait_for(batch.run(), 120)
    assert (summary.steps.errored, len(server.requests), batch.errors) == (script.steps, 1, [])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--temperature", 1, "--max-tokens", 9), "temperature was 0.0, now 1.0; max-tokens was null, now 9"),
        (("--format", "json"), 'format was "react", now "json"'),
        (("--mode", "free"), "mode was"),
        (("--examples", 0), "examples was 1, now 0"),
        (("--limit", 2), "limit was 3, now 2"),
        (("--repeats", 1), "repeats was 2, now 1"),
    ],
)
def test_changed_settings_are_refused_by_name(goldcall, options, words):
    goldcall(*GOLD, "--repeats", 2)
    before = journal_path("r").read_bytes()
    ran = goldcall(*GOLD, "--repeats", 2, *options)
    assert (ran.status, words in ran.err) == (2, True)
    assert journal_path("r").read_bytes() == before


@pytest.mark.slow
def test_another_model_endpoint_or_prompt_is_refused(goldcall, server, script, tmp_path, monkeypatch):
    template = tmp_path / "mine.jinja"
    template.write_text(goldcall("formats", "react").out, encoding="utf-8")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    options = ("--batch", "--limit", LIMIT, "--run", "r", "--format", template)
    assert goldcall(*options, "--model", "openai/test").status == 0
    assert 'model was "openai/test"' in goldcall(*options, "--model", "openai/other").err
    assert "api-base was null" in goldcall(*options, "--model", "openai/test", "--api-base", server.url).err
    template.write_bytes(template.read_bytes() + b"{# edited #}")
    assert "template has changed" in goldcall(*options, "--model", "openai/test").err
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other")
    assert f'endpoint was "{server.url}"' in goldcall(*options, "--model", "openai/test").err
    assert len(server.requests) == script.steps


def test_changed_data_is_refused(goldcall, tmp_path):
    mine = tmp_path / "mine.yaml"
    mine.write_text((STARTER / "level-1.yaml").read_text(encoding="utf-8"), encoding="utf-8")
    assert goldcall(*GOLD, "--suite", mine).status == 0
    mine.write_text(mine.read_text(encoding="utf-8").replace("user: ", "user: Well. ", 1), encoding="utf-8")
    assert "have changed" in goldcall(*GOLD, "--suite", mine).err


def test_a_run_resumes_after_its_files_have_moved_or_a_record_has_gained_a_field(goldcall):
    Path("mine.yaml").write_text(MINE, encoding="utf-8")
    whole = goldcall(*GOLD, "--suite", "mine.yaml")
    older = (b'"world":"assistant"', b'"world":"assistant","cued":true,"system":""'), (b'"seed":0,', b"")
    edit(lambda lines: [lines[0].replace(*older[0]).replace(*older[1]), lines[1]])
    Path("mine.yaml").rename("moved.yaml")
    assert "Not re-scored" in goldcall("show", "r").out
    assert goldcall(*GOLD, "--suite", "moved.yaml").scored == whole.scored
    assert "Not re-scored" not in goldcall("show", "r").out


def test_a_prompt_that_another_release_words_differently_is_refused(goldcall):
    goldcall(*GOLD)
    edit(lambda lines: [lines[0].replace(read_header(journal_path("r")).data.encode(), b"0"), *lines[1:]])
    assert "the wording of its prompts has changed" in goldcall(*GOLD).err
    assert "Not re-scored" not in goldcall("show", "r").out


def test_a_name_that_differs_only_in_case_is_refused(goldcall):
    goldcall(*GOLD)
    assert "There is a run called r." in goldcall(*GOLD[:-1], "R").err


def test_repeats_can_be_raised_and_the_run_options_changed(batch, server, script, clean):
    batch("--run", "r")
    ran = batch("--run", "r", "--repeats", 2, "--concurrency", 2, "--timeout", 99, "--max-cost", 9, "--price", "1,1")
    assert (ran.scored, len(server.requests)) == (clean("--repeats", 2), 2 * script.steps)
    assert StoredRun("r").summary().steps.total == 2 * script.steps


def first_step(lines):
    return next(index for index, line in enumerate(lines) if line.startswith(b'{"type":"answered"'))


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_a_duplicated_line_is_counted_once(goldcall, mode):
    whole = goldcall(*GOLD, "--mode", mode)
    at = first_step(journal_path("r").read_bytes().splitlines())
    edit(lambda lines: [*lines[: at + 1], *lines[at:], *lines[1 : at + 1]])
    ran = goldcall(*GOLD, "--mode", mode)
    assert ran.scored == whole.scored
    assert (ran.json["usage"], "cut short" in ran.out) == (whole.json["usage"], False)
    assert "had one already: 2" in ran.json["notes"][-1]


@pytest.mark.parametrize(
    ("mode", "change", "words"),
    [
        ("teacher", lambda line: line[:40] + b"\n", ": the journal is damaged"),
        ("teacher", lambda line: line.replace(b'"step":0', b'"step":99'), "no part of this run"),
        ("teacher", lambda line: line.replace(b'"step":0', b'"step":-1'), "no part of this run"),
        ("teacher", lambda line: line.replace(b'"dialogue":"', b'"dialogue":"x'), "no part of this run"),
        ("teacher", lambda line: line[:-2] + b',"repeat":1}\n', "no part of this run"),
        ("free", lambda line: b"", "without the step before"),
    ],
)
def test_a_damaged_line_is_an_error_and_nothing_is_changed(goldcall, mode, change, words):
    goldcall(*GOLD, "--mode", mode)
    at = first_step(journal_path("r").read_bytes().splitlines())
    damaged = edit(lambda lines: [*lines[:at], change(lines[at]), *lines[at + 1 :]])
    for ran in (goldcall(*GOLD, "--mode", mode), goldcall("show", "r")):
        assert (ran.status, ran.out, words in ran.err) == (2, "", True)
        assert (f"line {at + 1}:" in ran.err) == words.startswith(":")
    assert journal_path("r").read_bytes() == damaged


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [(b'"version":2', b'"version":3', "newer goldcall"), (b'"settings":{', b'"settings":{"top_p":1,', "top-p was 1")],
)
def test_a_run_of_a_newer_version_is_left_untouched(goldcall, old, new, words):
    goldcall(*GOLD)
    newer = edit(lambda lines: [lines[0].replace(old, new), *lines[1 : first_step(lines) + 1]])
    ran = goldcall(*GOLD)
    assert (ran.status, words in ran.err) == (2, True)
    assert journal_path("r").read_bytes() == newer


def test_a_run_that_is_being_written_is_refused(goldcall):
    goldcall(*GOLD)
    header = read_header(journal_path("r"))
    with Journal(journal_path("r"), header), pytest.raises(UserError, match="Another process"):
        Journal(journal_path("r"), header)


@pytest.mark.slow
def test_a_run_that_is_being_written_is_refused_to_another_process(goldcall):
    goldcall(*GOLD)
    with Journal(journal_path("r"), read_header(journal_path("r"))):
        ran = finish(start(*GOLD))
    assert (ran.status, "Another process" in ran.err) == (2, True)


@POSIX
@pytest.mark.slow
def test_a_full_disk_ends_a_run_as_incomplete(goldcall):
    import resource

    whole = goldcall(*GOLD[:-1], "whole")
    lines = journal_path("whole").read_bytes().splitlines(keepends=True)
    size = sum(map(len, lines[: first_step(lines) + 2]))
    ran = finish(start(*GOLD, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))))
    assert (ran.status, "cannot write" in ran.err, "To resume" in ran.err) == (3, True, True)
    assert 0 < len(answers("r")) == whole.json["steps"]["total"] - ran.json["steps"]["errored"]
    assert goldcall(*GOLD).scored == whole.scored


@POSIX
@pytest.mark.slow
@pytest.mark.parametrize("how", ["kill", "two signals"])
def test_a_process_that_ends_at_once_loses_only_what_was_in_flight(batch, server, script, clean, how):
    arrivals, stuck = count(1), threading.Event()

    def handler(body):
        if (number := next(arrivals)) == 6:
            stuck.set()
        return script.middling(body) if number <= 4 else Delay(600, "Late")

    server.handler = handler
    process = start(*against(server, "--run", "r", "--concurrency", 2))
    assert stuck.wait(120)
    if how == "kill":
        process.kill()
    else:
        process.send_signal(signal.SIGINT)
        assert any("Stopping" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
    ran = finish(process)
    assert how == "kill" or (ran.status, "4 answers are kept" in ran.err) == (130, True)
    server.handler = script.middling
    assert batch("--run", "r").scored == clean()
    assert len(server.requests) == script.steps + 2


@pytest.mark.slow
def test_a_run_outlives_the_reader_of_its_progress():
    process = start(*GOLD)
    process.stderr.close()
    assert json.loads(process.stdout.read())["complete"]
    assert process.wait(60) == 0
