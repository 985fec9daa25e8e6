import json
import re

import pytest

from goldcall.apis import load_apis
from goldcall.dialogues import UserError
from goldcall.selection import open_suite
from goldcall.settings import Settings
from support.custom_tools import played, results, suite_over, verdicts, write
from support.server import Server

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "unit": {"enum": ["C", "F"], "default": "C"}},
    "required": ["city"],
}
WEATHER = {"name": "weather", "description": "The weather now.", "parameters": SCHEMA}
OPENAI = [{"type": "function", "function": WEATHER}, {"type": "function", "function": {"name": "ping"}}]
TWICE = """\
version: 1
dialogues:
- id: twice
  turns:
  - user: Weather in Paris?
  - {call: weather, arguments: {city: Paris}, result: rain}
  - say: Rain.
  - user: And now? And in Atlantis and Rome?
  - {call: weather, arguments: {city: Paris}, result: sun}
  - {call: weather, arguments: {city: Atlantis}, error: No such city.}
  - {call: weather, arguments: {city: Rome}}
  - say: Sun.
"""
PETS = """\
openapi: 3.0.3
paths:
  /pets/{id}:
    parameters: [{$ref: '#/components/parameters/Id'}]
    get:
      summary: Fetch a pet.
      parameters:
        - {name: full, in: query, schema: {type: string, enum: [yes, no], nullable: true}}
        - {name: Authorization, in: header, required: true}
      responses:
        200: {content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}}}}
    put:
      operationId: pets.replace
      requestBody: {required: true, content: {application/json: {schema: {type: array, items: {type: string}}}}}
  /pets:
    post:
      operationId: addPet
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}}}}
components:
  parameters:
    Id: {name: id, in: path, description: Its number., schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
  schemas:
    Pet:
      allOf:
        - {type: object, required: [id, name], properties: {id: {type: integer, readOnly: true}, name: {type: string}}}
        - properties: {mother: {$ref: '#/components/schemas/Pet'}}
"""


@pytest.mark.parametrize(
    "written",
    [
        OPENAI,
        {"model": "any", "tools": OPENAI},
        {"functions": [WEATHER]},
        [{"type": "function", **WEATHER}, {"type": "web_search"}],
        [{"name": "weather", "description": "The weather now.", "input_schema": SCHEMA}],
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, OPENAI)),
    ],
)
def test_every_way_of_writing_definitions_gives_the_same_tool(written):
    tool = load_apis(write("tools.json", written)).apis["weather"].tool
    assert (tool.description, tool.parameters["required"]) == ("The weather now.", ["city"])
    assert tool.parameters["properties"]["unit"] == {"type": "string", "enum": ["C", "F"], "default": "C"}


def test_a_function_is_one_whatever_its_type_says_and_an_odd_operation_id_is_fixed():
    assert list(load_apis(write("tools.json", [{"type": "Function", "function": {"name": "ping"}}])).apis) == ["ping"]
    assert "none_" in load_apis(write("pets.yaml", PETS.replace("addPet", "none"))).apis


def test_openapi_operations_become_apis():
    apis = load_apis(write("pets.yaml", PETS)).apis
    assert {name: api.writes for name, api in apis.items()} == {
        "get_pets_id": False,
        "pets.replace": True,
        "addPet": True,
    }
    fetch, replace, add = (api.tool for api in apis.values())
    assert fetch.parameters["properties"] == {
        "id": {"type": "integer", "exclusiveMinimum": 0, "description": "Its number."},
        "full": {"type": "string", "enum": ["yes", "no"]},
    }
    assert list(fetch.returns) == ["id", "name", "mother"]
    assert replace.parameters["required"] == ["id", "body"]
    assert (list(add.parameters["properties"]), add.parameters["required"]) == (["name", "mother"], [])


@pytest.mark.parametrize(
    ("name", "written", "complaint"),
    [
        ("a.json", [{"name": "f", "parameters": {"type": "objet"}}], "line 3: f: there is no type objet"),
        ("a.json", [{"name": "f", "params": SCHEMA}], "not params"),
        ("a.json", [{"name": "f g"}], "a name may hold only"),
        ("a.json", '[{"name": "f",}]', "line 1: invalid JSON"),
        ("a.json", {"hello": 1}, "holds no tool definitions"),
        ("a.yaml", "swagger: '1.2'", "line 1: this is neither OpenAPI 3 nor Swagger 2"),
        ("a.yaml", PETS.replace("put:", "get:"), "line 12: the key get is repeated"),
    ],
)
def test_a_mistake_is_reported_with_its_place(name, written, complaint):
    with pytest.raises(UserError, match=f"^{name}.*{complaint}"):
        load_apis(write(name, written))


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        (PETS.replace("#/components/parameters/Id", "other.yaml#/Id"), "line 3: GET .* names no file"),
        (PETS.replace("parameters/Id'", "parameters/No'"), "leads nowhere"),
        (PETS.replace("addPet", "pets.replace"), "another operation is called pets.replace"),
    ],
    ids=["file", "pointer", "name"],
)
def test_an_operation_with_a_mistake_is_left_out_with_its_place(written, complaint):
    toolset = load_apis(write("a.yaml", written))
    assert toolset.apis and re.search(f"^a.yaml.*{complaint}", str(toolset.source.warnings[0]))


def test_calls_get_golds_results_in_their_turn():
    suite = suite_over(write("tools.json", OPENAI), TWICE)
    cities = ["'paris', unit='C'", None, "'Paris'", "'Atlantis'", "'Rome'", "'Oslo'", "'Oslo', unit='K'"]
    episode = played(suite, *(f"[weather(city={city})]" if city else "Rain." for city in cities))
    assert [(result.origin, result.error or result.output) for result in results(episode)] == [
        ("recorded", "rain"),
        ("recorded", "sun"),
        ("recorded", "No such city."),
        ("placeholder", {"status": "done"}),
        ("miss", "There is no result for these arguments."),
        ("sandbox", "unit: 'K' is not one of ['C', 'F']."),
    ]
    assert verdicts(episode)[:6] == ["right", "unscored", "right", "right", "right", "extra_call"]
    assert "a placeholder stands for it: 1" in suite.dataset.note


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [("city='PARIS'", "right"), ("city='Nice'", "wrong_argument"), ("city='Paris', unit='F'", "wrong_argument")],
)
def test_arguments_alone_decide_a_verdict(arguments, verdict):
    suite = suite_over(write("tools.json", OPENAI), TWICE)
    assert verdicts(played(suite, f"[weather({arguments})]", mode="teacher"))[0] == verdict


def test_a_folder_brings_its_definitions_but_starts_nothing():
    write("suite/twice.yaml", TWICE)
    write("suite/apis.json", OPENAI + [{"name": f"other_{number}"} for number in range(60)])
    for path in ("suite", "suite/twice.yaml"):
        suite = open_suite(Settings(suite=path))
        assert "weather" in suite.dialogues[0].tools
        assert len(suite.dialogues[0].tools) == 40
    assert suite.dataset.retrievers["own"].rank("what is the weather like", 1)[0].name == "weather"
    write("suite/apis.json", {"mcpServers": {"one": {"command": "server.py"}}})
    with pytest.raises(UserError, match="started only by --apis"):
        open_suite(Settings(suite="suite"))


def test_a_chat_log_s_definitions_become_its_tools(goldcall):
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Paris"}'}}
    messages = [
        {"role": "user", "content": "Weather in Paris?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "rain"},
        {"role": "assistant", "content": "Rain."},
    ]
    log = write("log.jsonl", json.dumps({"messages": messages, "tools": OPENAI}))
    ran = goldcall("--batch", "--json", "--suite", log, "--model", "gold", "--mode", "free")
    assert (ran.score("accuracy")["value"], ran.score("accuracy")["n"]) == (1, 1)


def test_the_simulator_answers_what_gold_lacks_and_is_asked_once(goldcall):
    options = ["--batch", "--json", "--mode", "free", "--model", "gold", "--suite", write("twice.yaml", TWICE)]
    options += ["--apis", write("tools.json", OPENAI)]
    with Server(lambda body: '{"error": "", "response": {"sky": "hail"}}') as server:
        first = goldcall(*options, "--simulator", "test", "--simulator-api-base", server.url)
        second = goldcall(*options, "--run", "second")
    assert [json.dumps(body).count("Rome") for body in server.requests] == [1]
    assert first.json["tables"]["results"]["simulator"] == second.json["tables"]["results"]["cache"] == {"ok": 1}
    assert first.score("accuracy")["value"] == second.score("accuracy")["value"] == 1
    assert "hail" in goldcall("show", "second", "--step", "twice#5").out
