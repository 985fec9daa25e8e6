"""Grammars are tried three ways: on chosen texts, on texts drawn from them, and in llama.cpp with random weights."""

import json
import random
import re
from functools import cache

import pytest
from msgspec.structs import replace

from goldcall.agent import LocalModel, ModelAgent, Observation, Template, built_in_template, from_template
from goldcall.agent.formats.base import FormatWrapper
from goldcall.agent.formats.grammar import grammar_for, has_grammar
from goldcall.apis import coerce_arguments
from goldcall.dialogues import AssistantMessage, Call, Episode, Reply, Tool, ToolCalls, UserError
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.step import observe, take_step
from goldcall.suites.api_bank.suite import PaperFormat
from goldcall.suites.bfcl.formats import PromptModeFormat
from support.scripted import agent_for
from support.tiny_llama import tiny_llama

FORMATS = {name: from_template(name, built_in_template(name)) for name in ("react", "bracket", "json")}
FORMATS["paper"] = PaperFormat(lambda dialogue, turn: "Go on.")
TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def shape(properties, *required, **more):
    return {"type": "object", "properties": properties, "required": list(required)} | more


BOOK = Tool(
    "Book",
    "",
    shape(
        {
            "note": TEXT,
            "nights": INTEGER,
            "price": {"type": "number"},
            "view": {"type": "string", "enum": ["sea", 'o\'er "hills"\n', None]},
            "guests": {"type": "array", "items": shape({"name": TEXT, "child": {"type": "boolean"}}, "name")},
            "room": {"anyOf": [INTEGER, {"type": "array", "items": TEXT}, {"type": "null"}]},
        },
        "nights",
    ),
)
TREE = shape({"size": {"type": ["integer", "null"]}, "left": {"$ref": "#/$defs/tree"}}, "size")
ODD = Tool(
    "天气.get-v2",
    "",
    shape(
        {
            'a "key"\\': {"const": 3},
            "from": {"type": "object"},
            "any": {},
            "tree": {"$ref": "#/$defs/tree"},
            "mistyped": {"type": "array", "items": INTEGER, "enum": ["x"]},
        },
        **{"$defs": {"tree": TREE}},
    ),
)
OBSERVATION = Observation(tools=(BOOK, Tool("Now", "", {"type": "object"})), found=(ODD,))
SEEDS = 12

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)*\]|\{[\d,]+\}|[\w-]+|\S')
REPEATS = {"?": "{0,1}", "*": "{0,}"}
AWKWARD = [
    *"aZ09 '\"\\,:：=(){}[]<>*_`#-+.\n\t\r\xa0\u3000\u2028é天’“",
    *("Action: Now", "Action Input: {}", "Final Answer:", "Thought:", "AI:", "Observation: 1", "Actİon: Now"),
    *("<think>", "</think>", "<tool_call>", "[Now()]", '{"name": "Now", "arguments": {}}', "->"),
]


def rules_of(grammar):
    return {name: TOKEN.findall(body) for name, body in (line.split(" ::= ", 1) for line in grammar.split("\n"))}


def spelt(literal):
    return json.loads(
        re.sub(r"\\\\|\\U(\w{8})", lambda m: json.dumps(chr(int(m[1], 16)))[1:-1] if m[1] else m[0], literal)
    )


@cache
def tree_of(grammar):
    """The grammar as nested lists: a list of choices, item a list of (part, least, most)."""
    rules = rules_of(grammar)

    @cache
    def rule(name):
        return choices(iter(rules[name]))

    def choices(tokens):
        found = [[]]
        for token in tokens:
            if token == ")":
                break
            if token == "|":
                found.append([])
            elif token[0] in "?*{":
                bounds = REPEATS.get(token, token)[1:-1].split(",")
                found[-1][-1] = (found[-1][-1][0], int(bounds[0]), int(bounds[-1] or 10**6))
            elif token[0] == "[":
                found[-1].append((re.compile(token.replace(r"\U00110000-\U001fffff", "")), 1, 1))
            else:
                found[-1].append(
                    (choices(tokens) if token == "(" else spelt(token) if token[0] == '"' else rule(token), 1, 1)
                )
        return found

    return rule("root")


def ends(part, text, starts):
    if isinstance(part, str):
        return {at + len(part) for at in starts if text.startswith(part, at)}
    if isinstance(part, re.Pattern):
        return {at + 1 for at in starts if part.match(text, at)}
    found = set()
    for sequence in part if starts else ():
        places = starts
        for item, least, most in sequence:
            reached, count = set(places) if least == 0 else set(), 0
            while places and count < most:
                places, count = ends(item, text, places), count + 1
                reached |= places if count >= least else set()
            places = reached
        found |= places
    return found


def admits(format, text, observation=OBSERVATION):
    return len(text) in ends(tree_of(grammar_for(format, observation)), text, {0})


@cache
def members(pattern):
    return [char for char in dict.fromkeys("".join(AWKWARD) + "".join(map(chr, range(128)))) if pattern.match(char)]


def draw(part, rng, preferred):
    """A text of the grammar. `preferred` holds an awkward text, followed for as long as the grammar allows."""
    if isinstance(part, str):
        preferred.clear()
        return part
    if isinstance(part, re.Pattern):
        preferred[:] = preferred or rng.choice(AWKWARD)
        wanted = preferred.pop(0)
        return wanted if part.match(wanted) else rng.choice(members(part))
    text = ""
    for item, least, most in rng.choice(part):
        count, again = 0, 0.9 if isinstance(item, re.Pattern) else 0.55
        while count < least or (count < most and rng.random() < again):
            text, count = text + draw(item, rng, preferred), count + 1
    return text


def check(format, text, observation):
    """The kind of turn in a text that the grammar admitted."""
    turn = format.read(Reply(text), observation)
    assert isinstance(
        turn, {"call": ToolCalls, "reply": AssistantMessage, "either": ToolCalls | AssistantMessage}[observation.wants]
    ), (text, turn)
    available = {tool.name: tool for tool in observation.available}
    for call in getattr(turn, "calls", ()):
        coerce_arguments(available[call.name], call.arguments)
    return [call.name for call in turn.calls] if isinstance(turn, ToolCalls) else ["reply"]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("wants", ["call", "reply"])
@pytest.mark.parametrize("draws", [30, pytest.param(300, marks=pytest.mark.slow)])
def test_whatever_is_admitted_is_read_as_the_turn_that_is_due(name, wants, draws):
    observation, rng = replace(OBSERVATION, wants=wants), random.Random(0)
    tree = tree_of(grammar_for(FORMATS[name], observation))
    seen = {kind for _ in range(draws) for kind in check(FORMATS[name], draw(tree, rng, []), observation)}
    assert seen == ({"Book", "Now", ODD.name} if wants == "call" else {"reply"})


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    ("call", "admitted"),
    [
        (Call("Now", {}), True),
        (Call("Book", {"nights": -2}), True),
        (Call("Book", {"note": 'it\'s "5"\n天', "nights": 0, "price": 1.5, "view": "sea", "room": ["a", "b"]}), True),
        (Call("Book", {"nights": 1, "guests": [{"name": "A"}, {"name": "B", "child": True}], "room": 7}), True),
        (Call(ODD.name, {'a "key"\\': 3, "from": {"a": [1], "b": {"c": False}}, "mistyped": [1]}), True),
        (Call(ODD.name, {"tree": {"size": 1, "left": {"size": 2}}}), True),
        (Call("Other", {}), False),
        (Call("Now", {"zone": "UTC"}), False),
        (Call("Book", {"note": "no nights"}), False),
        (Call("Book", {"nights": None}), False),
        (Call("Book", {"nights": 1.5}), False),
        (Call("Book", {"nights": 1, "view": "yard"}), False),
        (Call("Book", {"nights": 1, "room": True}), False),
        (Call("Book", {"nights": 1, "guests": [{"child": True}]}), False),
        (Call(ODD.name, {"tree": {"size": "big"}}), False),
    ],
)
def test_a_call_is_admitted_if_it_fits_its_schema(name, call, admitted):
    format, observation = FORMATS[name], replace(OBSERVATION, wants="call")
    assert admits(format, format.write(ToolCalls((call,)), observation).text, observation) == admitted


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("wants", ["call", "reply", "either"])
def test_the_observation_decides_between_calls_and_a_reply(name, wants):
    format, observation = FORMATS[name], replace(OBSERVATION, wants=wants)
    calls = format.write(ToolCalls((Call("Now", {}), Call("Book", {"nights": 1}))), observation).text
    reply = format.write(AssistantMessage("Finally: it's 3 < 4.\n\n* Activity: 跑步\nAI is fine"), observation).text
    assert (admits(format, calls, observation), admits(format, reply, observation)) == (
        wants != "reply",
        wants != "call",
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("react", "Final Answer: Wait.\nAction: Other\nAction Input: {}"),
        ("react", "Final Answer: Wait.\n ## **ActİON 2**： Other\n`ACTION_INPUT`: {}"),
        ("react", "Final Answer: AI:"),
        ("react", f"Thought: {'so ' * 60}\nAction: Now\nAction Input: {{}}"),
        ("bracket", "Wait. [Other()]"),
        ("bracket", "Well\nFinal Answer:"),
        ("bracket", "\u3000"),
        ("bracket", "Well <think>"),
        ("json", 'Wait. {"name": "Other", "arguments": {}}'),
        ("json", '{"name": "天气.get-v2", "arguments": {"from": {"a": 1, "a": 2}}}'),
    ],
)
def test_no_way_leads_out_of_the_grammar(name, text):
    assert not admits(FORMATS[name], text)


def test_an_api_that_could_never_be_called_is_left_out():
    tools = (Tool("two words", "", shape({})), Tool("Broken", "", shape({}, "undeclared")))
    observation = Observation(tools=tools, wants="call")
    assert admits(FORMATS["json"], '{"name": "two words", "arguments": {}}', observation)
    assert not admits(FORMATS["json"], '{"name": "Broken", "arguments": {"undeclared": 1}}', observation)
    assert grammar_for(FORMATS["bracket"], observation) == grammar_for(FORMATS["bracket"], Observation(wants="reply"))


def test_shared_and_long_chains_of_references_make_a_small_grammar():
    """Each followed anew, these would take 2 ** 500 steps."""
    parts = {f"d{n}": shape(dict.fromkeys("ab", {"$ref": f"#/$defs/d{n + 1}"})) for n in range(500)}  # noqa: RUF024
    observation = Observation(tools=(Tool("Deep", "", parts["d0"] | {"$defs": parts}),), wants="call")
    assert len(grammar_for(FORMATS["json"], observation)) < 50_000


def test_a_template_gets_the_grammar_of_its_syntax():
    mine = from_template("mine", Template('{% set syntax = "json" %}Call things.', "mine"))
    assert (
        grammar_for(mine, OBSERVATION)
        == grammar_for(FORMATS["json"], OBSERVATION)
        != grammar_for(FORMATS["react"], OBSERVATION)
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["react", "bracket", "json"])
async def test_llama_cpp_enforces_it_on_random_weights(name, tmp_path, home):
    model = LocalModel(f"local/{tiny_llama(tmp_path / 'tiny', max_position_embeddings=4096)}", home / "models")
    # Left alone, random weights take hundreds of tokens to end a string or a reply.
    vocabulary = json.loads((tmp_path / "tiny" / "tokenizer.json").read_bytes())["model"]["vocab"]
    bias = [[vocabulary[token], 4] for token in ("'", '"', "Ċ", "</s>")]
    seen = set()
    try:
        for seed in range(SEEDS):
            observation = Observation(tools=(ODD if seed % 2 else BOOK,), wants="call" if seed % 3 else "reply")
            sampling = {"temperature": 1.5, "top_k": 0, "min_p": 0, "seed": seed, "logit_bias": bias, "max_tokens": 400}
            request = ModelAgent(model, FORMATS[name], sampling, constrain=True).request(observation)
            _, reply = await model.complete(replace(request, messages=[{"role": "user", "content": "Go"}]), observation)
            if not reply.cut_off:
                seen.update(check(FORMATS[name], reply.text, observation))
    finally:
        await model.close()
    assert seen == {"Book", ODD.name, "reply"}


async def test_the_stored_request_holds_the_grammar():
    settings = Settings(model="gold", limit=1, constrain=True)
    suite = open_suite(settings)
    episode, agent = Episode(suite.dialogues[0], "teacher"), agent_for(settings, suite)
    (attempt,) = (await take_step(episode, agent, suite)).attempts
    assert attempt.request.settings["grammar"] == grammar_for(agent.format, observe(episode, suite))
    assert attempt.verdict.status == "right"
    assert "grammar" not in agent_for(replace(settings, constrain=False), suite).request(OBSERVATION).settings


@pytest.mark.parametrize(
    ("model", "format", "message"), [("openai/gpt-4o", "react", "--model local"), ("local", "native", "a text format")]
)
def test_what_cannot_be_constrained_is_refused(model, format, message):
    settings = Settings(model=model, format=format, constrain=True)
    with pytest.raises(UserError, match=f"--constrain needs {message}"):
        agent_for(settings, open_suite(settings))


def test_a_wrapped_format_has_a_grammar_only_if_the_format_does():
    assert has_grammar(FormatWrapper(FORMATS["bracket"]))
    assert not has_grammar(FormatWrapper(PromptModeFormat({})))
