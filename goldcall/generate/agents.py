"""The five agents: their prompts, the JSON that each responds with, and the requests to their models.

The JSON Schemas are as tight as possible, because a local model's decoding is constrained by them. Parsing is lenient,
because the reply has been paid for: it repairs a formatting mistake whose meaning is clear. Mistakes of substance are
left to `checks`.
"""

import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal, TypeVar

import jinja2
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from goldcall.agent import (
    MAX_TEMPLATE_BYTES,
    JinjaProgram,
    ModelError,
    Observation,
    OutOfRetries,
    Stopped,
    search_hits,
    write_call,
)
from goldcall.apis import describe_tool
from goldcall.dialogues import (
    MAX_REPLY,
    AssistantMessage,
    AuxiliaryCall,
    FileError,
    LiteralError,
    Reply,
    Request,
    Scanner,
    Tool,
    ToolCalls,
    Turn,
    UserError,
    UserTurn,
    did_you_mean,
    file_errors,
    read_text,
    sanitize_data,
    sanitize_text,
    split_reasoning,
)

from ..runs.client import ModelClient, Role
from ..settings import RunOptions, is_local
from .config import AGENTS, LEVELS, Dropped, GenerationConfig
from .output import GenerationJournal
from .sources import Domain

T = TypeVar("T")
Schema = dict[str, Any]

FIELD_TYPES = ("string", "integer", "number", "boolean", "array")
MAX_PLANNED_TOOLS = 4
_LOCAL_MAX_TOKENS = 768


# Prompts

_BUILT_IN_PROMPTS = Path(__file__).parent / "prompts"
_MAX_RESULT_CHARACTERS = 4000
_DIALOGUE_VARIABLES = ("domain", "apis", "level", "year", "about")
_PROMPT_VARIABLES = {
    "proposer": ("count", "field", "taken", "about"),
    "designer": ("domain", "taken", "about"),
    "planner": (*_DIALOGUE_VARIABLES, "levels", "manner", "taken", "facts", "target", "weakness"),
    "writer": (*_DIALOGUE_VARIABLES, "request", "real", "transcript", "error", "facts", "target", "weakness"),
    "tester": (*_DIALOGUE_VARIABLES, "transcript"),
}


class AgentPrompts:
    """A sandboxed Jinja template for each agent: the user's from `folder`, or else the built-in one."""

    def __init__(self, folder: str | None = None) -> None:
        paths = {agent: _BUILT_IN_PROMPTS / f"{agent}.jinja" for agent in AGENTS}
        if folder:
            paths |= _find_custom_prompts(Path(folder))
        self.sources = {agent: read_text(path, MAX_TEMPLATE_BYTES) for agent, path in paths.items()}
        self._templates = {}
        for agent, path in paths.items():
            if not self.sources[agent].strip():
                raise FileError(path, "the prompt is empty; delete the file to use the built-in one")
            self._templates[agent] = JinjaProgram(self.sources[agent], path)
        for agent, variables in product(AGENTS, _sample_variables()):  # report mistakes before anything is paid for
            self.render(agent, **variables)

    def render(self, agent: str, **variables: Any) -> str:
        try:
            text = self._templates[agent].render({name: variables[name] for name in _PROMPT_VARIABLES[agent]})
        except FileError as error:
            if not isinstance(error.__cause__, jinja2.UndefinedError):
                raise
            known = f"the {agent} has {', '.join(_PROMPT_VARIABLES[agent])}"
            raise FileError(error.path, f"{error.cause}; {known}", error.line) from None
        return sanitize_text(text.strip())


def _find_custom_prompts(folder: Path) -> dict[str, Path]:
    paths = {path.stem: path for path in sorted(folder.glob("*.jinja"))}
    if not paths:
        raise FileError(folder, "there are no prompts here; `goldcall generate --write-prompts DIR` makes some")
    for agent, path in paths.items():
        if agent not in AGENTS:
            raise FileError(path, f"the agents are {', '.join(AGENTS)}.{did_you_mean(agent, AGENTS)}")
    return paths


def _sample_variables() -> Iterator[dict[str, Any]]:
    """Yield sets of variables that together take both branches of a condition on any one variable."""
    tool = Tool("Sample", "A sample.", {"type": "object", "properties": {}})
    fixed = {"domain": Domain("Samples"), "apis": [describe_tool(tool)], "levels": LEVELS, "year": 2025, "count": 2}
    for level, text in product(LEVELS, ("", "Sample")):
        texts = dict.fromkeys((name for names in _PROMPT_VARIABLES.values() for name in names), text)
        yield texts | fixed | {"level": level, "real": bool(text), "taken": text.split()}


def write_prompts(folder: Path) -> list[Path]:
    """Copy the built-in prompts that the folder lacks, and return the new files."""
    new = [path for agent in AGENTS if not (path := folder / f"{agent}.jinja").exists()]
    with file_errors(folder, "cannot write"):
        folder.mkdir(parents=True, exist_ok=True)
        for path in new:
            path.write_bytes((_BUILT_IN_PROMPTS / path.name).read_bytes())
    return new


def render_transcript(turns: Iterable[Turn]) -> str:
    lines = []
    for turn in turns:
        if isinstance(turn, UserTurn | AssistantMessage):
            lines.append(f"{'User' if isinstance(turn, UserTurn) else 'Assistant'}: {turn.text}")
        elif isinstance(turn, ToolCalls):
            call, result = turn.calls[0], turn.results[0]
            output = json.dumps(search_hits(call, result) or result.output, ensure_ascii=False)
            lines += [f"Call: {write_call(call)}", f"Result: {output[:_MAX_RESULT_CHARACTERS]}"]
    return "\n".join(lines)


def describe_with_enums(tool: Tool) -> dict[str, Any]:
    """Describe a tool as an evaluated model sees it, plus each parameter's choices, which the checks enforce."""
    description = describe_tool(tool)
    for name, schema in tool.parameters.get("properties", {}).items():
        if "enum" in schema:
            description["input_parameters"][name]["enum"] = schema["enum"]
    return description


# Responses and their schemas


class ProposerResponse(Struct):
    domains: list[Domain]


class FieldDesign(Struct):
    name: str
    type: str
    description: str = ""
    required: bool = True
    items: str | None = None
    enum: list[Any] | None = None


class ToolDesign(Struct):
    name: str
    description: str
    parameters: list[FieldDesign] = []
    returns: list[FieldDesign] = []


class DesignerResponse(Struct):
    apis: list[Any]
    """Each goes through `parse_design` separately, so that one bad design does not lose the others."""


class Plan(Struct):
    """The planner's response."""

    level: int
    apis: list[str]
    request: str


class WrittenCall(Struct):
    api: str
    arguments: dict[str, Any] = {}
    search: str | None = None
    """The keywords by which the assistant finds the tool."""
    result: Any = None


class Exchange(Struct):
    """The assistant's calls, its reply, and the user's next message."""

    calls: list[WrittenCall] = []
    reply: str | None = None
    user: str | None = None


class WriterResponse(Struct):
    exchanges: list[Exchange]


class QualityVerdict(Struct):
    """The tester's response."""

    verdict: Literal["keep", "wrong", "off_level"]
    reason: str = ""


def proposer_schema(count: int) -> Schema:
    return _object(domains=_array(_object(name=_string(60), description=_string(200)), 1, count))


def designer_schema() -> Schema:
    field: Schema = {
        "name": {"type": "string", "pattern": "^[a-z][a-z0-9_]{0,39}$"},
        "type": _enum(FIELD_TYPES),
        "description": _string(160),
    }
    parameter = _object(**field, required={"type": "boolean"})
    parameter["properties"] |= {"items": _enum(FIELD_TYPES[:-1]), "enum": _array(_string(40), 2, 8)}
    design = _object(
        name={"type": "string", "pattern": "^[A-Z][A-Za-z0-9]{2,47}$"},
        description=_string(240),
        parameters=_array(parameter, 0, 6),
        returns=_array(_object(**field), 1, 6),
    )
    return _object(apis=_array(design, 1, 8))


def planner_schema(levels: Sequence[int], tools: Sequence[Tool]) -> Schema:
    return _object(
        level={"type": "integer", "enum": list(levels)},
        apis=_array(_enum([tool.name for tool in tools]), 1, MAX_PLANNED_TOOLS),
        request=_string(600),
    )


def writer_schema(level: int, tools: Sequence[Tool], executable: bool) -> Schema:
    """With executable tools, the writer gives no results and makes one call at a time."""
    calls = [
        _object(
            **({"search": _string(100)} if level > 1 else {}),
            api=_enum([tool.name]),
            arguments=_arguments_schema(tool),
            **({} if executable else {"result": result_schema(tool)}),
        )
        for tool in tools
    ]
    exchange = _object(
        calls=_array({"anyOf": calls}, 2 if level == 3 and not executable else 0, 1 if executable else 6),
        reply=_string(600, min_length=0 if executable else 1),
        user=_string(400 if level < 3 else 0, min_length=0),
    )
    return _object(exchanges=_array(exchange, 1, 1 if level == 3 else 4))


def verdict_schema() -> Schema:
    return _object(reason=_string(400), verdict=_enum(["keep", "wrong", "off_level"]))


def result_schema(tool: Tool) -> Schema:
    return _object(**tool.returns) if tool.returns else {"type": "object"}


def _arguments_schema(tool: Tool) -> Schema:
    if '"$ref"' in json.dumps(tool.parameters):  # its references would not resolve inside another schema
        return {"type": "object"}
    return {"additionalProperties": False} | tool.parameters


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _array(item: Schema, min_items: int, max_items: int) -> Schema:
    return {"type": "array", "items": item, "minItems": min_items, "maxItems": max_items}


def _string(max_length: int, min_length: int = 1) -> Schema:
    return {"type": "string", "minLength": min_length, "maxLength": max_length}


def _enum(choices: Sequence[str]) -> Schema:
    return {"type": "string", "enum": list(choices)}


# Parsing

_JSON_START = re.compile(r"\{|\[(?=\s*\{)")
_MAX_CANDIDATES = 20


def parse_response(reply: Reply, response_type: type[T]) -> T:
    """Return the first JSON value in a reply that fits the type. It may be in a code fence, or among sentences."""
    text = reply.calls[0].arguments if reply.calls and not reply.text.strip() else reply.text.strip()
    if len(text) > MAX_REPLY:
        raise Dropped("unreadable", f"It is longer than {MAX_REPLY:,} characters.")
    if not text.startswith(("{", "[")):
        text = split_reasoning(text)[1]
    errors: list[str] = []
    responses: Iterable[T] = _find_responses(text, response_type, errors, intact=not reply.cut_off)
    if response_type is QualityVerdict:  # a tester may quote "keep" from its prompt, before or after its own verdict
        responses = sorted(responses, key=lambda found: isinstance(found, QualityVerdict) and found.verdict == "keep")
    for response in responses:
        return response
    if reply.cut_off:
        raise Dropped("cut_off", f"The token limit ended it at {text[-60:]!r}.")
    raise Dropped("unreadable", f"{errors[0] if errors else 'It holds no JSON object'}: {text[:80]!r}")


def parse_design(value: Any) -> ToolDesign:
    """Parse one item of the designer's response."""
    if isinstance(design := _normalize_keys(value), dict):
        for key in design.keys() & {"parameters", "returns"}:
            design[key] = _repair_items(_fields_as_list(design[key]), _repair_field)
    try:
        return msgspec.convert(design, ToolDesign, strict=False)
    except msgspec.ValidationError as error:
        raise Dropped("bad_api", f"{error}.") from None


def _find_responses(text: str, response_type: type[T], errors: list[str], intact: bool) -> Iterator[T]:
    """Yield each JSON value in the text that fits the type, and add to `errors` why each other one does not."""
    position = 0
    for _ in range(_MAX_CANDIDATES):
        if not (start := _JSON_START.search(text, position)):
            return
        scanner = Scanner(text, start.start())
        try:
            value = sanitize_data(scanner.value())
        except LiteralError as error:
            errors.append(str(error))
            intact = False
        else:
            try:
                yield msgspec.convert(_repair_response(value, response_type, intact), response_type, strict=False)
            except ValueError as error:
                errors.append(str(error))
        position = max(start.start() + 1, scanner.position)


def _repair_response(value: Any, response_type: type, intact: bool) -> Any:
    """Add or remove a wrapper, and repair the fields.

    Unless the reply is `intact`, the value may be a fragment of a broken response, and must not pass for a whole one.
    """
    key, repair_item = _LIST_RESPONSES.get(response_type, ("", _normalize_keys))
    if not key and isinstance(value, list) and len(value) == 1:
        value = value[0]
    value = _normalize_keys(value)
    if intact and isinstance(value, dict) and len(value) == 1 and isinstance(inner := next(iter(value.values())), dict):
        value = {key: [inner]} if key in value else _normalize_keys(inner)
    if intact and key and isinstance(value, list):
        value = {key: value}
    elif intact and response_type is WriterResponse and "calls" in value and key not in value:
        value = {key: [value]}
    if isinstance(value, dict):
        if key in value:
            value[key] = _repair_items(value[key], repair_item)
        if response_type is Plan:
            _repair_plan(value)
        elif response_type is QualityVerdict and isinstance(verdict := value.get("verdict"), str):
            value["verdict"] = re.sub(r"[ -]", "_", verdict.strip(" .").lower())
    return value


def _normalize_keys(value: Any, **aliases: str) -> Any:
    """Lower an object's keys, drop its nulls, and accept each of `aliases` in place of the key that it maps to."""
    if not isinstance(value, dict):
        return value
    given = {key.lower(): item for key, item in value.items() if item is not None}
    return {key: given[alias] for alias, key in aliases.items() if alias in given} | given


def _repair_items(items: Any, repair: Callable[[Any], Any]) -> Any:
    return [repair(item) for item in items] if isinstance(items, list) else items


def _repair_domain(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else _normalize_keys(value)


def _repair_plan(plan: dict[str, Any]) -> None:
    if isinstance(level := plan.get("level"), str):
        plan["level"] = level.lower().removeprefix("level").strip(" -_")
    if apis := plan.get("apis"):
        listed = [apis] if isinstance(apis, str) else apis
        plan["apis"] = _repair_items(listed, lambda api: api.get("name") if isinstance(api, dict) else api)


def _repair_exchange(value: Any) -> Any:
    if isinstance(exchange := _normalize_keys(value), dict) and "calls" in exchange:
        calls = exchange["calls"]
        exchange["calls"] = _repair_items([calls] if isinstance(calls, dict) else calls, _repair_call)
    return exchange


def _repair_call(value: Any) -> Any:
    call = _normalize_keys(value, name="api", parameters="arguments", args="arguments")
    if isinstance(call, dict) and isinstance(text := call.get("arguments"), str):  # as in a native tool call
        with suppress(LiteralError):
            call["arguments"] = sanitize_data(Scanner(text.strip() or "{}").value())
    return call


def _fields_as_list(fields: Any) -> Any:
    """Accept a JSON Schema, a single field, or an object of fields by name, in place of the list that was asked for."""
    if not isinstance(fields, dict):
        return fields
    if fields.get("type") == "object" and isinstance(properties := fields.get("properties"), dict):
        required = listed if isinstance(listed := fields.get("required"), list) else []
        return [_named_field(name, spec) | {"required": name in required} for name, spec in properties.items()]
    if isinstance(fields.get("name"), str) and isinstance(fields.get("type"), str):
        return [fields]
    return [_named_field(name, spec) for name, spec in fields.items()]


def _named_field(name: str, spec: Any) -> dict[str, Any]:
    return (spec if isinstance(spec, dict) else {"type": spec}) | {"name": name}


def _repair_field(value: Any) -> Any:
    if isinstance(field := _normalize_keys(value), dict) and isinstance(items := field.get("items"), dict):
        return _normalize_keys({"enum": items.get("enum")} | field | {"items": items.get("type")})
    return field


_LIST_RESPONSES: dict[type, tuple[str, Callable[[Any], Any]]] = {
    ProposerResponse: ("domains", _repair_domain),
    DesignerResponse: ("apis", lambda design: design),
    WriterResponse: ("exchanges", _repair_exchange),
}
"""The responses that hold a single list: its key, and the function that repairs an item."""


# Requests


def make_agents_client(config: GenerationConfig, options: RunOptions) -> ModelClient:
    """Return a client with one role for each agent."""
    roles = {}
    for agent in AGENTS:
        model = config.agent_models.get(agent, config.model)
        if model == "gold":
            raise UserError("gold only writes a suite's gold turns, so it cannot generate. --model local needs no key.")
        is_default = model == config.model
        roles[agent] = Role(
            model=model,
            api_base=None if is_local(model) else config.agent_api_bases.get(agent, config.api_base) or None,
            price=options.role_prices.get(agent) or (options.price if is_default else None),
            price_flag="--price IN,OUT" if is_default else f"--agent-price {agent}=IN,OUT",
        )
    if all(is_local(role.model) for role in roles.values()):
        if options.scheduler:
            raise UserError("--scheduler spreads a provider's requests. Serve the local model, and use --api-base.")
        options = replace(options, concurrency=1)
    return ModelClient(roles, options)


@dataclass(frozen=True)
class GeneratorAgents:
    """Sends an agent its prompt, records the reply in the journal, and parses it."""

    config: GenerationConfig
    prompts: AgentPrompts
    client: ModelClient
    journal: GenerationJournal

    async def request(
        self, job: str, agent: str, response_type: type[T], schema: Schema, variables: dict[str, Any], step: int = 0
    ) -> T:
        """A reply in the journal is reused, although the prompt may have changed as other jobs have finished."""
        reply = self.journal.stored_reply(job, agent, str(step))
        if reply is None:
            message = {"role": "user", "content": self.prompts.render(agent, about=self.config.about, **variables)}
            request = Request([message], settings=self._request_settings(job, agent, schema))
            observation = Observation(dialogue=f"{self.config.seed} {job} {agent} {step}")  # part of the cache key
            reply = await self._complete(agent, request, observation)
            model = self.client.roles[agent].model
            self.journal.record_reply(job, AuxiliaryCall(agent, str(step), model, request, reply))
        return parse_response(reply, response_type)

    def _request_settings(self, job: str, agent: str, schema: Schema) -> dict[str, Any]:
        config = self.config
        settings: dict[str, Any] = {"temperature": 0 if agent == "tester" else config.temperature}
        if is_local(self.client.roles[agent].model):
            settings |= {"max_tokens": _LOCAL_MAX_TOKENS, "seed": zlib.crc32(f"{config.seed} {job}".encode()) >> 1}
        if config.max_tokens:
            settings["max_tokens"] = config.max_tokens
        if config.structured:  # ProviderModel stops sending it once the server has refused it by name
            settings["response_format"] = {"type": "json_schema", "json_schema": {"name": agent, "schema": schema}}
        return settings

    async def _complete(self, agent: str, request: Request, observation: Observation) -> Reply:
        """Retry a refused request without its schema. Servers differ in what they support, and may not say why."""
        try:
            _, reply = await self.client.complete(agent, request, observation)
            return reply
        except ModelError as error:
            # If the request was billed, its schema was accepted.
            if isinstance(error, OutOfRetries | Stopped) or error.usage or "response_format" not in request.settings:
                raise
        settings = {name: value for name, value in request.settings.items() if name != "response_format"}
        _, reply = await self.client.complete(agent, replace(request, settings=settings), observation)
        return replace(reply, notes=(*reply.notes, "The request was refused, and then answered without its schema."))
