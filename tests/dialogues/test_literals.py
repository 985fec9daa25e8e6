import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goldcall.dialogues import LiteralError, Scanner, read_literal

texts = st.text() | st.text("'\"\\,:]} +a\n")
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=10,
)


@pytest.mark.slow
@pytest.mark.parametrize("write", [repr, ascii, json.dumps, lambda value: json.dumps(value, indent=1)])
@given(values)
def test_reads_what_python_and_json_write(write, value):
    assert repr(read_literal(write(value))) == repr(value)


@given(st.text("[]{}()'\"\\,:.-+e_019uxU ‘’"))
def test_raises_nothing_but_its_own_error(text):
    with contextlib.suppress(LiteralError):
        json.dumps(read_literal(text), allow_nan=False)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("((1), (2,), ())", [1, [2], []]),
        ("[.5, 5., +1, 1_000, 1E2,]", [0.5, 5.0, 1, 1000, 100.0]),
        ("{1: true，“a”：None}", {"1": True, "a": None}),
        ("'Don't'", "Don't"),
        (r"'\d \u12 \U00110000 \101\/'", r"\d \u12 \U00110000 A/"),
        (r"r'\n'", r"\n"),
    ],
)
def test_spellings(text, value):
    assert repr(read_literal(text)) == repr(value)


@pytest.mark.parametrize(
    "text",
    [
        *["", "word", "Trueish", "1+1", "'a' + 'b'", "f'{a}'", "[1 2]", "[,]", "{1, 2}", "{a: 1}", "'a", "007", "٣"],
        *["NaN", "-Infinity", "1e999", "9" * 301, "0" * 5000, "[" * 51 + "]" * 51, "(" * 100_000],
        *["{'a': 1, 'a': 2}", "{'a': 'b' 'c': 'd'}"],
    ],
    ids=lambda text: text[:20],
)
def test_refusals(text):
    with pytest.raises(LiteralError):
        read_literal(text)


def test_a_scanner_stops_after_its_value():
    scanner = Scanner("see [1, 'a'] here", 3)
    assert (scanner.value(), scanner.text[scanner.position :]) == ([1, "a"], " here")
