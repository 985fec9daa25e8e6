"""A schema's patterns are written for JavaScript or Python, and checked by Rust's engine."""

import pytest

from goldcall.apis import ApiError
from goldcall.apis.arguments import validate_arguments
from goldcall.dialogues import Tool


def check(schema, value):
    validate_arguments(Tool("Set", "Sets it.", {"type": "object", "properties": {"x": schema}}), {"x": value})


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": r"^\<\w+\>$"}, "<b>"),
        ({"pattern": r"^\\<$"}, "\\<"),
        ({"pattern": "^[a-z+--]+$"}, "a-b"),
        ({"pattern": "^[a-z&&_~~]+$"}, "a&b~"),
        ({"not": {"pattern": "(?=admin)"}}, "bob"),
        ({"not": {"patternProperties": {"^a": {"type": "string"}}}}, {"a": 1}),
        ({"if": {"properties": {"a": {"pattern": "^(?!x)"}}}, "then": {"required": ["b"]}}, {"a": "x"}),
    ],
)
def test_a_right_value_is_taken(schema, value):
    check(schema, value)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": r"^\<\w+\>$"}, "b"),
        ({"pattern": "^--[a-z]+$"}, "all"),
        ({"pattern": "^[a-z&&_]+$"}, "A"),
        ({"not": {"pattern": "admin"}}, "admin"),
        ({"if": {"properties": {"a": {"pattern": "^x"}}}, "then": {"required": ["b"]}}, {"a": "x"}),
    ],
)
def test_a_wrong_value_is_refused(schema, value):
    with pytest.raises(ApiError):
        check(schema, value)
