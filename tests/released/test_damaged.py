"""What fuzzing found: a stored file with one value changed gets a message, or costs only its own row."""

import json
import sqlite3
from contextlib import closing

import pytest

from goldcall.dialogues import FileError
from goldcall.store import JournalIndex, ReplyCache, bookmarks, journal_path, list_runs, preference, saved_formats


def change(run, old, new, count=1):
    path = journal_path(run)
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, count))
    return path


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"calls":[{"name":"get_weather","arguments":{"city":"Oslo"}}]', b'"calls":[]'),
        (b'"calls":[{"name":"get_weather","arguments":{"city":"Bergen"}}]', b'"calls":[]'),
        (b'"world":"own"', b'"world":"x"'),
        (b'"gold":0', b'"gold":7'),
        (b'"metric":"accuracy","value":0.0', b'"metric":"accuracy","value":Infinity'),
        (b'"metric":"accuracy","value":0.0', b'"metric":"accuracy","value":0.0,"call":7'),
        (b'"mode":"free"}', b'"mode":"free","repeat":-1}'),
        (b'"repeats":1', b'"repeats":1000000000000'),
    ],
)
def test_a_run(goldcall, release, old, new):
    change("own", old, new)
    ran = goldcall("export", "own")
    assert (ran.status, "own.jsonl" in ran.err, "damaged" in ran.err) == (2, True, True)


@pytest.mark.parametrize(("old", "new"), [(b'"attempts":[1,2]', b'"attempts":[1,7]'), (b'"id":"oslo"', b'"id":"x"')])
def test_a_session(release, old, new):
    session = next(row["run"] for row in list_runs() if row["kind"] == "session")
    with pytest.raises(FileError, match=r"line \d+: the journal is damaged"):
        JournalIndex(change(session, old, new, count=-1))


def test_a_damaged_catalogue_row_does_not_affect_the_others(goldcall, release, home):
    tables = json.loads((home / "catalogue.json").read_bytes())
    suite = tables["bookmarks"]["1"]["suite"]
    tables["bookmarks"]["1"]["step"] = "x"
    tables["formats"]["1"] = {}
    for row in tables["runs"].values():
        row["summary"] = {"scores": 1}
    (home / "catalogue.json").write_text(json.dumps(tables), encoding="ascii")
    assert len(goldcall("runs", "--json").json) == len(tables["runs"]) >= 5
    assert (len(bookmarks(suite)), saved_formats(), preference("theme")) == (1, {}, "textual-light")


def test_a_journal_that_was_replaced_does_not_keep_the_old_ones_score(release):
    journal_path("free").replace(journal_path("teacher"))
    row = next(row for row in list_runs() if row["run"] == "teacher")
    assert (row["settings"]["mode"], row["summary"]) == ("free", None)


@pytest.mark.parametrize("answer", [5, b"\xff", "[" * 100_000], ids=["number", "bytes", "deep"])
def test_a_reply_in_the_cache(release, answer):
    with closing(ReplyCache()) as cache, closing(sqlite3.connect(cache.path, isolation_level=None)) as other:
        other.execute("INSERT INTO replies VALUES (?, ?)", (b"key", answer))
        assert cache.get(b"key") is None


def test_the_caches_schema(release, home):
    path = home / "cache" / "replies-1.sqlite"
    path.write_bytes(path.read_bytes().replace(b"autoindex_replies", b"autoindex_r\xfbplies"))
    with pytest.raises(FileError, match="Delete it"):
        ReplyCache()
