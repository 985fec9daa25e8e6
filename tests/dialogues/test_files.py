import pytest

from goldcall.dialogues import FileError, parse_rows, read_json, read_rows, read_text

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
def test_a_faulty_row_is_named(tmp_path, data, message):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(FileError, match=message):
        list(read_rows(tmp_path / "a"))


def test_a_second_value_is_refused(tmp_path):
    (tmp_path / "a").write_text("{}\n{}")
    with pytest.raises(FileError, match="line 2: more follows"):
        read_json(tmp_path / "a")


@pytest.mark.parametrize("name", ["absent", "."])
def test_a_file_that_cannot_be_opened_is_the_users_error(tmp_path, name):
    with pytest.raises(FileError):
        read_text(tmp_path / name)
