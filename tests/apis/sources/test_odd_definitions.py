"""Tool definitions and OpenAPI descriptions as they are found in the wild."""

import json
from pathlib import Path

import pytest

from goldcall.apis import Sandbox, load_apis
from goldcall.dialogues import Call, UserError
from support import shared
from support.custom_tools import live_tools, suite_over, write

TEXT = {"type": "string"}
SOUND = {"name": "sound", "parameters": {"type": "object", "properties": {"a": TEXT}}}


def parameters_of(written, name="tools.json"):
    return next(iter(load_apis(write(name, written)).apis.values())).tool.parameters


def describe(operation, version="openapi"):
    return {version: "3.1.0" if version == "openapi" else "2.0", "paths": {"/x": {"post": operation}}}


def body_of(schema, **more):
    return describe({"requestBody": {"content": {"application/json": {"schema": schema}}, **more}})


@pytest.mark.parametrize(
    "parameters",
    [
        {"properties": {"type": TEXT | {"required": True}, "n": {"type": "integer", "required": False}}},
        {"type": {"type": "str", "required": "true"}, "n": {"type": "int, optional"}},
        [{"name": "type", "type": "STRING", "required": True}, {"name": "n", "type": "long"}],
        json.dumps({"properties": {"type": TEXT, "n": {"type": "integer"}}, "required": ["type"]}),
        {"type": "object", "required": ["type"], "items": None, "properties": {
            "type": TEXT | {"enum": None, "description": None}, "n": {"type": "integer", "items": None}, "other": None,
        }},
    ],
)  # fmt: skip
def test_spellings_of_one_schema(parameters):
    expected = {"type": "object", "properties": {"type": TEXT, "n": {"type": "integer"}}, "required": ["type"]}
    assert parameters_of([{"name": "f", "parameters": parameters}]) == expected


def test_a_choice_between_objects_is_one_object():
    options = [
        {"properties": {"do": {"const": "lend"}, "book": TEXT}, "required": ["do", "book"]},
        {"properties": {"do": {"enum": ["renew"]}, "loan": {"type": "integer"}}, "required": ["do", "loan"]},
    ]
    schema = {"properties": {"card": TEXT}, "required": ["card"], "oneOf": options}
    read = parameters_of([{"name": "f", "inputSchema": schema}])
    assert (list(read["properties"]), read["required"]) == (["do", "book", "loan", "card"], ["do", "card"])
    assert read["properties"]["do"] == {"type": "string", "enum": ["lend", "renew"]}
    assert "anyOf" not in read and read["description"] == "Give (do, book) or (do, loan)."


@pytest.mark.parametrize(
    ("odd", "kept", "warning"),
    [
        ({"name": "odd", "parameters": {"type": "objet"}}, False, "odd is left out: there is no type objet"),
        ({"name": "an odd"}, False, "an odd is left out: a name may hold only"),
        ({"description": "?"}, False, "definition 2 is left out: it has no name"),
        (
            {"name": "odd", "parameters": SOUND["parameters"] | {"required": ["a", "b"]}},
            True,
            "b is listed as required",
        ),
        ({"name": "sound"}, False, "sound is defined twice; the first is used"),
    ],
)
def test_one_odd_tool_does_not_refuse_the_rest(odd, kept, warning):
    toolset = load_apis(write("tools.json", [SOUND, odd]))
    assert list(toolset.apis) == (["sound", "odd"] if kept else ["sound"])
    assert [warning in str(found) for found in toolset.source.warnings] == [True]


def test_a_gold_call_to_a_tool_that_was_left_out_says_why(goldcall):
    write("tools.json", [SOUND, {"name": "odd", "parameters": {"type": "objet"}}])
    write("d.yaml", "version: 1\ndialogues: [{id: a, turns: [user: Hi, call: odd]}]")
    ran = goldcall("data", "check", "d.yaml", "--apis", "tools.json")
    assert ran.status == 2 and "there is no API odd. tools.json, line" in ran.out and "1 problem, 1 warning" in ran.out


@pytest.mark.parametrize(
    "misplaced",
    [{"args": {"a": "text"}}, {"fields": [{"name": "a"}]}, {"parameters": {}, "schema": SOUND["parameters"]},
     {"parameters": SOUND["parameters"], "path_parameters": {"b": TEXT}}],
)  # fmt: skip
def test_parameters_under_an_unknown_key_are_refused(misplaced):
    with pytest.raises(UserError, match=f"line .*f: its parameters belong under parameters, not {[*misplaced][-1]}"):
        load_apis(write("tools.json", [SOUND, {"name": "f", **misplaced}]))


def test_swagger_2():
    parameters = [
        {"name": "size", "in": "query", "type": "integer", "minimum": 1, "required": "true"},
        {"name": "loan", "in": "body", "required": True, "schema": {"$ref": "#/definitions/Loan"}},
    ]
    responses = {"200": {"schema": {"$ref": "#/definitions/Loan"}}}
    written = describe({"parameters": parameters, "responses": responses}, "swagger")
    written["definitions"] = {"Loan": {"properties": {"book": TEXT}, "required": ["book"]}}
    tool = load_apis(write("api.json", written)).apis["post_x"].tool
    assert tool.parameters["properties"] == {"size": {"type": "integer", "minimum": 1}, "book": TEXT}
    assert (tool.parameters["required"], list(tool.returns)) == (["size", "book"], ["book"])


@pytest.mark.parametrize(
    ("schema", "more", "required"),
    [
        ({"properties": {"a": TEXT}, "required": ["a"]}, {"required": True}, ["a"]),
        ({"properties": {"a": TEXT}, "required": ["a"]}, {"required": False}, []),
        ({"properties": {"a": TEXT}, "required": ["a"]}, {}, []),
        ({"type": "object"}, {"required": True}, []),
        ({"type": "array"}, {"required": True}, ["body"]),
    ],
)
def test_what_a_body_requires(schema, more, required):
    assert parameters_of(body_of(schema, **more))["required"] == required


def test_read_only_fields_go_at_every_depth():
    row = {"properties": {"id": TEXT | {"readOnly": True}, "name": TEXT}, "required": ["id", "name"]}
    read = parameters_of(body_of({"properties": {"rows": {"type": "array", "items": row}}}))
    assert read["properties"]["rows"]["items"] == {"properties": {"name": TEXT}, "required": ["name"]}


def test_references_reach_files_in_the_folder_and_no_others():
    Path("spec/parts").mkdir(parents=True)
    write("outside.json", TEXT)
    write(
        "spec/parts/a loan.json",
        {"Loan": {"properties": {"book": {"$ref": "book.json"}, "n": {"$ref": "#/N"}}}, "N": TEXT},
    )
    write("spec/parts/book.json", {"$ref": "../api.json#/components/Book"})
    written = body_of({"$ref": "parts/a%20loan.json#/Loan"}) | {"components": {"Book": {"type": "integer"}}}
    for path, reference in {"/up": "../outside.json", "/web": "http://127.0.0.1:9/a.json", "/no": "no.json"}.items():
        written["paths"][path] = body_of({"$ref": reference})["paths"]["/x"]
    toolset = load_apis(write("spec/api.json", written))
    assert list(toolset.apis) == ["post_x"]
    assert toolset.apis["post_x"].tool.parameters["properties"] == {"book": {"type": "integer"}, "n": TEXT}
    assert ["names no file" in str(warning) for warning in toolset.source.warnings] == [True] * 3


@pytest.mark.parametrize(
    ("path", "count"), [("petstore.json", 3), ("uber.yaml", 5), ("petstore-separate/spec/swagger.yaml", 4)]
)
def test_the_public_swagger_files(path, count):
    toolset = load_apis(str(shared(f"data/public-files/swagger-2/{path}")))
    assert (len(toolset.apis), toolset.source.warnings) == (count, [])


def test_nestful_is_refused_by_its_key():
    with pytest.raises(UserError, match="not arguments"):
        load_apis(str(shared("data/public-files/nestful/non-executable-sgd-spec.json")))


def test_tools_that_shared_a_name_keep_their_writes_and_inverses_apart():
    toolset = load_apis([write(name, [SOUND | {"x-writes": True}]) for name in ("one.json", "two.json")])
    one, two = (Sandbox(toolset, [Call(name, {"a": "x"})]) for name in ("one_sound", "two_sound"))
    assert one.state.edited != two.state.edited
    toolset = load_apis([live_tools(), write("other.json", [{"name": "close_ticket"}])])
    assert toolset.apis["open_ticket"].remote.inverse.name in toolset.apis


@pytest.mark.parametrize(("name", "blamed"), [("bulk_add", True), ("add", False)])
def test_a_gold_call_to_a_tool_that_was_left_out_gets_that_tool_s_warning(name, blamed):
    apis = write("tools.json", [SOUND, {"name": "bulk_add", "parameters": {"type": "banana"}}])
    with pytest.raises(UserError, match=f"no API {name}") as raised:
        suite_over(apis, f"version: 1\ndialogues:\n- {{id: a, turns: [{{user: Go.}}, {{call: {name}}}]}}")
    assert ("bulk_add is left out" in str(raised.value)) == blamed
