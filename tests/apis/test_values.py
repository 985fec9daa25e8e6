from datetime import datetime

import pytest

from goldcall.apis import ApiError, calculate, coerce_value, language_code, parse_datetime
from goldcall.apis.dates import NO_YEAR


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("2+3*4", 14),
        ("10-4-3", 3),
        ("8/4/2", 1),
        ("-3+5", 2),
        ("2--3", 5),
        ("-(2+3)*-2", 10),
        ("((1+2))*3", 9),
        ("0.1+.2", 0.3),
        ("2(3+4)", 14),
        (" 1 / 3 * 3 ", 1),
        ("-" * 900 + "1+1", 2),
    ],
)
def test_calculate(formula, value):
    assert calculate(formula) == value


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("", "ends too soon"),
        ("(1+2", "ends too soon"),
        ("1+2)", "unexpected '\\)'"),
        ("2**3", "unexpected '\\*'"),
        ("1.2.3+1", "unexpected"),
        ("²+1", "unexpected"),
        ("abs(1)", "unexpected 'a'"),
        ("42", "one number"),
        ("1/(2-2)", "zero"),
        ("9" * 400 + "*9", "too large"),
        ("1+" * 600 + "1", "longer"),
        ("(" * 400 + "1" + ")" * 400, "nests"),
    ],
    ids=lambda value: value[:12],
)
def test_calculate_says_why_it_cannot(formula, cause):
    with pytest.raises(ApiError, match=cause):
        calculate(formula)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2023-3-5 7:00:09", datetime(2023, 3, 5, 7, 0, 9)),
        (" 2023-03-05 ", datetime(2023, 3, 5)),
        ("2-29", datetime(NO_YEAR, 2, 29)),
        ("2023-02-29", None),
        ("2023-03-05T07:00:00", None),
        ("03-05 07:00:00", None),
        ("2023-03-05 07:00", None),
        ("", None),
    ],
)
def test_parse_datetime(text, expected):
    assert parse_datetime(text) == expected


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("FR", "fr"),
        ("zh-CN", "zh"),
        ("into French", "fr"),
        ("Latin American Spanish", "es"),
        ("Malayalam", "ml"),
        ("xx", None),
        ("", None),
    ],
)
def test_language_code(text, code):
    assert language_code(text) == code


@pytest.mark.parametrize(
    ("value", "kind", "converted"),
    [
        ("2", "integer", 2),
        (2.0, "integer", 2),
        (2, "string", "2"),
        ("1.5", "number", 1.5),
        ("True", "boolean", True),
        ("['a']", "array", ["a"]),
    ],
)
def test_an_argument_is_converted_to_its_declared_type(value, kind, converted):
    assert repr(coerce_value(value, {"type": kind}, "x")) == repr(converted)


@pytest.mark.parametrize(("value", "kind"), [("two", "integer"), (1.5, "integer"), (True, "number"), ("a, b", "array")])
def test_an_argument_of_another_type_is_refused(value, kind):
    with pytest.raises(ApiError, match="x must be"):
        coerce_value(value, {"type": kind}, "x")


def test_a_number_keeps_the_digits_that_a_float_would_lose():
    assert coerce_value("1234567890123456789", {"type": "number"}, "id") == 1234567890123456789
    assert repr(coerce_value(5, {"type": "number"}, "id")) == "5.0"


def test_items_describes_only_what_follows_the_prefix_items():
    schema = {"type": "array", "prefixItems": [{"type": "string"}], "items": {"type": "integer"}}
    assert coerce_value(["a", "1"], schema, "x") == ["a", 1]
