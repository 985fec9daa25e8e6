"""Schemas that are odd or hostile, and the values that they take."""

import json

import pytest

from goldcall.apis import Sandbox, load_apis
from goldcall.dialogues import Call, UserError
from support.custom_tools import write


def toolset_with(schema, **definitions):
    parameters = {"type": "object", "properties": {"x": schema}, "$defs": definitions}
    return load_apis(write("tools.json", [{"name": "f", "parameters": parameters}]))


def normalized(schema, **definitions):
    return toolset_with(schema, **definitions).apis["f"].tool.parameters["properties"]["x"]


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "number", "multipleOf": 0.01}, 19.99, 19.995),
        ({"enum": [1, 2]}, "2", "3"),
        ({"pattern": "^(a+)+$"}, "a" * 10_000, "a" * 10_000 + "!"),
        ({"pattern": r"^\p{L}+$"}, "Zoë", "R2D2"),
        ({"pattern": "^(?=.*[0-9])", "maxLength": 3}, "abc", "abcd"),
        ({"pattern": 5, "minimum": "1", "multipleOf": 0, "contains": 1, "enum": ["a", 0, []]}, 0, 1),
        ({"uniqueItems": True}, [{"n": n} for n in range(5000)], [{"a": 1, "b": 2}, {"b": 2, "a": 1}]),
        ({"patternProperties": {"^(a+)+$": {}}, "additionalProperties": False, "maxProperties": 1}, {"a" * 99 + "!": 1},
         {"a": 1, "aa": 2}),
        ({"contains": ref("Small")}, [9, 1], [9]),
        ({"if": ref("Small"), "then": {"minimum": 1}, "$dynamicRef": "#x", "unevaluatedProperties": ref("No")}, 1, 0),
    ],
    ids=lambda value: str(value)[:20],
)  # fmt: skip
def test_what_a_schema_takes(schema, good, bad):
    sandbox = Sandbox(toolset_with(schema, Small={"maximum": 3}))
    assert sandbox.run(Call("f", {"x": good})).error is None
    assert sandbox.run(Call("f", {"x": bad})).error.startswith("x")


def test_models_that_all_refer_to_one_another_lose_their_deepest_fields_first():
    models = {f"M{n}": {"type": "object", "properties": {f"m{m}": ref(f"M{m}") for m in range(12)}} for n in range(12)}
    schema = {"properties": {"first": ref("M0"), "last": ref("M11"), "unit": ref("Unit")}}
    fields = normalized(schema, Unit={"enum": ["C", "F"]}, **models)["properties"]
    assert fields["unit"]["enum"] == ["C", "F"]
    assert list(fields["first"]["properties"]) == list(fields["last"]["properties"]) == [f"m{m}" for m in range(12)]
    assert len(json.dumps(fields)) < 100_000


def test_all_of_adds_to_a_field_that_it_inherits():
    base = {"properties": {"age": {"type": "integer"}}}
    schema = {"allOf": [ref("Base"), {"properties": {"age": {"minimum": 18, "description": 404}}}]}
    assert normalized(schema, Base=base)["properties"]["age"] == {
        "type": "integer",
        "minimum": 18,
        "description": "404",
    }


@pytest.mark.parametrize(
    ("schema", "definitions", "complaint"),
    [
        (ref("A"), {"A": ref("B"), "B": ref("A")}, "leads only to other references"),
        ({"$ref": "#anchor"}, {}, "must be a path"),
        ({"contains": {"$ref": "other.json"}}, {}, "names no file that can be read"),
        (ref(0), {str(n): {"allOf": [ref(n + 1)] * 2} for n in range(40)} | {"40": {}}, "passes 1,000,000 characters"),
        (ref(0), {str(n): {"items": ref(n + 1)} for n in range(300)} | {"300": {}}, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_references_that_cannot_be_written_out_are_refused(schema, definitions, complaint):
    with pytest.raises(UserError, match=complaint):
        toolset_with(schema, **definitions)


def test_operations_that_multiply_one_body_are_refused(monkeypatch):
    monkeypatch.setattr("goldcall.apis.schema.MAX_FILE_BYTES", 1 << 20)
    body = {"content": {"application/json": {"schema": {"enum": ["x" * 100_000]}}}}
    paths = {f"/{n}": {"post": {"requestBody": {"$ref": "#/body"}}} for n in range(20)}
    with pytest.raises(UserError, match="the APIs grow too large"):
        load_apis(write("api.json", {"openapi": "3.1.0", "paths": paths, "body": body}))


def test_yaml_aliases_are_read_but_cannot_multiply():
    text = "- &one {name: f, parameters: {properties: {x: {enum: [a]}}}}\n- {<<: *one, name: g}\n"
    assert list(load_apis(write("tools.yaml", text)).apis) == ["f", "g"]
    laughs = "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    with pytest.raises(UserError, match="aliases"):
        load_apis(write("tools.yaml", f"- name: f\n  a0: &a0 ha\n{laughs}"))


def test_a_definition_can_always_be_sent_as_json():
    schema = normalized({"description": "half \ud83d", "maximum": float("inf")})
    assert json.dumps(schema, ensure_ascii=False, allow_nan=False).encode()
