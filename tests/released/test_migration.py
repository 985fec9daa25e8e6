"""A half-done journal of version 1 resumes as one of version 2."""

import shutil
from pathlib import Path

import pytest

from goldcall.dialogues import FileError
from goldcall.store import Journal, journal_path, read_entries, read_header
from support.batching import answers
from support.server import Server

OLD = Path(__file__).parent / "0.1.0" / "home" / "runs" / "teacher.jsonl"


@pytest.fixture
def old(home):
    (home / "runs").mkdir(parents=True)
    return Path(shutil.copy(OLD, journal_path("teacher")))


def test_it_resumes_with_no_answer_paid_twice(goldcall, old):
    before = answers("teacher")
    with Server(lambda body: "It is 23.") as server:
        old.write_bytes(old.read_bytes().replace(read_header(old).settings["api_base"].encode(), server.url.encode()))
        options = ("--format", "bracket", "--examples", 0, "--only", "word-meaning", "--only", "split-the-bill")
        ran = goldcall("--batch", "--json", "--run", "teacher", "--model", "test", "--api-base", server.url, *options)
    assert (ran.status, len(server.requests)) == (0, 1), ran.err
    *kept, new = answers("teacher")
    assert (kept, new.attempt.request.messages) == (before, server.requests[0]["messages"])
    assert old.read_bytes().startswith(b'{"version":2,')  # all that 0.1.0 reads before it refuses


def test_an_interrupted_migration_leaves_the_old_file(old, monkeypatch):
    def fail(line):
        raise OSError(28, "No space left on device")

    entries = list(read_entries(old))
    with Journal(old, read_header(old)) as journal:
        with monkeypatch.context() as patch, pytest.raises(FileError, match="No space"):
            patch.setattr("goldcall.store.journal.redact_json_line", fail)
            journal.upgrade()
        assert (old.read_bytes(), list(old.parent.glob("*.draft"))) == (OLD.read_bytes(), [])
        journal.append(entries[0])
    assert (read_header(old).version, list(read_entries(old))) == (2, [*entries, entries[0]])


def test_migration_hides_the_secrets_that_version_1_kept(old, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", secret := "made-up-value-7")
    old.write_bytes(old.read_bytes().replace(b'"reply":{"text":"', b'"reply":{"text":"' + secret.encode()))
    entries = list(read_entries(old))
    assert secret in repr(entries)
    with Journal(old, read_header(old)) as journal:
        journal.upgrade()
    assert (secret in old.read_text(), list(read_entries(old))) == (False, entries)
