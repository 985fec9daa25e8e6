import io
import os
from pathlib import Path

import pytest

from goldcall.dialogues import (
    MAX_DEPTH,
    MAX_FILE_BYTES,
    FileError,
    atomic_path,
    files,
    parse_rows,
    read_bytes,
    read_json,
    read_rows,
    read_stream,
    read_text,
    too_deep,
    write_atomically,
)

ROWS = [{"a": "é\u2028"}, {"a": 2}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, end):
    (tmp_path / "a").write_bytes(f"one é{end}二{end}".encode(encoding))
    assert read_text(tmp_path / "a") == "one é\n二\n"


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('{"a": "é\u2028"}\n{"a": 2}', [1, 2]),
        ('\n {"a": "é\u2028"} \n\n\ufeff{"a": 2}\n\n', [2, 4]),
        ('[\n{\n"a": "é\u2028"\n},\n{"a": 2}\n]\n', [2, 5]),
    ],
    ids=["JSON Lines", "joined files", "an array"],
)
def test_rows_come_with_their_lines(text, lines):
    assert list(parse_rows(text, "rows")) == list(zip(lines, ROWS, strict=True))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"a": 1}\n{"a": 1\n{"a": 1}', "line 2: invalid JSON"),
        (b'{"a": 1}\n"text"', "line 2: each row must be a JSON object"),
        (b'[{"a": 1},\n{"a": 1}', "line 2: the array never closes"),
        (b'{"a": 1}\n{"a": "\xe9"}', "line 2: this is not UTF-8"),
        (b'{"a": ' + b"[" * 100_000, "line 1: the JSON is nested too deeply"),
        (b'{"a": ' + b"9" * 10_000 + b"}", "line 1: .*too long a number"),
    ],
    ids=range(6),
)
def test_a_bad_row_is_named(tmp_path, data, message):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(FileError, match=message):
        list(read_rows(tmp_path / "a"))


def test_a_second_value_is_refused(tmp_path):
    (tmp_path / "a").write_text("{}\n{}")
    with pytest.raises(FileError, match="line 2: more follows"):
        read_json(tmp_path / "a")


@pytest.mark.parametrize("name", ["absent", ".", "nul\0"])
def test_a_file_that_cannot_be_opened_is_the_users_error(tmp_path, name):
    with pytest.raises(FileError):
        read_text(tmp_path / name)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(FileError, match="larger than 256 MiB"):
        read_text(tmp_path / "a")


@pytest.mark.parametrize("size", [0, 5, 2**20, 2**20 + 1])
def test_a_stream_is_read_up_to_the_limit(size):
    assert read_stream(io.BytesIO(b"x" * size), "input", size) == b"x" * size
    with pytest.raises(FileError, match="input: this is larger than"):
        read_stream(io.BytesIO(b"x" * (size + 1)), "input", size)


@pytest.mark.skipif(not Path("/dev/zero").exists(), reason="needs a device that never ends")
def test_a_device_that_never_ends_is_refused():
    with pytest.raises(FileError, match="larger than 2 MiB"):
        read_bytes(Path("/dev/zero"), 2 * 2**20)


@pytest.mark.parametrize("read", [read_json, lambda path: next(read_rows(path))[1]], ids=["value", "rows"])
def test_json_is_read_up_to_the_depth_limit(tmp_path, read):
    def nested(depth):
        (tmp_path / "a").write_bytes(b"\n" + b'{"a":' * depth + b'"[["' + b"}" * depth)
        return tmp_path / "a"

    assert read(nested(MAX_DEPTH))
    with pytest.raises(FileError, match=r"line 2: .*the limit is 50 levels"):
        read(nested(MAX_DEPTH + 1))


def test_depth_is_found_quickly_where_values_are_shared():
    wide, endless = [], []
    for _ in range(MAX_DEPTH - 1):
        wide = [wide] * 9
    endless += [endless, endless]
    assert (too_deep(wide), too_deep((wide,)), too_deep(endless), too_deep("text")) == (False, True, True, False)


@pytest.fixture
def existing(tmp_path):
    (tmp_path / "folder").mkdir()
    path = tmp_path / "folder" / "existing.txt"
    write_atomically(path, b"old")
    return path


def test_the_old_file_remains_until_the_new_one_is_complete(existing):
    with atomic_path(existing) as temporary:
        temporary.write_bytes(b"new")
        assert existing.read_bytes() == b"old"
    assert existing.read_bytes() == b"new"
    assert list(existing.parent.iterdir()) == [existing]


def test_an_interrupted_write_leaves_the_old_file_and_no_temporary_file(existing):
    with pytest.raises(KeyboardInterrupt), atomic_path(existing) as temporary:
        temporary.write_bytes(b"ne")
        raise KeyboardInterrupt
    assert existing.read_bytes() == b"old"
    assert list(existing.parent.iterdir()) == [existing]


def test_two_writers_do_not_share_a_temporary_file(existing):
    with atomic_path(existing) as first:
        first.write_bytes(b"first")
        write_atomically(existing, b"second")
    assert existing.read_bytes() == b"first"


def test_a_file_that_windows_holds_for_a_moment_is_waited_for(existing, monkeypatch):
    refusals, real = [PermissionError(), PermissionError()], Path.replace

    def replace(temporary, path):
        if refusals:
            raise refusals.pop()
        return real(temporary, path)

    monkeypatch.setattr(files, "_RENAME_RETRY_DELAYS", (0, 0))
    monkeypatch.setattr(Path, "replace", replace)
    write_atomically(existing, b"new")
    assert existing.read_bytes() == b"new"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_a_private_file_stays_private(existing):
    existing.chmod(0o600)
    write_atomically(existing, b"new")
    assert existing.stat().st_mode & 0o777 == 0o600
