"""What particular providers demand of tools and history, against servers that enforce it."""

import json
import re

import pytest

from goldcall.agent import built_in_template, from_template
from goldcall.agent.models.base import ModelError, ModelUnusable
from goldcall.agent.observation import Observation
from goldcall.apis import toolset_from_definitions
from goldcall.dialogues import Tool, UserTurn
from support.providers import CLAUDE, HELLO, TOOLS, WITH_SYSTEM, both_ways, ollama
from support.server import Answer, Fail, Raw, ToolCall

GEMINI, BEDROCK = "gemini/gemini-2.5-flash", "bedrock/meta.llama3-1-70b-instruct-v1:0"
GEMINI_OK = Raw(
    {
        "candidates": [{"content": {"role": "model", "parts": [{"text": "ok"}]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 5},
    }
)
CALL = {"id": "call00000", "type": "function", "function": {"name": "Add", "arguments": "{}"}}
RESULT = {"role": "tool", "tool_call_id": "call00000", "content": "3"}
AFTER_A_CALL = [*HELLO, {"role": "assistant", "content": None, "tool_calls": [CALL]}, RESULT]


def tool(name="Add", **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def native_tools(*tools):
    format = from_template("native", built_in_template("native"), 0)
    return format.request(Observation((UserTurn("Hello"),), tools)).tools


@pytest.fixture
def aws(monkeypatch):
    for name, value in {"ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b", "REGION_NAME": "us-east-1"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)


def converse(text):
    output = {"message": {"role": "assistant", "content": [{"text": text}]}}
    usage = {"inputTokens": 5, "outputTokens": 1, "totalTokens": 6}
    return Raw({"output": output, "stopReason": "end_turn", "usage": usage})


# Settings


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(400, "Invalid schema for function 'SetOven': 'temperature' must be of a known type"),
        Fail(400, "tools[0].function.parameters.properties.temperature: invalid value"),
        Fail(400, "Invalid value for the parameter temperature of SetOven"),
        Raw({"error": {"message": "Invalid type for temperature", "param": "tools[0].parameters"}}, 400),
    ],
)
async def test_an_error_about_a_tools_parameter_drops_no_setting(rig, refusal):
    oven, tools = rig(refusal, "ok"), [tool("SetOven", temperature={"type": "number"})]
    with pytest.raises(ModelError):
        await oven.ask(tools=tools, temperature=0)
    await oven.ask(tools=tools, temperature=0)
    assert [body["temperature"] for body in oven.bodies] == [0, 0]


async def test_a_refused_setting_is_dropped_though_a_tool_has_a_parameter_of_that_name(rig):
    oven = rig(Fail(400, "Unsupported value: 'temperature' does not support 0 with this model."), "ok")
    await oven.ask(tools=[tool("SetOven", temperature={"type": "number"})], temperature=0)
    assert "temperature" not in oven.bodies[-1]


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        *((name, "ok") for name in ("qwen", "groq/qwen", "deepseek/deepseek-chat", "mistral/small", CLAUDE)),
        ("ollama_chat/qwen", ollama("ok")),
        (GEMINI, GEMINI_OK),
        ("bedrock/amazon.nova-pro-v1:0", converse("ok")),
    ],
)
@pytest.mark.usefixtures("aws")
async def test_params_and_headers_reach_the_wire_on_every_route(rig, name, answer):
    server = rig(answer, name=name, headers={"X-Team": "blue"})
    params = {"top_p": 0.25, "top_k": 17, "seed": 123, "chat_template_kwargs": {"enable_thinking": False}}
    reply = await server.ask(**params, temperature=None)
    (body,) = map(json.dumps, server.bodies)
    for expected in (r'"top_?p": 0\.25', r'"top_?k": 17', 'seed": 123', '"enable_thinking": false'):
        assert re.search(expected, body, re.I)
    assert "temperature" not in body
    assert (reply.text, server.server.headers[0]["x-team"]) == ("ok", "blue")


@pytest.mark.parametrize(("name", "answer"), [("qwen", "ok"), ("ollama_chat/qwen", ollama("ok"))])
async def test_a_setting_named_like_one_of_litellms_controls_only_goes_into_the_body(rig, name, answer):
    server = rig(answer, name=name)
    assert (await server.ask(mock_response="mocked", tags=["a"])).text == "ok"
    assert server.bodies[0]["tags"] == ["a"]


async def test_a_refused_param_stops_the_run_and_is_not_left_out(rig):
    strict = rig(Fail(400, "Unsupported parameter: 'reasoning_effort'"), "ok")
    with pytest.raises(ModelUnusable, match="refuses --param reasoning_effort"):
        await strict.ask(reasoning_effort="low")


# Tools


async def test_the_responses_api_is_told_that_a_tool_is_not_strict(rig):
    openai = rig(Fail(400), name="openai/gpt-5.6", transport="litellm")
    with pytest.raises(ModelError):
        await openai.ask(
            tools=[*TOOLS, {"type": "function", "function": tool("Sum")["function"] | {"strict": True}}],
            reasoning_effort="low",
        )
    assert openai.server.paths == ["/v1/responses"]
    assert [each["strict"] for each in openai.bodies[0]["tools"]] == [False, True]


def test_a_strict_definition_is_sent_as_strict_mode_wants_it():
    unit = {"type": ["string", "null"], "enum": ["C", "F", None]}
    parameters = tool(city={"type": "string"}, unit=unit)["function"]["parameters"] | {"additionalProperties": False}
    definition = {"name": "Weather", "parameters": parameters, "strict": True}
    api = toolset_from_definitions([definition], "tools", lambda cause, *_: ValueError(cause)).apis["Weather"]
    (sent,) = native_tools(api.tool)
    assert (sent["function"]["strict"], sent["function"]["parameters"]) == (True, parameters)


@pytest.mark.parametrize("closed", [{}, {"items": False}])
async def test_a_tuple_of_numbers_reaches_gemini_as_numbers(rig, closed):
    point = {"type": "array", "prefixItems": [{"type": "number"}] * 2} | closed
    gemini = rig(GEMINI_OK, name=GEMINI)
    await gemini.ask(tools=native_tools(Tool("Move", "", {"type": "object", "properties": {"to": point}})))
    assert '"items": {"type": "number"}' in json.dumps(gemini.bodies[0]["tools"]).lower()


@both_ways
@pytest.mark.parametrize("name", [CLAUDE, "gateway-model"])
async def test_parameter_names_that_anthropic_refuses_are_mapped_there_and_back(rig, name, stream):
    names = ["$top", "top", "page[size]", "año_vehiculo", "城市", "x" * 70]

    def anthropic(body):
        schema = body["tools"][0].get("input_schema") or body["tools"][0]["function"]["parameters"]
        if not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in schema["properties"]):
            return Fail(400, "tools.0.custom.input_schema.properties: Property keys should match pattern")
        return Answer(calls=[ToolCall("Add", {key: number for number, key in enumerate(schema["required"])})])

    earlier = CALL | {"function": {"name": "Add", "arguments": '{"$top": 1}'}}
    messages = [*HELLO, {"role": "assistant", "content": None, "tool_calls": [earlier]}, RESULT]
    claude = rig(anthropic, name=name)
    reply = await claude.ask(messages, [tool(**{key: {"type": "integer"} for key in names})], stream)
    assert json.loads(reply.calls[0].arguments) == {key: number for number, key in enumerate(names)}
    assert "$top" not in json.dumps(claude.bodies[-1])


async def test_anthropic_is_asked_to_cache_the_prompt_unless_that_is_turned_off(rig):
    claude, messages = rig("ok", name=CLAUDE), [WITH_SYSTEM[0], *AFTER_A_CALL, {"role": "user", "content": "Reply."}]
    await claude.ask(messages, TOOLS)
    await claude.ask(messages, TOOLS, cache_control=None)
    assert claude.bodies[0]["system"][-1]["cache_control"] == {"type": "ephemeral"}
    assert [json.dumps(body).count("cache_control") for body in claude.bodies] == [2, 0]


# History


@both_ways
async def test_thinking_that_is_bound_to_another_prefix_is_left_out_and_the_rest_is_kept(rig, stream):
    bound = {}

    def prefix(body, end):
        return re.sub(r', "cache_control": \{.*?\}', "", json.dumps([body["tools"], body["messages"][:end]]))

    def anthropic(body):
        for index, message in enumerate(body["messages"]):
            for block in message["content"]:
                if block["type"] == "thinking" and bound[block["thinking"]] != prefix(body, index):
                    return Fail(
                        400, "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
                    )
        thought = f"thought {len(bound)}"
        bound[thought] = prefix(body, None)
        return Answer(calls=[ToolCall("Add", id=f"call{len(bound)}")], reasoning=thought)

    claude, messages = rig(anthropic, name=CLAUDE), list(HELLO)
    for tools in (TOOLS, [*TOOLS, tool("Found")], [*TOOLS, tool("Found")]):
        reply = await claude.ask(messages, tools, stream)
        id_ = reply.calls[0].id
        turn = {"role": "assistant", "content": None, "tool_calls": [CALL | {"id": id_}], "echo": {CLAUDE: reply.echo}}
        messages += [turn, RESULT | {"tool_call_id": id_}]
    assert re.findall(r"thought \d", json.dumps(claude.bodies[-1])) == ["thought 1"]
    assert len(claude.bodies) == 4
    assert "another prompt" in reply.notes[0]


@both_ways
@pytest.mark.parametrize("name", ["deepseek/deepseek-v4-flash", "qwen"])
async def test_deepseek_gets_reasoning_content_on_turns_that_had_none(rig, name, stream):
    def deepseek(body):
        if any(message.get("tool_calls") and not message.get("reasoning_content") for message in body["messages"]):
            return Fail(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
        return "ok"

    server = rig(deepseek, name=name)
    for _ in range(2):
        assert (await server.ask(AFTER_A_CALL, TOOLS, stream)).text == "ok"
    assert server.bodies[-1]["messages"][1]["reasoning_content"] == " "
    assert len(server.bodies) <= 3


@pytest.mark.usefixtures("aws")
async def test_bedrock_gets_a_user_turn_folded_into_the_result_before_it(rig):
    def bedrock(body):
        if len({key for block in body["messages"][-1]["content"] for key in block}) > 1:
            return Raw(
                {"message": "Conversation blocks and tool result blocks cannot be provided in the same turn."}, 400
            )
        return converse("ok")

    llama = rig(bedrock, name=BEDROCK)
    reply = await llama.ask([*AFTER_A_CALL, {"role": "user", "content": "Reply now."}], TOOLS)
    assert reply.text == "ok"
    assert "Reply now." in json.dumps(llama.bodies[-1]["messages"][-1]["content"][0]["toolResult"])


@pytest.mark.usefixtures("aws")
async def test_bedrocks_malformed_call_is_the_models_reply(rig):
    llama = rig(Raw(converse("Add(").body | {"stopReason": "malformed_tool_use"}), name=BEDROCK)
    reply = await llama.ask(tools=TOOLS)
    assert (reply.rejected, reply.text, len(llama.bodies)) == ("malformed_tool_use", "Add(", 1)
