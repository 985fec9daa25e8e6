"""Journals, the catalogue and the cache, when things go wrong."""

import errno
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from goldcall.dialogues import AssistantMessage, Attempt, FileError, Reply, Request, Verdict
from goldcall.store import (
    JOURNAL_VERSION,
    Header,
    Journal,
    ReplyCache,
    StepEntry,
    cache_key,
    catalogue,
    journal_path,
    list_runs,
    read_entries,
    read_header,
)

SETTINGS = {"suite": "starter", "model": "test", "format": "react", "mode": "teacher"}
HEADER = Header(JOURNAL_VERSION, "batch", "2026-01-01T00:00:00", SETTINGS, "", "", {})
REQUEST = Request([{"role": "user", "content": "Hello"}])


def answered(text, step=0):
    attempt = Attempt("d", step, "test", "react", REQUEST, Reply(text), AssistantMessage(text), Verdict("unscored", ""))
    return StepEntry(attempt, "teacher")


def write(name, *entries):
    with Journal(journal_path(name), HEADER) as journal:
        for entry in entries:
            journal.append(entry)
    return journal.path


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(st.sampled_from('a\n\r"\\\x00\u2028闹😀\udc00')), min_size=1, max_size=4), st.data())
def test_a_journal_cut_at_any_byte_opens_with_its_whole_lines(texts, data):
    journal_path("r").unlink(missing_ok=True)
    entries = [answered(text, step) for step, text in enumerate(texts)]
    whole = write("r", *entries).read_bytes()
    ends = [at + shift for at, byte in enumerate(whole) if byte == 10 for shift in (0, 1)]
    cut = whole[: data.draw(st.integers(0, len(whole)) | st.sampled_from(ends))]
    journal_path("r").write_bytes(cut)
    lines = whole[: len(cut) + 1].split(b"\n")[:-1]  # a line may lack its newline
    kept = entries[: sum(line.startswith(b'{"type":"answered"') for line in lines)]
    assert list(read_entries(journal_path("r"))) == kept
    path = write("r", answered("next"))
    assert (read_header(path), list(read_entries(path))) == (HEADER, [*kept, answered("next")])


def test_a_new_header_keeps_the_entries_and_a_failed_one_changes_nothing(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path, longer = write("r", answered("a")), replace(HEADER, settings={"repeats": 10})
    with Journal(path, HEADER) as journal:
        with monkeypatch.context() as patch, pytest.raises(FileError, match="No space"):
            patch.setattr(os, "fsync", full)
            journal.replace_header(longer)
        assert read_header(path) == HEADER
        journal.replace_header(longer)
        journal.append(answered("b"))
    assert (read_header(path), list(read_entries(path))) == (longer, [answered("a"), answered("b")])


@pytest.mark.parametrize("damage", [b"", b'{"format": {"1": {"ver', b"[]", b"\xff"])
def test_a_damaged_catalogue_is_set_aside_and_rebuilt(home, damage):
    write("r", answered("a"))
    (home / "catalogue.json").write_bytes(damage)
    assert [row["run"] for row in list_runs()] == ["r"]
    assert [path.read_bytes() for path in home.glob("catalogue.damaged-*")] == [damage]


@pytest.mark.parametrize("text", [b"my notes", b'{"my": "notes"}', b"[1]\n"])
def test_a_file_that_is_no_journal_is_not_overwritten(text):
    write("r", answered("a")).write_bytes(text)
    with pytest.raises(FileError, match="line 1"):
        write("r")
    assert journal_path("r").read_bytes() == text


_WRITER = """
import sys
from goldcall.dialogues import Reply, Request
from goldcall.store import Header, ReplyCache, cache_key, record_run
print(flush=True)
sys.stdin.read()
cache = ReplyCache()
for number in range(20):
    name = f"{sys.argv[1]}-{number}"
    record_run(name, Header(1, "batch", "", {}, "", "", {}))
    assert cache.put(cache_key(name), Request([]), Reply(name))
"""


@pytest.mark.slow
def test_processes_that_write_at_once_lose_nothing(home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", _WRITER, name], **pipes) for name in "abc"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(120) for writer in writers] == [0, 0, 0]
    names = {f"{name}-{number}" for name in "abc" for number in range(20)}
    assert {row["run"] for row in json.loads((home / "catalogue.json").read_bytes())["runs"].values()} == names
    with closing(ReplyCache()) as cache:
        assert {cache.get(cache_key(name))[1].text for name in names} == names


def test_a_damaged_reply_in_the_cache_is_a_miss():
    with closing(ReplyCache()) as cache:
        cache.put(b"key", REQUEST, Reply("half of a pair: \udc00"))
        assert cache.get(b"key") == (REQUEST, Reply("half of a pair: \udc00"))
        with closing(sqlite3.connect(cache.path, isolation_level=None)) as other:
            other.execute("UPDATE replies SET answer = '[1'")
            assert cache.get(b"key") is None
            other.execute("DROP TABLE replies")
        assert cache.put(b"key", REQUEST, Reply("a")) is False


def test_a_cache_that_is_no_database_says_what_to_do():
    with closing(ReplyCache()) as cache:
        path = cache.path
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(FileError, match="Delete it"):
        ReplyCache()


@pytest.mark.parametrize("failing", ["FileLock", "write_atomically"])
def test_runs_are_listed_on_a_read_only_or_full_disk(goldcall, monkeypatch, failing):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write("gone", answered("a"))
    list_runs()
    journal_path("gone").rename(journal_path("new"))
    monkeypatch.setattr(catalogue, failing, refuse)
    ran = goldcall("runs", "--json")
    assert (ran.status, [row["run"] for row in ran.json]) == (0, ["new"])
