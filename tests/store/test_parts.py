"""Each message and tool definition is stored once, and every request comes back as it was."""

import json
import random

import pytest
from msgspec.structs import replace

from goldcall.dialogues import (
    ArgumentEdit,
    AssistantMessage,
    Attempt,
    AuxiliaryCall,
    Call,
    Checkpoint,
    Dialogue,
    FileError,
    Reply,
    Request,
    UserTurn,
    Verdict,
)
from goldcall.store import (
    JOURNAL_VERSION,
    AuxiliaryEntry,
    BranchEntry,
    CheckpointEntry,
    Header,
    Journal,
    JournalIndex,
    StepEntry,
    journal_path,
    parts,
    read_entries,
)

HEADER = Header(JOURNAL_VERSION, "session", "2026-01-01T00:00:00", {}, "", "", {})
TOOLS = [{"type": "function", "function": {"name": f"tool-{name}"}} for name in "abc"]


def step(request, edit=None):
    turn, verdict = AssistantMessage("ok"), Verdict("unscored", "")
    return StepEntry(Attempt("d", 0, "test", "native", request, Reply("ok"), turn, verdict, edit=edit), "free")


def write(*entries, name="r"):
    with Journal(journal_path(name), HEADER) as journal:
        for entry in entries:
            journal.append(entry)
    return journal.path


def messages(count):
    return [{"role": "user", "content": f"<{number}>"} for number in range(count)]


def long_dialogue(count):
    """Every kind of entry that holds something that grows with a dialogue."""
    for length in range(1, count + 1):
        request = Request([*messages(length), {"role": "user", "content": "<cue>"}], TOOLS, {"temperature": 0})
        edit = ArgumentEdit(Call("a", {}), Request(messages(length), TOOLS[1:2]), Reply("edited"), used=True)
        yield CheckpointEntry("d", Checkpoint("key", Reply("ok"), edit=edit))
        yield AuxiliaryEntry("d", AuxiliaryCall("user", "", "test", Request([{}, *messages(length)]), Reply("Go on")))
        yield step(request, edit)
        turns = tuple(UserTurn(f"turn {number}") for number in range(length))
        script, unscripted = Dialogue("d", turns, (), "own"), tuple((at, (turn,)) for at, turn in enumerate(turns))
        yield BranchEntry(0, "d", "free", 0, tuple(range(length)), script=script, unscripted=unscripted)


def test_a_journal_grows_in_a_straight_line_and_holds_each_message_once():
    entries = list(long_dialogue(200))
    short, long = write(*long_dialogue(20), name="short").read_bytes(), write(*entries).read_bytes()
    assert len(long) < 10.5 * len(short)
    assert {long.count(text) for text in (b"<0>", b"<150>", b"<cue>", b"tool-a", b"tool-b")} == {1}
    assert list(read_entries(journal_path("r"))) == entries
    index = JournalIndex(journal_path("r"))
    assert (index.read_steps(index.steps[::-50]), index.branches) == (entries[-2::-200], {0: entries[-1]})


def test_requests_that_are_read_share_their_messages():
    first, second = read_entries(write(step(Request(messages(3))), step(Request(messages(4)))))
    assert first.attempt.request.messages[2] is second.attempt.request.messages[2]


def test_a_resumed_journal_does_not_store_them_again():
    write(step(Request(messages(3), TOOLS)))
    data = write(step(Request(messages(4), TOOLS[::-1]))).read_bytes()
    assert {data.count(text) for text in (b"<0>", b"<3>", b"tool-a")} == {1}


@pytest.mark.parametrize("memory", [2, 1000])
def test_random_requests_come_back_exactly(memory, monkeypatch):
    monkeypatch.setattr(parts, "_WRITER_MEMORY", memory)
    monkeypatch.setattr(parts, "_READER_MEMORY", memory)
    # Several of these are equal to `==`, and not to a model.
    pool = [{"a": 1}, {"a": True}, {"a": 1.0}, {"a": 1, "b": None}, {"b": None, "a": 1}, {}, {"type": "part"}]
    pool += [{"a": "\ud800"}, {"a": float("inf")}, {"a": None}]
    chance, requests = random.Random(memory), [Request([])]
    for _ in range(200):
        before = chance.choice(requests).messages
        kept = before[: chance.randint(len(before) // 2, len(before))]
        requests.append(Request(kept + chance.choices(pool, k=chance.randrange(4)), chance.sample(pool, 2)))
    write(*map(step, requests[:100]))
    path = write(*map(step, requests[100:]))
    assert [repr(entry.attempt.request) for entry in read_entries(path)] == list(map(repr, requests))


def test_a_journal_that_another_tool_has_reformatted():
    entries = list(long_dialogue(10))
    rows = map(json.loads, (path := write(*entries)).read_bytes().splitlines())
    path.write_text("".join(json.dumps(row, sort_keys=True) + "\n" for row in rows))
    assert list(read_entries(path)) == entries


def test_a_damaged_part_costs_only_the_requests_that_hold_it():
    path = write(*(step(Request(messages(count))) for count in (1, 3)))
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(path.read_bytes().replace(b'"<1>"', b"<1>"))
    with pytest.raises(FileError, match=r"line 4: the journal is damaged.*every reply is kept"):
        list(read_entries(path))
    path.write_bytes(b"".join(lines[:3] + lines[4:]))
    first, second, third = (entry.attempt for entry in read_entries(write(step(Request(messages(4))))))
    assert (first.request.messages, second.reply.text, third.request.messages) == (messages(1), "ok", messages(4))
    assert "was lost" in second.request.messages[0]["content"]


def test_parts_that_form_a_cycle():
    path = write(step(Request(messages(1))))
    header, part, entry = map(json.loads, path.read_bytes().splitlines())
    path.write_text("".join(json.dumps(row) + "\n" for row in (header, part | {"after": part["id"]}, entry)))
    assert "was lost" in str(list(read_entries(path)))


def test_after_a_write_that_failed_the_parts_are_written_again(monkeypatch):
    def refuse(data):
        raise FileError("r", "cannot write")

    entry = step(Request(messages(2)))
    with Journal(journal_path("r"), HEADER) as journal:
        with monkeypatch.context() as patch, pytest.raises(FileError):
            patch.setattr(journal, "_write", refuse)
            journal.append(entry)
        journal.append(replace(entry, repeat=1))
    assert list(read_entries(journal.path)) == [replace(entry, repeat=1)]
