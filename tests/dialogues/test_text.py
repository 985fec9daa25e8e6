import pytest

from goldcall.dialogues.untrusted import MAX_DEPTH, parse_json, sanitize_data, sanitize_text


def nested(depth):
    return "[" * depth + "]" * depth


def test_json_is_parsed_up_to_the_depth_limit():
    assert parse_json(nested(MAX_DEPTH))
    assert parse_json(nested(MAX_DEPTH + 1), max_depth=None)
    with pytest.raises(ValueError, match="the limit is 50 levels"):
        parse_json(nested(MAX_DEPTH + 1))


@pytest.mark.parametrize("text", ["{", b"\xff", "9" * 10_000, nested(200_000)], ids=["cut", "bytes", "long", "deep"])
def test_all_bad_json_raises_value_error(text):
    with pytest.raises(ValueError):
        parse_json(text, max_depth=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("é😀", "é😀"),
        ("\ud83d" + "\ude00", "😀"),
        ("a\ud83db", "a\ufffdb"),
        ("\ude00\ud83d", "\ufffd\ufffd"),
        ("\ud83d😀", "\ufffd😀"),
    ],
    ids=["valid", "split pair", "lone", "reversed", "lone before a pair"],
)
def test_surrogates_are_joined_or_replaced(text, expected):
    assert sanitize_text(text) == expected
    assert sanitize_data({text: (text,)}) == {expected: [expected]}
